"""Picks the most promising form of each class before its types are legal, by what each operation would cost."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from operator import add, mul

from eqsel.rules.egraph.graph import EGraph
from eqsel.rules.legalise import Planner
from eqsel.rules.legalise.masks import is_mask, natural_width
from eqsel.terms import sext, var
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, VAR, Term, walk

from .choice import Choice, Problem, cheapest_alone, chosen_works, feasible, improved, needed, sharers_of
from .invariance import hoisted_price
from .tiles import Tile, tiles

_UNIT = 1000
_DOUBT = 1.3  # how far estimates may be out
_CLOSE = 1.15
_HOPELESS = 10**9  # still an option, so that the refusal comes from legalisation, with its reason


def _resizings(problem: Problem[Term, Tile], choice: Choice, planner: Planner) -> list[int]:
    """A comparison costs more if its mask must be resized for the lanes that the choice uses it on."""
    widths: dict[int, int] = {}
    for item in reversed(needed(choice, problem.roots) or []):
        option, type_ = choice[item], problem.items[item].type
        for need in option.needs if option and type_.lanes else ():
            if is_mask(problem.items[need].type) and (bits := widths.get(item) if is_mask(type_) else type_.bits):
                widths[need] = bits
    extra = [0] * len(problem.works)
    pending = list(widths)
    for item in pending:
        for option in problem.options[item]:
            term = problem.works[option.work].term
            compared = (
                term.args[-1].type if isinstance(term.op, LaneOp) else term.type.with_bits(natural_width(term.type))
            )
            if is_mask(compared):
                pending += [need for need in option.needs if need not in widths]
                widths.update({need: widths[item] for need in option.needs if need not in widths})
            elif term.args and compared.bits != widths[item] and max(compared.bits, widths[item]) <= 64:
                resized = resize(var("mask", compared.with_bits(compared.bits)), compared.with_bits(widths[item]), sext)
                extra[option.work] = round(_UNIT * min(planner.price(resized), _HOPELESS))
    return extra


def _best(problem: Problem[Term, Tile], prices: Sequence[int], shared: Mapping[int, int], passes: int) -> list[Choice]:
    """The best, and then another that comes close."""
    starts = [cheapest_alone(problem.options, prices, sharers=each)[0] for each in ({}, shared)[: 1 + bool(shared)]]
    widths = [each.term.type.bits if each.term.type.lanes else 8 for each in problem.works]
    if shared and max(widths) > 8:  # narrow forms pay only once the last wide user of each value has gone
        starts.append(cheapest_alone(problem.options, list(map(mul, prices, widths)), sharers=shared)[0])
    possible, distinct = feasible(problem.options, starts[0]), dict.fromkeys(map(tuple, starts))
    outcomes = (improved(possible, problem.roots, prices, list(each), passes) for each in distinct)
    best, *others = sorted(outcomes, key=lambda each: each.strain)
    return [best.choice, *[each.choice for each in others if best.strain < each.strain < _CLOSE * best.strain][:1]]


def _forced(problem: Problem[Term, Tile]) -> set[Tile]:
    """Some of the tiles that every choice has. Their prices decide nothing, and take the longest to find."""
    items, seen = list(problem.roots), set(problem.roots)
    for item in items:
        for need in set.intersection(*({*each.needs} for each in problem.options[item])) - seen:
            seen.add(need)
            items.append(need)
    return {problem.works[row[0].work] for item in items if len(row := problem.options[item]) == 1}


def _terms(problem: Problem[Term, Tile], choice: Choice) -> tuple[Term, ...]:
    built: dict[int, Term] = {}
    for item in needed(choice, problem.roots) or ():
        option = choice[item]
        assert option is not None
        built[item] = problem.works[option.work].on([built[need] for need in option.needs])
    return tuple(built[root] for root in problem.roots)


def most_promising(
    graph: EGraph, roots: Sequence[Term], planner: Planner, passes: int, invariant: Set[Term] | None
) -> list[tuple[Term, ...]]:
    """And then the roots as they are, unless that promises far less."""

    def options(representative: Term) -> Iterator[tuple[Tile, Sequence[Term], int]]:
        for each in graph.nodes(representative):
            yield Tile(each), each.args, 0
            yield from ((tile, tile.leaves, 0) for tile in (tiles(each, graph) if planner.machine.fuses_casts else ()))

    def price(tile: Tile) -> int:
        term, leaves = tile
        estimate = 0 if term.op in (VAR, CONST) else 1 if tile in forced else planner.estimate(term, graph, leaves)
        if estimate == math.inf:
            return _HOPELESS
        full = round(_UNIT * estimate) + 1
        return hoisted_price(full) if invariant and invariant >= set(leaves or term.args) else full

    problem = Problem.explore([graph.representative(root) for root in roots], options)
    forced = _forced(problem)
    prices = [price(each) for each in problem.works]
    sharers = sharers_of(roots, graph.representative)
    shared = {item: sharers[each] for item, each in enumerate(problem.items) if each in sharers}
    choices = _best(problem, prices, shared, passes)
    if not planner.machine.has_mask_registers and any(resizings := _resizings(problem, choices[0], planner)):
        choices = _best(problem, list(map(add, prices, resizings)), shared, passes)
    chosen = sum(prices[work] for work in chosen_works(choices[0], problem.roots))
    as_given = sum(price(Tile(each)) for each in dict.fromkeys(map(graph.canonical, walk(roots))))
    return [*(_terms(problem, each) for each in choices), *[tuple(roots)] * (as_given < _DOUBT * chosen)]
