"""`optimize`, and the program that it gives."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, get_args

from pyrsistent import pmap

from eqsel.extract.code import Code, Cost, Line, Objective
from eqsel.extract.execution import execute
from eqsel.rules.proof import Verdict
from eqsel.rules.refinement import refining
from eqsel.rules.ruleset import RuleSet
from eqsel.targets import Target, find_target
from eqsel.terms import (
    EqselError,
    EvaluationError,
    Function,
    Term,
    UnsupportedError,
    bf16,
    const,
    evaluate,
    f16,
    f32,
    i64,
    mem,
    memory,
    ptr,
)
from eqsel.terms.assumptions import Assumption, subject
from eqsel.terms.evaluator import Value, to_bits
from eqsel.terms.flags import fadd_in_any_order
from eqsel.terms.inexact import INEXACT
from eqsel.terms.memos import using
from eqsel.terms.term import substitute, walk

from .catalogue import admitted, default_rules
from .collecting import collector_paused
from .forms import UNPROVED_FORMS, best_run
from .pipeline import Effort, Request, Result, run
from .remembering import process_memos

if TYPE_CHECKING:
    from .workbench import Workbench

_SCRATCH = 1 << 62  # `evaluate` keeps here the arguments and results that do not fit the registers.


def _check_assumptions(function: Function, values: Mapping[str, Value], vscale: int) -> None:
    for assumption in function.assumptions:
        found = evaluate(subject(assumption), vscale=vscale, **values)
        if isinstance(assumption, Term):
            holds = all(found) if assumption.type.lanes else found
        else:
            mapped = to_bits(values.get(memory.name, {}), mem)
            holds = all(found + offset & i64.max_unsigned in mapped for offset in range(assumption.size))
        if not holds:
            raise EvaluationError(f"these inputs break the assumption {assumption}")


def _flushes(function: Function, target: Target) -> bool:
    """Tells whether the function computes with floats whose denormals it flushes."""
    if not function.traits.flushed:
        return False
    elements = {term.type.element for term in walk(function.results)}
    emulated = {bf16} if target.features.get("f16c", True) else {bf16, f16}
    if f32 in function.traits.flushed and emulated & elements:
        raise UnsupportedError("its floats of 16 bits are computed as float, whose denormals it flushes")
    return not function.traits.flushed.isdisjoint(elements)


def _run_without_traps(request: Request) -> tuple[Request, Result]:
    request, result = best_run(request)
    stricter = request.target.fallback(
        request.target, result.code.interface.goals, lambda: execute(result.code).computed
    )
    return (
        (request, result) if stricter is None else _run_without_traps(replace(request, target=stricter, to_beat=None))
    )


def _invariant(function: Function, given: Sequence[Term | str]) -> frozenset[Term]:
    parameters = {key: each.variable for each in function.parameters for key in (each.variable, each.variable.name)}
    if unknown := [each for each in given if each not in parameters]:
        raise EqselError(f"{unknown[0]} cannot be invariant, as it is not a parameter of {function.name}")
    return frozenset(parameters[each] for each in given)


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """The instructions chosen for a function on a target."""

    _request: Request
    _code: Code
    _source: tuple[Term, ...]
    _is_single: bool

    def __reduce__(self) -> tuple[object, ...]:
        with suppress(UnsupportedError):  # Its name may be one that no assembler takes.
            self.definition()
        answers = {name: getattr(self, name) for name in ("instructions", "cost", "_results", "_result_address")}
        kept = {name: value for name, value in vars(self).items() if name in ("_request", "_is_single", "_definition")}
        return object.__new__, (_Unpickled,), answers | kept

    @property
    def function(self) -> Function:
        return self._request.function

    @property
    def target(self) -> Target:
        return self._request.target

    @cached_property
    def instructions(self) -> tuple[Line, ...]:
        return self._code.lines

    @cached_property
    def cost(self) -> Cost:
        return self._code.cost

    @cached_property
    def _result_address(self) -> Term | None:
        return self._code.interface.result_address

    @cached_property
    def _definition(self) -> str:
        return self._code.function(self.function.name)

    @cached_property
    def _results(self) -> tuple[Term, ...]:
        interface = self._code.interface
        if self.function.traits.uses_threads:  # Its markers have no meanings to follow, so this is only the source.
            return self.function.results
        outputs = substitute(execute(self._code).outputs, {port.variable: port.value for port in interface.inputs})
        return substitute(
            interface.results, {port.variable: output for port, output in zip(interface.outputs, outputs, strict=True)}
        )

    @property
    def term(self) -> Term | tuple[Term, ...]:
        """Returns the chosen form: what the instructions mean, as a term of the function's parameters."""
        return self._results[0] if self._is_single else self._results

    def evaluate(self, /, *, vscale: int = 1, **values: Value) -> Value:
        """Runs the selected instructions on the parameters' values, and on `memory` if the function uses it."""
        names = [memory.name, *(parameter.variable.name for parameter in self.function.parameters)]
        if unknown := [name for name in values if name not in names]:
            raise EvaluationError(f"there is no parameter {unknown[0]}: the parameters are {', '.join(names[1:])}")
        _check_assumptions(self.function, values, vscale)
        results, scratch = self._results, {}
        if (address := self._result_address) is not None:
            passed = [*results, *(parameter.variable for parameter in self.function.parameters)]
            scratch = dict.fromkeys(range(_SCRATCH, _SCRATCH + sum(2 * each.type.size * vscale for each in passed)), 0)
            results = substitute(results, {address: const(_SCRATCH, ptr)})
            values = {**values, memory.name: {**values.get(memory.name, {}), **scratch}}
        found = [
            pmap({at: byte for at, byte in value.items() if at not in scratch}) if result.type is mem else value
            for result, value in zip(results, evaluate(results, vscale=vscale, **values), strict=True)
        ]
        return found[0] if self._is_single else tuple(found)

    def explain(self) -> str:
        """Returns the rules that led here, what each instruction costs, and the runner-up."""
        return str(self.workbench.why())

    @cached_property
    def workbench(self) -> Workbench:
        """Answers to "why this code?", as data and as pictures."""
        from .workbench import Workbench

        return Workbench(self._request)

    def _repr_html_(self) -> str:
        from .workbench.page import program_html

        return program_html(self.target, self.instructions, self.cost, self._results)

    def _for_the_input(self) -> Code:
        """Returns the code as it answers the user's function.

        A proof must cover the step to a form that is itself unproved.
        """
        unproved = [change for change in self._request.changes if change.name in UNPROVED_FORMS]
        if not unproved:
            return self._code
        given = replace(self.function, results=unproved[0].before)
        return replace(self._code, interface=self.target.convention.interface(given))

    def verify(self, *, seconds: float = 10, text: bool = False) -> Verdict:
        """Tries to prove that the allocated instructions compute the source, given what each instruction means.

        With `text`, it also reads back the printed assembly, and tries to prove that it does what the instructions do.
        """
        if self.function.traits.uses_threads:
            return Verdict("unknown", "it uses a GPU's threads or address spaces, which proofs do not model")
        if _flushes(self.function, self.target):
            return Verdict("unknown", "the function flushes denormals, and proofs keep them")
        estimated = (term.op for term in walk(self.function.results) if term.op in self.target.undefined_behaviour)
        unordered = {term.attrs[0].name for term in walk(self._source) if term.attrs[:1] == (fadd_in_any_order,)}
        if inexact := sorted({each.name for each in estimated if each in INEXACT} | unordered):
            return Verdict("approximate", f"{', '.join(inexact)} need only come close, so there is nothing to prove")
        code = self._for_the_input()
        if not text:
            from .verify.selection import verify  # The checkers are slow to load, and selection needs neither.

            return verify(self._source, code, seconds)
        from .verify.printed import verify_with_text

        return verify_with_text(self._source, code, self.assembly(), seconds)

    def __repr__(self) -> str:
        lines = (f"  {line}  (invariant)" if line.is_invariant else f"  {line}" for line in self.instructions)
        return "\n".join([f"<program for {self.target.name}: {self.cost}>", *lines])

    def definition(self, name: str | None = None) -> str:
        """Returns the function alone, to go in a file with others."""
        return self._definition if name in (None, self.function.name) else self._code.function(str(name))

    def assembly(self, name: str | None = None) -> str:
        """Returns a whole file that defines the function, under the platform's calling convention."""
        variables = filter(None, map(self.target.convention.variable, self.function.globals))
        return self.target.convention.file([*variables, self.definition(name)], self.function.traits.protections)


