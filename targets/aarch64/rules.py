"""AArch64's own optional rules."""

from eqsel.rules.combine.bit_moves import bytes_move_in_one_shuffle
from eqsel.rules.combine.shuffles import halves_are_joined_before_a_blend, truncate_quarters_in_pairs
from eqsel.rules.conditions import fits
from eqsel.rules.equation import Equation, equal
from eqsel.rules.language import Rule, rule, vectors
from eqsel.rules.parameters import Const, Int
from eqsel.rules.ruleset import RuleSet
from eqsel.terms import i32, i64, sext, sle, slt, trunc, ule, ult, zext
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


def _widening_product(extension: LaneOp) -> Rule:
    @rule(name=f"mul_of_{extension}_halves", types=[i64], on=vectors)
    def widening(x: Int, y: Int) -> Equation:
        a, b = (extension(trunc(each, i32), i64) for each in (x, y))
        return equal(x * y, a * b, when=fits(i32, extension, x, y))

    return widening


RULES = RuleSet.of(
    *(bytes_move_in_one_shuffle, truncate_quarters_in_pairs, halves_are_joined_before_a_blend),
    _loosened(ult, ule),
    _loosened(slt, sle),
    *map(_widening_product, (zext, sext)),
)
