"""Means, distances, rounding shifts and high products. Ranges show where their wide forms cannot overflow."""

from collections.abc import Iterator

from ..analysis.sums import Number
from ..prelude import *

# Means and distances


@rule(types=WORDS, on=vectors)
def half_the_sum_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(lshr(x + y, 1), uavg(x, y), when=not_negative(x, y))


@rule(types=WORDS, on=vectors)
def half_the_signed_sum_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(x + y >> 1, savg(x, y), when=have_a_spare_bit(x, y))


@rule(types=WORDS, on=vectors)
def half_the_signed_sum_rounded_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(x + y + 1 >> 1, savg_round(x, y), when=have_a_spare_bit(x, y))


@rule(types=WORDS, on=vectors)
def carries_and_half_the_rest_are_the_mean(x: Int, y: Int) -> Equation:
    return equal((x & y) + lshr(x ^ y, 1), uavg(x, y))


@rule(types=WORDS, on=vectors)
def carries_and_half_the_rest_are_the_signed_mean(x: Int, y: Int) -> Equation:
    return equal((x & y) + ((x ^ y) >> 1), savg(x, y))


@rule(types=WORDS, on=vectors)
def either_less_half_the_rest_is_the_rounded_mean(x: Int, y: Int) -> Equation:
    return equal((x | y) - lshr(x ^ y, 1), uavg_round(x, y))


@rule(types=WORDS, on=vectors)
def either_less_half_the_rest_is_the_rounded_signed_mean(x: Int, y: Int) -> Equation:
    return equal((x | y) - ((x ^ y) >> 1), savg_round(x, y))


@rule(types=WORDS, on=vectors)
def rounded_half_of_the_sum_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(lshr_round(x + y, 1), uavg_round(x, y), when=not_negative(x, y))


@rule(types=WORDS, on=vectors)
def rounded_half_of_the_signed_sum_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(ashr_round(x + y, 1), savg_round(x, y), when=have_a_spare_bit(x, y))


@rule(on=vectors)
def half_the_sum_rounded_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(lshr(x + y + 1, 1), uavg_round(x, y), when=ule(x, x.type.max_signed) & ule(y, x.type.max_signed))


@rule(on=vectors)
def absolute_difference(x: Int, y: Int) -> Equation:
    return equal(abs_(x - y), umax(x, y) - umin(x, y), when=not_negative(x, y))


@rule
def abs_of_difference_is_distance(x: Int, y: Int) -> Equation:
    return equal(abs_(x - y), sabd(x, y), when=have_a_spare_bit(x, y))


@rule(types=WORDS, on=vectors)
def abs_of_offset_is_distance(x: Int, c: Const) -> Equation:
    return equal(abs_(x + c), sabd(x, -c), when=have_a_spare_bit(x, c))


@rule(types=WORDS, on=vectors)
def distance_of_non_negatives(x: Int, y: Int) -> Equation:
    return equal(sabd(x, y), uabd(x, y), when=not_negative(x, y))


@rule(for_each=[(uabd, umax, umin), (sabd, smax, smin)], name="{greater}_less_{lesser}_is_distance", types=WORDS)
def maximum_less_minimum_is_distance(distance: LaneOp, greater: LaneOp, lesser: LaneOp, x: Int, y: Int) -> Equation:
    return equal(greater(x, y) - lesser(x, y), distance(x, y))


@rule(for_each=[(uabd, ult), (sabd, slt)], name="select_on_{less}_is_distance", types=WORDS)
def select_is_distance(distance: LaneOp, less: LaneOp, x: Int, y: Int) -> Equation:
    return equal(select(less(x, y), y - x, x - y), distance(x, y))


@rule(
    for_each=[(uhalf_difference, zext), (shalf_difference, sext)],
    name="halved_wide_difference_is_{op}",
    types=WORDS[1:],
    on=vectors,
)
def halved_wide_difference(op: LaneOp, reads: LaneOp, x: Int, y: Int) -> Equation:
    low = half(x.type)
    return equal(x - y >> 1, sext(op(trunc(x, low), trunc(y, low)), x.type), when=fits(low, reads, x, y))


# Rounding shifts


def _rounds(bias: Term, amount: Term) -> Term:
    return within(amount, 1, amount.type.bits - 1) & eq(bias, const(1, bias.type) << amount - 1)


