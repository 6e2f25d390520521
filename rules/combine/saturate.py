"""Clamps to a narrower integer's range are saturating truncations, and guarded sums are saturating ones."""

from ..prelude import *

# Clamps
SATURATIONS = {truncate_ssat_s: (sext, sext), truncate_ssat_u: (sext, zext), truncate_usat_u: (zext, zext)}
"""How each reads its operand, and how its result is read."""


@rule
def clamp_is_signed_saturation(x: Int, narrow: Narrower) -> Equation:
    clamp = smin(smax(x, narrow.min_signed), narrow.max_signed)
    return equal(clamp, sext(truncate_ssat_s(x, narrow), x.type))


@rule
def clamp_is_saturation_to_unsigned(x: Int, narrow: Narrower) -> Equation:
    return equal(smin(smax(x, 0), narrow.max_unsigned), zext(truncate_ssat_u(x, narrow), x.type))


@rule
def ceiling_is_unsigned_saturation(x: Int, narrow: Narrower) -> Equation:
    return equal(umin(x, narrow.max_unsigned), zext(truncate_usat_u(x, narrow), x.type))


@rule
def ceiling_alone_is_signed_saturation(x: Int, narrow: Narrower) -> Equation:
    return equal(smin(x, narrow.max_signed), sext(truncate_ssat_s(x, narrow), x.type), when=sle(narrow.min_signed, x))


@rule
def floor_alone_is_signed_saturation(x: Int, narrow: Narrower) -> Equation:
    return equal(smax(x, narrow.min_signed), sext(truncate_ssat_s(x, narrow), x.type), when=sle(x, narrow.max_signed))


@rule
def floor_alone_is_saturation_to_unsigned(x: Int, narrow: Narrower) -> Equation:
    return equal(smax(x, 0), zext(truncate_ssat_u(x, narrow), x.type), when=sle(x, narrow.max_unsigned))


@rule
def one_range_test_is_a_clamp(x: Int, c: Const, high: Const) -> Equation:
    outside = select(slt(x, 0), 0, high)
    return equal(select(ult(x, c), x, outside), smin(smax(x, 0), high), when=eq(c, high + 1) & slt(0, c))


@rule
def one_range_test_outside_is_a_clamp(x: Int, high: Const) -> Equation:
    return equal(select(ult(high, x), select(slt(x, 0), 0, high), x), smin(smax(x, 0), high), when=sle(0, high))


@rule(types=WORDS)
def floor_by_select_under_a_ceiling(x: Int, high: Varying) -> Equation:
    """LLVM leaves the select, as it does not know that a variable ceiling is above the floor."""
    return equal(select(slt(x, 0), 0, smin(x, high)), smin(smax(x, 0), high), when=sle(0, high))


@rule(types=WORDS[1:])
def floor_by_select_under_a_truncated_ceiling(x: Int, high: Varying, narrow: Narrower) -> Equation:
    chosen = select(slt(x, 0), 0, trunc(smin(x, high), narrow))
    return equal(chosen, trunc(smin(smax(x, 0), high), narrow), when=sle(0, high))


@rule(types=HALVABLE[:3], on=vectors)
def clamp_after_saturating(x: Int, low: Const, high: Int) -> Equation:
    narrow = half(x.type)
    clamped = smin(smax(truncate_ssat_s(x, narrow), trunc(low, narrow)), trunc(high, narrow))
    return equal(smin(smax(x, low), high), sext(clamped, x.type), when=fits(narrow, sext, low, high))


@rule(types=HALVABLE[:3], on=vectors)
def ceiling_after_saturating_to_unsigned(x: Int, high: Int) -> Equation:
    narrow = half(x.type)
    clamped = umin(truncate_ssat_u(x, narrow), trunc(high, narrow))
    return equal(smin(smax(x, 0), high), zext(clamped, x.type), when=fits(narrow, zext, high))


