"""Selects, and the logic or arithmetic that can stand for them."""

from collections.abc import Iterator
from functools import reduce as reduce_left

from eqsel.terms.numbers import folded

from ..prelude import *


@rule
def select_true(x: Value, y: Value, on: Bool) -> Equation:
    return equal(select(on, x, y), x, when=on)


@rule
def select_false(x: Value, y: Value, on: Bool) -> Equation:
    return equal(select(on, x, y), y, when=~on)


@rule
def select_alike(x: Value, on: Bool) -> Equation:
    return equal(select(on, x, x), x)


@rule
def select_on_negation(x: Value, y: Value, on: Bool) -> Equation:
    return equal(select(~on, x, y), select(on, y, x))


@rule
def select_again_if_true(x: Value, y: Value, z: Value, on: Bool) -> Equation:
    return equal(select(on, select(on, x, y), z), select(on, x, z))


@rule
def select_again_if_false(x: Value, y: Value, z: Value, on: Bool) -> Equation:
    return equal(select(on, x, select(on, y, z)), select(on, x, z))


@rule
def select_of_truths(on: Bool, x: Bool, y: Bool) -> Equation:
    return equal(select(on, x, y), on & x | ~on & y)


@rule
def select_where_equal(x: Int, y: Int) -> Equation:
    return equal(select(eq(x, y), x, y), y)


@rule
def select_where_unequal(x: Int, y: Int) -> Equation:
    return equal(select(ne(x, y), x, y), x)


@rule
def select_one_more(c: Const, d: Const, on: Bool) -> Equation:
    return equal(select(on, c, d), zext(on, c.type) + d, when=eq(c, d + 1))


@rule
def select_one_less(c: Const, d: Const, on: Bool) -> Equation:
    return equal(select(on, c, d), sext(on, c.type) + d, when=eq(c, d - 1))


@rule(types=WORDS, on=scalars)
def select_flips_the_low_bit(c: Const, d: Const, on: Bool) -> Equation:
    return equal(select(on, c, d), zext(on, c.type) ^ d, when=eq(c ^ d, 1))


@rule(types=WORDS, on=scalars)
def select_a_power_of_two_more(c: Const, d: Const, on: Bool) -> Equation:
    return equal(select(on, c, d), (zext(on, c.type) << cttz(c - d)) + d, when=is_power_of_two(c - d) & ne(d, 0))


@rule(types=WORDS, on=scalars)
def select_a_power_of_two_less(c: Const, d: Const, on: Bool) -> Equation:
    return equal(select(on, c, d), (zext(~on, c.type) << cttz(d - c)) + c, when=is_power_of_two(d - c))


@rule(for_each=EXTENSIONS, name="select_of_zero_or_a_{extension}_truth", on=scalars)
def select_of_zero_or_a_truth(extension: LaneOp, on: Bool, other: Bool, wide: Wider) -> Equation:
    return equal(select(on, 0, extension(other, wide)), extension(~on & other, wide))


@rule
def select_or_zero(x: Int, on: Bool) -> Equation:
    return equal(select(on, x, 0), sext(on, x.type) & x)


@rule(on=vectors)
def select_zero_or(x: Int, on: Bool) -> Equation:
    return equal(select(on, 0, x), ~sext(on, x.type) & x)


@rule
def select_ones_or(x: Int, on: Bool) -> Equation:
    return equal(select(on, -1, x), sext(on, x.type) | x)


@rule
def select_constants_by_sign(x: Int, c: Const, d: Const) -> Equation:
    return equal(select(slt(x, 0), c, d), sign_of(x) & (c ^ d) ^ d)


@rule
def select_on_not_negative(x: Int, a: Int, b: Int) -> Equation:
    return equal(select(slt(-1, x), a, b), select(slt(x, 0), b, a))


@rule
def select_power_of_two(c: Const, on: Bool) -> Equation:
    return equal(select(on, c, 0), zext(on, c.type) << cttz(c), when=is_power_of_two(c))


@rule(types=WORDS, on=vectors)
def select_on_unequal(x: Int, y: Int, a: Int, b: Int) -> Equation:
    return equal(select(ne(x, y), a, b), select(eq(x, y), b, a))


