"""Arithmetic on single bits is logic."""

from eqsel import terms as t
from eqsel.terms.op import LaneOp

from ..language import Bool, Equation, Rule, equal, rule
from .masks import ON_TRUTHS


def _as_logic(op: LaneOp, logic: LaneOp) -> Rule:
    @rule(name=f"{op}_of_truths")
    def as_logic(x: Bool, y: Bool) -> Equation:
        return equal(op(x, y), logic(x, y))

    return as_logic


_SATURATING = {t.uadd_sat: t.or_, t.sadd_sat: t.or_}
AS_LOGIC = [_as_logic(op, logic) for op, logic in (ON_TRUTHS | _SATURATING | {t.sub: t.xor}).items() if op is not logic]