class _Unpickled(Program):
    """A program's answers travel, and its code does not. Selection is deterministic, so that can be found again."""

    @cached_property
    def _result(self) -> Result:
        return run(self._request)

    @property
    def _code(self) -> Code:
        return self._result.code

    @property
    def _source(self) -> tuple[Term, ...]:
        return self._result.source


@collector_paused()
def optimize(
    term: Term | Sequence[Term] | Function,
    target: str | Target,
    *,
    objective: Objective = "throughput",
    effort: Effort = "normal",
    rules: RuleSet | None = None,
    assume: Assumption | Iterable[Assumption] = (),
    loop: bool = False,
    invariant: Term | str | Iterable[Term | str] = (),
) -> Program:
    """Selects instructions for a term, a tuple of terms, or a function.

    The code need only be right where each condition in `assume` holds. With `loop` it is the body of a loop: what needs
    only constants and the `invariant` parameters comes first, and costs nothing. The `rules` are by default
    eqsel's and those of installed packages.
    """
    for name, given, choices in (("objective", objective, Objective), ("effort", effort, Effort)):
        if given not in get_args(choices):
            raise EqselError(f"{name} is one of {', '.join(get_args(choices))}, not {given!r}")
    function = term if isinstance(term, Function) else Function.of(term)
    if assumptions := tuple(assume) if isinstance(assume, Iterable) else (assume,):
        function = replace(function, assumptions=(*function.assumptions, *assumptions))
    unchanging = _invariant(function, [invariant] if isinstance(invariant, Term | str) else list(invariant))
    if unchanging and not loop:
        raise EqselError("a parameter can be invariant only with loop=True")
    allowed = admitted(default_rules() if rules is None else rules if isinstance(rules, RuleSet) else RuleSet.of(rules))
    if changes := refining(function.results, allowed):
        function = replace(function, results=changes[-1].after, stand_ins=())
    if loop and function.traits.uses_threads:
        raise UnsupportedError("code for a GPU's threads cannot be the body of a loop")
    machine = find_target(target).for_function(function.traits)
    request = Request(function, machine, objective, effort, allowed, unchanging if loop else None, changes)
    if _flushes(function, request.target):  # The rules are proved with denormals kept.
        request = replace(request, rules=RuleSet.of())
    with using(process_memos()):
        request, result = _run_without_traps(request)
    return Program(request, result.code, result.source, len(function.results) == 1 and not isinstance(term, Sequence))
