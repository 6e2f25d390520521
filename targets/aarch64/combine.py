"""AArch64's optional rules. The early ones run from the start, and the late ones once types are legal."""

from collections.abc import Sequence
from itertools import product

from eqsel.rules.analysis.lanes import bitcast_lanes, join, take
from eqsel.rules.combine import FOR_PROCESSORS
from eqsel.rules.combine.bit_moves import bytes_move_in_one_shuffle
from eqsel.rules.combine.compare import LOOSENINGS
from eqsel.rules.combine.dot_products import dot_products
from eqsel.rules.combine.dot_runs import Dot
from eqsel.rules.combine.masks import each_lane_tests_its_bit
from eqsel.rules.combine.memory import FIXED_CONVERTING_ACCESSES, GUARDED_IN_WORDS, each_block_comes_from_one_load
from eqsel.rules.combine.shuffles import (
    halves_are_joined_before_a_blend,
    truncate_quarters_in_pairs,
    zeros_between_lanes_extend_them,
)
from eqsel.rules.combine.sums import low_halves_of_two_products_cancel
from eqsel.rules.combine.tables import table_lookups
from eqsel.rules.lower.memory import access_runs_of_known_lanes, load_vector_as_scalar, store_vector_as_scalar
from eqsel.rules.lower.packed32.pairs import product_of_words
from eqsel.rules.prelude import *
from eqsel.terms.fixed_point import sdot_quarters, udot_quarters

from .operations import long_lookup, sshl, ushl

DOTS = (
    Dot(udot_quarters, 8, 4, (False, False)),
    Dot(sdot_quarters, 8, 4, (True, True)),
    *(Dot(op, bits, 2, (op is sadd_halves,)) for bits in (8, 16, 32) for op in (uadd_halves, sadd_halves)),
)


@rule(for_each=[cttz, ctlz], name="{count}_finds_its_lane_in_a_narrowed_mask", on=fixed_vectors, lanes=(8, 16))
def lane_is_found_in_a_narrowed_mask(count: LaneOp, on: BoolVector) -> Equation | None:
    """No instruction gathers one bit from each lane, but one narrows a register to a word with several of each."""
    if on.type.lanes not in (8, 16):
        return None
    spread, bits = sext(on, i8), integer(on.type.lanes)
    word = bitcast(spread if bits is i8 else trunc(lshr(bitcast_lanes(spread, 16), 4), i8), i64)
    return equal(count(bitcast(on, bits)), trunc(lshr(count(word), 3 if bits is i8 else 2), bits))


@rule(types=WORDS[:3], on=vectors)
def high_product_by_a_power_is_a_shift(x: Int, c: Const) -> Equation:
    return equal(umulh(x, c), lshr(x, x.type.bits - cttz(c)), when=is_power_of_two(c))


@rule(types=WORDS[:2], on=vectors)
def high_product_by_one_above_a_power_is_two_shifts(x: Int, c: Const) -> Equation:
    """This is how code for x86 divides by 255."""
    power = cttz(c - 1)
    has_room = is_power_of_two(c - 1) & ule(x, ~lshr(x.type.max_unsigned, power))
    return equal(umulh(x, c), lshr(x + lshr(x, power), x.type.bits - power), when=has_room)


@rule(types=[i16, i32], on=fixed_vectors)
def high_product_by_half_the_factor(x: Int, c: Const) -> Equation:
    """NEON has no high product, but it has one that doubles."""
    return equal(smulh(x, c), fixed_mul_sat(x, c >> 1), when=eq(c & 1, 0))


@rule(types=[i16, i32], on=fixed_vectors)
def unsigned_high_product_by_half_the_factor(x: Int, c: Const) -> Equation:
    return equal(umulh(x, c), fixed_mul_sat(x, lshr(c, 1)), when=eq(c & 1, 0) & not_negative(x))


@rule(for_each=[umin, umax], name="{extreme}_moves_by_the_excess", types=[i64], on=fixed_vectors)
def extreme_moves_by_the_excess(extreme: LaneOp, x: Int, y: Int) -> Equation:
    """NEON has no extremes of such lanes. Both can share the excess, whereas each blend overwrites its mask."""
    return equal(extreme(x, y), x - usub_sat(x, y) if extreme is umin else y + usub_sat(x, y))


