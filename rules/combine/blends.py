"""Selects between vectors. A blend often costs more than logic with its mask, and both arms are always computed."""

from eqsel.terms import add, ashr, eq, lshr, mul, or_, select, sext, shl, smax, smin, sub, udiv, ult, umax, umin, xor
from eqsel.terms.fixed_point import ashr_round, lshr_round
from eqsel.terms.op import LaneOp

from ..language import WORDS, Bool, Const, Equation, Int, Rule, Varying, equal, rule, vectors

on_vectors = rule(types=WORDS, on=vectors)


def _masked_operand(op: LaneOp) -> list[Rule]:
    name = op.name.rstrip("_")

    @rule(name=f"{name}_if_true_masks_its_operand", types=WORDS, on=vectors)
    def if_true(x: Int, y: Int, on: Bool) -> Equation:
        return equal(select(on, op(x, y), x), op(x, sext(on, x.type) & y))

    @rule(name=f"{name}_if_false_masks_its_operand", types=WORDS, on=vectors)
    def if_false(x: Int, y: Int, on: Bool) -> Equation:
        return equal(select(on, x, op(x, y)), op(x, ~sext(on, x.type) & y))

    return [if_true, if_false]


def _done_once(op: LaneOp) -> Rule:
    @rule(name=f"{op}_in_both_arms_is_done_once", types=WORDS, on=vectors)
    def once(x: Varying, y: Varying, c: Const, on: Bool) -> Equation:
        return equal(select(on, op(x, c), op(y, c)), op(select(on, x, y), c))

    return once


def _shared_bound(op: LaneOp) -> Rule:
    @rule(name=f"{op}_in_both_arms_is_taken_once", types=WORDS, on=vectors)
    def once(x: Int, y: Int, z: Int, on: Bool) -> Equation:
        return equal(select(on, op(x, z), op(y, z)), op(select(on, x, y), z))

    return once


def _halved_in_each_arm(shift: LaneOp) -> Rule:
    @rule(name=f"{shift}_by_one_goes_into_sums_in_both_arms", types=WORDS, on=vectors)
    def in_each(a: Int, b: Int, c: Int, d: Int, on: Bool) -> Equation:
        """Each is then a mean."""
        return equal(shift(select(on, a + b, c + d), 1), select(on, shift(a + b, 1), shift(c + d, 1)))

    return in_each


MASKED_OPERANDS = [each for op in (add, sub, or_, xor) for each in _masked_operand(op)]
DONE_ONCE = [_done_once(op) for op in (add, mul, udiv, xor, shl, lshr, ashr)]
SHARED_BOUNDS = [_shared_bound(op) for op in (smin, smax, umin, umax)]
HALVED = [_halved_in_each_arm(shift) for shift in (lshr, ashr, lshr_round, ashr_round)]


@on_vectors
def product_in_both_arms_is_done_once(a: Int, b: Varying, c: Int, d: Varying, on: Bool) -> Equation:
    return equal(select(on, a * b, c * d), select(on, a, c) * select(on, b, d))


@on_vectors
def complement_in_one_arm_is_a_mask(x: Int, y: Varying, on: Bool) -> Equation:
    return equal(select(on, ~x, y), select(on, x, y) ^ sext(on, x.type))


@on_vectors
def negation_in_one_arm_is_by_its_mask(x: Int, on: Bool) -> Equation:
    return equal(select(on, -x, x), (x ^ sext(on, x.type)) - sext(on, x.type))


@rule(types=WORDS)
def subtracting_unless_below_is_the_lesser(x: Int, y: Int) -> Equation:
    return equal(select(ult(x, y), x, x - y), umin(x, x - y))


@rule(types=WORDS)
def subtracting_a_constant_unless_below_is_the_lesser(x: Int, bound: Const, c: Const) -> Equation:
    return equal(select(ult(x, bound), x, x + c), umin(x, x + c), when=eq(bound, -c))


@rule(types=WORDS)
def subtracting_a_constant_if_above_is_the_lesser(x: Int, bound: Const, c: Const) -> Equation:
    return equal(select(ult(bound, x), x + c, x), umin(x, x + c), when=eq(bound, ~c))
