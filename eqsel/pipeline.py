"""The way through: simplify at the source's types, legalise, simplify again, cover, schedule and allocate."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from eqsel.extract.code import Code, Objective
from eqsel.extract.invariance import invariant_classes
from eqsel.extract.pruning import most_promising
from eqsel.extract.selection import Selector
from eqsel.rules.egraph.engine import borrow_engine
from eqsel.rules.egraph.graph import EGraph, Rewrite
from eqsel.rules.egraph.saturation import Budget, Saturation, Stop
from eqsel.rules.legalise import Legaliser, assuming, contiguous, enter, layouts, promote_odd_widths
from eqsel.rules.legalise.demand import is_all_open, without_unused_lanes
from eqsel.rules.legalise.joint_reductions import with_reductions_joined
from eqsel.rules.legalise.merging import merged_accesses, with_pieces_stored_whole, with_vectors_stored_in_pairs
from eqsel.rules.legalise.short_loads import with_loads_shortened
from eqsel.rules.legalise.unrolling import unrolled
from eqsel.rules.matching import PlainView
from eqsel.rules.ruleset import RuleSet
from eqsel.rules.vectorise.functions import packed
from eqsel.targets import Target
from eqsel.targets.convention import Interface
from eqsel.terms import Function, Term, UnsupportedError, memory
from eqsel.terms.inexact import LIBRARY_CALLS
from eqsel.terms.term import variables, walk
from eqsel.terms.vector import SHUFFLE, UNDEF_LANE

from .collecting import collector_paused

Effort = Literal["quick", "normal", "thorough"]
_MOST_TERMS_READ_TWICE = 60


class Settings(NamedTuple):
    simplifying: Budget
    refining: Budget  # once types are legal
    passes: int  # of local search in each extraction
    restarts: int  # of that search, to balance the ports
    layouts: int


EFFORTS: dict[Effort, Settings] = {
    "quick": Settings(Budget(0, 0, 0), Budget(3, 30, 0.5, most_revisited=50), passes=1, restarts=0, layouts=1),
    "normal": Settings(Budget(14, 300, 6), Budget(8, 200, 2), passes=2, restarts=3, layouts=3),
    "thorough": Settings(Budget(30, 3000, 30), Budget(20, 2000, 10), passes=4, restarts=6, layouts=4),
}


@dataclass(frozen=True)
class Request:
    function: Function
    target: Target
    objective: Objective
    effort: Effort
    rules: RuleSet
    invariant: frozenset[Term] | None = None  # for a loop's body, the parameters that no iteration changes


class Phase(NamedTuple):
    graph: EGraph
    stop: Stop


class Result(NamedTuple):
    code: Code
    source: tuple[Term, ...]  # each output, with every open value settled
    roots: tuple[Term, ...]  # as they entered the first e-graph
    promising: tuple[Term, ...]  # as they left it
    goals: tuple[Term, ...]  # with legal types
    retyped: Sequence[Rewrite]
    phases: tuple[Phase, Phase]
    alternatives: tuple[Code, ...]  # the other candidates


class _Candidate(NamedTuple):
    goals: tuple[Term, ...]
    legaliser: Legaliser


def _fits(root: Term, target: Target, known: EGraph) -> bool:
    return all(target.fits(term.type) for term in walk([root], known))


def _candidates(forms: Sequence[tuple[Term, ...]], request: Request, view: PlainView) -> list[_Candidate]:
    """The most promising form in each layout, and the others in the plain one."""
    settings, found = EFFORTS[request.effort], dict[tuple[Term, ...], Legaliser]()
    ways = [(forms[0], layout) for layout in layouts(forms[0], request.target)[: settings.layouts]]
    for roots, layout in (*ways, *((each, contiguous) for each in list(dict.fromkeys(forms))[1:])):
        legaliser = request.target.planner.legaliser(view, layout)
        try:
            if (goals := legaliser.retype_all(roots)) not in found:
                legaliser.lower(goals)
                if settings.restarts:
                    legaliser.add_alternatives()
                found[goals] = legaliser
        except UnsupportedError:
            if not found:  # only the first way must succeed
                raise
    return [_Candidate(*each) for each in found.items()]


def _refine(saturation: Saturation, graph: EGraph, candidates: Sequence[_Candidate], request: Request) -> Phase:
    for goals, legaliser in candidates:
        for goal in goals:
            graph.add(goal)
        for rewrite in (*filter(None, legaliser.lowered.values()), *legaliser.alternatives):
            graph.equate(rewrite)
    rule_sets, budget = (request.target.helpful(request.rules), request.target.late), EFFORTS[request.effort].refining
    return Phase(graph, saturation.run(rule_sets, budget, admits=lambda term: _fits(term, request.target, graph)))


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
    forms = most_promising(graph, roots, request.target.planner, settings.passes, invariant)
    paired = [] if request.target.needs_alignment else [with_vectors_stored_in_pairs(forms[0], request.target)]
    return phase, forms[:1] if saturation.is_steered else [*forms, *paired]


def _codes(graph: EGraph, goals: Sequence[Term], interface: Interface, request: Request) -> list[Code]:
    settings = EFFORTS[request.effort]
    selector = Selector(graph, request.target, interface, goals, _invariant_inputs(interface, request), settings.passes)
    return selector.codes(request.objective, settings.restarts)


def _open_goals(interface: Interface) -> tuple[Term, ...]:
    """A register whose lanes are all open may keep what it came with."""
    arrived = {(port.location, port.variable.type): port.variable for port in interface.inputs}
    return without_unused_lanes(
        [
            arrived.get((port.location, goal.type), goal) if is_all_open(goal) else goal
            for goal, port in zip(interface.goals, interface.outputs, strict=True)
        ]
    )


def _refuse_library_calls(roots: Sequence[Term], target: Target) -> None:
    for term in walk(roots):
        if term.op in LIBRARY_CALLS and term.op not in target.undefined_behaviour:
            raise UnsupportedError(f"llvm.{LIBRARY_CALLS[term.op]} needs a library call on {target.name}")


@collector_paused()
def run(request: Request, saturating: Callable[[EGraph], Saturation] = Saturation) -> Result:
    """The workbench gives a saturation that watches, or steers."""
    target = request.target
    interface = target.convention.interface(request.function)
    _refuse_library_calls(interface.goals, target)
    assumed = assuming(interface.assumptions, target)
    has_open_lanes = any(each.op is SHUFFLE and UNDEF_LANE in each.attrs[0] for each in request.function.results)
    source = enter(target.prepare(_open_goals(interface) if has_open_lanes else interface.goals), target, assumed)
    roots = with_reductions_joined(with_loads_shortened(promote_odd_widths(source)))
    if not target.needs_alignment:
        roots = with_pieces_stored_whole(roots)
    if target.unrolls_vectors:
        roots = unrolled(roots if target.needs_alignment else merged_accesses(roots), target)
    with borrow_engine() as engine:
        graph = EGraph(engine, assumed.facts)
        for root in roots:
            graph.add(root)
        saturation = saturating(graph)
        first, promising = _simplify(saturation, graph, roots, interface, request)
        candidates = _candidates(promising, request, PlainView(assumed.facts))
        if candidates[0].legaliser.retyped:
            # What is known of the wide terms says nothing of their parts, and would only slow the search.
            engine.wipe()
            graph = EGraph(engine, assumed.facts)
            saturation = saturating(graph)
        second = _refine(saturation, graph, candidates, request)
    distinct: dict[tuple[Term, ...], _Candidate] = {}
    for candidate in candidates:
        distinct.setdefault(tuple(map(graph.representative, candidate.goals)), candidate)
    codes = [(code, each) for each in distinct.values() for code in _codes(graph, each.goals, interface, request)]
    code, winner = min(codes, key=lambda each: each[0].rank(request.objective)) if len(codes) > 1 else codes[0]
    alternatives = tuple(each for each, _ in codes if each is not code)
    return Result(
        code, source, roots, promising[0], winner.goals, winner.legaliser.retyped, (first, second), alternatives
    )


def _other_forms(request: Request) -> Iterator[Function]:
    """Yields a short function as its flags let it be read, where that differs on the target, and then packed."""
    function, target = request.function, request.target
    is_short = function.stand_ins and len(walk(function.results)) <= _MOST_TERMS_READ_TWICE
    if is_short and enter(function.other_reading.results, target) != enter(function.results, target):
        yield function.other_reading
    if (register := target.vector_bits()) and (other := packed(function, register)):
        yield other


def best_run(request: Request) -> tuple[Request, Result]:
    runs = [(request, run(request))]
    if request.effort != "quick":
        for function in _other_forms(request):
            with suppress(UnsupportedError):
                runs.append((other := replace(request, function=function), run(other)))
    return min(runs, key=lambda pair: pair[1].code.rank(request.objective)[:2]) if len(runs) > 1 else runs[0]
