"""One comparison by another, and selects without a select."""

from eqsel.terms import eq, ne, select, sext, sle, slt, ule, ult, umin, usub_sat
from eqsel.terms.floating import bits_of, with_type

from ..conditions import not_negative
from ..language import Bool, Const, Equation, Float, Int, equal, rule, vectors


@rule(on=vectors)
def ult_by_slt(x: Int, y: Int) -> Equation:
    return equal(ult(x, y), slt(x ^ x.type.min_signed, y ^ x.type.min_signed))


@rule(on=vectors)
def ult_of_non_negatives_by_slt(x: Int, y: Int) -> Equation:
    return equal(ult(x, y), slt(x, y), when=not_negative(x, y))


@rule(on=vectors)
def ule_by_umin(x: Int, y: Int) -> Equation:
    return equal(ule(x, y), eq(umin(x, y), x))


@rule(on=vectors)
def ult_constant_by_saturation(x: Int, c: Const) -> Equation:
    return equal(ult(x, c), eq(usub_sat(x, c - 1), 0), when=ne(c, 0))


@rule(on=vectors)
def sle_constant_by_slt(x: Int, c: Const) -> Equation:
    return equal(sle(x, c), slt(x, c + 1), when=slt(c, c + 1))


@rule
def eq_of_truths(x: Bool, y: Bool) -> Equation:
    return equal(eq(x, y), ~(x ^ y))


@rule
def ne_of_truths(x: Bool, y: Bool) -> Equation:
    return equal(ne(x, y), x ^ y)


@rule
def select_by_logic(x: Bool, y: Bool, on: Bool) -> Equation:
    return equal(select(on, x, y), on & x | ~on & y)


@rule
def select_by_mask(x: Int, y: Int, on: Bool) -> Equation:
    return equal(select(on, x, y), (x ^ y) & sext(on, x.type) ^ y)


@rule
def select_floats_as_bits(x: Float, y: Float, on: Bool) -> Equation:
    return equal(select(on, x, y), with_type(select(on, bits_of(x), bits_of(y)), x.type))
