"""Float rules that are exact for every input, signed zeros included."""

from eqsel.terms import fabs, feq, fne, fneg
from eqsel.terms.floating import bits_of

from ..language import Equation, Float, equal, rule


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
