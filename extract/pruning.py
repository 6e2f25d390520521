"""Picks the most promising form of each class before its types are legal, by what each operation would cost."""

import math
from collections.abc import Iterator, Sequence, Set

from eqsel.rules.egraph import EGraph
from eqsel.rules.legalise import Planner
from eqsel.terms.term import CONST, VAR, Term

from .choice import Problem, cheapest_alone, feasible, improved, needed, sharers_of
from .invariance import hoisted_price
from .tiles import Tile, tiles

_UNIT = 1000
_HOPELESS = 10**9  # still an option, so that the refusal comes from legalisation, with its reason


def most_promising(
    graph: EGraph, roots: Sequence[Term], planner: Planner, passes: int, invariant: Set[Term] | None
) -> tuple[Term, ...]:
    def options(leader: Term) -> Iterator[tuple[Tile, Sequence[Term], int]]:
        for each in graph.spellings(leader):
            yield Tile(each), each.args, 0
            yield from ((tile, tile.leaves, 0) for tile in (tiles(each, graph) if planner.machine.fuses_casts else ()))

    def price(tile: Tile) -> int:
        term, leaves = tile
        estimate = 0 if term.op in (VAR, CONST) else planner.estimate(term, graph, leaves)
        if estimate == math.inf:
            return _HOPELESS
        full = round(_UNIT * estimate) + 1
        return hoisted_price(full) if invariant and invariant >= set(leaves or term.args) else full

    problem = Problem.explore([graph.leader(root) for root in roots], options)
    prices = [price(each) for each in problem.works]
    sharers = sharers_of(roots, graph.leader)
    shared = {item: sharers[each] for item, each in enumerate(problem.items) if each in sharers}
    starts = [cheapest_alone(problem.options, prices, sharers=each)[0] for each in ({}, shared)[: 1 + bool(shared)]]
    possible = feasible(problem.options, starts[0])
    choice = min(
        (improved(possible, problem.roots, prices, each, passes) for each in starts), key=lambda each: each.strain
    ).choice
    built: dict[int, Term] = {}
    for item in needed(choice, problem.roots) or ():
        option = choice[item]
        assert option is not None
        built[item] = problem.works[option.work].on([built[need] for need in option.needs])
    return tuple(built[root] for root in problem.roots)
