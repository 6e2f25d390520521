"""PTX's own lowerings, and the values that it gives to open results."""

from collections.abc import Callable, Iterator

from eqsel.rules.language import AnyInt, Equation, Float, Int, Rule, RuleSet, computed, equal, rule, scalars
from eqsel.rules.matching import View
from eqsel.rules.samples import Draws
from eqsel.rules.words import conversions, counts, dots, packing, pairs, permutes, spellings
from eqsel.rules.words.dots import DOTS, U4, U8
from eqsel.terms import (
    Term,
    const,
    f16,
    fma,
    fmuladd,
    fptosi,
    fptosi_sat,
    fptoui,
    fptoui_sat,
    i32,
    lshr,
    maximumnum,
    minimumnum,
    select,
    shift_amount,
    shl,
    trunc,
    ult,
    unordered,
    var,
    zext,
)
from eqsel.terms.floating import either_max, either_min, max_of_numbers, min_of_numbers
from eqsel.terms.integers import resize
from eqsel.terms.loose import global_address
from eqsel.terms.op import LaneOp
from eqsel.terms.term import Op

from .floats import MARKING_NAN, converted


def _zero_for_nan(saturating: LaneOp) -> Rule:
    @rule(name=f"{saturating}_by_cvt")
    def by_cvt(x: Float, to: AnyInt) -> Equation | None:
        marked = select(unordered(x, x), 0, MARKING_NAN[saturating](x, to))
        return equal(saturating(x, to), marked) if 16 <= to.bits <= 64 else None

    return by_cvt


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


LOWERINGS = RuleSet.of(
    list(map(_zero_for_nan, MARKING_NAN)), pairs.FUNNELS, packing.LOWERINGS, spellings.LOWERINGS, conversions
)
RULES = RuleSet.of(
    packing.RULES,
    spellings.RULES,
    counts.RULES,
    permutes,
    dots,
    dot_of_nibbles_is_two_of_bytes,
    *(pairs.WIDE_PRODUCTS, pairs.ON_HIGH_WORDS, pairs.FUNNELS, pairs.SHIFTS),
    pairs.less_or_tied_is_a_borrow,
    _unguarded(shl),
    _unguarded(lshr),
)


def _amount(term: Term) -> Term:
    (amount,), bits = term.args, term.type.bits
    return zext(trunc(amount, i32), term.type) if bits == 64 else amount & 127 if bits == 128 else amount


def _to_integer(term: Term) -> Term:
    if term.type.bits > 64 and term.args[0].type.element is not f16:
        wide = term.type.with_bits(128)
        return resize(conversions.truncated(term.args[0], wide, signed=term.op is fptosi), term.type)
    wide = term.type.with_bits(next(bits for bits in (16, 32, 64, 128) if bits >= term.type.bits))
    return resize(converted(fptosi_sat if term.op is fptosi else fptoui_sat, term.args[0], wide), term.type)


COMMITMENTS: dict[Op, Callable[[Term], Term]] = {
    shift_amount: _amount,
    fptosi: _to_integer,
    fptoui: _to_integer,
    **dict.fromkeys((min_of_numbers, either_min), lambda term: minimumnum(*term.args)),
    **dict.fromkeys((max_of_numbers, either_max), lambda term: maximumnum(*term.args)),
    global_address: packing.marked_at_its_base,
    **counts.COMMITMENTS,
    fmuladd: lambda term: fma(*term.args),
}
