"""The System V convention, as LLVM extends it to every type."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from eqsel.rules.legalise.widths import container
from eqsel.terms import Function, Parameter, Type, UnsupportedError, bf16, f16, f64, i1, i8, i64, i128, mem
from eqsel.terms.function import Extension
from eqsel.terms.types import Kind, power_of_two_above

from .. import elf
from ..convention import Carrier, Frame, Interface, connect, returned_in_memory
from ..forms import Data, Form, Location, Register, Slot
from .features import Cpu
from .registers import (
    GENERAL,
    GPR,
    MASK,
    SIGN32,
    VEC,
    VECTOR,
    VIEWS,
    ZERO32,
    is_general,
    pointer,
    register_bits,
)

_ARGUMENTS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
_RESULTS = ("rax", "rdx", "rcx")


def _scalar_parts(type_: Type) -> list[Type]:
    if type_.kind is Kind.POINTER:
        return [i64]
    return [i64, i64] if type_.bits > 64 else [container(type_)]


def _parts(cpu: Cpu, type_: Type) -> list[Type]:
    """The registers that LLVM's type legalisation gives a value."""
    element, lanes = i64 if type_.kind is Kind.POINTER else type_.element, type_.lanes
    if type_.scalable:
        raise UnsupportedError(f"x86 has no scalable vectors, such as {type_}")
    one_by_one, whole = _scalar_parts(element) * type_.count, power_of_two_above(type_.count)
    if lanes <= 1 or element.bits > 64:
        return one_by_one
    if element is i1 or element is not container(element):  # its lanes are widened, to fill a register
        promoted = i8.with_bits(max(128 // whole, container(element).bits, 8)).with_lanes(lanes)
        return [promoted] if lanes == whole and cpu.holds(promoted) else one_by_one
    if lanes != whole and element is not f16 and element is not bf16 and not cpu.fills(element.with_lanes(whole)):
        return one_by_one
    most = min(lanes, cpu.vector_bits // element.bits)
    if lanes != whole and lanes > most:
        raise UnsupportedError(f"passing {type_} on x86 is not supported")
    return [element.with_lanes(most)] * (lanes // most)


def _argument_form(part: Type, extension: Extension) -> Form:
    if not is_general(part):
        return VEC
    return GPR if extension is None or part.bits >= 32 else ZERO32 if extension == "zeroext" else SIGN32


def _arguments(cpu: Cpu, parameters: Sequence[Parameter]) -> Iterator[list[Carrier]]:
    general, vector, offset = list(_ARGUMENTS), list(VECTOR.registers[:8]), 0
    for parameter in parameters:
        type_ = parameter.variable.type
        carriers: list[Carrier] = []
        parts = _parts(cpu, type_)
        in_one_place = type_ is i128  # it is never half in a register, though other long integers may be
        for index, part in enumerate(parts):
            free = general if is_general(part) else vector
            if len(free) >= (len(parts) - index if in_one_place else 1) and not (
                in_one_place and index and isinstance(carriers[0].location, Slot)
            ):
                location: Location = Register(GENERAL if free is general else VECTOR, free.pop(0))
            else:
                size = register_bits(part) // 8 if part.lanes else 8
                offset += -offset % (16 if in_one_place and not index else size)
                location, offset = Slot("argument", offset), offset + size
            carriers.append(Carrier(part, _argument_form(part, None if type_.lanes else parameter.extension), location))
        yield carriers


def _results(cpu: Cpu, function: Function) -> list[list[Carrier]] | None:
    """None if they do not all fit the registers."""
    general, vector, groups = list(_RESULTS), list(VECTOR.registers[:4]), []
    on_x87 = [Slot("x87", 0), Slot("x87", 8)]  # the top of its stack, and the next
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


@dataclass(frozen=True)
class SystemV:
    cpu: Cpu

    def interface(self, function: Function) -> Interface:
        if (results := _results(self.cpu, function)) is None:
            return returned_in_memory(function, self.interface)
        for address in (each.variable for each in function.parameters if each.is_result_address):
            returning = replace(function, results=(address, *function.results))
            interface = connect(
                returning,
                list(_arguments(self.cpu, function.parameters)),
                [[Carrier(i64, GPR, Register(GENERAL, "rax"))]],
            )
            return replace(interface, function=function, results=interface.results[1:])
        return connect(function, list(_arguments(self.cpu, function.parameters)), results)

    def _address(self, slot: Slot, frame: Frame) -> str:
        if slot.area == "x87":  # it waits in the red zone until the function leaves
            return f"[rsp - {16 - slot.offset}]"
        above = frame.spill_bytes + 8 * len(frame.saved) + 8 if slot.area == "argument" else 0
        return f"[rsp + {above + slot.offset}]"

    def move(self, type_: Type, to: Location, source: Location, frame: Frame) -> str:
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
        if "avx2" not in self.cpu:  # such processors copy floats on the shuffle port alone, and integers on any
            name = name.removeprefix("v").replace("movaps", "movdqa")

        def spelled(place: Location) -> str:
            if isinstance(place, Slot):
                return f"{pointer(bits)} {self._address(place, frame)}"
            return place.bank.spell(place.name, type_, view)

        return f"{name} {spelled(to)}, {spelled(source)}"

    def is_free(self, line: str) -> bool:
        return line == "ret"

    def enter(self, frame: Frame) -> Sequence[str]:
        return [
            *(f"push {each.name}" for each in frame.saved),
            *[f"sub rsp, {frame.spill_bytes}"] * bool(frame.spill_bytes),
        ]

    def leave(self, frame: Frame) -> Sequence[str]:
        slots = [(each.variable.type, each.location) for each in frame.ports if isinstance(each.location, Slot)]
        return [
            *(f"fld {pointer(t.bits)} {self._address(slot, frame)}" for t, slot in slots[::-1] if slot.area == "x87"),
            *[f"add rsp, {frame.spill_bytes}"] * bool(frame.spill_bytes),
            *(f"pop {each.name}" for each in reversed(frame.saved)),
            "ret",
        ]

    def label(self, name: str, index: int) -> str:
        return elf.label(name, index)

    def function(
        self, name: str, interface: Interface, frame: Frame, lines: Sequence[str], pool: Mapping[str, Data]
    ) -> str:
        # Dirty upper halves slow down the caller's SSE code.
        clears = any("ymm" in line or "zmm" in line for line in lines) and not any(
            port.variable.type.size > 128 for port in interface.outputs
        )
        # Only the body is in Intel syntax, where a function named rax or offset would be misread.
        body = [".intel_syntax noprefix", *lines[:-1], *["vzeroupper"] * clears, lines[-1], ".att_syntax"]
        return elf.function(name, interface.function.symbol.linkage, body, pool)

    def file(self, functions: Sequence[str]) -> str:
        return "\n".join([*functions, elf.NO_EXECUTABLE_STACK])


def sample_lines(cpu: Cpu) -> Iterator[str]:
    """What the convention may write, for the cost table."""
    convention, frame, slot = SystemV(cpu), Frame((Register(GENERAL, "rbx"),), 8), Slot("spill", 0)
    yield from (*convention.enter(frame), *convention.leave(frame)[:-1])
    yield "fld qword ptr [rsp - 8]"
    kinds = [(GENERAL, i64), (VECTOR, f64), *[(MASK, i1)] * ("avx512" in cpu)]
    for bank, type_ in (*kinds, *((VECTOR, i8.with_lanes(bits // 8)) for bits in VIEWS if bits <= cpu.vector_bits)):
        first, second = (Register(bank, name) for name in bank.registers[:2])
        for to, source in ((first, second), (first, slot), (slot, first)):
            yield convention.move(type_, to, source, frame)
