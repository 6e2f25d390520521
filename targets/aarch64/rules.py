"""AArch64's own optional rules."""

from collections.abc import Iterator

from eqsel.rules.conditions import fits
from eqsel.rules.language import Const, Equation, Int, Rule, RuleSet, computed, equal, rule, vectors
from eqsel.rules.library.byte_moves import bytes_move_in_one_shuffle
from eqsel.rules.matching import View
from eqsel.rules.samples import Draws
from eqsel.terms import Term, concat, i8, i32, i64, sext, sle, slt, trunc, ule, ult, var, zext
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.vector import SHUFFLE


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


def _is_truncation(term: Term) -> bool:
    return term.op is trunc


def _quarters(draw: Draws) -> Term:
    return concat(*[trunc(var(name, i32.with_lanes(4)), i8) for name in "abcd"])


@computed(SHUFFLE, samples=_quarters)
def truncate_quarters_in_pairs(term: Term, view: View) -> Iterator[Term]:
    """One `uzp1` halves the lanes of two registers and joins them."""
    t = term.type
    if len(term.args) == 4 and t.is_int and t.bits > 1 and term is concat(*term.args):
        wide = [each.args[0] for arg in term.args for each in [*filter(_is_truncation, view.spellings(arg))][:1]]
        if (
            len(wide) == 4
            and len({each.type.lanes for each in wide}) == 1
            and min(x.type.bits for x in wide) >= 2 * t.bits
        ):
            halfway = [resize(each, t.with_bits(2 * t.bits)) for each in wide]
            yield concat(*[trunc(concat(*halfway[at : at + 2]), t.element) for at in (0, 2)])


RULES = RuleSet.of(
    *(bytes_move_in_one_shuffle, truncate_quarters_in_pairs),
    _loosened(ult, ule),
    _loosened(slt, sle),
    *map(_widening_product, (zext, sext)),
)
