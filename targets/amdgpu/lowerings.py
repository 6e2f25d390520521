"""AMDGPU's own lowerings."""

import math

from eqsel import terms as T
from eqsel.rules.conditions import fits
from eqsel.rules.equation import Equation, equal
from eqsel.rules.language import Rule, rule, scalars
from eqsel.rules.lower.expansion import joined, low
from eqsel.rules.lower.packed32 import arithmetic, counts, division, pairs
from eqsel.rules.lower.packed32 import floats as word_floats
from eqsel.rules.lower.packed32 import vectors as packed
from eqsel.rules.parameters import Float, Int
from eqsel.rules.ruleset import RuleSet
from eqsel.terms import i32, i64, select, unordered, zext
from eqsel.terms.op import LaneOp

from .floats import FLOATS, ieee_max, ieee_min, quieted


def _extremes(ieee: LaneOp, skipping: LaneOp, propagating: LaneOp) -> list[Rule]:
    @rule(name=f"{skipping}_by_{ieee}", types=FLOATS)
    def of_quiet_operands(x: Float, y: Float) -> Equation:
        return equal(skipping(x, y), ieee(quieted(x), quieted(y)))

    @rule(name=f"{propagating}_by_{ieee}", types=FLOATS)
    def with_a_test(x: Float, y: Float) -> Equation:
        return equal(propagating(x, y), select(unordered(x, y), math.nan, ieee(x, y)))

    return [of_quiet_operands, with_a_test]


def _wide_product(extension: LaneOp, top: LaneOp) -> Rule:
    @rule(name=f"{extension}_product_by_{top}", types=[i64], on=scalars)
    def by_halves(x: Int, y: Int) -> Equation:
        return equal(x * y, joined(low(x) * low(y), top(low(x), low(y))), when=fits(i32, extension, x, y))

    return by_halves


@rule(types=[i32])
def fshl_by_fshr(x: Int, y: Int, amount: Int) -> Equation:
    return equal(T.fshl(x, y, amount), T.fshr(T.lshr(x, 1), T.fshr(x, y, 1), ~amount))


@rule(types=[i32])
def rotl_by_fshr(x: Int, amount: Int) -> Equation:
    return equal(T.rotl(x, amount), T.fshr(x, x, -amount))


@rule(types=[i32])
def bswap_by_rotating(x: Int) -> Equation:
    return equal(T.bswap(x), T.rotl(x, 8) & 0x00FF_00FF | T.rotl(x, 24) & 0xFF00_FF00)


IN_WORDS = RuleSet.of(pairs, _wide_product(zext, T.umulh), _wide_product(T.sext, T.smulh))


LOWERINGS = RuleSet.of(
    *(IN_WORDS, packed.LOWERINGS, division, word_floats, arithmetic.LOWERINGS),
    *(_extremes(ieee_min, T.minimumnum, T.minimum), _extremes(ieee_max, T.maximumnum, T.maximum)),
    *(counts.LOWERINGS, fshl_by_fshr, rotl_by_fshr, bswap_by_rotating),
)
