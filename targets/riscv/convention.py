"""The LP64D convention, with vectors in registers as LLVM passes them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby

from eqsel.rules.analysis.scalable import length
from eqsel.rules.legalise.widths import container
from eqsel.terms import Function, Type, UnsupportedError, f16, i64, load, mem, memory, ptr, store, var
from eqsel.terms.floating import bits_of
from eqsel.terms.function import Extension, Traits, Variable
from eqsel.terms.term import part_of, substitute
from eqsel.terms.types import Kind, power_of_two_above

from .. import elf
from ..convention import (
    Carrier,
    Frame,
    Interface,
    Port,
    check_floats,
    check_reserved,
    connect,
    returned_in_memory,
    without_open_parts,
)
from ..machine_code import MachineInstruction, Use, machine_code
from ..operands import MEMORY, Data, Location, OperandClass, Register, Slot
from ..unwinding import Unwinding
from .moves import copy
from .registers import FLOATING, FPR, GENERAL, GPR, SCRATCH, SECOND_SCRATCH, SIGN, VEC, VECTOR, ZERO, group_size, whole

_BY_REFERENCE = OperandClass("behind a pointer")
_ARGUMENTS = GENERAL.registers[:8], FLOATING.registers[:8]
_RESULTS = GENERAL.registers[:2], FLOATING.registers[:2]
_FAST = (*GENERAL.registers[:8], "t3", "t4"), FLOATING.registers[:20]  # LLVM goes on to the two scratch registers.
_NUMBERED = ("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", *GENERAL.registers[:8])
_NUMBERED += (*(f"s{number}" for number in range(2, 12)), "t3", "t4", "t5", "t6")
_UNWINDING = Unwinding(stack_pointer=2, vector_length=7202)
_LANDING_PAD = "auipc zero, 0"  # This is `lpad 0`.
_PROBING = (
    f"sub {SCRATCH}, sp, {SCRATCH}; mv {SECOND_SCRATCH}, sp",
    f"3:; addi {SECOND_SCRATCH}, {SECOND_SCRATCH}, -2048; maxu {SECOND_SCRATCH}, {SECOND_SCRATCH}, {SCRATCH}",
    f"sd zero, 0({SECOND_SCRATCH}); bne {SECOND_SCRATCH}, {SCRATCH}, 3b; mv sp, {SCRATCH}",
)
"""Touches each page of a frame whose size is in the scratch register, and then moves the stack pointer past it."""


class _NoRoomError(Exception):
    """A value does not fit the registers that are left."""


def _parts(type_: Type, holds: Callable[[Type], bool]) -> list[Type]:
    element = i64 if type_.kind is Kind.POINTER else type_.element
    if not type_.lanes:
        return [i64, i64] if element.bits > 64 else [container(element)]
    is_half = element.is_float and element.bits == 16
    if is_half and type_.lanes > 1 and not (type_.scalable or holds(element.with_lanes(1))):
        return [i64] * type_.lanes
    lanes = power_of_two_above(type_.lanes)
    shorter = (lanes >> power for power in range(12))
    most = next((each for each in shorter if each and holds(element.with_lanes(each, type_.scalable))), 0)
    if not most or (lanes != type_.lanes and not holds(element.with_lanes(type_.lanes, type_.scalable))):
        raise UnsupportedError(f"passing {type_} is not supported")
    return [element.with_lanes(min(most, type_.lanes), type_.scalable)] * (lanes // most)


class _Places:
    """Deals out the registers, and then the stack, in order."""

    def __init__(
        self, general: Sequence[str], floating: Sequence[str], holds: Callable[[Type], bool], *, has_stack: bool
    ) -> None:
        self._holds = holds
        self._general, self._floating = list(general), list(floating)
        self._vectors, self._has_mask_register = set(range(8, 24)), True
        self._offset, self._has_stack = 0, has_stack

    def _vector(self, part: Type) -> Register | None:
        if part.bits == 1 and self._has_mask_register:
            self._has_mask_register = False
            return Register(VECTOR, "0")
        for first in range(8, 24, size := group_size(part)):
            if self._vectors.issuperset(group := range(first, first + size)):
                self._vectors.difference_update(group)
                return Register(VECTOR, str(first))
        return None

    def _word(self, align: int) -> Location:
        if self._general:
            return Register(GENERAL, self._general.pop(0))
        if not self._has_stack:
            raise _NoRoomError
        self._offset += -self._offset % align + 8
        return Slot("argument", self._offset - 8)

    def carriers(self, type_: Type, extension: Extension) -> Iterator[Carrier]:
        for index, part in enumerate(parts := _parts(type_, self._holds)):
            if part.lanes and (register := self._vector(part)):
                yield Carrier(part, VEC, register)
            elif part.lanes or len(parts) > 2:
                if not (self._has_stack and self._general):
                    raise _NoRoomError
                pointer = self._word(8)  # It points to this part and the rest.
                if part.lanes:
                    for _ in parts[index + 1 :]:
                        self._word(8)  # LLVM gives each further vector a place too, and leaves it unused.
                yield from (Carrier(each, _BY_REFERENCE, pointer) for each in parts[index:])
                return
            elif part.is_float and self._floating:
                yield Carrier(part, FPR, Register(FLOATING, self._floating.pop(0)))
            else:
                form = GPR if extension is None else whole(part, ZERO if extension == "zeroext" else SIGN)
                yield Carrier(part.with_bits(part.bits), form, self._word(16 if len(parts) == 2 and not index else 8))


def _through_pointers(interface: Interface) -> Interface:
    """Loads the arguments that come by reference. To evaluate the code, they are first stored at a hidden address."""
    hidden = part_of(var("result", mem), "address", ptr)
    ports = [port for port in interface.inputs if port.form is not _BY_REFERENCE and port.variable is not memory]
    state, loads, used = memory, {}, sum(result.type.size for result in interface.function.results)
    referenced = [port for port in interface.inputs if port.form is _BY_REFERENCE]
    for location, group in groupby(referenced, lambda each: each.location):
        parts = list(group)
        pointer, start = part_of(parts[0].variable, "pointer", i64), bits_of(hidden) + length(used + 1)
        used += sum(each.variable.type.size for each in parts)
        ports.append(Port(pointer, start, GPR, location))
        for index, part in enumerate(parts):
            type_ = part.variable.type
            size = index * type_.size // 8
            distance = length(size) if type_.scalable and size else size
            loads[part.variable] = load(memory, pointer + distance, type_, align=max(type_.bits // 8, 1))
            state = store(state, start + distance, part.value)
    inputs = (*ports, Port(memory, state, MEMORY, None))
    arguments = substitute(interface.arguments, loads)
    return replace(interface, inputs=inputs, arguments=arguments, result_address=hidden) if loads else interface


def _has_vector_spills(frame: Frame) -> bool:
    return frame.spill_bytes > 0 and any(register.bank is VECTOR for register in frame.registers)


def _spills(distance: int, frame: Frame) -> list[str]:
    """Puts a distance in the spill area into the scratch register. With vectors there, each 8 stands for one
    register.
    """
    if not distance or not _has_vector_spills(frame):
        return [f"li {SCRATCH}, {distance}"]
    registers, read = distance // 8, f"csrr {SCRATCH}, vlenb"
    if registers.bit_count() == 1:
        return [read, f"slli {SCRATCH}, {SCRATCH}, {registers.bit_length() - 1}"] if registers > 1 else [read]
    return [read, f"li {SECOND_SCRATCH}, {registers}", f"mul {SCRATCH}, {SCRATCH}, {SECOND_SCRATCH}"]


def _saved(frame: Frame) -> list[str]:
    """Lists the saved registers from the top down. With a frame pointer, the first two are the frame's record."""
    names = [register.name for register in frame.saved]
    return ["ra", "s0", *names] if frame.traits.frame_pointer == "all" else names


