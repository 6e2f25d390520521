"""The types of terms. They are interned, so equal types are the same object."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from functools import partial

from .errors import TermTypeError

MAX_BITS = 128
MAX_LANES = 4096
MAX_VSCALE = 1024  # This is RISC-V's longest vector, in its units of 64 bits.
STANDARD_WIDTHS = (8, 16, 32, 64, 128)


class Kind(Enum):
    INT = "an integer"
    FLOAT = "a float"
    POINTER = "a pointer"
    MEMORY = "memory"

    __hash__ = object.__hash__  # Enum's own hash runs in Python, and types are looked up all the time.


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Type:
    """A scalar, or a vector of `lanes` scalars (times vscale, if it is scalable)."""

    kind: Kind
    bits: int  # This is the width of one lane.
    precision: int = 0  # A float's significand has this many bits, the hidden one included.
    lanes: int = 0  # A scalar has none, and so differs from a vector of one.
    scalable: bool = False

    # The rest follows from those. It is read all the time, and a slot is several times as fast as a property.
    element: Type = field(init=False)
    count: int = field(init=False)  # This is the number of lanes at vscale 1, where a scalar is one lane.
    size: int = field(init=False)  # This is the number of bits in all lanes at vscale 1.
    is_int: bool = field(init=False)
    is_float: bool = field(init=False)
    max_unsigned: int = field(init=False)
    max_signed: int = field(init=False)
    min_signed: int = field(init=False)

    def __post_init__(self) -> None:
        put = partial(object.__setattr__, self)
        put("element", self.with_lanes(0) if self.lanes or self.scalable else self)
        put("count", self.lanes or 1)
        put("size", self.bits * self.count)
        put("is_int", self.kind is Kind.INT)
        put("is_float", self.kind is Kind.FLOAT)
        put("max_unsigned", (1 << self.bits) - 1)
        put("max_signed", self.max_unsigned >> 1)
        put("min_signed", ~self.max_signed)

    def count_at(self, vscale: int) -> int:
        return self.count * vscale if self.scalable else self.count

    def signed(self, lane: int) -> int:
        """Returns a lane's bits, read as two's complement."""
        return lane - (1 << self.bits) if lane > self.max_signed else lane

    def with_lanes(self, lanes: int, scalable: bool = False) -> Type:
        return _intern(self.kind, self.bits, self.precision, lanes, scalable)

    def with_element(self, element: Type) -> Type:
        return _intern(element.kind, element.bits, element.precision, self.lanes, self.scalable)

    def with_bits(self, bits: int) -> Type:
        """Returns integer lanes in this type's shape. They may be wider than MAX_BITS, which definitions need."""
        return _intern(Kind.INT, bits, 0, self.lanes, self.scalable)

    def __reduce__(self) -> tuple[object, ...]:
        return _intern, (self.kind, self.bits, self.precision, self.lanes, self.scalable)

    def __str__(self) -> str:
        if self.lanes:
            return f"<{'vscale x ' if self.scalable else ''}{self.lanes} x {self.element}>"
        return _NAMES.get(self, f"i{self.bits}")

    def __repr__(self) -> str:
        if not self.lanes:
            return str(self)
        return f"vec({self.lanes}, {self.element}{', scalable=True' if self.scalable else ''})"


_TYPES: dict[tuple[Kind, int, int, int, bool], Type] = {}


def _intern(kind: Kind, bits: int, precision: int = 0, lanes: int = 0, scalable: bool = False) -> Type:
    """Two threads may both find no type, so `setdefault` decides which object stands for it."""
    key = kind, bits, precision, lanes, scalable
    return _TYPES.get(key) or _TYPES.setdefault(key, Type(*key))


def integer(bits: int) -> Type:
    """Returns the integer type of 1 to 128 bits."""
    if not isinstance(bits, int) or not 1 <= bits <= MAX_BITS:
        raise TermTypeError(f"an integer has 1 to {MAX_BITS} bits, not {bits!r}")
    return _intern(Kind.INT, bits)


def vec(lanes: int, element: Type, *, scalable: bool = False) -> Type:
    """Returns the vector of `lanes` elements, or of `lanes` times vscale elements if it is scalable."""
    if not isinstance(element, Type) or element.lanes or element is mem:
        raise TermTypeError(f"a vector holds integers, floats or pointers, not {element}")
    if not isinstance(lanes, int) or not 1 <= lanes <= MAX_LANES:
        raise TermTypeError(f"a vector has 1 to {MAX_LANES} lanes, not {lanes!r}")
    return element.with_lanes(lanes, bool(scalable))


i1, i8, i16, i32, i64, i128 = (integer(bits) for bits in (1, *STANDARD_WIDTHS))
f16, bf16 = _intern(Kind.FLOAT, 16, 11), _intern(Kind.FLOAT, 16, 8)
f32, f64 = _intern(Kind.FLOAT, 32, 24), _intern(Kind.FLOAT, 64, 53)
ptr = _intern(Kind.POINTER, 64)
mem = _intern(Kind.MEMORY, 0)

INTEGERS = (i8, i16, i32, i64, i128)
WORDS = (i8, i16, i32, i64)  # These are the integers that a machine's register or lane holds.
FLOATS = (f16, bf16, f32, f64)
_NAMES = {f16: "f16", bf16: "bf16", f32: "f32", f64: "f64", ptr: "ptr", mem: "mem"}
SCALARS = {str(scalar): scalar for scalar in (*map(integer, range(1, MAX_BITS + 1)), *_NAMES)}


def power_of_two_above(number: int) -> int:
    """Returns the least power of two that is not below `number`."""
    return 1 << (number - 1).bit_length()
