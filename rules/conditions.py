"""Conditions that many rules share. Each is a term, which the prover assumes and the analyses must show."""

from functools import reduce

from eqsel.terms import Term, Type, and_, eq, sext, sle, ule, zext
from eqsel.terms.op import LaneOp


def half(type_: Type) -> Type:
    return type_.with_bits(type_.bits // 2)


def within(x: Term, least: int, most: int) -> Term:
    return sle(least, x) & sle(x, most)


def fits(narrow: Type, extension: LaneOp, *values: Term) -> Term:
    """Returns the condition that each value is the extension of its low bits, at the narrow type's width."""
    assert extension in (zext, sext)
    if extension is zext:
        return reduce(and_, [ule(x, narrow.max_unsigned) for x in values])
    return reduce(and_, [within(x, narrow.min_signed, narrow.max_signed) for x in values])


def have_a_spare_bit(*values: Term) -> Term:
    """Returns the condition that each value fits one bit fewer, so that no signed sum of two can overflow."""
    return fits(values[0].type.with_bits(values[0].type.bits - 1), sext, *values)


def not_negative(*values: Term) -> Term:
    return reduce(and_, [sle(0, x) for x in values])


def disjoint(x: Term, y: Term) -> Term:
    return eq(x & y, 0)


def is_power_of_two(c: Term) -> Term:
    return eq(c & c - 1, 0) & ule(1, c)
