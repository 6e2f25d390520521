"""LLVM's types, and where their parts lie in memory on every 64-bit little-endian target."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..errors import UnsupportedError
from ..types import SCALARS, Type, bf16, f16, f32, f64, power_of_two_above, vec
from .tokens import Tokens


@dataclass(frozen=True)
class Struct:
    fields: tuple["IRType", ...]
    packed: bool = False


@dataclass(frozen=True)
class Array:
    length: int
    element: "IRType"


IRType = Type | Struct | Array
VOID = Struct(())
_SCALARS = {**SCALARS, "half": f16, "bfloat": bf16, "float": f32, "double": f64}
starts_type = re.compile(r"(i\d+|half|bfloat|float|double|\w*fp\d+\w*|ptr|void|metadata|target|[<\[{]|%.*)$").match


def read_type(tokens: Tokens, named: Callable[[str], IRType]) -> IRType:
    def inner() -> IRType:
        return read_type(tokens, named)

    if tokens.peek() == "{":
        return Struct(tuple(tokens.items(inner)))
    token = tokens.take()
    if token == "<" and tokens.peek() == "{":
        packed = Struct(tuple(tokens.items(inner)), packed=True)
        tokens.expect(">")
        return packed
    if token in ("<", "["):
        scalable = bool(tokens.accept("vscale") and tokens.take())
        length, _, element, _ = int(tokens.take()), tokens.take(), inner(), tokens.take()
        return (
            vec(length, element, scalable=scalable)
            if token == "<" and isinstance(element, Type)
            else Array(length, element)
        )
    if token.startswith("%"):
        return named(token)
    if token == "void":
        return VOID
    if token not in _SCALARS:
        raise UnsupportedError(f"the type {token} is not supported")
    # A pointer to a GPU's global memory has the same bits as a generic pointer to it.
    if tokens.accept("addrspace") and [tokens.take() for _ in "(1)"] != [*"(1)"]:
        raise UnsupportedError("only the default and the global address space are supported")
    return _SCALARS[token]


def alignment(type_: IRType) -> int:
    if isinstance(type_, Type):
        return power_of_two_above((type_.size + 7) // 8)
    if isinstance(type_, Array):
        return alignment(type_.element)
    return 1 if type_.packed else max(map(alignment, type_.fields), default=1)


def _offsets(struct: Struct) -> Iterator[int]:
    """Of each field, and then of the end."""
    offset = 0
    for field in struct.fields:
        offset += 0 if struct.packed else -offset % alignment(field)
        yield offset
        offset += stride(field)
    yield offset + -offset % alignment(struct)


def stride(type_: IRType) -> int:
    """The distance between neighbours in an array, at vscale 1."""
    if isinstance(type_, Type):
        return alignment(type_)
    return type_.length * stride(type_.element) if isinstance(type_, Array) else list(_offsets(type_))[-1]


def members(type_: Struct | Array) -> list[tuple[int, IRType]]:
    """Each member's offset and type."""
    if isinstance(type_, Struct):
        return list(zip(_offsets(type_), type_.fields, strict=False))
    step = stride(type_.element)
    return [(index * step, type_.element) for index in range(type_.length)]


def leaves(type_: IRType) -> list[tuple[int, Type]]:
    """The offset and type of every scalar and vector inside."""
    if isinstance(type_, Type):
        return [(0, type_)]
    return [(offset + inner, leaf) for offset, member in members(type_) for inner, leaf in leaves(member)]
