"""The convention of kernels, and of device functions that use threads, and the last pass over their code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import cast

from eqsel.terms import Function, Parameter, UnsupportedError, in_range
from eqsel.terms.function import Traits
from eqsel.terms.llvm.layout import alignment, stride
from eqsel.terms.threads import Scope

from ..convention import Carrier, Interface
from ..machine_code import MachineInstruction, MachineOperand, machine_code
from ..operands import Register
from ..threads import END, GUARD, IDLE, ORDER, check_kernel
from .convention import LINKAGES, DeviceFunctions, identifier
from .peephole import peephole
from .registers import NAME, NAMES, PARAMETER, SYMBOL
from .threads import SCOPES


def _ranges(most_threads: int) -> dict[str, tuple[int, int]]:
    """Returns the least and the greatest value of each special register."""
    blocks = {"x": (1 << 31) - 1, "y": 65535, "z": 65535}
    ranges = {"%laneid": (0, 31)}
    for axis, threads in {"x": most_threads, "y": most_threads, "z": min(most_threads, 64)}.items():
        ranges |= {f"%tid.{axis}": (0, threads - 1), f"%ntid.{axis}": (1, threads)}
        ranges |= {f"%ctaid.{axis}": (0, blocks[axis] - 1), f"%nctaid.{axis}": (1, blocks[axis])}
    return ranges


def _kernel_parameter(name: str, parameter: Parameter) -> str:
    """Declares a kernel's parameter, which takes only its own bytes, unlike a device function's."""
    type_, struct = parameter.variable.type, parameter.storage
    if struct:
        return f".param .align {struct.symbol.alignment} .b8 {name}[{max(struct.size, 1)}]"
    if type_.lanes or type_.bits > 64:
        if type_.bits < 8:
            raise UnsupportedError(f"a kernel's parameter cannot be {type_}")
        return f".param .align {alignment(type_)} .b8 {name}[{stride(type_)}]"
    return f".param .u{8 * stride(type_)} {name}"


@dataclass(frozen=True)
class ThreadFunctions(DeviceFunctions):
    def interface(self, function: Function) -> Interface:
        launch = function.traits.launch
        if launch:
            check_kernel(function)
        ranges = _ranges(launch.most_threads if launch else 1024)
        specials = (parameter for parameter in function.parameters if parameter.special)
        known = [in_range(parameter.variable, *ranges[parameter.special]) for parameter in specials]
        return super().interface(replace(function, assumptions=(*function.assumptions, *known)))

    def _argument(self, function: Function, index: int) -> list[Carrier]:
        parameter = function.parameters[index]
        type_, storage = parameter.variable.type, parameter.storage
        if parameter.special:
            return [Carrier(type_, NAME, Register(NAMES, parameter.special))]
        if storage:
            name = f"param_{index}" if storage.space == "parameter" else identifier(storage)
            return [Carrier(type_, SYMBOL, Register(NAMES, name))]
        carriers = super()._argument(function, index)
        return [carrier._replace(form=PARAMETER) for carrier in carriers] if function.traits.launch else carriers

    def _header(self, name: str, function: Function) -> list[str]:
        passed = tuple(parameter for parameter in function.parameters if parameter.is_passed)
        if launch := function.traits.launch:
            parameters = ", ".join(_kernel_parameter(f"param_{at}", parameter) for at, parameter in enumerate(passed))
            lines = [f"{LINKAGES[function.symbol.linkage]}.entry {name}({parameters})"]
            lines += [*(f".{directive} {numbers}" for directive, numbers in launch.directives), "{"]
        else:
            lines = super()._header(name, function)
        for storage in (parameter.storage for parameter in function.parameters):
            if storage and storage.space == "private":
                size = storage.size or 1
                lines.append(f"\t.local .align {storage.symbol.alignment} .b8 {identifier(storage)}[{size}];")
        return lines


def _defines(lines: Sequence[MachineInstruction], operand: MachineOperand) -> bool:
    registers = {use.register for use in operand.uses}
    return any(use.register in registers for line in lines for first in line.operands[:1] for use in first.uses)


def _with_selects_as_moves(code: Sequence[MachineInstruction]) -> list[MachineInstruction]:
    """A select of what a guard has just computed becomes a move inside the guard, which ptxas removes."""
    lines, starts = list[MachineInstruction](), list[int]()
    start = end = 0  # The guard that has just ended lies between these places, if they differ.
    for line in code:
        if line.opcode.startswith("selp") and start < end and line.operands[3].uses == lines[start].uses:
            (result, *arms, test), (condition,) = line.operands, lines[start].operands
            inside, outside = arms[::-1] if "!" in condition.tokens else arms
            is_in_time = not _defines(lines[start:], outside) and not _defines(lines[end:], inside)
            is_new = not _defines(lines, result) and not _defines(lines[start + 1 :], test)
            if _defines(lines[start:end], inside) and is_in_time and is_new:
                move = line.opcode.replace("selp", "mov")
                lines.insert(end, MachineInstruction(move, (result, inside)))
                lines.insert(start, MachineInstruction(move, (result, outside)))
                start, end = start + 1, end + 2
                continue
        if line.opcode == GUARD:
            starts.append(len(lines))
            start = end = 0
        elif line.opcode == END:
            start, end = starts.pop(), len(lines)
        lines.append(line)
    return lines


def _without_markers(code: Sequence[MachineInstruction]) -> Iterator[MachineInstruction]:
    """A guard is a branch past its end. ptxas turns a short one into predicates."""
    numbers, labels = count(), list[str]()
    for line in code:
        if line.opcode == GUARD:
            labels.append(f"$L{next(numbers)}")
            (condition,) = line.operands
            fails = f"@{condition.uses[0]}" if "!" in condition.tokens else f"@!{condition.uses[0]}"
            yield from machine_code(f"{fails} bra $label", label=labels[-1])
        elif line.opcode == END:
            yield MachineInstruction(f"{labels.pop()}:")
        elif line.opcode == ORDER:
            ordering, scope = (operand.text for operand in line.operands)
            strength = "sc" if ordering == "seq_cst" else "acq_rel"
            if scope != "thread":
                yield MachineInstruction(f"fence.{strength}.{SCOPES[cast(Scope, scope)]}")
        elif line.opcode != IDLE:
            yield line


def finish(code: Sequence[MachineInstruction], traits: Traits) -> list[MachineInstruction]:
    return list(_without_markers(_with_selects_as_moves(peephole(code, traits))))
