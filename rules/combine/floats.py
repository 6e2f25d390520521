"""Float rules that are exact for every input, signed zeros included."""

from eqsel.terms import const, copysign, fabs, feq, fma, fne, fneg, select, sitofp, uitofp, zext
from eqsel.terms.floating import bits_of
from eqsel.terms.op import LaneOp

from ..language import AnyFloat, Bool, Equation, Float, Rule, Wider, equal, rule, vectors


@rule
def fneg_twice(x: Float) -> Equation:
    return equal(fneg(fneg(x)), x)


@rule
def fabs_of_fneg(x: Float) -> Equation:
    return equal(fabs(fneg(x)), fabs(x))


@rule
def fabs_twice(x: Float) -> Equation:
    return equal(fabs(fabs(x)), fabs(x))


@rule
def add_fneg(x: Float, y: Float) -> Equation:
    return equal(x + fneg(y), x - y)


@rule
def subtract_fneg(x: Float, y: Float) -> Equation:
    return equal(x - fneg(y), x + y)


@rule
def not_feq(x: Float, y: Float) -> Equation:
    return equal(~feq(x, y), fne(x, y))


@rule
def bits_of_fneg(x: Float) -> Equation:
    return equal(bits_of(fneg(x)), bits_of(x) ^ x.type.min_signed)


@rule
def bits_of_fabs(x: Float) -> Equation:
    return equal(bits_of(fabs(x)), bits_of(x) & x.type.max_signed)


@rule
def fabs_of_copysign(x: Float, y: Float) -> Equation:
    return equal(fabs(copysign(x, y)), fabs(x))


def _of_a_truth(convert: LaneOp) -> Rule:
    @rule(name=f"{convert}_of_a_truth_is_a_choice", on=vectors)
    def chosen(on: Bool, wide: Wider, to: AnyFloat) -> Equation | None:
        return equal(convert(zext(on, wide), to), select(on, const(1, to), 0)) if wide.bits == to.bits else None

    return chosen


OF_TRUTHS = [_of_a_truth(sitofp), _of_a_truth(uitofp)]


@rule
def minus_zero_adds_nothing_to_a_sum(x: Float, y: Float) -> Equation:
    return equal(x + -0.0 + y, x + y)


@rule
def twice_is_a_sum(x: Float) -> Equation:
    return equal(x * 2.0, x + x)


@rule
def minus_twice_is_subtracted(x: Float, y: Float) -> Equation:
    return equal(y + x * -2.0, y - (x + x))


@rule
def signs_of_fused_factors_cancel(x: Float, y: Float, z: Float) -> Equation:
    return equal(fma(fneg(x), fneg(y), z), fma(x, y, z))
