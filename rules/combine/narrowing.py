"""Computes in the least width that holds the result: ranges say where, and truncations carry it to the operands."""

from itertools import product

from ..prelude import *

# Truncations move towards the operands.


@rule(for_each=[add, sub, mul, *LOGIC], name="trunc_of_{op}")
def trunc_of_wrapping_work(op: LaneOp, x: Int, y: Int, narrow: Narrower) -> Equation:
    return equal(trunc(op(x, y), narrow), op(trunc(x, narrow), trunc(y, narrow)))


@rule
def trunc_of_shl(x: Int, amount: Int, narrow: Narrower) -> Equation:
    return equal(trunc(x << amount, narrow), trunc(x, narrow) << trunc(amount, narrow), when=ult(amount, narrow.bits))


@rule(on=narrowing_pays)
def trunc_of_select(x: Int, y: Int, on: Bool, narrow: Narrower) -> Equation:
    return equal(trunc(select(on, x, y), narrow), select(on, trunc(x, narrow), trunc(y, narrow)))


@rule(on=narrowing_pays)
def field_of_the_low_half(x: Int, c: Const, narrow: Narrower) -> Equation | None:
    low = half(x.type)
    if narrow.bits >= low.bits:
        return None
    field = trunc(lshr(trunc(x, low), trunc(c, low)), narrow)
    return equal(trunc(lshr(x, c), narrow), field, when=ule(c, low.bits - narrow.bits))


@rule(types=WORDS[1:], on=vectors)
def field_of_the_high_half(x: Int, c: Const, narrow: Narrower) -> Equation | None:
    """Taking the high halves needs no shift, and leaves half as many registers to shift."""
    low = half(x.type)
    if not 8 <= narrow.bits <= low.bits:
        return None
    field = resize(lshr(trunc(lshr(x, low.bits), low), trunc(c - low.bits, low)), narrow)
    return equal(trunc(lshr(x, c), narrow), field, when=within(c, low.bits + 1, x.type.bits - 1))


# A small result is an extension.

_WRAPPING = [*product([add, sub, mul, shl, *LOGIC], [zext]), *product([add, sub, mul, ashr], [sext])]


@rule(for_each=_WRAPPING, name="{op}_is_{extension}_of_its_low_half", types=HALVABLE, on=vectors)
def small_result(op: LaneOp, extension: LaneOp, x: Int, y: Int) -> Equation:
    result, low = op(x, y), half(x.type)
    return equal(result, extension(trunc(result, low), x.type), when=fits(low, extension, result))


@rule(for_each=EXTENSIONS, name="select_is_{extension}_of_its_low_half", types=HALVABLE, on=vectors)
def small_choice(extension: LaneOp, x: Int, y: Int, on: Bool) -> Equation:
    result, low = select(on, x, y), half(x.type)
    return equal(result, extension(trunc(result, low), x.type), when=fits(low, extension, x, y))


# Work on small operands is done at half the width.

_of_halves = rule(name="{op}_of_{extension}_halves", types=HALVABLE, on=narrowing_pays)
_ON_UNSIGNED = (lshr, umin, umax, usub_sat, uavg_round, uabd, uavg)
_ON_SIGNED = (smin, smax, savg, savg_round, sabd, umin, umax)  # A sign extension keeps the unsigned order too.


@_of_halves(for_each=[*product(_ON_UNSIGNED, [zext]), *product(_ON_SIGNED, [sext])])
def work_on_halves(op: LaneOp, extension: LaneOp, x: Int, y: Int) -> Equation:
    low, gives = half(x.type), zext if op is sabd else extension
    return equal(op(x, y), gives(op(trunc(x, low), trunc(y, low)), x.type), when=fits(low, extension, x, y))


@rule(for_each=[udiv, urem], name="{op}_of_zext_halves", types=HALVABLE)
def division_of_halves(op: LaneOp, x: Int, y: Int) -> Equation:
    """A narrow division is faster even on scalars."""
    low = half(x.type)
    return equal(op(x, y), zext(op(trunc(x, low), trunc(y, low)), x.type), when=fits(low, zext, x, y))


