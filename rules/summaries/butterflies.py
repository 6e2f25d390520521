"""A sorting network keeps the two operands of each comparison in two vectors.

Written on one vector, each stage takes the minimum and the maximum of every lane, and drops half the results.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from eqsel import terms as t
from eqsel.terms import Term, Type
from eqsel.terms.op import LaneOp
from eqsel.terms.term import Op

from ..analysis.lanes import Lane, assemble, moves_lanes
from ..matching import View
from .search import Mechanism, Search, is_fixed_vector, moved_from

_PARTNERS: tuple[tuple[LaneOp, LaneOp], ...] = ((t.smin, t.smax), (t.umin, t.umax))
Pair = tuple[Lane, Lane]
Homes = Mapping[Lane, Lane]
"""Where each lane of the source lies in the new vectors."""


class _Stage(NamedTuple):
    ops: tuple[LaneOp, LaneOp]
    pairs: Mapping[Lane, Pair]  # These are the operands of each result. Two results have each pair.


def _stage(lanes: Sequence[Lane]) -> _Stage | None:
    """Reads lanes as the results of both operations on disjoint pairs."""
    ops = next((ops for ops in _PARTNERS if {*ops} == {source.op for source, _ in lanes}), None)
    if ops is None or not all(source.type.lanes for source, _ in lanes):
        return None
    pairs = {(source, at): (moved_from(source.args[0])[at], moved_from(source.args[1])[at]) for source, at in lanes}
    distinct = {*map(frozenset, pairs.values())}
    results = {(source.op, frozenset(pair)) for (source, _), pair in pairs.items()}
    is_whole = len(results) == 2 * len(distinct) == len(frozenset().union(*distinct)) == len(lanes) > 2
    return _Stage(ops, pairs) if is_whole else None


def _arrangements(pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
    """Orders the pairs, and the two lanes of each, by their vectors first or by their places first."""
    vectors = list(dict.fromkeys(source for pair in pairs for source, _ in pair))
    keys = (lambda lane: (vectors.index(lane[0]), lane[1]), lambda lane: (lane[1], vectors.index(lane[0])))
    for within in keys:
        turned = {(min(pair, key=within), max(pair, key=within)) for pair in pairs}
        yield from (sorted(turned, key=lambda pair: among(pair[0])) for among in keys)
        for run in (1 << power for power in range(1, len(turned).bit_length() - 1)):
            yield sorted(turned, key=lambda pair: (pair[0][1] // run, keys[0](pair[0])))


def _homes(lanes: Sequence[Lane], half: Type, search: Search) -> Iterator[Homes]:
    """Yields each arrangement of the last stage, on the cheapest arrangement of those before it."""
    if (stage := _stage(lanes)) is None:
        yield {lane: lane for lane in lanes}
        return
    operands = list(dict.fromkeys(lane for pair in stage.pairs.values() for lane in pair))
    below = min(_homes(operands, half, search), key=lambda homes: search.cost(*dict(homes.values())))
    moved = {lane: (below[first], below[second]) for lane, (first, second) in stage.pairs.items()}
    for order in dict.fromkeys(map(tuple, _arrangements(list(moved.values())))):
        vectors = [assemble(column, half) for column in zip(*order, strict=True)]
        results: dict[Op, Term] = {op: op(*vectors) for op in stage.ops}
        places = {frozenset(pair): at for at, pair in enumerate(order)}
        yield {lane: (results[lane[0].op], places[frozenset(pair)]) for lane, pair in moved.items()}


def _in_two_vectors(term: Term, search: Search) -> Iterator[Term]:
    if moves_lanes(term) and is_fixed_vector(term) and not search.is_new(term) and _stage(lanes := moved_from(term)):
        ways = _homes(lanes, term.type.with_lanes(len(lanes) // 2), search)
        yield min((assemble([homes[lane] for lane in lanes], term.type) for homes in ways), key=search.cost)


def _absorbs(user: Term, _: View) -> bool:
    return moves_lanes(user) or any(user.op in ops for ops in _PARTNERS)


IN_TWO_VECTORS = Mechanism(_in_two_vectors, _absorbs)
