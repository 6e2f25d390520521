"""Vectors that are put together from fields. Choosing bits by a mask is one instruction on most machines."""

from eqsel.terms import const, ult, zext
from eqsel.terms.fixed_point import uadd_halves

from ..conditions import disjoint, half
from ..language import WORDS, Const, Equation, Int, Varying, Wider, equal, rule, vectors

on_vectors = rule(types=WORDS, on=vectors)


@on_vectors
def two_fields_are_chosen_and_then_masked(x: Int, y: Int, c: Const, d: Const) -> Equation:
    return equal(x & c | y & d, (x & c | y & ~c) & (c | d), when=disjoint(c, d) & ult(c, d))


@on_vectors
def sum_of_fields_is_their_union(x: Int, y: Varying, c: Const) -> Equation:
    return equal((x & c) + y, x & c | y, when=disjoint(c, y))


@rule(types=WORDS[:3], on=vectors)
def field_is_masked_after_extension(x: Int, c: Const, wide: Wider) -> Equation:
    """The extension may then be a part of the shuffle that picked the lanes."""
    return equal(zext(x & c, wide), zext(x, wide) & zext(c, wide))


@rule(types=WORDS[1:], on=vectors)
def halves_are_added_last(x: Int, y: Int) -> Equation:
    bits = half(x.type).bits
    tops = const(1 << bits - 1 | 1 << 2 * bits - 1, x.type)
    return equal(uadd_halves(x) + uadd_halves(y), uadd_halves(x + y), when=disjoint(x | y, tops))
