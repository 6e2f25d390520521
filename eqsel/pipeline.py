"""The pipeline: prepare, simplify at the source's types, legalise, simplify again, cover, schedule and allocate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal, NamedTuple

from eqsel.extract.code import Code, Cost, Objective
from eqsel.extract.invariance import invariant_classes
from eqsel.extract.pruning import most_promising
from eqsel.extract.selection import Selector
from eqsel.rules.egraph.engine import borrow_engine
from eqsel.rules.egraph.graph import EGraph
from eqsel.rules.egraph.saturation import Budget, Saturation, Stop
from eqsel.rules.legalise import Layout, Legaliser, assuming, contiguous, layouts
from eqsel.rules.legalise.demand import is_all_open
from eqsel.rules.legalise.merging import with_vectors_stored_in_pairs
from eqsel.rules.legalise.prepare import ENTRY, Change, Context, prepare
from eqsel.rules.matching import PlainView
from eqsel.rules.ruleset import RuleSet
from eqsel.targets import Target
from eqsel.targets.convention import Interface
from eqsel.targets.expansion import Style, expanded, has_expansion
from eqsel.terms import Function, Term, UnsupportedError, memory
from eqsel.terms.inexact import LIBRARY_CALLS
from eqsel.terms.term import variables, walk
from eqsel.terms.vector import SHUFFLE, UNDEF_LANE

from .collecting import collector_paused

Effort = Literal["quick", "normal", "thorough"]
_FAR_BEHIND = 1.1


class Settings(NamedTuple):
    simplifying: Budget  # This limits saturation at the source's types.
    refining: Budget  # This limits saturation once types are legal.
    passes: int  # Each local search makes at most this many passes.
    restarts: int  # Selection starts again this often, to balance the ports.
    layouts: int  # A vector that is too wide is split in up to this many ways.


EFFORTS: dict[Effort, Settings] = {
    "quick": Settings(
        Budget(0, 0, 0), Budget(3, 30, 0.5, sure_iterations=1, most_revisited=50), passes=1, restarts=0, layouts=1
    ),
    "normal": Settings(
        Budget(14, 300, 6), Budget(3, 200, 2, sure_iterations=2, most_revisited=250), passes=2, restarts=2, layouts=3
    ),
    "thorough": Settings(Budget(30, 3000, 30), Budget(20, 2000, 10), passes=4, restarts=6, layouts=4),
}


@dataclass(frozen=True)
class Request:
    function: Function
    target: Target
    objective: Objective
    effort: Effort
    rules: RuleSet
    invariant: frozenset[Term] | None = None  # In a loop's body, no iteration changes these parameters.
    changes: tuple[Change, ...] = ()  # These steps turned the user's function into `function`.
    style: Style = Style.AS_WRITTEN  # This says how intrinsics are expanded.
    to_beat: Cost | None = None  # Another form of the function already has code of this cost.


class Phase(NamedTuple):
    graph: EGraph
    stop: Stop


class Candidate(NamedTuple):
    """One extraction from the first e-graph, legalised in one lane layout."""

    promising: tuple[Term, ...]
    changes: tuple[Change, ...]  # These passes ran between extraction and legalisation.
    goals: tuple[Term, ...]  # These are the same terms, with legal types.
    legaliser: Legaliser


class Result(NamedTuple):
    code: Code
    source: tuple[Term, ...]  # These are the outputs, with every open value settled.
    changes: tuple[Change, ...]  # These passes led from the input to the roots.
    roots: tuple[Term, ...]  # These terms entered the first e-graph.
    phases: tuple[Phase, Phase]
    winner: Candidate
    alternatives: tuple[Code, ...]  # These codes were allocated too, and cost more.


def _estimate(goals: Sequence[Term], target: Target) -> float:
    """Estimates are more exact once types are legal, and may show that a runner-up is not worth its selection."""
    legal = (term for term in walk(goals) if all(target.fits(part.type) for part in (term, *term.args)))
    return target.planner.total(legal)


def _candidates(
    extracted: Sequence[tuple[Term, ...]], request: Request, view: PlainView, *, pairs_stores: bool
) -> list[Candidate]:
    """Legalises the most promising extraction in each layout, and the others in the plain one."""
    settings, target, (best, *others) = EFFORTS[request.effort], request.target, dict.fromkeys(extracted)
    ways: list[tuple[tuple[Term, ...], tuple[Change, ...], Layout]]
    ways = [(best, (), layout) for layout in layouts(best, target)[: settings.layouts]]
    ways += [(other, (), contiguous) for other in others]
    if pairs_stores and (paired := with_vectors_stored_in_pairs(best, target)) not in extracted:
        ways.append((best, (Change("store_vectors_in_pairs", best, paired),), contiguous))
    found: dict[tuple[Term, ...], Candidate] = {}
    estimate = cache(partial(_estimate, target=target))
    for promising, changes, layout in ways:
        legaliser = target.planner.legaliser(view, layout)
        try:
            goals = legaliser.retype_all(changes[-1].after if changes else promising)
            if promising is not best and estimate(goals) > _FAR_BEHIND * min(map(estimate, found)):
                continue
            if goals not in found:
                legaliser.lower(goals)
                if settings.restarts:
                    legaliser.add_alternatives()
                found[goals] = Candidate(promising, changes, goals, legaliser)
        except UnsupportedError:
            if not found:  # Only the first way must succeed.
                raise
    return list(found.values())


def _refine(saturation: Saturation, graph: EGraph, candidates: Sequence[Candidate], request: Request) -> Phase:
    for _, _, goals, legaliser in candidates:
        for goal in goals:
            graph.add(goal)
        for rewrite in (*filter(None, legaliser.lowered.values()), *legaliser.alternatives):
            graph.equate(rewrite)
    rule_sets, budget = (request.target.helpful(request.rules), request.target.late), EFFORTS[request.effort].refining
    if extra := request.target.extra_iterations:
        budget = replace(budget, iterations=budget.iterations + extra, sure_iterations=budget.sure_iterations + extra)
    return Phase(graph, saturation.run(rule_sets, budget, request.target.fits))


def _invariant_inputs(interface: Interface, request: Request) -> frozenset[Term] | None:
    if request.invariant is None:
        return None
    return frozenset(variables(interface.received(list(request.invariant)))) - {memory}


def _simplify(
    saturation: Saturation, graph: EGraph, roots: tuple[Term, ...], interface: Interface, request: Request
) -> tuple[Phase, list[tuple[Term, ...]]]:
    settings, rules = EFFORTS[request.effort], request.target.helpful(request.rules)
    if not settings.simplifying.iterations:
        return Phase(graph, Stop.SKIPPED), [roots]
    saturation.run_once(rules)
    phase = Phase(graph, saturation.run([rules], settings.simplifying))
    invariant = invariant_classes(graph, _invariant_inputs(interface, request))
    extracted = most_promising(graph, roots, request.target.planner, settings.passes, invariant)
    return phase, extracted[:1] if saturation.is_steered else extracted


def _codes(
    graph: EGraph, candidates: Sequence[Candidate], interface: Interface, request: Request
) -> dict[Code, Candidate]:
    """Selects code for each candidate that the e-graph has not shown to equal an earlier one."""
    settings, invariant = EFFORTS[request.effort], _invariant_inputs(interface, request)
    distinct: dict[tuple[Term, ...], Candidate] = {}
    for candidate in candidates:
        distinct.setdefault(tuple(map(graph.representative, candidate.goals)), candidate)
    codes: dict[Code, Candidate] = {}
    for candidate in distinct.values():
        costs = [code.cost for code in codes] + ([request.to_beat] if request.to_beat else [])
        to_beat = min(costs, key=lambda cost: (cost.cycles, cost.ops), default=None)
        selector = Selector(graph, request.target, interface, candidate.goals, invariant, settings.passes)
        codes |= dict.fromkeys(selector.codes(request.objective, settings.restarts, to_beat), candidate)
    return codes


def _open_goals(interface: Interface) -> list[Term]:
    """A register whose lanes are all open may keep what it came with."""
    arrived = {(port.location, port.variable.type): port.variable for port in interface.inputs}
    return [
        arrived.get((port.location, goal.type), goal) if is_all_open(goal) else goal
        for goal, port in zip(interface.goals, interface.outputs, strict=True)
    ]


def _refuse_library_calls(roots: Sequence[Term], target: Target) -> None:
    for term in walk(roots):
        if term.op in LIBRARY_CALLS and term.op not in target.undefined_behaviour:
            raise UnsupportedError(f"llvm.{LIBRARY_CALLS[term.op]} needs a library call on {target.name}")


@collector_paused()
def run(request: Request, saturating: Callable[[EGraph], Saturation] = Saturation) -> Result:
    """Selects code for one function. The workbench passes a saturation that watches or steers the search."""
    target = request.target
    interface = target.convention.interface(request.function)
    _refuse_library_calls(interface.goals, target)
    assumed = assuming(interface.assumptions, target)
    has_open_lanes = any(result.op is SHUFFLE and UNDEF_LANE in result.attrs[0] for result in request.function.results)
    goals = _open_goals(interface) if has_open_lanes else interface.goals
    expand = partial(expanded, target=target, style=request.style, view=PlainView(assumed.facts))
    has_intrinsics = any(map(has_expansion, walk(goals)))
    passes = prepare(goals, Context(target, assumed, has_open_lanes, expand if has_intrinsics else None))
    changes = (*request.changes, *passes.values())
    roots = changes[-1].after
    with borrow_engine() as engine:
        graph = EGraph(engine, assumed.facts)
        for root in roots:
            graph.add(root)
        saturation = saturating(graph)
        first, promising = _simplify(saturation, graph, roots, interface, request)
        pairs_stores = first.stop is not Stop.SKIPPED and not (target.needs_alignment or saturation.is_steered)
        candidates = _candidates(promising, request, PlainView(assumed.facts), pairs_stores=pairs_stores)
        if candidates[0].legaliser.retyped:
            # What is known of the wide terms says nothing of their parts, and would only slow the search.
            engine.wipe()
            graph = EGraph(engine, assumed.facts)
            saturation = saturating(graph)
        second = _refine(saturation, graph, candidates, request)
    codes = _codes(graph, candidates, interface, request)
    best, *others = sorted(codes, key=lambda code: code.rank(request.objective)) if len(codes) > 1 else codes
    return Result(best, passes[ENTRY].after, changes, roots, (first, second), codes[best], tuple(others))
