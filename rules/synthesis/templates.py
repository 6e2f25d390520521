"""Operations on one term whose constants can be read off the examples, so that they need not be searched for."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from eqsel.terms import floating as f
from eqsel.terms import integers as n
from eqsel.terms import primitives as p
from eqsel.terms.arrays import Array, ArrayFunction, compiled
from eqsel.terms.numbers import folded
from eqsel.terms.term import Term, fold, from_bits, var, walk
from eqsel.terms.types import Type, i1

from .sizes import SHIFTS, size

Guess = Callable[[Array, Array, Type], tuple[Array, ...]]
"""Given a row of values for each term, the goal's values and the terms' type, gives each constant for each row."""


class Template(NamedTuple):
    body: Term
    operand: Term
    holes: tuple[Term, ...]
    guess: Guess
    evaluate: ArrayFunction  # It takes the operand and then the holes.
    size: float

    def fit(self, rows: Array, goal: Array) -> tuple[Array, list[Array]]:
        """Says which rows the template can turn into the goal, and with which constants."""
        type_ = self.operand.type
        constants = [bits & np.uint64(type_.max_unsigned) for bits in self.guess(rows, goal, type_)]
        return (self.evaluate(rows, *[bits[:, None] for bits in constants]) == goal).all(1), constants

    def filled(self, operand: Term, constants: list[int]) -> Term:
        known = {hole: from_bits(bits, hole.type) for hole, bits in zip(self.holes, constants, strict=True)}

        def step(term: Term, args: list[Term]) -> Term:
            return folded(term.op, term.type, tuple(args), term.attrs)

        return fold([self.body], step, {self.operand: operand, **known})[0]


def _sign(type_: Type) -> np.uint64:
    return np.uint64(-type_.min_signed)


def _unsigned_ends(rows: Array, _: Type) -> tuple[Array, Array]:
    return rows.min(-1), rows.max(-1)


def _signed_ends(rows: Array, type_: Type) -> tuple[Array, Array]:
    flipped = rows ^ _sign(type_)
    return flipped.min(-1) ^ _sign(type_), flipped.max(-1) ^ _sign(type_)


def _float_ends(rows: Array, type_: Type) -> tuple[Array, Array]:
    """With a negative float's other bits flipped, floats are in the order of signed integers."""

    def flipped(bits: Array) -> Array:
        return np.where(bits & _sign(type_), bits ^ np.uint64(type_.max_signed), bits)

    least, most = _signed_ends(flipped(rows), type_)
    return flipped(least), flipped(most)


def _where_true(read: Callable[[Array, Type], tuple[Array, ...]], wanted: slice = slice(None)) -> Guess:
    return lambda rows, goal, type_: read(rows[:, goal != 0], type_)[wanted]


def _of_goal(read: Callable[[Array, Type], tuple[Array, ...]], wanted: slice) -> Guess:
    return lambda _, goal, type_: read(goal[None], type_)[wanted]


def _fixed_bits(rows: Array, _: Type) -> tuple[Array, Array]:
    """Returns the bits that are set in any value, and those that are set in all."""
    return np.bitwise_or.reduce(rows, -1), np.bitwise_and.reduce(rows, -1)


def _lowest_place(rows: Array) -> Array:
    used = np.bitwise_or.reduce(rows, -1)
    return np.asarray(np.log2(np.maximum(used & -used, 1).astype(float)).astype(np.uint64))


def _distance_up(rows: Array, goal: Array, _: Type) -> tuple[Array]:
    return (_lowest_place(goal[None]) - _lowest_place(rows),)


def _distance_down(rows: Array, goal: Array, type_: Type) -> tuple[Array]:
    """Guesses the amount of a right shift, from how far the highest bit that differs from the sign has moved."""

    def height(bits: Array) -> Array:
        magnitudes = np.where(bits & _sign(type_), bits ^ np.uint64(type_.max_unsigned), bits)
        return np.asarray(
            np.frexp((magnitudes.max(-1) >> np.uint64(1) | magnitudes.max(-1) & np.uint64(1)).astype(float))[1]
        )

    return (np.clip(height(rows) - height(goal[None]), 0, type_.bits - 1).astype(np.uint64),)


