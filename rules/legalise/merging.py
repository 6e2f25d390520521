"""Neighbouring loads and stores become one access, on a machine that needs no alignment."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence

from eqsel.terms import Term, Type, bswap, concat, extract_element, from_bits, integer, lshr, mem
from eqsel.terms.access import LOAD, STORE, accessed_type, base_and_offset
from eqsel.terms.integers import resize
from eqsel.terms.term import CONST, fold, node, walk

from ..matching import PlainView
from ..words.fields import Field, Tracer

_WIDEST = 128


def _place(access: Term) -> tuple[Term, int]:
    return base_and_offset(access.args[1])


def _kind(access: Term, widths: Container[int] = (32, 64)) -> tuple[Term, Type] | None:
    """Accesses of one kind may be merged."""
    type_ = accessed_type(access) if access.op in (LOAD, STORE) else mem
    return (_place(access)[0], type_) if type_.bits in widths and not type_.lanes else None


def _runs(accesses: Sequence[Term], widest: int = _WIDEST) -> Iterator[list[Term]]:
    run: list[Term] = []
    for access in sorted(accesses, key=lambda each: _place(each)[1]):
        bits = accessed_type(access).bits
        if run and (_place(access)[1] != _place(run[-1])[1] + bits // 8 or len(run) * bits == widest):
            yield run
            run = []
        run.append(access)
    yield run


def _chains(terms: Sequence[Term], widths: Container[int] = (32, 64)) -> list[list[Term]]:
    """Stores that follow one another to separate places, with nothing that reads memory in between."""
    users, chains = Counter(arg for term in terms for arg in term.args), list[list[Term]]()
    for store in (each for each in terms if each.op is STORE and _kind(each, widths)):
        last, size = chains[-1] if chains else [], accessed_type(store).bits // 8
        follows = (
            last[-1:] == [store.args[0]]
            and users[store.args[0]] == 1
            and _kind(last[0], widths) == _kind(store, widths)
        )
        if follows and all(abs(_place(each)[1] - _place(store)[1]) >= size for each in last):
            last.append(store)
        else:
            chains.append([store])
    return chains


def merged_accesses(roots: Sequence[Term]) -> tuple[Term, ...]:
    terms, loads = walk(roots), defaultdict[object, list[Term]](list)
    for load in (each for each in terms if each.op is LOAD and _kind(each)):
        loads[load.args[0], _kind(load)].append(load)
    load_runs = {load: run for group in loads.values() for run in _runs(group) if len(run) > 1 for load in run}
    chains = {chain[-1]: chain for chain in _chains(terms) if len(chain) > 1}
    new: dict[Term, Term] = {}

    def step(term: Term, args: list[Term]) -> Term:
        new[term] = term.with_args(args)
        if run := load_runs.get(term):
            base, offset = _place(run[0])
            address = new[base] + offset if offset else new[base]
            new[term] = extract_element(
                node(LOAD, term.type.with_lanes(len(run)), (args[0], address), (1,)), run.index(term)
            )
        elif chain := chains.get(term):
            new[term] = new[chain[0].args[0]]
            for run in _runs(chain):
                value = concat(*[new[each.args[2]] for each in run]) if len(run) > 1 else new[run[0].args[2]]
                new[term] = node(STORE, mem, (new[term], new[run[0].args[1]], value), (1,))
        return new[term]

    return fold(roots, step)


def _whole(parts: Sequence[Term]) -> Term | None:
    """Some parts side by side, if that is a constant, or a stretch of one value either way round."""
    bits, trace = parts[0].type.bits, Tracer(PlainView())
    if len(parts) not in (2, 4, 8) or not parts[0].type.is_int:
        return None
    type_ = integer(bits * len(parts))
    if all(each.op is CONST for each in parts):
        return from_bits(sum(each.attrs[0] << at * bits for at, each in enumerate(parts)), type_)
    fields = [field for each in parts for field in trace(each)]
    for order, first in ((1, fields[0]), (-1, fields[-1])):
        if first and fields[::order] == [Field(first.source, first.place + at) for at in range(len(fields))]:
            stretch = resize(lshr(first.source, 8 * first.place) if first.place else first.source, type_)
            return stretch if order == 1 else bswap(stretch)
    return None


def with_pieces_stored_whole(roots: Sequence[Term]) -> tuple[Term, ...]:
    chains = {chain[-1]: chain for chain in _chains(walk(roots), (8, 16, 32)) if len(chain) > 1}
    new: dict[Term, Term] = {}

    def step(term: Term, args: list[Term]) -> Term:
        new[term], runs = term.with_args(args), list(_runs(chains[term], 64)) if term in chains else []
        wholes = [_whole([new[each.args[2]] for each in run]) for run in runs]
        if any(each is not None for each in wholes):
            new[term] = new[chains[term][0].args[0]]
            for run, whole in zip(runs, wholes, strict=True):
                values = [new[each.args[2]] for each in run] if whole is None else [whole]
                for store, value in zip(run, values, strict=False):
                    new[term] = node(STORE, mem, (new[term], new[store.args[1]], value), (1,))
        return new[term]

    return fold(roots, step) if chains else tuple(roots)