@rule(types=WORDS, on=vectors)
def biased_lshr_rounds(x: Int, bias: Const, c: Const) -> Equation:
    return equal(lshr(x + bias, c), lshr_round(x, c), when=_rounds(bias, c) & ule(x, ~bias))


@rule(types=WORDS, on=vectors)
def biased_ashr_rounds(x: Int, bias: Const, c: Const) -> Equation:
    return equal(x + bias >> c, ashr_round(x, c), when=_rounds(bias, c) & sle(x, x.type.max_signed - bias))


@rule(types=WORDS, on=vectors)
def truncation_hides_overflow_of_bias(x: Int, bias: Const, c: Const, narrow: Narrower) -> Equation:
    hidden = _rounds(bias, c) & ule(c, x.type.bits - narrow.bits)
    return equal(trunc(lshr(x + bias, c), narrow), trunc(lshr_round(x, c), narrow), when=hidden)


@rule(types=WORDS, on=vectors)
def whole_offset_is_added_after_shifting(x: Int, offset: Const, c: Const, narrow: Narrower) -> Equation:
    is_whole = eq(lshr(offset, c) << c, offset) & ule(c, x.type.bits - narrow.bits)
    later = trunc(lshr(x, c), narrow) + trunc(lshr(offset, c), narrow)
    return equal(trunc(lshr(x + offset, c), narrow), later, when=is_whole)


@rule(types=WORDS, on=vectors)
def truncation_hides_what_rounding_fills(x: Int, c: Const, narrow: Narrower) -> Equation:
    hidden = within(c, 1, x.type.bits - narrow.bits)
    return equal(trunc(lshr_round(x, c), narrow), trunc(ashr_round(x, c), narrow), when=hidden)


@rule(for_each=[(lshr, lshr_round), (ashr, ashr_round)], name="{rounded}_of_{shift}", types=WORDS, on=vectors)
def rounding_shift_of_a_shift(shift: LaneOp, rounded: LaneOp, x: Int, first: Const, second: Const) -> Equation:
    is_in_range = within(second, 1, x.type.bits - 1) & ult(first, x.type.bits - second)
    return equal(rounded(shift(x, first), second), rounded(x, first + second), when=is_in_range)


@rule(
    for_each=[(lshr, zext, uavg), (lshr_round, zext, uavg), (ashr, sext, savg), (ashr_round, sext, savg)],
    name="{shift}_of_a_wide_sum_is_of_the_mean",
    types=WORDS[1:],
    on=vectors,
)
def shifted_wide_sum(shift: LaneOp, extension: LaneOp, mean: LaneOp, c: Const, x: Int, y: Int) -> Equation:
    """The mean has dropped the lowest bit, which the shift would drop too, and needs no wider lanes."""
    narrow = half(c.type)
    early = shift(mean(trunc(x, narrow), trunc(y, narrow)), trunc(c - 1, narrow))
    is_exact = fits(narrow, extension, x, y) & within(c, 2, narrow.bits)
    return equal(shift(x + y, c), extension(early, c.type), when=is_exact)


# Products


@rule(
    for_each=[(umulh, lshr, zext), (smulh, ashr, sext)],
    name="shifted_wide_product_is_{high}",
    types=HALVABLE,
    on=narrowing_pays,
)
def shifted_wide_product(high: LaneOp, shift: LaneOp, extension: LaneOp, x: Int, y: Int, c: Const) -> Equation:
    low = half(x.type)
    product = shift(high(trunc(x, low), trunc(y, low)), trunc(c - low.bits, low))
    small = fits(low, extension, x, y) & within(c, low.bits, x.type.bits - 1)
    return equal(shift(x * y, c), extension(product, x.type), when=small)


@rule(
    for_each=[(umulh, lshr_round, zext), (smulh, ashr_round, sext)],
    name="rounded_wide_product_is_rounded_{high}",
    types=[i16, i32],
    on=vectors,
)
def rounded_wide_product(high: LaneOp, rounding: LaneOp, extension: LaneOp, x: Int, y: Int, c: Const) -> Equation:
    low = half(x.type)
    product = rounding(high(trunc(x, low), trunc(y, low)), trunc(c - low.bits, low))
    small = fits(low, extension, x, y) & within(c, low.bits + 1, x.type.bits - 1)
    return equal(rounding(x * y, c), extension(product, x.type), when=small)


