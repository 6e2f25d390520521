"""Picks the most promising form of each class before its types are legal, by what each operation would cost."""

import math
from collections.abc import Iterator, Sequence, Set

from eqsel.rules.egraph import EGraph
from eqsel.rules.legalise import Planner
from eqsel.terms.term import CONST, VAR, Term

from .choice import Problem, cheapest_alone, feasible, improved, needed
from .invariance import hoisted_price

_UNIT = 1000
_HOPELESS = 10**9  # still an option, so that the refusal comes from legalisation, with its reason


def most_promising(
    graph: EGraph, roots: Sequence[Term], planner: Planner, passes: int, invariant: Set[Term] | None
) -> tuple[Term, ...]:
    def options(leader: Term) -> Iterator[tuple[Term, Sequence[Term], int]]:
        return ((each, each.args, 0) for each in graph.spellings(leader))

    def price(term: Term) -> int:
        estimate = 0 if term.op in (VAR, CONST) else planner.estimate(term, graph)
        if estimate == math.inf:
            return _HOPELESS
        full = round(_UNIT * estimate) + 1
        return hoisted_price(full) if invariant and invariant >= set(term.args) else full

    problem = Problem.explore([graph.leader(root) for root in roots], options)
    prices = [price(each) for each in problem.works]
    start, _ = cheapest_alone(problem.options, prices)
    choice = improved(feasible(problem.options, start), problem.roots, prices, start, passes)
    built: dict[int, Term] = {}
    for item in needed(choice, problem.roots) or ():
        option = choice[item]
        assert option is not None
        built[item] = problem.works[option.work].with_args(built[need] for need in option.needs)
    return tuple(built[root] for root in problem.roots)
