"""Carries a value from one iteration to the next in a variable, where the source stores it and loads it again."""

from collections.abc import Mapping
from dataclasses import replace

from eqsel.terms import Term, i64, load, memory, var
from eqsel.terms.access import LOAD, STORE, advance

from .loop import Access, Carried, Loop


def _stores_over(accesses: Mapping[Term, Access], offset: int, size: int) -> list[Term]:
    return [term for term, access in accesses.items() if access.is_store and access.overlaps(offset, size)]


def forwarded(loop: Loop, accesses: Mapping[Term, Access]) -> tuple[Loop, dict[Term, Term]]:
    """Returns the loop, and the load that gives each new variable its start.

    The loop must store to only one stream, since a store to another could come between.
    """
    writers = {access.stream for access in accesses.values() if access.is_store}
    carried, variables, starts = list(loop.carried), dict[Term, Term](), dict[Term, Term]()
    for term, (stream, offset, size, _) in accesses.items():
        if term.op is not LOAD or writers != {stream} or not stream.step.value or _stores_over(accesses, offset, size):
            continue
        stored_at = offset + i64.signed(stream.step.value)
        match _stores_over(accesses, stored_at, size):
            case [store] if (
                store.op is STORE and accesses[store].offset == stored_at and store.args[2].type is term.type
            ):
                variable, start = (var(f"forwarded{len(starts)}{role}", term.type) for role in ("", "_start"))
                variables[term], starts[start] = variable, load(memory, advance(stream.start, offset), term.type)
                carried.append(Carried(variable, start, store.args[2]))
    return replace(loop, carried=carried).rewritten(Term.with_args, variables), starts
