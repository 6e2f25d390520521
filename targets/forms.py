"""Where and how an instruction takes or leaves a value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from eqsel.terms.term import Term, constant_lanes
from eqsel.terms.types import Type, power_of_two_above


@dataclass(frozen=True, eq=False)
class Bank:
    """A register file."""

    name: str
    spell: Callable[[str, Type, str], str]  # a register that holds a type, in the view that the syntax names, if any
    registers: tuple[str, ...] = ()  # in the order to use them; none where there are as many as it takes
    callee_saved: frozenset[str] = frozenset()
    spill_bytes: int = 8
    is_flags: bool = False  # its "registers" are conditions, which one instruction sets together and none can copy


class Register(NamedTuple):
    bank: Bank
    name: str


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
        """Padded with zeros to a power of two, so that an instruction may read a whole register's worth."""
        content = b"".join(lane.to_bytes(constant.type.bits // 8, "little") for lane in constant_lanes(constant))
        return Data(content.ljust(max(power_of_two_above(len(content)), at_least), b"\0"))


@dataclass(frozen=True, eq=False, repr=False)
class Form:
    """A value in a register of some bank, with a promise about the bits around it.

    Without a bank it is a piece of another instruction's syntax, such as an address or a shifted register.
    """

    name: str
    bank: Bank | None = None
    implies: tuple[Form, ...] = ()  # weaker promises
    sample: str = ""  # of the syntax, for looking up costs
    reads_memory: bool = False

    @cached_property
    def satisfies(self) -> frozenset[Form]:
        return frozenset({self}).union(*(each.satisfies for each in self.implies))

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False, repr=False)
class Immediate(Form):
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
MEMORY = Form("memory")
