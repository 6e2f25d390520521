"""Sets eqsel's code for a function beside LLVM's, with what each costs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from eqsel.targets import Target
from eqsel.targets.dialect import dialect_of
from eqsel.terms import UnsupportedError
from eqsel.workbench.tables import columns

from ..ir.module import Module
from .backend import each_compiled
from .listing import Line, Load, blocks, calls, longest_path

_LEAST_CYCLES = 0.25  # Code with no instructions counts as this, so that it has a ratio.
# These attributes name a processor or limit optimisation. Those about denormals change results, so they stay.
_ABOUT_THE_BUILD = re.compile(r' "(?!denormal)[^"]*"(="[^"]*")?| (optnone|noinline|optsize|minsize|ssp\w*)\b')


class Side(NamedTuple):
    instructions: Sequence[str]
    cost: Load


@dataclass(frozen=True)
class Comparison:
    function: str
    gain: float  # This is LLVM's cycles over eqsel's.
    eqsel: Side
    llvm: Side
    estimated: Sequence[str]  # The model lacks these instructions of LLVM's.
    llvm_calls: bool  # LLVM's code calls a function, whose cost is not counted.

    @staticmethod
    def of(function: str, ours: Side, theirs: Sequence[Line]) -> "Comparison":
        llvm = Side([line.text for line in theirs], _cost(theirs))
        gain = max(llvm.cost.cycles, _LEAST_CYCLES) / max(ours.cost.cycles, _LEAST_CYCLES)
        estimated = [line.text for line in theirs if line.is_estimated]
        return Comparison(function, round(gain, 3), ours, llvm, estimated, calls(theirs))

    def __str__(self) -> str:
        theirs = [f"{text} ~" if text in self.estimated else text for text in self.llvm.instructions]
        their_cost = f"{self.llvm.cost}, and a call" if self.llvm_calls else str(self.llvm.cost)
        rows = [(f"eqsel: {self.eqsel.cost}", f"LLVM: {their_cost}")]
        rows += zip_longest(self.eqsel.instructions, theirs, fillvalue="")
        return "\n".join([f"@{self.function}: {self.gain:.2f}x", *columns(rows)])


def _cost(lines: Sequence[Line]) -> Load:
    return Load.of(line.usage for line in lines)


def _rank(lines: Sequence[Line]) -> tuple[bool, float, float]:
    """Code without a call comes first, since a call's cost is not known. Then cycles decide, and then operations."""
    cost = _cost(lines)
    return calls(lines), cost.cycles, cost.ops


def for_target(text: str, target: Target) -> Module:
    """Drops what the module says of its processor and of how it was to be built."""
    assert target.toolchain
    module = Module.parse(text)
    tuning = f' "tune-cpu"="{target.toolchain.tuning}"' if target.toolchain.tuning else ""
    return module.changed(
        function.with_attributes(_ABOUT_THE_BUILD.sub("", " " + module.attributes(function)) + tuning)
        for function in module.definitions.values()
    )


def best_of_llvm(module: Module, target: Target, names: Sequence[str]) -> Iterator[list[Line] | UnsupportedError]:
    """Yields each function's cheaper code from `llc -O3` and `opt -O3 | llc -O3`, or the reason why both fail."""
    assert target.toolchain
    plain = each_compiled(module, target.toolchain, names)
    optimised = each_compiled(module, target.toolchain, names, optimises=True)
    for name in names:
        listings = [assembly for assembly in (plain[name], optimised[name]) if isinstance(assembly, str)]
        paths = [longest_path(blocks(dialect_of(target), assembly)) for assembly in listings]
        yield min(paths, key=_rank) if paths else UnsupportedError(plain[name])
