"""Asks a solver whether a query can be satisfied."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import repeat
from typing import Literal

from eqsel.terms.smt import Query
from eqsel.terms.term import Term
from eqsel.terms.types import mem

Answer = Mapping[Term, int] | Literal["unsat", "unknown"]  # a model gives each scalar variable its bits


def z3(query: Query, seconds: float) -> Answer:
    import z3

    solver = z3.Solver(ctx=z3.Context())
    solver.set("timeout", max(int(1000 * seconds), 1))
    solver.from_string(query.script)
    result = solver.check()
    if result == z3.unknown and "keyboard" in solver.reason_unknown():  # Z3 takes Ctrl-C for itself
        raise KeyboardInterrupt
    if result != z3.sat:
        return "unsat" if result == z3.unsat else "unknown"
    model = solver.model()
    values = {each.name(): model[each] for each in model.decls()}
    return {term: values[name].as_long() if name in values else 0 for term, name in query.names if term.type is not mem}


def _until_interrupted() -> Iterator[bool]:
    """Python handles Ctrl-C only when some of its own code runs, and an error may not pass through the solver."""
    with suppress(KeyboardInterrupt):
        while True:
            yield False
    yield from repeat(True)


def bitwuzla(query: Query, seconds: float) -> Answer:
    import bitwuzla

    options = bitwuzla.Options()
    options.set(bitwuzla.Option.PRODUCE_MODELS, True)
    options.set(bitwuzla.Option.TIME_LIMIT_PER, max(int(1000 * seconds), 1))
    parser = bitwuzla.Parser(bitwuzla.TermManager(), options)
    parser.parse(f"(set-logic ALL)\n{query.script}", False, False)
    solver = parser.bitwuzla()
    next(watch := _until_interrupted())
    solver.configure_terminator(watch.__next__)
    result = solver.check_sat()
    if next(watch):
        raise KeyboardInterrupt
    if result != bitwuzla.Result.SAT:
        return "unsat" if result == bitwuzla.Result.UNSAT else "unknown"
    scalars = [(term, name) for term, name in query.names if term.type is not mem]
    return {term: int(solver.get_value(parser.parse_term(name)).value(10)) for term, name in scalars}
