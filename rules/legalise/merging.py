"""Loads and stores of neighbouring words become one access each, on a machine that needs no alignment."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from eqsel.terms import Term, Type, concat, extract_element, mem
from eqsel.terms.access import LOAD, STORE, accessed_type, base_and_offset
from eqsel.terms.term import fold, node, walk

_WIDEST = 128


def _place(access: Term) -> tuple[Term, int]:
    return base_and_offset(access.args[1])


def _kind(access: Term) -> tuple[Term, Type] | None:
    """Accesses of one kind may be merged."""
    type_ = accessed_type(access) if access.op in (LOAD, STORE) else mem
    return (_place(access)[0], type_) if type_.bits in (32, 64) and not type_.lanes else None


def _runs(accesses: Sequence[Term]) -> Iterator[list[Term]]:
    run: list[Term] = []
    for access in sorted(accesses, key=lambda each: _place(each)[1]):
        bits = accessed_type(access).bits
        if run and (_place(access)[1] != _place(run[-1])[1] + bits // 8 or len(run) * bits == _WIDEST):
            yield run
            run = []
        run.append(access)
    yield run


def _chains(terms: Sequence[Term]) -> list[list[Term]]:
    """Stores that follow one another to separate places, with nothing that reads memory in between."""
    users, chains = Counter(arg for term in terms for arg in term.args), list[list[Term]]()
    for store in (each for each in terms if each.op is STORE and _kind(each)):
        last, size = chains[-1] if chains else [], accessed_type(store).bits // 8
        follows = last[-1:] == [store.args[0]] and users[store.args[0]] == 1 and _kind(last[0]) == _kind(store)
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
