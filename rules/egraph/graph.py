"""An e-graph as Python sees it: the terms in each class, its facts, and what made two classes one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple, cast

from eqsel.terms.errors import UnsupportedError
from eqsel.terms.op import is_commutative
from eqsel.terms.term import CONST, VAR, Op, Term, from_bits, walk
from eqsel.terms.types import mem

from ..analysis.facts import Facts, meet
from ..analysis.transfer import transfer
from ..equation import Equation
from ..matching import Bindings, T, View
from .engine import Engine
from .query import Link


@dataclass(slots=True, eq=False)
class EClass:
    number: int
    representative: Term  # As an operand, the class is its constant if it has one, or else its oldest term.
    facts: Facts
    members: list[Term]
    ops: set[Op]  # Each member's operation is here, so that a rule which needs another can be skipped.
    users: list[Term] = field(default_factory=list)
    merged_into: EClass | None = None


class Rewrite(NamedTuple):
    """A step that made two classes one."""

    rule: str
    before: Term
    after: Term
    match: tuple[Equation, Bindings] | None = None  # A rule that was matched, rather than computed, has one.


def _with_facts(eclass: EClass, more: Facts) -> Facts:
    facts = meet(eclass.representative.type.element, eclass.facts, more)
    if facts.is_impossible:
        # Two sides of a rule may differ only on an input that traps or breaks an assumption.
        raise UnsupportedError("it traps, or breaks an assumption, on every input")
    return facts


class EGraph:
    """A class holds only terms that are equal on every input that meets the `assumed` facts."""

    def __init__(self, engine: Engine, assumed: Mapping[Term, Facts] = {}) -> None:
        self.engine, self._assumed = engine, dict(assumed)
        self.terms: list[Term] = []  # Each e-node's number is its place in this list.
        self.added_by: dict[Term, str] = {}  # An e-node that a rule added maps to that rule's name.
        self.rewrites: list[Rewrite] = []
        # A class that has changed since `propagate` maps to whether its facts grew.
        self.changed: dict[EClass, bool] = {}
        self.links: set[Link] = set()  # These were there at the last search for matches.
        self.touched: set[Link] = set()  # Each of these links has been made again since the last search for matches.
        self._classes: dict[Term, EClass] = {}
        self._nodes: dict[EClass, Sequence[Term]] = {}
        self._analyses: dict[object, Any] = {}

    def __contains__(self, term: object) -> bool:
        return term in self._classes

    def find(self, term: Term) -> EClass:
        eclass = self._classes[term]
        if eclass.merged_into is not None:
            while eclass.merged_into is not None:
                eclass = eclass.merged_into
            self._classes[term] = eclass
        return eclass

    def representative(self, term: Term) -> Term:
        return self.find(term).representative

    def look_up(self, root: Term) -> Term | None:
        """Returns the graph's own term for one that it stands for, though that may never have been added."""
        found: dict[Term, Term] = {}
        for term in walk([root], self._classes):
            args = [found.get(arg, arg) for arg in term.args]
            if not all(arg in self._classes for arg in args):
                return None
            wanted = self.canonical(term.with_args(args))
            users = self.find(args[0]).users if args else []
            found[term] = next((user for user in users if self.canonical(user) is wanted), term)
        own = found.get(root, root)
        return own if own in self._classes else None

    def facts(self, term: Term) -> Facts:
        if term in self._classes:
            return self.find(term).facts
        return transfer(term, [self.facts(arg) for arg in term.args])

    def analysis(self, make: Callable[[View], T]) -> T:
        if make not in self._analyses:
            self._analyses[make] = make(self)
        return cast(T, self._analyses[make])

    def canonical(self, term: Term) -> Term:
        """Returns the term on its operands' representatives. Those that commute go oldest first, and constants last."""
        if not term.args:
            return term
        classes = list(map(self.find, term.args))
        if is_commutative(term.op):
            a, b = classes[:2]
            if (a.representative.op is CONST, a.number) > (b.representative.op is CONST, b.number):
                classes[:2] = b, a
        return term.with_args([eclass.representative for eclass in classes])

    def nodes(self, term: Term) -> Sequence[Term]:
        """Returns the distinct e-nodes of a term's class, oldest first, less those built on the class itself."""
        if term.op is CONST or term not in self._classes:  # A rule may ask about a term that it has just built.
            return (term,)
        eclass = self.find(term)
        if eclass.representative.op is CONST:
            return (eclass.representative,)
        if eclass not in self._nodes:
            distinct = dict.fromkeys(map(self.canonical, eclass.members))
            self._nodes[eclass] = [each for each in distinct if eclass.representative not in each.args]
            for each in self._nodes[eclass]:
                self._classes.setdefault(each, eclass)  # A congruent class that is not yet merged keeps its own.
        return self._nodes[eclass]

    def rules_behind_nodes(self) -> dict[Term, str]:
        """Returns the rule that first added each e-node, as `nodes` lists it. Those of the input have none."""
        first = {self.canonical(term): term for term in reversed(self.terms)}
        return {node: self.added_by[term] for node, term in first.items() if term in self.added_by}

    def pin(self, nodes: Iterable[Term]) -> None:
        """Makes each given e-node the only one of its class until the next merge or pin, to steer an extraction."""
        self._nodes, self._analyses = {}, {}
        for term in nodes:
            self._nodes[self.find(term)] = [canonical := self.canonical(term)]
            self._classes[canonical] = self.find(term)

    def add(self, root: Term) -> EClass:
        if root not in self._classes:
            for term in walk([root], self._classes):
                canonical = self.canonical(term)
                self._classes[term] = self._classes.get(canonical) or self._insert(canonical)
                if term in self._assumed:
                    self._narrow(term, self._assumed[term])
        return self.find(root)

    def _insert(self, term: Term) -> EClass:
        operands = [self.find(arg) for arg in term.args]
        new = EClass(len(self.terms), term, transfer(term, [each.facts for each in operands]), [term], {term.op})
        self._classes[term] = new
        self.terms.append(term)
        self.engine.insert(new.number, term, [each.number for each in operands])
        self.touched.add((op := term.op, None))
        for operand in operands:
            operand.users.append(term)
            self.touched.update([(op, each) for each in operand.ops])
        self._fold(new)
        return new

    def _fold(self, eclass: EClass) -> None:
        value, term = eclass.facts.value, eclass.representative
        if value is not None and term.op is not CONST and term.type is not mem:
            self.equate(Rewrite("constant_folding", term, from_bits(value, term.type)))

    def equate(self, rewrite: Rewrite) -> None:
        a, known = self.add(rewrite.before), len(self.terms)
        b = self.add(rewrite.after)
        for term in self.terms[known:]:
            self.added_by.setdefault(term, rewrite.rule)
        if self.merge(rewrite.before, rewrite.after):
            self.engine.union(a.number, b.number)
            self.rewrites.append(rewrite)

    def merge(self, first: Term, second: Term) -> bool:
        """Records that two classes are one. False if they already were."""
        kept, gone = self.find(first), self.find(second)
        if kept is gone:
            return False
        if gone.number < kept.number:
            kept, gone = gone, kept
        facts = kept.facts if kept.facts == gone.facts else _with_facts(kept, gone.facts)
        grew = facts != kept.facts or (facts != gone.facts and bool(gone.users))
        self.changed[kept] = self.changed.get(kept, False) | self.changed.pop(gone, False) | grew
        self._link(kept, gone)
        gone.merged_into, kept.facts = kept, facts
        kept.members += gone.members
        kept.users += gone.users
        if gone.representative.op is CONST:
            kept.representative = gone.representative
        self._nodes, self._analyses = {}, {}
        self._fold(kept)
        return True

    def _link(self, kept: EClass, gone: EClass) -> None:
        """Notes that the users of each class now have the other class's members as operands."""
        for users, ops in ((kept.users, gone.ops), (gone.users, kept.ops)):
            self.touched.update(product({user.op for user in users}, (VAR, *ops)))
        kept.ops |= gone.ops

    def propagate(self, rounds: int = 64) -> dict[EClass, bool]:
        """Passes new facts up to their users, and returns the classes that changed.

        The rounds are limited, because around a cycle a range could shrink by one value at a time.
        """
        changed: dict[EClass, bool] = {}
        for _ in range(rounds):
            pending, self.changed = self.changed, {}
            for each, grew in pending.items():
                changed[each] = changed.get(each, False) | grew
                if grew:
                    for user in list(each.users):
                        self._narrow(user, transfer(user, [self.facts(arg) for arg in user.args]))
            if not self.changed:
                break
        return changed

    def _narrow(self, term: Term, facts: Facts) -> None:
        eclass = self.find(term)
        if facts != eclass.facts and (facts := _with_facts(eclass, facts)) != eclass.facts:
            eclass.facts, self.changed[eclass] = facts, True
            self._fold(eclass)
