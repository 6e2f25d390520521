"""Vectors that are put together from fields. Choosing bits by a mask is one instruction on most machines."""

from collections.abc import Iterator

from eqsel.terms import Term, and_, const, i16, i32, lshr, mul, ult, var, zext
from eqsel.terms.fixed_point import uadd_halves
from eqsel.terms.integers import sign_of

from ..analysis.lanes import bitcast_lanes
from ..conditions import disjoint, half
from ..idioms.idiom import idiom
from ..language import WORDS, Const, Equation, Int, Varying, Wider, equal, rule, vectors
from ..matching import View
from ..samples import Draws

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


def _smeared_signs(draw: Draws) -> Term:
    x, bits = var("x", draw.one_of((i16, i32)).with_lanes(2)), draw.one_of((8, 16))
    field = (1 << min(bits, x.type.bits)) - 1
    return (lshr(x, field.bit_length() - 1) & x.type.max_unsigned // field) * field


@idiom(mul, samples=_smeared_signs)
def signs_of_fields_are_smeared_as_lanes(term: Term, _: View) -> Iterator[Term]:
    tops, field = term.args[0], term.args[1].value or 0
    if field in (0xFF, 0xFFFF, 0xFFFF_FFFF) and term.type.lanes and term.type.element in WORDS and tops.op is and_:
        (shifted, ones), bits = tops.args, field.bit_length()
        if shifted.op is lshr and shifted.args[1].value == bits - 1 and ones.value == term.type.max_unsigned // field:
            yield bitcast_lanes(sign_of(bitcast_lanes(shifted.args[0], bits)), term.type.bits)