def _factor(rows: Array, goal: Array, _: Type) -> tuple[Array]:
    """Reads the factor of a product off an example in which the operand is 1."""
    return (goal[(rows == 1).argmax(1)],)


def _unshifted(rows: Array, goal: Array, _: Type) -> tuple[Array]:
    """Reads the constant that is shifted off an example in which the amount is 0."""
    return (goal[(rows == 0).argmax(1)],)


_FIRST, _SECOND = slice(0, 1), slice(1, 2)


def _tests(x: Term, a: Term, b: Term) -> Iterator[tuple[Term, Guess]]:
    if x.type.is_float:
        yield p.fle(a, x), _where_true(_float_ends, _FIRST)
        yield p.fle(x, a), _where_true(_float_ends, _SECOND)
        return
    yield p.eq(x, a), _where_true(_unsigned_ends, _FIRST)
    for at_most, ends in ((n.ule, _unsigned_ends), (n.sle, _signed_ends)):
        yield at_most(a, x), _where_true(ends, _FIRST)
        yield at_most(x, a), _where_true(ends, _SECOND)
        yield n.ule(x - a, b - a), _where_true(ends)
    yield p.eq(x & (~a | b), b), _where_true(_fixed_bits)


def _arithmetic(x: Term, a: Term) -> Iterator[tuple[Term, Guess]]:
    yield x + a, lambda rows, goal, _: (goal[0] - rows[:, 0],)
    yield a - x, lambda rows, goal, _: (goal[0] + rows[:, 0],)
    yield x ^ a, lambda rows, goal, _: (goal[0] ^ rows[:, 0],)
    yield x & a, _of_goal(_fixed_bits, _FIRST)
    yield x | a, _of_goal(_fixed_bits, _SECOND)
    yield x * a, _factor
    yield x << a, _distance_up
    yield p.lshr(x, a), _distance_down
    yield p.ashr(x, a), _distance_down
    for shift in SHIFTS:
        yield shift(a, x), _unshifted
    for lesser, greater, ends in ((n.umin, n.umax, _unsigned_ends), (n.smin, n.smax, _signed_ends)):
        yield greater(x, a), _of_goal(ends, _FIRST)
        yield lesser(x, a), _of_goal(ends, _SECOND)


def _without_constants(x: Term, to: Type) -> Iterator[Term]:
    if x.type is to:
        yield x
    if x.type is to and to.is_float:
        yield from (f.fabs(x), f.fneg(x))
    elif x.type is to and to.is_int and to is not i1:
        yield n.abs_(x)
    elif x.type is not to and x.type.is_int and to.is_int:
        yield from dict.fromkeys([n.resize(x, to, p.zext), n.resize(x, to, p.sext)])
    elif x.type.is_float and to.is_float and x.type.bits != to.bits:
        yield (p.fpext if to.bits > x.type.bits else p.fptrunc)(x, to)


@lru_cache(maxsize=256)
def templates(operand: Type, result: Type) -> list[Template]:
    """Lists the templates that take one type and give another."""
    x, a, b = (var(name, operand) for name in "xab")
    bodies: list[tuple[Term, Guess]] = [(body, lambda *_: ()) for body in _without_constants(x, result)]
    if operand is not i1 and (operand.is_int or operand.is_float):
        if result is i1:
            bodies += _tests(x, a, b)
        elif result is operand and result.is_int:
            bodies += _arithmetic(x, a)
    made = []
    for body, guess in bodies:
        holes = tuple(hole for hole in (a, b) if hole in walk([body]))
        template = Template(body, x, holes, guess, compiled(body, [x, *holes]), 0)
        made.append(template._replace(size=size(template.filled(x, [3, 5][: len(holes)]))))
    return made
