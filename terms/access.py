"""Memory as a value: a store gives a new memory, and a load names the memory that it reads. It is little-endian."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate

from .errors import TermTypeError, UnsupportedError
from .floating import bits_of, with_type
from .integers import resize
from .op import Lanes, StructuralOp, as_term
from .primitives import READ_BYTE, TABLE_BYTE, WRITE_BYTE, add, lshr, or_, select, sext, zext
from .term import Op, Operand, Term, const, from_bits, node, var, walk
from .types import MAX_BITS, Kind, Type, i1, i8, i64, mem, ptr
from .vector import bitcast

memory = var("memory", mem)
"""Memory as it is on entry."""

_ALWAYS = const(1, i1)


def ptradd(pointer: Term, offset: Operand) -> Term:
    """Returns the pointer moved by a signed number of bytes."""
    if pointer.type.kind is not Kind.POINTER:
        raise TermTypeError(f"ptradd takes a pointer, not {pointer.type}")
    return with_type(bits_of(pointer) + (resize(offset, i64, sext) if isinstance(offset, Term) else offset), ptr)


def advance(address: Term, distance: int) -> Term:
    """Returns an integer address plus some bytes, which join any constant that it already adds."""
    if not distance:
        return address
    base, offset = base_and_offset(address)
    return base + from_bits(offset + distance, base.type) if offset + distance else base


def base_and_offset(address: Term) -> tuple[Term, int]:
    """Splits an address into a base and the signed constant that is added to it."""
    offset = 0
    while address.op is add and address.args[1].value is not None:
        address, offset = address.args[0], offset + i64.signed(address.args[1].attrs[0])
    return address, offset


def alignment_at(align: int, distance: int) -> int:
    """Returns what is left of an address's alignment, `distance` bytes further on."""
    return min(align, distance & -distance) if distance else align


def accessed_type(access: Term) -> Type:
    return access.args[2].type if access.type is mem else access.type


def mask_of(access: Term) -> Term:
    """Returns the mask of one of the `ACCESSES`. For a plain load or store, that is a scalar true."""
    if access.op is LOAD or access.op is STORE:
        return _ALWAYS
    return access.args[3 if access.type is mem else 2]


def memory_age(root: Term, ages: dict[Term, int]) -> int:
    """Counts the states of memory, one after another, that a term depends on. `ages` keeps the answers so far."""
    for term in walk([root], ages):
        age = max((ages[arg] for arg in term.args), default=0)
        ages[term] = age + 1 if term.type is mem else age
    return ages[root]


# What a scalar access does to each byte


