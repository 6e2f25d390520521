"""PTX's registers, and the forms that operands take. There are as many registers as it takes."""

from eqsel.terms import Term, Type

from ..forms import Bank, Form, Immediate, signed_between
from ..instruction import Definer


def _bank(kind: str, prefix: str) -> Bank:
    return Bank(kind, lambda number, _, __: f"%{prefix}{number}")


BANKS = {1: _bank("pred", "p"), 16: _bank("b16", "rs"), 32: _bank("b32", "r"), 64: _bank("b64", "rd")}
FORMS = {bits: Form(bank.name, bank) for bits, bank in BANKS.items()}
FORMS[8] = FORMS[16]  # with junk above


def _literal(constant: Term) -> str | None:
    bits, t = constant.attrs[0], constant.type
    if t.is_float:
        return f"0{'f' if t.bits == 32 else 'd'}{bits:0{t.bits // 4}X}" if t.bits > 16 else None
    return str(t.signed(bits) if t.bits > 1 else bits)


LITERAL = Immediate("literal", sample="1", encode=_literal)
BIT_PATTERN = Immediate("bits", sample="1", encode=lambda constant: str(constant.attrs[0]))
OFFSET = signed_between(-(1 << 31), (1 << 31) - 1)
SOURCE = Form("register or literal", sample="%r1")
ADDRESS = Form("address", sample="%rd1")


def holds(type_: Type) -> bool:
    return not type_.lanes and type_.bits in FORMS and (type_.is_int or type_.is_float)


def typed(kind: str, type_: Type) -> str:
    """A type suffix, such as s32."""
    return str(type_) if type_.is_float and kind != "b" else f"{kind}{type_.bits}"


define = Definer(lambda type_: FORMS[type_.bits])
