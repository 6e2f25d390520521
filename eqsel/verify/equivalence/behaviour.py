"""Flattens terms: gives what they do at one vector length as simple scalar terms, with no stores in their values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from eqsel.terms import primitives as p
from eqsel.terms.access import LOAD, LOOKUP, MASKED_LOAD, MASKED_STORE, STORE, base_and_offset, memory
from eqsel.terms.meaning import definition, lanes_from, placeholders, traps
from eqsel.terms.op import Lanes
from eqsel.terms.term import UNDEF, Term, const, fold, from_bits, node, substitute, walk
from eqsel.terms.types import Type, i1, i8
from eqsel.terms.vector import BITCAST

from .deadline import check_time
from .fields import Fields, joined, sliced
from .simplifying import Simplifier

TRUE, FALSE = const(1, i1), const(0, i1)
MISALIGNED = "an access is not aligned as it must be"


class Access(NamedTuple):
    address: Term
    size: int
    on: Term
    align: int
    value: Term | None = None  # A store writes this.


class ByteWrite(NamedTuple):
    address: Term
    byte: Term
    on: Term


@dataclass
class Behaviour:
    reads: dict[Access, None] = field(default_factory=dict)
    traps: dict[Term, None] = field(default_factory=dict)
    # Each state of memory maps to the state before it and the write between them.
    writes: dict[Term, tuple[Term, Access]] = field(default_factory=dict)

    def leading_to(self, state: Term) -> list[Access]:
        """Lists in order the writes that lead from the first memory to this state."""
        writes = []
        while state is not memory:
            state, access = self.writes[state]
            writes.append(access)
        return writes[::-1]


class Flattener:
    """One side of a comparison. Both sides share a simplifier, so that what they have in common is one term."""

    def __init__(self, simple: Simplifier, vscale: int) -> None:
        self.simple, self.vscale, self.behaviour = simple, vscale, Behaviour()
        self._flat: dict[Term, Term] = {}
        self._bytes: dict[Term, tuple[ByteWrite, ...]] = {memory: ()}

    def lanes(self, roots: Sequence[Term], bound: Mapping[Term, Lanes] = {}) -> tuple[Lanes, ...]:
        """`bound` has the flat lanes of some variables."""
        self._flat.update((lane, lane) for lanes in bound.values() for lane in lanes)
        return fold(roots, self._step, bound)

    def _step(self, term: Term, args: Sequence[Lanes]) -> Lanes:
        if term.op is BITCAST:
            lanes = self.unpacked(self.packed(args[0]), term.type)
            self._flat.update(zip(lanes, lanes, strict=True))
            return lanes
        return [self.scalar(lane) for lane in lanes_from(term, args, self.vscale)]

    def packed(self, lanes: Lanes) -> Fields:
        return joined(map(self.simple.fields, lanes))

    def unpacked(self, fields: Fields, type_: Type) -> Lanes:
        starts = range(0, type_.bits * type_.count_at(self.vscale), type_.bits)
        return [self.simple.typed(sliced(fields, start, type_.bits), type_.element) for start in starts]

    def scalar(self, root: Term) -> Term:
        """Flattens a scalar term, and records its reads, writes and traps."""
        flat = self._flat
        if root not in flat:
            check_time()
        for term in walk([root], flat):
            flat[term] = made = self._made(term.with_args([flat[arg] for arg in term.args]))
            flat.setdefault(made, made)
        return flat[root]

    def _where_it_traps(self, term: Term) -> Term:
        """Returns the condition under which the outermost operation traps. Its operands are flat already."""
        inputs = placeholders(term)
        (condition,) = substitute([traps([term.with_args(inputs)])], dict(zip(inputs, term.args, strict=True)))
        return self.scalar(condition)

    def _made(self, term: Term) -> Term:
        """Flattens one operation, whose operands are flat already."""
        if term.op in (*p.DIVISIONS, LOOKUP):
            self.behaviour.traps[self._where_it_traps(term)] = None
        if term.op in (LOAD, MASKED_LOAD):
            state, address, *guard = term.args
            on = guard[0] if guard else TRUE
            self.behaviour.reads[Access(address, term.type.bits // 8, on, term.attrs[0])] = None
            value = self.read(state, address, term.type)
            return self.simple(p.select, term.type, on, value, guard[1]) if guard else value
        if term.op in (STORE, MASKED_STORE):
            return self._written(term)
        if term.op is LOOKUP:
            meaning = definition(term)
            assert meaning is not None
            return self.scalar(meaning)
        if term.op is p.TABLE_BYTE and (offset := term.args[0].value) is not None:
            return from_bits(int.from_bytes(term.attrs[0][offset : offset + 1]), i8)
        return from_bits(0, term.type) if term.op is UNDEF else self.simple.make(term)

    def _written(self, term: Term) -> Term:
        state, address, value, *guard = term.args
        on = guard[0] if guard else TRUE
        if on is FALSE:
            return state
        access = Access(address, value.type.bits // 8, on, term.attrs[0], value)
        self.behaviour.writes[term] = state, access
        self._bytes[term] = (*self._bytes[state], *self.bytes_of(access))
        return term

    def bytes_of(self, access: Access) -> list[ByteWrite]:
        assert access.value is not None
        bytes_ = self.unpacked(self.simple.fields(access.value), i8.with_lanes(access.size))
        return [ByteWrite(self.simple.offset(access.address, at), byte, access.on) for at, byte in enumerate(bytes_)]

    def read(self, state: Term, address: Term, type_: Type) -> Term:
        """Builds a loaded value from the writes before it.

        Where two addresses share a base, it is known whether they are equal. Otherwise the value is a select on that.
        """
        simple, bytes_ = self.simple, []
        for place in (simple.offset(address, at) for at in range(type_.bits // 8)):
            check_time()
            value, base = node(p.READ_BYTE, i8, (memory, place, TRUE)), base_and_offset(place)[0]
            for write in self._bytes[state]:
                if write.address is place or base_and_offset(write.address)[0] is not base:
                    hits = simple(p.and_, i1, write.on, simple(p.eq, i1, place, write.address))
                    value = simple(p.select, i8, hits, write.byte, value)
            bytes_.append(value)
        return simple.typed(self.packed(bytes_), type_)
