"""Lists terms that have a goal's values on the examples. They are not yet proved."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from eqsel.terms import primitives as p
from eqsel.terms.arrays import Array, ArrayFunction, array_function
from eqsel.terms.term import Term, from_bits, node
from eqsel.terms.types import Type, i1

from .bank import Bank, Shelf
from .examples import Examples
from .sizes import weight
from .templates import Family, families

_MOST_KEPT = 3  # Each way of searching keeps this many candidates.
_MOST_PAIRED = 48
_MOST_UNPROBED = 40  # With more rows than this, it pays to rule most of them out on a few examples first.
_PROBES = 3


@dataclass(frozen=True)
class Goal:
    type: Type
    few: Array  # These are the wanted values on the examples of the bank.
    many: Array  # These are the wanted values on all the examples.
    limit: float  # A candidate is smaller than this.

    @cached_property
    def probes(self) -> Array:
        """Returns the places of a few of the bank's examples, on which the goal is not constant."""
        is_first = self.few == self.few[0]
        return np.concatenate([is_first.nonzero()[0][:_PROBES], (~is_first).nonzero()[0][:_PROBES]])

    def whether(self, value: int, spent: float) -> "Goal":
        """Returns the goal of testing whether this one has a value, with a limit that is less by `spent`."""
        few, many = ((values == value).astype(np.uint64) for values in (self.few, self.many))
        return Goal(i1, few, many, self.limit - spent)


def _equal_rows(rows: Array, wanted: Array) -> Array:
    places: Array = (rows == wanted).all(1).nonzero()[0]
    return places


def _fitting(evaluate: ArrayFunction, values: Array, constants: list[Array], goal: Goal) -> Array:
    """Returns the places of the rows that a template turns into the goal."""
    if len(values) <= _MOST_UNPROBED:
        return _equal_rows(evaluate(values, *constants), goal.few)
    probed = evaluate(values.T[goal.probes], *[column.T for column in constants])
    places = _equal_rows(probed.T, goal.few[goal.probes])
    if not len(places):
        return places
    chosen = [column[places] if len(column) > 1 else column for column in constants]
    return places[_equal_rows(evaluate(values[places], *chosen), goal.few)]


def _by_templates(goal: Goal, family: Family, shelf: Shelf, examples: Examples) -> Iterator[Term]:
    """A constant that fits a few examples may be inexact, so it is then read off all of them."""
    rows, values = shelf.varying(goal.limit - family.size)
    if not len(rows):
        return
    constants = family.constants(values, goal.few)
    for template in family.templates:
        for row in rows[_fitting(template.evaluate, values, constants, goal)[:_MOST_KEPT]]:
            if shelf.sizes[row] + template.size >= goal.limit:
                break
            operand = shelf.term(row)
            on_many = examples.of(operand)[0][None]
            exact = family.constants(on_many, goal.many)
            if (template.evaluate(on_many, *exact) == goal.many).all():
                yield template.filled(operand, [column.item() for column in exact])
                break


@lru_cache(maxsize=256)
def _weights(count: int) -> Array:
    return np.arange(1, count + 1, dtype=np.uint64) ** np.uint64(3) * np.uint64(0x9E3779B97F4A7C15) | np.uint64(1)


def _keys(rows: Array) -> Array:
    """Returns a number for each row, which is nearly always different for different rows."""
    return np.asarray((rows ^ rows >> np.uint64(29)) @ _weights(rows.shape[-1]))


def _by_inverses(goal: Goal, parts: Shelf, shelf: Shelf) -> Iterator[Term]:
    """One operand of a sum decides the other, which can be looked up."""
    keys = _keys(shelf.values)[:, None]
    for op, inverse in ((p.xor, p.xor), (p.add, p.sub), (p.sub, p.add)):
        wanted = _keys(array_function(inverse, goal.type, goal.type)(goal.few, parts.values))
        rows, others = (keys == wanted).nonzero()
        for at in (shelf.sizes[rows] + parts.sizes[others]).argsort(kind="stable")[:_MOST_KEPT]:
            yield node(op, goal.type, (shelf.term(rows[at]), parts.term(others[at])))


