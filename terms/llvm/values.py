"""LLVM's values: terms, aggregates of them, and pointers whose target is partly known."""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from .. import ieee
from ..errors import UnsupportedError
from ..floating import bits_of, with_type
from ..integers import resize
from ..numbers import folded
from ..poison import not_poison
from ..primitives import add, mul, select, sext
from ..term import CONST, UNDEF, Term, const, constant_lanes, from_bits, undef
from ..threads import Space, address_type, from_generic, to_generic
from ..types import Type, i8, i64, ptr
from ..vector import UNDEF_LANE, concat, shuffle, splat, vscale
from .layout import SPACES, Array, IRType, Layout, Struct, is_scalable, leaves, members, read_type, starts_type, stride
from .tokens import Tokens, unescape


@dataclass(frozen=True)
class TablePointer:
    """A pointer into constant bytes. It has no address, so it can only be moved, chosen and read through."""

    table: bytes
    offset: Term


@dataclass(frozen=True)
class SpacePointer:
    """A generic pointer that is known to point into one address space of a GPU, with its address there."""

    space: Space
    address: Term

    def as_pointer(self, type_: IRType) -> Term:
        """Returns the value of LLVM's pointer type for that space."""
        assert isinstance(type_, Type)
        return with_type(resize(self.address, type_.with_bits(type_.bits)), type_)


Value = Term | TablePointer | SpacePointer | tuple["Value", ...]


def as_term(value: Value) -> Term:
    if isinstance(value, SpacePointer):
        return with_type(to_generic(value.address, space=value.space), ptr)
    if not isinstance(value, Term):
        raise UnsupportedError("a constant global can be read, but its address cannot be used in any other way")
    return value


def flatten(value: Value) -> list[Term]:
    return [leaf for member in value for leaf in flatten(member)] if isinstance(value, tuple) else [as_term(value)]


def assemble(type_: IRType, terms: Iterator[Term]) -> Value:
    """Groups terms into a value of an aggregate type. It undoes `flatten`."""
    return next(terms) if isinstance(type_, Type) else tuple(assemble(member, terms) for _, member in members(type_))


def choose(condition: Term, a: Value, b: Value) -> Value:
    """Selects between two values of any kind, and keeps what is known of where two pointers point."""
    if isinstance(a, tuple) and isinstance(b, tuple):
        return tuple(choose(condition, x, y) for x, y in zip(a, b, strict=True))
    if isinstance(a, TablePointer) and isinstance(b, TablePointer):
        if a.table == b.table:
            return TablePointer(a.table, select(condition, a.offset, b.offset))
        return TablePointer(a.table + b.table, select(condition, a.offset, b.offset + len(a.table)))
    if isinstance(a, SpacePointer) and isinstance(b, SpacePointer):
        if a.space == b.space:
            return SpacePointer(a.space, select(condition, a.address, b.address))
        if {a.space, b.space} == {"global", "read_only"}:
            return SpacePointer("global", select(condition, a.address, b.address))
    return select(condition, as_term(a), as_term(b))


def _in_shape(x: Term, shape: Type) -> Term:
    """Splats a scalar to the lanes of `shape`. A vector is left as it is."""
    if x.type.lanes or not shape.lanes:
        return x
    return splat(x, shape.with_element(x.type)) if x.value is None else from_bits(x.value, shape.with_element(x.type))


def _plus(a: Term, b: Term) -> Term:
    a, b = _in_shape(a, b.type), _in_shape(b, a.type)
    return a if b.value == 0 else b if a.value == 0 else folded(add, a.type, (a, b))


def element_pointer(type_: IRType, base: Value, indices: Sequence[Term], layout: Layout) -> Value:
    """Computes LLVM's getelementptr."""
    if isinstance(base, SpacePointer):
        return replace(base, address=bits_of(as_term(element_pointer(type_, base.address, indices, layout))))
    address = base.offset if isinstance(base, TablePointer) else bits_of(as_term(base))
    type_, word = Array(0, type_), address.type.element
    for index in indices:
        if isinstance(type_, Struct):
            distance, type_ = members(type_)[index.attrs[0]]
            address = _plus(address, const(distance, word))
            continue
        type_ = type_.element
        wide = resize(index, word, sext)
        wide = folded(wide.op, wide.type, wide.args, wide.attrs)
        if is_scalable(type_):
            wide = wide * _in_shape(vscale(), wide.type)
        step = from_bits(stride(type_, layout), wide.type)
        address = _plus(address, wide if step.value == 1 else folded(mul, wide.type, (wide, step)))
    if isinstance(base, TablePointer):
        return TablePointer(base.table, address)
    return with_type(address, ptr) if word is i64 else address


def _scalar(token: str, type_: Type) -> Term:
    if token in ("true", "false"):
        return const(int(token == "true"), type_)
    if not token.lstrip("-")[:1].isdigit():
        raise UnsupportedError(f"the constant expression `{token}` is not supported")
    if not type_.is_float:
        return from_bits(int(token), type_)
    if token.startswith(("0xH", "0xR")):
        return from_bits(int(token[3:], 16), type_)
    if not token.startswith("0x"):
        return const(float(token), type_)
    # Both float and double are printed as a double's bits. A NaN keeps its sign and payload.
    bits = int(token, 16)
    if bits >> 52 & 0x7FF != 0x7FF:
        return const(struct.unpack("<d", bits.to_bytes(8, "little"))[0], type_)
    payload = (bits & (1 << 52) - 1) >> 53 - type_.precision
    return from_bits(bits >> 63 << type_.bits - 1 | ieee.infinity(type_) | payload, type_)


