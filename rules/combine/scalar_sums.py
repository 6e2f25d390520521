"""Sums, products and saturations of scalars, spelled so that a processor's own forms show."""

from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, const, i8, i16, i32, lshr, select, sext, var, zext
from eqsel.terms.integers import sign_of
from eqsel.terms.op import LaneOp
from eqsel.terms.primitives import DIVISIONS

from ..conditions import fits, not_negative
from ..idioms.idiom import idiom
from ..language import WORDS, Bool, Const, Equation, Int, Rule, Varying, equal, rule, scalars
from ..matching import View
from ..samples import Draws

on_scalars = rule(types=WORDS, on=scalars)


@on_scalars
def product_of_one_more(x: Int, y: Int) -> Equation:
    return equal(x * (y + 1), x * y + x)


@on_scalars
def product_of_one_less(x: Int, y: Int) -> Equation:
    return equal(x * (1 - y), x - x * y)


@on_scalars
def added_truth_is_a_subtracted_mask(x: Int, on: Bool) -> Equation:
    return equal(x + zext(on, x.type), x - sext(on, x.type))


@on_scalars
def clear_sign_is_one_more_than_its_smear(x: Int, c: Const) -> Equation:
    return equal(lshr(~x, x.type.bits - 1) + c, sign_of(x) + (c + 1))


@on_scalars
def low_ones_are_what_a_shift_clears(amount: Varying) -> Equation:
    return equal((1 << amount) + -1, ~(const(-1, amount.type) << amount))


@rule(types=WORDS[2:], on=scalars)
def high_bits_are_shifted_out_and_back(x: Int, amount: Varying) -> Equation:
    return equal(x & lshr(const(-1, x.type), amount), lshr(x << amount, amount))


@rule(types=WORDS)
def sum_or_difference_chooses_a_sign(x: Int, y: Varying, on: Bool) -> Equation:
    return equal(select(on, x - y, x + y), x + select(on, -y, y))


def _saturating(op: LaneOp, plain: LaneOp, overflows: LaneOp) -> list[Rule]:
    @rule(name=f"{op}_cannot_overflow", types=WORDS)
    def idle(x: Int, y: Int) -> Equation:
        half = x.type.with_bits(x.type.bits - 1)
        return equal(op(x, y), plain(x, y), when=fits(half, sext, x, y))

    @rule(name=f"{op}_goes_only_one_way", types=WORDS[2:], on=scalars)
    def one_way(x: Int, y: Int) -> Equation:
        limit = x.type.max_signed if plain is t.add else x.type.min_signed
        return equal(op(x, y), select(overflows(x, y), limit, plain(x, y)), when=not_negative(y))

    return [idle, one_way]


SATURATING = [*_saturating(t.sadd_sat, t.add, t.sadd_overflow), *_saturating(t.ssub_sat, t.sub, t.ssub_overflow)]


def _by_itself(draw: Draws) -> Term:
    x = var("x", draw.one_of((i8, i16, i32)))
    return draw.one_of(DIVISIONS)(x, x)


@idiom(*DIVISIONS, samples=_by_itself)
def division_by_itself(term: Term, _: View) -> Iterator[Term]:
    if term.args[0] is term.args[1]:
        yield const(int(term.op in (t.udiv, t.sdiv)), term.type)
