"""LLVM's convention for device functions: arguments in v0 to v30 and then on the stack, results in v0 to v31."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from eqsel.rules.legalise.widths import container
from eqsel.terms import Function, Type, UnsupportedError, bf16, f32, i1, i16, i32, i64, mem
from eqsel.terms.function import Extension
from eqsel.terms.llvm.layout import Struct, members
from eqsel.terms.types import Kind

from .. import elf
from ..convention import Carrier, Frame, Interface, connect
from ..forms import Data, Location, Register, Slot
from .generations import Generation
from .registers import MASK_IN_TRANSIT, RESULT_ADDRESS, SIGN, VECTOR, VGPR, ZERO

_ARGUMENT_REGISTERS, _RESULT_REGISTERS = 31, 32
_LARGEST_OFFSET = 4095
_BUFFER_STORES = {8: "byte", 16: "short", 32: "dword"}


def _words(parts: Sequence[Type]) -> int:
    return sum(map(VECTOR.span, parts))


@dataclass(frozen=True)
class DeviceFunctions:
    gpu: Generation

    def _parts(self, type_: Type) -> list[Type]:
        """Only lanes of 16 bits share a register, and only where there are instructions for them."""
        if type_.scalable:
            raise UnsupportedError(f"AMDGPU has no scalable vectors, such as {type_}")
        lane = i64 if type_.kind is Kind.POINTER else type_.element
        if lane.bits > 64:
            return [i32] * (-(-lane.bits // 32) * type_.count) if lane.bits <= 96 else [i64] * 2 * type_.count
        if lane.bits == 16 and type_.lanes > 1 and self.gpu.is_rdna:
            half = i16 if lane is bf16 else lane
            return [half.with_lanes(2)] * (type_.lanes // 2) + [half] * (type_.lanes % 2)
        if lane.bits == 16 and lane.is_float and not self.gpu.is_rdna:
            return [f32] * type_.count
        return [i32 if lane is i1 else container(lane)] * type_.count

    def _arguments(self, function: Function, first: int) -> Iterator[list[Carrier]]:
        word = first
        for parameter in function.parameters:
            type_, carriers = parameter.variable.type, []
            parts = self._parts(type_)
            if word + _words(parts) > _ARGUMENT_REGISTERS:
                parts = [each for part in parts for each in ([i32, i32] if part.bits == 64 else [part])]
            extension = parameter.extension if parts[0].size < 32 and not type_.lanes else None
            for part in parts:
                on_stack = Slot("argument", 4 * (word - _ARGUMENT_REGISTERS))
                location = Register(VECTOR, str(word)) if word < _ARGUMENT_REGISTERS else on_stack
                carriers.append(Carrier(part, {None: VGPR, "zeroext": ZERO, "signext": SIGN}[extension], location))
                word += VECTOR.span(part)
            yield carriers

    def _results(self, types: Sequence[Type], extension: Extension) -> Iterator[list[Carrier]]:
        word = 0
        for type_ in types:
            carriers = []
            for part in [i32] if extension and type_.size < 32 else self._parts(type_):
                carriers.append(Carrier(part, VGPR, Register(VECTOR, str(word))))
                word += VECTOR.span(part)
            yield carriers

    def _results_in_memory(self, types: Sequence[Type]) -> Iterator[list[Carrier]]:
        """On the caller's stack, at an address that comes in v0. The area says how many bits each store writes."""
        for (offset, _), type_ in zip(members(Struct(tuple(types))), types, strict=True):
            if type_.bits not in (8, 16, 32, 64, 128):
                raise UnsupportedError(f"returning {type_} in memory is not supported for AMDGPU")
            part = i32.with_bits(min(type_.bits, 32))
            places = range(offset, offset + type_.size // 8, part.bits // 8)
            yield [Carrier(part, VGPR, Slot(f"result{part.bits}", at)) for at in places]

    def interface(self, function: Function) -> Interface:
        types = [each.type for each in function.results if each.type is not mem]
        if sum(_words(self._parts(each)) for each in types) > _RESULT_REGISTERS:
            return connect(function, list(self._arguments(function, 1)), list(self._results_in_memory(types)))
        return connect(function, list(self._arguments(function, 0)), list(self._results(types, function.extension)))

    def _on_stack(self, direction: str, register: str, slot: Slot, frame: Frame) -> str:
        offset = slot.offset + frame.argument_bytes * (slot.area == "spill")
        if offset > _LARGEST_OFFSET:
            raise UnsupportedError("the function needs more than 4 KiB of stack")
        is_result, bits = slot.area.startswith("result"), int(slot.area.partition("result")[2] or 32)
        if not self.gpu.is_rdna:
            address = f"{RESULT_ADDRESS}, s[0:3], 0 offen" if is_result else "off, s[0:3], s32"
            return f"buffer_{direction}_{_BUFFER_STORES[bits]} {register}, {address} offset:{offset}"
        if direction == "load":
            return f"scratch_load_b32 {register}, off, s32 offset:{offset}"
        address = f"{RESULT_ADDRESS}, {register}, off" if is_result else f"off, {register}, s32"
        return f"scratch_store_b{bits} {address} offset:{offset}"

    def move(self, type_: Type, to: Location, source: Location, frame: Frame) -> str:
        register, slot = (to, source) if isinstance(to, Register) else (source, to)
        assert isinstance(register, Register)
        name = register.bank.spell(register.name, type_, "")
        if isinstance(slot, Register):
            opcode = "v_mov_b32" if register.bank is VECTOR else self.gpu.spell("s_mov_b32")
            return f"{opcode} {name}, {slot.bank.spell(slot.name, type_, '')}"
        direction = "load" if register is to else "store"
        if register.bank is VECTOR:
            return self._on_stack(direction, name, slot, frame)
        access = self._on_stack(direction, MASK_IN_TRANSIT, slot, frame)
        if register is to:
            return f"{access}; v_cmp_ne_u32 {name}, 0, {MASK_IN_TRANSIT}"
        return f"v_cndmask_b32 {MASK_IN_TRANSIT}, 0, 1, {name}; {access}"

    def is_free(self, line: str) -> bool:
        return line.startswith(("s_waitcnt", "s_setpc"))

    def enter(self, frame: Frame) -> Sequence[str]:
        return ("s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)",)  # the caller's loads may not have finished

    def leave(self, frame: Frame) -> Sequence[str]:
        return ("s_setpc_b64 s[30:31]",)

    def label(self, name: str, index: int) -> str:
        return elf.label(name, index)

    def function(
        self, name: str, interface: Interface, frame: Frame, lines: Sequence[str], pool: Mapping[str, Data]
    ) -> str:
        return elf.function(name, interface.function.symbol.linkage, lines, pool, align=4)

    def file(self, functions: Sequence[str]) -> str:
        return "\n".join(functions)
