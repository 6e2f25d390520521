"""The System V convention, as LLVM extends it to every type."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from eqsel.rules.legalise.widths import container
from eqsel.terms import Function, Parameter, Type, UnsupportedError, bf16, f16, f64, i1, i8, i64, i128, mem
from eqsel.terms.function import Extension, Traits, Variable
from eqsel.terms.types import Kind, power_of_two_above

from .. import elf
from ..convention import (
    Carrier,
    ExtraRegisters,
    Frame,
    Interface,
    check_floats,
    connect,
    returned_in_memory,
    uses_of,
    without_open_parts,
)
from ..machine_code import MachineInstruction, Token, Use, machine_code
from ..operands import Data, Location, OperandClass, Register, Slot
from ..unwinding import Unwinding
from .encodings import has_evex_encoding
from .features import Cpu, llvm_names
from .registers import GENERAL, GPR, MASK, SIGN32, VEC, VECTOR, VIEWS, ZERO32, is_general, pointer, register_bits

_ARGUMENTS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
_RESULTS = ("rax", "rdx", "rcx")
_BASELINE = ("sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt")
_SCALAR_FEATURES = {"popcnt", "bmi", "bmi2", "lzcnt", "movbe"}
_PAGE = 4096
_UNWINDING = Unwinding(stack_pointer=7)
_UPPER_VECTORS = ExtraRegisters(tuple(Register(VECTOR, str(number)) for number in range(16, 32)), has_evex_encoding)


def _scalar_parts(type_: Type) -> list[Type]:
    if type_.kind is Kind.POINTER:
        return [i64]
    return [i64, i64] if type_.bits > 64 else [container(type_)]


def _parts(cpu: Cpu, type_: Type) -> list[Type]:
    """Returns the registers that LLVM's type legalisation gives a value."""
    element, lanes = i64 if type_.kind is Kind.POINTER else type_.element, type_.lanes
    if type_.scalable:
        raise UnsupportedError(f"x86 has no scalable vectors, such as {type_}")
    one_by_one, whole = _scalar_parts(element) * type_.count, power_of_two_above(type_.count)
    if lanes <= 1 or element.bits > 64:
        return one_by_one
    if element is i1 or element is not container(element):  # Its lanes are widened, to fill a register.
        promoted = i8.with_bits(max(128 // whole, container(element).bits, 8)).with_lanes(lanes)
        return [promoted] if lanes == whole and cpu.holds(promoted) else one_by_one
    if lanes != whole and element is not f16 and element is not bf16 and not cpu.fills(element.with_lanes(whole)):
        return one_by_one
    most = min(lanes, cpu.vector_bits // element.bits)
    if lanes != whole and lanes > most:
        raise UnsupportedError(f"passing {type_} on x86 is not supported")
    return [element.with_lanes(most)] * (lanes // most)


def _argument_form(part: Type, extension: Extension) -> OperandClass:
    if not is_general(part):
        return VEC
    return GPR if extension is None or part.bits >= 32 else ZERO32 if extension == "zeroext" else SIGN32


def _arguments(cpu: Cpu, parameters: Sequence[Parameter]) -> Iterator[list[Carrier]]:
    general, vector, offset = list(_ARGUMENTS), list(VECTOR.registers[:8]), 0
    for parameter in parameters:
        type_ = parameter.variable.type
        carriers: list[Carrier] = []
        parts = _parts(cpu, type_)
        in_one_place = type_ is i128  # It is never half in a register, though other long integers may be.
        for index, part in enumerate(parts):
            free = general if is_general(part) else vector
            follows_to_stack = in_one_place and index and isinstance(carriers[0].location, Slot)
            if len(free) >= (len(parts) - index if in_one_place else 1) and not follows_to_stack:
                location: Location = Register(GENERAL if free is general else VECTOR, free.pop(0))
            else:
                size = register_bits(part) // 8 if part.lanes else 8
                offset += -offset % (16 if in_one_place and not index else size)
                location, offset = Slot("argument", offset), offset + size
            carriers.append(Carrier(part, _argument_form(part, None if type_.lanes else parameter.extension), location))
        yield carriers


def _results(cpu: Cpu, function: Function) -> list[list[Carrier]] | None:
    """Returns None if they do not all fit the registers."""
    general, vector, groups = list(_RESULTS), list(VECTOR.registers[:4]), []
    on_x87 = [Slot("x87", 0), Slot("x87", 8)]  # These are the top of its stack, and the next.
    for result in (each for each in function.results if each.type is not mem):
        carriers = []
        for part in _parts(cpu, result.type):
            free = general if is_general(part) else vector
            if part.is_float and not part.lanes and part.bits > 16 and len(vector) <= 2:
                if not on_x87:
                    return None
                carriers.append(Carrier(part, VEC, on_x87.pop(0)))
                continue
            if not free:
                return None
            register = Register(GENERAL if free is general else VECTOR, free.pop(0))
            carriers.append(
                Carrier(i8 if part is i1 and function.extension else part, GPR if free is general else VEC, register)
            )
        groups.append(carriers)
    return groups


def _pushed(frame: Frame) -> Sequence[str]:
    names = [register.name for register in frame.saved]
    return ["rbp", *names] if frame.traits.frame_pointer == "all" else names


def _reserved(traits: Traits) -> list[str]:
    names = [name for name in GENERAL.registers if f"+reserve-{name}" in traits.features]
    return [*names, "rbp"] if traits.frame_pointer in ("all", "non-leaf", "reserved") else names


def _address(slot: Slot, frame: Frame) -> str:
    if slot.area == "x87":  # It waits in the red zone until the function leaves.
        return f"[rsp - {16 - slot.offset}]"
    above = frame.spill_bytes + 8 * len(_pushed(frame)) + 8 if slot.area == "argument" else 0
    return f"[rsp + {above + slot.offset}]"


def _uses_red_zone(line: MachineInstruction) -> bool:
    """A guarded access also does, as it chooses the stack pointer for an address and then goes below it."""
    is_below = any("rsp" in operand.tokens and "-" in operand.tokens for operand in line.operands)
    return is_below or (line.opcode.startswith("cmov") and line.names("rsp"))


def _check(cpu: Cpu, frame: Frame, code: Sequence[MachineInstruction]) -> None:
    traits = frame.traits
    features = {*_BASELINE, *(name for feature in cpu.features for name in llvm_names(feature))}
    check_floats(frame, code, GENERAL, features - _SCALAR_FEATURES)
    if missing := [name for name in sorted(features & _SCALAR_FEATURES) if f"-{name}" in traits.features]:
        raise UnsupportedError(f"it was built without {missing[0]}, which the target has")
    if not traits.has_red_zone and any(map(_uses_red_zone, code)):
        raise UnsupportedError("it was built with -mno-red-zone, and its code would use the red zone")
    widest = max((use.type.size for use in uses_of(frame.ports) if use.register.bank is VECTOR), default=0)
    needed = ("+avx512", "+avx10") if widest > 256 else ("+avx",)
    lacks_them = "+sse2" in traits.features and not any(feature.startswith(needed) for feature in traits.features)
    if widest > 128 and (lacks_them or widest > max(traits.widest_argument, 256)):
        raise UnsupportedError(f"it was built to pass a vector of {widest} bits in several registers")
    if {use.register.name for use in uses_of(frame.ports)} & set(_reserved(traits)):
        raise UnsupportedError("it reserves a register that holds an argument")


@dataclass(frozen=True)
class SystemV:
    cpu: Cpu

    def interface(self, function: Function) -> Interface:
        interface = self._interface(function)
        return replace(interface, extra=_UPPER_VECTORS) if "avx512" in self.cpu else interface

    def _interface(self, function: Function) -> Interface:
        if (results := _results(self.cpu, function)) is None:
            return returned_in_memory(function, self._interface)
        arguments = list(_arguments(self.cpu, function.parameters))
        reserved = frozenset(Register(GENERAL, name) for name in _reserved(function.traits))
        for address in (parameter.variable for parameter in function.parameters if parameter.is_result_address):
            returning = replace(function, results=(address, *function.results))
            interface = connect(returning, arguments, [[Carrier(i64, GPR, Register(GENERAL, "rax"))]])
            return replace(interface, function=function, results=interface.results[1:], reserved=reserved)
        return replace(without_open_parts(connect(function, arguments, results)), reserved=reserved)

    def move(self, type_: Type, to: Location, source: Location, frame: Frame) -> Sequence[MachineInstruction]:
        register = to if isinstance(to, Register) else source
        assert isinstance(register, Register)
        in_memory = isinstance(to, Slot) or isinstance(source, Slot)
        if register.bank is GENERAL:
            name, bits, view = "mov", 64, "64"
        elif register.bank is MASK:
            name, bits, view = "kmovq", 64, ""
        elif in_memory and not type_.lanes and type_.is_float:
            name, bits, view = "vmovq", 64, "x"
        else:
            # A mask's type does not tell how wide its lanes are, so the most that they could be moves.
            bits = min(register_bits(type_.with_bits(64) if type_.bits == 1 else type_), self.cpu.vector_bits)
            name, view = "vmovups" if in_memory else "vmovaps", VIEWS[bits]
        if "avx2" not in self.cpu:  # Such processors copy floats on the shuffle port alone, and integers on any.
            name = name.removeprefix("v").replace("movaps", "movdqa")

        def operand(place: Location) -> Token:
            return f"{pointer(bits)} {_address(place, frame)}" if isinstance(place, Slot) else Use(place, type_, view)

        return machine_code(f"{name} $to, $source", to=operand(to), source=operand(source))

    def is_free(self, line: str) -> bool:
        return line in ("ret", "vzeroupper") or line.endswith(":")

    def enter(self, frame: Frame) -> Sequence[MachineInstruction]:
        lines, size = [], 8
        for name in _pushed(frame):
            size += 8
            lines += [f"push {name}", _UNWINDING.frame(size), f".cfi_offset {name}, {-size}"]
            if name == "rbp" and frame.traits.frame_pointer == "all":
                lines.append("mov rbp, rsp")
        left = frame.spill_bytes
        while left:
            step = min(left, _PAGE) if frame.traits.probes_stack else left
            left, size = left - step, size + step
            lines += [f"sub rsp, {step}", _UNWINDING.frame(size)]
            if frame.traits.probes_stack and frame.spill_bytes > _PAGE // 2:
                lines.append("mov qword ptr [rsp + 0], rax")
        return machine_code(*lines)

    def leave(self, frame: Frame) -> Sequence[MachineInstruction]:
        lines, pushed = [], _pushed(frame)
        for port in reversed(frame.results):
            if isinstance(port.location, Slot):
                lines.append(f"fld {pointer(port.variable.type.bits)} {_address(port.location, frame)}")
        if frame.spill_bytes:
            lines += [f"add rsp, {frame.spill_bytes}", _UNWINDING.frame(8 * len(pushed) + 8)]
        for at in reversed(range(len(pushed))):
            lines += [f"pop {pushed[at]}", _UNWINDING.frame(8 * at + 8)]
        return [*machine_code(*lines), frame.returning()]

    def label(self, name: str, index: int) -> str:
        return elf.label(name, index)

    def function(
        self,
        name: str,
        interface: Interface,
        frame: Frame,
        code: Sequence[MachineInstruction],
        pool: Mapping[str, Data],
    ) -> str:
        _check(self.cpu, frame, code)
        landing = ["endbr64"] if frame.traits.has_landing_pad else []
        # Only the body is in Intel syntax, where a function named rax or offset would be misread.
        return elf.function(name, interface.function, [".intel_syntax noprefix", *landing, *code, ".att_syntax"], pool)

    def variable(self, variable: Variable) -> str:
        return elf.variable(variable)

    def file(self, functions: Sequence[str], protections: Collection[str] = ()) -> str:
        return "\n".join([*functions, *elf.notes(0xC0000002, protections)])


def sample_lines(cpu: Cpu) -> Iterator[str]:
    """Yields what the convention may write, for the cost table."""
    convention, frame, slot = SystemV(cpu), Frame((Register(GENERAL, "rbx"),), 8), Slot("spill", 0)
    yield from (
        str(line) for line in (*convention.enter(frame), *convention.leave(frame)[:-1]) if not line.is_directive
    )
    yield "fld qword ptr [rsp - 8]"
    kinds = [(GENERAL, i64), (VECTOR, f64)]
    if "avx512" in cpu:
        kinds.append((MASK, i1))
    for bank, type_ in (*kinds, *((VECTOR, i8.with_lanes(bits // 8)) for bits in VIEWS if bits <= cpu.vector_bits)):
        first, second = (Register(bank, name) for name in bank.registers[:2])
        for to, source in ((first, second), (first, slot), (slot, first)):
            yield from map(str, convention.move(type_, to, source, frame))
