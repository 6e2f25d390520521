"""The e-graph as a value: `saturate` makes one, and `simplify` takes the smallest term from it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, NamedTuple, overload

from pyrsistent import pmap

from eqsel.extract.choice import Problem, cheapest_alone, chosen, feasible, improved
from eqsel.rules.analysis.facts import Facts
from eqsel.rules.egraph.explanation import ProofForest, Step
from eqsel.rules.egraph.graph import EGraph
from eqsel.rules.egraph.saturation import Budget, Stop, saturated_graph
from eqsel.rules.refinement import refining
from eqsel.rules.ruleset import RuleSet
from eqsel.rules.synthesis.functions import synthesised
from eqsel.terms import EqselError, Function, Term, TermTypeError, Type
from eqsel.terms.llvm.writer import is_native
from eqsel.terms.meaning import definition, placeholders
from eqsel.terms.primitives import DIVISIONS, fdiv, fmul, mul
from eqsel.terms.term import UNDEF, fold, from_bits, node, walk
from eqsel.terms.vector import SHUFFLE, UNDEF_LANE, ZERO_LANE

from .catalogue import admitted, default_rules

Cost = Callable[[Term], float]
"""The cost of one e-node by itself, without that of its operands."""
_UNIT = 1 << 20
_PASSES = 4
_ITERATIONS, _NODES = 14, 2000


class EClass(NamedTuple):
    """Terms that are equal. A node's operands are terms that stand for their own classes."""

    type: Type
    nodes: tuple[Term, ...]
    facts: Facts
    rules: Mapping[Term, str]  # This names the rule behind each node that one added.


def _terms(given: object) -> tuple[Term, ...]:
    terms: Sequence[Any] = (
        given.results if isinstance(given, Function) else tuple(given) if isinstance(given, Sequence) else (given,)
    )
    if not all(isinstance(term, Term) for term in terms):
        raise TermTypeError(f"expected a term, a tuple of terms or a function, not {given!r}")
    return fold(terms, _without_undef)


def _without_undef(term: Term, args: list[Term]) -> Term:
    """Two uses of `undef` may differ, which no class can say, so each becomes zero."""
    if term.op is UNDEF:
        return from_bits(0, term.type)
    if term.op is SHUFFLE:
        mask = tuple(ZERO_LANE if index == UNDEF_LANE else index for index in term.attrs[0])
        return node(SHUFFLE, term.type, tuple(args), (mask,))
    return term.with_args(args)


@lru_cache(maxsize=4096)
def _size_of(template: Term) -> float:
    if not is_native(template) and (body := definition(template)) is not None:
        return sum(map(size, walk([body])))
    return 4 if template.op in (*DIVISIONS, fdiv) else 1.5 if template.op in (mul, fmul) else 1


