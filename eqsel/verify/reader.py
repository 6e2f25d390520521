"""Runs lines of assembly on a symbolic processor.

An instruction of the table says: if the operands' registers are in these forms, the results' are in those. Of the
instructions that a line names, the one that says most is taken, and each bit that it leaves unsaid is a guess. An
instruction set's `Reader` adds its registers' names, and a `Handler` for each line that selection never writes.
"""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from typing import Any, ClassVar, NamedTuple

from eqsel.targets.convention import Interface, Port
from eqsel.targets.instruction import Instruction, Operand, Output
from eqsel.targets.operands import MEMORY, OperandClass, Register, Slot
from eqsel.targets.target import Target
from eqsel.terms import Term, Type, UnsupportedError, and_, eq, i1, i64, select
from eqsel.terms.floating import bits_of
from eqsel.terms.op import Lanes
from eqsel.terms.term import part_of, substitute

from .assembler import Assembler, Statement, UnknownLineError
from .assembly import Assembly
from .equivalence.behaviour import TRUE
from .equivalence.fields import Fields, width_of
from .equivalence.simplifying import Simplifier
from .frame import Stack
from .processor import Layout, Processor, View
from .syntax import Match, Table, normal_line

Action = str | Callable[..., str | Term | None]
SWAPPED = {"gt": "lt", "ge": "le", "ngt": "nlt", "nge": "nle"}  # Each test is the other with its operands exchanged.


class Handler(NamedTuple):
    """A line's meaning: other lines, or a function of the reader and the pattern's groups.

    The function may give lines too, or a term for the register that the line names first.
    """

    pattern: re.Pattern[str]
    action: Action


def handlers(table: Mapping[str, Action]) -> list[Handler]:
    """In a pattern, `@` is an operand."""
    return [Handler(re.compile(each.replace("@", r"([^, ]+)")), action) for each, action in table.items()]


