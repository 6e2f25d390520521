"""Register allocation for straight-line code: one pass forward, spilling the value that is needed last."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from eqsel.targets.convention import Frame, Interface, Port
from eqsel.targets.operands import Location, Register, Slot
from eqsel.terms.errors import UnsupportedError
from eqsel.terms.threads import BEGIN_GUARD, END_GUARD
from eqsel.terms.types import Type

from .cells import Cell, Cells, own_cells
from .hints import hints
from .operation import Operation, Value
from .register_file import CrowdedError, Move, RegisterFile, Run, covered

__all__ = ["Move", "Placed", "Step", "allocate"]


@dataclass(frozen=True)
class Placed:
    """An operation with a location for each read and output. A run is named by its first register."""

    operation: Operation
    sources: tuple[Location | None, ...]
    destinations: tuple[Location | None, ...]


Step = Move | Placed


def _spread(first: Location | None, run: Run) -> list[tuple[Cell, Location]]:
    """Pairs each cell of a run with its location, given the first location. Memory has no cells."""
    if first is None:
        return []
    if isinstance(first, Slot):
        return [(cell, Slot(first.area, first.offset + at * cell.type.size // 8)) for at, cell in enumerate(run)]
    return [(cell, first.beyond(at)) for at, cell in enumerate(run)]


def _fixed_outputs(operation: Operation) -> list[Register]:
    """Lists the registers that the instruction writes whatever the allocator chooses, other than flags."""
    return [
        register
        for output in operation.instruction.outputs
        if output.register and (bank := output.form.bank) and not bank.is_flags
        for register in Register(bank, output.register).run(bank.span(output.type))
    ]


def _reusable_register(
    read: int | None, runs: Sequence[Run], sources: Sequence[Register | None], dying: Collection[Cell]
) -> Register | None:
    """Returns the register of a read, if no other read and no later operation needs what it holds."""
    if read is None or sources.count(sources[read]) > 1:
        return None
    return sources[read] if all(cell in dying for cell in runs[read]) else None


class _Allocator:
    def __init__(
        self,
        operations: Sequence[Operation],
        interface: Interface,
        goals: Sequence[Value],
        kept: Sequence[Value],
        resting: int,
    ) -> None:
        self.steps: list[Step] = []
        self.file = file = RegisterFile(resting, interface.reserved, interface.extra.registers)
        self._suits_extra = interface.extra.suit
        self._cells = Cells()
        self._operations = operations
        self._open_guards = 0
        for operation in operations:  # Going in order saves a long chain of aliases from deep recursion.
            self._cells[Value(operation)]
        self._results = [
            result
            for goal, port in zip(goals, interface.outputs, strict=True)
            for result in _spread(port.location, self._cells[goal])
        ]
        for cell in (*(cell for cell, _ in self._results), *(cell for value in kept for cell in self._cells[value])):
            file.uses[cell][:] = [len(operations)]
        for position in reversed(range(len(operations))):
            if not operations[position].is_alias:
                self._note_uses(operations[position], position)
        for port in interface.inputs:
            self._receive(port)
        results = {cell: to for cell, to in reversed(self._results) if isinstance(to, Register)}
        self._hints = hints(operations, file.home, results, self._cells, file.uses)
        file.hints.update({cell: hint.register for cell, hint in self._hints.items()})
        file.wanted.update(register for cell, first in file.hints.items() for register in cell.at(first))

    def _receive(self, port: Port) -> None:
        for cell, location in _spread(port.location, self._cells[Value(port)]):
            if isinstance(location, Slot):
                self.file.slot[cell] = location
            elif self.file.uses[cell]:
                self.file.bind(cell, location)

    def _note_uses(self, operation: Operation, position: int) -> None:
        file = self.file
        for read in operation.reads:
            run = self._cells[read.value]
            for cell in run:
                if file.uses[cell][-1:] != [position]:
                    file.uses[cell].append(position)
                if len(run) > 1:
                    file.runs[cell] = run

    def _best_variant(self, operation: Operation, dying: Collection[Cell]) -> Operation:
        """Picks the variant that needs the fewest copies: one that overwrites a dying value, in the hinted register."""
        hint = next((self.file.hints.get(cell) for cell in self._cells[Value(operation)]), None)
        is_available = hint is not None and all(occupant in dying for occupant in self.file.occupants([hint]))

        def copies(variant: Operation) -> int:
            if variant.tied is None:
                return 0
            cell = self._cells[variant.reads[variant.tied].value][0]
            if cell not in dying:
                return 2
            return 1 if is_available and hint != self.file.home.get(cell) else 0

        return min((operation, *operation.variants), key=copies)

    def _emit(self, *placed: Placed) -> None:
        self.steps += [*self.file.moves, *placed]
        self.file.moves.clear()

    def place(self, defining: Operation, position: int, is_rerun: bool, is_crowded: bool) -> None:
        """Allocates one operation, and emits it after the moves that it needs.

        It `is_rerun` if it runs again only to set flags, and `is_crowded` if an earlier attempt failed here.
        """
        file = self.file
        if defining.is_alias:
            runs = (self._cells[read.value] for read in defining.reads)
            sources = [file.where(run[0]) if run else None for run in runs]
            self._emit(Placed(defining, tuple(sources), (file.where(self._cells[Value(defining)][0]),)))
            return
        used = dict.fromkeys(cell for read in defining.reads for cell in self._cells[read.value])
        dying = [cell for cell in used if file.uses[cell] == [position]]
        operation = self._best_variant(defining, dying) if defining.variants else defining
        file.takes_extra = bool(self._suits_extra(operation.instruction.syntax))
        if is_crowded:
            file.pack(list(used), max(cell.span for cell in (*used, *self._cells[Value(defining)])))
        if operation.op in (BEGIN_GUARD, END_GUARD):
            self._cross_guard(operation, position, dying)
        reads = self._place_reads(operation, dying)
        # The outputs of a rerun, and a variant's extra outputs, go to new cells that nothing reads.
        owner = Operation(operation.applied, operation.reads) if is_rerun else operation
        results = [
            own_cells(Value(defining if index == 0 and not is_rerun else owner, index))
            for index in range(len(operation.instruction.outputs))
        ]
        destinations = self._place_outputs(operation, reads, dying, results)
        file.packs = False
        self._emit(Placed(operation, tuple(reads), tuple(destinations)))
        for cell in used:
            file.uses[cell].pop()
        for cell in dying:
            file.retire(cell)
        for run, first in zip(results, destinations, strict=True):
            for place, cell in enumerate(run):
                assert first is not None
                file.overwrite(cell, first.beyond(place))
                if file.uses[cell]:
                    file.bind(cell, first.beyond(place))

    def _cross_guard(self, operation: Operation, position: int, dying: Collection[Cell]) -> None:
        """A move inside a guard is made in only some threads, so no value that outlives the guard may rely on one."""
        if operation.op is END_GUARD:
            self._open_guards -= 1
            self.file.forget_copies()
            return
        self._open_guards += 1
        depth, fixed = 0, list[Register]()
        for inner in self._operations[position:]:
            if inner.op is BEGIN_GUARD:
                depth += 1
            elif inner.op is END_GUARD:
                depth -= 1
            if not depth:
                break
            fixed += _fixed_outputs(inner)
        self.file.pin({}, fixed, [cell for cell in self.file.home if cell not in dying])

    def _place_reads(self, operation: Operation, dying: Collection[Cell]) -> list[Register | None]:
        """Brings each read into registers that the instruction can name, and returns the first of each run."""
        file, reads = self.file, [(read, self._cells[read.value]) for read in operation.reads]
        pins = {
            Register(cell.bank, read.register).beyond(place): cell
            for read, run in reads
            if read.register
            for place, cell in enumerate(run)
        }
        pinned = {register for to, cell in pins.items() for register in cell.at(to)}
        fixed = _fixed_outputs(operation)
        if pins or fixed:
            unpinned = {cell for read, run in reads if not read.register for cell in run}
            exposed = unpinned if operation.instruction.early else unpinned.intersection(file.occupants(pinned))
            file.pin(pins, fixed, {cell for cell in file.home if cell not in dying or cell in exposed})
        locked = pinned.union(fixed)
        locked.update(
            register for _, run in reads for cell in run if cell in file.home for register in cell.at(file.home[cell])
        )
        sources: list[Register | None] = []
        for read, run in reads:
            bank, source = read.form.bank, read.value.source
            if bank is None:
                sources.append(None)
            elif bank.is_flags:
                assert isinstance(source, Operation)
                sources.append(Register(bank, source.instruction.outputs[read.value.output].register))
            elif read.register:
                sources.append(Register(bank, read.register))
            else:
                barred = [other for other in bank.all if other.name not in read.form.only] if read.form.only else []
                if not file.takes_extra and file.home.get(run[0]) in file.extra:
                    file.rehome(run[0], locked)
                if barred and file.home.get(run[0], barred[0]) in barred:
                    file.rehome(run[0], {*locked, *barred})
                sources.append(first := file.line_up(run, locked))
                locked.update(covered(first, run))
        return sources

    def _place_outputs(
        self, operation: Operation, sources: list[Register | None], dying: Collection[Cell], results: Sequence[Run]
    ) -> list[Register | None]:
        """Finds registers for each output. A tied read that is still needed is copied there, and `sources` says so."""
        file, instruction, tied = self.file, operation.instruction, operation.tied
        runs = [self._cells[read.value] for read in operation.reads]
        read_registers = {
            register for first, run in zip(sources, runs, strict=True) if first for register in covered(first, run)
        }
        locked, all_read = set(_fixed_outputs(operation)), frozenset(read_registers)
        destinations: list[Register | None] = []
        for index, (output, result) in enumerate(zip(instruction.outputs, results, strict=True)):
            if output.register or not result:
                destinations.append(Register(output.form.bank, output.register) if output.form.bank else None)
                continue
            if index == 0 and tied is not None:
                first = sources[tied]
                assert first is not None
                is_shared = instruction.early and sum(not {*run}.isdisjoint(runs[tied]) for run in runs) > 1
                is_needed = any(cell not in dying for cell in file.occupants(covered(first, runs[tied])))
                must_copy = is_shared or bool(operation.reads[tied].register)
                if must_copy or (is_needed and not self._has_moved_aside(result, first, read_registers | locked)):
                    self._clear_the_way(result, read_registers | locked)
                    sources[tied] = first = file.take(result, read_registers | locked)
                    for place, cell in enumerate(runs[tied]):
                        file.copy(cell, first.beyond(place))
            elif reusable := _reusable_register(operation.read_of(output.copy_of), runs, sources, dying):
                first = reusable
            elif isinstance(output.meaning, Type):  # Scratch is written while the reads are still needed.
                first = file.take(result, all_read | locked)
            else:
                for cell in dying:
                    if file.home.get(cell) in read_registers and not instruction.early:
                        read_registers -= {*cell.at(file.home[cell])}
                        file.release(cell)
                self._clear_the_way(result, all_read | locked)
                first = file.take(result, read_registers | locked)
            destinations.append(first)
            locked.update(covered(first, result))
        return destinations

    def _has_moved_aside(self, result: Run, overwritten: Register, locked: Collection[Register]) -> bool:
        """Moves a tied operand that is still needed, if the result is wanted in its register. Tells whether it did."""
        hint, occupant = self._hints.get(result[0]), next(iter(self.file.occupants([overwritten])), None)
        is_wanted = hint is not None and hint.register == overwritten
        if occupant and is_wanted and self._is_easy_to_evict(occupant, result) and not self._is_at_hint(occupant):
            self.file.rehome(occupant, locked)
            return True
        return False

    def _clear_the_way(self, result: Run, locked: Collection[Register]) -> None:
        """Evicts a value that must later leave the result's hinted register anyway, so the result need not move."""
        hint = self._hints.get(result[0])
        if hint is None or hint.register in locked:
            return
        is_for_a_result = hint.deadline == len(self._operations)
        for occupant in self.file.occupants([hint.register]):
            may_stay = self.file.uses[occupant][0] < hint.deadline or (is_for_a_result and self._is_at_hint(occupant))
            if self._is_easy_to_evict(occupant, result) and not may_stay:
                self.file.rehome(occupant, locked)

    def _is_at_hint(self, cell: Cell) -> bool:
        return self.file.hints.get(cell) == self.file.home[cell]

    def _is_easy_to_evict(self, occupant: Cell, result: Run) -> bool:
        is_single = len(result) == result[0].span == occupant.span == 1 and occupant not in self.file.runs
        return is_single and not self._open_guards and self.file.has_room(occupant.bank)

    def finish(self) -> None:
        """Moves the function's results to where the calling convention returns them."""
        for cell, location in self._results:
            if isinstance(location, Slot):
                self.file.line_up([cell], ())
                self.file.copy(cell, location)
        self.file.pin({location: cell for cell, location in self._results if isinstance(location, Register)}, (), ())
        self._emit()


