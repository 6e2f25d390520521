"""Immutable sets of rules."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache, partial

from pyrsistent import PVector, pvector

from eqsel.terms.errors import suggestion
from eqsel.terms.pickling import Shared
from eqsel.terms.term import Op, Term

from .equation import RuleError
from .matching import View


class AnyRule(Shared):
    """An equation or a computed rule. It applies at terms whose operation is one of `ops`."""

    name: str
    ops: tuple[Op, ...]
    once: bool
    is_refinement = False

    def rewrite(self, term: Term, view: View) -> Iterable[Term]:
        """Returns the terms that the rule shows to be equal to this one."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<rule {self.name}>"


@dataclass(frozen=True, eq=False)
class RuleSet(Shared):
    """An immutable collection of rules, in order. Sets add and subtract."""

    rules: PVector[AnyRule]

    @staticmethod
    def of(*sources: object) -> RuleSet:
        """Gathers the rules of some sources, which may be rules, collections of rules, or modules that define rules."""
        by_name: dict[str, AnyRule] = {}
        for source in sources:
            if not isinstance(source, AnyRule | Iterable) and not inspect.ismodule(source):
                raise RuleError(f"expected rules, not {source!r}")
            members = vars(source).values() if inspect.ismodule(source) else [source]
            for member in members:
                rules = member if isinstance(member, RuleSet | list | tuple) else [member]
                for rule in rules:
                    if isinstance(rule, AnyRule) and by_name.setdefault(rule.name, rule) is not rule:
                        raise RuleError(f"two rules are named {rule.name}")
        return _set_of(*by_name.values())

    def __iter__(self) -> Iterator[AnyRule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def __add__(self, other: RuleSet | AnyRule) -> RuleSet:
        return RuleSet.of(self, other)

    def __sub__(self, other: RuleSet | AnyRule) -> RuleSet:
        removed = set(RuleSet.of(other))
        return _set_of(*(rule for rule in self if rule not in removed))

    def named(self, *patterns: str) -> RuleSet:
        """Returns the rules with these names, in which `*` stands for anything."""
        for pattern in patterns:
            if not any(fnmatchcase(rule.name, pattern) for rule in self):
                raise RuleError(f"no rule is named {pattern}{suggestion(pattern, (rule.name for rule in self))}")
        return _set_of(*(rule for rule in self if any(fnmatchcase(rule.name, pattern) for pattern in patterns)))

    def recipe(self) -> Callable[[], RuleSet]:
        return partial(_set_of, *self)

    def __repr__(self) -> str:
        more = ", ..." if len(self) > 4 else ""
        return f"<{len(self)} rules: {', '.join(rule.name for rule in self.rules[:4])}{more}>"

    @cached_property
    def by_op(self) -> dict[Op, list[AnyRule]]:
        """Returns the rules whose left side has each operation at its root."""
        table: dict[Op, list[AnyRule]] = {}
        for rule in self:
            for op in rule.ops:
                table.setdefault(op, []).append(rule)
        return table

    @cached_property
    def refinements(self) -> list[AnyRule]:
        """Returns the rules that hold in one direction only, and so are not tried in an e-graph."""
        return [rule for rule in self if rule.is_refinement]


@lru_cache(maxsize=256)
def _set_of(*rules: AnyRule) -> RuleSet:
    """The same rules make the same set, so `RULES + mine` is admitted and compiled once however often it is written."""
    return RuleSet(pvector(rules))
