"""RISC-V's registers, the forms that operands take, and how vectors lie in register groups."""

from fractions import Fraction
from functools import cached_property

from eqsel.terms import Type, f16, f32, f64, i1
from eqsel.terms.types import WORDS, power_of_two_above

from ..instruction import Definer
from ..operands import Bank, OperandClass, Register, immediate, signed_between

FLOATS = (f32, f64)
MOVE_SUFFIXES = {16: "h", 32: "w", 64: "d"}
SCRATCH, SECOND_SCRATCH = "t6", "t5"  # These are never allocated, so that a sequence or a spill may always use them.


def ratio(vector: Type) -> int:
    """Returns SEW over LMUL, which is the same for all vectors of one length. A fixed one must fit at the least
    VLEN.
    """
    lanes = power_of_two_above(vector.lanes)
    return 64 // lanes if vector.scalable else 128 // max(lanes, 2)


def multiplier(vector: Type) -> Fraction:
    """Returns LMUL. A mask is set up as a vector of bytes is."""
    return Fraction(max(vector.bits, 8), ratio(vector))


def group_size(vector: Type) -> int:
    return 1 if vector.bits == 1 or not vector.lanes else max(vector.bits // ratio(vector), 1)


def odd_part(number: int) -> int:
    return number // (number & -number)


def fills_its_group(vector: Type) -> bool:
    """Tells whether it has as many lanes as its LMUL allows, at every VLEN."""
    return vector.scalable and odd_part(vector.lanes) == 1


def holds(type_: Type) -> bool:
    if not type_.lanes:
        return type_ in (i1, *WORDS, f16, *FLOATS)
    if type_.element not in (i1, *WORDS, *FLOATS) or type_.lanes > (64 if type_.scalable else 128):
        return False
    return multiplier(type_) <= 8 and (not type_.scalable or odd_part(type_.lanes) in (1, 3, 5, 9))


def _numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(count))


def _vector_register(number: str, _: Type, view: str) -> str:
    """A view is the place of a register within the group."""
    return f"v{int(number) + int(view or 0)}"


class _VectorBank(Bank):
    @cached_property
    def all(self) -> tuple[Register, ...]:
        """v0 goes only to a mask that asks for it, so the result of a masked instruction never overlaps it."""
        return tuple(Register(self, name) for name in self.registers if name != "0")


GENERAL = Bank(
    "general",
    lambda name, _, __: name,
    (*_numbered("a", 8), *_numbered("t", 5), *_numbered("s", 12)),
    frozenset(_numbered("s", 12)),
)
FLOATING = Bank(
    "floating",
    lambda name, _, __: name,
    (*_numbered("fa", 8), *_numbered("ft", 12), *_numbered("fs", 12)),
    frozenset(_numbered("fs", 12)),
)
VECTOR = _VectorBank(
    "vector",
    _vector_register,
    tuple(map(str, (*range(8, 32), *range(8)))),
    span=group_size,
    is_aligned=True,
)

GPR = OperandClass("gpr", GENERAL)  # It has junk above the value.
ZERO = OperandClass("zero-extended", GENERAL, (GPR,))
SIGN = OperandClass("sign-extended", GENERAL, (GPR,))
FPR = OperandClass("fpr", FLOATING)
VEC = OperandClass("vec", VECTOR)
X_SPLAT = OperandClass("every lane in a general register", GENERAL)
F_SPLAT = OperandClass("every lane in a float register", FLOATING)
ADDRESS = OperandClass("address", sample="0(a0)")
BRANCH = OperandClass("branch", sample="beq a0, a1")  # It is taken when the value is true.

IMM12 = signed_between(-2048, 2047)
IMM5 = signed_between(-16, 15)
UIMM5 = immediate("0..31", lambda bits, t: bits if bits < min(t.bits, 32) else None)


def default_form(type_: Type) -> OperandClass:
    return VEC if type_.lanes else FPR if type_.is_float else GPR


def whole(type_: Type, extended: OperandClass) -> OperandClass:
    """No bit lies above a value of 64."""
    return GPR if type_.bits == 64 else extended


define = Definer(default_form)


def is_apart(result: Type, source: Type) -> bool:
    """Tells whether a result must avoid its source's registers. A narrower one may overlap only the first of them."""
    return result.bits > source.bits or (result.bits < source.bits and group_size(source) > 1)
