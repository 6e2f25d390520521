"""What the allocator places. A cell is a whole value, or one register of it if its bank is divisible."""

from __future__ import annotations

from typing import NamedTuple

from eqsel.targets.convention import Port
from eqsel.targets.operands import Bank, Register
from eqsel.terms.types import Type, integer

from .operation import Operation, Value


class Cell(NamedTuple):
    value: Value
    part: int
    bank: Bank
    type: Type
    span: int  # It takes this many registers.

    def at(self, first: Register) -> list[Register]:
        """Lists the registers that the cell takes if it starts at `first`."""
        return first.run(self.span)


def own_cells(value: Value) -> tuple[Cell, ...]:
    """Makes the cells of an input, or of an output that is written. Memory and flags have none."""
    source = value.source
    if isinstance(source, Port):
        bank, type_ = source.form.bank, source.variable.type
    else:
        output = source.instruction.outputs[value.output]
        bank, type_ = output.form.bank, output.type
    if bank is None or bank.is_flags:
        return ()
    span = bank.span(type_)
    if bank.is_divisible and span > 1:
        return tuple(Cell(value, part, bank, integer(type_.size // span), 1) for part in range(span))
    return (Cell(value, 0, bank, type_, span),)


class Cells(dict[Value, tuple[Cell, ...]]):
    """The cells of each value, from the lowest bits up. An alias has no cells of its own, and shares its operands'."""

    def __missing__(self, value: Value) -> tuple[Cell, ...]:
        source = value.source
        if isinstance(source, Operation) and source.is_alias:
            joined = [cell for read in source.reads for cell in self[read.value][read.form.skips :]]
            output = source.instruction.outputs[0]
            cells = tuple(joined[: output.form.bank.span(output.type) if output.form.bank else 0])
        else:
            cells = own_cells(value)
        self[value] = cells
        return cells
