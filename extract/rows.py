"""Some instructions read or write a row of consecutive registers. This picks for each a row that needs few copies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from eqsel.targets.convention import Port
from eqsel.targets.instruction import Instruction
from eqsel.targets.operands import Register

from .operation import Applied, Operation, Value
from .scheduling import underlying


def _home(value: Value) -> str:
    """Names the register that a value must start in, if there is one."""
    source, output = underlying(value)
    if isinstance(source, Port):
        return source.location.name if isinstance(source.location, Register) else ""
    return source.instruction.outputs[output].register


def _moved(register: str, start: int) -> str:
    return str(start + int(register)) if register else ""


@lru_cache(maxsize=1024)
def _writing_from(instruction: Instruction, start: int) -> Instruction:
    """Returns the instruction with its outputs, which are numbered from 0, moved to the row at `start`."""
    outputs = tuple(replace(output, register=_moved(output.register, start)) for output in instruction.outputs)
    return replace(instruction, outputs=outputs)


class Rows:
    """A row is put where its values start, where an earlier row had them, or where they are returned.

    Failing that, it is the spare row that has been idle for longest.
    """

    def __init__(self, inputs: Sequence[Port]) -> None:
        self._taken = {port.location for port in inputs}
        self._given: dict[Value, str] = {}
        self._last_turn: dict[int, int] = {}

    def placed(self, operation: Operation, returned: Mapping[int, str]) -> Operation:
        """Pins an operation to a row. `returned` names the register of each output that is a result of the function."""
        instruction = operation.instruction
        row = [read for read in operation.reads if read.register]
        homes = [self._given.get(underlying(read.value)) or _home(read.value) for read in row]
        homes = homes or [returned.get(place, "") for place in range(len(instruction.outputs))]
        starts = [int(home) - place for place, home in enumerate(homes) if home]
        bank = (row[0] if row else instruction.outputs[0]).form.bank
        assert bank is not None

        def is_free(number: int) -> bool:
            register = Register(bank, str(number))
            is_usable = number in instruction.rows or register.name not in bank.callee_saved
            return register.name in bank.registers and is_usable and register not in self._taken

        def suits(start: int) -> bool:
            return all(home == str(start + at) or is_free(start + at) for at, home in enumerate(homes))

        start = max(filter(suits, starts), key=starts.count, default=self._idlest(instruction.rows, len(homes)))
        turn = max(self._last_turn.values(), default=0) + 1
        self._last_turn.update(dict.fromkeys(range(start, start + len(homes)), turn))
        reads = tuple(read._replace(register=_moved(read.register, start)) for read in operation.reads)
        self._given.update({underlying(read.value): read.register for read in reads if read.register})
        if instruction.outputs[0].register:
            instruction = _writing_from(instruction, start)
        return Operation(Applied(instruction, operation.applied.arguments), reads, operation.variants)

    def _idlest(self, spare: range, length: int) -> int:
        starts = reversed(range(spare.start, spare.stop - length + 1, length))
        return min(starts, key=lambda start: max(self._last_turn.get(start + at, 0) for at in range(length)))
