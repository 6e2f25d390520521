"""Selects, and the minima, maxima and absolute values that they spell."""

from eqsel.terms import (
    Term,
    abs_,
    add,
    and_,
    ctlz,
    cttz,
    eq,
    mul,
    ne,
    or_,
    select,
    sext,
    shl,
    sle,
    slt,
    smax,
    smin,
    sub,
    ule,
    ult,
    umax,
    umin,
    usub_sat,
    xor,
    zext,
)
from eqsel.terms.integers import sign_of
from eqsel.terms.op import LaneOp

from ..conditions import is_power_of_two, not_negative
from ..language import Bool, Const, Equation, Int, Rule, Value, Wider, equal, rule, vectors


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
def negated_flag(on: Bool, wide: Wider) -> Equation:
    return equal(-zext(on, wide), sext(on, wide))


@rule(on=vectors)
def add_flag(x: Int, on: Bool) -> Equation:
    return equal(x + zext(on, x.type), x - sext(on, x.type))


@rule(on=vectors)
def subtract_flag(x: Int, on: Bool) -> Equation:
    return equal(x - zext(on, x.type), x + sext(on, x.type))


@rule
def select_is_abs(x: Int) -> Equation:
    return equal(select(slt(x, 0), -x, x), abs_(x))


@rule
def select_positive_is_abs(x: Int) -> Equation:
    return equal(select(slt(0, x), x, -x), abs_(x))


@rule
def abs_of_non_negative(x: Int) -> Equation:
    return equal(abs_(x), x, when=not_negative(x))


@rule
def difference_or_zero(x: Int, y: Int) -> Equation:
    return equal(select(ult(y, x), x - y, 0), usub_sat(x, y))


@rule
def zero_or_difference(x: Int, y: Int) -> Equation:
    return equal(select(ult(x, y), 0, x - y), usub_sat(x, y))


@rule
def constant_difference_or_zero(x: Int, c: Const, below: Const) -> Equation:
    is_at_the_bound = ne(below, -1) & eq(below + 1, -c) | eq(below, -c)
    return equal(select(ult(below, x), x + c, 0), usub_sat(x, -c), when=is_at_the_bound)


def _extremes(less: LaneOp, at_most: LaneOp, lesser: LaneOp, greater: LaneOp) -> list[Rule]:
    """The rules for one reading of the bits, signed or unsigned."""

    def splits_at(low: Term, high: Term) -> Term:
        """No number lies strictly between."""
        return eq(low, high) | eq(low + 1, high) & less(low, high)

    @rule(name=f"select_on_{at_most}")
    def loose(x: Int, y: Int, a: Int, b: Int) -> Equation:
        return equal(select(at_most(x, y), a, b), select(less(y, x), b, a))

    def spellings(extreme: LaneOp, other: LaneOp) -> list[Rule]:
        def arms(if_less: Term, if_greater: Term) -> tuple[Term, Term]:
            return (if_less, if_greater) if extreme is lesser else (if_greater, if_less)

        def beyond(a: Term, b: Term) -> Term:
            return less(*arms(b, a))

        @rule(name=f"select_is_{extreme}")
        def plain(x: Int, y: Int) -> Equation:
            return equal(select(less(x, y), *arms(x, y)), extreme(x, y))

        @rule(name=f"select_below_bound_is_{extreme}")
        def below(x: Int, c: Const, bound: Const) -> Equation:
            return equal(select(less(x, c), *arms(x, bound)), extreme(x, bound), when=splits_at(bound, c))

        @rule(name=f"select_above_bound_is_{extreme}")
        def above(x: Int, c: Const, bound: Const) -> Equation:
            return equal(select(less(c, x), *arms(bound, x)), extreme(x, bound), when=splits_at(c, bound))

        @rule(name=f"select_around_{other}_is_{extreme}")
        def clamp(x: Int, c: Const, bound: Const, inner: Const) -> Equation:
            ordered = splits_at(*arms(c, bound)) & ~beyond(inner, bound)
            return equal(select(beyond(x, c), bound, other(x, inner)), extreme(other(x, inner), bound), when=ordered)

        @rule(name=f"select_of_{other}_is_{extreme}")
        def clamp_reversed(x: Int, c: Const, bound: Const, inner: Const) -> Equation:
            ordered = splits_at(*arms(bound, c)) & ~beyond(inner, bound)
            return equal(select(beyond(c, x), other(x, inner), bound), extreme(other(x, inner), bound), when=ordered)

        @rule(name=f"{extreme}_is_decided")
        def decided(x: Int, y: Int) -> Equation:
            return equal(extreme(x, y), x, when=~beyond(x, y))

        @rule(name=f"{extreme}_of_complements")
        def complements(x: Int, y: Int) -> Equation:
            return equal(extreme(~x, ~y), ~other(x, y))

        return [complements, plain, below, above, clamp, clamp_reversed, decided]

    @rule(name=f"{lesser}_is_outermost")
    def nesting(x: Int, low: Const, high: Const) -> Equation:
        return equal(greater(lesser(x, high), low), lesser(greater(x, low), high), when=at_most(low, high))

    return [loose, nesting, *spellings(lesser, greater), *spellings(greater, lesser)]


