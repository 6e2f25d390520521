"""AMDGPU's own lowerings, with the general ones that suit it."""

from math import nan

from eqsel.rules import lower
from eqsel.rules.lower.arithmetic import umulh_by_halves
from eqsel.rules.lower.casts import trunc_in_steps
from eqsel.rules.lower.expansion import joined, low
from eqsel.rules.lower.memory import WIDENING_WITH_OFF_LANES
from eqsel.rules.lower.packed32 import arithmetic, counts, division, floats, pairs
from eqsel.rules.lower.packed32 import vectors as packed
from eqsel.rules.prelude import *

from .floats import ieee_max, ieee_min, quieted

NATIVE = (f16, f32, f64)


@rule(for_each=[(minimumnum, ieee_min), (maximumnum, ieee_max)], name="{extreme}_by_{ieee}", types=NATIVE)
def extreme_of_quiet_operands(extreme: LaneOp, ieee: LaneOp, x: Float, y: Float) -> Equation:
    return equal(extreme(x, y), ieee(quieted(x), quieted(y)))


@rule(for_each=[(minimum, ieee_min), (maximum, ieee_max)], name="{extreme}_by_{ieee}", types=NATIVE)
def extreme_with_a_test(extreme: LaneOp, ieee: LaneOp, x: Float, y: Float) -> Equation:
    return equal(extreme(x, y), select(unordered(x, y), nan, ieee(x, y)))


@rule(for_each=[(zext, umulh), (sext, smulh)], name="{extension}_product_by_{top}", types=[i64], on=scalars)
def wide_product(extension: LaneOp, top: LaneOp, x: Int, y: Int) -> Equation:
    return equal(x * y, joined(low(x) * low(y), top(low(x), low(y))), when=fits(i32, extension, x, y))


@rule(types=[i32])
def fshl_by_fshr(x: Int, y: Int, amount: Int) -> Equation:
    return equal(fshl(x, y, amount), fshr(lshr(x, 1), fshr(x, y, 1), ~amount))


@rule(types=[i32])
def rotl_by_fshr(x: Int, amount: Int) -> Equation:
    return equal(rotl(x, amount), fshr(x, x, -amount))


@rule(types=[i32])
def bswap_by_rotating(x: Int) -> Equation:
    return equal(bswap(x), rotl(x, 8) & 0x00FF_00FF | rotl(x, 24) & 0xFF00_FF00)


IN_WORDS = RuleSet.of(pairs, trunc_in_steps, wide_product)
LOWERINGS = RuleSet.of(
    *(IN_WORDS, packed.LOWERINGS, division, floats, arithmetic.LOWERINGS, extreme_of_quiet_operands),
    *(extreme_with_a_test, counts.LOWERINGS, fshl_by_fshr, rotl_by_fshr, bswap_by_rotating, lower.LOWERINGS),
) - RuleSet.of(WIDENING_WITH_OFF_LANES, umulh_by_halves)
