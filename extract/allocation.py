"""Register allocation for straight-line code: one pass forward, spilling the value that is needed last."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from eqsel.targets.convention import Frame, Interface, Port
from eqsel.targets.forms import Bank, Location, Register, Slot
from eqsel.terms.types import Type

from .operation import Operation, Read, Value
from .scheduling import underlying


@dataclass(frozen=True)
class Move:
    type: Type
    to: Location
    source: Location


@dataclass(frozen=True)
class Placed:
    """An operation with a location for each read and output, other than memory."""

    operation: Operation
    sources: tuple[Location | None, ...]
    destinations: tuple[Location | None, ...]


Step = Move | Placed


def _kind(value: Value) -> tuple[Bank | None, Type]:
    source = value.source
    if isinstance(source, Port):
        return source.form.bank, source.variable.type
    output = source.instruction.outputs[value.output]
    return output.form.bank, output.type


def _is_allocated(read: Read) -> bool:
    return read.form.bank is not None and not read.form.bank.is_flags


class _Allocator:
    def __init__(self, operations: Sequence[Operation], interface: Interface, goals: Sequence[Value]) -> None:
        self.steps: list[Step] = []
        self.written: dict[Register, None] = {}
        self.spill_bytes = 0
        self._home: dict[Value, Register] = {}
        self._occupant: dict[Register, Value] = {}
        self._slot: dict[Value, Slot] = {}
        self._free_slots: dict[int, list[Slot]] = defaultdict(list)
        self._virtuals: Counter[Bank] = Counter()
        self._uses: dict[Value, list[int]] = defaultdict(list)  # still to come, the next one last
        self._hints: dict[Value, Register] = {}
        for goal, port in zip(goals, interface.outputs, strict=True):
            self._uses[underlying(goal)].append(len(operations))
            if isinstance(port.location, Register):
                self._hints.setdefault(underlying(goal), port.location)
        for position in reversed(range(len(operations))):
            self._note_uses(operations[position], position)
        self._wanted = set(self._hints.values())
        for port in interface.inputs:
            if isinstance(port.location, Slot):
                self._slot[Value(port)] = port.location
            elif port.location and self._uses[Value(port)]:
                self._bind(Value(port), port.location)

    def _note_uses(self, operation: Operation, position: int) -> None:
        for read in () if operation.is_alias else filter(_is_allocated, operation.reads):
            value = underlying(read.value)
            if self._uses[value][-1:] != [position]:
                self._uses[value].append(position)
            if read.register and read.form.bank:
                self._hints[value] = Register(read.form.bank, read.register)
        if operation.tied is not None and (hint := self._hints.get(Value(operation))):
            value = underlying(operation.reads[operation.tied].value)
            if len(self._uses[value]) == 1:
                self._hints.setdefault(value, hint)

    def _bind(self, value: Value, register: Register) -> None:
        self._home[value], self._occupant[register] = register, value

    def _release(self, value: Value) -> None:
        if value in self._home:
            del self._occupant[self._home.pop(value)]

    def _retire(self, value: Value) -> None:
        self._release(value)
        if (slot := self._slot.pop(value, None)) and slot.area == "spill" and (bank := _kind(value)[0]):
            self._free_slots[bank.spill_bytes].append(slot)

    def _where(self, value: Value) -> Location:
        return self._home.get(value) or self._slot[value]

    def _copy(self, value: Value, to: Location) -> None:
        self.steps.append(Move(_kind(value)[1], to, self._where(value)))
        if isinstance(to, Register):
            self.written[to] = None

    def _spill(self, value: Value, size: int) -> None:
        if value not in self._slot:
            if not self._free_slots[size]:
                self._free_slots[size].append(Slot("spill", self.spill_bytes))
                self.spill_bytes += size
            slot = self._free_slots[size].pop()
            self._copy(value, slot)
            self._slot[value] = slot
        self._release(value)

    def _take(self, bank: Bank, locked: Collection[Register], value: Value | None) -> Register:
        """A register for a value: its hint, one that no other value wants, any free one, or the one needed last."""
        if not bank.registers:
            self._virtuals[bank] += 1
            return Register(bank, str(self._virtuals[bank]))
        if value and (hint := self._hints.get(value)) and hint not in self._occupant and hint not in locked:
            return hint
        usable = [register for name in bank.registers if (register := Register(bank, name)) not in locked]
        if free := [each for each in usable if each not in self._occupant]:
            return min(
                free,
                key=lambda each: (each.name in bank.callee_saved and each not in self.written, each in self._wanted),
            )
        victim = max(usable, key=lambda each: self._uses[self._occupant[each]][-1])
        self._spill(self._occupant[victim], bank.spill_bytes)
        return victim

    def _rehome(self, value: Value, locked: Collection[Register]) -> Register:
        bank = _kind(value)[0]
        assert bank is not None
        register = self._take(bank, {*locked, *filter(None, [self._home.get(value)])}, value)
        self._copy(value, register)
        self._release(value)
        self._bind(value, register)
        return register

    def _pin(self, pins: dict[Register, Value], overwritten: Collection[Register], kept: Collection[Value]) -> None:
        """Puts values in given registers, and moves what must be kept out of those and of the overwritten ones."""
        locked, pending = (
            {*pins, *overwritten},
            {to: value for to, value in pins.items() if self._home.get(value) != to},
        )
        for register in overwritten:
            if (value := self._occupant.get(register)) in kept and value is not None:
                self._rehome(value, locked)
        while pending:
            blockers = {*kept, *pending.values()}
            register = next((each for each in pending if self._occupant.get(each) not in blockers), next(iter(pending)))
            if (value := self._occupant.get(register)) is not None:
                self._rehome(value, locked) if value in blockers else self._release(value)
            self._copy(pending.pop(register), register)

    def _best_variant(self, operation: Operation, dying: Collection[Value]) -> Operation:
        hint = self._hints.get(Value(operation))

        def copies(variant: Operation) -> int:
            if variant.tied is None:
                return 0
            value = underlying(variant.reads[variant.tied].value)
            is_available = hint is not None and (hint not in self._occupant or self._occupant[hint] in dying)
            return 2 if value not in dying else int(is_available and hint != self._home.get(value))

        return min((operation, *operation.variants), key=copies)

    def place(self, defining: Operation, position: int, is_rerun: bool) -> None:
        if defining.is_alias:
            location = self._where(underlying(defining.reads[0].value))
            self.steps.append(Placed(defining, (location,), (location,)))
            return
        used = dict.fromkeys(underlying(read.value) for read in defining.reads if _is_allocated(read))
        dying = [value for value in used if self._uses[value] == [position]]
        operation = self._best_variant(defining, dying) if defining.variants else defining
        sources = self._gather(operation, dying)
        results = [
            None if is_rerun or (index and operation is not defining) else Value(defining, index)
            for index in range(len(operation.instruction.outputs))
        ]
        destinations = self._scatter(operation, sources, dying, results)
        self.steps.append(Placed(operation, tuple(sources), tuple(destinations)))
        for value in used:
            self._uses[value].pop()
        for value in dying:
            self._retire(value)
        for result, register in zip(results, destinations, strict=True):
            if register and not register.bank.is_flags:
                self.written[register] = None
                if result and self._uses[result]:
                    self._bind(result, register)

    def _gather(self, operation: Operation, dying: Collection[Value]) -> list[Register | None]:
        """Brings each read into a register."""
        reads, instruction = [(read, underlying(read.value)) for read in operation.reads], operation.instruction
        pins = {
            Register(read.form.bank, read.register): value for read, value in reads if read.register and read.form.bank
        }
        fixed = [
            Register(each.form.bank, each.register)
            for each in instruction.outputs
            if each.register and each.form.bank and not each.form.bank.is_flags
        ]
        if pins or fixed:
            loose = {value for read, value in reads if not read.register}
            kept = {
                value
                for value in self._home
                if value not in dying or (value in loose and (instruction.early or self._home[value] in pins))
            }
            self._pin(pins, fixed, kept)
        locked = {*pins, *fixed, *(self._home[value] for _, value in reads if value in self._home)}
        sources: list[Register | None] = []
        for read, value in reads:
            if read.form.bank is None:
                sources.append(None)
            elif read.form.bank.is_flags:
                assert isinstance(value.source, Operation)
                sources.append(Register(read.form.bank, value.source.instruction.outputs[value.output].register))
            elif read.register:
                sources.append(Register(read.form.bank, read.register))
            else:
                sources.append(self._home.get(value) or self._rehome(value, locked))
                locked.add(self._home[value])
        return sources

    def _scatter(
        self,
        operation: Operation,
        sources: list[Register | None],
        dying: Iterable[Value],
        results: Sequence[Value | None],
    ) -> list[Register | None]:
        """Finds each output a register. A tied read that is still needed is first copied to it."""
        instruction, tied = operation.instruction, operation.tied
        read = {each for each in sources if each}
        locked = {
            Register(each.form.bank, each.register) for each in instruction.outputs if each.register and each.form.bank
        }
        destinations: list[Register | None] = []
        for index, (output, result) in enumerate(zip(instruction.outputs, results, strict=True)):
            bank = output.form.bank
            if bank is None or output.register:
                destinations.append(Register(bank, output.register) if bank else None)
                continue
            if index == 0 and tied is not None:
                value = underlying(operation.reads[tied].value)
                if (
                    value not in dying
                    or operation.reads[tied].register
                    or (instruction.early and sources.count(sources[tied]) > 1)
                ):
                    sources[tied] = copy = self._take(bank, read | locked, result)
                    self._copy(value, copy)
                register = sources[tied]
                assert register is not None
            else:
                reusable = set() if instruction.early else {self._home.get(value) for value in dying} & read
                for value in (each for each in dying if self._home.get(each) in reusable):
                    self._release(value)
                read -= reusable
                register = self._take(bank, read | locked, result)
            destinations.append(register)
            locked.add(register)
        return destinations

    def finish(self, goals: Sequence[Value], outputs: Sequence[Port]) -> None:
        places = [(underlying(goal), port.location) for goal, port in zip(goals, outputs, strict=True)]
        for value, location in places:
            if isinstance(location, Slot):
                if value not in self._home:
                    self._rehome(value, ())
                self._copy(value, location)
        self._pin({location: value for value, location in places if isinstance(location, Register)}, (), ())


def allocate(
    operations: Sequence[Operation], interface: Interface, goals: Sequence[Value]
) -> tuple[tuple[Step, ...], Frame]:
    allocator, placed = _Allocator(operations, interface, goals), set()
    for position, operation in enumerate(operations):
        allocator.place(operation, position, operation in placed)
        placed.add(operation)
    allocator.finish(goals, interface.outputs)
    return tuple(allocator.steps), Frame(tuple(allocator.written), allocator.spill_bytes)
