"""PTX's own lowerings."""

from eqsel.rules.equation import Equation, equal
from eqsel.rules.language import Rule, rule
from eqsel.rules.lower.packed32 import arithmetic, pairs
from eqsel.rules.lower.packed32 import floats as word_floats
from eqsel.rules.lower.packed32 import vectors as packed
from eqsel.rules.parameters import AnyInt, Float
from eqsel.rules.ruleset import RuleSet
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
    list(map(_zero_for_nan, MARKING_NAN)), pairs.FUNNELS, packed.LOWERINGS, arithmetic.LOWERINGS, word_floats
)
