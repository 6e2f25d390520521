"""Pruning: extracts the most promising terms from an e-graph before their types are legal, by estimated costs."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from operator import add, mul

from eqsel.rules.cost_model import ticks
from eqsel.rules.egraph.graph import EGraph
from eqsel.rules.legalise import Planner
from eqsel.rules.legalise.masks import is_mask, natural_width
from eqsel.rules.legalise.structures import interleaves_fields, is_loaded_field
from eqsel.terms import Type, ashr, from_bits, lshr, sext, shl, var, zext
from eqsel.terms.access import STORE
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, VAR, Term, walk
from eqsel.terms.threads import IN_SPACE
from eqsel.terms.vector import SPLAT

from .choice import Choice, Outcome, Problem, cheapest_alone, chosen, feasible, improved, sharers_of
from .tiles import Tile, tiles

_HOPELESS = 10**9  # Such a node is still an option, so that legalisation refuses it and gives the reason.


def _mask_widths(problem: Problem[Term, Tile], choice: Choice) -> dict[int, int]:
    """Finds the width of the lanes that a choice uses each mask on."""
    widths: dict[int, int] = {}
    for user, option in reversed(chosen(choice, problem.roots).items()):
        type_ = problem.needs[user].type
        bits = widths.get(user) if is_mask(type_) else type_.bits
        if bits and type_.lanes:
            widths.update({need: bits for need in option.needs if is_mask(problem.needs[need].type)})
    return widths


def _resizing(compared: Type, bits: int, planner: Planner) -> int:
    """Prices the move of a comparison's mask to lanes of another width."""
    if compared.bits in (1, bits) or max(compared.bits, bits) > 64:
        return 0
    resized = resize(var("mask", compared.with_bits(compared.bits)), compared.with_bits(bits), sext)
    return ticks(min(planner.price(resized), _HOPELESS))


def _resizing_prices(problem: Problem[Term, Tile], choice: Choice, planner: Planner) -> list[int]:
    """Prices the resizing of each comparison's mask for the lanes that the choice uses it on."""
    widths, prices = _mask_widths(problem, choice), [0] * len(problem.candidates)
    masks = list(widths)
    for mask in masks:
        for option in problem.options.rows[mask]:
            term = problem.candidates[option.candidate].term
            is_lanewise = isinstance(term.op, LaneOp)
            compared = term.args[-1].type if is_lanewise else term.type.with_bits(natural_width(term.type))
            if is_mask(compared):  # Logic on masks passes the width on to its operands.
                inherited = {need: widths[mask] for need in option.needs if need not in widths}
                masks += inherited
                widths |= inherited
            elif term.args:
                prices[option.candidate] = _resizing(compared, widths[mask], planner)
    return prices


def _widening(term: Term, graph: EGraph, planner: Planner) -> int:
    """Prices the resizing that extending a mask needs, if no comparison gives it in lanes of that width."""
    if term.op not in (sext, zext) or not is_mask(term.args[0].type):
        return 0
    compared = [enode.args[-1].type for enode in graph.nodes(term.args[0]) if isinstance(enode.op, LaneOp)]
    return min((_resizing(type_, term.type.bits, planner) for type_ in compared if not is_mask(type_)), default=0)


def _as_priced(term: Term, graph: EGraph) -> Term:
    """A shift by one amount for all lanes costs about what one by a constant does, and any other may cost far more."""
    is_uniform = term.op in (shl, lshr, ashr) and any(amount.op is SPLAT for amount in graph.nodes(term.args[1]))
    return term.with_args([term.args[0], from_bits(3, term.type)]) if is_uniform else term