@rule(types=HALVABLE[:3], on=vectors)
def ceiling_of_a_sum_hides_saturation(x: Int, y: Varying, high: Const) -> Equation:
    narrow = half(x.type)
    clamped = umin(uadd_sat(trunc(x, narrow), trunc(y, narrow)), trunc(high, narrow))
    return equal(umin(x + y, high), zext(clamped, x.type), when=fits(narrow, zext, x, y, high))


@rule(
    for_each=[truncate_ssat_u, truncate_ssat_s],
    name="clamp_to_a_moved_range_is_{saturate}",
    types=HALVABLE[:3],
    on=vectors,
)
def clamp_to_a_moved_range_is_saturation(
    saturate: LaneOp, x: Int, low: Const, high: Const, narrow: Narrower
) -> Equation:
    """Compilers move an offset out of a clamp. This moves it back."""
    (_, gives), reach = SATURATIONS[saturate], x.type.max_signed // 2 - narrow.max_unsigned
    offset = low if gives is zext else low - narrow.min_signed
    is_moved = eq(high - low, narrow.max_unsigned) & within(low, -reach, reach) & within(x, -reach, reach)
    is_unusual = ne(low, 0) & ne(low, narrow.min_signed)
    saturated = gives(saturate(x - offset, narrow), x.type) + offset
    return equal(smin(smax(x, low), high), saturated, when=is_moved & is_unusual)


@rule(types=WORDS[1:])
def sign_fills_what_is_out_of_range(x: Int, narrow: Narrower) -> Equation:
    clamped = select(ult(x, narrow.max_unsigned + 1), x, sext(slt(0, x), x.type))
    return equal(trunc(clamped, narrow), truncate_ssat_u(x, narrow))


@rule
def negatives_cleared_after_saturating(x: Int, narrow: Narrower) -> Equation:
    return equal(select(slt(x, 0), 0, truncate_usat_u(x, narrow)), truncate_ssat_u(x, narrow))


@rule(for_each=[ashr, ashr_round], name="clamp_hides_saturation_before_{shift}", types=[i16, i32], on=vectors)
def clamp_hides_saturation_before_a_shift(shift: LaneOp, x: Int, c: Const, low: Const, high: Const) -> Equation:
    """Whatever saturation changes is beyond the clamp, shifted or not."""
    narrow = half(x.type)
    least, most = (shift(const(limit, x.type), c) for limit in (narrow.min_signed, narrow.max_signed))
    early = sext(shift(truncate_ssat_s(x, narrow), trunc(c, narrow)), x.type)
    is_hidden = within(c, 1, narrow.bits - 1) & sle(least, low) & sle(high, most)
    return equal(smin(smax(shift(x, c), low), high), smin(smax(early, low), high), when=is_hidden)


@rule(for_each=[lshr, lshr_round], name="ceiling_hides_saturation_before_{shift}", types=[i16, i32], on=vectors)
def ceiling_hides_saturation_before_a_shift(shift: LaneOp, x: Int, c: Const, high: Const) -> Equation:
    narrow = half(x.type)
    early = zext(shift(truncate_usat_u(x, narrow), trunc(c, narrow)), x.type)
    is_hidden = within(c, 1, narrow.bits - 1) & ule(high, shift(const(narrow.max_unsigned, x.type), c))
    return equal(umin(shift(x, c), high), umin(early, high), when=is_hidden)


@rule(types=[i32], on=vectors)
def range_test_hides_saturation(x: Int, c: Const, length: Const) -> Equation:
    """Values are narrowed in place of their masks, so half as many registers are compared."""
    narrow = half(x.type)
    is_inside = fits(narrow, sext, c, length) & slt(0, length) & slt(length - c, narrow.max_signed)
    early = ult(truncate_ssat_s(x, narrow) + trunc(c, narrow), trunc(length, narrow))
    return equal(ult(x + c, length), early, when=is_inside)


# Saturating truncations


@rule(for_each=SATURATIONS, name="{saturate}_has_nothing_to_do")
def saturation_has_nothing_to_do(saturate: LaneOp, x: Int, narrow: Narrower) -> Equation:
    _, gives = SATURATIONS[saturate]
    return equal(saturate(x, narrow), trunc(x, narrow), when=fits(narrow, gives, x))


