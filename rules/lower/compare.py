"""One comparison by another."""

from ..prelude import *


@rule(on=vectors)
def ult_by_slt(x: Int, y: Int) -> Equation:
    return equal(ult(x, y), slt(x ^ x.type.min_signed, y ^ x.type.min_signed))


@rule(on=vectors)
def ule_by_umin(x: Int, y: Int) -> Equation:
    return equal(ule(x, y), eq(umin(x, y), x))


@rule(on=vectors)
def ult_constant_by_saturation(x: Int, c: Const) -> Equation:
    return equal(ult(x, c), eq(usub_sat(x, c - 1), 0), when=ne(c, 0))


@rule
def eq_of_truths(x: Bool, y: Bool) -> Equation:
    return equal(eq(x, y), ~(x ^ y))


@rule
def ne_of_truths(x: Bool, y: Bool) -> Equation:
    return equal(ne(x, y), x ^ y)
