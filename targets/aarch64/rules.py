"""AArch64's own optional rules."""

from eqsel.rules.language import Const, Equation, Int, Rule, RuleSet, equal, rule
from eqsel.terms import sle, slt, ule, ult
from eqsel.terms.op import LaneOp


def _loosened(strict: LaneOp, loose: LaneOp) -> list[Rule]:
    """The constant next door may be one that an instruction can hold."""

    @rule(name=f"{strict}_constant_is_loose")
    def below(x: Int, c: Const) -> Equation:
        return equal(strict(x, c), loose(x, c - 1), when=strict(c - 1, c))

    @rule(name=f"constant_{strict}_is_loose")
    def above(x: Int, c: Const) -> Equation:
        return equal(strict(c, x), loose(c + 1, x), when=strict(c, c + 1))

    return [below, above]


RULES = RuleSet.of(_loosened(ult, ule), _loosened(slt, sle))