def _saved_bytes(frame: Frame) -> int:
    return 8 * (len(_saved(frame)) + len(_saved(frame)) % 2)


def _reserved(traits: Traits) -> list[str]:
    return [name for number, name in enumerate(_NUMBERED) if f"+reserve-x{number}" in traits.features]


def _spill_bytes(frame: Frame) -> int:
    return frame.spill_bytes + -frame.spill_bytes % 16


def _address(slot: Slot, frame: Frame) -> tuple[list[str], str]:
    """Returns the lines that reach a slot, and the operand for it."""
    distance, beyond = (
        (_spill_bytes(frame), _saved_bytes(frame) + slot.offset) if slot.area == "argument" else (slot.offset, 0)
    )
    if not _has_vector_spills(frame) and distance + beyond < 2048:
        return [], f"{distance + beyond}(sp)"
    if beyond >= 2048:
        raise UnsupportedError("the arguments take too much of the stack")
    return [*_spills(distance, frame), f"add {SCRATCH}, {SCRATCH}, sp"], f"{beyond}({SCRATCH})"


@dataclass(frozen=True)
class LP64D:
    holds: Callable[[Type], bool]
    extensions: Sequence[str]

    def interface(self, function: Function) -> Interface:
        reserved = _reserved(function.traits)
        if function.traits.frame_pointer in ("all", "non-leaf", "reserved"):
            reserved.append("s0")
        return replace(self._interface(function), reserved=frozenset(Register(GENERAL, name) for name in reserved))

    def _interface(self, function: Function) -> Interface:
        is_fast = function.traits.is_fastcc
        try:
            places = _Places(*(_FAST if is_fast else _RESULTS), self.holds, has_stack=False)
            types = [result.type for result in function.results if result.type is not mem]
            results = [list(places.carriers(type_, function.extension)) for type_ in types]
        except _NoRoomError:
            results = None
        if is_fast:
            return self._fast_interface(function, results)
        # However many registers are free, only the first two parts may be scalars.
        if results is None or any(not part.type.lanes for part in [*chain.from_iterable(results)][2:]):
            return returned_in_memory(function, self._interface)
        try:
            places = _Places(*_ARGUMENTS, self.holds, has_stack=True)
            parameters = [list(places.carriers(each.variable.type, each.extension)) for each in function.parameters]
        except _NoRoomError:
            raise UnsupportedError(
                "passing vectors on the stack, once v8 to v23 and a0 to a7 are taken, is not supported"
            ) from None
        return without_open_parts(_through_pointers(connect(function, parameters, results)))

    def _fast_interface(self, function: Function, results: list[list[Carrier]] | None) -> Interface:
        """`fastcc` has more registers. Its other ways of passing a value are refused."""
        places = _Places(*_FAST, self.holds, has_stack=False)
        values = [*(parameter.variable for parameter in function.parameters), *function.results]
        with suppress(_NoRoomError):
            parameters = [list(places.carriers(each.variable.type, each.extension)) for each in function.parameters]
            floats = sum(value.type.is_float and not value.type.lanes for value in values)
            has_halves = any(value.type.element is f16 for value in values)
            if results is not None and floats <= len(_FAST[1]) and not has_halves:
                return connect(function, parameters, results)
        raise UnsupportedError("fastcc is supported on RISC-V only if every value fits a register, and none is a half")

    def move(self, type_: Type, to: Location, source: Location, frame: Frame) -> Sequence[MachineInstruction]:
        if isinstance(to, Register) and isinstance(source, Register):
            scalar = "mv $a, $b" if to.bank is GENERAL else "fmv.d $a, $b"
            syntax = copy("$a", "$b", type_) if to.bank is VECTOR else scalar
            return machine_code(syntax, a=Use(to, type_), b=Use(source, type_))
        verb, register, slot = ("l", to, source) if isinstance(to, Register) else ("s", source, to)
        assert isinstance(register, Register) and isinstance(slot, Slot)
        lines, address = _address(slot, frame)
        if register.bank is VECTOR:
            return machine_code(*lines, f"v{verb}{group_size(type_)}r.v $a, ({SCRATCH})", a=Use(register, type_))
        opcode = f"f{verb}d" if register.bank is FLOATING else f"{verb}d"
        return machine_code(*lines, f"{opcode} $a, {address}", a=Use(register, type_))

    def is_free(self, line: str) -> bool:
        return line == "ret" or line.endswith(":")

    def enter(self, frame: Frame) -> Sequence[MachineInstruction]:
        lines, size, spills = [], _saved_bytes(frame), _spill_bytes(frame)
        if size:
            lines += [f"addi sp, sp, {-size}", _UNWINDING.frame(size)]
        for at, name in enumerate(_saved(frame), 1):
            opcode = "fsd" if name in FLOATING.registers else "sd"
            lines += [f"{opcode} {name}, {size - 8 * at}(sp)", f".cfi_offset {name}, {-8 * at}"]
        if frame.traits.frame_pointer == "all":
            lines.append(f"addi s0, sp, {size}")
        if spills:
            is_scalable = _has_vector_spills(frame)
            probes = frame.traits.probes_stack and (is_scalable or spills > 2048)
            lines += [*_spills(spills, frame), *(_PROBING if probes else [f"sub sp, sp, {SCRATCH}"])]
            lines.append(_UNWINDING.frame(size, spills // 8) if is_scalable else _UNWINDING.frame(size + spills))
        return machine_code(*lines)

    def leave(self, frame: Frame) -> Sequence[MachineInstruction]:
        lines, size = [], _saved_bytes(frame)
        if frame.spill_bytes:
            lines += [*_spills(_spill_bytes(frame), frame), f"add sp, sp, {SCRATCH}", _UNWINDING.frame(size)]
        for at, name in enumerate(_saved(frame), 1):
            if name != "ra":  # The return address never left its register.
                lines.append(f"{'fld' if name in FLOATING.registers else 'ld'} {name}, {size - 8 * at}(sp)")
            lines.append(f".cfi_restore {name}")
        if size:
            lines += [f"addi sp, sp, {size}", _UNWINDING.frame(0)]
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
        traits = frame.traits
        check_floats(frame, code, GENERAL)
        check_reserved(code, [register for register in _reserved(traits) if register not in ("zero", "ra", "sp")])
        vectors = [port.variable.type for port in frame.ports if port.variable.type.lanes]
        # Longer registers make for smaller groups, and without the extension a vector travels as scalars.
        is_longer = traits.vscales[0] > 2 or "+zvl256b" in traits.features
        if any(not vector.scalable for vector in vectors) and (is_longer or "-zve32x" in traits.features):
            raise UnsupportedError("it was built for other vector registers, and so to pass its vectors in another way")
        lines = [_LANDING_PAD, *code] if traits.has_landing_pad else code
        # Without this mark, the dynamic linker's resolver is free to overwrite the vector arguments.
        names = elf.names_of(name, interface.function) if vectors else []
        marks = "".join(f"\t.variant_cc {elf.symbol(known)}\n" for known in names)
        return marks + elf.function(name, interface.function, lines, pool, align=4)

    def variable(self, variable: Variable) -> str:
        return elf.variable(variable)

    def file(self, functions: Sequence[str], protections: Collection[str] = ()) -> str:
        architecture = "_".join(("rv64gcv_zba_zbb_zbs", *self.extensions))
        return "\n".join([f'\t.attribute arch, "{architecture}"', *functions, *elf.notes(0xC0000000, protections)])