def allocate(
    operations: Sequence[Operation],
    interface: Interface,
    goals: Sequence[Value],
    kept: Sequence[Value] = (),
    crowded: frozenset[int] = frozenset(),
    resting: int = 0,
) -> tuple[tuple[Step, ...], Frame]:
    """Returns the operations with their registers and the moves between them, and the frame that they need.

    The `kept` values live to the end. `crowded` has the positions where an earlier attempt found no free group of
    registers. The last `resting` registers to be freed are avoided, which lets instructions be reordered afterwards.
    """
    allocator, placed = _Allocator(operations, interface, goals, kept, resting), set()
    for position, operation in enumerate(operations):
        try:
            allocator.place(operation, position, operation in placed, position in crowded)
        except CrowdedError:
            if position in crowded:
                raise UnsupportedError(f"there are too few registers for {operation.instruction.syntax}") from None
            return allocate(operations, interface, goals, kept, crowded | {position}, resting)
        placed.add(operation)
    allocator.finish()
    argument_ends = [
        port.location.offset + max(port.variable.type.size // 8, 4)
        for port in interface.inputs
        if isinstance(port.location, Slot)
    ]
    frame = Frame(
        tuple(allocator.file.written),
        allocator.file.spill_bytes,
        max(argument_ends, default=0),
        (*interface.inputs, *interface.outputs),
        interface.outputs,
        interface.function.traits,
    )
    return tuple(allocator.steps), frame
