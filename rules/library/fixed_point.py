"""Widen, multiply, round and shift: the chains that fixed-point instructions do in one step."""

from eqsel.terms import (
    abs_,
    ashr,
    const,
    eq,
    fixed_mul_round,
    lshr,
    sext,
    sle,
    smulh,
    trunc,
    uavg_round,
    ule,
    umax,
    umin,
    umulh,
    zext,
)
from eqsel.terms.op import LaneOp
from eqsel.terms.types import i16

from ..conditions import fits, half, not_negative, within
from ..language import Const, Equation, Int, Rule, equal, rule, vectors
from .narrowing import HALVABLE, pays


def _high_product(high: LaneOp, shift: LaneOp, extension: LaneOp) -> Rule:
    @rule(name=f"shifted_wide_product_is_{high}", types=HALVABLE, on=pays)
    def lifted(x: Int, y: Int, c: Const) -> Equation:
        low = half(x.type)
        product = shift(high(trunc(x, low), trunc(y, low)), trunc(c - low.bits, low))
        small = fits(low, extension, x, y) & within(c, low.bits, x.type.bits - 1)
        return equal(shift(x * y, c), extension(product, x.type), when=small)

    return lifted


HIGH_PRODUCTS = [_high_product(umulh, lshr, zext), _high_product(smulh, ashr, sext)]


@rule(types=HALVABLE, on=vectors)
def rounded_wide_product_is_fixed_point(x: Int, y: Int) -> Equation:
    low = half(x.type)
    point = low.bits - 1
    rounded = trunc(x * y + (1 << point - 1) >> point, low)
    return equal(rounded, fixed_mul_round(trunc(x, low), trunc(y, low)), when=fits(low, sext, x, y))


def _rounding_shift(shift: LaneOp) -> Rule:
    @rule(name=f"rounding_{shift}_is_a_fixed_point_product", types=[i16], on=vectors)
    def rounding(x: Int, bias: Const, c: Const) -> Equation:
        one, point = const(1, x.type), x.type.bits - 1
        rounds = within(c, 1, point) & eq(bias, one << c - 1) & sle(x, x.type.max_signed - bias)
        return equal(
            shift(x + bias, c),
            fixed_mul_round(x, one << point - c),
            when=rounds & (not_negative(x) if shift is lshr else 1),
        )

    return rounding


ROUNDING_SHIFTS = [_rounding_shift(lshr), _rounding_shift(ashr)]


@rule(on=vectors)
def half_the_sum_rounded_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(lshr(x + y + 1, 1), uavg_round(x, y), when=ule(x, x.type.max_signed) & ule(y, x.type.max_signed))


@rule(on=vectors)
def absolute_difference(x: Int, y: Int) -> Equation:
    return equal(abs_(x - y), umax(x, y) - umin(x, y), when=not_negative(x, y))
