"""AArch64's registers, and the forms that operands take."""

from functools import cache

from eqsel.terms import Type, i1
from eqsel.terms.types import power_of_two_above

from ..instruction import Definer
from ..operands import Bank, OperandClass

LONGEST = 16  # This is the greatest vscale.
SUFFIXES = {8: "b", 16: "h", 32: "s", 64: "d", 128: "q"}
_CONDITIONS = {"eq": "ne", "hs": "lo", "mi": "pl", "vs": "vc", "hi": "ls", "ge": "lt", "gt": "le"}
OPPOSITES = _CONDITIONS | {opposite: code for code, opposite in _CONDITIONS.items()}


def width(type_: Type) -> int:
    """Returns the width of the general register that holds a scalar. Narrow values are worked on as 32 bits."""
    return max(type_.bits, 32)


def register_bits(type_: Type) -> int:
    """Returns the width of the narrowest view of a vector register that has lanes for a fixed vector."""
    return 64 if type_.size <= 64 and type_.bits < 64 else 128


def arrangement(bits: int, size: int = 128) -> str:
    return f"{size // bits}{SUFFIXES[bits]}"


def container(type_: Type) -> int:
    """Returns the bits that each lane of a scalable vector has to itself.

    In an unpacked vector they are more than its own.
    """
    return min(128 // power_of_two_above(type_.lanes), 64)


def _general(register: str, type_: Type, view: str) -> str:
    return (view or ("x" if type_.bits == 64 else "w")) + register


def _vector(register: str, type_: Type, view: str) -> str:
    """The views `v` and `z` leave it to the syntax to add an arrangement."""
    if view or not type_.lanes:
        return (view or SUFFIXES[type_.bits]) + register
    if type_.scalable:
        return f"z{register}.{SUFFIXES[type_.bits]}"
    return f"v{register}.{arrangement(type_.bits, register_bits(type_))}"


def _numbers(*runs: range) -> tuple[str, ...]:
    return tuple(str(number) for run in runs for number in run)


# x16 and x17 are kept for the convention's own addresses, and x18 for the platform.
GENERAL = Bank("general", _general, _numbers(range(16), range(19, 29)), frozenset(_numbers(range(19, 29))), 16)
VECTOR = Bank(
    "vector",
    _vector,
    _numbers(range(8), range(24, 32), range(16, 24), range(8, 16)),
    frozenset(_numbers(range(8, 24))),  # The convention knows which of these a given function must save.
    16,
)
ROWS = range(16, 32)  # These vector registers hold no argument, and only a function on scalable vectors saves any.
PREDICATE = Bank("predicate", lambda name, *_: f"p{name}", _numbers(range(8)), frozenset(_numbers(range(4, 8))), 16)
STATUS = Bank("flags", lambda code, _, view: OPPOSITES[code] if view == "not" else code, is_flags=True)

GPR = OperandClass("gpr", GENERAL)  # It has junk above the value.
ZERO32 = OperandClass("zero-extended to 32 bits", GENERAL, (GPR,))
ZERO = OperandClass("zero-extended", GENERAL, (ZERO32,))
SIGN32 = OperandClass("sign-extended to 32 bits", GENERAL, (GPR,))
SIGN = OperandClass("sign-extended", GENERAL, (SIGN32,))
FLAGS = OperandClass("flags", STATUS, sample="ne")
CARRY = OperandClass("carry", STATUS, (FLAGS,), sample="hs")
BORROW = OperandClass("borrow", STATUS, (FLAGS,), sample="lo")

LOW_VEC = OperandClass("vec in one of the first 16 registers", VECTOR, only=_numbers(range(16)))
# With junk past the value, which may be a scalar, and above the lanes of an unpacked vector.
VEC = OperandClass("vec", VECTOR, (LOW_VEC,))
REPEATED = OperandClass("repeated in both halves", VECTOR, (VEC,))
CLEARED = OperandClass("with zeros past it", VECTOR, (VEC,))
SPREAD = OperandClass("spread over 64 bits", VECTOR)  # A shorter vector of integers is passed like this.
UNIFORM = OperandClass("in every lane", VECTOR, (REPEATED, SPREAD))
MASKS = {bits: OperandClass(f"mask of {bits}-bit lanes", VECTOR) for bits in (8, 16, 32, 64)}
SPREAD_MASKS = {bits: OperandClass(f"mask of {bits}-bit lanes, spread over 64 bits", VECTOR) for bits in (8, 16)}
LANES_ZERO = OperandClass("lanes zero-extended", VECTOR, (VEC,))
LANES_SIGN = OperandClass("lanes sign-extended", VECTOR, (VEC,))
PADDED = OperandClass(
    "packed at the start", VECTOR
)  # A scalable vector of one narrow integer in 128 bits is passed like this.

PRED = OperandClass("predicate", PREDICATE)  # It has junk between and past its lanes.
CLEAN = OperandClass("clean predicate", PREDICATE, (PRED,))
QUADS = OperandClass("predicate of 128-bit lanes", PREDICATE)  # A mask of one lane in 128 bits is passed like this.
FIXED_PREDS = {bits: OperandClass(f"predicate of fixed {bits}-bit lanes", PREDICATE) for bits in (8, 16, 32, 64)}


@cache
def addressing_operand(name: str, sample: str, *, is_partial: bool = False) -> OperandClass:
    return OperandClass(name, sample=sample, is_partial=is_partial)


def is_general(type_: Type) -> bool:
    return type_.is_int and not type_.lanes


def is_neon(type_: Type) -> bool:
    return type_.lanes > 0 and not type_.scalable and type_.bits > 1


def fills_neon(type_: Type) -> bool:
    """Tells whether a vector is exactly a D register or a Q register."""
    return is_neon(type_) and type_.size in (64, 128)


def is_spreadable(type_: Type) -> bool:
    return is_neon(type_) and type_.is_int and type_.lanes in (2, 4) and type_.size < 64


def holds_fixed(type_: Type) -> bool:
    if type_.scalable or type_.bits > 64 or not (type_.is_int or type_.is_float):
        return False
    return type_.lanes <= 16 if type_.element is i1 else type_.size <= 128 and type_.bits >= 8


def holds_any(type_: Type) -> bool:
    return holds_fixed(type_.with_lanes(type_.lanes))


def default_form(type_: Type) -> OperandClass:
    return GPR if is_general(type_) else PRED if type_.scalable and type_.element is i1 else VEC


def lane_source(type_: Type) -> OperandClass:
    """Returns the class of a by-element operand.

    Where there are eight lanes, the lane's number takes a bit from the register's.
    """
    return LOW_VEC if type_.bits == 16 else VEC


def written_form(type_: Type) -> OperandClass:
    """Writing 32 bits of a general register clears the rest."""
    return ZERO if type_.bits == 32 else GPR


def extended(type_: Type, form: OperandClass) -> OperandClass:
    """Returns what to ask of a scalar that an instruction reads as a whole register. A wide one is that already."""
    return GPR if type_.bits >= (64 if form in (ZERO, SIGN) else 32) else form


define = plain = Definer(default_form)
flagged = Definer(default_form, (STATUS,))
