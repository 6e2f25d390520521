"""Runs finished code symbolically, register by register, through its instructions' meanings."""

from typing import NamedTuple, TypeGuard

from eqsel.rules.analysis.lanes import scalars_of
from eqsel.targets.operands import Location, OperandClass, Register
from eqsel.terms import EqselError, bitcast, concat, integer, vec
from eqsel.terms.integers import resize
from eqsel.terms.term import Term
from eqsel.terms.types import Type

from .allocation import Move, Placed
from .code import Code

_Contents = dict[tuple[Type, OperandClass], Term]  # One register can be read as several types, in several forms.


class StaleReadError(EqselError):
    """The code reads a location that does not hold what the instruction takes."""


class Effect(NamedTuple):
    outputs: tuple[Term, ...]  # They are terms of the interface's inputs.
    computed: tuple[Term, ...]  # Any value on the way may trap or read memory, even if it goes unused.
    conditions: tuple[Term, ...]  # The meanings hold only where every lane of these is true.


def _holding(value: Term, form: OperandClass) -> _Contents:
    return {(value.type, implied): value for implied in form.satisfies}


def _span(location: Location | None, type_: Type) -> int:
    return location.bank.span(type_) if isinstance(location, Register) else 1


def _is_divisible(location: Location | None) -> TypeGuard[Register]:
    return isinstance(location, Register) and location.bank.is_divisible


class _State:
    """What each location holds, where memory is the location None.

    A value in several registers is recorded at the first, or word by word if its bank is divisible.
    """

    def __init__(self) -> None:
        self.contents: dict[Location | None, _Contents] = {}
        self._spans: dict[Location | None, int] = {}  # Only the runs that cannot be divided are here.
        self._wholes: dict[tuple[Term, ...], Term] = {}

    def replace(self, location: Location | None, type_: Type, contents: _Contents) -> None:
        """Sets what a location holds, and forgets any value in several registers that it overlaps."""
        if isinstance(location, Register) and (self._spans or _span(location, type_) > 1):
            run = set(location.run(_span(location, type_)))
            groups = [span for span in self._spans if isinstance(span, Register)]
            for lost in run.union(group for group in groups if not run.isdisjoint(group.run(self._spans[group]))):
                self.contents.pop(lost, None)
                self._spans.pop(lost, None)
            if len(run) > 1:
                self._spans[location] = len(run)
        self.contents[location] = contents

    def write(self, location: Location | None, value: Term, form: OperandClass) -> None:
        if not (_is_divisible(location) and (span := _span(location, value.type)) > 1):
            self.replace(location, value.type, _holding(value, form))
            return
        words = tuple(scalars_of(bitcast(value, vec(span, integer(value.type.size // span)))))
        self._wholes[words] = value
        for register, word in zip(location.run(span), words, strict=True):
            self.contents[register] = _holding(word, form)

    def read(self, location: Location | None, type_: Type, form: OperandClass) -> Term:
        if (type_, form) in self.contents.get(location, {}):
            return self.contents[location][type_, form]
        if _is_divisible(location):  # Splitting and joining leave no record, so this goes by the bits.
            run = location.run(_span(location, type_))
            words = tuple(word for register in run if (word := self._bits_in(register, form)) is not None)
            if len(words) == len(run) and all(word.type.size * len(run) >= type_.size for word in words):
                if len(run) == 1:
                    return bitcast(resize(words[0], integer(type_.size)), type_)
                return bitcast(self._wholes.get(words, concat(*words)), type_)
        raise StaleReadError(f"{location} is read as {type_} in the form {form}, which it does not hold")

    def _bits_in(self, register: Register, form: OperandClass) -> Term | None:
        """Returns as an integer the widest value that a register holds in this operand class."""
        values = [value for (_, held), value in self.contents.get(register, {}).items() if held is form]
        if not values:
            return None
        widest = max(values, key=lambda value: value.type.size)
        return bitcast(widest, integer(widest.type.size))


def _splits_or_joins(step: Placed) -> bool:
    """Tells whether an alias splits or joins a run of registers, or names a part that went unused and is nowhere."""
    output = step.operation.instruction.outputs[0]
    bank, types = output.form.bank, [output.type, *(read.type for read in step.operation.reads)]
    return bank is not None and bank.is_divisible and (None in step.sources or max(map(bank.span, types)) > 1)


def execute(code: Code) -> Effect:
    state = _State()
    for port in code.interface.inputs:
        state.write(port.location, port.variable, port.form)
    computed: list[Term] = []
    conditions: list[Term] = []
    for step in code.steps:
        if isinstance(step, Move):
            state.replace(step.to, step.type, state.contents.get(step.source, {}))
            continue
        operation, instruction = step.operation, step.operation.instruction
        if operation.is_alias and _splits_or_joins(step):
            continue
        values = [
            state.read(location, read.type, read.form)
            for location, read in zip(step.sources, operation.reads, strict=True)
        ]
        meanings = operation.applied.meanings(values)
        computed += meanings.values()
        conditions += operation.applied.conditions(values)
        if instruction.clobbers:
            for location in list(state.contents):
                if isinstance(location, Register) and location.bank in instruction.clobbers:
                    del state.contents[location]
        for index, (output, location) in enumerate(zip(instruction.outputs, step.destinations, strict=True)):
            if operation.is_alias:  # Copies share their contents, so an alias shows in all of them.
                state.contents[location].update(_holding(meanings[index], output.form))
            elif index in meanings:
                state.write(location, meanings[index], output.form)
            else:
                state.replace(location, output.type, {})
    outputs = tuple(state.read(port.location, port.variable.type, port.form) for port in code.interface.outputs)
    return Effect(outputs, tuple(computed), tuple(conditions))
