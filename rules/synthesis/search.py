"""Lists terms that have a goal's values on the examples. They are not yet proved."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eqsel.terms import primitives as p
from eqsel.terms.arrays import Array, array_function
from eqsel.terms.term import Term, from_bits
from eqsel.terms.types import Type, i1

from .bank import Bank, Shelf
from .examples import Examples
from .sizes import weight
from .templates import templates

_MOST_KEPT = 3  # Each way of searching keeps this many candidates.
_MOST_PAIRED = 48


@dataclass(frozen=True)
class Goal:
    type: Type
    few: Array  # These are the wanted values on the examples of the bank.
    many: Array  # These are the wanted values on all the examples.
    limit: float  # A candidate is smaller than this.

    def whether(self, value: int, spent: float) -> "Goal":
        """Returns the goal of testing whether this one has a value, with a limit that is less by `spent`."""
        few, many = ((values == value).astype(np.uint64) for values in (self.few, self.many))
        return Goal(i1, few, many, self.limit - spent)


def _by_templates(goal: Goal, shelf: Shelf, examples: Examples) -> Iterator[Term]:
    """A constant that fits a few examples may be inexact, so it is then read off all of them."""
    for template in templates(shelf.type, goal.type):
        rows = np.flatnonzero(shelf.sizes + template.size < goal.limit)
        if not len(rows):
            continue
        fits, _ = template.fit(shelf.values[rows], goal.few)
        for row in shelf.smallest(rows[fits], _MOST_KEPT):
            operand = shelf.term(row)
            still_fits, constants = template.fit(examples.of(operand)[0][None], goal.many)
            if still_fits[0]:
                yield template.filled(operand, [int(bits[0]) for bits in constants])
                break


def _keys(rows: Array) -> Array:
    """Returns a number for each row, which is nearly always different for different rows."""
    places = np.arange(1, rows.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (rows ^ rows >> np.uint64(29)) * (places | np.uint64(1))
    return np.asarray((mixed ^ mixed >> np.uint64(32)).sum(1))


def _by_inverses(goal: Goal, parts: Shelf, shelf: Shelf) -> Iterator[Term]:
    """One operand of a sum decides the other, which can be looked up."""
    keys = _keys(shelf.values)
    for op, inverse in ((p.xor, p.xor), (p.add, p.sub), (p.sub, p.add)):
        wanted = _keys(array_function(inverse, goal.type, goal.type)(goal.few, parts.values))
        rows, others = np.nonzero(keys[:, None] == wanted)
        for at in np.argsort(shelf.sizes[rows] + parts.sizes[others], kind="stable")[:_MOST_KEPT]:
            yield op(shelf.term(rows[at]), parts.term(others[at]))


def _by_masks(goal: Goal, shelf: Shelf) -> Iterator[Term]:
    """Each operand of an `and` has all the bits of the result, and each of an `or` has no others."""
    for op in (p.and_, p.or_):
        combine = array_function(op, goal.type, goal.type)
        may_help = (combine(shelf.values, goal.few) == goal.few).all(1) & (shelf.sizes + weight(op) < goal.limit)
        rows = shelf.smallest(np.flatnonzero(may_help), _MOST_PAIRED)
        first, second = np.nonzero(np.tril((combine(shelf.values[rows, None], shelf.values[rows]) == goal.few).all(2)))
        for at in np.argsort(shelf.sizes[rows[first]] + shelf.sizes[rows[second]], kind="stable")[:_MOST_KEPT]:
            yield op(shelf.term(rows[first[at]]), shelf.term(rows[second[at]]))


def _by_selects(goal: Goal, truths: Shelf, shelf: Shelf) -> Iterator[Term]:
    room = goal.limit - weight(p.select)
    is_mixed = truths.values.any(1) & ~truths.values.all(1)
    tests = truths.smallest(np.flatnonzero(is_mixed & (truths.sizes < room)), 4 * _MOST_PAIRED)
    agrees = shelf.values == goal.few
    usable = np.flatnonzero(agrees.any(1) & (shelf.sizes < room))
    closest = usable[np.argsort(-agrees[usable].sum(1), kind="stable")[:_MOST_PAIRED]]
    sides = shelf.smallest(np.union1d(closest, shelf.smallest(usable, _MOST_PAIRED)), 2 * _MOST_PAIRED)
    if not len(sides):
        return
    holds = truths.values[tests, None] != 0
    if_true, if_false = ((agrees[sides] | is_elsewhere).all(2) for is_elsewhere in (~holds, holds))
    usable = np.flatnonzero(if_true.any(1) & if_false.any(1))
    tests, first, second = tests[usable], sides[if_true[usable].argmax(1)], sides[if_false[usable].argmax(1)]
    for at in np.argsort(truths.sizes[tests] + shelf.sizes[first] + shelf.sizes[second], kind="stable")[:_MOST_KEPT]:
        yield p.select(truths.term(tests[at]), shelf.term(first[at]), shelf.term(second[at]))


def _directly(goal: Goal, parts: Bank, bank: Bank, examples: Examples) -> Iterator[Term]:
    for shelf in bank.values():
        yield from _by_templates(goal, shelf, examples)
    if goal.type in parts and goal.type.is_int:
        yield from _by_inverses(goal, parts[goal.type], bank[goal.type])
    if goal.type in bank and goal.type.is_int:
        yield from _by_masks(goal, bank[goal.type])
    if goal.type in bank and i1 in bank:
        yield from _by_selects(goal, bank[i1], bank[goal.type])


def candidates(goal: Goal, parts: Bank, bank: Bank, examples: Examples) -> Iterator[Term]:
    taken = [int(bits) for bits in np.unique(goal.many)[:3]]
    if len(taken) == 1:
        yield from_bits(taken[0], goal.type)
        return
    if (goal.few == goal.few[0]).all():
        return
    yield from _directly(goal, parts, bank, examples)
    if goal.type is i1:
        yield from (~opposite for opposite in _directly(goal.whether(0, 0), parts, bank, examples))
    elif len(taken) == 2:
        low, high = (from_bits(bits, goal.type) for bits in taken)
        for test in candidates(goal.whether(taken[1], weight(p.zext)), parts, bank, examples):
            yield p.select(test, high, low)