def _outcomes(
    problem: Problem[Term, Tile], prices: Sequence[int], sharers: Mapping[int, int], passes: int
) -> list[Outcome]:
    """Searches from up to three starts, and returns the cheapest outcome first."""
    starts = [cheapest_alone(problem.options, prices)[0]]
    if sharers:
        starts.append(cheapest_alone(problem.options, prices, sharers=sharers)[0])
        widths = [tile.term.type.bits if tile.term.type.lanes else 8 for tile in problem.candidates]
        if max(widths) > 8:  # Narrow lanes pay only once the last wide user has gone, so one start favours them.
            starts.append(cheapest_alone(problem.options, list(map(mul, prices, widths)), sharers=sharers)[0])
    options, distinct = feasible(problem.options, starts[0]), dict.fromkeys(map(tuple, starts))
    outcomes = (improved(options, problem.roots, prices, list(start), passes) for start in distinct)
    return sorted(outcomes, key=lambda outcome: outcome.pressure)


def _forced(problem: Problem[Term, Tile]) -> set[Tile]:
    """Finds tiles that every choice has. Their prices decide nothing, and take the longest to estimate."""
    needs, seen = list(problem.roots), set(problem.roots)
    for need in needs:
        unavoidable = set.intersection(*(set(option.needs) for option in problem.options.rows[need])) - seen
        seen |= unavoidable
        needs += unavoidable
    return {problem.candidates[row[0].candidate] for need in needs if len(row := problem.options.rows[need]) == 1}


def _is_part_of_an_access(term: Term, graph: EGraph) -> bool:
    if is_loaded_field(term, graph):
        return True
    return interleaves_fields(term) and any(user.op is STORE for user in graph.find(term).users)


def _terms(problem: Problem[Term, Tile], choice: Choice) -> tuple[Term, ...]:
    built: dict[int, Term] = {}
    for need, option in chosen(choice, problem.roots).items():
        built[need] = problem.candidates[option.candidate].on([built[operand] for operand in option.needs])
    return tuple(built[root] for root in problem.roots)


def most_promising(
    graph: EGraph, roots: Sequence[Term], planner: Planner, passes: int, invariant: Set[Term] | None
) -> list[tuple[Term, ...]]:
    """Returns the cheapest extraction. A second one and the roots themselves follow, if their estimates are close."""
    machine, model = planner.machine, planner.machine.cost_model

    def options(representative: Term) -> Iterator[tuple[Tile, Sequence[Term], int]]:
        for enode in graph.nodes(representative):
            yield Tile(enode), enode.args, 0
            if machine.fuses_casts:
                yield from ((tile, tile.leaves, 0) for tile in tiles(enode, graph))

    def price(tile: Tile) -> int:
        term, leaves = tile
        if term.op in (VAR, CONST, IN_SPACE):
            return 1
        if machine.moves_structures and _is_part_of_an_access(term, graph):
            return ticks(model.field_of_an_access * term.type.size / 128)
        estimate = 1 if tile in forced else planner.estimate(_as_priced(term, graph), graph, leaves)
        if estimate == math.inf:
            return _HOPELESS
        whole = ticks(estimate) + 1 + (0 if machine.has_mask_registers else _widening(term, graph, planner))
        is_hoisted = invariant and invariant >= set(leaves or term.args)
        return model.hoisted_ticks(whole) if is_hoisted else whole

    problem = Problem.explore([graph.representative(root) for root in roots], options)
    forced = _forced(problem)
    prices = list(map(price, problem.candidates))
    users = sharers_of(roots, graph.representative)
    sharers = {need: users[term] for need, term in enumerate(problem.needs) if term in users}
    best, *others = _outcomes(problem, prices, sharers, passes)
    if not machine.has_mask_registers and any(resizings := _resizing_prices(problem, best.choice, planner)):
        best, *others = _outcomes(problem, list(map(add, prices, resizings)), sharers, passes)
    close = [other for other in others if best.pressure < other.pressure < model.close_term * best.pressure]
    found = [_terms(problem, outcome.choice) for outcome in (best, *close[:1])]
    best_price = sum(prices[option.candidate] for option in chosen(best.choice, problem.roots).values())
    input_price = sum(price(Tile(enode)) for enode in dict.fromkeys(map(graph.canonical, walk(roots))))
    if input_price < model.estimate_error * best_price:
        found.append(tuple(roots))
    return found
