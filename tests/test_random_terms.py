"""Random well-typed terms, compiled, assembled, run and compared with the evaluator."""

import contextlib

import pytest
from differential import assert_right
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from eqsel import UnsupportedError, f32, f64, i1, i8, i16, i32, i64, i128, integer, optimize
from eqsel.targets import PROFILES
from eqsel.terms import strategies

INTEGERS = (i1, i8, i16, i32, i64)
KINDS = {
    "scalar integers": (INTEGERS, 0),
    "wide and odd integers": ((i1, i32, i128, integer(5), integer(24), integer(65)), 0),
    "scalar floats": ((i1, i32, i64, f32, f64), 0),
    "integer vectors": (INTEGERS, 32),
    "float vectors": ((i1, i32, f32, f64), 8),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("profile", PROFILES)
def test_random_terms_compile_to_right_code(profile, kind):
    (elements, max_lanes), terms, programs = KINDS[kind], {}, []
    types = strategies.types(st.sampled_from(elements), max_lanes=max_lanes)

    @settings(phases=[Phase.generate])
    @given(types.flatmap(lambda type_: strategies.terms(type_, elements=elements)))
    def collect(term):
        terms[term] = None

    collect()
    for index, term in enumerate(terms):
        with contextlib.suppress(UnsupportedError):  # such as a division of 128 bits, which is a library call
            programs.append(optimize(term, profile, objective=("throughput", "latency", "size")[index % 3]))
    assert len(programs) > 0.7 * len(terms)
    assert_right(programs)
