"""Where and how an instruction takes or leaves a value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from eqsel.terms.pickling import Shared
from eqsel.terms.term import Term, constant_lanes
from eqsel.terms.types import Type, power_of_two_above

"""The integer types that fit a 64-bit register."""


@dataclass(frozen=True, eq=False)
class Bank(Shared):
    """A register file."""

    name: str
    # `spell` names a register that holds a type, in the view that the syntax asks for, if any.
    spell: Callable[[str, Type, str], str]
    registers: tuple[str, ...] = ()  # They are allocated in this order. A bank of virtual registers lists none.
    callee_saved: frozenset[str] = frozenset()
    spill_bytes: int = 8
    is_flags: bool = False  # Its "registers" are conditions, which one instruction sets together and none can copy.
    # A type takes this many consecutive registers, whose names are then numbers.
    span: Callable[[Type], int] = lambda _: 1
    is_aligned: bool = False  # A run of n registers starts at a multiple of n.
    is_divisible: bool = False  # Each register of a run lives and moves by itself, so aliases can split and join runs.

    @cached_property
    def all(self) -> tuple[Register, ...]:
        return tuple(Register(self, name) for name in self.registers)

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.registers)

    def text(self, register: str, type_: Type, view: str) -> str:
        """In any bank, a view such as `lanes8` shows a vector as one of the same size with lanes of so many bits."""
        if view.startswith("lanes"):
            bits = int(view.removeprefix("lanes"))
            type_, view = type_.with_bits(bits).with_lanes(type_.size // bits, type_.scalable), ""
        return self.spell(register, type_, view)

    def can_start(self, name: str, span: int) -> bool:
        """Tells whether a run of registers may start here."""
        if span > 1 and self.is_aligned and int(name) % span:
            return False
        return not self.registers or all(register.name in self._names for register in Register(self, name).run(span))


class Register(NamedTuple):
    bank: Bank
    name: str

    def beyond(self, distance: int) -> Register:
        return Register(self.bank, str(int(self.name) + distance)) if distance else self

    def run(self, span: int) -> list[Register]:
        """Lists so many consecutive registers, starting with this one."""
        return [self] if span == 1 else [self.beyond(distance) for distance in range(span)]


class Slot(NamedTuple):
    """A place in memory that belongs to the function: "spill", or an area that the convention names."""

    area: str
    offset: int


Location = Register | Slot


@dataclass(frozen=True)
class Data:
    """An entry of the constant pool."""

    content: bytes

    @staticmethod
    def of(constant: Term, at_least: int = 0) -> Data:
        """The data is padded with zeros to a power of two, so that an instruction may read a whole register's worth."""
        content = b"".join(lane.to_bytes(constant.type.bits // 8, "little") for lane in constant_lanes(constant))
        return Data(content.ljust(max(power_of_two_above(len(content)), at_least), b"\0"))


@dataclass(frozen=True, eq=False, repr=False)
class OperandClass(Shared):
    """A value in a register of some bank, with a promise about the bits around it.

    Without a bank it is an addressing operand: part of another instruction, such as an address or a shifted register.
    """

    name: str
    bank: Bank | None = None
    implies: tuple[OperandClass, ...] = ()  # A value in this class is also in these, which promise less.
    sample: str = ""  # This text stands for such an operand when costs are looked up.
    reads_memory: bool = False
    is_partial: bool = False  # Only some values can take it, such as those that all of a GPU's threads share.
    only: tuple[str, ...] = ()  # An operand must be in one of these registers, where its encoding cannot name them all.
    skips: int = 0  # An alias that takes this form starts this many registers into its operand's run.

    @cached_property
    def satisfies(self) -> frozenset[OperandClass]:
        return frozenset({self}).union(*(implied.satisfies for implied in self.implies))

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False, repr=False)
class Immediate(OperandClass):
    """A constant that the instruction itself holds, or finds in the pool."""

    encode: Callable[[Term], str | Data | None] = lambda _: None


def immediate(name: str, encode: Callable[[int, Type], object], sample: str = "2") -> Immediate:
    """`encode` takes the bits of every lane, and gives the text for them, or None if they cannot be encoded."""

    def spelled(constant: Term) -> str | None:
        text = None if constant.value is None else encode(constant.value, constant.type)
        return None if text is None else str(text)

    return Immediate(name, sample=sample, encode=spelled)


def signed_between(least: int, most: int) -> Immediate:
    return immediate(f"{least}..{most}", lambda bits, t: t.signed(bits) if least <= t.signed(bits) <= most else None)


BELOW_WIDTH = immediate("below the width", lambda bits, t: bits if bits < t.bits else None)
NOTHING = immediate("0", lambda bits, _: 0 if bits == 0 else None, sample="0")
ALL_ONES = immediate("all ones", lambda bits, t: -1 if bits == t.max_unsigned else None)
SINGLE_BIT = immediate("power of two", lambda bits, _: bits.bit_length() - 1 if bits.bit_count() == 1 else None)
"""A constant with one bit set is written as the index of that bit."""
ALL_BUT_ONE_BIT = immediate(
    "all but one bit",
    lambda bits, t: (bits ^ t.max_unsigned).bit_length() - 1 if bits.bit_count() == t.bits - 1 else None,
)
"""A constant with one bit clear is written as the index of that bit."""
RIGHT_ROTATION = immediate("left rotation", lambda bits, t: -bits % t.bits)
"""The amount of a left rotation is written as that of the equal right rotation."""
UNREAD = Immediate("unread", encode=lambda _: "")
"""This operand may be any value. The meaning mentions it, but the machine never reads it."""
MEMORY = OperandClass("memory")
