"""Which cell is in which register or slot at one point of the code, and the moves that change that."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from eqsel.targets.operands import Bank, Location, Register, Slot
from eqsel.terms.types import Type

from .cells import Cell

Run = Sequence[Cell]
"""Cells that an instruction needs in consecutive registers."""


@dataclass(frozen=True)
class Move:
    type: Type
    to: Location
    source: Location


def covered(first: Register, run: Run) -> list[Register]:
    """Lists the registers that a run takes if it starts at `first`."""
    return first.run(sum(cell.span for cell in run))


class CrowdedError(Exception):
    """An instruction's own operands lie so that they leave no whole group for the next one."""


class RegisterFile:
    """The allocator's state. A cell's home is the register that holds it, and its slot is its copy in memory.

    The `locked` registers that many methods take are in use by the instruction at hand, and so cannot be given out.
    """

    def __init__(self, resting: int = 0, reserved: Collection[Register] = (), extra: Sequence[Register] = ()) -> None:
        self._reserved, self.extra = reserved, extra
        self.takes_extra = False  # This is set while the instruction at hand can name the extra registers.
        self._recent: deque[Register] = deque(maxlen=resting)  # The registers freed last are not reused at once.
        self.packs = False  # If set, registers are taken from the far end whatever they hold, to leave no gaps.
        self.moves: list[Move] = []  # The allocator takes the moves from here after each operation.
        self.written: dict[Register, None] = {}
        self.spill_bytes = 0
        self.home: dict[Cell, Register] = {}
        self.slot: dict[Cell, Slot] = {}
        self.uses: dict[Cell, list[int]] = defaultdict(list)  # The positions of the reads to come, the next last.
        self.hints: dict[Cell, Register] = {}
        self.runs: dict[Cell, Run] = {}  # A cell is next read as a part of this run.
        self.wanted: set[Register] = set()  # Some cell has a hint for each of these registers.
        self.contents: dict[Register, Cell | None] = {}  # A free register keeps its copy until it is written.
        self._occupant: dict[Register, Cell] = {}
        self._free_slots: dict[int, list[Slot]] = defaultdict(list)
        self._virtuals: Counter[Bank] = Counter()

    def occupants(self, registers: Iterable[Register]) -> list[Cell]:
        return list(dict.fromkeys(self._occupant[register] for register in registers if register in self._occupant))

    def bind(self, cell: Cell, register: Register) -> None:
        self.home[cell], self.contents[register] = register, cell
        self._occupant.update(dict.fromkeys(cell.at(register), cell))

    def release(self, cell: Cell) -> None:
        """Frees a cell's registers. It keeps any slot."""
        if cell not in self.home:
            return
        for register in cell.at(self.home.pop(cell)):
            del self._occupant[register]
            if register.bank.is_divisible:
                self._recent.append(register)

    def retire(self, cell: Cell) -> None:
        """Frees the registers and the spill slot of a cell that is dead."""
        self.release(cell)
        if (slot := self.slot.pop(cell, None)) and slot.area == "spill":
            self._free_slots[cell.bank.spill_bytes * cell.span].append(slot)

    def forget_copies(self) -> None:
        """From now on, each cell is only in its home."""
        self.contents = {register: cell for cell, register in self.home.items()}

    def has_room(self, bank: Bank) -> bool:
        """Tells whether a few registers are free that need not be saved."""
        return sum(other not in self._occupant and other.name not in bank.callee_saved for other in bank.all) > 3

    def where(self, cell: Cell) -> Location | None:
        return self.home.get(cell) or self.slot.get(cell)

    def overwrite(self, cell: Cell, register: Register) -> None:
        """Records a write to the registers that the cell would take from this one on."""
        self.written.update(dict.fromkeys(cell.at(register)))
        self.contents.update(dict.fromkeys(cell.at(register)))

    def copy(self, cell: Cell, to: Location) -> None:
        self.moves.append(Move(cell.type, to, self.home.get(cell) or self.slot[cell]))
        if isinstance(to, Register):
            self.overwrite(cell, to)
            self.contents[to] = cell

    def _spill(self, cell: Cell) -> None:
        if cell not in self.slot:
            size = cell.bank.spill_bytes * cell.span
            if not self._free_slots[size]:
                self._free_slots[size].append(Slot("spill", self.spill_bytes))
                self.spill_bytes += size
            slot = self._free_slots[size].pop()
            self.copy(cell, slot)
            self.slot[cell] = slot
        self.release(cell)

    # Choosing registers

    def _preferred_starts(self, run: Run) -> Iterator[Register]:
        """Yields the starts that would put a cell beside those that it is read with, and then at its hint."""
        if self.packs:
            return
        for place, cell in enumerate(run):
            mates = self.runs.get(cell, ())
            for index, mate in enumerate(mates):
                if mate in self.home and mate not in run:
                    yield self.home[mate].beyond(mates.index(cell) - index - place)
        for place, cell in enumerate(run):
            if hint := self.hints.get(cell):
                yield hint.beyond(-place)

    def _is_usable(self, first: Register, span: int, locked: Collection[Register]) -> bool:
        if first in self._reserved:
            return False
        return first.bank.can_start(first.name, span) and not any(register in locked for register in first.run(span))

    def _is_free(self, first: Register, span: int, locked: Collection[Register]) -> bool:
        return not any(other in self._occupant for other in first.run(span)) and self._is_usable(first, span, locked)

    def _fresh(self, bank: Bank, span: int, locked: Collection[Register]) -> Register:
        """Takes free registers, if possible ones that no cell wants. If none is free, it spills what is needed last."""
        if not bank.registers:
            self._virtuals[bank] += span
            return Register(bank, str(self._virtuals[bank] - span + 1))
        best: tuple[tuple[bool, bool], Register] | None = None
        for first in bank.all:
            if not self.packs and self._is_free(first, span, locked):
                registers = first.run(span)
                must_save = any(other.name in bank.callee_saved and other not in self.written for other in registers)
                drawbacks = must_save, not self.wanted.isdisjoint(registers) or first in self._recent
                if not any(drawbacks):
                    return first
                if best is None or drawbacks < best[0]:
                    best = drawbacks, first
        if best:
            return best[1]
        free = (first for first in self.extra if first.bank is bank and first not in self._occupant)
        spare = next((first for first in free if first not in locked), None)
        if spare and self.takes_extra:
            return spare
        usable = [first for first in bank.all if self._is_usable(first, span, locked)]
        if not usable:
            raise CrowdedError

        def next_use(first: Register) -> int:
            return min(self.uses[cell][-1] for cell in self.occupants(first.run(span)))

        victim = usable[-1] if self.packs else max(usable, key=next_use)
        for cell in self.occupants(victim.run(span)):
            if spare:
                self._move(cell, spare)
            else:
                self._spill(cell)
        return victim

    def take(self, run: Run, locked: Collection[Register]) -> Register:
        """Finds free registers for a run, with room for the cells that it will be read with. Returns the first."""
        bank, span = run[0].bank, sum(cell.span for cell in run)
        for start in self._preferred_starts(run):
            exists = bank.registers or self.wanted.issuperset(start.run(span))  # A virtual register exists once wanted.
            if start.bank is bank and exists and self._is_free(start, span, locked):
                return start
        mates = self.runs.get(run[0], ())
        if len(mates) <= len(run) or mates.index(run[0]) + span > len(mates):
            return self._fresh(bank, span, locked)
        first = self._fresh(bank, len(mates), locked)
        self.wanted.update(first.run(len(mates)))
        return first.beyond(mates.index(run[0]))

    def rehome(self, cell: Cell, locked: Collection[Register]) -> Register:
        """Moves or reloads a cell into a register other than its present one, and returns that register."""
        register = self.take([cell], {*locked, *(cell.at(self.home[cell]) if cell in self.home else ())})
        self._move(cell, register)
        return register

    def _move(self, cell: Cell, register: Register) -> None:
        self.copy(cell, register)
        self.release(cell)
        self.bind(cell, register)

    def pack(self, cells: Sequence[Cell], widest: int) -> None:
        """Spills the cells that are narrower than a whole group, so that they are reloaded without gaps."""
        for cell in cells:
            if cell.span < widest and cell.bank.is_aligned and cell in self.home:
                self._spill(cell)
        self.packs = True

    def line_up(self, run: Run, locked: Collection[Register]) -> Register:
        """Brings a run into consecutive registers by as few copies as it can, and returns the first."""
        if len(run) == 1:
            return self.home.get(run[0]) or self.rehome(run[0], locked)

        def missing(first: Register) -> list[tuple[Cell, Register]]:
            places = zip(run, first.run(len(run)), strict=True)
            return [(cell, register) for cell, register in places if self.contents.get(register) != cell]

        starts = [self.home[cell].beyond(-place) for place, cell in enumerate(run) if cell in self.home]
        possible = [
            first
            for first in starts
            if first.bank.can_start(first.name, len(run))
            and all(first.bank.registers and self._is_free(register, 1, locked) for _, register in missing(first))
        ]
        first = min(possible, key=lambda start: len(missing(start))) if possible else self.take(run, locked)
        for cell, register in missing(first):
            self.copy(cell, register)
        return first

    def pin(self, pins: dict[Register, Cell], overwritten: Collection[Register], kept: Collection[Cell]) -> None:
        """Puts cells in given registers. The `kept` cells first leave those registers and the `overwritten` ones."""
        locked = {*overwritten, *(part for first, cell in pins.items() for part in cell.at(first))}
        pending = {to: cell for to, cell in pins.items() if self.home.get(cell) != to}
        for cell in self.occupants(overwritten):
            if cell in kept:
                self.rehome(cell, locked)
        while pending:
            blockers = {*kept, *pending.values()}
            clear = (to for to, cell in pending.items() if blockers.isdisjoint(self.occupants(cell.at(to))))
            register = next(clear, next(iter(pending)))
            for cell in self.occupants(pending[register].at(register)):
                if cell in blockers:
                    self.rehome(cell, locked)
                else:
                    self.release(cell)
            self.copy(pending.pop(register), register)
