"""Follows a function in assembly to its returns. It may branch but not loop, and paths join where they meet."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter

from eqsel.targets.convention import Interface
from eqsel.targets.forms import MEMORY
from eqsel.terms import EqselError, Term, UnsupportedError, and_, i1, or_, xor
from eqsel.terms.limits import check_operations

from .assembly import Statement
from .equivalence.behaviour import FALSE, TRUE
from .processor import Snapshot, UnknownLineError
from .reader import Reader
from .syntax import normal_line

_END = -1  # the place that a return goes to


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

    def _target(self, place: int) -> int | None:
        """Of a branch, whose last operand is a label."""
        label = re.split(r"[ ,]", self._reader.assembly.statements[place].text)[-1]
        target = place + 2 if label == ".+8" else self._reader.assembly.place_of(label, place)
        return target if target in self._body else None

    def _successors(self, place: int) -> list[int]:
        line, target = normal_line(self._reader.assembly.statements[place].text), self._target(place)
        goes_on = not re.fullmatch(rf"{self._reader.returns}|(jmp|j|b|bra|bra\.uni) .*", line)
        return [*[place + 1] * (goes_on and place + 1 in self._body), *([] if target is None else [target])]

    def _order(self) -> Iterator[int]:
        """Each place after all that lead to it, and otherwise as they are written."""
        reached, sorter = {*self._body[:1]}, TopologicalSorter[int](dict.fromkeys(self._body[:1], ()))
        for place in (pending := [*reached]):
            for each in self._successors(place):
                sorter.add(each, place)
                pending += [each] * (each not in reached)
                reached.add(each)
        try:
            sorter.prepare()
        except CycleError as cycle:
            with _reading(self._reader.assembly.statements[max(cycle.args[1])]):
                raise UnknownLineError("this branch closes a loop") from None
        ready: list[int] = []
        while ready := sorted([*ready, *sorter.get_ready()], reverse=True):
            yield (place := ready.pop())
            sorter.done(place)

    def _step(self, place: int, statement: Statement) -> None:
        reader = self._reader
        reader.begin(statement)
        if re.fullmatch(reader.returns, normal_line(statement.text)):
            return self._leave(TRUE, _END)
        if (branch := reader.branch(statement.text)) is None:
            return reader.step(statement)
        if (target := self._target(place)) is None:
            raise UnknownLineError("this branch leaves the function")
        return self._leave(reader.flat(branch)[0], target)

    def follow(self) -> None:
        following = self._body.start
        for place in (*self._order(), _END):
            if place != following:
                self._leave(TRUE, following)
            self._arrive(place)
            if place != _END and self._reader.side.runs is not FALSE:
                with _reading(statement := self._reader.assembly.statements[place]):
                    self._step(place, statement)
            following = place + 1
        if any(self._waiting.values()):
            raise UnsupportedError("the function has no return")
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
