"""Types and strings as LLVM IR writes them."""

from ..types import Type

_NAMES = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}


def spelled(type_: Type) -> str:
    element = str(type_.element)
    return str(type_).replace(element, _NAMES.get(element, element))


def quoted(text: str) -> str:
    return (
        '"'
        + "".join(chr(each) if 32 <= each < 127 and each not in b'"\\' else f"\\{each:02X}" for each in text.encode())
        + '"'
    )
