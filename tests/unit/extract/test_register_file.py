"""Moves and spills, checked by replaying them."""

from itertools import permutations

import pytest

from eqsel import i64
from eqsel.extract.cells import Cell
from eqsel.extract.register_file import CrowdedError, RegisterFile
from eqsel.targets.operands import Bank, Register, Slot

BANK = Bank("registers", lambda name, *_: name, ("0", "1", "2", "3"))
REGISTERS = [Register(BANK, name) for name in BANK.registers]
CELLS = [Cell(None, part, BANK, i64, 1) for part in range(5)]


def filled(next_uses):
    file = RegisterFile()
    for cell, register, use in zip(CELLS, REGISTERS, next_uses, strict=False):
        file.bind(cell, register)
        file.uses[cell].append(use)
    return file


def replayed(file, count):
    contents = dict(zip(REGISTERS[:count], CELLS, strict=False))
    for move in file.moves:
        contents[move.to] = contents[move.source]
    return contents


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_pinning_does_any_permutation(order):
    file, pins = filled([1, 1, 1]), {REGISTERS[to]: cell for to, cell in zip(order, CELLS, strict=False)}
    file.pin(pins, (), ())
    assert pins.items() <= replayed(file, 3).items()
    assert len(file.moves) <= 4


def test_a_value_that_is_kept_leaves_an_overwritten_register():
    file = filled([1, 1])
    file.pin({}, REGISTERS[:1], CELLS[:1])
    assert file.home[CELLS[0]] != REGISTERS[0]
    assert replayed(file, 2)[file.home[CELLS[0]]] == CELLS[0]


def test_the_value_that_is_needed_last_is_spilled_and_reloaded():
    file = filled([1, 9, 2, 3])
    assert file.take(CELLS[4:], ()) == REGISTERS[1]
    assert file.where(CELLS[1]) == Slot("spill", 0)
    file.bind(CELLS[4], REGISTERS[1])
    file.retire(CELLS[0])
    assert file.line_up([CELLS[1]], ()) == REGISTERS[0]
    assert replayed(file, 4)[REGISTERS[0]] == CELLS[1]


def test_locked_registers_are_never_taken():
    assert filled([1, 9, 2, 3]).take(CELLS[4:], REGISTERS[1:]) == REGISTERS[0]
    with pytest.raises(CrowdedError):
        filled([1, 9, 2, 3]).take(CELLS[4:], REGISTERS)
