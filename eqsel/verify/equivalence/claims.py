"""What must be shown of code beside its source: its values, its memory, and that it does nothing more."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby, pairwise
from typing import NamedTuple

from pyrsistent import pmap

from eqsel.terms import fabs, ieee, unordered
from eqsel.terms import primitives as p
from eqsel.terms.access import base_and_offset, memory
from eqsel.terms.floating import bits_of
from eqsel.terms.term import Term, const
from eqsel.terms.types import i1

from .behaviour import FALSE, MISALIGNED, TRUE, Access, ByteWrite, Flattener
from .cutting import Claim, Prover, differ

_PAGE = 4096


class Freedom(NamedTuple):
    """Where the source leaves a value open."""

    anything: Term = FALSE  # Where this holds the value is poison, so any bits will do.
    choice: Term = FALSE  # Where this holds several values are right, so a difference proves no fault.


class Pair(NamedTuple):
    name: str
    wanted: Term
    got: Term
    freedom: Freedom = Freedom()


@dataclass(frozen=True)
class Comparison:
    """The source and the code that is to refine it. Every term in it is flat."""

    source: Flattener
    code: Flattener
    pairs: Sequence[Pair]
    memories: tuple[Term, Term] = (memory, memory)  # Each side leaves the memory like this.
    assumed: Sequence[Term] = ()
    readable: Sequence[Access] = ()
    # Each pairs what would go wrong in the code with the condition that rules it out.
    required: Sequence[tuple[str, Term]] = ()
    # These variables stand for what is not known of the code, each for its reason.
    guesses: Mapping[Term, str] = field(default_factory=pmap)
    stored: Mapping[Access, Freedom] = field(default_factory=pmap)
    excuse: Term = FALSE  # Where this holds, the source leaves open what it accesses, or whether it traps.
    any_nan: bool = False  # If so, a NaN that arithmetic gives may have other bits.

    @property
    def source_writes(self) -> list[Access]:
        return self.source.behaviour.leading_to(self.memories[0])

    @property
    def code_writes(self) -> list[Access]:
        return self.code.behaviour.leading_to(self.memories[1])

    @property
    def source_accesses(self) -> list[Access]:
        return [*self.source.behaviour.reads, *self.source_writes]

    def premises(self) -> list[Term]:
        """Lists what a proof may assume: the assumptions, and that the source is aligned and does not trap."""
        is_defined = [*(~trap for trap in self.source.behaviour.traps), *map(_is_aligned, self.source_accesses)]
        premises = dict.fromkeys([*self.assumed, *map(self.source.scalar, is_defined)])
        return [premise for premise in premises if premise is not TRUE]


def _is_aligned(access: Access) -> Term:
    base, offset = base_and_offset(access.address)
    return ~access.on | p.eq(base & access.align - 1, -offset % access.align) if access.align > 1 else TRUE


def _equal(both: Comparison, pair: Pair, on: Term = TRUE) -> Claim:
    """Claims that the two values of a pair are equal wherever `on` holds and the source's is not poison."""
    (name, wanted, got, freedom), flat = pair, both.source.scalar
    fault = differ(both.source.simple, wanted, got)
    if fault is not FALSE and both.any_nan and wanted.type.is_float:
        fault &= ~(p.eq(bits_of(fabs(wanted)), ieee.quiet_nan(wanted.type)) & unordered(got, got))
    for condition in (on, flat(~freedom.anything)):
        fault = both.source.simple(p.and_, i1, fault, condition)
    return Claim(name, fault, ([wanted], [got]), freedom.choice, is_of_values=True)


def _in_order(side: Flattener, writes: Sequence[Access]) -> list[tuple[int, ByteWrite]]:
    """Lists the bytes that are written, each with the index of its write.

    Writes at different offsets from one base can change places, so a run of them is sorted by offset.
    """
    bytes_ = [(place, byte) for place, write in enumerate(writes) for byte in side.bytes_of(write)]
    runs = groupby(bytes_, lambda entry: base_and_offset(entry[1].address)[0])
    return [entry for _, run in runs for entry in sorted(run, key=lambda entry: base_and_offset(entry[1].address)[1])]


