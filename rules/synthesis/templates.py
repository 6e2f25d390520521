"""Operations on one term whose constants can be read off the examples, so that they need not be searched for."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from eqsel.terms import floating as f
from eqsel.terms import integers as n
from eqsel.terms import primitives as p
from eqsel.terms.arrays import Array, ArrayFunction, compiled
from eqsel.terms.numbers import folded
from eqsel.terms.term import Term, fold, from_bits, var, variables
from eqsel.terms.types import Type, i1

from .sizes import SHIFTS, size

Guess = Callable[[Array, Array, Type], tuple[Array, ...]]
"""Given a row of values for each term, the goal's values and the terms' type, gives each constant for each row."""


class Template(NamedTuple):
    body: Term
    inputs: tuple[Term, ...]  # These are the operand, and then a hole for each constant.
    evaluate: ArrayFunction
    size: float

    def filled(self, operand: Term, constants: Sequence[int]) -> Term:
        arguments = [operand, *(from_bits(bits, operand.type) for bits in constants)]

        def step(term: Term, args: list[Term]) -> Term:
            return folded(term.op, term.type, tuple(args), term.attrs)

        return fold([self.body], step, dict(zip(self.inputs, arguments, strict=True)))[0]


class Family(NamedTuple):
    """Templates whose constants are read off in the same way."""

    type: Type
    guess: Guess
    templates: Sequence[Template]
    size: float  # No template is smaller.

    def constants(self, rows: Array, goal: Array) -> list[Array]:
        """Returns a column for each hole. It has one element if all the rows have the same constant."""
        return [(bits & np.uint64(self.type.max_unsigned))[:, None] for bits in self.guess(rows, goal, self.type)]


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


def _where_true(read: Callable[[Array, Type], tuple[Array, Array]]) -> Guess:
    return lambda rows, goal, type_: read(rows[:, goal != 0], type_)


def _of_goal(read: Callable[[Array, Type], tuple[Array, Array]]) -> Guess:
    return lambda _, goal, type_: read(goal[None], type_)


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
    both = np.concatenate([rows, goal[None]])
    magnitudes = np.minimum(both, both ^ np.uint64(type_.max_unsigned)).max(-1)
    heights = np.frexp((magnitudes >> np.uint64(1) | magnitudes & np.uint64(1)).astype(float))[1]
    return (np.maximum(heights[:-1] - heights[-1], 0).astype(np.uint64),)


def _factor(rows: Array, goal: Array, _: Type) -> tuple[Array]:
    """Reads the factor of a product off an example in which the operand is 1."""
    return (goal[(rows == 1).argmax(1)],)


def _unshifted(rows: Array, goal: Array, _: Type) -> tuple[Array]:
    """Reads the constant that is shifted off an example in which the amount is 0."""
    return (goal[(rows == 0).argmax(1)],)


def _tests(x: Term, a: Term, b: Term) -> Iterator[tuple[Guess, list[Term]]]:
    if x.type.is_float:
        yield _where_true(_float_ends), [p.fle(a, x), p.fle(x, b)]
        return
    yield _where_true(_unsigned_ends), [p.eq(x, a), n.ule(a, x), n.ule(x, b), n.ule(x - a, b - a)]
    yield _where_true(_signed_ends), [n.sle(a, x), n.sle(x, b), n.ule(x - a, b - a)]
    yield _where_true(_fixed_bits), [p.eq(x & (~a | b), b)]


def _arithmetic(x: Term, a: Term, b: Term) -> Iterator[tuple[Guess, list[Term]]]:
    yield lambda rows, goal, _: (goal[:1] - rows[:, 0],), [x + a]
    yield lambda rows, goal, _: (goal[:1] + rows[:, 0],), [a - x]
    yield lambda rows, goal, _: (goal[:1] ^ rows[:, 0],), [x ^ a]
    yield _of_goal(_fixed_bits), [x & a, x | b]
    yield _factor, [x * a]
    yield _distance_up, [x << a]
    yield _distance_down, [p.lshr(x, a), p.ashr(x, a)]
    yield _unshifted, [shift(a, x) for shift in SHIFTS]
    yield _of_goal(_unsigned_ends), [n.umax(x, a), n.umin(x, b)]
    yield _of_goal(_signed_ends), [n.smax(x, a), n.smin(x, b)]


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


def _family(guess: Guess, bodies: Sequence[Term], x: Term, holes: Sequence[Term]) -> Family:
    inputs = (x, *(hole for hole in holes if hole in variables(bodies)))
    unsized = [Template(body, inputs, compiled(body, inputs), 0) for body in bodies]
    templates = [each._replace(size=size(each.filled(x, [3, 5][: len(inputs) - 1]))) for each in unsized]
    return Family(x.type, guess, templates, min(template.size for template in templates))


@lru_cache(maxsize=256)
def families(operand: Type, result: Type) -> list[Family]:
    """Lists the templates that take one type and give another."""
    x, a, b = (var(name, operand) for name in "xab")
    found: list[tuple[Guess, list[Term]]] = [(lambda *_: (), list(_without_constants(x, result)))]
    if operand is not i1 and (operand.is_int or operand.is_float):
        if result is i1:
            found += _tests(x, a, b)
        elif result is operand and result.is_int:
            found += _arithmetic(x, a, b)
    return [_family(guess, bodies, x, (a, b)) for guess, bodies in found if bodies]
