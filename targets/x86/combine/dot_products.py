"""Sums of products and of differences that x86 does within each lane."""

from eqsel.rules.analysis.lanes import bitcast_lanes
from eqsel.rules.combine.dot_products import dot_products
from eqsel.rules.combine.dot_runs import Dot
from eqsel.rules.prelude import *

from ..operations import byte_distance, byte_dot, byte_dot_sat, word_dot

_BYTE_SUM = Dot(lambda a: byte_distance(a, 0), 8, 8, (False,))
_PAIRS = (Dot(byte_dot_sat, 8, 2, (False, True)), Dot(word_dot, 16, 2, (True, True)))

DOTS = (_BYTE_SUM, *_PAIRS)
VNNI_DOTS = (_BYTE_SUM, Dot(byte_dot, 8, 4, (False, True)), *_PAIRS)
WITHOUT_VNNI = dot_products("x86", DOTS, apart=True)
WITH_VNNI = dot_products("vnni", VNNI_DOTS, apart=True)


@rule(types=[i8], on=fixed_vectors, lanes=(8, 16))
def distances_are_summed_as_they_are_found(v: IntVector, w: IntVector) -> Equation | None:
    if v.type.lanes % 8:
        return None
    summed = byte_distance(bitcast_lanes(uabd(v, w), 64), 0)
    return equal(summed, byte_distance(bitcast_lanes(v, 64), bitcast_lanes(w, 64)))


@rule(types=[i32], on=vectors)
def product_of_words_is_half_a_dot(x: Int, y: Int) -> Equation:
    return equal(x * y, word_dot(x, y & 0xFFFF), when=fits(i16, sext, x, y))


@rule(types=[i32], on=vectors)
def half_a_dot_ignores_the_other_half(x: Int, y: Int) -> Equation:
    return equal(word_dot(x, y), word_dot(x & 0xFFFF, y), when=fits(i16, zext, y) & fits(i16, sext, x))


EARLY = RuleSet.of(
    distances_are_summed_as_they_are_found, product_of_words_is_half_a_dot, half_a_dot_ignores_the_other_half
)
