"""Means, distances and rounding shifts, by the few that a target has."""

from ..prelude import *


@rule(for_each=[(savg, uavg), (savg_round, uavg_round)], name="{signed}_by_{unsigned}", types=WORDS, on=vectors)
def signed_mean_by_unsigned(signed: LaneOp, unsigned: LaneOp, x: Int, y: Int) -> Equation:
    return equal(signed(x, y), unsigned(x ^ x.type.min_signed, y ^ x.type.min_signed) ^ x.type.min_signed)


@rule(for_each=[(sabd, slt), (uabd, ult)], name="{distance}_by_its_sign")
def distance_by_its_sign(distance: LaneOp, less: LaneOp, x: Int, y: Int) -> Equation:
    is_less = sext(less(x, y), x.type)
    return equal(distance(x, y), (x - y ^ is_less) - is_less)


@rule(for_each=[(sabd, slt), (uabd, ult)], name="{distance}_by_both_differences", on=scalars)
def distance_by_both_differences(distance: LaneOp, less: LaneOp, x: Int, y: Int) -> Equation:
    return equal(distance(x, y), select(less(x, y), y - x, x - y))


@rule(types=WORDS, on=vectors)
def uavg_by_rounding_up(x: Int, y: Int) -> Equation:
    return equal(uavg(x, y), uavg_round(x, y) - ((x ^ y) & 1))


@rule(types=WORDS, on=vectors)
def half_difference_by_mean(x: Int, y: Int) -> Equation:
    return equal(uhalf_difference(x, y), uavg_round(x, ~y) ^ x.type.min_signed)


@rule(types=WORDS, on=vectors)
def lshr_round_by_mean(x: Int, c: Const) -> Equation:
    return equal(lshr_round(x, c), uavg_round(lshr(x, c - 1), 0), when=within(c, 1, x.type.bits))


@rule(types=WORDS, on=vectors)
def lshr_round_by_bias(x: Int, c: Const) -> Equation:
    bias = const(1, x.type) << c - 1
    return equal(lshr_round(x, c), lshr(x + bias, c), when=within(c, 1, x.type.bits - 1) & ule(x, ~bias))


@rule(types=WORDS, on=vectors)
def ashr_round_by_bias(x: Int, c: Const) -> Equation:
    bias = const(1, x.type) << c - 1
    return equal(ashr_round(x, c), x + bias >> c, when=within(c, 1, x.type.bits - 1) & sle(x, x.type.max_signed - bias))


@rule(types=WORDS, on=vectors)
def ashr_round_in_two_steps(x: Int, c: Const) -> Equation:
    return equal(ashr_round(x, c), (x >> c - 1) + 1 >> 1, when=within(c, 2, x.type.bits - 1))


@rule(types=[i16], on=vectors)
def ashr_round_by_fixed_point(x: Int, c: Const) -> Equation:
    return equal(ashr_round(x, c), fixed_mul_round(x, const(1, i16) << 15 - c), when=within(c, 1, 15))


@rule(types=[i16], on=vectors)
def lshr_round_by_fixed_point(x: Int, c: Const) -> Equation:
    return equal(lshr_round(x, c), fixed_mul_round(x, const(1, i16) << 15 - c), when=within(c, 1, 15) & not_negative(x))