@rule(types=WORDS)
def sum_or_difference_chooses_a_sign(x: Int, y: Varying, on: Bool) -> Equation:
    return equal(select(on, x - y, x + y), x + select(on, -y, y))


@rule(for_each=[(sle, slt), (ule, ult)], name="select_on_{at_most}")
def select_on_at_most(at_most: LaneOp, less: LaneOp, x: Int, y: Int, a: Int, b: Int) -> Equation:
    return equal(select(at_most(x, y), a, b), select(less(y, x), b, a))


@rule(for_each=[or_, xor], name="sign_flips_all_or_only_itself_by_{setting}", types=WORDS)
def sign_flips_all_or_only_itself(setting: LaneOp, x: Int) -> Equation:
    """The keys that sort floats as integers are made so."""
    return equal(select(slt(x, 0), ~x, setting(x, x.type.min_signed)), x ^ (sign_of(x) | x.type.min_signed))


# Work that only one arm needs

_NEUTRALS = {add: 0, sub: 0, or_: 0, xor: 0, and_: -1, mul: 1, umax: 0, umin: -1}


@rule(for_each=_NEUTRALS, name="{op}_only_if_true")
def work_only_if_true(op: LaneOp, x: Int, y: Int, on: Bool) -> Equation:
    return equal(op(x, select(on, y, const(_NEUTRALS[op], x.type))), select(on, op(x, y), x))


@rule(for_each=_NEUTRALS, name="{op}_only_if_false")
def work_only_if_false(op: LaneOp, x: Int, y: Int, on: Bool) -> Equation:
    return equal(op(x, select(on, const(_NEUTRALS[op], x.type), y)), select(on, x, op(x, y)))


@rule(for_each=[ctlz, cttz], name="{count}_of_zero_needs_no_test")
def count_of_zero_needs_no_test(count: LaneOp, x: Int) -> Equation:
    return equal(select(eq(x, 0), x.type.bits, count(x)), count(x))


@rule(for_each=[ctlz, cttz], name="{count}_of_nonzero_needs_no_test")
def count_of_nonzero_needs_no_test(count: LaneOp, x: Int) -> Equation:
    return equal(select(ne(x, 0), count(x), x.type.bits), count(x))


def _where(term: Term, x: Term, value: Term, depth: int = 6) -> Term:
    """Returns the term folded, with a value in place of x. What may trap is left alone."""
    if term is x or not depth or not isinstance(term.op, LaneOp) or term.op in DIVISIONS or term.type.is_float:
        return value if term is x else term
    return folded(term.op, term.type, tuple(_where(arg, x, value, depth - 1) for arg in term.args))


def _guarded(draw: Draws) -> Term:
    x, test = var("x", i32), draw.one_of((eq, ne))
    arms = const(draw.one_of((4, 5)), i32), draw.one_of((lshr(cttz(x), 3), x * 3 + 4))
    return select(test(x, 0), *arms[:: 1 if test is eq else -1])


@computed(select, once=True, samples=_guarded)
def special_case_that_agrees_needs_no_test(term: Term, _: View) -> Iterator[Term]:
    """`select(eq(x, c), f(c), f(x)) = f(x)`."""
    test, *arms = term.args
    if test.op in (eq, ne) and test.args[1].op is CONST:
        special, general = arms[:: 1 if test.op is eq else -1]
        x, value = test.args
        if _where(general, x, value) is _where(special, x, value):
            yield general


# Choices between constants


def _cannot_trap(op: LaneOp, *divisors: Term) -> Term | None:
    """A division in each arm is done whatever the choice."""
    return reduce_left(and_, [ult(1, divisor + 1) for divisor in divisors]) if op in DIVISIONS else None


def into_constant_arms(op: LaneOp, c: Const, d: Const, k: Const, on: Bool) -> Equation:
    return equal(op(select(on, c, d), k), select(on, op(c, k), op(d, k)), when=_cannot_trap(op, k))


def into_second_constant_arms(op: LaneOp, c: Const, d: Const, k: Const, on: Bool) -> Equation:
    return equal(op(k, select(on, c, d)), select(on, op(k, c), op(k, d)), when=_cannot_trap(op, c, d))


