"""Comparisons of vectors: the cheapest test that tells the same, and logic on the results."""

from eqsel.terms import (
    and_,
    cttz,
    eq,
    feq,
    ne,
    or_,
    select,
    sle,
    slt,
    smax,
    smin,
    trunc,
    truncate_ssat_u,
    truncate_usat_u,
    ule,
    ult,
    umax,
    umin,
    unordered,
    xor,
    zext,
)
from eqsel.terms.op import LaneOp

from ..conditions import fits, half, not_negative
from ..language import WORDS, Const, Equation, Float, Int, Narrower, Rule, Varying, Wider, equal, rule, vectors

on_vectors = rule(types=WORDS, on=vectors)


@on_vectors
def at_most_of_non_negatives(x: Int, y: Varying) -> Equation:
    return equal(sle(x, y), ule(x, y), when=not_negative(x, y))


@rule(types=WORDS[1:], on=vectors)
def saturation_keeps_a_small_value_at_most(x: Int, y: Varying) -> Equation:
    low = half(x.type)
    return equal(ule(x, y), ule(trunc(x, low), truncate_usat_u(y, low)), when=fits(low, zext, x))


@rule(types=WORDS[1:], on=vectors)
def saturation_keeps_a_small_value_above(x: Int, y: Varying) -> Equation:
    low = half(x.type)
    return equal(ult(y, x), ult(truncate_usat_u(y, low), trunc(x, low)), when=fits(low, zext, x))


@on_vectors
def sum_flips_its_own_sign(x: Int, c: Const) -> Equation:
    return equal(x + c ^ x.type.min_signed, x + (c ^ x.type.min_signed))


def _of_signs(logic: LaneOp) -> Rule:
    @rule(name=f"{logic.name.rstrip('_')}_of_signs_is_one_test", types=WORDS, on=vectors)
    def merged(x: Int, y: Int) -> Equation:
        return equal(logic(slt(x, 0), slt(y, 0)), slt(logic(x, y), 0))

    return merged


OF_SIGNS = [_of_signs(logic) for logic in (and_, or_, xor)]


@on_vectors
def select_on_unequal(x: Int, y: Int, a: Int, b: Int) -> Equation:
    return equal(select(ne(x, y), a, b), select(eq(x, y), b, a))


@rule(on=vectors)
def nan_differs_from_itself(x: Float) -> Equation:
    return equal(unordered(x, x), ~feq(x, x))


@rule(on=vectors)
def zero_is_no_nan(x: Float) -> Equation:
    return equal(unordered(x, 0), unordered(x, x))


@rule
def negatives_cleared_after_saturating(x: Int, narrow: Narrower) -> Equation:
    return equal(select(slt(x, 0), 0, truncate_usat_u(x, narrow)), truncate_ssat_u(x, narrow))


@rule
def bit_above_bounds_the_trailing_zeros(x: Int, wide: Wider) -> Equation:
    return equal(cttz(zext(x, wide) | 1 << x.type.bits), zext(cttz(x), wide))


def _two_bounds(less: LaneOp, lesser: LaneOp, greater: LaneOp) -> list[Rule]:
    @rule(name=f"{less}_of_both_is_of_the_lesser", types=WORDS, on=vectors)
    def below(x: Int, y: Varying, z: Varying) -> Equation:
        return equal(less(x, y) & less(x, z), less(x, lesser(y, z)))

    @rule(name=f"both_{less}_is_the_greater", types=WORDS, on=vectors)
    def above(x: Int, y: Varying, z: Varying) -> Equation:
        return equal(less(y, x) & less(z, x), less(greater(y, z), x))

    return [below, above]


_ORDERS = (slt, smin, smax), (sle, smin, smax), (ult, umin, umax), (ule, umin, umax)
TWO_BOUNDS = [each for order in _ORDERS for each in _two_bounds(*order)]
