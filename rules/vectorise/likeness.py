"""Says which scalar terms are alike, and so belong in one vector, and in which order."""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Literal

from eqsel.terms import Term
from eqsel.terms.access import LOAD, MASKED_LOAD, base_and_offset
from eqsel.terms.op import is_commutative
from eqsel.terms.term import CONST, VAR, walk

from .sums import Sum, as_sum, parts
from .unrolling import Unrolled

_Measure = Literal["shape", "form", "outline"]
_NOWHERE = (1 << 30, 0)


class Likeness:
    """Three measures, each a number that alike terms share. All ignore a sum's order and its constant.

    The *shape* is the same for terms that do the same work on other addresses of the same streams. The *form* also
    ignores constants, invariants and streams. The *outline* is the shape as far down as the values that are shared.
    """

    def __init__(self, roots: Sequence[Term], unrolled: Unrolled, varying: Container[Term]) -> None:
        self._unrolled, self._numbers = unrolled, dict[Hashable, int]()
        self._bases = {base: number for number, base in enumerate(unrolled.matrices)}
        self._terms = walk(roots)
        self._uses = Counter(operand for term in self._terms for operand in term.args)
        self._uses.update(chain(*unrolled.values))
        self._measures: dict[_Measure, dict[Term, int]] = defaultdict(dict)
        self.invariant: set[Term] = set()
        self.position: dict[Term, tuple[int, int]] = {}  # A term has the position of the first load below it.
        self.depth: dict[Term, int] = {}
        for term in self._terms:
            if term.op in (LOAD, MASKED_LOAD):
                base, offset = base_and_offset(term.args[1])
                self.position[term], self.depth[term] = (self._bases[base], offset), 0
                continue
            self.position[term] = min([self.position[operand] for operand in term.args], default=_NOWHERE)
            self.depth[term] = max([self.depth[operand] + 1 for operand in term.args], default=0)
            if term not in varying and self.invariant.issuperset(term.args):
                self.invariant.add(term)
        self._classes: Mapping[int, Sequence[Term]] = {}

    def in_load_order(self, terms: Iterable[Term]) -> list[Term]:
        return sorted(terms, key=self.position.__getitem__)

    def is_shared(self, term: Term) -> bool:
        return self._uses[term] > 1 and term not in self.invariant

    def is_leaf(self, term: Term) -> bool:
        return term in self.invariant or term in self._unrolled.counters

    def stage(self, term: Term) -> Sum:
        """Reads a sum as far down as the values that others use too."""
        return as_sum(term, lambda below: self.is_leaf(below) or self._uses[below] > 1)

    def _measure(self, term: Term, kind: _Measure) -> int:
        known = self._measures[kind]
        if term not in known:
            known[term] = self.number(self._description(term, kind))
        return known[term]

    def number(self, description: Hashable) -> int:
        """Returns a small number that equal descriptions share."""
        return self._numbers.setdefault(description, len(self._numbers))

    def _description(self, term: Term, kind: _Measure) -> Hashable:
        is_form, is_outline = kind == "form", kind == "outline"

        def below(operand: Term) -> int:
            return -1 if is_outline and self.is_shared(operand) else self._measure(operand, kind)

        if term in self.invariant:
            return (term.op is CONST, term.type) if is_form else term
        if term in self._unrolled.counters or term.op is VAR:
            return "carried", term.type if is_form else self._unrolled.counters.get(term, term)
        if term.op in (LOAD, MASKED_LOAD):
            return term.op, term.type, None if is_form else self._unrolled.matrices[base_and_offset(term.args[1])[0]]
        if parts(term):
            weights = self.stage(term).weights
            if [*weights.values()] == [1] and not is_outline:
                return self._description(next(iter(weights)), kind)
            if is_form:
                return term.type, *sorted(map(below, weights))
            return term.type, *sorted((below(atom), weight) for atom, weight in weights.items())
        operands = [below(operand) for operand in term.args]
        if is_commutative(term.op):
            operands[:2] = sorted(operands[:2])
        return term.op, term.type, *operands

    def shape(self, term: Term) -> int:
        return self._measure(term, "shape")

    def form(self, term: Term) -> int:
        return self._measure(term, "form")

    def outline(self, term: Term) -> int:
        return self._measure(term, "outline")

    def siblings(self, term: Term) -> Sequence[Term]:
        """Lists all the terms of the same shape and the same sharing, in the order of their loads."""
        if not self._classes:
            classes = defaultdict(list)
            for other in self.in_load_order(self._terms):
                if other.args and other not in self.invariant:
                    classes[self.shape(other)].append(other)
            self._classes = classes
        alike = self._classes.get(self.shape(term), [term])
        return [other for other in alike if self.is_shared(other) == self.is_shared(term)]

    def similarity(self, first: Term, second: Term) -> int:
        """Scores how well two terms would fit in one vector, from 0 to 8."""
        if self.shape(first) == self.shape(second):
            return 8
        score = 4 if self.form(first) == self.form(second) else 0
        if first.op is second.op:
            score += 1
        if self.is_leaf(first) == self.is_leaf(second):
            score += 1
        return score
