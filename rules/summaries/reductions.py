"""Reductions of one kind share a tree that transposes as it combines, and leaves their results in one vector."""

from collections.abc import Iterator, Sequence

from eqsel import terms as t
from eqsel.terms import Term, Type, extract_element, shuffle
from eqsel.terms.flags import fadd_in_any_order
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.term import substitute, walk
from eqsel.terms.types import power_of_two_above
from eqsel.terms.vector import REDUCE, REORDERABLE

from ..analysis.lanes import join, take
from ..combine.dot_products import sums_of_runs
from .linear_maps import tiled
from .matrices import Matrices
from .search import MOST_RUNNERS_UP, Claim, Search, is_fixed_vector, moved_from

_MOST_SIBLINGS = 16


def _folded(vector: Term, by: LaneOp, lanes: int) -> Term:
    while (count := vector.type.lanes) > lanes:
        vector = by(take(vector, range(count // 2)), take(vector, range(count // 2, count)))
    return vector


def _by_neighbours(vector: Term, by: LaneOp, lanes: int) -> Term:
    while (count := vector.type.lanes) > lanes:
        vector = by(take(vector, range(0, count, 2)), take(vector, range(1, count, 2)))
    return vector


def _by_blends(vectors: Sequence[Term], by: LaneOp) -> Term:
    """Each step leaves half the lanes of two vectors where they are, so only the other half takes a real shuffle."""
    count, total, distance = vectors[0].type.lanes, len(vectors), 1
    while len(vectors) > 1 and distance < count:
        staying = [at + count if at & distance else at for at in range(count)]
        moving = [index ^ distance for index in staying]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors, distance = [by(shuffle(*two, mask=staying), shuffle(*two, mask=moving)) for two in pairs], 2 * distance
    return _folded(join(vectors), by, total)


def _tree(vectors: Sequence[Term], by: LaneOp, search: Search) -> Term:
    fitting = min(search.register // vectors[0].type.bits, *(vector.type.lanes for vector in vectors))
    short = [_folded(vector, by, fitting) for vector in vectors]
    return _by_blends(short, by) if search.machine.block_bits else _by_neighbours(join(short), by, len(short))


def _partial_sums(vector: Term, longest: int, search: Search) -> Term:
    """Sums runs of up to so many neighbours by dot products, where the machine can. The lanes may come out wider."""
    options = [
        sums.at(max(vector.type.bits, sums.term.type.bits))
        for sums in sums_of_runs(vector, search.view, search.dots)
        if sums.term.type.lanes * longest >= vector.type.lanes and sums.term.type.size < vector.type.size
    ]
    return min(options, key=lambda option: search.cost(option) + option.type.size / search.register, default=vector)


def _is_one_computation(whole: Term, vectors: Sequence[Term]) -> bool:
    """Tells whether the vectors' lanes were had together, and not by making each vector and shuffling those."""
    return {*vectors}.isdisjoint(walk([whole]))


def _offers(vectors: Sequence[Term], by: LaneOp, type_: Type, search: Search) -> Iterator[Term]:
    lanes, count = [moved_from(vector) for vector in vectors], vectors[0].type.lanes
    interleaved = search.gathered([lane for row in zip(*lanes, strict=True) for lane in row])
    if _is_one_computation(interleaved, vectors):
        yield _folded(interleaved, by, len(vectors))
    if by is not t.add:
        yield _tree(vectors, by, search)
        return
    matrices = Matrices(by, type_.element, search.view)
    yield from tiled([matrices.combined(matrices.rows(vector)) for vector in vectors], type_, search)[:2]
    partial = [_partial_sums(vector, count, search) for vector in vectors]
    if len({sums.type.bits for sums in partial}) > 1:
        partial = [resize(sums, type_) for sums in partial]
    yield resize(_tree(partial, by, search), type_)
    end_to_end = search.gathered([lane for row in lanes for lane in row])
    if _is_one_computation(end_to_end, vectors):
        yield _by_neighbours(resize(_partial_sums(end_to_end, count, search), type_), by, len(vectors))


def _siblings(roots: Sequence[Term]) -> list[Term]:
    """Finds the largest set of reductions of one kind, none of which depends on another or joins a longer one."""
    kinds: dict[tuple[object, Type], list[Term]] = {}
    terms = walk(roots)
    combined = {arg for term in terms for arg in term.args if arg.op is REDUCE and arg.attrs[0] is term.op}
    for term in terms:
        if term.op is REDUCE and term not in combined and term.attrs[0] in (*REORDERABLE, fadd_in_any_order):
            vector = term.args[0]
            if is_fixed_vector(vector) and vector.type.lanes.bit_count() == 1 and term.type.bits in (8, 16, 32, 64):
                group = kinds.setdefault((term.attrs[0], vector.type), [])
                if not group or {*group}.isdisjoint(walk(term.args)):
                    group.append(term)
    return max(kinds.values(), key=len, default=[])[:_MOST_SIBLINGS]


def _started(reduction: Term, result: Term, by: LaneOp) -> Term:
    """Combines a result with the reduction's starting value. Adding -0 to a sum changes nothing."""
    starts = reduction.args[1:]
    if not starts or (by is t.fadd and starts[0].value == -reduction.type.min_signed):
        return result
    return by(starts[0], result)


def with_siblings_joined(roots: Sequence[Term], search: Search) -> tuple[Sequence[Term], list[Claim]]:
    """Returns the new roots, and the claims on which they and their runners-up rest."""
    siblings = _siblings(roots)
    if len(siblings) < 2:
        return roots, []
    count, (by,) = power_of_two_above(len(siblings)), siblings[0].attrs
    by = t.fadd if by is fadd_in_any_order else by
    search.improved([term.args[0] for term in siblings])
    vectors = [siblings[min(at, len(siblings) - 1)].args[0] for at in range(count)]

    def results(joined: Term) -> dict[Term, Term]:
        return {term: _started(term, extract_element(joined, at), by) for at, term in enumerate(siblings)}

    offers = search.with_gathered(_offers(vectors, by, siblings[0].type.with_lanes(count), search))
    built = {search.settled(offer): (offer, gathered) for offer, gathered in offers}
    best, *others = search.by_cost(built)
    search.runners_up[best] = others
    kept = [built[found] for found in (best, *others[:MOST_RUNNERS_UP])]
    claims = [Claim(*pair, gathered) for offer, gathered in kept for pair in results(offer).items()]
    return substitute(roots, results(best)), claims
