"""What surrounds a function's instructions: its stack frame, and moves between registers and that frame.

From the stack pointer up come the spills, the saved registers, and the caller's arguments. With SVE, each 16 bytes
of the first two stand for a whole vector register, whatever its length.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eqsel.terms import Function, Type

from .. import elf
from ..convention import Frame, Interface
from ..forms import Data, Location, Register, Slot
from . import convention
from .convention import ARGUMENTS, BEHIND
from .registers import GENERAL, PREDICATE, VECTOR

_FARTHEST = 31  # whole registers, for one `addvl` or for the offset of a predicate


def _keeps_scalable_registers(frame: Frame) -> bool:
    """A function that takes or returns a scalable vector owes its caller more registers, and all of each."""
    return any(port.variable.type.scalable for port in frame.ports)


def _pointers(frame: Frame) -> list[str]:
    """The registers that point to arguments. The first is copied to x17, and the rest are saved."""
    areas = (port.location.area for port in frame.ports if isinstance(port.location, Slot))
    return list(dict.fromkeys(area.removeprefix(BEHIND) for area in areas if area.startswith(f"{BEHIND}x")))


def _saved(frame: Frame) -> list[Register]:
    is_scalable = _keeps_scalable_registers(frame)
    owed = [
        each
        for each in frame.saved
        if each.bank is GENERAL or is_scalable or (each.bank is VECTOR and int(each.name) < 16)
    ]
    return [*owed, *(Register(GENERAL, name[1:]) for name in _pointers(frame)[1:])]


def _size(frame: Frame) -> int:
    return frame.spill_bytes + 16 * len(_saved(frame))


@dataclass(frozen=True)
class Aapcs:
    has_sve: bool

    def interface(self, function: Function) -> Interface:
        return convention.interface(function)

    def _advance(self, to: str, distance: int) -> list[str]:
        """Sets a register to a place in the frame, measured from the stack pointer."""
        lines, source = [], "sp"
        while distance:
            most = 16 * _FARTHEST if self.has_sve else 4080
            step = max(-most, min(distance, most))
            lines.append(f"addvl {to}, {source}, #{step // 16}" if self.has_sve else f"add {to}, {source}, #{step}")
            source, distance = to, distance - step
        return lines

    def _in_frame(self, distance: int, offset: int = 0) -> tuple[list[str], str]:
        """The lines that make an address ready, and then the address, which is a number of bytes further on."""
        if distance and (self.has_sve or distance + offset >= 4096):
            return self._advance("x16", distance), f"[x16, #{offset}]"
        return [], f"[sp, #{distance + offset}]"

    def _address(self, slot: Slot, register: Register, frame: Frame) -> tuple[list[str], str, str]:
        """As `_in_frame`, and last the view of the register that goes there."""
        whole, unit = ("z", 16) if register.bank is VECTOR else ("p", 2)
        if slot.area.startswith(BEHIND):
            pointer, pointers = slot.area.removeprefix(BEHIND), _pointers(frame)
            if pointer in pointers[:1]:
                return [], f"[x17, #{slot.offset // unit}, mul vl]", whole
            saved = Register(GENERAL, pointer[1:])
            place = self._save_area(frame)[saved] if pointer in pointers else Slot(ARGUMENTS, int(pointer))
            return (
                self._transfer("ldr", Register(GENERAL, "16"), place, frame),
                f"[x16, #{slot.offset // unit}, mul vl]",
                whole,
            )
        fixed = "x" if register.bank is GENERAL else "q"
        if slot.area == ARGUMENTS:
            return *self._in_frame(_size(frame), slot.offset), fixed
        if register.bank is GENERAL or not self.has_sve:
            return *self._in_frame(slot.offset), fixed
        if slot.offset <= 16 * _FARTHEST:
            return [], f"[sp, #{slot.offset // unit}, mul vl]", whole
        return self._advance("x16", slot.offset), "[x16]", whole

    def _transfer(self, name: str, register: Register, slot: Slot, frame: Frame, size: int = 128) -> list[str]:
        ready, address, view = self._address(slot, register, frame)
        view = "d" if view == "q" and slot.area == ARGUMENTS and size <= 64 else view
        return [*ready, f"{name} {view}{register.name}, {address}"]

    def move(self, type_: Type, to: Location, source: Location, frame: Frame) -> str:
        if isinstance(to, Register) and isinstance(source, Register):
            vector = "z{}.d" if type_.scalable else "v{}.16b"
            text = {GENERAL: "x{}", VECTOR: vector, PREDICATE: "p{}.b"}[to.bank]
            return f"mov {text.format(to.name)}, {text.format(source.name)}"
        name, register, slot = ("ldr", to, source) if isinstance(to, Register) else ("str", source, to)
        assert isinstance(register, Register) and isinstance(slot, Slot)
        return "; ".join(self._transfer(name, register, slot, frame, type_.size))

    def _save_area(self, frame: Frame) -> dict[Register, Slot]:
        return {each: Slot("spill", frame.spill_bytes + 16 * at) for at, each in enumerate(_saved(frame))}

    def enter(self, frame: Frame) -> Sequence[str]:
        saves = (self._transfer("str", *each, frame) for each in self._save_area(frame).items())
        copies = [f"mov x17, {each}" for each in _pointers(frame)[:1]]
        return [*self._advance("sp", -_size(frame)), *(line for lines in saves for line in lines), *copies]

    def leave(self, frame: Frame) -> Sequence[str]:
        restores = (
            self._transfer("ldr", *each, frame) for each in self._save_area(frame).items() if each[0] in frame.saved
        )
        return [*(line for lines in restores for line in lines), *self._advance("sp", _size(frame)), "ret"]

    def is_free(self, line: str) -> bool:
        return line == "ret"

    def label(self, name: str, index: int) -> str:
        return elf.label(name, index)

    def function(
        self, name: str, interface: Interface, frame: Frame, lines: Sequence[str], pool: Mapping[str, Data]
    ) -> str:
        # The pool follows the code, where one instruction reaches it. The linker must know what a call keeps.
        marks = [f".variant_pcs {elf.symbol(name)}"] * _keeps_scalable_registers(frame)
        return elf.function(name, interface.function.symbol.linkage, [*marks, *lines], pool, section=".text")

    def file(self, functions: Sequence[str]) -> str:
        return "\n".join([*functions, elf.NO_EXECUTABLE_STACK])


SAMPLE_LINES = ["add sp, sp, #16", "mov x0, x1", "mov v0.16b, v1.16b"]
SVE_SAMPLE_LINES = ["mov z0.d, z1.d", "mov p0.b, p1.b", "str p0, [sp]", "addvl sp, sp, #1"]
