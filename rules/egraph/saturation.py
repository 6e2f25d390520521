"""Runs rules on an e-graph until nothing is new or the budget is spent.

egglog finds the matches. Conditions and right sides are computed here, by the evaluator and the analyses that the
proofs and tests cover, so wide and per-lane constants need no second arithmetic and growth stops at the budget.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

from eqsel.terms.term import CONST, Op, Term, walk
from eqsel.terms.types import Type

from ..language import Computed, anywhere
from ..ruleset import AnyRule, RuleSet
from .engine import Match, borrow_engine
from .graph import EClass, EGraph, Rewrite
from .query import Query


@dataclass(frozen=True)
class Budget:
    """Counted, not timed, so that output is the same on every machine."""

    iterations: int
    nodes: int  # Rules may add this many e-nodes.
    growth: float  # Rules may add this many more for each e-node that was there at the start.
    sure_iterations: int = 1  # An e-graph of any size gets this many iterations.
    most_revisited: float = math.inf  # After those, an e-graph with more e-nodes than this gets no more.


class Stop(Enum):
    SATURATED = "no rule had anything to add"
    ITERATIONS = "the budget of iterations was spent"
    SKIPPED = "this effort leaves it out"
    NODES = "the budget of nodes was spent"


_MOST_NODES = 48  # Matching takes the square of a class's size, and a larger class is going round in circles.


@lru_cache(maxsize=4096)
def _computed_from(rules: RuleSet, op: Op) -> list[Computed]:
    return [rule for rule in rules.by_op.get(op, ()) if isinstance(rule, Computed) and not rule.once]


@lru_cache(maxsize=4096)
def _once_from(rules: RuleSet, op: Op) -> list[AnyRule]:
    return [rule for rule in rules.by_op.get(op, ()) if rule.once]


class Saturation:
    """Rules at work on one e-graph. More terms and rules may be added between runs."""

    is_steered = False

    def __init__(self, graph: EGraph) -> None:
        self._graph = graph
        # These matches wait for better facts about a class.
        self._waiting: dict[EClass, list[Match]] = defaultdict(list)
        self._visited: dict[RuleSet, int] = {}  # The computed rules of each set have seen this many e-nodes.
        self._searched: Sequence[RuleSet] = ()  # These sets ran in the last search. Any other has every e-node to see.
        self._fits: Callable[[Type], bool] = anywhere

    def run_once(self, rules: RuleSet) -> None:
        """Tries each rule that runs once on the whole expressions among the terms so far."""
        graph, found = self._graph, []
        for term in graph.terms:
            users, tried = graph.find(term).users, []
            for rule in _once_from(rules, term.op):
                is_a_part = isinstance(rule, Computed) and users and all(rule.absorbs(user, graph) for user in users)
                if not is_a_part:
                    tried.append(rule)
            found += self._compute(tried, term, graph.canonical(term))
        for rewrite in found:
            self._equate(rewrite)

    def run(self, rule_sets: Sequence[RuleSet], budget: Budget, fits: Callable[[Type], bool] = anywhere) -> Stop:
        """Runs the rules, and lets them add only terms whose types fit."""
        graph, self._fits = self._graph, fits
        limit = budget.nodes + (1 + budget.growth) * len(graph.terms)
        changed: dict[EClass, bool] = {}
        for done in range(1, budget.iterations + 1):
            size, rewrites = len(graph.terms), len(graph.rewrites)
            for rewrite in self._computed(rule_sets, changed):
                self._equate(rewrite)
            matches = self._search(rule_sets)
            changed = graph.propagate()
            matches += [match for each, grew in changed.items() if grew for match in self._waiting.pop(each, ())]
            for match in matches:
                if len(graph.terms) > limit:
                    return Stop.NODES
                self._apply_all(match)
            if (size, rewrites) == (len(graph.terms), len(graph.rewrites)) and not graph.touched and not changed:
                return Stop.SATURATED
            if done >= budget.sure_iterations and len(graph.terms) > budget.most_revisited:
                break
        return Stop.ITERATIONS

    def restore_congruence(self) -> None:
        """Merges the classes that the last rewrites have made congruent."""
        self._search([])
        self._graph.propagate()

    def _search(self, rule_sets: Sequence[RuleSet]) -> list[Match]:
        graph = self._graph
        graph.links |= graph.touched
        touched = {rules: graph.touched if rules in self._searched else graph.links for rules in rule_sets}
        merged, matches = graph.engine.step(touched, graph.links)
        graph.touched, self._searched = set(), rule_sets
        for a, b in merged:
            graph.merge(graph.terms[a], graph.terms[b])
        return matches

    def _computed(self, rule_sets: Sequence[RuleSet], changed: Iterable[EClass]) -> list[Rewrite]:
        graph = self._graph
        users, found = [user for eclass in changed for user in eclass.users], []
        for rules in rule_sets:
            terms = [*graph.terms[self._visited.get(rules, 0) :], *users]
            self._visited[rules] = len(graph.terms)
            for term, enode in self._worth_computing(term for term in terms if _computed_from(rules, term.op)):
                found += self._compute(_computed_from(rules, term.op), term, enode)
        return found

    def _worth_computing(self, terms: Iterable[Term]) -> Iterator[tuple[Term, Term]]:
        """Yields one term for each distinct e-node that code could use, with that e-node."""
        graph, seen = self._graph, set()
        for term in terms:
            value, enode = graph.representative(term), graph.canonical(term)
            if value.op is not CONST and value not in enode.args and (value, enode) not in seen:
                seen.add((value, enode))
                if self._fits(term.type) and all(self._fits(arg.type) for arg in term.args):
                    yield term, enode

    def _compute(self, rules: Sequence[AnyRule], term: Term, canonical: Term) -> list[Rewrite]:
        graph = self._graph
        return [Rewrite(rule.name, term, result) for rule in rules for result in rule.rewrite(canonical, graph)]

    def _apply_all(self, match: Match) -> None:
        graph = self._graph
        classes = [graph.find(graph.terms[number]).representative for number in match.classes]
        if classes[0].op is not CONST:
            for query in match.queries:
                self._apply(query, match, classes)

    def _apply(self, query: Query, match: Match, classes: Sequence[Term]) -> None:
        graph, root = self._graph, classes[0]
        for equation, bound in query.equations(classes, map(graph.engine.attributes.__getitem__, match.shapes)):
            if equation.is_met(bound, graph):
                self._equate(Rewrite(query.rule.name, root, equation.result(bound, root.type), (equation, bound)))
                continue
            for variable in equation.tested:
                if bound[variable].op is not CONST:
                    self._waiting[graph.find(bound[variable])].append(Match((query,), match.classes, match.shapes))

    def _equate(self, rewrite: Rewrite) -> None:
        graph = self._graph
        has_room = len(graph.find(rewrite.before).members) < _MOST_NODES
        if rewrite.after in graph or (has_room and self._adds_what_fits(rewrite.after)):
            graph.equate(rewrite)

    def _adds_what_fits(self, root: Term) -> bool:
        return self._fits is anywhere or all(self._fits(term.type) for term in walk([root], self._graph))


def saturated_graph(
    terms: Iterable[Term], rules: RuleSet, budget: Budget, known: Iterable[Rewrite] = ()
) -> tuple[EGraph, Stop]:
    """Runs the rules on a new e-graph of these terms and `known` equalities, and also returns why they stopped."""
    with borrow_engine() as engine:
        graph = EGraph(engine)
        for term in terms:
            graph.add(term)
        for rewrite in known:
            graph.equate(rewrite)
        saturation = Saturation(graph)
        if budget.iterations:
            saturation.run_once(rules)
        stop = saturation.run([rules], budget)
        saturation.restore_congruence()
    return graph, stop
