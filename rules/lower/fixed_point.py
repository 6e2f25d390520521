"""Means and rounding shifts, by the few that a target has."""

from eqsel.terms import const, fixed_mul_round, i16, lshr, select, sext, sle, slt, uavg_round, ule, ult
from eqsel.terms.fixed_point import ashr_round, lshr_round, sabd, savg, savg_round, uabd, uavg, uhalf_difference
from eqsel.terms.op import LaneOp

from ..conditions import not_negative, within
from ..language import WORDS, Const, Equation, Int, Rule, equal, rule, scalars, vectors

on_vectors = rule(types=WORDS, on=vectors)


@on_vectors
def uavg_by_rounding_up(x: Int, y: Int) -> Equation:
    return equal(uavg(x, y), uavg_round(x, y) - ((x ^ y) & 1))


def _signed_mean(signed: LaneOp, unsigned: LaneOp) -> Rule:
    @rule(name=f"{signed}_by_{unsigned}", types=WORDS, on=vectors)
    def biased(x: Int, y: Int) -> Equation:
        return equal(signed(x, y), unsigned(x ^ x.type.min_signed, y ^ x.type.min_signed) ^ x.type.min_signed)

    return biased


SIGNED_MEANS = [_signed_mean(savg, uavg), _signed_mean(savg_round, uavg_round)]


def _distance(distance: LaneOp, less: LaneOp) -> list[Rule]:
    @rule(name=f"{distance}_by_its_sign")
    def by_sign(x: Int, y: Int) -> Equation:
        is_less = sext(less(x, y), x.type)
        return equal(distance(x, y), (x - y ^ is_less) - is_less)

    @rule(name=f"{distance}_by_both_differences", on=scalars)
    def by_select(x: Int, y: Int) -> Equation:
        return equal(distance(x, y), select(less(x, y), y - x, x - y))

    return [by_sign, by_select]


DISTANCES = [*_distance(sabd, slt), *_distance(uabd, ult)]


@on_vectors
def half_difference_by_mean(x: Int, y: Int) -> Equation:
    return equal(uhalf_difference(x, y), uavg_round(x, ~y) ^ x.type.min_signed)


@on_vectors
def lshr_round_by_mean(x: Int, c: Const) -> Equation:
    return equal(lshr_round(x, c), uavg_round(lshr(x, c - 1), 0), when=within(c, 1, x.type.bits))


@on_vectors
def lshr_round_by_bias(x: Int, c: Const) -> Equation:
    bias = const(1, x.type) << c - 1
    return equal(lshr_round(x, c), lshr(x + bias, c), when=within(c, 1, x.type.bits - 1) & ule(x, ~bias))


@on_vectors
def ashr_round_by_bias(x: Int, c: Const) -> Equation:
    bias = const(1, x.type) << c - 1
    return equal(ashr_round(x, c), x + bias >> c, when=within(c, 1, x.type.bits - 1) & sle(x, x.type.max_signed - bias))


@on_vectors
def ashr_round_in_two_steps(x: Int, c: Const) -> Equation:
    return equal(ashr_round(x, c), (x >> c - 1) + 1 >> 1, when=within(c, 2, x.type.bits - 1))


@rule(types=[i16], on=vectors)
def ashr_round_by_fixed_point(x: Int, c: Const) -> Equation:
    return equal(ashr_round(x, c), fixed_mul_round(x, const(1, i16) << 15 - c), when=within(c, 1, 15))


@rule(types=[i16], on=vectors)
def lshr_round_by_fixed_point(x: Int, c: Const) -> Equation:
    return equal(lshr_round(x, c), fixed_mul_round(x, const(1, i16) << 15 - c), when=within(c, 1, 15) & not_negative(x))