def _by_masks(goal: Goal, shelf: Shelf) -> Iterator[Term]:
    """Each operand of an `and` has all the bits of the result, and each of an `or` has no others."""
    for op in (p.and_, p.or_):
        combine = array_function(op, goal.type, goal.type)
        rows, values = shelf.varying(goal.limit - weight(op))
        places = _equal_rows(combine(values, goal.few), goal.few)[:_MOST_PAIRED]
        if len(places) < 2:
            continue
        rows, values = rows[places], values[places]
        first, second = ((combine(values[:, None], values) == goal.few).all(2) & (places[:, None] > places)).nonzero()
        for at in (shelf.sizes[rows[first]] + shelf.sizes[rows[second]]).argsort(kind="stable")[:_MOST_KEPT]:
            yield node(op, goal.type, (shelf.term(rows[first[at]]), shelf.term(rows[second[at]])))


def _packed(truths: Array) -> Array:
    """Returns rows of truths as columns of bytes."""
    return np.ascontiguousarray(np.packbits(truths, axis=1).T)


def _by_selects(goal: Goal, truths: Shelf, shelf: Shelf) -> Iterator[Term]:
    room = goal.limit - weight(p.select)
    tests, outcomes = (found[: 4 * _MOST_PAIRED] for found in truths.varying(room))
    if not len(tests):
        return
    agrees = shelf.values == goal.few
    usable = np.flatnonzero(agrees.any(1) & (shelf.sizes < room))
    closest = usable[np.argsort(-agrees[usable].sum(1), kind="stable")[:_MOST_PAIRED]]
    sides = shelf.smallest(np.union1d(closest, shelf.smallest(usable, _MOST_PAIRED)), 2 * _MOST_PAIRED)
    if not len(sides):
        return
    holds, differs = _packed(outcomes != 0)[:, :, None], _packed(~agrees[sides])[:, None]
    if_true, if_false = (np.bitwise_or.reduce(differs & chosen) == 0 for chosen in (holds, ~holds))
    usable = np.flatnonzero(if_true.any(1) & if_false.any(1))
    tests, first, second = tests[usable], sides[if_true[usable].argmax(1)], sides[if_false[usable].argmax(1)]
    for at in np.argsort(truths.sizes[tests] + shelf.sizes[first] + shelf.sizes[second], kind="stable")[:_MOST_KEPT]:
        yield p.select(truths.term(tests[at]), shelf.term(first[at]), shelf.term(second[at]))


def _directly(goal: Goal, parts: Bank, bank: Bank, examples: Examples) -> Iterator[Term]:
    for shelf in bank.values():
        for family in families(shelf.type, goal.type):
            yield from _by_templates(goal, family, shelf, examples)
    if goal.type in parts and goal.type.is_int:
        yield from _by_inverses(goal, parts[goal.type], bank[goal.type])
    if goal.type in bank and goal.type.is_int:
        yield from _by_masks(goal, bank[goal.type])
    if goal.type in bank and i1 in bank:
        yield from _by_selects(goal, bank[i1], bank[goal.type])


def candidates(goal: Goal, parts: Bank, bank: Bank, examples: Examples) -> Iterator[Term]:
    least, most = int(goal.many.min()), int(goal.many.max())
    if least == most:
        yield from_bits(least, goal.type)
        return
    if (goal.few == goal.few[0]).all():
        return
    yield from _directly(goal, parts, bank, examples)
    if goal.type is i1:
        yield from (~opposite for opposite in _directly(goal.whether(0, 0), parts, bank, examples))
    elif ((goal.many == least) | (goal.many == most)).all():
        for test in candidates(goal.whether(most, weight(p.zext)), parts, bank, examples):
            yield p.select(test, from_bits(most, goal.type), from_bits(least, goal.type))
