import pytest
from differential import assert_right
from fuzzing import KINDS, OBJECTIVES, compiled, random_terms
from hypothesis import settings

from eqsel import UnsupportedError, from_text, optimize
from eqsel.targets import PROFILES


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("profile", PROFILES)
def test_random_terms_compile_to_right_code(profile, kind):
    terms = random_terms(kind, profile, 0, settings().max_examples // 3)
    programs = [each for at, goal in enumerate(OBJECTIVES) for each in compiled(terms[at::3], profile, goal)]
    assert len(programs) > 0.7 * len(terms)
    assert_right(programs)


ONCE_FAULTS = [
    ("aarch64", "v: vec(16, i1); and_(v, 0)"),
    ("aarch64", "v: vec(8, i16); ne(lshr(v, 257), 0)"),
]


@pytest.mark.parametrize(("profile", "text"), ONCE_FAULTS)
def test_terms_that_a_long_run_found(profile, text):
    assert_right([optimize(from_text(text), profile, objective=each) for each in OBJECTIVES])


@pytest.mark.parametrize("text", ["a: i1; b: i1; fixed_mul_round_sat(a, b)", "v: vec(2, i65); v * v"])
def test_terms_that_a_long_run_found_are_refused_cleanly(text):
    with pytest.raises(UnsupportedError):
        optimize(from_text(text), "x86-64-v3")
