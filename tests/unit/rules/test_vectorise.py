"""Packing as work on terms: what it finds, what it refuses, and that its check can fail."""

from dataclasses import replace
from random import Random

import pytest

from eqsel import terms as t
from eqsel.program import optimize
from eqsel.rules.vectorise.clamps import with_clamp
from eqsel.rules.vectorise.functions import packed
from eqsel.rules.vectorise.iteration import analysed
from eqsel.rules.vectorise.loop import Carried, Loop, repetitions
from eqsel.rules.vectorise.overlap import all_of, safety
from eqsel.rules.vectorise.plans import plans
from eqsel.rules.vectorise.speculation import with_narrow_invariants
from eqsel.terms import Function, UnsupportedError, const, evaluate, i8, i32, i64, load, memory, store, var, zext
from eqsel.terms.term import substitute, walk

out, source, count, index = (var(name, i64) for name in ("out", "source", "count", "index"))


def counted(final, *carried):
    return Loop(final, (), [Carried(index, const(0, i64), index + 1), *carried], t.ne(index + 1, count))


def byte(offset):
    return load(memory, source + index + offset, i8)


def butterflies():
    x = [load(memory, source + 4 * place, i32) for place in range(8)]
    state = memory
    for place in range(8):
        state = store(state, out + 4 * place, x[place] + x[place + 1] if place % 2 == 0 else x[place - 1] - x[place])
    return Function.of(state)


def test_optimize_packs_adjacent_stores():
    function, random = butterflies(), Random(0)
    program = optimize(function, "x86-64-v3")
    assert len(program.instructions) <= 8
    for target in (100, 104, 200):  # all loads come first, so the arrays may overlap
        values = {"out": target, "source": 100, "memory": {100: random.randbytes(140)}}
        assert program.evaluate(**values) == evaluate(function.results[0], **values)


def test_function_is_not_packed_where_pointers_may_overlap():
    state = memory
    for place in range(8):
        state = store(state, out + 4 * place, load(state, source + 4 * place, i32) * 3)
    assert packed(Function.of(state), 256) is None


def test_packed_function_reads_no_gap():
    total = sum((load(memory, source + 8 * place, i32) for place in range(1, 16)), load(memory, source, i32))
    found = packed(Function.of(total), 256) or Function.of(total)
    assert evaluate(found.results[0], source=0, memory={8 * place: b"\1\0\0\0" for place in range(16)}) == 16


@pytest.mark.parametrize("has_provenance", [False, True])
def test_loop_reads_a_gap_only_inside_one_object(has_provenance):
    loop = counted(store(memory, out + index, load(memory, source + 2 * index, i8) + 1))
    found = plans(analysed(replace(loop, has_provenance=has_provenance)), 128)
    loads = [term for plan in found for term in walk(plan.roots) if term.op is t.access.LOAD]
    assert any(term.type.lanes for term in loads) == has_provenance


@pytest.mark.parametrize(
    ("beyond", "is_clamp"),
    [
        (lambda x: ~x >> 31, True),
        (lambda x: t.select(t.slt(x, 0), 0, const(255, i32)), True),
        (lambda x: x >> 31, False),
    ],
)
def test_range_test_is_a_clamp_only_if_both_ends_agree(beyond, is_clamp):
    x = var("x", i32)
    spelled = t.trunc(t.select(t.ult(255, x), beyond(x), x), i8)
    found = with_clamp(spelled, list(spelled.args))
    assert (found is t.trunc(t.smin(t.smax(x, 0), 255), i8)) if is_clamp else found is spelled


def test_guess_holds_only_for_weights_with_which_no_sum_overflows():
    weight = var("weight", i32)
    total = zext(byte(0), i32) * weight - zext(byte(1), i32) * 9
    guessed = with_narrow_invariants(analysed(counted(store(memory, out + index, t.trunc(t.smax(total >> 5, 0), i8)))))
    holds = [value for value in range(-300, 300) if evaluate(all_of(guessed.conditions), weight=value)]
    assert holds == [value for value in range(-300, 300) if 255 * value <= 32767 and 255 * (value - 9) >= -32768]


