"""A selected instruction, with its immediates and addresses filled in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from eqsel.targets.convention import Port
from eqsel.targets.instruction import Instruction, parts_of
from eqsel.targets.machine_code import Token, Use
from eqsel.targets.operands import MEMORY, Data, Immediate, OperandClass
from eqsel.terms.floating import bits_of
from eqsel.terms.primitives import eq
from eqsel.terms.term import Op, Term, substitute
from eqsel.terms.types import Type


class Value(NamedTuple):
    """An output of an operation, or an input of the function."""

    source: Operation | Port
    output: int = 0


class Read(NamedTuple):
    value: Value
    form: OperandClass
    type: Type
    register: str  # The value must be in this register, if one is named.


@dataclass(frozen=True)
class Applied:
    """An instruction with arguments: constants, addressing operands, and indices into an operation's reads."""

    instruction: Instruction
    arguments: tuple[Term | Applied | int, ...]

    def _bindings(self, reads: Sequence[Term]) -> dict[Term, Term]:
        def term(argument: Term | Applied | int) -> Term:
            if isinstance(argument, Applied):
                return argument.meanings(reads)[0]
            return reads[argument] if isinstance(argument, int) else argument

        pairs = zip(self.instruction.operands, self.arguments, strict=True)
        return {operand.variable: term(argument) for operand, argument in pairs}

    def meanings(self, reads: Sequence[Term]) -> dict[int, Term]:
        """Gives the value of each output that is not scratch, when the reads have these values."""
        outputs = enumerate(self.instruction.outputs)
        meanings = {index: output.meaning for index, output in outputs if isinstance(output.meaning, Term)}
        return dict(zip(meanings, substitute(list(meanings.values()), self._bindings(reads)), strict=True))

    def conditions(self, reads: Sequence[Term]) -> list[Term]:
        """Lists the conditions under which the meanings hold."""
        bound, conditions = self._bindings(reads), list[Term]()
        for argument in self.arguments:
            if isinstance(argument, Applied):
                conditions += argument.conditions(reads)
        for operand in self.instruction.operands:
            if operand.given is not None:
                conditions.append(eq(bits_of(bound[operand.variable]), bits_of(operand.given)))
        if self.instruction.when is not None:
            conditions += substitute([self.instruction.when], bound)
        return conditions

    def parts(
        self, read: Callable[[int, str], Use], written: Mapping[str, Callable[[str], Use]], pool: Callable[[Data], str]
    ) -> Iterator[Token]:
        """Yields its syntax with the operands filled in."""
        given = {
            operand.variable.name: (operand.form, argument)
            for operand, argument in zip(self.instruction.operands, self.arguments, strict=True)
        }

        def filling(name: str, view: str) -> Iterable[Token]:
            if name not in given:
                return [written[name](view) if name in written else pool(self.instruction.data[name])]
            form, argument = given[name]
            if isinstance(argument, Applied):
                return argument.parts(read, {}, pool)
            if isinstance(argument, int):
                return [read(argument, view)]
            assert isinstance(form, Immediate)
            encoded = form.encode(argument)
            return [pool(encoded) if isinstance(encoded, Data) else str(encoded)]

        return parts_of(self.instruction.syntax, filling)


@dataclass(frozen=True, eq=False)
class Operation:
    """A node in the graph of selected instructions, before scheduling and register allocation."""

    applied: Applied
    reads: tuple[Read, ...]
    variants: tuple[Operation, ...] = ()  # These do the same from the same values, and may spare a copy.

    @property
    def instruction(self) -> Instruction:
        return self.applied.instruction

    @cached_property
    def is_alias(self) -> bool:
        return not self.instruction.syntax

    @cached_property
    def writes_memory(self) -> bool:
        return self.instruction.outputs[0].form is MEMORY

    @cached_property
    def op(self) -> Op | None:
        """Returns the outermost operation of what it means."""
        meaning = self.instruction.outputs[0].meaning
        return meaning.op if isinstance(meaning, Term) else None

    @cached_property
    def state(self) -> Value | None:
        """Returns the memory that it reads or changes."""
        return next((read.value for read in self.reads if read.form is MEMORY), None)

    @cached_property
    def tied(self) -> int | None:
        """Returns the index of the read whose register the first output overwrites."""
        return self.read_of(self.instruction.tied)

    def read_of(self, name: str) -> int | None:
        """Returns the index of the read for the operand with this name, if that operand is in a register."""
        for operand, argument in zip(self.instruction.operands, self.applied.arguments, strict=True):
            if operand.variable.name == name and isinstance(argument, int):
                return argument
        return None

    @cached_property
    def flags_source(self) -> Operation | None:
        """Returns the operation that sets the flags which this one reads."""
        sources = (read.value.source for read in self.reads if read.form.bank and read.form.bank.is_flags)
        return next((source for source in sources if isinstance(source, Operation)), None)