def _same_writes(both: Comparison) -> Iterator[Claim]:
    """Claims that both sides make the same writes, which shows equal memories without asking what aliases."""
    writes, words = both.source_writes, defaultdict(list)
    old, new = _in_order(both.source, writes), _in_order(both.code, both.code_writes)
    yield Claim("", const(len(old) != len(new), i1), ((), ()))
    for (place, wanted), (_, got) in zip(old, new, strict=True):
        words[place].append(got.byte)
        yield _equal(both, Pair("", wanted.on, got.on))
        yield _equal(both, Pair("", wanted.address, got.address), wanted.on)
    for place, write in enumerate(writes):
        assert write.value is not None
        word = both.code.simple.typed(both.code.packed(words[place]), write.value.type)
        yield _equal(both, Pair("", write.value, word, both.stored.get(write, Freedom())), write.on)


def _final_memory(both: Comparison) -> Iterator[Claim]:
    """Compares memory where the source writes. That the code writes nowhere else is another claim."""
    is_open = reduce(p.or_, [freedom.choice for freedom in both.stored.values()], both.excuse)
    for write in both.source_writes:
        assert write.value is not None
        sides = zip((both.source, both.code), both.memories, strict=True)
        wanted, got = (side.read(state, write.address, write.value.type) for side, state in sides)
        freedom = both.stored.get(write, Freedom())._replace(choice=is_open)
        yield _equal(both, Pair("a value left in memory", wanted, got, freedom), write.on)


def _covers(access: Access, address: Term) -> Term:
    (base, start), (other, offset) = base_and_offset(access.address), base_and_offset(address)
    if base is other:
        return access.on if 0 <= offset - start < access.size else FALSE
    return access.on & p.ult(address - access.address, access.size)


def _within(both: Comparison, verb: str, made: Access, allowed: Sequence[Access], prover: Prover) -> Iterator[Claim]:
    """Claims that each byte of an access that the code has `made` lies in an `allowed` access of the source's."""
    flat, what = both.source.scalar, f"it {verb} a byte that the source does not"
    for address in (both.code.simple.offset(made.address, at) for at in range(made.size)):
        base, _ = base_and_offset(address)
        near = [access for access in allowed if base_and_offset(access.address)[0] is base]
        if {TRUE, made.on} & {_covers(access, address) for access in near}:
            continue

        def claim(covering: Sequence[Access], address: Term = address) -> Claim:
            inside = reduce(p.or_, [_covers(access, address) for access in covering], FALSE)
            sides = [part for access in covering for part in (access.address, access.on)], [address, made.on]
            return Claim(what, flat(made.on & ~inside), sides, both.excuse)

        likely = [access for access in allowed if access in near or _seems_to_cover(prover, access, address)]
        if not prover.shows([claim(likely)]):
            yield claim(allowed)


def gaps(both: Comparison) -> Iterator[Access]:
    """Yields the bytes between two that the source always touches, where those are so near as to share their pages."""
    touched = defaultdict(list)
    for access in both.source_accesses:
        if access.on is TRUE:
            base, offset = base_and_offset(access.address)
            touched[base].append((offset, access.address))
    for places in touched.values():
        for (start, address), (end, _) in pairwise(sorted(places, key=lambda place: place[0])):
            if 1 < end - start <= _PAGE:
                yield Access(address, end - start, TRUE, 1)


def _seems_to_cover(prover: Prover, access: Access, address: Term) -> bool:
    """Tells whether the address lies in the access on every trial input."""
    trials = zip(prover.signature(access.address), prover.signature(address), strict=True)
    return all(0 <= byte - start < access.size for start, byte in trials)


def claims(both: Comparison, prover: Prover) -> Iterator[Claim]:
    """Yields what must be proved. Where a claim has an easier form, a proof of that is tried on the spot instead."""
    yield from (_equal(both, pair) for pair in both.pairs)
    if not prover.shows(_same_writes(both)):
        yield from _final_memory(both)
        for write in both.code_writes:
            yield from _within(both, "writes", write, both.source_writes, prover)
    # An aligned block lies in one page, so to read more of it is harmless.
    touched = [access._replace(size=max(access.size, min(access.align, _PAGE))) for access in both.source_accesses]
    for read in both.code.behaviour.reads:
        yield from _within(both, "reads", read, [*touched, *both.readable], prover)
    known = list(both.source.behaviour.traps)
    for trap in [trap for trap in both.code.behaviour.traps if trap not in known]:
        yield Claim("it traps where the source does not", trap, (known, [trap]), both.excuse)
    accesses = *both.code.behaviour.reads, *both.code_writes
    aligned = [(MISALIGNED, both.code.scalar(_is_aligned(access))) for access in accesses]
    for what, holds in (*both.required, *aligned):
        yield Claim(what, both.code.scalar(~holds), ((), ()), both.excuse)
