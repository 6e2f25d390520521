"""Types and strings as LLVM IR writes them."""

from collections.abc import Iterator, Sequence

from ..types import Kind, Type

_NAMES = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}


def spelled(type_: Type) -> str:
    element = str(type_.element)
    return str(type_).replace(element, _NAMES.get(element, element))


def type_suffix(type_: Type) -> str:
    """Returns a type as it stands in the name of an intrinsic."""
    element = "p0" if type_.kind is Kind.POINTER else str(type_.element)
    return f"{'nxv' if type_.scalable else 'v'}{type_.lanes}{element}" if type_.lanes else element


def quoted(text: str) -> str:
    escaped = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in text.encode())
    return f'"{"".join(escaped)}"'


def joined(*words: str | None) -> str:
    """Writes the words that are given, with spaces between them."""
    return " ".join(filter(None, words))


def result_type(types: Sequence[str]) -> str:
    if len(types) > 1:
        return f"{{ {', '.join(types)} }}"
    return types[0] if types else "void"


def returning(types: Sequence[str], values: Sequence[str], names: Iterator[str]) -> list[str]:
    """Writes the lines that return some values. Several go in a struct, whose stages take the next `names`."""
    returned = result_type(types)
    if len(values) < 2:
        return [joined("ret", returned, *values)]
    lines, aggregate = [], "poison"
    for place, (type_, value) in enumerate(zip(types, values, strict=True)):
        name = next(names)
        lines.append(f"{name} = insertvalue {returned} {aggregate}, {type_} {value}, {place}")
        aggregate = name
    return [*lines, f"ret {returned} {aggregate}"]
