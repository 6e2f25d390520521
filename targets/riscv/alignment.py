"""A vector access must be aligned to its elements, unless the processor has Zicclsm.

A masked or indexed access that the source does not align is done in bytes from the start. A plain one is not settled
so early, as rules read memory at whatever type suits them. So the chosen code is checked, and if one of its accesses
may be misaligned, it is chosen again from instructions that move bytes.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial, reduce

from eqsel.rules.analysis.lanes import scalars_of
from eqsel.rules.matching import PlainView
from eqsel.terms import (
    Term,
    Type,
    UnsupportedError,
    add,
    bitcast,
    concat,
    gather,
    i8,
    interleave,
    load,
    lshr,
    masked_load,
    masked_store,
    mem,
    memory,
    ne,
    or_,
    scatter,
    select,
    sext,
    store,
    trunc,
    undef,
    var,
    zext,
)
from eqsel.terms.access import ACCESSES, GATHER, LOAD, SCATTER, STORE, accessed_type
from eqsel.terms.converting import CONVERTING, Access
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.meaning import definition
from eqsel.terms.primitives import reinterpret
from eqsel.terms.term import UNDEF, fold, node, walk
from eqsel.terms.vector import SPLAT

from ..instruction import Instruction
from ..target import Target
from .configuration import under
from .memory import p
from .registers import define


def _accesses(roots: Sequence[Term]) -> Iterator[tuple[Term, Type]]:
    """Yields each access with the type that it has in memory."""
    for term in walk(roots):
        if term.op in ACCESSES:
            yield term, accessed_type(term)
        elif term.op in CONVERTING:
            yield term, Access.of(term).value.type.with_element(Access.of(term).element)


def _as_bytes(value: Term) -> Term:
    type_ = i8.with_lanes(value.type.size // 8, value.type.scalable)
    return undef(type_) if value.op is UNDEF else bitcast(value, type_)


def _for_each_byte(mask: Term, bits: int) -> Term:
    return ne(_as_bytes(sext(mask, mask.type.with_bits(bits))), 0)


def _lanes_are_apart(addresses: Term, size: int) -> bool:
    """Tells whether any two lanes are at the same address or do not overlap."""
    addends, _ = _residue(addresses, size)
    return all(addend.op is SPLAT for addend, _ in addends)


def _by_lanes(state: Term, addresses: Term, value: Term, mask: Term, *, writes: bool) -> Term:
    lanes = list(zip(scalars_of(addresses), scalars_of(value), scalars_of(mask), strict=True))
    if not writes:
        return concat(*(masked_load(state, address, on, otherwise) for address, otherwise, on in lanes))
    for address, lane, on in lanes:
        state = masked_store(state, address, lane, on)
    return state


def _in_bytes(term: Term) -> Term:
    state, address, *rest = term.args
    type_ = accessed_type(term)
    value, mask = rest if term.type is mem else rest[::-1]
    size, whole, plane = type_.bits // 8, type_.with_bits(type_.bits), type_.with_bits(8)
    if term.op in (GATHER, SCATTER) and not type_.scalable and type_.lanes <= 2 * size:  # Then scalars are quicker.
        return _by_lanes(state, address, value, mask, writes=term.op is SCATTER)
    if term.op is GATHER:
        parts = [zext(gather(state, address + at, mask, undef(plane)), whole) << 8 * at for at in range(size)]
        read = with_type(reduce(or_, parts), type_)
        return read if value.op is UNDEF else select(mask, read, value)
    if term.op is SCATTER and _lanes_are_apart(address, size):
        for at in range(size):
            state = scatter(state, address + at, trunc(lshr(bits_of(value), 8 * at), plane), mask)
        return state
    if term.op is SCATTER:  # Where lanes overlap, every byte of the later one must win.
        for power in reversed(range(size.bit_length() - 1)):
            address = interleave(address, address + (1 << power))
    value, mask = _as_bytes(value), _for_each_byte(mask, type_.bits)
    if term.type is mem:
        return node(term.op, mem, (state, address, value, mask), (1,))
    return bitcast(node(term.op, value.type, (state, address, mask, value), (1,)), type_)


def with_masked_accesses_aligned(roots: Sequence[Term]) -> tuple[Term, ...]:
    def step(term: Term, args: list[Term]) -> Term:
        term = term.with_args(args)
        if term.op in CONVERTING and 8 * term.attrs[0] < Access.of(term).element.bits:
            unfolded = definition(term)
            assert unfolded is not None
            return fold([unfolded], step, {arg: arg for arg in args})[0]
        if term.op in ACCESSES and term.op not in (LOAD, STORE):
            type_ = accessed_type(term)
            if type_.lanes and type_.bits in (16, 32, 64) and 8 * term.attrs[0] < type_.bits:
                return _in_bytes(term)
        return term

    return fold(roots, step)


def _residue(address: Term, size: int) -> tuple[frozenset[tuple[Term, int]], int]:
    """Two addresses with the same residue are a multiple of `size` apart."""
    view, pending, addends, constant = PlainView(), [address], Counter[Term](), 0
    for term in pending:
        if term.value is not None:
            constant += term.value
        elif term.op in (add, reinterpret):
            pending += term.args
        elif view.facts(term).zeros & size - 1 != size - 1:
            addends[term] += 1
    return frozenset(addends.items()), constant % size


def _doubtful(goals: Sequence[Term], computed: Sequence[Term]) -> list[Term]:
    """Lists the vector accesses of the code whose alignment does not follow from that of the source's."""
    sources = list(_accesses(goals))

    @lru_cache
    def residues(size: int) -> set[Hashable]:
        return {_residue(term.args[1], size) for term, _ in sources if term.attrs[0] >= size}

    def is_aligned(term: Term, size: int) -> bool:
        # An access with a mask or an index comes of one in the source that has one too, if there is any.
        kindred = [source for source, type_ in sources if type_.bits == 8 * size and source.op not in (LOAD, STORE)]
        if term.op not in (LOAD, STORE) and kindred:
            return all(source.attrs[0] >= size for source in kindred)
        is_contiguous = term.op not in (GATHER, SCATTER) and (
            term.op not in CONVERTING or Access.of(term).index is None
        )
        return is_contiguous and _residue(term.args[1], size) in residues(size)

    wide = [(term, type_.bits // 8) for term, type_ in _accesses(computed) if type_.lanes and type_.bits > 8]
    return [term for term, size in wide if not is_aligned(term, size)]


def _moving_bytes(base: Target, t: Type) -> Iterator[Instruction]:
    for instruction in base.instructions(t):
        meanings = [output.meaning for output in instruction.outputs if isinstance(output.meaning, Term)]
        is_wide = any(term.op in (LOAD, STORE) and type_.bits > 8 for term, type_ in _accesses(meanings))
        if not is_wide or not instruction.syntax.startswith(("vle", "vse", "vlseg", "vsseg")):
            yield instruction
    if t.lanes and t.bits > 8:
        note = under(i8.with_lanes(t.size // 8, t.scalable), None, "ratio")
        yield define(f"vle8.v $d, ($p){note}", load(memory, p, t))
        yield define(f"vse8.v $a, ($p){note}", store(memory, p, var("a", t)))


def _refuse(target: Target, goals: Sequence[Term], computed: Callable[[], Sequence[Term]]) -> None:
    if any(term.op not in (LOAD, STORE) for term in _doubtful(target.prepare(goals), computed())):
        raise UnsupportedError(
            "a masked or indexed access that may not be aligned to its elements needs riscv64+zicclsm"
        )


@lru_cache(maxsize=8)
def _bytewise(base: Target) -> Target:
    return replace(base, families=[partial(_moving_bytes, base)], fallback=_refuse, made_by=partial(_bytewise, base))


def fallback(target: Target, goals: Sequence[Term], computed: Callable[[], Sequence[Term]]) -> Target | None:
    return _bytewise(target) if any(_accesses(goals)) and _doubtful(target.prepare(goals), computed()) else None