@pytest.mark.parametrize("weight", [19077, 50000])
def test_nothing_is_guessed_of_a_sum_whose_bounds_are_known(weight):
    total = t.lshr(zext(byte(0), i32) * weight, 8) + t.lshr(zext(byte(1), i32) * weight, 8) * 2 - 17685
    clamped = t.trunc(t.smin(t.smax(total, 0), 255), i8)
    assert with_narrow_invariants(analysed(counted(store(memory, out + index, clamped)))) is None


def test_check_refutes_a_wrong_body():
    iteration = analysed(counted(store(memory, out + index, byte(0) - byte(1))))
    plan = plans(iteration, 128)[0]
    difference = plan.memory.args[2]
    wide = next(term for term in walk([difference]) if term.op is t.access.LOAD)
    assert plan.is_right()
    for wrong in (
        {difference: t.sub(*difference.args[::-1])},
        {difference: t.reverse(difference)},
        {plan.memory.args[1]: plan.memory.args[1] + 1},
        {wide: t.shuffle(load(memory, wide.args[1], t.vec(512, i8)), mask=range(wide.type.lanes))},
    ):
        assert not replace(plan, memory=substitute([plan.memory], wrong)[0]).is_right()


@pytest.mark.parametrize(("distance", "is_safe"), [(-3, True), (0, True), (1, False), (15, False), (16, True)])
def test_loop_may_work_in_place_but_not_just_ahead_of_its_input(distance, is_safe):
    iteration = analysed(counted(store(memory, out + index, byte(0) * 3)))
    assert evaluate(all_of(safety(iteration, 16)), out=1000 + distance, source=1000) == is_safe


def test_narrow_counters_are_emptied_before_they_wrap():
    total = var("total", i64)
    loop = counted(memory, Carried(total, const(0, i64), total + zext(t.eq(byte(0), 44), i64)))
    narrow = [plan for plan in plans(analysed(loop), 128) if plan.carried[0].variable.type.bits == 8]
    assert narrow and all(plan.most_bodies * plan.count // 16 <= 255 for plan in narrow)


def test_variable_that_is_only_doubled_is_a_sum_of_nothing():
    weight = var("weight", i64)
    loop = counted(store(memory, out + index, byte(0) + 1), Carried(weight, const(1, i64), weight << 1))
    assert {plan.is_right() for plan in plans(analysed(loop), 128)} == {True}


def test_recurrence_is_refused():
    level = var("level", i8)
    following = t.lshr(level, 1) + byte(0)
    with pytest.raises(UnsupportedError, match="needs the result of the one before"):
        plans(analysed(counted(store(memory, out + index, following), Carried(level, const(0, i8), following))), 128)


@pytest.mark.parametrize("op", [t.ne, t.ult, t.ule, t.slt, t.sle])
@pytest.mark.parametrize("step", [1, 3])
def test_count_of_iterations_is_never_too_high(op, step):
    start, limit, value = (var(name, i8) for name in ("start", "limit", "value"))
    counted_ = repetitions(op, (start, const(step, i8)), (limit, const(0, i8)))
    for first, last in [(0, 9), (9, 0), (5, 5), (-128, 127), (120, -1), (-3, 4)]:
        found = evaluate(counted_, start=first, limit=last)
        holds = [evaluate(op(value, limit), value=(first + step * at) % 256, limit=last) for at in range(found + 1)]
        assert all(holds[:-1])
        assert not holds[-1] or (first, last) != (0, 9)


def test_words_loaded_at_odd_distances_keep_their_places():
    """Packing gives such shuffles for 24-bit samples."""
    even, odd = (load(memory, source + offset, t.vec(16, t.i16)) for offset in (0, 3))
    words = zext(t.shuffle(even, odd, mask=[3 * (lane // 2) + 16 * (lane % 2) for lane in range(8)]), i32)
    values = {"source": 0, "memory": {0: bytes(range(40))}}
    assert optimize(words, "x86-64-v3", loop=True).evaluate(**values) == evaluate(words, **values)


def test_long_chains_are_left_scalar():
    state = memory
    for place in range(4):
        value = load(memory, source + 4 * place, i32)
        for _ in range(360):
            value = t.smax(value, 7) ^ 3
        state = store(state, out + 4 * place, value)
    assert packed(Function.of(state), 256) is None
