"""Clamps to a narrower integer's range are saturating truncations."""

from eqsel.terms import (
    Term,
    Type,
    add,
    ashr,
    const,
    eq,
    ne,
    sadd_sat,
    select,
    sext,
    sle,
    slt,
    smax,
    smin,
    ssub_sat,
    sub,
    trunc,
    truncate_ssat_s,
    truncate_ssat_u,
    truncate_usat_u,
    uadd_overflow,
    uadd_sat,
    ult,
    umin,
    usub_sat,
    zext,
)
from eqsel.terms.fixed_point import ashr_round
from eqsel.terms.op import LaneOp

from ..conditions import fits, half, not_negative, within
from ..language import AnyInt, Const, Equation, Int, Narrower, Rule, equal, rule, vectors
from .narrowing import HALVABLE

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
def unsigned_saturation_of_non_negative(x: Int, narrow: Narrower) -> Equation:
    return equal(truncate_usat_u(x, narrow), truncate_ssat_u(x, narrow), when=not_negative(x))


@rule
def saturation_to_unsigned_needs_no_floor(x: Int, narrow: Narrower) -> Equation:
    return equal(truncate_ssat_u(smax(x, 0), narrow), truncate_ssat_u(x, narrow))


@rule
def one_range_test_is_a_clamp(x: Int, c: Const, high: Const) -> Equation:
    outside = select(slt(x, 0), 0, high)
    return equal(select(ult(x, c), x, outside), smin(smax(x, 0), high), when=eq(c, high + 1) & slt(0, c))


@rule
def one_range_test_outside_is_a_clamp(x: Int, high: Const) -> Equation:
    return equal(select(ult(high, x), select(slt(x, 0), 0, high), x), smin(smax(x, 0), high), when=sle(0, high))


def _saturation(saturate: LaneOp) -> list[Rule]:
    reads, gives = SATURATIONS[saturate]

    @rule(name=f"{saturate}_has_nothing_to_do")
    def idle(x: Int, narrow: Narrower) -> Equation:
        return equal(saturate(x, narrow), trunc(x, narrow), when=fits(narrow, gives, x))

    @rule(name=f"{saturate}_from_half_the_width", on=vectors)
    def narrowed(x: Int, narrow: Narrower) -> Equation | None:
        if narrow.bits >= half(x.type).bits:
            return None
        return equal(saturate(x, narrow), saturate(trunc(x, half(x.type)), narrow), when=fits(half(x.type), reads, x))

    @rule(name=f"{saturate}_in_one_step")
    def fused(x: Int, middle: Narrower, narrow: AnyInt) -> Equation | None:
        first = truncate_ssat_s if reads is sext else truncate_usat_u
        return equal(saturate(first(x, middle), narrow), saturate(x, narrow)) if 1 < narrow.bits < middle.bits else None

    return [idle, narrowed, fused]


def _saturating_arithmetic(saturating: LaneOp, saturate: LaneOp, op: LaneOp) -> Rule:
    @rule(name=f"wide_{op}_saturated_is_{saturating}", on=vectors)
    def lifted(x: Int, y: Int, narrow: Narrower) -> Equation:
        both_fit = fits(narrow, SATURATIONS[saturate][1], x, y)
        return equal(saturate(op(x, y), narrow), saturating(trunc(x, narrow), trunc(y, narrow)), when=both_fit)

    return lifted


SATURATION = [each for saturate in SATURATIONS for each in _saturation(saturate)]
SATURATING_ARITHMETIC = [
    _saturating_arithmetic(sadd_sat, truncate_ssat_s, add),
    _saturating_arithmetic(ssub_sat, truncate_ssat_s, sub),
    _saturating_arithmetic(uadd_sat, truncate_usat_u, add),
    _saturating_arithmetic(usub_sat, truncate_ssat_u, sub),
]


@rule
def ones_on_carry_is_saturating_add(x: Int, y: Int) -> Equation:
    return equal(select(uadd_overflow(x, y), -1, x + y), uadd_sat(x, y))


def _flip_where_least(wrapped: Term, narrow: Type) -> Term:
    return wrapped ^ sext(eq(wrapped, narrow.min_signed), narrow)


@rule(on=vectors)
def saturation_of_one_value_is_a_fix_up(x: Int, narrow: Narrower) -> Equation:
    """Only one value is out of range, and it wraps to the least, which no other does."""
    nearly_fits = within(x, narrow.min_signed + 1, narrow.max_signed + 1)
    return equal(truncate_ssat_s(x, narrow), _flip_where_least(trunc(x, narrow), narrow), when=nearly_fits)


