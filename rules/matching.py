"""Matching one pattern at one term, in an e-graph or in a plain term."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol, TypeVar

from eqsel.terms.numbers import folded
from eqsel.terms.op import operand_orders
from eqsel.terms.term import CONST, VAR, Term, constant_lanes, from_bits, walk
from eqsel.terms.types import Type

from .analysis.facts import Facts, exactly
from .analysis.transfer import analyser, transfer

Bindings = Mapping[Term, Term]
T = TypeVar("T")


class View(Protocol):
    """What is known of terms. In an e-graph, one term stands for each class, and is its constant if it has one."""

    def nodes(self, term: Term) -> Sequence[Term]: ...

    def facts(self, term: Term) -> Facts: ...

    def analysis(self, make: Callable[["View"], T]) -> T:
        """Returns `make(view)`, and keeps it for other rules until a class changes."""


class PlainView:
    """Terms as they stand."""

    def __init__(self, assumed: Mapping[Term, Facts] = {}) -> None:
        self._facts = dict(assumed)

    def analysis(self, make: Callable[[View], T]) -> T:
        return make(self)

    def nodes(self, term: Term) -> Sequence[Term]:
        return (term,)

    def facts(self, term: Term) -> Facts:
        if term not in self._facts:
            for part in walk([term], self._facts):
                self._facts[part] = transfer(part, [self._facts[arg] for arg in part.args])
        return self._facts[term]


def has_disjoint_operands(term: Term, view: View) -> bool:
    """Tells whether no bit can be set in both operands, so that their sum and either kind of or are all one value."""
    a, b = term.args
    return view.facts(a).zeros | view.facts(b).zeros == a.type.max_unsigned


def match_node(pattern: Term, term: Term, view: View, bound: Mapping[Term, Term] = {}) -> Iterator[Bindings]:
    """Matches one e-node, and not the rest of its class.

    A scalar pattern matches each lane of a vector. The caller must check the type of the root.
    """
    if pattern.op is not term.op or pattern.attrs != term.attrs or len(pattern.args) != len(term.args):
        return
    for order in operand_orders(term):
        matches = [bound]
        for part, arg in zip(pattern.args, order, strict=True):
            shape = term.type if not pattern.type.lanes else None
            matches = [more for so_far in matches for more in _match(part, arg, view, so_far, shape)]
        yield from matches


def _match(pattern: Term, term: Term, view: View, bound: Bindings, shape: Type | None) -> Sequence[Bindings]:
    if term.type is not (shape.with_element(pattern.type) if shape and shape.lanes else pattern.type):
        return ()
    if pattern.op is VAR:
        return ({**bound, pattern: term},) if bound.get(pattern, term) is term else ()
    if pattern.op is CONST:
        return (bound,) if term.op is CONST and term.attrs == pattern.attrs else ()
    return [
        more for enode in view.nodes(term) if enode.op is pattern.op for more in match_node(pattern, enode, view, bound)
    ]


def holds(condition: Term, inputs: tuple[Term, ...], terms: Sequence[Term], view: View) -> bool:
    """Tells whether the facts show a condition to be true in every lane, with `terms` for its variables."""
    analyse, facts = analyser(condition, inputs), [view.facts(term) for term in terms]
    uneven = [place for place, term in enumerate(terms) if term.op is CONST and len(term.attrs) > 1]
    for lane in {*zip(*[constant_lanes(terms[place]) for place in uneven], strict=True)} or [()]:
        for place, bits in zip(uneven, lane, strict=True):
            facts[place] = exactly(bits, inputs[place].type)
        if analyse(*facts).umin != 1:
            return False
    return True


def instantiate(steps: Sequence[Term], bound: Bindings, shape: Type) -> Term:
    """Builds a scalar pattern, given as its walk, in the lanes of `shape`. Constants are folded."""
    built = dict(bound)
    for term in steps:
        if term.op is not VAR:
            type_ = shape.with_element(term.type) if shape.lanes else term.type
            args = tuple([built[arg] for arg in term.args])
            built[term] = folded(term.op, type_, args) if args else from_bits(term.attrs[0], type_)
    return built[steps[-1]]