def size(term: Term) -> float:
    """This is the default cost: the instructions of LLVM that an operation takes.

    Products and quotients count for more.
    """
    return _size_of(term.with_args(placeholders(term))) if term.args else 0


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An e-graph after saturation. Nothing changes it: adding terms or rules gives another."""

    terms: tuple[Term, ...]
    rules: RuleSet
    stop: Stop
    _budget: Budget
    _graph: EGraph

    def __repr__(self) -> str:
        nodes = sum(len(found.nodes) for found in self.classes)
        return f"<e-graph of {nodes} nodes in {len(self.classes)} classes: {self.stop.value}>"

    def _repr_svg_(self) -> str:
        from .workbench.egraphs import draw_egraph  # Only a notebook needs it.

        return draw_egraph(self._graph, self.terms, self.extract(self.terms), self.terms).svg

    @cached_property
    def classes(self) -> tuple[EClass, ...]:
        """The oldest come first."""
        graph, rules, found = self._graph, self._graph.rules_behind_nodes(), []
        for term in dict.fromkeys(map(graph.representative, graph.terms)):
            nodes = tuple(graph.nodes(term))
            behind = pmap({member: rules[member] for member in nodes if member in rules})
            found.append(EClass(term.type, nodes, graph.facts(term), behind))
        return tuple(found)

    def add(self, *terms: Term, rules: object = ()) -> Graph:
        """Returns the graph with more terms or rules, saturated again. It keeps every equality that this one has."""
        added = tuple(term for term in _terms(terms) if term not in self.terms)
        return _saturated((*self.terms, *added), RuleSet.of(self.rules, rules), self._budget, self._graph)

    def _with(self, terms: Sequence[Term]) -> Graph:
        return self if all(self._graph.look_up(term) is not None for term in terms) else self.add(*terms)

    def _class_of(self, term: Term) -> Term:
        own = self._graph.look_up(term)
        assert own is not None
        return self._graph.representative(own)

    def equal(self, a: Term, b: Term) -> bool:
        """Tells whether the rules show two terms to be equal. One that the graph lacks is tried in a copy of it."""
        terms = _terms((a, b))
        graph = self._with(terms)
        return graph._class_of(terms[0]) is graph._class_of(terms[1])

    def why(self, a: Term, b: Term) -> tuple[Step, ...]:
        """Returns a chain of named rules that leads from one term to the other."""
        terms = _terms((a, b))
        graph = self._with(terms)
        if not graph.equal(*terms):
            raise EqselError(f"the rules do not show that {a} equals {b}, and {graph.stop.value}")
        return ProofForest(graph._graph.rewrites).explain(*terms)

    @overload
    def extract(self, term: Term, cost: Cost = size) -> Term: ...
    @overload
    def extract(self, term: Sequence[Term], cost: Cost = size) -> tuple[Term, ...]: ...
    def extract(self, term: Term | Sequence[Term], cost: Cost = size) -> Term | tuple[Term, ...]:
        """Returns the cheapest equal term that a local search finds, or one for each of several.

        Shared work counts once.
        """
        terms = _terms(term)
        graph = self._with(terms)
        cheapest = _cheapest(graph._graph, list(map(graph._class_of, terms)), cost)
        return cheapest[0] if isinstance(term, Term) else cheapest


def _cheapest(graph: EGraph, roots: Sequence[Term], cost: Cost) -> tuple[Term, ...]:
    prices: dict[Term, int] = {}

    def options(representative: Term) -> Iterator[tuple[Term, Sequence[Term], int]]:
        for candidate in graph.nodes(representative):
            own = cost(candidate)
            if not isinstance(own, Real) or not own >= 0:
                raise EqselError(f"a cost is a number from 0 up, and {candidate} was given {own!r}")
            if own < math.inf:
                prices[candidate] = round(own * _UNIT) + 1  # Of two that cost the same, the smaller wins.
                yield candidate, candidate.args, 0

    problem = Problem.explore(roots, options)
    listed = [prices[candidate] for candidate in problem.candidates]
    start, _ = cheapest_alone(problem.options, listed)
    if any(start[root] is None for root in problem.roots):
        raise EqselError("every equal term has a node whose cost is infinite")
    choice = improved(feasible(problem.options, start), problem.roots, listed, start, _PASSES).choice
    built: dict[int, Term] = {}
    for need, option in chosen(choice, problem.roots).items():
        built[need] = problem.candidates[option.candidate].with_args([built[operand] for operand in option.needs])
    return tuple(built[root] for root in problem.roots)


def _saturated(terms: tuple[Term, ...], rules: RuleSet, budget: Budget, earlier: EGraph | None = None) -> Graph:
    graph, stop = saturated_graph(terms, admitted(rules), budget, earlier.rewrites if earlier else ())
    return Graph(terms, rules, stop, budget, graph)


def saturate(
    term: Term | Sequence[Term] | Function,
    *more: Term,
    rules: object = None,
    iterations: int = _ITERATIONS,
    nodes: int = _NODES,
) -> Graph:
    """Runs rules on some terms until nothing is new, or for so many `iterations`, or until they have added `nodes`.

    The `rules` are by default eqsel's general ones and those of installed packages.
    """
    for name, limit in (("iterations", iterations), ("nodes", nodes)):
        if not isinstance(limit, int) or limit < 0:
            raise EqselError(f"{name} is a whole number from 0 up, not {limit!r}")
    chosen = default_rules() if rules is None else RuleSet.of(rules)
    return _saturated((*_terms(term), *_terms(more)), chosen, Budget(iterations, nodes, 0))


@overload
def simplify(term: Term, *, rules: object = None) -> Term: ...
@overload
def simplify(term: Function, *, rules: object = None) -> Function: ...
@overload
def simplify(term: Sequence[Term], *, rules: object = None) -> tuple[Term, ...]: ...
def simplify(term: Term | Sequence[Term] | Function, *, rules: object = None) -> Term | tuple[Term, ...] | Function:
    """Returns the smallest equal term that the rules reach, for no particular target. By default synthesis helps
    them.
    """
    chosen = default_rules() if rules is None else RuleSet.of(rules)
    changes = refining(_terms(term), admitted(chosen))
    given = changes[-1].after if changes else _terms(term)
    if rules is None:
        given = synthesised(given)
    found = saturate(given, rules=chosen, nodes=_NODES + 6 * len(walk(given))).extract(given)
    smallest = min(given, found, key=lambda terms: sum(map(size, walk(terms))))
    if isinstance(term, Function):
        return replace(term, results=smallest, stand_ins=())
    return smallest[0] if isinstance(term, Term) else smallest