def _vector(lanes: list[Term], type_: Type) -> Term:
    constant = from_bits([lane.value or 0 for lane in lanes], type_)
    if all(lane.op is CONST for lane in lanes):
        return constant
    if not_poison(type_.element) in lanes:
        return concat(*lanes)
    return shuffle(constant, mask=[UNDEF_LANE if lane.op is UNDEF else place for place, lane in enumerate(lanes)])


def shuffle_mask(mask: Term) -> list[int]:
    """Returns the lanes of a constant vector, some of which may be open."""
    if mask.op is UNDEF:
        return [UNDEF_LANE] * mask.type.lanes
    if mask.op is CONST:
        return list(constant_lanes(mask))
    return [constant_lanes(mask.args[0])[place] if place >= 0 else place for place in mask.attrs[0]]


def image(type_: IRType, value: Value, layout: Layout) -> bytes:
    """Returns a constant's bytes in memory."""
    data = bytearray(stride(type_, layout))
    for (offset, leaf), term in zip(leaves(type_), flatten(value), strict=True):
        bits = sum(max(lane, 0) << place * leaf.bits for place, lane in enumerate(shuffle_mask(term)))
        size = (leaf.size + 7) // 8
        data[offset : offset + size] = bits.to_bytes(size, "little")
    return bytes(data)


@dataclass(frozen=True)
class Operands:
    """Reads the types and values on one line."""

    tokens: Tokens
    named_type: Callable[[str, int], IRType]
    address_of: Callable[[str], Value]  # This gives the address of a global.
    layout: Layout
    locals: Mapping[str, Value]
    target_intrinsic: Callable[..., Value | None]
    numbers: Mapping[str, str]  # These are the module's metadata nodes that hold one float.
    marks: bool = False  # If so, what is poison is told apart from what is only undefined.
    has_spaces: bool = False  # Pointers are followed into every address space of a GPU.
    read: list[Value] = field(default_factory=list)  # These are the line's operands so far.

    def type(self) -> IRType:
        return read_type(self.tokens, self.named_type, self.layout)

    def flags(self) -> dict[str, list[str]]:
        return self.tokens.words_until(starts_type)

    def typed(self) -> Value:
        value = self.value(self.type())
        self.tokens.accept(",")
        return value

    def term(self) -> Term:
        return as_term(self.typed())

    def space(self) -> Space:
        """Looks at the address space of the type that comes next. Any other type counts as generic."""
        return SPACES.get(int(self.tokens.peek(3)), "generic") if self.tokens.peek(1) == "addrspace" else "generic"

    def located(self, value: Value, space: Space) -> Value:
        """Turns a pointer whose type is in some address space into a generic pointer to the same place."""
        if space == "generic" or not isinstance(value, Term):
            return value
        if self.has_spaces:
            return SpacePointer(space, resize(bits_of(value), address_type(space)))
        if space != "global":
            raise UnsupportedError(f"{space} memory is supported only in code for a GPU's threads")
        return value

    def pointer(self) -> Value:
        space = self.space()
        return self.located(self.typed(), space)

    def cast_pointer(self) -> Value:
        """Reads the operands of an `addrspacecast`."""
        value = self.pointer()
        self.tokens.expect("to")
        space, type_ = self.space(), self.type()
        if space == "generic" or isinstance(value, TablePointer):
            return value
        if isinstance(value, SpacePointer) and value.space == space:
            return value.as_pointer(type_)
        if space == "global" and isinstance(value, SpacePointer) and value.space == "read_only":
            return value
        if not self.has_spaces:
            return self.located(value, space)
        return SpacePointer(space, from_generic(bits_of(as_term(value)), space=space)).as_pointer(type_)

    def alignment(self) -> int:
        return int(self.tokens.take()) if self.tokens.accept("align") else 1

    def element_pointer(self) -> Value:
        type_ = self.type()
        self.tokens.expect(",")
        base, indices = self.typed(), []
        while starts_type(self.tokens.peek()):
            indices.append(self.term())
        return element_pointer(type_, base, indices, self.layout)

    def value(self, type_: IRType) -> Value:
        count, value = len(self.read), self._value(type_)
        self.read[count:] = [value]
        return value

    def _value(self, type_: IRType) -> Value:
        tokens = self.tokens
        if tokens.peek() in ("<", "[", "{"):
            packed = isinstance(type_, Struct) and tokens.accept("<")
            items = tokens.items(self.typed)
            if packed:
                tokens.expect(">")
            return _vector(flatten(tuple(items)), type_) if isinstance(type_, Type) else tuple(items)
        token = tokens.take()
        if token.startswith("%"):
            return self.locals[token]
        if token.startswith("@"):
            return self.address_of(token)
        if token.startswith('c"'):
            return tuple(from_bits(byte, i8) for byte in unescape(token))
        if token in ("undef", "poison"):
            open_ = not_poison if self.marks and token == "undef" else undef
            return assemble(type_, (open_(leaf) for _, leaf in leaves(type_)))
        if token in ("zeroinitializer", "null"):
            return assemble(type_, (from_bits(0, leaf) for _, leaf in leaves(type_)))
        assert isinstance(type_, Type)
        if token == "splat":
            return _in_shape(tokens.items(self.term)[0], type_)
        if token == "getelementptr":
            while tokens.accept("inbounds", "nuw", "nusw"):
                pass
            return tokens.items(self.element_pointer)[0]
        if token == "addrspacecast":
            return tokens.items(self.cast_pointer)[0]
        if token in ("inttoptr", "ptrtoint"):
            tokens.expect("(")
            address = self.term()
            tokens.expect("to")
            self.type()
            tokens.expect(")")
            return with_type(resize(bits_of(address), type_.with_bits(type_.bits)), type_)
        return _scalar(token, type_)
