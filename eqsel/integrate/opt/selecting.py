"""Selects code for a region's terms, as lines of LLVM IR. Selections are cached by content.

The targets and the rules take long to load, and most source files never need them. So they are imported where used.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from eqsel.cache import Cache
from eqsel.terms import Function, Term, UnsupportedError, to_text

from ..ir.instruction import Instruction

if TYPE_CHECKING:
    from eqsel.targets import Target
    from eqsel.targets.costs import Usage

FAILED = "the selector failed"
"""A refusal starts with this if the selector crashed. Only that region is lost, and the launcher warns of it."""
_OWN, _INPUT = "own.", "%input."


class Selected(NamedTuple):
    """Selected code as lines of LLVM IR with inline assembly, and its machine instructions for costing."""

    lines: Sequence[str]
    results: Sequence[str]
    repeated: Sequence[str]  # Each run takes these machine instructions, and the copies that LLVM decides on.
    hoisted: Sequence[str]  # These machine instructions run once, before a loop.
    latency: float

    @property
    def spills(self) -> bool:
        return any("rsp" in line or "[sp" in line or "(sp)" in line for line in self.repeated)

    def usage(self, model: Target) -> Usage:
        from eqsel.targets.costs import total

        from ..llvm_baseline.listing import costed

        return total(costed(model.costs, line)[0] for line in self.repeated)

    def placed(self, arguments: Sequence[str], prefix: str) -> tuple[list[Instruction], list[str]]:
        """Returns the instructions for these arguments, with names that have the prefix, and their results."""
        names = {f"{_INPUT}{place}": argument for place, argument in enumerate(arguments)}
        names |= {f"%{_OWN}{number}": f"{prefix}{number}" for number in range(len(self.lines))}
        instructions = [Instruction.parse(line).renamed(names) for line in self.lines]
        return instructions, [names.get(result, result) for result in self.results]


def split_invariant(
    instructions: Iterable[Instruction], invariant: Iterable[str]
) -> tuple[list[Instruction], list[Instruction]]:
    """Returns what can go before a loop, and the rest. LLVM itself moves no assembly out of a branch."""
    known, before, inside = set(invariant), [], []
    for instruction in instructions:
        touches_memory = "asm" in instruction.tokens and not instruction.text.endswith("memory(none)")
        if known.issuperset(instruction.locals) and not touches_memory:
            known.add(instruction.name)
            before.append(instruction)
        else:
            inside.append(instruction)
    return before, inside


@dataclass(frozen=True)
class Selector:
    options: Mapping[str, Any] = field(default_factory=dict)  # The options are passed to `optimize`.
    cache: Cache | None = None  # The cache suits only eqsel's own rules and targets, as it knows only their source.
    map: Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]] = map  # This may use several processes.

    def __call__(self, function: Function, target: Target, invariant: Collection[Term] | None) -> Selected:
        """Selects code for a function, which is a loop's body if `invariant` is given, or raises UnsupportedError."""
        if self.cache is None:
            return self._selected(function, target, invariant)
        variables = [parameter.variable for parameter in function.parameters]
        places = None if invariant is None else [variable in invariant for variable in variables]
        described = [(variable.name, str(variable.type)) for variable in variables]
        key = self.cache.key(
            repr((target.name, self.options, described, places, function.assumptions)), to_text(*function.results)
        )
        if (cached := self.cache.get(key)) is not None:
            return Selected(*json.loads(cached))
        selected = self._selected(function, target, invariant)
        self.cache.put(key, json.dumps(selected).encode())
        return selected

    def _selected(self, function: Function, target: Target, invariant: Collection[Term] | None) -> Selected:
        from eqsel.extract.allocation import Placed
        from eqsel.targets.dialect import dialect_of

        from ..inline_asm import select
        from ..inline_asm.llvm import instructions
        from ..inline_asm.planning import plan

        try:
            program = select(function, target, loop=invariant is not None, invariant=invariant or (), **self.options)
        except (AssertionError, LookupError, RecursionError) as error:
            raise UnsupportedError(f"{FAILED} with {type(error).__name__}") from error
        code = program._code
        arguments = [f"{_INPUT}{place}" for place in range(len(function.parameters))]
        lines, results = instructions(plan(code), arguments, _OWN)
        repeated = [line.text for line in program.instructions if not line.is_invariant]
        if dialect_of(target).cuts == "always":
            steps = (step for step in code.steps[code.hoisted :] if isinstance(step, Placed))
            repeated = [line for step in steps for line in code.lines_of(step, lambda _: "")]
            repeated += [line.text for line in program.instructions if not line.is_invariant and "rsp" in line.text]
        if not repeated:
            raise UnsupportedError("nothing is left of it")
        hoisted = [line.text for line in program.instructions if line.is_invariant]
        return Selected(lines, results, repeated, hoisted, program.cost.latency)
