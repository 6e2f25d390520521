"""Widen, multiply, round and shift: the chains that fixed-point instructions do in one step."""

from collections.abc import Iterator

from eqsel.terms import (
    Term,
    abs_,
    ashr,
    eq,
    fixed_mul_round,
    lshr,
    mul,
    sext,
    smulh,
    trunc,
    uavg_round,
    udiv,
    ule,
    umax,
    umin,
    umulh,
    var,
    zext,
)
from eqsel.terms.fixed_point import ashr_round, fixed_mul_round_sat, lshr_round
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.types import i8, i16, i32

from ..conditions import fits, half, not_negative, within
from ..idioms.normal_form import Number
from ..language import Const, Equation, Int, Rule, computed, equal, rule, vectors
from ..matching import View
from ..samples import Draws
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


@rule(on=vectors)
def half_the_sum_rounded_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(lshr(x + y + 1, 1), uavg_round(x, y), when=ule(x, x.type.max_signed) & ule(y, x.type.max_signed))


@rule(on=vectors)
def absolute_difference(x: Int, y: Int) -> Equation:
    return equal(abs_(x - y), umax(x, y) - umin(x, y), when=not_negative(x, y))


@rule(types=HALVABLE[:2], on=vectors)
def fixed_up_product_saturates(x: Int, y: Int) -> Equation:
    product = fixed_mul_round(x, y)
    return equal(product ^ sext(eq(product, x.type.min_signed), x.type), fixed_mul_round_sat(x, y))


def _rounded_high_product(high: LaneOp, rounding: LaneOp, extension: LaneOp) -> Rule:
    @rule(name=f"rounded_wide_product_is_rounded_{high}", types=HALVABLE[:2], on=vectors)
    def rounded(x: Int, y: Int, c: Const) -> Equation:
        low = half(x.type)
        product = rounding(high(trunc(x, low), trunc(y, low)), trunc(c - low.bits, low))
        small = fits(low, extension, x, y) & within(c, low.bits + 1, x.type.bits - 1)
        return equal(rounding(x * y, c), extension(product, x.type), when=small)

    return rounded


def _multiples(draw: Draws) -> Term:
    x = draw.one_of((sext, zext))(var("x", i8.with_lanes(2)), draw.one_of((i16, i32)))
    product = x * draw.one_of((13, -3, 181, 128))
    shift, amount = draw.one_of((lshr, ashr, lshr_round, ashr_round)), draw.one_of((2, 7, 14))
    return shift(product, amount)


@computed(lshr, ashr, lshr_round, ashr_round, samples=_multiples)
def shifted_multiple_is_a_product_of_fractions(term: Term, view: View) -> Iterator[Term]:
    """Scaling the factor moves the point to where an instruction has it. The check is that nothing wraps."""
    (product, amount), rounds = term.args, term.op in (lshr_round, ashr_round)
    is_signed = term.op in (ashr, ashr_round)
    if not term.type.lanes or term.type.element not in (i16, i32) or not 0 < (amount.value or 0) < 16:
        return
    for x, k in (each.args for each in view.nodes(product) if each.op is mul and each.args[1].value is not None):
        factor, facts = term.type.signed(k.attrs[0]), view.facts(x)
        scaled = factor << 16 - rounds - amount.attrs[0]
        least, most = sorted((facts.smin * factor, facts.smax * factor))
        if not Number(product, least, most).fits(term.type.bits, signed=is_signed):
            continue
        ways = [(fixed_mul_round, True)] if rounds else [(smulh, True), (umulh, False)]
        for op, signed in ways:
            operands = Number(x, facts.smin, facts.smax), Number.constant([scaled], x.type)
            if all(each.fits(16, signed=signed) for each in operands) and scaled != i16.min_signed:
                result = op(*[each.at(16) for each in operands])
                yield resize(result, term.type, sext if signed else zext)
                break


ROUNDED_HIGH_PRODUCTS = [_rounded_high_product(umulh, lshr_round, zext), _rounded_high_product(smulh, ashr_round, sext)]


@rule(types=[i16], on=vectors)
def division_by_255_is_by_shifts(x: Int) -> Equation:
    return equal(udiv(x, 255), lshr(x + 1 + lshr(x + 1, 8), 8), when=ule(x, 0xFF00 - 1))


@rule(types=[i16], on=vectors)
def division_by_255_is_one_high_product(x: Int) -> Equation:
    return equal(udiv(x, 255), umulh(x + 1, 257), when=ule(x, 0xFFFE))


@rule(types=[i16], on=vectors)
def rounded_division_by_255_is_by_rounding_shifts(x: Int) -> Equation:
    return equal(udiv(x + 127, 255), lshr_round(x + lshr_round(x, 8), 8), when=ule(x, 0xFF00))
