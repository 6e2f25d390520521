"""The LP64D convention, with vectors in registers as LLVM passes them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

from eqsel.rules.analysis.scalable import length
from eqsel.rules.legalise.widths import container
from eqsel.terms import Function, Type, UnsupportedError, i64, load, mem, memory, ptr, store, var
from eqsel.terms.floating import bits_of
from eqsel.terms.function import Extension
from eqsel.terms.term import part_of, substitute
from eqsel.terms.types import Kind, power_of_two_above

from .. import elf
from ..convention import Carrier, Frame, Interface, Port, connect, returned_in_memory
from ..forms import MEMORY, Data, Form, Location, Register, Slot
from .lengths import RESULTS
from .moves import copy
from .registers import (
    FLOATING,
    FPR,
    GENERAL,
    GPR,
    SCRATCH,
    SECOND_SCRATCH,
    SIGN,
    VEC,
    VECTOR,
    ZERO,
    group_size,
    whole,
)

_BY_REFERENCE = Form("behind a pointer")


class _NoRoomError(Exception):
    """A value does not fit the registers that are left."""


def _parts(type_: Type, holds: Callable[[Type], bool]) -> list[Type]:
    element = i64 if type_.kind is Kind.POINTER else type_.element
    if not type_.lanes:
        return [i64, i64] if element.bits > 64 else [container(element)]
    if (
        element.is_float
        and element.bits == 16
        and type_.lanes > 1
        and not (type_.scalable or holds(element.with_lanes(1)))
    ):
        return [i64] * type_.lanes
    lanes = power_of_two_above(type_.lanes)
    most = next(
        (
            each
            for each in (lanes >> power for power in range(12))
            if each and holds(element.with_lanes(each, type_.scalable))
        ),
        0,
    )
    if not most or (lanes != type_.lanes and not holds(element.with_lanes(type_.lanes, type_.scalable))):
        raise UnsupportedError(f"passing {type_} is not supported")
    return [element.with_lanes(min(most, type_.lanes), type_.scalable)] * (lanes // most)


class _Places:
    """Deals out the registers, and then the stack, in order."""

    def __init__(self, count: int, holds: Callable[[Type], bool], *, has_stack: bool) -> None:
        self._holds = holds
        self._general, self._floating = list(GENERAL.registers[:count]), list(FLOATING.registers[:count])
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
                pointer = self._word(8)  # to this part and the rest
                for _ in parts[index + 1 :] if part.lanes else ():
                    self._word(8)  # LLVM gives each further vector a place too, and leaves it unused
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
    state, loads, used = memory, {}, sum(each.type.size for each in interface.function.results)
    referenced = [each for each in interface.inputs if each.form is _BY_REFERENCE]
    for location, group in groupby(referenced, lambda each: each.location):
        parts = list(group)
        pointer, start = part_of(parts[0].variable, "pointer", i64), bits_of(hidden) + length(used + 1)
        used += sum(each.variable.type.size for each in parts)
        ports.append(Port(pointer, start, GPR, location))
        for index, part in enumerate(parts):
            size = index * part.variable.type.size // 8
            distance = length(size) if part.variable.type.scalable and size else size
            loads[part.variable] = load(memory, pointer + distance, part.variable.type)
            state = store(state, start + distance, part.value)
    inputs = (*ports, Port(memory, state, MEMORY, None))
    arguments = substitute(interface.arguments, loads)
    return replace(interface, inputs=inputs, arguments=arguments, result_address=hidden) if loads else interface


def _has_vector_spills(frame: Frame) -> bool:
    return frame.spill_bytes > 0 and any(each.bank is VECTOR for each in frame.registers)


def _spills(distance: int, frame: Frame) -> list[str]:
    """A distance in the spill area, into the scratch register. With vectors there, each 8 stands for one register."""
    if not distance or not _has_vector_spills(frame):
        return [f"li {SCRATCH}, {distance}"]
    registers, read = distance // 8, f"csrr {SCRATCH}, vlenb"
    if registers.bit_count() == 1:
        return [read, *[f"slli {SCRATCH}, {SCRATCH}, {registers.bit_length() - 1}"] * (registers > 1)]
    return [read, f"li {SECOND_SCRATCH}, {registers}", f"mul {SCRATCH}, {SCRATCH}, {SECOND_SCRATCH}"]


def _saved_bytes(frame: Frame) -> int:
    return 8 * len(frame.saved) + 8 * (len(frame.saved) % 2)


def _spill_bytes(frame: Frame) -> int:
    return frame.spill_bytes + -frame.spill_bytes % 16


def _address(slot: Slot, frame: Frame) -> tuple[list[str], str]:
    """The lines that reach a slot, and the operand for it."""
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
        try:
            places = _Places(2, self.holds, has_stack=False)
            results = [
                list(places.carriers(each.type, function.extension))
                for each in function.results
                if each.type is not mem
            ]
        except _NoRoomError:
            return returned_in_memory(function, self.interface)
        if any(not each.type.lanes for each in [*chain.from_iterable(results)][2:]):  # however many registers are free
            return returned_in_memory(function, self.interface)
        try:
            places = _Places(8, self.holds, has_stack=True)
            parameters = [list(places.carriers(each.variable.type, each.extension)) for each in function.parameters]
        except _NoRoomError:
            raise UnsupportedError(
                "passing vectors on the stack, once v8 to v23 and a0 to a7 are taken, is not supported"
            ) from None
        return _through_pointers(connect(function, parameters, results))

    def move(self, type_: Type, to: Location, source: Location, frame: Frame) -> str:
        names = [each.bank.spell(each.name, type_, "") for each in (to, source) if isinstance(each, Register)]
        bank = next(each.bank for each in (to, source) if isinstance(each, Register))
        slot, loads = next((each for each in (to, source) if isinstance(each, Slot)), None), isinstance(source, Slot)
        if slot is None and bank is VECTOR:
            return copy(names[0], names[1], type_)
        if slot is None:
            return f"{'mv' if bank is GENERAL else 'fmv.d'} {names[0]}, {names[1]}"
        lines, address = _address(slot, frame)
        if bank is VECTOR:
            return "; ".join([*lines, f"v{'l' if loads else 's'}{group_size(type_)}r.v {names[0]}, ({SCRATCH})"])
        return "; ".join([*lines, f"{'f' * (bank is FLOATING)}{'l' if loads else 's'}d {names[0]}, {address}"])

    def is_free(self, line: str) -> bool:
        return line.startswith("ret") or line.endswith(":")

    def _saving(self, frame: Frame, verb: str) -> list[str]:
        return [
            f"{'f' * (each.bank is FLOATING)}{verb}d {each.name}, {8 * at}(sp)" for at, each in enumerate(frame.saved)
        ]

    def enter(self, frame: Frame) -> Sequence[str]:
        saving = [f"addi sp, sp, {-_saved_bytes(frame)}", *self._saving(frame, "s")] if frame.saved else []
        return (
            [*saving, *_spills(_spill_bytes(frame), frame), f"sub sp, sp, {SCRATCH}"] if frame.spill_bytes else saving
        )

    def leave(self, frame: Frame) -> Sequence[str]:
        freeing = [*_spills(_spill_bytes(frame), frame), f"add sp, sp, {SCRATCH}"] if frame.spill_bytes else []
        restoring = [*self._saving(frame, "l"), f"addi sp, sp, {_saved_bytes(frame)}"] if frame.saved else []
        results = [
            f"v{each.name}"
            for port in frame.results
            if isinstance(port.location, Register) and port.location.bank is VECTOR
            for each in port.location.run(group_size(port.variable.type))
        ]
        return [*freeing, *restoring, RESULTS + " ".join(results)]

    def label(self, name: str, index: int) -> str:
        return elf.label(name, index)

    def function(
        self, name: str, interface: Interface, frame: Frame, lines: Sequence[str], pool: Mapping[str, Data]
    ) -> str:
        text = elf.function(name, interface.function.symbol.linkage, lines, pool, align=4)
        # Without this mark, the dynamic linker's resolver is free to overwrite the vector arguments.
        passes_vectors = any(port.variable.type.lanes for port in (*interface.inputs, *interface.outputs))
        return f"\t.variant_cc {elf.symbol(name)}\n" * passes_vectors + text

    def file(self, functions: Sequence[str]) -> str:
        architecture = "_".join(("rv64gcv_zba_zbb_zbs", *self.extensions))
        return "\n".join([f'\t.attribute arch, "{architecture}"', *functions, elf.NO_EXECUTABLE_STACK])
