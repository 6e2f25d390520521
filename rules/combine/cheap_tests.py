"""Comparisons that need less than they seem to: a mask for a bound, or no count at all."""

from eqsel.terms import ctpop, eq, lshr, ne, select, sext, slt, trunc, truncate_ssat_u, ult
from eqsel.terms.op import LaneOp

from ..conditions import is_power_of_two
from ..language import WORDS, Const, Equation, Int, Narrower, Rule, Varying, equal, rule, scalars

on_scalars = rule(types=WORDS, on=scalars)


@on_scalars
def below_a_power_of_two_is_a_mask(x: Int, c: Const) -> Equation:
    return equal(ult(x, c), eq(x & -c, 0), when=is_power_of_two(c) & ult(1, c))


@on_scalars
def from_a_power_of_two_is_a_mask(x: Int, c: Const) -> Equation:
    return equal(ult(c, x), ne(x & ~c, 0), when=is_power_of_two(c + 1) & ult(0, c))


@rule(types=WORDS)
def under_two_bits_leave_none_after_the_lowest(x: Int) -> Equation:
    return equal(ult(ctpop(x), 2), eq(x & x + -1, 0))


@rule(types=WORDS)
def over_one_bit_leaves_some_after_the_lowest(x: Int) -> Equation:
    return equal(ult(1, ctpop(x)), ne(x & x + -1, 0))


def _equalities(test: LaneOp) -> list[Rule]:
    @rule(name=f"count_{test}_one_is_an_order", types=WORDS)
    def single(x: Int) -> Equation:
        is_single = ult(x + -1, x ^ x + -1)
        return equal(test(ctpop(x), 1), is_single if test is eq else ~is_single)

    @rule(name=f"union_{test}_one_side", types=WORDS, on=scalars)
    def union(x: Int, y: Varying) -> Equation:
        return equal(test(x | y, x), test(~x & y, 0))

    @rule(name=f"negation_{test}_is_a_sum", types=WORDS, on=scalars)
    def negation(x: Int, y: Varying) -> Equation:
        return equal(test(-x, y), test(x, -y))

    @rule(name=f"value_moves_to_its_mask_under_{test}", types=WORDS, on=scalars)
    def hoisted(x: Int, c: Const, amount: Varying) -> Equation:
        return equal(test(lshr(c, amount) & x, 0), test(x << amount & c, 0))

    @rule(name=f"moved_bit_is_read_in_place_under_{test}", types=WORDS)
    def read(x: Int, amount: Varying) -> Equation:
        return equal(test(1 << amount & x, 0), test(lshr(x, amount) & 1, 0))

    return [single, union, negation, hoisted, read]


EQUALITIES = [*_equalities(eq), *_equalities(ne)]


@rule(types=WORDS[1:])
def sign_fills_what_is_out_of_range(x: Int, narrow: Narrower) -> Equation:
    clamped = select(ult(x, narrow.max_unsigned + 1), x, sext(slt(0, x), x.type))
    return equal(trunc(clamped, narrow), truncate_ssat_u(x, narrow))
