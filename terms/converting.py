"""Masked accesses that convert each lane on its way to or from memory, and those that address it by an index.

Each is defined by a plain access, which `unfolded` gives. The plain ones take a vector of addresses, as LLVM's do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .access import as_address, check_alignment, gather, masked_load, masked_store, memory, scatter
from .errors import TermTypeError
from .integers import resize
from .op import LaneOp, Lanes, StructuralOp, as_term
from .primitives import fpext, fptrunc, select, sext, trunc, zext
from .term import Operand, Term, constant_lanes, fold, from_bits, node, var
from .types import Kind, Type, i64, mem
from .vector import splat


@dataclass(frozen=True)
class Access:
    """The parts of a converting or indexed access. `but` changes some parts, and `term` builds the access again."""

    writes: bool
    state: Term
    base: Term
    value: Term  # This is what is written, or what a lane that is off holds after a read.
    mask: Term
    element: Type  # Each lane has this type in memory.
    sign_extends: bool = False
    index: Term | None = None  # Without one, the lanes are consecutive.
    scale: int = 1
    signed: bool = True  # The index is extended by its sign.
    align: int = 1

    @staticmethod
    def of(term: Term) -> "Access":
        state, base, first, second, *index = term.args
        align, element, *rest = term.attrs
        writes = term.type is mem
        value, mask = (first, second) if writes else (second, first)
        sign_extends = not writes and rest.pop(0)
        access = Access(writes, state, base, value, mask, element, sign_extends, align=align)
        return access.but(index=index[0], scale=rest[0], signed=rest[1]) if index else access

    def but(self, **changes: Any) -> "Access":
        return replace(self, **changes)

    @property
    def indices(self) -> Term:
        """Returns the index of a gather or a scatter, which always has one."""
        assert self.index is not None
        return self.index

    @property
    def memory_type(self) -> Type:
        return self.value.type.with_element(self.element)

    @property
    def converts(self) -> bool:
        """Tells whether the lanes in memory are narrower than those of the value."""
        return self.element is not self.value.type.element

    @property
    def conversion(self) -> LaneOp:
        if self.element.is_float:
            return fptrunc if self.writes else fpext
        return trunc if self.writes else sext if self.sign_extends else zext

    @property
    def index_extension(self) -> LaneOp:
        return sext if self.signed else zext

    @property
    def term(self) -> Term:
        """Builds the access. An attribute that makes no difference gets one value, so equal accesses are one node."""
        args = (self.state, self.base, *((self.value, self.mask) if self.writes else (self.mask, self.value)))
        attrs: tuple[object, ...] = (self.align, self.element)
        if not self.writes:
            attrs += (self.sign_extends and self.converts and self.element.is_int,)
        type_ = mem if self.writes else self.value.type
        if self.index is None:
            return node(TRUNCATING_STORE if self.writes else EXTENDING_LOAD, type_, args, attrs)
        attrs += (self.scale, self.signed or self.index.type.bits == 64)
        return node(INDEXED_SCATTER if self.writes else INDEXED_GATHER, type_, (*args, self.index), attrs)

    @property
    def addresses(self) -> Term:
        """Returns the address of each lane, or of the first if they are consecutive."""
        if self.index is None:
            return self.base
        offsets = resize(self.index, i64, self.index_extension)
        if self.scale > 1:
            offsets = offsets * self.scale if self.scale & self.scale - 1 else offsets << self.scale.bit_length() - 1
        if self.base.value is None:
            return splat(self.base, offsets.type) + offsets
        return offsets + self.base.value if self.base.value else offsets

    def __str__(self) -> str:
        words = []
        if self.converts:
            words.append(f"{self.conversion} {'to' if self.writes else 'from'} {self.memory_type}")
        if self.index is not None:
            words.append(f"{'' if self.signed else 'un'}signed {'' if self.scale > 1 else 'un'}scaled offset")
        return ", ".join(words)


def on_variables(writes: bool, type_: Type, index: Type | None = None) -> Access:
    """Returns an access that does not convert, with a variable for each operand."""
    indices = None if index is None else var("index", type_.with_element(index))
    value, mask = var("value", type_), var("mask", type_.with_bits(1))
    return Access(writes, memory, var("base", i64), value, mask, type_.element, index=indices)


def unfolded(term: Term) -> Term:
    """Returns an equal term that uses a plain access, with the conversion and the address arithmetic outside it."""
    access = Access.of(term)
    where, value, mask = (access.state, access.addresses), access.value, access.mask
    if access.writes:
        narrow = access.conversion(value, access.element) if access.converts else value
        return (masked_store if access.index is None else scatter)(*where, narrow, mask, align=access.align)
    read = masked_load if access.index is None else gather
    if not access.converts:
        return read(*where, mask, value, align=access.align)
    wide = access.conversion(read(*where, mask, from_bits(0, access.memory_type), align=access.align), value.type)
    return wide if value.value == 0 else select(mask, wide, value)


def _by_lanes(term: Term, args: Sequence[Lanes], vscale: int) -> Lanes:
    def lanes(part: Term, operands: list[Lanes]) -> Lanes:
        if isinstance(part.op, StructuralOp) and part.op.by_lanes:
            return part.op.by_lanes(part, operands, vscale)
        if operands:
            return [node(part.op, part.type.element, lane) for lane in zip(*operands, strict=True)]
        return [from_bits(bits, part.type.element) for bits in constant_lanes(part, vscale)]

    inputs = [var(str(place), arg.type) for place, arg in enumerate(term.args)]
    return fold([unfolded(term.with_args(inputs))], lanes, dict(zip(inputs, args, strict=True)))[0]


def _operation(name: str, *attributes: str) -> StructuralOp:
    keywords = ("align", "element", *attributes)
    return StructuralOp(name, _by_lanes, None, keywords, remark=lambda term: str(Access.of(term)))


TRUNCATING_STORE = _operation("truncating_store")
EXTENDING_LOAD = _operation("extending_load", "sign_extends")
INDEXED_SCATTER = _operation("indexed_scatter", "scale", "signed")
INDEXED_GATHER = _operation("indexed_gather", "sign_extends", "scale", "signed")
CONVERTING = (TRUNCATING_STORE, EXTENDING_LOAD, INDEXED_SCATTER, INDEXED_GATHER)


def _checked(
    op: StructuralOp, state: Term, base: Operand, value: Term, mask: Operand, element: Type | None, align: int
) -> Access:
    type_ = value.type
    element = type_.element if element is None else element
    if not type_.lanes or type_.bits % 8 or type_.kind is Kind.POINTER:
        raise TermTypeError(f"{op} takes a vector of integers or floats of whole bytes, not {type_}")
    is_narrower = isinstance(element, Type) and element.kind is type_.kind and element.bits < type_.bits
    if element is not type_.element and not (is_narrower and not element.lanes and element.bits % 8 == 0):
        raise TermTypeError(f"{op} cannot keep the lanes of {type_} in memory as {element}")
    check_alignment(op, align)
    address = as_address(op, base)
    on, writes = as_term(op, mask, type_.with_bits(1)), op in (TRUNCATING_STORE, INDEXED_SCATTER)
    return Access(writes, as_term(op, state, mem), address, value, on, element, align=align)


def _indexed(access: Access, index: Term, scale: int, signed: bool) -> Term:
    if (
        not isinstance(index, Term)
        or index.type.bits > 64
        or index.type is not access.mask.type.with_bits(index.type.bits)
    ):
        raise TermTypeError(f"an index has one integer of up to 64 bits for each lane of {access.value.type}")
    if not isinstance(scale, int) or not 0 < scale < 1 << 63:
        raise TermTypeError(f"a scale is a positive number of bytes, not {scale!r}")
    return access.but(index=index, scale=scale, signed=bool(signed)).term


def truncating_store(
    state: Term, address: Operand, value: Term, mask: Operand = 1, *, element: Type, align: int = 1
) -> Term:
    """Writes the lanes that are on as consecutive elements: integers are truncated, and floats are rounded."""
    return _checked(TRUNCATING_STORE, state, address, value, mask, element, align).term


def extending_load(
    state: Term,
    address: Operand,
    mask: Operand,
    otherwise: Term,
    *,
    element: Type,
    sign_extends: bool = False,
    align: int = 1,
) -> Term:
    """Reads consecutive elements and extends them. The lanes that are off come from `otherwise`, which is wide."""
    access = _checked(EXTENDING_LOAD, state, address, otherwise, mask, element, align)
    return access.but(sign_extends=bool(sign_extends)).term


def indexed_scatter(
    state: Term,
    base: Operand,
    value: Term,
    mask: Operand,
    index: Term,
    *,
    scale: int = 1,
    signed: bool = True,
    element: Type | None = None,
    align: int = 1,
) -> Term:
    """Writes each lane that is on at `base + index * scale`, truncated to `element`. The later lane wins."""
    return _indexed(_checked(INDEXED_SCATTER, state, base, value, mask, element, align), index, scale, signed)


def indexed_gather(
    state: Term,
    base: Operand,
    mask: Operand,
    otherwise: Term,
    index: Term,
    *,
    scale: int = 1,
    signed: bool = True,
    element: Type | None = None,
    sign_extends: bool = False,
    align: int = 1,
) -> Term:
    """Reads an `element` at `base + index * scale` for each lane that is on, and extends it."""
    access = _checked(INDEXED_GATHER, state, base, otherwise, mask, element, align)
    return _indexed(access.but(sign_extends=bool(sign_extends)), index, scale, signed)