class Reader(Processor):
    assembler: ClassVar[type[Assembler]]
    returns: ClassVar[str]
    line_handlers: ClassVar[Sequence[Handler]]  # These are tried in order, before the table.
    layouts: ClassVar[Mapping[OperandClass, Layout]]
    stack: ClassVar[Stack | None] = None
    reserved: ClassVar[Sequence[str]] = ()  # A signal handler uses these registers, so they may never change.
    # This matches what an indirect call may arrive at, where the processor checks that.
    landing_pad: ClassVar[str] = ""
    vscales: ClassVar[tuple[int, ...]] = (1,)
    scalable: ClassVar[str] = "$^"  # This matches the statements that depend on the vectors' length.

    def __init__(self, target: Target, assembly: Assembly, simple: Simplifier, vscale: int) -> None:
        super().__init__(simple, vscale)
        self.target, self.assembly = target, assembly
        self._addresses: dict[str, Term] = {}
        self._upper_parts: dict[object, Term] = {}

    @classmethod
    def load_table(cls, target: Target) -> None:
        """Does the work that the first function would otherwise pay for."""
        _table(cls, target)

    @classmethod
    def instructions(cls, target: Target) -> Iterable[Instruction]:
        return target.all_instructions()

    @classmethod
    def template(cls, instruction: Instruction) -> str | None:
        return instruction.syntax

    @abstractmethod
    def preserved(self, interface: Interface) -> Iterable[str]:
        """Returns the names of the registers that a function must leave as it found them."""

    def layout(self, form: OperandClass, type_: Type) -> Layout | None:
        return self.layouts.get(form)

    def slot(self, slot: Slot) -> Term:
        """Returns the address of an argument or a result in memory."""
        if slot.area != "argument":
            raise UnsupportedError("eqsel cannot follow how this function's arguments or results are passed")
        return self.simple.offset(self.side.stack, slot.offset)

    def step(self, statement: Statement) -> None:
        self.run(statement.text)

    def address_of(self, symbol: str) -> Term:
        if (name := symbol.strip('"')) not in self.assembly.constants:
            raise UnknownLineError(f"{name} is not a constant that this file defines")
        if name not in self._addresses:
            self._addresses[name] = self.side.constant(name, self.assembly.constants[name])
        return self._addresses[name]

    def upper_part(self, key: object) -> Term:
        """Gives what `adrp`, `lui` or `auipc` makes of an address. Only the matching lower part completes it."""
        if key not in self._upper_parts:
            self._upper_parts[key] = self.side.opaque_address("the upper part of an address")
        return self._upper_parts[key]

    def completed(self, register: str, key: object, symbol: str) -> Term:
        if self.flat(self.get(register, i64))[0] is not self.upper_part(key):
            raise UnknownLineError(f"{register} does not hold the upper part of the address of {symbol}")
        return self.address_of(symbol)

    def run(self, lines: str) -> None:
        for line in map(normal_line, filter(None, lines.split(";"))):
            for pattern, action in self.line_handlers:
                if found := pattern.fullmatch(line):
                    result = found.expand(action) if isinstance(action, str) else action(self, *found.groups())
                    if isinstance(result, Term):
                        self.put(re.split("[ ,]", line)[1], result)
                    else:
                        self.run(result or "")
                    break
            else:
                self.by_table(line)

    def _register(self, match: Match, each: Operand | Output) -> View | None:
        """Where the syntax does not name an operand, it is tied to the result or has a register of its own."""
        name = each.name if isinstance(each, Output) else each.variable.name
        text = match.names.get(name) or match.names.get("d" if name == match.instruction.tied else "")
        if isinstance(text, str):
            return self.view_of(text)
        bank = each.form.bank
        return View(Register(bank, each.register), self.width(bank)) if bank and each.register else None

    def _operand(self, match: Match, operand: Operand, conditions: list[Term]) -> Term:
        form, type_, given = operand.form, operand.variable.type, match.names.get(operand.variable.name)
        if isinstance(given, Term | Match):
            return given if isinstance(given, Term) else self._meanings(given, conditions)[0]
        if form is MEMORY:
            return self.state()
        if form.bank and form.bank.is_flags:
            return self.flag(given or form.sample)
        view, layout = self._register(match, operand), self.layout(form, type_)
        assert view is not None and layout is not None
        fields = self.bits(view, self._size(type_, layout))
        lanes = self._lanes(fields, type_, layout)
        conditions += self._is_in_form(fields, lanes, layout)
        value = self.named(lanes, type_)
        if operand.given is not None:
            conditions.append(eq(bits_of(value), bits_of(operand.given)))
        return value

    def _meanings(self, match: Match, conditions: list[Term]) -> tuple[Term, ...]:
        instruction = match.instruction
        values = {operand.variable: self._operand(match, operand, conditions) for operand in instruction.operands}
        if instruction.when is not None:
            conditions += substitute([instruction.when], values)
        return substitute([each.meaning for each in instruction.outputs if isinstance(each.meaning, Term)], values)

    def _can_read(self, match: Match) -> bool:
        for operand in match.instruction.operands:
            given, bank = match.names.get(operand.variable.name), operand.form.bank
            if isinstance(given, Match) and not self._can_read(given):
                return False
            is_held = bank and not bank.is_flags and not isinstance(given, Term | Match)
            if is_held and not (self._register(match, operand) and self.layout(operand.form, operand.variable.type)):
                return False
        return True

    def _rank(self, match: Match) -> tuple[int, ...] | None:
        """Ranks first by the bits that it accounts for. Logic is seen through best on the widest integers."""
        outputs = match.instruction.outputs
        if not self._can_read(match) or not all(isinstance(output.meaning, Term) for output in outputs):
            return None
        known = 0
        for each in (each for each in outputs if each.form.bank and not each.form.bank.is_flags):
            view, layout = self._register(match, each), self.layout(each.form, each.type)
            if view is None or layout is None:
                return None
            filled = self._size(each.type, layout._replace(lane=0) if layout.fill == "junk" else layout)
            known += min(filled, view.bits * view.register.bank.span(each.type))
        if outputs[0].form is MEMORY and isinstance(write := outputs[0].meaning, Term):
            known = max(arg.type.size for arg in write.args[2:])
        return known, match.instruction.when is None, outputs[0].type.is_int, outputs[0].type.bits

    def _readings(self, line: str) -> Iterator[tuple[Match, tuple[Term, ...], Term]]:
        """Yields those that account for the most bits, each with its meanings and where they hold."""
        ranked = [(rank, each) for each in _table(type(self), self.target).matches(line) if (rank := self._rank(each))]
        ranked.sort(key=lambda each: each[0], reverse=True)
        for match in (each for rank, each in ranked if rank[0] == ranked[0][0][0]):
            conditions: list[Term] = []
            meanings = self._meanings(match, conditions)
            holds = reduce(and_, [lane for condition in conditions for lane in self.flat(condition)], TRUE)
            yield match, meanings, self.side.scalar(holds)

    def has(self, line: str) -> bool:
        return any(map(self._rank, _table(type(self), self.target).matches(normal_line(line))))

    def by_table(self, line: str) -> None:
        """Each reading that always holds may tell of other flags."""
        readings = []
        for reading in self._readings(normal_line(line)):
            readings.append(reading)
            if reading[2] is TRUE and not reading[0].instruction.clobbers:
                break
        certain = [each for each in readings if each[2] is TRUE]
        if not (chosen := certain or [each for each in readings if each[2].value is None][:1]):
            raise UnknownLineError
        match, meanings, holds = chosen[0]
        flags = {
            output.register: meaning
            for each, values, _ in certain
            for output, meaning in zip(each.instruction.outputs, values, strict=True)
            if output.form.bank and output.form.bank.is_flags
        }
        if match.instruction.clobbers:
            self.set_flags(flags)
        for output, meaning in zip(match.instruction.outputs, meanings, strict=True):
            if output.form is MEMORY:
                if holds is not TRUE:
                    raise UnknownLineError
                self.store(meaning)
            elif (layout := self.layout(output.form, output.type)) and (view := self._register(match, output)):
                self._write(view, self._where_it_holds(self.flat(meaning), holds), output.type, layout)

    def _where_it_holds(self, lanes: Lanes, holds: Term) -> Lanes:
        if holds is TRUE:
            return lanes
        others = (self.simple.typed(self.guess(lane.type.bits), lane.type) for lane in lanes)
        return [self.side.scalar(select(holds, *each)) for each in zip(lanes, others, strict=True)]

    def _port(self, port: Port) -> tuple[View, Layout]:
        layout = self.layout(port.form, port.variable.type)
        if layout is None or not isinstance(port.location, Register):
            raise UnsupportedError("eqsel cannot follow how this function's arguments or results are passed")
        return View(port.location, self._size(port.variable.type, layout), keeps=True), layout

    def receive(self, port: Port) -> None:
        """What the convention leaves as junk is an input like any other."""
        (lanes,) = self.side.lanes([port.variable])
        if isinstance(port.location, Slot):
            layout = self.layout(port.form, port.variable.type) or Layout()
            fields = self._laid_out(lanes, layout, self.guess)
            self.side.push(self.slot(port.location), self.simple.built((*fields, *self.guess(-width_of(fields) % 8))))
            return
        view, layout = self._port(port)
        names = (f"junk{lane}" for lane in range(len(lanes)))

        def above(bits: int) -> Fields:
            return self.simple.fields(part_of(port.variable, next(names), i1.with_bits(bits))) if bits > 0 else ()

        self.set_bits(view, self._laid_out(lanes, layout, above))

    def extension(self, port: Port) -> tuple[Term, Term] | None:
        """Gives a result's register as the convention has it extended or boxed, and as it is."""
        if port.form is MEMORY or not isinstance(port.location, Register):
            return None
        view, layout = self._port(port)
        if layout.fill == "junk" or port.variable.type.lanes:
            return None
        wanted = self._laid_out(self.result(port), layout, self.guess)
        return self.simple.built(wanted), self.simple.built(self.bits(view, view.bits))

    def leave(self, statement: Statement) -> None:
        """Does whatever a return does before it jumps."""

    def result(self, port: Port) -> Lanes:
        if port.form is MEMORY:
            return [self.memory]
        view, layout = self._port(port)
        return self._lanes(self.bits(view, view.bits), port.variable.type, layout)

    def branch(self, text: str) -> Term | None:
        """If a statement is a branch, this returns the condition under which it is taken."""
        return None


@cache
def _table(reader: Any, target: Target) -> Table:
    return Table(
        reader.instructions(target), reader.template, lambda name: (view := reader.view(name)) and view.register
    )
