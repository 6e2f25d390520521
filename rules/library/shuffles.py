"""Shuffles of shuffles, and changes of lane width."""

from collections.abc import Iterator

from eqsel.terms import Term, bitcast
from eqsel.terms.vector import BITCAST, EXTRACT_ELEMENT, SHUFFLE

from .. import samples
from ..lanes import assemble, lanes_of, moves_lanes
from ..language import computed
from ..matching import View


@computed(SHUFFLE, EXTRACT_ELEMENT, samples=samples.shuffles)
def compose_shuffles(term: Term, view: View) -> Iterator[Term]:
    """Only each operand's first spelling is composed, so that a chain gives one shuffle and not every part of it."""
    if moves_lanes(term):
        inner = [view.spellings(arg)[0] for arg in term.args]
        yield assemble(lanes_of(term.with_args(inner), through=lambda each: each in inner), term.type)


@computed(BITCAST, samples=samples.bitcasts)
def compose_bitcasts(term: Term, view: View) -> Iterator[Term]:
    for inner in view.spellings(term.args[0]):
        if inner.op is BITCAST:
            yield bitcast(inner.args[0], term.type)
