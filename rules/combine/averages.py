"""Averages, distances and rounding shifts, found where ranges show that their wide spelling cannot overflow."""

from eqsel.terms import (
    Term,
    abs_,
    const,
    eq,
    lshr,
    select,
    sext,
    sle,
    slt,
    smax,
    smin,
    trunc,
    uavg_round,
    ule,
    ult,
    umax,
    umin,
    zext,
)
from eqsel.terms.fixed_point import (
    ashr_round,
    lshr_round,
    sabd,
    savg,
    savg_round,
    shalf_difference,
    uabd,
    uavg,
    uhalf_difference,
)
from eqsel.terms.op import LaneOp
from eqsel.terms.types import INTEGERS

from ..conditions import fits, half, not_negative, within
from ..language import WORDS, Const, Equation, Int, Narrower, Rule, equal, rule, vectors
from .narrowing import pays

on_vectors = rule(types=WORDS, on=vectors)


def _have_a_spare_bit(*values: Term) -> Term:
    return fits(values[0].type.with_bits(values[0].type.bits - 1), sext, *values)


def _rounds(bias: Term, amount: Term) -> Term:
    return within(amount, 1, amount.type.bits - 1) & eq(bias, const(1, bias.type) << amount - 1)


@on_vectors
def half_the_sum_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(lshr(x + y, 1), uavg(x, y), when=not_negative(x, y))


@on_vectors
def half_the_signed_sum_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(x + y >> 1, savg(x, y), when=_have_a_spare_bit(x, y))


@on_vectors
def half_the_signed_sum_rounded_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(x + y + 1 >> 1, savg_round(x, y), when=_have_a_spare_bit(x, y))


@on_vectors
def carries_and_half_the_rest_are_the_mean(x: Int, y: Int) -> Equation:
    return equal((x & y) + lshr(x ^ y, 1), uavg(x, y))


@rule
def abs_of_difference_is_distance(x: Int, y: Int) -> Equation:
    return equal(abs_(x - y), sabd(x, y), when=_have_a_spare_bit(x, y))


@on_vectors
def distance_of_non_negatives(x: Int, y: Int) -> Equation:
    return equal(sabd(x, y), uabd(x, y), when=not_negative(x, y))


def _distance(distance: LaneOp, less: LaneOp, greater: LaneOp, lesser: LaneOp) -> list[Rule]:
    @rule(name=f"{greater}_less_{lesser}_is_distance", types=WORDS)
    def extremes(x: Int, y: Int) -> Equation:
        return equal(greater(x, y) - lesser(x, y), distance(x, y))

    @rule(name=f"select_on_{less}_is_distance", types=WORDS)
    def selected(x: Int, y: Int) -> Equation:
        return equal(select(less(x, y), y - x, x - y), distance(x, y))

    return [extremes, selected]


DISTANCES = [*_distance(uabd, ult, umax, umin), *_distance(sabd, slt, smax, smin)]


@on_vectors
def biased_lshr_rounds(x: Int, bias: Const, c: Const) -> Equation:
    return equal(lshr(x + bias, c), lshr_round(x, c), when=_rounds(bias, c) & ule(x, ~bias))


@on_vectors
def biased_ashr_rounds(x: Int, bias: Const, c: Const) -> Equation:
    return equal(x + bias >> c, ashr_round(x, c), when=_rounds(bias, c) & sle(x, x.type.max_signed - bias))


@on_vectors
def truncation_hides_overflow_of_bias(x: Int, bias: Const, c: Const, narrow: Narrower) -> Equation:
    hidden = _rounds(bias, c) & ule(c, x.type.bits - narrow.bits)
    return equal(trunc(lshr(x + bias, c), narrow), trunc(lshr_round(x, c), narrow), when=hidden)


@on_vectors
def rounded_half_of_the_sum_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(lshr_round(x + y, 1), uavg_round(x, y), when=not_negative(x, y))


@on_vectors
def rounded_half_of_the_signed_sum_is_the_mean(x: Int, y: Int) -> Equation:
    return equal(ashr_round(x + y, 1), savg_round(x, y), when=_have_a_spare_bit(x, y))


@on_vectors
def truncation_hides_what_rounding_fills(x: Int, c: Const, narrow: Narrower) -> Equation:
    hidden = within(c, 1, x.type.bits - narrow.bits)
    return equal(trunc(lshr_round(x, c), narrow), trunc(ashr_round(x, c), narrow), when=hidden)


def _at_half_the_width(op: LaneOp, reads: LaneOp, gives: LaneOp) -> Rule:
    @rule(name=f"{op}_of_{reads}_halves", types=INTEGERS[1:], on=pays)
    def narrowed(x: Int, y: Int) -> Equation:
        low = half(x.type)
        small = fits(low, reads, x) & (ule(y, low.bits) if op in (lshr_round, ashr_round) else fits(low, reads, y))
        return equal(op(x, y), gives(op(trunc(x, low), trunc(y, low)), x.type), when=small)

    return narrowed


NARROWED = [
    *(_at_half_the_width(op, zext, zext) for op in (uabd, uavg, lshr_round)),
    *(_at_half_the_width(op, sext, sext) for op in (savg, savg_round, ashr_round)),
    _at_half_the_width(sabd, sext, zext),
]


def _half_difference(op: LaneOp, reads: LaneOp) -> Rule:
    @rule(name=f"halved_wide_difference_is_{op}", types=WORDS[1:], on=vectors)
    def halved(x: Int, y: Int) -> Equation:
        low = half(x.type)
        return equal(x - y >> 1, sext(op(trunc(x, low), trunc(y, low)), x.type), when=fits(low, reads, x, y))

    return halved


HALF_DIFFERENCES = [_half_difference(uhalf_difference, zext), _half_difference(shalf_difference, sext)]


@on_vectors
def either_less_half_the_rest_is_the_rounded_mean(x: Int, y: Int) -> Equation:
    return equal((x | y) - lshr(x ^ y, 1), uavg_round(x, y))


@on_vectors
def either_less_half_the_rest_is_the_rounded_signed_mean(x: Int, y: Int) -> Equation:
    return equal((x | y) - ((x ^ y) >> 1), savg_round(x, y))


@on_vectors
def carries_and_half_the_rest_are_the_signed_mean(x: Int, y: Int) -> Equation:
    return equal((x & y) + ((x ^ y) >> 1), savg(x, y))
