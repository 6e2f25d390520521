"""Some instructions read several values from a row of registers. Any row will do, so each gets one with few copies."""

from collections.abc import Sequence
from itertools import cycle

from eqsel.targets.convention import Port
from eqsel.targets.operands import Register

from .operation import Read, Value
from .scheduling import underlying


def _home(value: Value) -> str:
    """Names the register that a value must start in, if there is one."""
    source, output = underlying(value)
    if isinstance(source, Port):
        return source.location.name if isinstance(source.location, Register) else ""
    return source.instruction.outputs[output].register


class Rows:
    """Values stay where they start, or where an earlier row had them. Others get the spare rows in turn."""

    def __init__(self, inputs: Sequence[Port]) -> None:
        self._taken = {port.location for port in inputs}
        self._given: dict[Value, str] = {}
        self._turns = cycle(range(8))

    def placed(self, reads: Sequence[Read], spare: range) -> tuple[Read, ...]:
        row = [read for read in reads if read.register]
        homes = [self._given.get(underlying(read.value)) or _home(read.value) for read in row]
        starts = [int(home) - place for place, home in enumerate(homes) if home]

        def suits(start: int) -> bool:
            bank, moved = row[0].form.bank, [start + at for at, home in enumerate(homes) if home != str(start + at)]
            assert bank is not None
            is_free = all(
                Register(bank, str(each)) not in self._taken and (each in spare or each < len(spare)) for each in moved
            )
            return start >= 0 and is_free

        fresh = spare[: 1 - len(row) or None : len(row)]
        start = max(filter(suits, starts), key=starts.count, default=fresh[next(self._turns) % len(fresh)])
        placed = {read: read._replace(register=str(start + int(read.register))) for read in row}
        self._given.update({underlying(read.value): read.register for read in placed.values()})
        return tuple(placed.get(read, read) for read in reads)
