"""RISC-V's optional rules. The early ones run from the start, and the late ones once types are legal."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from eqsel.rules import samples
from eqsel.rules.analysis.lanes import Lane, assemble, bitcast_lanes, join, lanes_of, take
from eqsel.rules.combine import FOR_PROCESSORS
from eqsel.rules.combine.bit_moves import bytes_move_in_one_shuffle
from eqsel.rules.combine.compare import SCALAR_TESTS_OF_EXTREMES, equality_is_a_zero_difference
from eqsel.rules.combine.shuffles import zeros_between_lanes_extend_them
from eqsel.rules.combine.tables import table_lookups
from eqsel.rules.lower.memory import access_runs_of_known_lanes, load_vector_as_scalar, store_vector_as_scalar
from eqsel.rules.prelude import *
from eqsel.terms.access import advance
from eqsel.terms.vector import STEP_VECTOR

from .lower import weave_two_at_a_time
from .operations import fill_bytes, first_lane

# Searches


def _searches(draw: Draws) -> Term:
    mask = var("on", i1.with_lanes(4, draw.one_of((True, False))))
    steps = step_vector(mask.type.with_bits(32))
    least = reduce(select(mask, steps, splat(var("n", i32), steps.type)), by=umin)
    counted = cttz(bitcast(var("each", i1.with_lanes(16)), i16))
    return draw.one_of((least, counted, select(reduce(mask, by=or_), least, 9)))


def _searched(term: Term) -> tuple[Term, Term] | None:
    """Returns the mask, and the result if no lane is on."""
    if term.op is cttz and term.args[0].op is BITCAST and not term.type.lanes:
        return term.args[0].args[0], const(term.type.bits, term.type)
    if term.op is not REDUCE or term.attrs != (umin,) or len(term.args) > 1 or term.args[0].op is not select:
        return None
    on, steps, otherwise = term.args[0].args
    counts = steps.op is STEP_VECTOR or (steps.op is CONST and steps.attrs == tuple(range(steps.type.lanes)))
    if not counts or steps.type.count_at(MAX_VSCALE) > steps.type.max_unsigned:
        return None
    if otherwise.value is not None:
        return on, from_bits(otherwise.value, term.type)
    return (on, otherwise.args[0]) if otherwise.op is SPLAT else None


def _first_searched(term: Term) -> tuple[Term, Term] | None:
    found = _searched(term)
    return found if found and found[0].type.element is i1 and found[0].type.lanes <= 64 else None


@computed(cttz, REDUCE, select, once=True, samples=_searches)
def search_is_for_the_first_lane(term: Term, _: View) -> Iterator[Term]:
    """`cttz(bitcast(on)) = umin(first_lane(on), lanes)`, and the like for the least of the selected lane numbers.

    A select on whether any lane is on tests the sign of the same search.
    """
    if found := _first_searched(term):
        yield umin(resize(first_lane(found[0]), term.type, sext), found[1])
    if term.op is select and term.args[0].op is REDUCE:
        mask = term.args[0].args[0]
        if mask.type.lanes <= 64 and term.args[0] is reduce(mask, by=or_):
            yield term.with_args((sle(0, first_lane(mask)), *term.args[1:]))


def _zero_byte_marks(x: Term, last: str) -> Term:
    """The lowest byte with its top bit set is the word's lowest zero byte. Any of three factors may come last."""
    factors = {"tops": const(0x8080_8080_8080_8080, i64), "complement": ~x, "borrows": x + -0x0101_0101_0101_0101}
    outer = factors.pop(last)
    return and_(*factors.values()) & outer


_FACTORS = ("tops", "complement", "borrows")


@rule(
    for_each=product((eq, ne), _FACTORS),
    name="zero_byte_{test}_with_{last}_last_is_by_filling",
    types=[i64],
    on=scalars,
)
def zero_byte_is_tested_by_filling(test: LaneOp, last: str, x: Int) -> Equation:
    filled, ones = fill_bytes(x), i64.max_unsigned
    return equal(test(_zero_byte_marks(x, last), 0), ule(ones, filled) if test is eq else ult(filled, ones))


@rule(for_each=_FACTORS, name="zero_byte_search_with_{last}_last_is_by_filling", types=[i64], on=scalars)
def zero_byte_is_found_by_filling(last: str, x: Int) -> Equation:
    return equal(cttz(_zero_byte_marks(x, last)), umin(cttz(~fill_bytes(x)) + 7, 64))


@rule(
    for_each=[eq, ne], name="bytes_{test}_zero_by_filling", types=[i8], on=lambda type_: type_ is vec(8, i8), lanes=(8,)
)
def bytes_are_tested_by_filling(test: LaneOp, v: IntVector) -> Equation:
    filled = fill_bytes(bitcast(v, i64))
    return equal(bitcast(sext(test(v, 0), i8), i64), filled if test is ne else ~filled)


# Shuffles


