"""Carries the open lanes of a result down to the shuffles, inserts and constants that only they depend on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from eqsel.terms.op import LaneOp
from eqsel.terms.primitives import DIVISIONS
from eqsel.terms.term import CONST, UNDEF, Term, constant_lanes, fold, from_bits, undef, walk

from ..analysis.lanes import assemble, lanes_of, moves_lanes


def _needs(term: Term, wanted: set[int]) -> Iterator[tuple[Term, Sequence[int] | set[int]]]:
    """Yields the lanes of other terms that the wanted lanes of a term need. A division needs all, as any may trap."""
    if moves_lanes(term):
        lanes = lanes_of(term)
        yield from ((lanes[place][0], [lanes[place][1]]) for place in wanted)
    else:
        is_harmless = isinstance(term.op, LaneOp) and term.op not in DIVISIONS and not term.type.scalable
        yield from ((arg, wanted if is_harmless else range(arg.type.count)) for arg in term.args)


def is_all_open(term: Term) -> bool:
    return moves_lanes(term) and all(source.op is UNDEF for source, _ in lanes_of(term, lambda _: True))


def used_lanes(roots: Sequence[Term]) -> Mapping[Term, set[int]]:
    used: dict[Term, set[int]] = defaultdict(set, {root: set(range(root.type.count)) for root in roots})
    for term in reversed(walk(roots)):
        for source, places in _needs(term, used[term]):
            used[source].update(places)
    return used


def without_unused_lanes(roots: Sequence[Term]) -> tuple[Term, ...]:
    used = used_lanes(roots)

    def narrowed(constant: Term, wanted: set[int]) -> Term:
        values = {constant_lanes(constant)[place] for place in wanted}
        return from_bits(values.pop(), constant.type) if len(values) == 1 else constant

    def step(term: Term, args: list[Term]) -> Term:
        wanted, rebuilt = used[term], term.with_args(args)
        if len(wanted) == term.type.count:
            return rebuilt
        if moves_lanes(term):
            unused = undef(term.type.element), 0
            return assemble([lane if at in wanted else unused for at, lane in enumerate(lanes_of(rebuilt))], term.type)
        if isinstance(term.op, LaneOp) and term.op not in DIVISIONS:
            return term.with_args(narrowed(arg, wanted) if arg.op is CONST else arg for arg in args)
        return rebuilt

    return fold(roots, step)
