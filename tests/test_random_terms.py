import pytest
from differential import assert_right
from fuzzing import KINDS, OBJECTIVES, compiled, random_terms
from hypothesis import settings

from eqsel.targets import PROFILES


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("profile", PROFILES)
def test_random_terms_compile_to_right_code(profile, kind):
    terms = random_terms(kind, profile, 0, settings().max_examples // 3)
    programs = [each for at, goal in enumerate(OBJECTIVES) for each in compiled(terms[at::3], profile, goal)]
    assert len(programs) > 0.7 * len(terms)
    assert_right(programs)
