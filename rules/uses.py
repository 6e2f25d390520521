"""Draws sample uses of a computed rule, for its property test and for the prover."""

from collections.abc import Iterator

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from eqsel.terms import Term
from eqsel.terms.access import LOOKUP
from eqsel.terms.term import CONST, fold, node, walk
from eqsel.terms.vector import BITCAST, SHUFFLE, SPLICE

from .language import Computed
from .matching import PlainView
from .samples import Draws

PERSISTENCE = 10
"""A rule that applied to none of the first examples gets this many times more."""
LANE_COUNTS = (1, 3, 4, 5)
_BY_LENGTH = (SHUFFLE, BITCAST, LOOKUP, SPLICE)
"""The operations whose attributes or types suit only one length of vector."""


def repeatably(examples: int) -> settings:
    return settings(
        max_examples=examples,
        phases=[Phase.generate, Phase.shrink],
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def samples_of(draw: st.DrawFn, rule: Computed) -> Term:
    return rule.samples(Draws(draw))


def with_lanes(sample: Term, lanes: int) -> Term:
    """Returns the sample at another length, if all its vectors have one length and nothing in it names a lane."""
    terms = walk([sample])
    names_lanes = any(term.op in _BY_LENGTH or (term.op is CONST and term.value is None) for term in terms)
    if names_lanes or len({term.type.lanes for term in terms} - {0}) != 1:
        return sample

    def step(term: Term, args: list[Term]) -> Term:
        type_ = term.type.with_lanes(lanes, term.type.scalable) if term.type.lanes else term.type
        return node(term.op, type_, tuple(args), term.attrs)

    return fold([sample], step)[0]


def uses_of(rule: Computed, sample: Term) -> Iterator[tuple[Term, Term]]:
    if sample.op in rule.ops:
        yield from ((sample, result) for result in rule.rewrite(sample, PlainView()))


def uses(rule: Computed, count: int) -> list[tuple[Term, Term]]:
    """Returns some of a computed rule's samples, each with what the rule makes of it."""
    pairs: dict[tuple[Term, Term], None] = {}

    def collect(sample: Term, lanes: int) -> None:
        for term in (sample, with_lanes(sample, lanes)):
            pairs.update(dict.fromkeys(uses_of(rule, term)))

    for examples in (8 * count, 8 * PERSISTENCE * count):
        if not pairs:
            generating = settings(repeatably(examples), phases=[Phase.generate])
            generating(given(samples_of(rule), st.sampled_from(LANE_COUNTS))(collect))()
    return list(pairs)[:: len(pairs) // count + 1]
