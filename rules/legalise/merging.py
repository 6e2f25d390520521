"""Neighbouring loads and stores become one access."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from eqsel.terms import Term, Type, bitcast, bswap, concat, extract_element, from_bits, integer, lshr, mem
from eqsel.terms.access import LOAD, STORE, accessed_type, advance, alignment_at, base_and_offset
from eqsel.terms.integers import resize
from eqsel.terms.term import CONST, fold, node, walk

from ..analysis.bit_sources import Field, Tracer
from ..analysis.lanes import take
from ..language import Suits
from ..matching import PlainView
from .machine import Machine

_WIDEST = 128


def _place(access: Term) -> tuple[Term, int]:
    return base_and_offset(access.args[1])


def _scalars_of(*widths: int) -> Suits:
    return lambda type_: type_.bits in widths and not type_.lanes


_WORDS = _scalars_of(32, 64)


def _fits_in_two_words(type_: Type) -> bool:
    return type_.size in (8, 16, 32, 64) and type_.bits >= 8 and type_.lanes != 1 and not type_.scalable


def _kind(access: Term, suits: Suits = _WORDS) -> tuple[Term, Type] | None:
    """Returns a key that accesses share if they may be merged, or None for an access that may not be."""
    if access.op not in (LOAD, STORE) or not suits(type_ := accessed_type(access)):
        return None
    return _place(access)[0], type_.with_bits(type_.bits) if suits is _fits_in_two_words else type_


def _runs(accesses: Sequence[Term], widest: int = _WIDEST) -> Iterator[list[Term]]:
    """Sorts accesses by address, and yields each run of adjacent ones, of at most `widest` bits."""
    run: list[Term] = []
    for access in sorted(accesses, key=lambda other: _place(other)[1]):
        bits = accessed_type(access).size
        if run and (_place(access)[1] != _place(run[-1])[1] + bits // 8 or len(run) * bits >= widest):
            yield run
            run = []
        run.append(access)
    yield run


def _chains(terms: Sequence[Term], suits: Suits) -> dict[Term, list[Term]]:
    """Finds the chains of stores to separate places with no read of memory in between. Each key is a last store."""
    users, chains = Counter(arg for term in terms for arg in term.args), list[list[Term]]()
    for store in (term for term in terms if term.op is STORE and _kind(term, suits)):
        last, size = chains[-1] if chains else [], accessed_type(store).size // 8
        follows = (
            last[-1:] == [store.args[0]] and users[store.args[0]] == 1 and _kind(last[0], suits) == _kind(store, suits)
        )
        if follows and all(abs(_place(earlier)[1] - _place(store)[1]) >= size for earlier in last):
            last.append(store)
        else:
            chains.append([store])
    return {chain[-1]: chain for chain in chains if len(chain) > 1}


def _stored_in_runs(chain: Sequence[Term], new: Mapping[Term, Term], widest: int) -> Term:
    state = new[chain[0].args[0]]
    for run in _runs(chain, widest):
        value = concat(*[new[store.args[2]] for store in run]) if len(run) > 1 else new[run[0].args[2]]
        state = node(STORE, mem, (state, new[run[0].args[1]], value), (1,))
    return state


def with_vectors_stored_in_pairs(roots: Sequence[Term], machine: Machine) -> tuple[Term, ...]:
    """Joins adjacent stores of half a register.

    That takes a shuffle for each pair, so it pays only where stores are scarce, or the shuffle packs them too.
    """

    def is_half_a_register(type_: Type) -> bool:
        return type_.bits > 1 < type_.lanes and not type_.scalable and machine.holds(type_.with_lanes(2 * type_.lanes))

    chains, new = _chains(walk(roots), is_half_a_register), dict[Term, Term]()

    def step(term: Term, args: list[Term]) -> Term:
        chain = chains.get(term)
        new[term] = _stored_in_runs(chain, new, 2 * accessed_type(term).size) if chain else term.with_args(args)
        return new[term]

    return fold(roots, step) if chains else tuple(roots)


def _known_alignment(access: Term, neighbours: Sequence[Term]) -> int:
    """Returns the best alignment of an access that follows from those of its neighbours, which all take place."""
    return max(alignment_at(other.attrs[0], _place(access)[1] - _place(other)[1]) for other in neighbours)


def _pieces(accesses: Sequence[Term], needs_alignment: bool) -> Iterator[list[Term]]:
    """Cuts accesses of one kind into the longest runs that one instruction can do. Each such run fills whole words."""
    size = accessed_type(accesses[0]).size
    for run in _runs(accesses, len(accesses) * size):
        while run:
            most = 8 * _known_alignment(run[0], accesses) if needs_alignment else _WIDEST
            widths = (128, 64, 32) if needs_alignment or size < 32 else (128, 96, 64)
            fitting = [bits // size for bits in widths if bits % size == 0 and bits <= min(most, len(run) * size)]
            count = max(fitting, default=1)
            yield run[:count]
            run = run[count:]


def merged_accesses(
    roots: Sequence[Term], *, is_any_size: bool = False, needs_alignment: bool = False
) -> tuple[Term, ...]:
    """Merges adjacent loads, and adjacent stores. Each new access keeps the alignment that is known.

    Only scalars of 32 and 64 bits are merged, unless `is_any_size`.
    """
    suits = _fits_in_two_words if is_any_size else _WORDS
    terms, groups = walk(roots), defaultdict[object, list[Term]](list)
    for load in terms:
        if load.op is LOAD and (kind := _kind(load, suits)):
            groups[load.args[0], kind].append(load)
    runs = {load: run for group in groups.values() for run in _pieces(group, needs_alignment) for load in run}
    chains, new = _chains(terms, suits), dict[Term, Term]()

    def loaded(load: Term, state: Term) -> Term:
        run, group = runs[load], groups[load.args[0], _kind(load, suits)]
        (base, offset), type_ = _place(run[0]), run[0].type
        address, align = advance(new[base], offset), _known_alignment(run[0], group)
        whole = node(LOAD, type_.with_lanes(len(run) * type_.count), (state, address), (align,))
        first = run.index(load) * type_.count
        part = take(whole, range(first, first + type_.lanes)) if type_.lanes else extract_element(whole, first)
        return bitcast(part, load.type)

    def stored(chain: Sequence[Term]) -> Term:
        state = new[chain[0].args[0]]
        for run in _pieces(chain, needs_alignment):
            values = [bitcast(new[store.args[2]], accessed_type(run[0])) for store in run]
            value = concat(*values) if len(run) > 1 else values[0]
            state = node(STORE, mem, (state, new[run[0].args[1]], value), (_known_alignment(run[0], chain),))
        return state

    def step(term: Term, args: list[Term]) -> Term:
        if len(runs.get(term, ())) > 1:
            new[term] = loaded(term, args[0])
        else:
            new[term] = stored(chains[term]) if term in chains else term.with_args(args)
        return new[term]

    return fold(roots, step)


def _whole(parts: Sequence[Term]) -> Term | None:
    """Returns some parts side by side, if that is a constant, or a stretch of one value either way round."""
    bits, trace = parts[0].type.bits, Tracer(PlainView())
    if not parts[0].type.is_int:
        return None
    type_ = integer(bits * len(parts))
    if all(part.op is CONST for part in parts):
        return from_bits(sum(part.attrs[0] << at * bits for at, part in enumerate(parts)), type_)
    fields = [field for part in parts for field in trace(part)]
    for order, first in ((1, fields[0]), (-1, fields[-1])):
        if first and fields[::order] == [Field(first.source, first.place + at) for at in range(len(fields))]:
            stretch = resize(lshr(first.source, 8 * first.place) if first.place else first.source, type_)
            return stretch if order == 1 else bswap(stretch)
    return None


def _longest_wholes(run: Sequence[Term], new: Mapping[Term, Term]) -> Iterator[tuple[Term, Term]]:
    """Yields the address and the value of each store that is left of a run, once pieces of one value are joined."""
    while run:
        parts = [new[store.args[2]] for store in run[: 64 // accessed_type(run[0]).bits]]
        wholes = (_whole(parts[:count]) for count in (8, 4, 2) if count <= len(parts))
        value = next((whole for whole in wholes if whole is not None), parts[0])
        yield new[run[0].args[1]], value
        run = run[value.type.bits // parts[0].type.bits :]


def with_pieces_stored_whole(roots: Sequence[Term]) -> tuple[Term, ...]:
    """Joins the adjacent stores of the pieces of one value, or of constants, into one store."""
    chains = _chains(walk(roots), _scalars_of(8, 16, 32))
    new: dict[Term, Term] = {}

    def step(term: Term, args: list[Term]) -> Term:
        new[term], chain = term.with_args(args), chains.get(term, [])
        runs = _runs(chain, len(chain) * 64) if chain else ()
        stores = [store for run in runs for store in _longest_wholes(run, new)]
        if len(stores) < len(chain):
            new[term] = new[chain[0].args[0]]
            for address, value in stores:
                new[term] = node(STORE, mem, (new[term], address, value), (1,))
        return new[term]

    return fold(roots, step) if chains else tuple(roots)
