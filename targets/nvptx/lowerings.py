"""PTX's own lowerings."""

from eqsel.rules.language import AnyInt, Equation, Float, Rule, RuleSet, equal, rule
from eqsel.rules.words import conversions, packing, pairs, spellings
from eqsel.terms import (
    select,
    unordered,
)
from eqsel.terms.op import LaneOp

from .floats import MARKING_NAN


def _zero_for_nan(saturating: LaneOp) -> Rule:
    @rule(name=f"{saturating}_by_cvt")
    def by_cvt(x: Float, to: AnyInt) -> Equation | None:
        marked = select(unordered(x, x), 0, MARKING_NAN[saturating](x, to))
        return equal(saturating(x, to), marked) if 16 <= to.bits <= 64 else None

    return by_cvt


LOWERINGS = RuleSet.of(
    list(map(_zero_for_nan, MARKING_NAN)), pairs.FUNNELS, packing.LOWERINGS, spellings.LOWERINGS, conversions
)