@rule(types=[i32, i64], on=scalars)
def abs_is_a_conditional_negation(x: Int) -> Equation:
    """The test can then use the flags of the instruction that made the value."""
    return equal(abs_(x), select(slt(x, 0), -x, x))


@rule(for_each=LOGIC, name="long_constant_in_{op}_is_two_masks", types=[i32, i64], on=scalars)
def long_constant_is_two_masks(op: LaneOp, x: Varying, c: Const) -> Equation:
    """An instruction holds a constant that is one run of ones, which may wrap round."""
    rest = c & c + (c & -c)  # The lowest run is gone.
    hull = lshr(const(-1, c.type), ctlz(c)) & (c | -c)
    first, second = (hull, c | ~hull) if op is and_ else (c ^ rest, rest)
    is_two_runs = ne(rest, 0) & eq(rest & rest + (rest & -rest), 0)
    return equal(op(x, c), op(op(x, first), second), when=is_two_runs & ult(0xFFFF, c) & ult(0xFFFF, ~c))


@rule(for_each=product([ushl, sshl], LOGIC), name="factor_{shift}_out_of_{logic}", types=WORDS, on=vectors)
def factor_shift_out(shift: LaneOp, logic: LaneOp, x: Int, y: Int, amount: Varying) -> Equation:
    return equal(logic(shift(x, amount), shift(y, amount)), shift(logic(x, y), amount))


@rule(for_each=product([ushl, sshl], LOGIC), name="factor_{shift}_out_of_{logic}_of_three", types=WORDS[:3], on=vectors)
def factor_shift_out_of_three(shift: LaneOp, logic: LaneOp, x: Int, y: Int, z: Int, amount: Varying) -> Equation:
    return equal(logic(logic(shift(x, amount), z), shift(y, amount)), logic(shift(logic(x, y), amount), z))


@rule(for_each=[(scmp, slt), (ucmp, ult)], name="{order}_is_a_merge", types=WORDS, on=scalable_vectors)
def three_way_is_a_merge(order: LaneOp, less: LaneOp, x: Int, y: Int) -> Equation:
    return equal(order(x, y, x.type), select(less(x, y), -1, zext(less(y, x), x.type)))


def _in_several_registers(entries: Sequence[int], index: Term, greatest: int) -> Term | None:
    """`tbl` reads up to four registers. Four cost less than three."""
    lanes = index.type.lanes
    if lanes % 16 and lanes != 8:
        return None
    starts = range(0, len(entries) if any(entries[32 : greatest + 1]) else 32, 16)
    tables = [from_bits(entries[start : start + 16], i8.with_lanes(16)) for start in starts]
    parts = [take(index, range(start, min(start + 16, lanes))) for start in range(0, lanes, 16)]
    return join([long_lookup(*tables, part) for part in parts])


EARLY = RuleSet.of(
    *(dot_products("neon", DOTS, apart=False), table_lookups("neon", _in_several_registers)),
    zeros_between_lanes_extend_them,
    *(high_product_by_a_power_is_a_shift, high_product_by_one_above_a_power_is_two_shifts),
    *(lane_is_found_in_a_narrowed_mask, each_block_comes_from_one_load, each_lane_tests_its_bit, FOR_PROCESSORS),
    *(high_product_by_half_the_factor, unsigned_high_product_by_half_the_factor, GUARDED_IN_WORDS),
)
LATE = RuleSet.of(
    bytes_move_in_one_shuffle,
    truncate_quarters_in_pairs,
    halves_are_joined_before_a_blend,
    access_runs_of_known_lanes,
    LOOSENINGS,
    *(load_vector_as_scalar, store_vector_as_scalar),
    *(abs_is_a_conditional_negation, long_constant_is_two_masks, factor_shift_out, factor_shift_out_of_three),
    *(product_of_words, extreme_moves_by_the_excess),
)
SVE_LATE = RuleSet.of(LATE, FIXED_CONVERTING_ACCESSES, three_way_is_a_merge)
DISABLED_FOR_NEON = RuleSet.of(low_halves_of_two_products_cancel)
"""A product that is accumulated in wide lanes costs less here than a high product does."""
