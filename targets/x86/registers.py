"""x86's registers, and the forms that operands take."""

from collections.abc import Callable

from eqsel.terms import Term, Type
from eqsel.terms.types import power_of_two_above

from ..instruction import Definer
from ..operands import Bank, Data, Immediate, OperandClass, immediate, signed_between

_LEGACY = {f"r{name}": name for name in ("ax", "cx", "dx", "si", "di", "bx", "bp")}
_CONDITIONS = {"e": "ne", "b": "ae", "a": "be", "l": "ge", "g": "le", "o": "no", "s": "ns", "p": "np"}
OPPOSITES = _CONDITIONS | {opposite: code for code, opposite in _CONDITIONS.items()}
_SIZES = {8: "byte", 16: "word", 32: "dword", 64: "qword", 128: "xmmword", 256: "ymmword", 512: "zmmword"}
VIEWS = {128: "x", 256: "y", 512: "z"}
SUFFIXES = {8: "b", 16: "w", 32: "d", 64: "q"}


def _general(register: str, type_: Type, view: str) -> str:
    """Narrow values are worked on as 32 bits unless the syntax names a width."""
    bits = int(view or max(type_.size, 32))
    if (name := _LEGACY.get(register)) is None:
        return register + {8: "b", 16: "w", 32: "d", 64: ""}[bits]
    return {8: name.removesuffix("x") + "l", 16: name, 32: f"e{name}", 64: register}[bits]


def register_bits(type_: Type) -> int:
    """Returns the width of the narrowest vector register that holds a type."""
    return max(power_of_two_above(type_.size), 128)


def view_of(type_: Type) -> str:
    return VIEWS[register_bits(type_)]


def pointer(bits: int) -> str:
    return f"{_SIZES[bits]} ptr"


GENERAL = Bank(
    "general",
    _general,
    ("rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "rbx", "rbp", "r12", "r13", "r14", "r15"),
    frozenset(("rbx", "rbp", "r12", "r13", "r14", "r15")),
)
VECTOR = Bank(
    "vector", lambda name, type_, view: f"{view or view_of(type_)}mm{name}", tuple(map(str, range(16))), spill_bytes=64
)
MASK = Bank("mask", lambda name, *_: name, tuple(f"k{number}" for number in range(1, 8)))  # k0 cannot guard lanes.
STATUS = Bank("flags", lambda code, _, view: OPPOSITES[code] if view == "not" else code, is_flags=True)

GPR = OperandClass("gpr", GENERAL)  # It has junk above the value.
ZERO8 = OperandClass("zero-extended to 8 bits", GENERAL, (GPR,))
ZERO32 = OperandClass("zero-extended to 32 bits", GENERAL, (ZERO8,))
ZERO = OperandClass("zero-extended", GENERAL, (ZERO32,))
SIGN32 = OperandClass("sign-extended to 32 bits", GENERAL, (GPR,))
SIGN = OperandClass("sign-extended", GENERAL, (SIGN32,))
FLAGS = OperandClass("flags", STATUS, sample="ne")
CARRY = OperandClass("carry", STATUS, (FLAGS,), sample="b")
LOOSE = OperandClass("vec with junk in open bytes", VECTOR)  # It holds a value between the steps of a shuffle.
VEC = OperandClass("vec", VECTOR, (LOOSE,))  # It has junk in the lanes past the value's.
COUNT = OperandClass("one lane, zero-extended to 64 bits", VECTOR, (VEC,))
# These have junk below each sign.
SIGNS = {bits: OperandClass(f"signs of {bits}-bit lanes", VECTOR) for bits in SUFFIXES}
MASKS = {bits: OperandClass(f"mask of {bits}-bit lanes", VECTOR, (SIGNS[bits],)) for bits in SUFFIXES}
K = OperandClass("mask register", MASK)  # It has junk in the bits past the mask's.
K_ZERO = OperandClass("zero-extended mask register", MASK, (K,))

ADDRESS = OperandClass("address", sample="rdi + 8")
INDEX = OperandClass("index", sample="rsi*2")
MEM_OR_BROADCAST = OperandClass("memory operand or broadcast", sample="[rdi]", reads_memory=True)
MEM = OperandClass("memory operand", implies=(MEM_OR_BROADCAST,), sample="[rdi]", reads_memory=True)
POOLED = OperandClass(
    "constant operand", implies=(MEM,), sample="[rdi]", reads_memory=True
)  # It is aligned, and a whole register long.

IMM32 = signed_between(-(1 << 31), (1 << 31) - 1)
SCALE = immediate("scale", lambda bits, _: 1 << bits if 1 <= bits <= 3 else None)


def is_general(type_: Type) -> bool:
    return type_.is_int and not type_.lanes


def is_integers(type_: Type) -> bool:
    return type_.is_int and type_.lanes > 0 and type_.bits > 1


def default_form(type_: Type) -> OperandClass:
    return GPR if is_general(type_) else VEC


def written_form(type_: Type) -> OperandClass:
    """Writing 32 bits of a general register clears the rest."""
    return ZERO if type_.bits == 32 else GPR


def pooled(constant: Term) -> Data:
    return Data.of(constant, 0 if is_general(constant.type) else register_bits(constant.type) // 8)


def in_pool(encode: Callable[[Term], Data | None]) -> Immediate:
    return Immediate("pool", sample="0", encode=encode)


POOL = in_pool(pooled)
plain = Definer(default_form)
flagged = Definer(default_form, (STATUS,))
