"""A linear map of narrow lanes is tiled onto the machine's dot products, with weights that give the result's order."""

from collections.abc import Iterator, Sequence
from functools import reduce
from math import gcd

from eqsel import terms as t
from eqsel.terms import Term, Type, from_bits
from eqsel.terms.term import undef, walk
from eqsel.terms.vector import BITCAST

from ..analysis.lanes import Lane, assemble, moves_lanes, take
from ..analysis.sums import Number
from ..combine.dot_runs import run_sums
from ..matching import View
from .matrices import Leaf, Matrices, Row, is_step
from .search import Mechanism, Search, is_fixed_vector

Weights = dict[Leaf, int]
Run = list[tuple[Lane, int]]
"""The lanes that one dot product reads for one lane of its result, each with its weight."""
_MOST_LAYERS, _MOST_OFFERS = 4, 3


def _aligned_runs(row: Weights, count: int) -> list[Run] | None:
    """Reads whole runs of neighbours, which move together or not at all. Those that are not wanted weigh nothing."""
    runs = []
    for first in dict.fromkeys(leaf._replace(place=leaf.place - leaf.place % count) for leaf in row):
        if first.place + count > first.source.type.lanes:
            return None
        places = range(first.place, first.place + count)
        runs.append([((first.source, place), row.get(first._replace(place=place), 0)) for place in places])
    return runs


def _dense_runs(row: Weights, count: int) -> list[Run] | None:
    pairs = [((leaf.source, leaf.place), weight) for leaf, weight in row.items()]
    return [pairs[start : start + count] for start in range(0, len(pairs), count)]


def _nearest_first(runs: list[Run], at: int, lanes: int) -> list[Run]:
    """The run that lies where the result does comes first in its source, so that one layer needs no shuffle."""
    sources = list(dict.fromkeys(run[0][0][0] for run in runs))

    def rank(run: Run) -> tuple[int, int]:
        source, place = run[0][0]
        return sources.index(source), (place * lanes // source.type.lanes - at) % lanes

    return sorted(runs, key=rank)


def _work(term: Term, search: Search) -> int:
    """Counts the registers that are computed, which ranks terms without the time that estimates take."""
    return sum(-(-part.type.size // search.register) for part in walk([term]) if part.args and part.op is not BITCAST)


def _weighed(operand: Number, weights: list[int], count: int, bits: int, search: Search) -> Term | None:
    """Weights that are too large for a dot product may have a common factor, which is applied afterwards."""

    def dotted(factors: list[int]) -> Term | None:
        found = run_sums(operand, Number.constant(factors, operand.term.type), count, search.dots, bits)
        return None if found is None else found.at(bits)

    found = [dotted(weights)]
    large = [weight if abs(weight) >> operand.term.type.bits else 0 for weight in weights]
    if (factor := gcd(*large)) > 1:
        high = dotted([weight // factor for weight in large])
        low = dotted([weight - part for weight, part in zip(weights, large, strict=True)])
        if high is not None and low is not None:
            found.append(high * from_bits(factor, high.type) + low)
    return min((term for term in found if term is not None), key=lambda term: _work(term, search), default=None)


def _layers(runs: Sequence[list[Run]], count: int, typical: Leaf, bits: int, search: Search) -> Term | None:
    """Each layer takes one run for each lane of the result."""
    element, parts = typical.source.type.element, []
    bounds = (element.min_signed, element.max_signed) if typical.extension is t.sext else (0, element.max_unsigned)
    spare: Run = [((undef(element), 0), 0)] * count
    for layer in range(max(map(len, runs))):
        filled = [[*row[layer], *spare][:count] if layer < len(row) else spare for row in runs]
        lanes, weights = zip(*[pair for run in filled for pair in run], strict=True)
        operand = Number(assemble(lanes, element.with_lanes(len(lanes))), *bounds)
        if (part := _weighed(operand, list(weights), count, bits, search)) is None:
            return None
        parts.append(part)
    return reduce(t.add, parts)


def _tilings(rows: Sequence[Weights], bits: int, search: Search) -> Iterator[Term]:
    typical = next(leaf for row in rows for leaf in row)
    for count in (1, 2, 4, 8):
        for divide in (_aligned_runs, _dense_runs):
            runs = [divide(row, count) for row in rows]
            if all(row is not None and len(row) <= _MOST_LAYERS for row in runs):
                ordered = [row or [] for row in runs]
                if divide is _aligned_runs:
                    ordered = [_nearest_first(row, at, len(rows)) for at, row in enumerate(ordered)]
                if (found := _layers(ordered, count, typical, bits, search)) is not None:
                    yield found


def _by_halves(rows: Sequence[Weights], bits: int, search: Search) -> Iterator[Term]:
    """Each half of a source gives its own partial sums, so that no lane leaves its block until they are added."""
    halves = [
        {leaf: weight for leaf, weight in row.items() if 2 * leaf.place // leaf.source.type.lanes == side}
        for side in (0, 1)
        for row in rows
    ]
    if search.machine.block_bits and all(halves) and len(halves) * bits <= search.register:
        for both in _tilings(halves, bits, search):
            yield take(both, range(len(rows))) + take(both, range(len(rows), len(halves)))


def tiled(rows: Sequence[Row], type_: Type, search: Search) -> list[Term]:
    """Offers the shortest few terms that have these rows, if all their leaves are extended alike."""
    leaves = [leaf for row in rows for leaf in row if leaf]
    kinds = {(leaf.extension, leaf.source.type.bits) for leaf in leaves}
    if len(kinds) != 1 or leaves[0].extension is None or leaves[0].source.type.bits not in (8, 16):
        return []
    sources = list(dict.fromkeys(leaf.source for leaf in leaves))
    if len(leaves) <= len(rows) * len(sources) or len(sources) > 4 or type_.bits not in (16, 32, 64):
        return []
    order = sorted({*leaves}, key=lambda leaf: (sources.index(leaf.source), leaf.place))
    weights = [{leaf: row[leaf] for leaf in order if leaf in row} for row in rows]
    found = dict.fromkeys([*_tilings(weights, type_.bits, search), *_by_halves(weights, type_.bits, search)])
    shortest = sorted(found, key=lambda term: _work(term, search))[:_MOST_OFFERS]
    constant = from_bits([row.get(None, 0) for row in rows], type_)
    return [term if constant.value == 0 else term + constant for term in shortest]


def _absorbs(user: Term, view: View) -> bool:
    return moves_lanes(user) or is_step(user, t.add, view)


def _as_a_whole(term: Term, search: Search) -> Iterator[Term]:
    if not is_fixed_vector(term) or not term.type.is_int or not _absorbs(term, search.view):
        return
    steps = [term]
    for step in steps:
        steps += [arg for arg in step.args if arg not in steps and _absorbs(arg, search.view)]
    extended = [arg.args[0] for step in steps for arg in step.args if arg.op in (t.zext, t.sext)]
    if extended and any(map(moves_lanes, (*steps, *extended))) and not all(map(moves_lanes, steps)):
        yield from tiled(Matrices(t.add, term.type.element, search.view).rows(term), term.type, search)


TILED = Mechanism(_as_a_whole, _absorbs)
