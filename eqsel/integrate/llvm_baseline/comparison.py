"""eqsel's code for a function, beside LLVM's."""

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

_LEAST_CYCLES = 0.25  # so that code of no instructions has a ratio
_ABOUT_THE_BUILD = re.compile(r' "(?!denormal)[^"]*"(="[^"]*")?| (optnone|noinline|optsize|minsize|ssp\w*)\b')


class Side(NamedTuple):
    instructions: Sequence[str]
    cost: Load


@dataclass(frozen=True)
class Comparison:
    function: str
    gain: float  # LLVM's cycles over eqsel's
    eqsel: Side
    llvm: Side
    estimated: Sequence[str]  # LLVM's instructions that the model lacks
    llvm_calls: bool  # so its cost is too low

    @staticmethod
    def of(function: str, ours: Side, theirs: Sequence[Line]) -> "Comparison":
        llvm = Side([each.text for each in theirs], _load(theirs))
        gain = round(max(llvm.cost.cycles, _LEAST_CYCLES) / max(ours.cost.cycles, _LEAST_CYCLES), 3)
        return Comparison(
            function, gain, ours, llvm, [each.text for each in theirs if each.is_estimated], calls(theirs)
        )

    def __str__(self) -> str:
        theirs = [each + " ~" * (each in self.estimated) for each in self.llvm.instructions]
        rows = [(f"eqsel: {self.eqsel.cost}", f"LLVM: {self.llvm.cost}{', and a call' * self.llvm_calls}")]
        rows += zip_longest(self.eqsel.instructions, theirs, fillvalue="")
        return "\n".join([f"@{self.function}: {self.gain:.2f}x", *columns(rows)])


def _load(lines: Sequence[Line]) -> Load:
    return Load.of(each.usage for each in lines)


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
    """For each function, the cheaper of `llc -O3` and `opt -O3 | llc -O3`."""
    dialect = dialect_of(target)
    assert target.toolchain
    builds = [each_compiled(module, target.toolchain, names, optimises=each) for each in (False, True)]
    for results in zip(*(each.values() for each in builds), strict=True):
        paths = [longest_path(blocks(dialect, each)) for each in results if isinstance(each, str)]
        best = min(paths, key=lambda lines: (calls(lines), *reversed(_load(lines))), default=None)
        yield UnsupportedError(results[0]) if best is None else best
