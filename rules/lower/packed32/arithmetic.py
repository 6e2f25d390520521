"""Other forms of scalar operations, which the instructions of a GPU happen to suit."""

from eqsel.rules.combine.compare import SCALAR_TESTS_OF_EXTREMES
from eqsel.rules.combine.select import into_constant_arms, into_second_constant_arms
from eqsel.rules.prelude import *
from eqsel.terms.op import TERNARY, composite

from ..expansion import high, joined, low

# Lowerings


@rule(
    for_each=[truncate_usat_u, truncate_ssat_u, truncate_ssat_s],
    name="{saturate}_by_the_low_word",
    types=[i64],
    on=scalars,
)
def saturation_by_the_low_word(saturate: LaneOp, x: Int) -> Equation:
    sign = high(x) >> 31
    if saturate is truncate_ssat_s:
        return equal(saturate(x, i32), select(eq(high(x), low(x) >> 31), low(x), sign ^ i32.max_signed))
    return equal(saturate(x, i32), select(eq(high(x), 0), low(x), ~sign if saturate is truncate_ssat_u else -1))


_SATURATING = ((sadd_sat, ashr), (ssub_sat, ashr), (uadd_sat, lshr), (usub_sat, lshr))


@rule(for_each=_SATURATING, name="{op}_at_the_top", types=[i8, i16], on=scalars)
def saturating_work_at_the_top(op: LaneOp, shift: LaneOp, x: Int, y: Int) -> Equation:
    gap = 32 - x.type.bits
    return equal(op(x, y), trunc(shift(op(zext(x, i32) << gap, zext(y, i32) << gap), gap), x.type))


@rule(for_each=[(sadd_sat, add), (ssub_sat, sub)], name="{op}_by_the_order_of_its_result", types=[i64], on=scalars)
def saturating_work_by_order(op: LaneOp, plain: LaneOp, x: Int, y: Int) -> Equation:
    wrapped, lowers = plain(x, y), slt(high(y), 0) if plain is add else slt(0, y)
    sign = high(wrapped) >> 31
    return equal(op(x, y), select(slt(wrapped, x) ^ lowers, joined(sign, sign ^ i32.min_signed), wrapped))


@rule(types=(i8, i16), on=scalars)
def ctlz_at_the_top(x: Int) -> Equation:
    gap = 32 - x.type.bits
    return equal(ctlz(x), trunc(ctlz(zext(x, i32) << gap | 1 << gap - 1), x.type))


@rule(types=[f64], on=scalars)
def copysign_in_the_high_word(x: Float, y: Float) -> Equation:
    top = high(bits_of(x)) & i32.max_signed | high(bits_of(y)) & i32.min_signed
    return equal(copysign(x, y), with_type(joined(low(bits_of(x)), top), f64))


LOWERINGS = RuleSet.of(
    *(ctlz_at_the_top, saturating_work_by_order, copysign_in_the_high_word),
    *(saturation_by_the_low_word, saturating_work_at_the_top),
)

# Optional rules
_FLOATS = (f16, f32, f64)


@rule(types=_FLOATS)
def negate_after_selecting(x: Float, y: Float, on: Bool) -> Equation:
    return equal(select(on, fneg(x), fneg(y)), fneg(select(on, x, y)))


@rule(types=_FLOATS)
def negate_before_selecting(x: Float, y: Float, on: Bool) -> Equation:
    return equal(fneg(select(on, x, y)), select(on, fneg(x), fneg(y)))


@rule(types=(i16, i32, i64), on=scalars)
def disjoint_sum_is_or(x: Int, y: Int) -> Equation:
    return equal(x + y, x | y, when=disjoint(x, y))


@rule(types=(i16, i32), on=scalars)
def subtracted_multiple_is_added(x: Int, y: Int, c: Const) -> Equation:
    return equal(x - y * c, x + y * -c)


@rule(types=[i32], on=scalars)
def masked_product_of_24_bits(x: Int, y: Int, c: Const) -> Equation:
    return equal(x * y & c, (x & 0xFF_FFFF) * (y & 0xFF_FFFF) & c, when=ule(c, 0xFF_FFFF))


