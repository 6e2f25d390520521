"""Unrolls a short loop completely into a block. Its counters become constants, so it may index through a table."""

from dataclasses import replace
from functools import reduce

from eqsel.terms import Term, UnsupportedError, lookup, memory, select, smax
from eqsel.terms.access import LOOKUP
from eqsel.terms.term import fold, walk

from .loop import Loop, refusing_depth
from .reductions import choice_in
from .sums import refolded

_MOST_TRIPS, _MOST_TERMS = 64, 3000


def _computed(term: Term, operands: list[Term]) -> Term:
    return lookup(operands[0], term.type, table=term.attrs[0]) if term.op is LOOKUP else refolded(term, operands)


def _latest(start: Term, choices: list[tuple[Term, Term]]) -> Term | None:
    """Returns the last of some rising constants to be chosen as their maximum, which needs no order among them."""
    values = [start.value, *(value.value for _, value in choices)]
    numbers = [start.type.signed(value) for value in values if value is not None]
    if len(numbers) < len(values) or numbers != sorted(numbers) or not start.type.is_int:
        return None
    return reduce(smax, [select(condition, value, start) for condition, value in choices])


@refusing_depth()
def flattened(loop: Loop) -> tuple[Loop, int]:
    """Returns the block and the number of iterations, or raises UnsupportedError."""
    assert loop.repeats is not None
    choices = {state: choice for state in loop.carried if (choice := choice_in(state.next, state.variable))}
    made: dict[Term, list[tuple[Term, Term]]] = {state.variable: [] for state in choices}
    values = {memory: memory} | {state.variable: state.start for state in loop.carried}
    roots = [loop.repeats, loop.memory, *loop.outputs, *(state.next for state in loop.carried)]
    roots += [term for pair in choices.values() for term in pair]
    for trips in range(1, min(_MOST_TRIPS, _MOST_TERMS // len(walk(roots))) + 1):
        now = dict(zip(roots, fold(roots, _computed, values), strict=True))
        for state, (condition, value) in choices.items():
            made[state.variable].append((now[condition], now[value]))
        values = {memory: now[loop.memory]} | {state.variable: now[state.next] for state in loop.carried}
        if now[loop.repeats].value == 0:
            for state in choices:
                latest = _latest(state.start, made[state.variable])
                now[state.next] = now[state.next] if latest is None else latest
            outputs = [now[output] for output in loop.outputs]
            return replace(loop, memory=values[memory], outputs=outputs, carried=(), repeats=None), trips
        if now[loop.repeats].value is None:
            break
    raise UnsupportedError("it has more than a few iterations")
