"""PTX's own optional rules."""

from collections.abc import Iterator

from eqsel.rules.equation import Equation, equal
from eqsel.rules.language import Rule, computed, rule, scalars
from eqsel.rules.lower.packed32 import arithmetic, counts, dot_products, pairs, permutes
from eqsel.rules.lower.packed32 import vectors as packed
from eqsel.rules.lower.packed32.dot_products import DOTS, U4, U8
from eqsel.rules.matching import View
from eqsel.rules.parameters import Int
from eqsel.rules.ruleset import RuleSet
from eqsel.rules.samples import Draws
from eqsel.terms import (
    Term,
    const,
    i32,
    lshr,
    select,
    shl,
    ult,
    var,
)
from eqsel.terms.op import LaneOp


def _unguarded(shift: LaneOp) -> list[Rule]:
    @rule(name=f"{shift}_below_the_width_needs_no_guard", on=scalars)
    def below(x: Int, amount: Int) -> Equation:
        return equal(select(ult(amount, x.type.bits), shift(x, amount), 0), shift(x, amount))

    @rule(name=f"{shift}_past_the_width_needs_no_guard", on=scalars)
    def past(x: Int, amount: Int) -> Equation:
        return equal(select(ult(x.type.bits - 1, amount), 0, shift(x, amount)), shift(x, amount))

    return [below, past]


def _dots(draw: Draws) -> Term:
    other = draw.one_of((var("b", i32), const(0x1020_0401, i32), const(0x8100_2040, i32)))
    return DOTS[U4, U4](
        var("a", i32) & draw.one_of((-1, 0xFF00_00FF)), other, draw.one_of((const(0, i32), var("c", i32)))
    )


@computed(DOTS[U4, U4], samples=_dots)
def dot_of_nibbles_is_two_of_bytes(term: Term, _: View) -> Iterator[Term]:
    (a, b, total), low = term.args, 0x0F0F_0F0F
    yield DOTS[U8, U8](a & low, b & low, DOTS[U8, U8](lshr(a, 4) & low, lshr(b, 4) & low, total))


RULES = RuleSet.of(
    packed.RULES,
    arithmetic.RULES,
    counts.RULES,
    permutes,
    dot_products,
    dot_of_nibbles_is_two_of_bytes,
    *(pairs.product_of_words, pairs.below_whole_words, pairs.FUNNELS, pairs.CONSTANT_SHIFTS),
    pairs.less_or_tied_is_a_borrow,
    _unguarded(shl),
    _unguarded(lshr),
)