@rule(types=(i32, i64), on=scalars)
def width_less_amount(x: Int) -> Equation:
    return equal(x.type.bits - x & x.type.bits - 1, -x & x.type.bits - 1)


@rule(types=[i32], on=scalars)
def two_variable_shifts_are_a_right_rotation(x: Int, amount: Int) -> Equation:
    return equal(lshr(x, amount & 31) | x << (-amount & 31), fshr(x, x, amount))


@rule(types=[i32], on=scalars)
def mask_of_a_truth_is_a_select(x: Int, on: Bool) -> Equation:
    return equal(sext(on, x.type) & x, select(on, x, 0))


@rule(types=[i32], on=scalars)
def majority_is_a_choice(x: Int, y: Int, z: Int) -> Equation:
    return equal(x & z | y & (x | z), (x ^ y) & z | ~(x ^ y) & y)


@composite(TERNARY)
def signed_field(x: Term, start: Term, width: Term) -> Term:
    return x << x.type.bits - start - width >> x.type.bits - width


@rule(types=(i32, i64), on=scalars)
def two_shifts_are_a_signed_field(x: Int, c: Const, d: Const) -> Equation:
    return equal(x << c >> d, signed_field(x, d - c, x.type.bits - d), when=ule(c, d) & ult(d, x.type.bits))


@rule(for_each=SHIFTS, name="amount_of_{shift}_is_a_word", types=[i64], on=scalars)
def amount_is_a_word(shift: LaneOp, x: Int, amount: Varying) -> Equation:
    return equal(shift(x, amount), shift(x, zext(low(amount), i64)), when=ult(amount, 1 << 32))


@rule(for_each=[or_, add], name="{combine}_of_shifts_is_fshl", types=[i32], on=scalars)
def shifts_are_a_left_funnel(combine: LaneOp, x: Int, y: Int, amount: Int) -> Equation:
    """C code shifts by one first, so that no amount reaches the width."""
    return equal(combine(x << (amount & 31), lshr(lshr(y, 1), (amount ^ 31) & 31)), fshl(x, y, amount))


@rule(for_each=[or_, add], name="{combine}_of_shifts_is_fshr", types=[i32], on=scalars)
def shifts_are_a_right_funnel(combine: LaneOp, x: Int, y: Int, amount: Int) -> Equation:
    return equal(combine(x << 1 << ((amount ^ 31) & 31), lshr(y, amount & 31)), fshr(x, y, amount))


@rule(
    for_each=[zext, sext, sitofp, fptosi_sat, reinterpret], name="{cast}_into_constant_arms", types=[*WORDS, f32, f64]
)
def cast_into_constant_arms(cast: LaneOp, c: Const, d: Const, on: Bool, to: Element) -> Equation | None:
    converts = cast.signature.converts
    if cast.signature.kind not in (None, c.type.kind) or not (converts and converts(c.type, to)):
        return None
    return equal(cast(select(on, c, d), to), select(on, cast(c, to), cast(d, to)))


_MORE_CONSTANT_ARMS = RuleSet.of(
    rule(for_each=[lshr, ashr, umulh, smulh], name="{op}_into_constant_arms", types=WORDS)(into_constant_arms),
    rule(for_each=[sub, *SHIFTS], name="constant_{op}_into_constant_arms", types=WORDS)(into_second_constant_arms),
)
RULES = RuleSet.of(
    *(mask_of_a_truth_is_a_select, majority_is_a_choice, two_shifts_are_a_signed_field, width_less_amount),
    *(negate_after_selecting, negate_before_selecting, cast_into_constant_arms, _MORE_CONSTANT_ARMS),
    *(disjoint_sum_is_or, masked_product_of_24_bits, subtracted_multiple_is_added, amount_is_a_word),
    *(shifts_are_a_left_funnel, shifts_are_a_right_funnel, two_variable_shifts_are_a_right_rotation),
    SCALAR_TESTS_OF_EXTREMES,
)
