"""Truths as numbers: a mask is all ones where a bit is one, and either can be had from the other's complement."""

from eqsel.terms import eq, i1, i8, lshr, ne, scmp, select, sext, slt, trunc, ucmp, ult, var, zext
from eqsel.terms.integers import resize, sign_of
from eqsel.terms.op import LaneOp

from ..conditions import is_power_of_two
from ..language import WORDS, AnyInt, Bool, Const, Equation, Int, Rule, Varying, Wider, equal, rule, scalars, vectors
from .compares import OPPOSITES


@rule(types=WORDS, on=vectors)
def low_bit_as_a_mask(x: Int, to: AnyInt) -> Equation | None:
    return equal(sext(trunc(x, i1), to), sign_of(resize(x, to) << to.bits - 1)) if to in WORDS else None


@rule(types=WORDS)
def low_bit_as_a_bit(x: Int, to: AnyInt) -> Equation | None:
    return equal(zext(trunc(x, i1), to), resize(x, to) & 1) if to in WORDS else None


@rule
def negated_mask_is_a_bit(on: Bool, wide: Wider) -> Equation:
    return equal(-sext(on, wide), zext(on, wide))


@rule
def one_more_than_a_mask_is_the_other_bit(on: Bool, wide: Wider) -> Equation:
    return equal(sext(on, wide) + 1, zext(~on, wide))


@rule(types=WORDS)
def flipped_sign_bit_is_a_test(x: Int, to: AnyInt) -> Equation | None:
    if not 1 < to.bits < x.type.bits:
        return None
    return equal(trunc(lshr(x, x.type.bits - 1), to) ^ 1, zext(slt(-1, x), to))


def _bit_of_a_flipped_value(test: LaneOp) -> Rule:
    @rule(name=f"{test}_test_of_a_flipped_bit", types=WORDS, on=scalars)
    def flipped(x: Int, flips: Const, bit: Const) -> Equation:
        is_flipped = is_power_of_two(bit) & eq(flips & bit, bit)
        return equal(test((x ^ flips) & bit, 0), OPPOSITES[test](x & bit, 0), when=is_flipped)

    return flipped


FLIPPED_BITS = [_bit_of_a_flipped_value(test) for test in (eq, ne)]


@rule(types=WORDS, on=scalars)
def complement_is_taken_after_picking_a_bit(x: Int, amount: Varying) -> Equation:
    return equal(lshr(~x, amount) & 1, lshr(x, amount) & 1 ^ 1, when=ult(amount, x.type.bits))


def _three_ways(compare: LaneOp, less: LaneOp) -> list[Rule]:
    @rule(name=f"select_of_a_truth_is_{compare}", types=WORDS)
    def spelled(x: Int, y: Int, to: AnyInt) -> Equation | None:
        return equal(select(less(x, y), -1, zext(less(y, x), to)), compare(x, y, to)) if to in WORDS else None

    @rule(name=f"{compare}_is_a_byte", types=WORDS, on=scalars)
    def narrow(x: Int, y: Int, to: AnyInt) -> Equation | None:
        return equal(compare(x, y, to), sext(compare(x, y, i8), to)) if to in WORDS[1:] else None

    @rule(name=f"{compare}_of_unequals_is_a_choice", types=WORDS, on=scalars)
    def unequal(x: Int, y: Int, to: AnyInt) -> Equation | None:
        if to not in WORDS:
            return None
        tie = var("tie", to)
        return equal(select(eq(x, y), tie, compare(x, y, to)), select(eq(x, y), tie, sext(less(x, y), to) | 1))

    return [spelled, narrow, unequal]


THREE_WAYS = [*_three_ways(scmp, slt), *_three_ways(ucmp, ult)]
