"""Matching one pattern at one term, in an e-graph or in a plain term."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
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


def match_node(pattern: Term, term: Term, view: View, bound: Mapping[Term, Term] = {}) -> list[Bindings]:
    """Matches one e-node, and not the rest of its class. The caller must check the operation and type of the root."""
    found: list[Bindings] = []
    if pattern.attrs == term.attrs and len(pattern.args) == len(term.args):
        for order in operand_orders(term):
            found += _match_operands(pattern.args, order, view, bound)
    return found


def _match_operands(parts: Sequence[Term], args: Sequence[Term], view: View, given: Bindings) -> list[Bindings]:
    """Variables and constants come first, as each matches in at most one way."""
    bound, nested = dict(given), []
    for part, arg in zip(parts, args, strict=True):
        if part.type is not arg.type:
            return []
        if part.op is VAR:
            if bound.setdefault(part, arg) is not arg:
                return []
        elif part.op is not CONST:
            nested.append((part, arg))
        elif part is not arg:
            return []
    matches: list[Bindings] = [bound]
    for part, arg in nested:
        enodes = [enode for enode in view.nodes(arg) if enode.op is part.op]
        matches = [more for so_far in matches for enode in enodes for more in match_node(part, enode, view, so_far)]
    return matches


def holds(condition: Term, inputs: tuple[Term, ...], terms: Sequence[Term], view: View) -> bool:
    """Tells whether the facts show a condition to be true in every lane, with `terms` for its variables."""
    facts, uneven = [], []
    for place, term in enumerate(terms):
        facts.append(view.facts(term))
        if term.op is CONST and len(term.attrs) > 1:
            uneven.append(place)
    if not uneven:
        return _follows(condition, inputs, *facts)
    for lane in set(zip(*[constant_lanes(terms[place]) for place in uneven], strict=True)):
        for place, bits in zip(uneven, lane, strict=True):
            facts[place] = exactly(bits, inputs[place].type)
        if not _follows(condition, inputs, *facts):
            return False
    return True


@lru_cache(maxsize=1 << 14)
def _follows(condition: Term, inputs: tuple[Term, ...], *facts: Facts) -> bool:
    return analyser(condition, inputs)(*facts).umin == 1


def instantiate(steps: Sequence[Term], bound: Bindings, shape: Type) -> Term:
    """Builds a scalar pattern, given as its walk, in the lanes of `shape`. Constants are folded."""
    built = dict(bound)
    for term in steps:
        if term.op is not VAR:
            type_ = shape.with_element(term.type) if shape.lanes else term.type
            args = tuple([built[arg] for arg in term.args])
            built[term] = folded(term.op, type_, args) if args else from_bits(term.attrs[0], type_)
    return built[steps[-1]]
