"""`optimize`, and the program that it gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from pyrsistent import pmap

from eqsel.extract.code import Code, Cost, Line
from eqsel.extract.execution import execute
from eqsel.extract.selection import Objective
from eqsel.rules.language import RuleSet
from eqsel.rules.library import RULES
from eqsel.rules.proof import Verdict
from eqsel.targets import Target, find_target
from eqsel.terms import EqselError, EvaluationError, Function, Term, const, evaluate, mem, memory, ptr
from eqsel.terms.evaluator import Value
from eqsel.terms.inexact import INEXACT
from eqsel.terms.term import substitute, walk

from .catalogue import admitted
from .explanation import explain
from .pipeline import Effort, Request, run
from .verification import verify

_SCRATCH = 1 << 62  # where `evaluate` keeps the arguments and results that do not fit the registers


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """The instructions chosen for a function on a target."""

    _request: Request
    _code: Code
    _source: tuple[Term, ...]
    _is_single: bool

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

    @cached_property
    def _results(self) -> tuple[Term, ...]:
        interface = self._code.interface
        outputs = substitute(execute(self._code).outputs, {port.variable: port.value for port in interface.inputs})
        return substitute(
            interface.results, {port.variable: each for port, each in zip(interface.outputs, outputs, strict=True)}
        )

    @property
    def term(self) -> Term | tuple[Term, ...]:
        """The chosen form: what the instructions mean, as a term of the function's parameters."""
        return self._results[0] if self._is_single else self._results

    def evaluate(self, /, *, vscale: int = 1, **values: Value) -> Value:
        """Runs the selected instructions on the parameters' values, and on `memory` if the function uses it."""
        names = [memory.name, *(each.variable.name for each in self.function.parameters)]
        if unknown := [name for name in values if name not in names]:
            raise EvaluationError(f"there is no parameter {unknown[0]}: the parameters are {', '.join(names[1:])}")
        results, scratch = self._results, {}
        if (address := self._code.interface.result_address) is not None:
            passed = [*results, *(each.variable for each in self.function.parameters)]
            scratch = dict.fromkeys(range(_SCRATCH, _SCRATCH + sum(2 * each.type.size * vscale for each in passed)), 0)
            results = substitute(results, {address: const(_SCRATCH, ptr)})
            values = {**values, memory.name: {**values.get(memory.name, {}), **scratch}}
        found = [
            pmap({at: byte for at, byte in value.items() if at not in scratch}) if result.type is mem else value
            for result, value in zip(results, evaluate(results, vscale=vscale, **values), strict=True)
        ]
        return found[0] if self._is_single else tuple(found)

    def explain(self) -> str:
        """The rules and instructions that led here."""
        return explain(self._request)

    def verify(self, *, seconds: float = 10) -> Verdict:
        """Tries to prove that the allocated instructions compute the source, given what each instruction means."""
        estimated = (each.op for each in walk(self.function.results) if each.op in self.target.commitments)
        if inexact := sorted({each.name for each in estimated if each in INEXACT}):
            return Verdict("approximate", f"{', '.join(inexact)} need only come close, so there is nothing to prove")
        return verify(self._source, self._code, seconds)

    def __repr__(self) -> str:
        return "\n".join(
            [f"<program for {self.target.name}: {self.cost}>", *(f"  {each}" for each in self.instructions)]
        )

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
    request = Request(
        function,
        find_target(target),
        objective,
        effort,
        admitted(rules if isinstance(rules, RuleSet) else RuleSet.of(rules)),
    )
    result = run(request)
    return Program(request, result.code, result.source, len(function.results) == 1 and not isinstance(term, Sequence))