@rule(for_each=SATURATIONS, name="{saturate}_from_half_the_width", on=vectors)
def saturation_from_half_the_width(saturate: LaneOp, x: Int, narrow: Narrower) -> Equation | None:
    reads, _ = SATURATIONS[saturate]
    if narrow.bits >= half(x.type).bits:
        return None
    return equal(saturate(x, narrow), saturate(trunc(x, half(x.type)), narrow), when=fits(half(x.type), reads, x))


@rule(for_each=SATURATIONS, name="{saturate}_in_one_step")
def saturation_in_one_step(saturate: LaneOp, x: Int, middle: Narrower, narrow: AnyInt) -> Equation | None:
    first = truncate_usat_u if saturate is truncate_usat_u else truncate_ssat_s
    return equal(saturate(first(x, middle), narrow), saturate(x, narrow)) if 1 < narrow.bits < middle.bits else None


@rule(
    for_each=[truncate_ssat_s, truncate_ssat_u],
    name="offset_is_added_between_steps_of_{saturate}",
    types=[i32, i64],
    on=vectors,
)
def offset_is_added_between_steps(saturate: LaneOp, x: Int, c: Const, narrow: Narrower) -> Equation | None:
    middle = half(x.type)
    if narrow.bits >= middle.bits:
        return None
    reach = middle.max_signed - narrow.max_unsigned
    is_small = within(c, -reach, reach) & within(x, x.type.min_signed + reach, x.type.max_signed - reach)
    moved = sadd_sat(truncate_ssat_s(x, middle), trunc(c, middle))
    return equal(saturate(x + c, narrow), saturate(moved, narrow), when=is_small)


@rule
def unsigned_saturation_of_non_negative(x: Int, narrow: Narrower) -> Equation:
    return equal(truncate_usat_u(x, narrow), truncate_ssat_u(x, narrow), when=not_negative(x))


@rule
def saturation_to_unsigned_needs_no_floor(x: Int, narrow: Narrower) -> Equation:
    return equal(truncate_ssat_u(smax(x, 0), narrow), truncate_ssat_u(x, narrow))


def _flip_where_least(wrapped: Term, narrow: Type) -> Term:
    return wrapped ^ sext(eq(wrapped, narrow.min_signed), narrow)


@rule(on=vectors)
def saturation_of_one_value_is_a_fix_up(x: Int, narrow: Narrower) -> Equation:
    """Only one value is out of range, and it wraps to the least, which no other does."""
    nearly_fits = within(x, narrow.min_signed + 1, narrow.max_signed + 1)
    return equal(truncate_ssat_s(x, narrow), _flip_where_least(trunc(x, narrow), narrow), when=nearly_fits)


# Saturating sums and differences

_WIDE_FORMS = (
    (sadd_sat, truncate_ssat_s, add),
    (ssub_sat, truncate_ssat_s, sub),
    (uadd_sat, truncate_usat_u, add),
    (usub_sat, truncate_ssat_u, sub),
)


@rule(for_each=_WIDE_FORMS, name="wide_{op}_saturated_is_{saturating}", on=vectors)
def wide_work_saturated(saturating: LaneOp, saturate: LaneOp, op: LaneOp, x: Int, y: Int, narrow: Narrower) -> Equation:
    _, gives = SATURATIONS[saturate]
    both_fit = fits(narrow, gives, x, y)
    return equal(saturate(op(x, y), narrow), saturating(trunc(x, narrow), trunc(y, narrow)), when=both_fit)


@rule(for_each=[(add, ssub_sat), (sub, sadd_sat)], name="{op}_of_a_negated_operand_saturates", types=[i32], on=vectors)
def work_on_a_negated_operand_saturates(op: LaneOp, opposite: LaneOp, x: Int, y: Varying) -> Equation:
    """A product of two fractions may be one, which fits only when it is negated."""
    narrow = half(x.type)
    both_fit = fits(narrow, sext, x) & within(y, narrow.min_signed + 1, narrow.max_signed + 1)
    return equal(truncate_ssat_s(op(x, y), narrow), opposite(trunc(x, narrow), -trunc(y, narrow)), when=both_fit)