@rule(for_each=[4, 8], name="stride_of_{step}_is_a_narrowing", types=(i8, i16), on=fixed_vectors, lanes=(4, 8, 16))
def stride_is_a_narrowing(step: int, v: IntVector, first: Offset) -> Equation | None:
    bits, lanes = v.type.bits, v.type.lanes
    if lanes % step or step * bits > 64 or not 0 <= first < step:
        return None
    field = lshr(bitcast_lanes(v, step * bits), first * bits)
    return equal(shuffle(v, mask=range(first, lanes, step)), trunc(field, v.type.element))


@rule(
    for_each=[(group, turn) for group in (2, 4, 8) for turn in range(1, group)],
    name="groups_of_{group}_turned_by_{turn}_are_rotated",
    types=WORDS[:3],
    on=fixed_vectors,
    lanes=(8,),
)
def turned_groups_are_rotated(group: int, turn: int, v: IntVector) -> Equation | None:
    bits, lanes = v.type.bits, v.type.lanes
    if lanes % group or group * bits > 64:
        return None
    words = bitcast_lanes(v, group * bits)
    rotated = words << turn * bits | lshr(words, (group - turn) * bits)
    mask = [lane - lane % group + (lane - turn) % group for lane in range(lanes)]
    return equal(shuffle(v, mask=mask), bitcast_lanes(rotated, bits))


def _long_shuffles(draw: Draws) -> Term:
    a = var("a", i16.with_lanes(draw.one_of((24, 16))))
    return shuffle(a, mask=draw.mask(draw.one_of((8, 24)), [a]))


@computed(SHUFFLE, samples=_long_shuffles)
def gather_a_register_at_a_time(term: Term, _: View) -> Iterator[Term]:
    """`shuffle(v, mask) = concat of one shuffle for each register`, as a gather from a group costs its size squared."""
    lanes, step = lanes_of(term), 128 // max(term.type.bits, 8)
    moves = {(source, at - place) for place, (source, at) in enumerate(lanes) if source.op is not CONST}
    if (
        term.type.bits == 1
        or len(moves) <= 4
        or not step < max(part.type.count for part in (term, *term.args)) <= 4 * step
    ):
        return

    def in_its_register(source: Term, at: int) -> Lane:
        places = range(at - at % step, min(at - at % step + step, source.type.lanes))
        return (take(source, places), at % step) if source.type.lanes > step else (source, at)

    parts = [[in_its_register(*lane) for lane in lanes[at : at + step]] for at in range(0, len(lanes), step)]
    yield join([assemble(part, term.type.with_lanes(len(part))) for part in parts])


# Other chains of moves seldom beat slides and narrowing shifts, and take long to trace.
joined_bytes_move_in_one_shuffle = replace(
    bytes_move_in_one_shuffle, name="joined_bytes_move_in_one_shuffle", ops=(or_, rotl)
)


def _stored_joins(draw: Draws) -> Term:
    parts = [var(name, i16.with_lanes(4)) for name in "abc"[: draw.one_of((2, 3))]]
    return store(memory, samples.ADDRESS, join(parts))


@computed(STORE, samples=_stored_joins)
def store_the_parts_of_a_join(term: Term, view: View) -> Iterator[Term]:
    """`store(p, concat(a, b)) = store(p, a) and then store(p + size of a, b)`, for up to four parts."""
    state, address, value = term.args
    if value.type.bits < 8:
        return
    for enode in view.nodes(value):
        if enode.op is SHUFFLE and 1 < len(enode.args) <= 4 and enode is join(enode.args):
            stored, offset = state, 0
            for part in enode.args:
                stored, offset = store(stored, advance(address, offset), part), offset + part.type.size // 8
            yield stored


# Arithmetic on vectors


@rule(for_each=[(ashr, lshr), (ashr_round, lshr_round)], name="floor_goes_before_{shift}", types=WORDS[1:], on=vectors)
def floor_goes_before_shift(shift: LaneOp, logical: LaneOp, x: Int, c: Const, narrow: Narrower) -> Equation:
    clipped = truncate_usat_u(logical(smax(x, 0), c), narrow)
    return equal(truncate_ssat_u(shift(x, c), narrow), clipped, when=ult(c - 1, x.type.bits - 1))


@rule(for_each=EXTENSIONS, name="multiple_widens_from_{extension}_halves", types=WORDS[2:], on=vectors)
def multiple_widens_from_halves(extension: LaneOp, x: Int, c: Const) -> Equation:
    narrow = half(x.type)
    return equal(x * c, extension(trunc(x, narrow), x.type) * c, when=fits(narrow, extension, x, c))


@rule(for_each=product([add, sub, or_, xor], EXTENSIONS), name="{op}_of_{extension}_truth_is_masked", on=vectors)
def work_with_a_truth_is_masked(op: LaneOp, extension: LaneOp, x: Int, on: Bool) -> Equation:
    true = const(1 if extension is zext else -1, x.type)
    return equal(op(x, extension(on, x.type)), select(on, op(x, true), x))