@_of_halves(for_each=[eq, ne], name="{test}_of_halves")
def equality_of_halves(test: LaneOp, x: Int, y: Int) -> Equation:
    low = half(x.type)
    return equal(test(x, y), test(trunc(x, low), trunc(y, low)), when=fits(low, zext, x, y) | fits(low, sext, x, y))


@_of_halves(for_each=[*product([slt, sle], EXTENSIONS), (ult, zext), (ule, zext)])
def comparison_of_halves(op: LaneOp, extension: LaneOp, x: Int, y: Int) -> Equation:
    low = half(x.type)
    narrow = UNSIGNED_FORMS.get(op, op) if extension is zext else op
    return equal(op(x, y), narrow(trunc(x, low), trunc(y, low)), when=fits(low, extension, x, y))


@_of_halves(for_each=[(lshr_round, zext), (ashr_round, sext)])
def rounding_shift_of_a_half(op: LaneOp, extension: LaneOp, x: Int, amount: Int) -> Equation:
    low = half(x.type)
    small = fits(low, extension, x) & ule(amount, low.bits)
    return equal(op(x, amount), extension(op(trunc(x, low), trunc(amount, low)), x.type), when=small)


@rule(types=HALVABLE, on=narrowing_pays)
def ashr_of_sext_half(x: Int, amount: Int) -> Equation:
    low = half(x.type)
    small = fits(low, sext, x) & fits(low, zext, amount)
    return equal(x >> amount, sext(trunc(x, low) >> trunc(amount, low), x.type), when=small)


# C shifts narrow values as `int`. An amount that all lanes share is narrowed once, before it is broadcast.

_by_one_amount = rule(types=[i16, i32], on=vectors, lanes=(1, 2))


def _narrow_amount(amount: Term, v: Term, narrow: Type) -> Term:
    """A shift by more than a lane's width does what one by that width does."""
    return splat(truncate_usat_u(amount, narrow), v.type.with_element(narrow))


@_by_one_amount(for_each=[(lshr, zext), (ashr, sext)], name="{shift}_of_halves_by_one_amount")
def shift_of_halves_by_one_amount(shift: LaneOp, extension: LaneOp, v: IntVector, amount: Varying) -> Equation:
    low = half(amount.type)
    shifted = extension(shift(trunc(v, low), _narrow_amount(amount, v, low)), amount.type)
    return equal(shift(v, splat(amount, v.type)), shifted, when=fits(low, extension, v))


@_by_one_amount
def trunc_of_shl_by_one_amount(v: IntVector, amount: Varying, narrow: Narrower) -> Equation | None:
    if narrow.bits < 8:
        return None
    return equal(trunc(v << splat(amount, v.type), narrow), trunc(v, narrow) << _narrow_amount(amount, v, narrow))


@rule(types=HALVABLE, on=narrowing_pays)
def abs_of_sext_half(x: Int) -> Equation:
    return equal(abs_(x), zext(abs_(trunc(x, half(x.type))), x.type), when=fits(half(x.type), sext, x))


@rule(types=INTEGERS[1:4], on=vectors)
def square_is_zext_of_its_low_half(x: Varying) -> Equation:
    """Ranges alone do not show that it is never negative."""
    low = half(x.type)
    root = (1 << low.bits // 2) - 1
    return equal(x * x, zext(trunc(x, low) * trunc(x, low), x.type), when=within(x, -root, root))


@rule(types=INTEGERS[1:4], on=vectors)
def product_is_shifted_last(x: Int, y: Varying, c: Const) -> Equation:
    """The factor may then fit a narrower multiplier."""
    return equal((x << c) * y, x * y << c, when=fits(half(x.type), zext, x, y))


@rule(types=INTEGERS[1:4], on=vectors)
def low_half_is_masked_before_shifting(x: Int, c: Const, mask: Const) -> Equation:
    low = const(half(x.type).max_unsigned, x.type)
    return equal(x << c & mask, (x & low) << c, when=eq(mask, low << c))
