"""LLVM's types, and where their parts lie in memory under a module's data layout."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..errors import UnsupportedError
from ..limits import MAX_MEMBERS, check_nesting
from ..threads import Space
from ..types import SCALARS, Type, bf16, f16, f32, f64, i32, power_of_two_above, ptr, vec
from .tokens import Tokens

SPACES: dict[int, Space] = {0: "generic", 1: "global", 3: "shared", 4: "constant", 5: "private"}
"""Both GPUs number their address spaces alike."""
GPUS = ("amdgcn", "nvptx64")


class _Extent(NamedTuple):
    alignment: int
    stride: int
    parts: int = 1  # This counts its members at every depth, and itself.
    depth: int = 0
    offsets: tuple[int, ...] = ()  # A struct has one for each field.


@dataclass(frozen=True)
class Layout:
    """The alignments that a data layout gives, in bytes, by LLVM's letter for the kind of type and by its bits."""

    alignments: Mapping[tuple[str, int], int]
    pointers: Mapping[int, Type]  # A pointer of 32 bits is read as an integer.

    @staticmethod
    @lru_cache(maxsize=16)
    def of(text: str = "", triple: str = "") -> "Layout":
        """A module that states no layout has its triple's. Among eqsel's targets, only AMD's differs from the rest."""
        text = text or ("i64:64" if triple.startswith("amdgcn") else "i64:64-i128:128")
        alignments = {("i", 1): 1, ("i", 8): 1, ("i", 16): 2, ("i", 32): 4, ("i", 64): 4}
        for part in text.split("-"):
            if match := re.fullmatch(r"([ifva])(\d*):(\d+)(:\d+)?", part):
                alignments[match[1], int(match[2] or 0)] = max(int(match[3]) // 8, 1)
            elif match := re.fullmatch(r"p[01]?:64:(\d+)(:\d+(:64)?)?", part):
                alignments["p", 64] = int(match[1]) // 8
            elif not re.fullmatch(
                r"e|m:.|[SAGP]\d+|F[in]\d+|n[\d:]+|ni(:([2-9]|\d\d+))+|p[a-z]*([2-9]|\d\d+):.*", part
            ):
                raise UnsupportedError(f"the part {part!r} of the data layout is not supported")
        pointers = {0: ptr, 1: ptr}
        if triple.startswith(GPUS):
            short = {"3", "5"} if triple.startswith("amdgcn") else set(re.findall(r"\bp([35]):32", text))
            pointers |= {space: i32 if str(space) in short else ptr for space in (3, 4, 5)}
        return Layout(alignments, pointers)

    def alignment(self, type_: Type) -> int:
        """An integer that the layout does not list goes by the next wider one, or else by the widest."""
        if type_.is_int and not type_.lanes:
            widths = [bits for kind, bits in self.alignments if kind == "i"]
            return self.alignments["i", min((bits for bits in widths if bits >= type_.bits), default=max(widths))]
        kind = "v" if type_.lanes else "f" if type_.is_float else "p"
        return self.alignments.get((kind, type_.size), power_of_two_above((type_.size + 7) // 8))


USUAL = Layout.of()


@dataclass(frozen=True)
class Struct:
    fields: tuple["IRType", ...]
    packed: bool = False
    layout: Layout = USUAL

    @cached_property
    def extent(self) -> _Extent:
        """The result is kept, as a named type may be a member of another many times over."""
        offsets, end, inner = [], 0, [_extent(field, self.layout) for field in self.fields]
        for member in inner:
            offsets.append(end if self.packed else end + -end % member.alignment)
            end = offsets[-1] + member.stride
        align = 1 if self.packed else max((member.alignment for member in inner), default=1)
        align = 1 if self.packed else max(align, self.layout.alignments.get(("a", 0), 1))
        count, depth = sum(member.parts for member in inner), max((member.depth for member in inner), default=0)
        return _Extent(align, end + -end % align, count + 1, depth + 1, tuple(offsets))


@dataclass(frozen=True)
class Array:
    length: int
    element: "IRType"
    layout: Layout = USUAL


IRType = Type | Struct | Array
VOID = Struct(())
_SCALARS = {**SCALARS, "half": f16, "bfloat": bf16, "float": f32, "double": f64}
starts_type = re.compile(r"(i\d+|half|bfloat|float|double|\w*fp\d+\w*|ptr|void|metadata|target|[<\[{]|%.*)$").match


def read_type(tokens: Tokens, named: Callable[[str, int], IRType], layout: Layout, depth: int = 0) -> IRType:
    check_nesting(depth)

    def inner() -> IRType:
        return read_type(tokens, named, layout, depth + 1)

    if tokens.peek() == "{":
        return Struct(tuple(tokens.items(inner)), layout=layout)
    token = tokens.take()
    if token == "<" and tokens.peek() == "{":
        packed = Struct(tuple(tokens.items(inner)), packed=True, layout=layout)
        tokens.expect(">")
        return packed
    if token in ("<", "["):
        scalable = bool(tokens.accept("vscale") and tokens.take())
        if token == "<" and tokens.peek(3) == "addrspace" and tokens.peek(5) != "1":
            raise UnsupportedError("a vector of pointers must be in the default or the global address space")
        length, _, element, _ = int(tokens.take()), tokens.take(), inner(), tokens.take()
        if token == "<" and isinstance(element, Type):
            return vec(length, element, scalable=scalable)
        return Array(length, element, layout)
    if token.startswith("%"):
        check_nesting(depth + _extent(type_ := named(token, depth)).depth)
        return type_
    if token == "void":
        return VOID
    if token not in _SCALARS:
        raise UnsupportedError(f"the type {token} is not supported")
    if not tokens.accept("addrspace"):
        return _SCALARS[token]
    if (space := int(tokens.group()[0])) not in layout.pointers:
        raise UnsupportedError(f"the address space {space} is not supported")
    return layout.pointers[space]


def _extent(type_: IRType, layout: Layout = USUAL) -> _Extent:
    if isinstance(type_, Type):
        size, align = (type_.size + 7) // 8, layout.alignment(type_)
        return _Extent(align, size + -size % align)
    if isinstance(type_, Struct):
        return type_.extent
    element = _extent(type_.element, type_.layout)
    return _Extent(
        element.alignment, type_.length * element.stride, type_.length * element.parts + 1, element.depth + 1
    )


def alignment(type_: IRType, layout: Layout = USUAL) -> int:
    return _extent(type_, layout).alignment


def stride(type_: IRType, layout: Layout = USUAL) -> int:
    """Returns the distance between neighbours in an array, at vscale 1."""
    return _extent(type_, layout).stride


def members(type_: Struct | Array) -> list[tuple[int, IRType]]:
    """Returns each member's offset and type."""
    if isinstance(type_, Struct):
        return list(zip(type_.extent.offsets, type_.fields, strict=True))
    step = stride(type_.element, type_.layout)
    return [(index * step, type_.element) for index in range(type_.length)]


def is_scalable(type_: IRType) -> bool:
    """LLVM lets a struct hold scalable vectors only if it holds nothing else."""
    first = type_.fields[0] if isinstance(type_, Struct) and type_.fields else type_
    return isinstance(first, Type) and first.scalable


def leaves(type_: IRType) -> list[tuple[int, Type]]:
    """Returns the offset and type of every scalar and vector inside."""
    if isinstance(type_, Type):
        return [(0, type_)]
    if _extent(type_).parts > MAX_MEMBERS + 1:
        raise UnsupportedError(f"a struct or an array is over the limit of {MAX_MEMBERS:,} members")
    return [(offset + inner, leaf) for offset, member in members(type_) for inner, leaf in leaves(member)]