@rule(for_each=EXTENSIONS, name="scalar_{extension}_goes_before_its_splat", types=WORDS[:3], lanes=(1, 2))
def extension_goes_before_its_splat(extension: LaneOp, x: Int, vector: VectorType, wide: Wider) -> Equation | None:
    if wide not in WORDS:
        return None
    return equal(extension(splat(x, vector), wide), splat(extension(x, wide), vector.with_element(wide)))


@rule(types=(f32, f64))
def choice_of_the_lesser_skips_nan(x: Float, c: Const) -> Equation:
    """This is x86's minimum. With a constant that is neither zero nor a NaN, it is also RISC-V's."""
    return equal(select(flt(x, c), x, c), minimumnum(x, c), when=flt(0, fabs(c)))


@rule(types=(f32, f64))
def choice_of_the_greater_skips_nan(x: Float, c: Const) -> Equation:
    return equal(select(flt(c, x), x, c), maximumnum(x, c), when=flt(0, fabs(c)))


@rule(
    for_each=product([fne, unordered], [roundeven, floor, ceil]), name="{test}_sees_nan_before_{rounding}", types=[f32]
)
def nan_is_seen_before_rounding(test: LaneOp, rounding: LaneOp, x: Float) -> Equation:
    """A conversion rounds for itself, so its test for a NaN should not need the rounded value."""
    return equal(test(rounding(x), rounding(x)), test(x, x))


# Constants that are too long for an immediate


@rule(types=(i32, i64), on=scalars)
def below_a_power_leaves_nothing_above(x: Int, c: Const) -> Equation:
    return equal(ult(x, c), eq(lshr(x, cttz(c)), 0), when=is_power_of_two(c) & ult(2047, c))


@rule(types=(i32, i64), on=scalars)
def from_a_power_leaves_something_above(x: Int, c: Const) -> Equation:
    return equal(ult(c, x), ne(lshr(x, cttz(c + 1)), 0), when=is_power_of_two(c + 1) & ult(2047, c))


@rule(for_each=[eq, ne], name="low_bits_{test}_zero_at_the_top", types=(i32, i64), on=scalars)
def low_bits_are_tested_at_the_top(test: LaneOp, x: Int, mask: Const) -> Equation:
    return equal(test(x & mask, 0), test(x << ctlz(mask), 0), when=is_power_of_two(mask + 1) & ult(2047, mask))


@rule(types=(i32, i64), on=scalars)
def high_bits_are_compared_lower_down(x: Int, mask: Const, c: Const) -> Equation:
    is_high = is_power_of_two(-mask) & ult(2048, -mask) & eq(c & ~mask, 0)
    return equal(eq(x & mask, c), eq(x >> cttz(mask), c >> cttz(mask)), when=is_high)


@rule(types=(i32, i64), on=scalars)
def long_constant_is_subtracted(x: Int, c: Const) -> Equation:
    return equal(x + c, x - -c, when=slt(c, -2048))


# Selects


@rule(types=WORDS, on=scalars)
def select_on_either_is_two(x: Int, y: Int, first: Bool, second: Bool) -> Equation:
    return equal(select(first | second, x, y), select(first, x, select(second, x, y)))


@rule(types=WORDS, on=scalars)
def select_on_both_is_two(x: Int, y: Int, first: Bool, second: Bool) -> Equation:
    return equal(select(first & second, x, y), select(first, select(second, x, y), y))


@rule(for_each=[(eq, ne), (ne, eq), (slt, sle), (ult, ule)], name="select_on_the_opposite_of_{test}", types=WORDS)
def select_on_the_opposite(test: LaneOp, opposite: LaneOp, x: Int, y: Int, a: Int, b: Int) -> Equation:
    """Only the arm for false is overwritten, and only the arm for true can be a scalar."""
    return equal(select(test(x, y), a, b), select(opposite(y, x), b, a))


EARLY = RuleSet.of(
    *(zeros_between_lanes_extend_them, choice_of_the_lesser_skips_nan, choice_of_the_greater_skips_nan),
    *(FOR_PROCESSORS, search_is_for_the_first_lane, zero_byte_is_tested_by_filling, zero_byte_is_found_by_filling),
    *(extension_goes_before_its_splat, bytes_are_tested_by_filling, table_lookups("rvv")),
)
LATE = RuleSet.of(
    *(nan_is_seen_before_rounding, equality_is_a_zero_difference, access_runs_of_known_lanes),
    *(multiple_widens_from_halves, long_constant_is_subtracted, select_on_either_is_two, select_on_both_is_two),
    *(low_bits_are_tested_at_the_top, weave_two_at_a_time, gather_a_register_at_a_time, store_the_parts_of_a_join),
    *(SCALAR_TESTS_OF_EXTREMES, floor_goes_before_shift, below_a_power_leaves_nothing_above),
    *(from_a_power_leaves_something_above, high_bits_are_compared_lower_down, select_on_the_opposite),
    *(stride_is_a_narrowing, turned_groups_are_rotated, work_with_a_truth_is_masked),
    *(load_vector_as_scalar, store_vector_as_scalar, joined_bytes_move_in_one_shuffle),
)