def _either_sign(op: LaneOp, other: LaneOp) -> Rule:
    @rule(name=f"{op}_of_non_negatives")
    def either(x: Int, y: Int) -> Equation:
        return equal(op(x, y), other(x, y), when=not_negative(x, y))

    return either


EXTREMES = [*_extremes(slt, sle, smin, smax), *_extremes(ult, ule, umin, umax)]
EITHER_SIGN = [_either_sign(*ops) for pair in ((smin, umin), (smax, umax), (slt, ult)) for ops in (pair, pair[::-1])]


def _neutral_arm(op: LaneOp, neutral: int) -> list[Rule]:
    name = op.name.rstrip("_")

    @rule(name=f"{name}_only_if_true")
    def if_true(x: Int, y: Int, on: Bool) -> Equation:
        return equal(op(x, select(on, y, neutral)), select(on, op(x, y), x))

    @rule(name=f"{name}_only_if_false")
    def if_false(x: Int, y: Int, on: Bool) -> Equation:
        return equal(op(x, select(on, neutral, y)), select(on, x, op(x, y)))

    return [if_true, if_false]


def _into_constant_arms(op: LaneOp) -> Rule:
    @rule(name=f"{op.name.rstrip('_')}_into_constant_arms")
    def into_arms(c: Const, d: Const, k: Const, on: Bool) -> Equation:
        return equal(op(select(on, c, d), k), select(on, op(c, k), op(d, k)))

    return into_arms


def _zero_needs_no_test(count: LaneOp) -> list[Rule]:
    @rule(name=f"{count}_of_zero_needs_no_test")
    def if_zero(x: Int) -> Equation:
        return equal(select(eq(x, 0), x.type.bits, count(x)), count(x))

    @rule(name=f"{count}_of_nonzero_needs_no_test")
    def if_nonzero(x: Int) -> Equation:
        return equal(select(ne(x, 0), count(x), x.type.bits), count(x))

    return [if_zero, if_nonzero]


_NEUTRALS = {add: 0, sub: 0, or_: 0, xor: 0, and_: -1, mul: 1, umax: 0, umin: -1}
NEUTRAL_ARMS = [each for op in _NEUTRALS.items() for each in _neutral_arm(*op)]
CONSTANT_ARMS = [_into_constant_arms(op) for op in (add, mul, and_, or_, xor, shl, eq, ne)]
COUNTS = [*_zero_needs_no_test(ctlz), *_zero_needs_no_test(cttz)]


@rule
def select_constants_by_sign(x: Int, c: Const, d: Const) -> Equation:
    return equal(select(slt(x, 0), c, d), sign_of(x) & (c ^ d) ^ d)


@rule
def select_on_not_negative(x: Int, a: Int, b: Int) -> Equation:
    return equal(select(slt(-1, x), a, b), select(slt(x, 0), b, a))


@rule
def select_power_of_two(c: Const, on: Bool) -> Equation:
    return equal(select(on, c, 0), zext(on, c.type) << cttz(c), when=is_power_of_two(c))


@rule
def select_negated_abs(x: Int) -> Equation:
    return equal(select(slt(x, 0), x, -x), -abs_(x))


@rule
def abs_by_its_sign(x: Int) -> Equation:
    return equal((x ^ sign_of(x)) - sign_of(x), abs_(x))


@rule
def abs_by_adding_its_sign(x: Int) -> Equation:
    return equal(x + sign_of(x) ^ sign_of(x), abs_(x))


@rule
def larger_of_a_value_and_its_negation(x: Int) -> Equation:
    return equal(smax(x, -x), abs_(x))


@rule
def excess_is_saturating_difference(x: Int, y: Int) -> Equation:
    return equal(umax(x, y) - y, usub_sat(x, y))


@rule
def remainder_is_saturating_difference(x: Int, y: Int) -> Equation:
    return equal(x - umin(x, y), usub_sat(x, y))
