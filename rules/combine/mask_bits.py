"""An integer's bits as a mask. Where masks are vectors, it is made at whichever lane width will use it."""

from collections.abc import Iterator

from eqsel.terms import Term, and_, bitcast, const, eq, from_bits, i1, i8, i16, ne, shuffle, splat, var
from eqsel.terms.integers import resize
from eqsel.terms.term import CONST, constant_lanes
from eqsel.terms.vector import BITCAST, SHUFFLE, SPLAT

from ..analysis.lanes import take
from ..idioms.idiom import idiom
from ..language import WORDS, computed
from ..matching import View
from ..samples import Draws


def _masks(draw: Draws) -> Term:
    bits = var("x", draw.one_of((i8, i16)))
    mask = bitcast(bits, i1.with_lanes(bits.type.bits))
    return draw.one_of((mask, shuffle(mask, mask=[draw.one_of(range(8)) for _ in range(4)])))


@computed(BITCAST, SHUFFLE, samples=_masks)
def each_lane_tests_its_bit(term: Term, view: View) -> Iterator[Term]:
    if term.type.element is not i1 or not term.type.lanes or len(term.args) > 1:
        return
    casts, places = (
        (view.nodes(term.args[0]), term.attrs[0]) if term.op is SHUFFLE else ([term], range(term.type.lanes))
    )
    for bits in (
        each.args[0] for each in casts if each.op is BITCAST and each.args[0].type in WORDS and min(places) >= 0
    ):
        for word in (each for each in WORDS if max(places) < each.bits and each.bits * len(places) <= 512):
            weights = from_bits([1 << place for place in places], word.with_lanes(len(places)))
            yield eq(splat(resize(bits, word), weights.type) & weights, weights)


def _bit_tests(draw: Draws) -> Term:
    type_ = draw.one_of((i8, i16)).with_lanes(4)
    weights = from_bits([1 << draw.one_of(range(type_.bits)) for _ in range(4)], type_)
    return draw.one_of((eq, ne))(
        splat(var("x", type_.element), type_) & weights, draw.one_of((const(0, type_), weights))
    )


@idiom(eq, ne, samples=_bit_tests)
def lanes_that_test_bits_are_those_bits(term: Term, view: View) -> Iterator[Term]:
    masked, bound = view.nodes(term.args[0])[0], term.args[1]
    if masked.op is not and_ or not term.type.lanes or term.type.scalable or masked.type.element not in WORDS:
        return
    copies, weights = (view.nodes(each)[0] for each in masked.args)
    if copies.op is SPLAT and weights.op is CONST and (bound is weights or bound.value == 0):
        places = [each.bit_length() - 1 for each in constant_lanes(weights) if each.bit_count() == 1]
        if len(places) == term.type.lanes:
            word = next(each for each in WORDS if max(places) < each.bits)
            mask = take(bitcast(resize(copies.args[0], word), i1.with_lanes(word.bits)), places)
            yield mask if (term.op is eq) == (bound is weights) else ~mask
