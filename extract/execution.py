"""Runs finished code symbolically, register by register, through its instructions' meanings."""

from typing import NamedTuple

from eqsel.targets.forms import Form, Location, Register
from eqsel.terms import EqselError
from eqsel.terms.term import Term
from eqsel.terms.types import Type

from .allocation import Move
from .code import Code

_Contents = dict[tuple[Type, Form], Term]  # one register can be read as several types, in several forms


class StaleReadError(EqselError):
    """The code reads a location that does not hold what the instruction takes."""


class Effect(NamedTuple):
    outputs: tuple[Term, ...]  # in terms of the interface's inputs
    computed: tuple[Term, ...]  # everything on the way, which may trap or read memory even if it goes unused
    conditions: tuple[Term, ...]  # the meanings hold only where every lane of these is true


def _holding(value: Term, form: Form) -> _Contents:
    return {(value.type, each): value for each in form.satisfies}


def execute(code: Code) -> Effect:
    """Memory is the location None."""
    state = {port.location: _holding(port.variable, port.form) for port in code.interface.inputs}
    computed: list[Term] = []
    conditions: list[Term] = []

    def read(location: Location | None, type_: Type, form: Form) -> Term:
        if (type_, form) not in state.get(location, {}):
            raise StaleReadError(f"{location} is read as {type_} in the form {form}, which it does not hold")
        return state[location][type_, form]

    for step in code.steps:
        if isinstance(step, Move):
            state[step.to] = state.get(step.source, {})
            continue
        operation, instruction = step.operation, step.operation.instruction
        values = [
            read(location, each.type, each.form) for location, each in zip(step.sources, operation.reads, strict=True)
        ]
        meanings = operation.applied.meanings(values)
        computed += meanings.values()
        conditions += operation.applied.conditions(values)
        for clobbered in [each for each in state if isinstance(each, Register) and each.bank in instruction.clobbers]:
            del state[clobbered]
        for index, (output, location) in enumerate(zip(instruction.outputs, step.destinations, strict=True)):
            if not operation.is_alias:
                state[location] = {}
            if index in meanings:  # copies share their contents, so an alias shows in all of them
                state[location].update(_holding(meanings[index], output.form))
    outputs = tuple(read(port.location, port.variable.type, port.form) for port in code.interface.outputs)
    return Effect(outputs, tuple(computed), tuple(conditions))
