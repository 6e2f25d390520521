"""PTX's own lowerings, with the general ones that suit it."""

from eqsel.rules import lower
from eqsel.rules.lower.memory import WIDENING_WITH_OFF_LANES
from eqsel.rules.lower.packed32 import arithmetic, floats, pairs
from eqsel.rules.lower.packed32 import vectors as packed
from eqsel.rules.prelude import *

from .floats import MARKING_NAN


@rule(for_each=MARKING_NAN, name="{convert}_by_cvt")
def conversion_by_cvt(convert: LaneOp, x: Float, to: AnyInt) -> Equation | None:
    return equal(convert(x, to), select(unordered(x, x), 0, MARKING_NAN[convert](x, to))) if to in WORDS[1:] else None


_OWN = RuleSet.of(conversion_by_cvt, pairs.FUNNELS, packed.LOWERINGS, arithmetic.LOWERINGS, floats)
LOWERINGS = _OWN + lower.LOWERINGS - WIDENING_WITH_OFF_LANES
