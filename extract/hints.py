"""Register hints: where each value should go, so that it needs no copy to reach a register that is fixed for it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from eqsel.targets.operands import Register

from .cells import Cell, Cells
from .operation import Operation, Value

_Uses = Mapping[Cell, Sequence[int]]  # Each cell is read at these positions, the last of which comes first.
_Origins = Mapping[Cell, frozenset[Register | None]]
_ANYWHERE: frozenset[Register | None] = frozenset([None])


class Hint(NamedTuple):
    register: Register
    deadline: int  # The operation at this position needs the value there.


def _overwritable(operation: Operation, position: int, cells: Cells, uses: _Uses) -> Iterator[Sequence[Cell]]:
    """Yields the runs that any variant of the operation could overwrite without a copy."""
    for variant in (operation, *operation.variants):
        if variant.tied is not None:
            run = cells[variant.reads[variant.tied].value]
            if any(uses[cell][0] == position for cell in run):
                yield run


def _origins(operations: Sequence[Operation], inputs: Mapping[Cell, Register], cells: Cells, uses: _Uses) -> _Origins:
    """Finds the inputs' registers that each value can inherit through overwrites. None stands for any register."""
    origins = {cell: frozenset[Register | None]([register]) for cell, register in inputs.items()}
    for position, operation in enumerate(operations):
        if operation.tied is not None and (runs := list(_overwritable(operation, position, cells, uses))):
            origins[cells[Value(operation)][0]] = frozenset().union(*(origins.get(run[0], _ANYWHERE) for run in runs))
    return origins


def hints(
    operations: Sequence[Operation],
    inputs: Mapping[Cell, Register],
    results: Mapping[Cell, Register],
    cells: Cells,
    uses: _Uses,
) -> dict[Cell, Hint]:
    """Goes backwards from the results and the pinned operands, and hands each hint on to the operand that is tied."""
    origins = _origins(operations, inputs, cells, uses)
    hinted = {cell: Hint(register, len(operations)) for cell, register in results.items()}

    def distance(hint: Hint, run: Sequence[Cell]) -> tuple[bool, bool]:
        """Ranks first a run that can start in the hinted register, and then one that can start anywhere."""
        starts = origins.get(run[0], _ANYWHERE)
        return hint.register not in starts, None not in starts

    for position, operation in reversed(list(enumerate(operations))):
        for read in operation.reads:
            if read.register and not operation.is_alias:
                for place, cell in enumerate(cells[read.value]):
                    hinted[cell] = Hint(Register(cell.bank, read.register).beyond(place), position)
        if operation.tied is None:
            continue
        outputs = cells[Value(operation)]
        if hint := next((hinted[cell] for cell in outputs if cell in hinted), None):
            nearest = min(_overwritable(operation, position, cells, uses), key=partial(distance, hint), default=())
            for cell, result in zip(nearest, outputs, strict=False):
                if result in hinted and uses[cell][0] == position:
                    hinted.setdefault(cell, hinted[result])
    return hinted
