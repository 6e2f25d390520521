"""Follows a function in assembly to its returns. Branches may go forward, and paths join where they meet."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from eqsel.rules.verify.behaviour import FALSE, TRUE
from eqsel.terms import EqselError, Term, UnsupportedError, and_, i1, or_, xor
from eqsel.terms.limits import check_operations

from .assembly import Statement
from .convention import Interface
from .forms import MEMORY
from .reading import Reader, Snapshot, UnknownLineError
from .syntax import normal_line


@contextmanager
def _reading(statement: Statement) -> Iterator[None]:
    """A line that an assembler would refuse fails in one of many ways, which all come to the same."""
    try:
        yield
    except (EqselError, LookupError, ValueError, ArithmeticError, TypeError, RecursionError) as error:
        reason = error if isinstance(error, UnsupportedError) else UnknownLineError()
        raise UnsupportedError(f"line {statement.line}, `{statement.text[:200]}`: {reason}") from None


class _Paths:
    def __init__(self, reader: Reader, body: range) -> None:
        self._reader, self._body = reader, body
        self._waiting: dict[int, list[tuple[Term, Snapshot]]] = defaultdict(list)  # by the place that they go to
        self._wholes: dict[frozenset[Term], Term] = {}  # of the two ways from each branch

    def _leave(self, taken: Term, place: int) -> None:
        simple, runs = self._reader.simple, self._reader.side.runs
        going, staying = (simple(and_, i1, runs, each) for each in (taken, simple(xor, i1, taken, TRUE)))
        self._wholes[frozenset((going, staying))] = runs
        self._waiting[place] += [(going, self._reader.snapshot())] * (going is not FALSE)
        self._reader.side.guard(staying)

    def _arrive(self, place: int) -> None:
        reader = self._reader
        for taken, snapshot in reversed(self._waiting.pop(place, [])):
            if (runs := reader.side.runs) is FALSE:
                reader.resume(snapshot)
            else:
                reader.join(taken, snapshot)
            reader.side.guard(self._wholes.get(frozenset((taken, runs)), reader.simple(or_, i1, taken, runs)))

    def _step(self, place: int, statement: Statement) -> None:
        reader = self._reader
        reader.begin(statement)
        if re.fullmatch(reader.returns, normal_line(statement.text)):
            return self._leave(TRUE, -1)
        if (branch := reader.branch(statement.text)) is None:
            return reader.step(statement)
        target = place + 2 if branch[1] == ".+8" else reader.assembly.next_place(branch[1], place)
        if target is None or target not in self._body:
            raise UnknownLineError("this branch closes a loop, or leaves the function")
        return self._leave(reader.flat(branch[0])[0], target)

    def follow(self) -> None:
        for place in self._body:
            self._arrive(place)
            if self._reader.side.runs is not FALSE:
                with _reading(statement := self._reader.assembly.statements[place]):
                    self._step(place, statement)
        if self._reader.side.runs is not FALSE:
            raise UnsupportedError("the function has no return")
        self._arrive(-1)
        self._reader.side.guard(TRUE)


def call(reader: Reader, name: str, interface: Interface) -> list[tuple[str, Term, Term]]:
    """Runs a function. It gives each register that must be preserved and was written, as it was and as it is."""
    check_operations(len(reader.assembly.body(name)))
    if reader.assembly.rewriting:
        with _reading(reader.assembly.rewriting):
            raise UnknownLineError("eqsel does not expand macros")
    if reader.stack_pointer:
        reader.put(reader.stack_pointer, reader.side.stack)
    for port in (each for each in interface.inputs if each.form is not MEMORY):
        reader.receive(port)
    views = {each: reader.view_of(each) for each in reader.preserved(interface)}
    before = [reader.bits(view, view.bits) for view in views.values()]
    _Paths(reader, reader.assembly.body(name)).follow()
    after = [reader.bits(view, view.bits) for view in views.values()]
    built = reader.simple.built
    return [(each, built(old), built(new)) for each, old, new in zip(views, before, after, strict=True) if old != new]
