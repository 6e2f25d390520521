"""Saturations for the workbench: one that counts what each rule does, and one that steers the extraction after it."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from eqsel.terms.term import Term
from eqsel.terms.types import Type

from ..language import anywhere
from ..ruleset import AnyRule, RuleSet
from .engine import Match
from .graph import EClass, EGraph, Rewrite
from .query import Query
from .saturation import Budget, Saturation, Stop


class RuleWork(NamedTuple):
    rule: str
    matches: int  # For a computed rule, this counts the terms that it was given.
    unions: int
    nodes: int  # It added this many.
    seconds: float


class Run(NamedTuple):
    stop: str
    iterations: int
    nodes_before: int
    nodes_after: int
    classes: int
    seconds: float
    rules: tuple[RuleWork, ...]  # Those that added most come first.


class Traced(Saturation):
    """Adds an account of each run to a list."""

    def __init__(self, graph: EGraph, runs: list[Run]) -> None:
        super().__init__(graph)
        self._runs, self._iterations = runs, 0
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._seconds: dict[str, float] = defaultdict(float)

    def run(self, rule_sets: Sequence[RuleSet], budget: Budget, fits: Callable[[Type], bool] = anywhere) -> Stop:
        graph, self._iterations = self._graph, 0
        self._counts, self._seconds = defaultdict(Counter), defaultdict(float)
        before, start = len(graph.terms), time.perf_counter()
        stop = super().run(rule_sets, budget, fits)
        seconds, classes = time.perf_counter() - start, len(set(map(graph.find, graph.terms)))
        works = [
            RuleWork(name, each["matches"], each["unions"], each["nodes"], self._seconds[name])
            for name, each in self._counts.items()
        ]
        works.sort(key=lambda each: (-each.nodes, -each.matches, each.rule))
        self._runs.append(Run(stop.value, self._iterations, before, len(graph.terms), classes, seconds, tuple(works)))
        return stop

    @contextmanager
    def _trying(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[name] += time.perf_counter() - start
        self._counts[name]["matches"] += 1

    def _search(self, rule_sets: Sequence[RuleSet]) -> list[Match]:
        self._iterations += 1
        matches = super()._search(rule_sets)
        for rule, seconds in self._graph.engine.search_times():
            self._seconds[rule.name] += seconds
        return matches

    def _compute(self, rules: Sequence[AnyRule], term: Term, canonical: Term) -> list[Rewrite]:
        found = []
        for rule in rules:
            with self._trying(rule.name):
                found += super()._compute([rule], term, canonical)
        return found

    def _apply(self, query: Query, match: Match, classes: Sequence[Term]) -> None:
        with self._trying(query.rule.name):
            super()._apply(query, match, classes)

    def _equate(self, rewrite: Rewrite) -> None:
        graph = self._graph
        nodes, unions = len(graph.terms), len(graph.rewrites)
        super()._equate(rewrite)
        self._counts[rewrite.rule].update(nodes=len(graph.terms) - nodes, unions=int(len(graph.rewrites) > unions))


def _path(graph: EGraph, roots: Iterable[Term], to: EClass) -> list[Term]:
    """Returns the fewest nodes that lead from a root down to a class."""
    paths: dict[EClass, list[Term]] = {graph.find(root): [] for root in roots if root in graph}
    for found in (queue := list(paths)):
        for node in graph.nodes(found.representative):
            for operand in (each for each in map(graph.find, node.args) if each not in paths):
                paths[operand] = [*paths[found], node]
                queue.append(operand)
    return paths.get(to, [])


def _can_be_built(graph: EGraph, term: Term) -> bool:
    """Pins may leave a class only nodes that need the class itself."""
    built: set[Term] = set()
    nodes = [
        enode for representative in set(map(graph.representative, graph.terms)) for enode in graph.nodes(representative)
    ]
    while more := {graph.representative(enode) for enode in nodes if built.issuperset(enode.args)} - built:
        built |= more
    return graph.representative(term) in built


class Steered(Saturation):
    """After each of the first few runs, leaves extraction no way round one term. `roots` are led to it, too."""

    is_steered = True

    def __init__(self, graph: EGraph, term: Term, roots: Sequence[Term], runs: Iterator[object]) -> None:
        super().__init__(graph)
        self._term, self._roots, self._runs = term, roots, runs

    def run(self, rule_sets: Sequence[RuleSet], budget: Budget, fits: Callable[[Type], bool] = anywhere) -> Stop:
        graph = self._graph
        graph.pin([])
        stop = super().run(rule_sets, budget, fits)
        if next(self._runs, None) is not None and self._term in graph:
            pins = [*_path(graph, self._roots, graph.find(self._term)), self._term]
            graph.pin(pins)
            if not all(_can_be_built(graph, pin) for pin in pins):
                graph.pin([])
        return stop
