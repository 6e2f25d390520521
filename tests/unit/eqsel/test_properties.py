"""Properties of every compilation: what an e-class holds, and which bytes a masked access may touch."""

from random import Random

import pytest
from fuzzing import KINDS, compiled, random_terms
from hypothesis import settings

from eqsel import (
    const,
    f32,
    gather,
    i8,
    i64,
    masked_load,
    masked_store,
    memory,
    ne,
    optimize,
    ptr,
    scatter,
    splat,
    step_vector,
    ult,
    var,
    vec,
)
from eqsel.pipeline import run
from eqsel.targets import PROFILES
from eqsel.terms.evaluator import evaluate_bits
from eqsel.terms.term import variables

from support.caller import ARENA
from support.differential import assert_right, random_lane
from support.machines import MACHINES

RUN_HERE = [each for each in PROFILES if MACHINES[each].runners]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("profile", ["x86-64-v4", "aarch64-sve2", "riscv64", "gfx1100"])
def test_members_of_a_class_agree_after_saturation(profile, kind):
    random, compared = Random(0), 0
    for program in compiled(random_terms(kind, profile, 1, settings().max_examples // 20), profile, "throughput"):
        for graph in {phase.graph for phase in run(program._request).phases}:
            terms = [each for each in graph.terms if graph.representative(each) is not each]
            for _ in range(3):
                inputs = {
                    x: tuple(random_lane(x.type, random) for _ in range(x.type.count)) for x in variables(graph.terms)
                }
                values = evaluate_bits([*terms, *map(graph.representative, terms)], inputs)
                for term, own, representatives in zip(terms, values, values[len(terms) :], strict=False):
                    assert own == representatives, f"{term} is not {graph.representative(term)} on {inputs}"
                compared += len(terms)
    assert compared


@pytest.mark.parametrize("profile", RUN_HERE)
def test_off_lanes_may_lie_on_an_unmapped_page(profile):
    """Only inputs whose on lanes are mapped are run, which the compiler cannot know."""
    programs = []
    for type_ in (vec(4, i8), vec(4, f32), vec(3, i64)):
        size, indices = type_.bits // 8, type_.with_bits(64)
        start, x = ARENA.stop - 2 * size, var("x", type_)
        on = ne(var("m", type_.with_bits(8)), 0) & ult(step_vector(indices), splat(var("n", i64) & 3, indices))
        places = const([start + lane * size for lane in range(type_.lanes)], indices)
        accesses = masked_load(memory, const(start, ptr), on, x), masked_store(memory, const(start, ptr), x, on)
        accesses += gather(memory, places, on, x), scatter(memory, places, x, on)
        programs += [optimize(each, profile, effort="quick") for each in accesses]
    assert_right(programs, trials=16)