@rule(for_each=[(sadd_sat, add), (ssub_sat, sub)], name="{op}_cannot_overflow", types=WORDS)
def saturating_work_cannot_overflow(op: LaneOp, plain: LaneOp, x: Int, y: Int) -> Equation:
    return equal(op(x, y), plain(x, y), when=have_a_spare_bit(x, y))


@rule(types=WORDS[2:], on=scalars)
def sadd_sat_goes_only_one_way(x: Int, y: Int) -> Equation:
    return equal(sadd_sat(x, y), select(sadd_overflow(x, y), x.type.max_signed, x + y), when=not_negative(y))


@rule(types=WORDS[2:], on=scalars)
def ssub_sat_goes_only_one_way(x: Int, y: Int) -> Equation:
    return equal(ssub_sat(x, y), select(ssub_overflow(x, y), x.type.min_signed, x - y), when=not_negative(y))


@rule
def ones_on_carry_is_saturating_add(x: Int, y: Int) -> Equation:
    return equal(select(uadd_overflow(x, y), -1, x + y), uadd_sat(x, y))


@rule(types=HALVABLE[:2], on=vectors)
def signed_change_to_unsigned_saturates_as_signed(x: Int, change: Int) -> Equation:
    narrow = half(x.type)
    moved = sadd_sat(trunc(x, narrow) ^ narrow.min_signed, trunc(change, narrow)) ^ narrow.min_signed
    return equal(truncate_ssat_u(x + change, narrow), moved, when=fits(narrow, zext, x) & fits(narrow, sext, change))


@rule
def ones_above_a_bound_is_saturating_add(x: Int, bound: Const, c: Const) -> Equation:
    return equal(select(ult(bound, x), -1, x + c), uadd_sat(x, c), when=eq(bound, ~c) | eq(bound + 1, ~c) & ne(c, -1))


@rule
def room_is_left_for_a_constant_by_saturating(x: Int, bound: Const, c: Const) -> Equation:
    return equal(umin(x, bound) + c, uadd_sat(x, c), when=eq(bound, ~c))


@rule
def ones_stay_is_saturating_increment(x: Int) -> Equation:
    return equal(select(eq(x, -1), -1, x + 1), uadd_sat(x, 1))


@rule
def difference_or_zero(x: Int, y: Int) -> Equation:
    return equal(select(ult(y, x), x - y, 0), usub_sat(x, y))


@rule
def zero_or_difference(x: Int, y: Int) -> Equation:
    return equal(select(ult(x, y), 0, x - y), usub_sat(x, y))


@rule
def constant_difference_or_zero(x: Int, c: Const, below: Const) -> Equation:
    is_at_the_bound = ne(below, -1) & eq(below + 1, -c) | eq(below, -c)
    return equal(select(ult(below, x), x + c, 0), usub_sat(x, -c), when=is_at_the_bound)


@rule
def excess_is_saturating_difference(x: Int, y: Int) -> Equation:
    return equal(umax(x, y) - y, usub_sat(x, y))


@rule(types=WORDS[:2], on=vectors)
def excess_over_a_constant_saturates(x: Int, floor: Const, c: Const) -> Equation:
    return equal(umax(x, floor) + c, usub_sat(x, floor), when=eq(c + floor, 0))


@rule
def remainder_is_saturating_difference(x: Int, y: Int) -> Equation:
    return equal(x - umin(x, y), usub_sat(x, y))


@rule(types=WORDS[:2], on=vectors)
def clamped_value_less_its_floor_saturates(x: Int, low: Const, high: Const, c: Const) -> Equation:
    counted = umin(usub_sat(x, low), high - low)
    return equal(umin(umax(x, low), high) + c, counted, when=eq(c + low, 0) & ule(low, high))
