"""x86's registers, and the forms that operands take."""

from eqsel.terms import Term, Type, i1

from ..forms import Bank, Data, Form, Immediate, immediate, signed_between
from ..instruction import Definer

_LEGACY = {f"r{name}": name for name in ("ax", "cx", "dx", "si", "di", "bx", "bp")}
_CONDITIONS = {"e": "ne", "b": "ae", "a": "be", "l": "ge", "g": "le", "o": "no", "s": "ns", "p": "np"}
_OPPOSITES = _CONDITIONS | {opposite: code for code, opposite in _CONDITIONS.items()}
_SIZES = {8: "byte", 16: "word", 32: "dword", 64: "qword", 128: "xmmword", 256: "ymmword"}


def _general(register: str, type_: Type, view: str) -> str:
    """Narrow values are worked on as 32 bits unless the syntax names a width."""
    bits = int(view or max(type_.size, 32))
    if (name := _LEGACY.get(register)) is None:
        return register + {8: "b", 16: "w", 32: "d", 64: ""}[bits]
    return {8: name.removesuffix("x") + "l", 16: name, 32: f"e{name}", 64: register}[bits]


def register_bits(type_: Type) -> int:
    """Of the narrowest vector register that holds a type."""
    return 128 if type_.size <= 128 else 256


def view_of(type_: Type) -> str:
    return "x" if register_bits(type_) == 128 else "y"


def pointer(bits: int) -> str:
    return f"{_SIZES[bits]} ptr"


GENERAL = Bank(
    "general",
    _general,
    ("rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "rbx", "rbp", "r12", "r13", "r14", "r15"),
    frozenset(("rbx", "rbp", "r12", "r13", "r14", "r15")),
)
VECTOR = Bank(
    "vector", lambda name, type_, view: f"{view or view_of(type_)}mm{name}", tuple(map(str, range(16))), spill_bytes=32
)
STATUS = Bank("flags", lambda code, _, view: _OPPOSITES[code] if view == "not" else code, is_flags=True)

GPR = Form("gpr", GENERAL)  # with junk above the value
ZERO8 = Form("zero-extended to 8 bits", GENERAL, (GPR,))
ZERO32 = Form("zero-extended to 32 bits", GENERAL, (ZERO8,))
ZERO = Form("zero-extended", GENERAL, (ZERO32,))
SIGN32 = Form("sign-extended to 32 bits", GENERAL, (GPR,))
SIGN = Form("sign-extended", GENERAL, (SIGN32,))
FLAGS = Form("flags", STATUS, sample="ne")
CARRY = Form("carry", STATUS, (FLAGS,), sample="b")
VEC = Form("vec", VECTOR)  # with junk in the lanes past the value's
MASKS = {bits: Form(f"mask of {bits}-bit lanes", VECTOR) for bits in (8, 16, 32, 64)}

ADDRESS = Form("address", sample="rdi + 8")
INDEX = Form("index", sample="rsi*2")
MEM = Form("memory operand", sample="[rdi]", reads_memory=True)

IMM32 = signed_between(-(1 << 31), (1 << 31) - 1)
POOL = Immediate("pool", sample="0", encode=Data.of)
SCALE = immediate("scale", lambda bits, _: 1 << bits if 1 <= bits <= 3 else None)


def is_general(type_: Type) -> bool:
    return type_.is_int and not type_.lanes


def holds(type_: Type) -> bool:
    if type_.scalable or type_.bits > 64 or not (type_.is_int or type_.is_float):
        return False
    return type_.lanes <= 32 if type_.element is i1 else type_.size <= 256 and type_.bits >= 8


def default_form(type_: Type) -> Form:
    return GPR if is_general(type_) else VEC


def written_form(type_: Type) -> Form:
    """Writing 32 bits of a general register clears the rest."""
    return ZERO if type_.bits == 32 else GPR


def pooled(constant: Term) -> dict[str, Data]:
    return {"k": Data.of(constant, register_bits(constant.type) // 8)}


plain = Definer(default_form)
flagged = Definer(default_form, (STATUS,))