@rule(
    for_each=[(lshr, zext), (ashr, sext)], name="{shift}_of_a_large_multiple_adds_the_operand", types=[i32], on=vectors
)
def large_multiple_adds_the_operand(shift: LaneOp, extension: LaneOp, x: Int, c: Const) -> Equation:
    """A signed high product reads a fraction above one half as that fraction less one."""
    low = half(x.type)
    is_large = fits(low, sext, x) & within(c, low.max_signed + 1, low.max_unsigned)
    high = smulh(trunc(x, low), trunc(c, low)) + trunc(x, low)
    return equal(shift(x * c, low.bits), extension(high, x.type), when=is_large)


@rule(for_each=[(umulh, zext), (smulh, sext)], name="middle_of_a_wide_product_by_{high}", types=[i32], on=vectors)
def middle_of_a_wide_product(high: LaneOp, extension: LaneOp, x: Int, y: Int, c: Const) -> Equation:
    """Both halves of the product give some of the bits, and neither needs wider lanes."""
    low = half(x.type)
    a, b, amount = (trunc(each, low) for each in (x, y, c))
    middle = high(a, b) << low.bits - amount | lshr(a * b, amount)
    return equal(trunc(lshr(x * y, c), low), middle, when=fits(low, extension, x, y) & within(c, 1, low.bits - 1))


@rule(types=[i32, i64], on=vectors)
def truncated_wide_product_is_fixed_point(x: Int, y: Int) -> Equation:
    """Only the least value times itself would saturate."""
    low = half(x.type)
    is_exact = fits(low, sext, x, y) & slt(low.min_signed, y)
    return equal(x * y >> low.bits - 1, sext(fixed_mul_sat(trunc(x, low), trunc(y, low)), x.type), when=is_exact)


@rule(types=HALVABLE, on=vectors)
def rounded_wide_product_is_fixed_point(x: Int, y: Int) -> Equation:
    low = half(x.type)
    point = low.bits - 1
    rounded = trunc(x * y + (1 << point - 1) >> point, low)
    return equal(rounded, fixed_mul_round(trunc(x, low), trunc(y, low)), when=fits(low, sext, x, y))


@rule(types=HALVABLE[:2], on=vectors)
def fixed_up_product_saturates(x: Int, y: Int) -> Equation:
    product = fixed_mul_round(x, y)
    return equal(product ^ sext(eq(product, x.type.min_signed), x.type), fixed_mul_round_sat(x, y))


def _multiples(draw: Draws) -> Term:
    x = draw.one_of((sext, zext))(var("x", i8.with_lanes(2)), draw.one_of((i16, i32)))
    product = x * draw.one_of((13, -3, 181, 128))
    shift, amount = draw.one_of((lshr, ashr, lshr_round, ashr_round)), draw.one_of((2, 7, 14))
    return shift(product, amount)


@computed(lshr, ashr, lshr_round, ashr_round, samples=_multiples)
def shifted_multiple_is_a_product_of_fractions(term: Term, view: View) -> Iterator[Term]:
    """`x * c >> k = smulh(x, c << 16 - k)`, or the like with `umulh` or with rounding.

    Scaling the factor moves the point to where an instruction has it. The check is that nothing wraps.
    """
    (product, amount), rounds = term.args, term.op in (lshr_round, ashr_round)
    is_signed = term.op in (ashr, ashr_round)
    if not term.type.lanes or term.type.element not in (i16, i32) or not 0 < (amount.value or 0) < 16:
        return
    for x, k in (enode.args for enode in view.nodes(product) if enode.op is mul and enode.args[1].value is not None):
        factor, facts = term.type.signed(k.attrs[0]), view.facts(x)
        scaled = factor << 16 - rounds - amount.attrs[0]
        least, most = sorted((facts.smin * factor, facts.smax * factor))
        if not Number(product, least, most).fits(term.type.bits, signed=is_signed):
            continue
        ways = [(fixed_mul_round, True)] if rounds else [(smulh, True), (umulh, False)]
        for op, signed in ways:
            operands = Number(x, facts.smin, facts.smax), Number.constant([scaled], x.type)
            if all(operand.fits(16, signed=signed) for operand in operands) and scaled != i16.min_signed:
                result = op(*[operand.at(16) for operand in operands])
                yield resize(result, term.type, sext if signed else zext)
                break
