"""For a machine whose masks are vectors: an integer's bits become a mask at whichever lane width will use it."""

from collections.abc import Iterator

from eqsel.terms import Term, bitcast, eq, from_bits, i1, i8, i16, shuffle, splat, var
from eqsel.terms.integers import resize
from eqsel.terms.vector import BITCAST, SHUFFLE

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
        (view.spellings(term.args[0]), term.attrs[0]) if term.op is SHUFFLE else ([term], range(term.type.lanes))
    )
    for bits in (
        each.args[0] for each in casts if each.op is BITCAST and each.args[0].type in WORDS and min(places) >= 0
    ):
        for word in (each for each in WORDS if max(places) < each.bits and each.bits * len(places) <= 512):
            weights = from_bits([1 << place for place in places], word.with_lanes(len(places)))
            yield eq(splat(resize(bits, word), weights.type) & weights, weights)
