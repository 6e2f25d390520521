"""What eqsel did with a module, and why it left the rest."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ..ir.instruction import Instruction
from ..ir.module import Module

if TYPE_CHECKING:  # The targets are slow to load, and most modules need none.
    from ..llvm_baseline.listing import Load


class Row(NamedTuple):
    """One replacement. Its costs are for an iteration of a vectorised loop, or else for the region or its block."""

    function: str
    block: str
    in_loop: bool
    regions: int
    instructions: int  # Each region had this many instructions of IR.
    values: Sequence[str]  # The regions computed these values.
    llvm: "Load"
    eqsel: "Load"
    source: str = ""  # This is `file:line`, if the module has debug information.
    how: str = "selected"


class Refusal(NamedTuple):
    function: str
    block: str
    source: str
    reason: str


def _file_of(module: Module, scope: str) -> tuple[str, str]:
    file = module.node(module.node(scope).get("file", ""))
    return file.get("directory", "")[1:-1], file.get("filename", "")[1:-1]


def source_of(module: Module, instruction: Instruction) -> str:
    """Returns `file:line` for a loop's back edge or any instruction, or nothing without debug information."""
    nodes = [*module.node(instruction.attachment("!llvm.loop")).values(), instruction.attachment("!dbg")]
    location = next((fields for fields in map(module.node, nodes) if "scope" in fields), None)
    if location is None:
        return ""
    folder, name = _file_of(module, location["scope"])
    # clang splits an absolute path where it parts from the working folder, which is the one that the unit names.
    working = [_file_of(module, unit)[0] for unit in module.node("!llvm.dbg.cu").values()]
    return f"{name if folder in working else os.path.join(folder, name)}:{location['line']}"


@dataclass(frozen=True)
class Report:
    regions: int  # This many regions were considered.
    replacements: Sequence[Row]
    skipped: Mapping[str, str]  # These functions were left alone, each for its reason.
    loops_left: Sequence[Refusal] = ()

    def __str__(self) -> str:
        def place(entry: Row | Refusal) -> str:
            return f"{entry.source}: @{entry.function}" if entry.source else f"@{entry.function}, {entry.block}"

        lines = [f"replaced {sum(row.regions for row in self.replacements)} of {self.regions} regions"]
        for row in self.replacements:
            lines.append(f"{place(row)}: {row.how}: {row.llvm.cycles:g} -> {row.eqsel.cycles:g} cycles")
        lines += [f"{place(refusal)}: left the loop, as {refusal.reason}" for refusal in self.loops_left]
        lines += [f"left @{name} alone, as {reason}" for name, reason in self.skipped.items()]
        return "\n".join(lines)
