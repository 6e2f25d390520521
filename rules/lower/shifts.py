"""Shifts and rotations by simpler ones."""

from ..prelude import *


@rule(on=vectors)
def ashr_by_lshr(x: Int, amount: Int) -> Equation:
    return equal(x >> amount, lshr(x ^ sign_of(x), amount) ^ sign_of(x))


@rule(on=vectors)
def ashr_constant_by_lshr(x: Int, c: Const) -> Equation:
    sign = lshr(const(x.type.min_signed, x.type), c)
    return equal(x >> c, (lshr(x, c) ^ sign) - sign, when=ult(c, x.type.bits))


@rule(on=vectors)
def sign_by_comparison(x: Int) -> Equation:
    return equal(sign_of(x), sext(slt(x, 0), x.type))


@rule
def funnel_by_constant_shifts(x: Int, y: Int, c: Const) -> Equation:
    return equal(fshl(x, y, c), x << c | lshr(y, x.type.bits - c), when=within(c, 1, x.type.bits - 1))


@rule
def right_funnel_by_constant_shifts(x: Int, y: Int, c: Const) -> Equation:
    return equal(fshr(x, y, c), x << x.type.bits - c | lshr(y, c), when=within(c, 1, x.type.bits - 1))


@rule
def rotl_by_shifts(x: Int, amount: Int) -> Equation:
    last = x.type.bits - 1
    return equal(rotl(x, amount), x << (amount & last) | lshr(x, -amount & last))


@rule(for_each=SHIFTS, name="{shift}_of_any_amount", on=scalars)
def shift_of_any_amount(shift: LaneOp, x: Int, amount: Int) -> Equation:
    inside = shift(x, amount & x.type.bits - 1)
    return equal(shift(x, amount), select(ult(amount, x.type.bits), inside, sign_of(x) if shift is ashr else 0))
