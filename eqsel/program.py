"""`optimize`, and the program that it gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

from eqsel.extract.code import Code, Cost, Line
from eqsel.extract.execution import execute
from eqsel.extract.selection import Objective
from eqsel.rules.language import RuleSet
from eqsel.rules.library import RULES
from eqsel.rules.proof import Verdict
from eqsel.targets import Target, find_target
from eqsel.terms import EqselError, Function, Term, mem
from eqsel.terms.evaluator import Value
from eqsel.terms.term import substitute

from .pipeline import Effort, Request, run


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """The instructions chosen for a function on a target."""

    _request: Request
    _code: Code
    _source: tuple[Term, ...]
    _is_single: bool = field(default=True)

    @property
    def function(self) -> Function:
        return self._request.function

    @property
    def target(self) -> Target:
        return self._request.target

    @property
    def instructions(self) -> tuple[Line, ...]:
        return self._code.lines

    @property
    def cost(self) -> Cost:
        return self._code.cost

    def definition(self, name: str | None = None) -> str:
        """The function alone, to go in a file with others."""
        return self._code.function(self.function.name if name is None else name)

    def assembly(self, name: str | None = None) -> str:
        """A whole file that defines the function, under the platform's calling convention."""
        return self.target.convention.file([self.definition(name)])


def optimize(
    term: Term | Sequence[Term] | Function,
    target: str | Target,
    *,
    objective: Objective = "throughput",
    effort: Effort = "normal",
    rules: RuleSet = RULES,
) -> Program:
    """Selects instructions for a term, a tuple of terms, or a function."""
    for name, given, choices in (("objective", objective, Objective), ("effort", effort, Effort)):
        if given not in get_args(choices):
            raise EqselError(f"{name} is one of {', '.join(get_args(choices))}, not {given!r}")
    function = term if isinstance(term, Function) else Function.of(term)
    request = Request(function, find_target(target), objective, effort, rules)
    result = run(request)
    return Program(request, result.code, result.source)