def _join_bytes(byte: Callable[[int], Term], type_: Type) -> Term:
    wide = type_.with_bits(type_.bits)
    return with_type(reduce(or_, [resize(byte(at), wide) << 8 * at for at in range(type_.bits // 8)]), type_)


def _read_bytes(term: Term) -> Term:
    (state, address), on = term.args[:2], mask_of(term)
    value = _join_bytes(lambda at: node(READ_BYTE, i8, (state, advance(address, at), on)), term.type)
    return value if term.op is LOAD else select(on, value, term.args[3])


def _write_bytes(term: Term) -> Term:
    (state, address, value), on = term.args[:3], mask_of(term)
    for at in range(value.type.bits // 8):
        state = node(WRITE_BYTE, mem, (state, advance(address, at), resize(lshr(bits_of(value), 8 * at), i8), on))
    return state


def _table_bytes(term: Term) -> Term:
    return _join_bytes(lambda at: node(TABLE_BYTE, i8, (advance(term.args[0], at),), term.attrs), term.type)


# Where each lane of a vector access goes: an address and its alignment

_Places = Callable[[Term, Sequence[Lanes], int], Iterator[tuple[Term, int]]]


def _consecutive(term: Term, args: Sequence[Lanes], vscale: int) -> Iterator[tuple[Term, int]]:
    type_ = accessed_type(term)
    for distance in range(0, type_.count_at(vscale) * type_.bits // 8, type_.bits // 8):
        yield advance(args[1][0], distance), alignment_at(term.attrs[0], distance)


def _scattered(term: Term, args: Sequence[Lanes], _: int) -> Iterator[tuple[Term, int]]:
    return ((address, term.attrs[0]) for address in args[1])


def _packed(term: Term, args: Sequence[Lanes], _: int) -> Iterator[tuple[Term, int]]:
    stride, mask = accessed_type(term).bits // 8, args[3 if term.type is mem else 2]
    addresses = accumulate(mask[:-1], lambda address, on: address + zext(on, i64) * stride, initial=args[1][0])
    return ((address, alignment_at(term.attrs[0], stride)) for address in addresses)


def _reader(name: str, places: _Places) -> StructuralOp:
    def by_lanes(term: Term, args: Sequence[Lanes], vscale: int) -> Lanes:
        op = LOAD if term.op is LOAD else MASKED_LOAD
        return [
            node(op, term.type.element, (args[0][0], address, *rest), (align,))
            for (address, align), *rest in zip(places(term, args, vscale), *args[2:], strict=True)
        ]

    return StructuralOp(name, by_lanes, _read_bytes, ("align",), takes_type=name == "load")


def _writer(name: str, places: _Places) -> StructuralOp:
    def by_lanes(term: Term, args: Sequence[Lanes], vscale: int) -> Lanes:
        op, state = STORE if term.op is STORE else MASKED_STORE, args[0][0]
        for (address, align), *rest in zip(places(term, args, vscale), *args[2:], strict=True):
            state = node(op, mem, (state, address, *rest), (align,))
        return [state]

    return StructuralOp(name, by_lanes, _write_bytes, ("align",))


def _table_lanes(term: Term, args: Sequence[Lanes], vscale: int) -> Lanes:
    element = term.type.element
    distances = range(0, term.type.count_at(vscale) * element.bits // 8, element.bits // 8)
    return [node(LOOKUP, element, (advance(args[0][0], distance),), term.attrs) for distance in distances]


LOAD, STORE = _reader("load", _consecutive), _writer("store", _consecutive)
MASKED_LOAD, MASKED_STORE = _reader("masked_load", _consecutive), _writer("masked_store", _consecutive)
GATHER, SCATTER = _reader("gather", _scattered), _writer("scatter", _scattered)
EXPAND_LOAD, COMPRESS_STORE = _reader("expand_load", _packed), _writer("compress_store", _packed)
LOOKUP = StructuralOp("lookup", _table_lanes, _table_bytes, ("table",), takes_type=True)
CONTIGUOUS = (LOAD, STORE, MASKED_LOAD, MASKED_STORE)
ACCESSES = (*CONTIGUOUS, GATHER, SCATTER, EXPAND_LOAD, COMPRESS_STORE)


def storage_type(type_: Type) -> Type:
    """Returns what stands in memory for a type: lanes that are not whole bytes are packed, and padded with zeros."""
    if type_.bits % 8 == 0:
        return type_
    if type_.size % 8 == 0:
        return i8.with_lanes(type_.size // 8, type_.scalable)
    if type_.scalable or type_.size > MAX_BITS:
        raise UnsupportedError(f"{type_} does not fill whole bytes of memory")
    return i8.with_bits(type_.size + -type_.size % 8)


def to_storage(value: Term) -> Term:
    stored = storage_type(value.type)
    if value.type.size % 8:
        return zext(bitcast(value, i8.with_bits(value.type.size)), stored)
    return bitcast(value, stored)


def from_storage(stored: Term, type_: Type) -> Term:
    return bitcast(resize(stored, i8.with_bits(type_.size)) if type_.size % 8 else stored, type_)


def check_alignment(op: Op, align: object) -> None:
    if not isinstance(align, int) or align < 1 or align & (align - 1):
        raise TermTypeError(f"{op}: an alignment is a power of two, not {align!r}")


def as_address(op: Op, address: Operand, type_: Type = i64) -> Term:
    """Returns the address operand of an access, which is always an integer. A user may give a pointer or a number."""
    if isinstance(address, Term) and address.type.kind is Kind.POINTER:
        address = bits_of(address)
    return as_term(op, address, type_)


def _access(op: Op, result: Type, state: Term, address: Operand, rest: tuple[Term, ...], align: int) -> Term:
    accessed = rest[0].type if result is mem else result
    if accessed.bits % 8 or accessed is mem:
        raise TermTypeError(f"{op} takes lanes of whole bytes, not {accessed}")
    check_alignment(op, align)
    address = as_address(op, address, accessed.with_bits(64) if op in (GATHER, SCATTER) else i64)
    return node(op, result, (as_term(op, state, mem), address, *rest), (align,))


def load(state: Term, address: Operand, type_: Type, *, align: int = 1) -> Term:
    return from_storage(_access(LOAD, storage_type(type_), state, address, (), align), type_)


def store(state: Term, address: Operand, value: Term, *, align: int = 1) -> Term:
    return _access(STORE, mem, state, address, (to_storage(value),), align)


def _masked_read(op: Op, state: Term, address: Operand, mask: Operand, otherwise: Term, align: int) -> Term:
    return _access(
        op, otherwise.type, state, address, (as_term(op, mask, otherwise.type.with_bits(1)), otherwise), align
    )


def _masked_write(op: Op, state: Term, address: Operand, value: Term, mask: Operand, align: int) -> Term:
    return _access(op, mem, state, address, (value, as_term(op, mask, value.type.with_bits(1))), align)


def masked_load(state: Term, address: Operand, mask: Operand, otherwise: Term, *, align: int = 1) -> Term:
    """Reads only the lanes that are on; the rest come from `otherwise`. A scalar is one lane."""
    return _masked_read(MASKED_LOAD, state, address, mask, otherwise, align)


def masked_store(state: Term, address: Operand, value: Term, mask: Operand, *, align: int = 1) -> Term:
    """Writes only the lanes that are on. A scalar is one lane."""
    return _masked_write(MASKED_STORE, state, address, value, mask, align)


def gather(state: Term, addresses: Term, mask: Operand, otherwise: Term, *, align: int = 1) -> Term:
    return _masked_read(GATHER, state, addresses, mask, otherwise, align)


def scatter(state: Term, addresses: Term, value: Term, mask: Operand, *, align: int = 1) -> Term:
    """Where addresses collide, the later lane wins."""
    return _masked_write(SCATTER, state, addresses, value, mask, align)


def expand_load(state: Term, address: Operand, mask: Operand, otherwise: Term, *, align: int = 1) -> Term:
    """Reads consecutive elements into the lanes that are on."""
    return _masked_read(EXPAND_LOAD, state, address, mask, otherwise, align)


def compress_store(state: Term, address: Operand, value: Term, mask: Operand, *, align: int = 1) -> Term:
    """Writes the lanes that are on to consecutive elements."""
    return _masked_write(COMPRESS_STORE, state, address, value, mask, align)


def lookup(offset: Operand, type_: Type, *, table: bytes) -> Term:
    """Reads constant bytes, at an offset that must keep the read inside them."""
    stored, offset = storage_type(type_), as_term(LOOKUP, offset, i64)
    if not isinstance(table, bytes) or len(table) < stored.size // 8:
        raise TermTypeError(f"lookup takes a table of bytes that holds at least one {type_}")
    if offset.value is None or type_.scalable:
        return from_storage(node(LOOKUP, stored, (offset,), (table,)), type_)
    data = int.from_bytes(table[offset.value : offset.value + stored.size // 8], "little")
    return from_storage(from_bits([data >> lane * stored.bits for lane in range(stored.count)], stored), type_)