@rule(types=HALVABLE[:3], on=vectors)
def clamp_after_saturating(x: Int, low: Const, high: Const) -> Equation:
    narrow = half(x.type)
    clamped = smin(smax(truncate_ssat_s(x, narrow), trunc(low, narrow)), trunc(high, narrow))
    return equal(smin(smax(x, low), high), sext(clamped, x.type), when=fits(narrow, sext, low, high))


@rule(types=HALVABLE[:3], on=vectors)
def ceiling_after_saturating_to_unsigned(x: Int, high: Const) -> Equation:
    narrow = half(x.type)
    clamped = umin(truncate_ssat_u(x, narrow), trunc(high, narrow))
    return equal(smin(smax(x, 0), high), zext(clamped, x.type), when=fits(narrow, zext, high))


def _clamp_hides_saturation(shift: LaneOp) -> Rule:
    @rule(name=f"clamp_hides_saturation_before_{shift}", types=HALVABLE[:2], on=vectors)
    def hidden(x: Int, c: Const, low: Const, high: Const) -> Equation:
        """What saturation changes is beyond the clamp, shifted or not."""
        narrow = half(x.type)
        least, most = (shift(const(each, x.type), c) for each in (narrow.min_signed, narrow.max_signed))
        early = sext(shift(truncate_ssat_s(x, narrow), trunc(c, narrow)), x.type)
        is_hidden = within(c, 1, narrow.bits - 1) & sle(least, low) & sle(high, most)
        return equal(smin(smax(shift(x, c), low), high), smin(smax(early, low), high), when=is_hidden)

    return hidden


def _offset_after_saturating(saturate: LaneOp) -> Rule:
    @rule(name=f"offset_is_added_between_steps_of_{saturate}", types=HALVABLE[1:3], on=vectors)
    def between(x: Int, c: Const, narrow: Narrower) -> Equation | None:
        middle = half(x.type)
        if narrow.bits >= middle.bits:
            return None
        reach = middle.max_signed - narrow.max_unsigned
        is_small = within(c, -reach, reach) & within(x, x.type.min_signed + reach, x.type.max_signed - reach)
        return equal(
            saturate(x + c, narrow),
            saturate(sadd_sat(truncate_ssat_s(x, middle), trunc(c, middle)), narrow),
            when=is_small,
        )

    return between


HIDDEN_SATURATIONS = [_clamp_hides_saturation(shift) for shift in (ashr, ashr_round)]
OFFSETS = [_offset_after_saturating(saturate) for saturate in (truncate_ssat_s, truncate_ssat_u)]


@rule(types=HALVABLE[:2], on=vectors)
def signed_change_to_unsigned_saturates_as_signed(x: Int, change: Int) -> Equation:
    narrow = half(x.type)
    moved = sadd_sat(trunc(x, narrow) ^ narrow.min_signed, trunc(change, narrow)) ^ narrow.min_signed
    return equal(truncate_ssat_u(x + change, narrow), moved, when=fits(narrow, zext, x) & fits(narrow, sext, change))


@rule(types=HALVABLE[:3], on=vectors)
def clamp_to_a_moved_range_is_saturation(x: Int, low: Const, high: Const, narrow: Narrower) -> Equation:
    """Compilers move an offset out of a clamp. This moves it back."""
    reach = x.type.max_signed // 2
    is_moved = eq(high - low, narrow.max_unsigned) & within(low, -reach, reach) & within(x, -reach, reach)
    is_unusual = ne(low, 0) & ne(low, narrow.min_signed)
    return equal(
        smin(smax(x, low), high), zext(truncate_ssat_u(x - low, narrow), x.type) + low, when=is_moved & is_unusual
    )


@rule
def ones_above_a_bound_is_saturating_add(x: Int, bound: Const, c: Const) -> Equation:
    return equal(select(ult(bound, x), -1, x + c), uadd_sat(x, c), when=eq(bound, ~c) | eq(bound + 1, ~c) & ne(c, -1))


@rule
def room_is_left_for_a_constant_by_saturating(x: Int, bound: Const, c: Const) -> Equation:
    return equal(umin(x, bound) + c, uadd_sat(x, c), when=eq(bound, ~c))


@rule
def ones_stay_is_saturating_increment(x: Int) -> Equation:
    return equal(select(eq(x, -1), -1, x + 1), uadd_sat(x, 1))
