"""Asks a solver whether a query can be satisfied."""

from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Literal

from eqsel.terms.smt import Query
from eqsel.terms.term import Term
from eqsel.terms.types import mem

from .clocks import WALL_CLOCK, Clock

# These rates turn each solver's own count of its work into seconds. They were measured on the library's proofs.
_Z3_STEPS_A_SECOND = 2e6
_BITWUZLA_POLLS_A_SECOND = 1.5e5

Answer = Mapping[Term, int] | Literal["unsat", "unknown"]  # A model gives each scalar variable its bits.


def z3(query: Query, seconds: float, clock: Clock = WALL_CLOCK) -> Answer:
    import z3

    solver = z3.Solver(ctx=z3.Context())
    if clock.counts_work:
        solver.set("rlimit", min(max(int(seconds * _Z3_STEPS_A_SECOND), 1), 2**32 - 1))
    else:
        solver.set("timeout", max(int(1000 * seconds), 1))
    solver.from_string(query.script)
    result = solver.check()
    clock.spend(dict(list(solver.statistics())).get("rlimit count", 0) / _Z3_STEPS_A_SECOND)
    if result == z3.unknown and "keyboard" in solver.reason_unknown():  # Z3 takes Ctrl-C for itself.
        raise KeyboardInterrupt
    if result != z3.sat:
        return "unsat" if result == z3.unsat else "unknown"
    model = solver.model()
    values = {declaration.name(): model[declaration] for declaration in model.decls()}
    return {term: values[name].as_long() if name in values else 0 for term, name in query.names if term.type is not mem}


def _polls(deadline: float, clock: Clock, interrupts: list[bool]) -> Iterator[bool]:
    """Tells the solver whether to stop, each time that it asks.

    No exception may pass through the solver, so a Ctrl-C is noted in `interrupts`.
    """
    try:
        while clock.now() <= deadline:
            clock.spend(1 / _BITWUZLA_POLLS_A_SECOND)
            yield False
    except KeyboardInterrupt:
        interrupts.append(True)
    yield from repeat(True)


def bitwuzla(query: Query, seconds: float, clock: Clock = WALL_CLOCK) -> Answer:
    import bitwuzla

    options = bitwuzla.Options()
    options.set(bitwuzla.Option.PRODUCE_MODELS, True)
    parser = bitwuzla.Parser(bitwuzla.TermManager(), options)
    parser.parse(f"(set-logic ALL)\n{query.script}", False, False)
    solver = parser.bitwuzla()
    interrupts: list[bool] = []
    next(polls := _polls(clock.now() + seconds, clock, interrupts))
    solver.configure_terminator(polls.__next__)
    result = solver.check_sat()
    if interrupts:
        raise KeyboardInterrupt
    if result != bitwuzla.Result.SAT:
        return "unsat" if result == bitwuzla.Result.UNSAT else "unknown"
    scalars = [(term, name) for term, name in query.names if term.type is not mem]
    return {term: int(solver.get_value(parser.parse_term(name)).value(10)) for term, name in scalars}