_FIRST, _SECOND = "{op}_into_constant_arms", "constant_{op}_into_constant_arms"
CONSTANT_ARMS = RuleSet.of(
    rule(for_each=[add, mul, *LOGIC, shl, eq, ne, *DIVISIONS], name=_FIRST)(into_constant_arms),
    rule(for_each=[fadd, fsub, fmul, fdiv], name=_FIRST, types=FLOATS)(into_constant_arms),
    rule(for_each=[fsub, fdiv], name=_SECOND, types=FLOATS)(into_second_constant_arms),
)


@rule(for_each=SHIFTS, name="either_{shift}_is_one", types=WORDS)
def either_shift_is_one(shift: LaneOp, x: Varying, c: Const, d: Const, on: Bool) -> Equation:
    return equal(select(on, shift(x, c), shift(x, d)), shift(x, select(on, c, d)))


# Blends. A vector's often costs more than logic with its mask, and both its arms are always computed.


@rule(for_each=[add, sub, or_, xor], name="{op}_if_true_masks_its_operand", types=WORDS, on=vectors)
def work_if_true_masks_its_operand(op: LaneOp, x: Int, y: Int, on: Bool) -> Equation:
    return equal(select(on, op(x, y), x), op(x, sext(on, x.type) & y))


@rule(for_each=[add, sub, or_, xor], name="{op}_if_false_masks_its_operand", types=WORDS, on=vectors)
def work_if_false_masks_its_operand(op: LaneOp, x: Int, y: Int, on: Bool) -> Equation:
    return equal(select(on, x, op(x, y)), op(x, ~sext(on, x.type) & y))


@rule(for_each=[add, mul, udiv, xor, *SHIFTS], name="{op}_in_both_arms_is_done_once", types=WORDS, on=vectors)
def work_in_both_arms_is_done_once(op: LaneOp, x: Varying, y: Varying, c: Const, on: Bool) -> Equation:
    return equal(select(on, op(x, c), op(y, c)), op(select(on, x, y), c))


@rule(for_each=EXTREMES, name="{op}_in_both_arms_is_taken_once", types=WORDS, on=vectors)
def bound_in_both_arms_is_taken_once(op: LaneOp, x: Int, y: Int, z: Int, on: Bool) -> Equation:
    return equal(select(on, op(x, z), op(y, z)), op(select(on, x, y), z))


@rule(types=WORDS, on=vectors)
def product_in_both_arms_is_done_once(a: Int, b: Varying, c: Int, d: Varying, on: Bool) -> Equation:
    return equal(select(on, a * b, c * d), select(on, a, c) * select(on, b, d))


@rule(types=WORDS, on=vectors)
def complement_in_one_arm_is_a_mask(x: Int, y: Varying, on: Bool) -> Equation:
    return equal(select(on, ~x, y), select(on, x, y) ^ sext(on, x.type))


@rule(types=WORDS, on=vectors)
def negation_in_one_arm_is_by_its_mask(x: Int, on: Bool) -> Equation:
    return equal(select(on, -x, x), (x ^ sext(on, x.type)) - sext(on, x.type))


@rule(types=WORDS)
def opposite_differences_are_a_negation(x: Int, c: Const, d: Const, on: Bool) -> Equation:
    return equal(select(on, c - x, x + d), select(on, -(x + d), x + d), when=eq(d, -c))


@rule(types=WORDS)
def opposite_differences_are_a_negation_if_true(x: Int, c: Const, d: Const, on: Bool) -> Equation:
    return equal(select(on, x + d, c - x), select(on, -(c - x), c - x), when=eq(d, -c))


@rule(for_each=["negating", "clearing"], name="{outer}_by_three_signs_is_a_product", types=WORDS[:3], on=vectors)
def choice_by_three_signs_is_a_product(outer: str, x: Int, y: Int) -> Equation:
    if outer == "negating":
        chosen = select(slt(y, 0), -x, select(eq(y, 0), 0, x))
    else:
        chosen = select(eq(y, 0), 0, select(slt(y, 0), -x, x))
    return equal(chosen, x * smin(smax(y, -1), 1))
