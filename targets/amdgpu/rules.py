"""AMDGPU's own rules and lowerings, and the values that it gives to open results."""

import math
from collections.abc import Callable

from eqsel import terms as T
from eqsel.rules.conditions import fits
from eqsel.rules.language import AnyFloat, Equation, Float, Int, Rule, RuleSet, equal, rule, scalars
from eqsel.rules.lowering.halves import high, joined, low
from eqsel.rules.words import conversions, dots, packing, pairs, permutes, reciprocals, spellings
from eqsel.terms import Term, eq, f16, f32, f64, i32, i64, select, umin, unordered, zext
from eqsel.terms.floating import either_max, either_min, max_of_numbers, min_of_numbers
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.term import Op

from .floats import ROUNDINGS, ieee_max, ieee_min, quieted
from .integers import leading_zeros, trailing_zeros

_FLOATS = (f16, f32, f64)


def _extremes(ieee: LaneOp, skipping: LaneOp, propagating: LaneOp) -> list[Rule]:
    @rule(name=f"{skipping}_by_{ieee}", types=_FLOATS)
    def of_quiet_operands(x: Float, y: Float) -> Equation:
        return equal(skipping(x, y), ieee(quieted(x), quieted(y)))

    @rule(name=f"{propagating}_by_{ieee}", types=_FLOATS)
    def with_a_test(x: Float, y: Float) -> Equation:
        return equal(propagating(x, y), select(unordered(x, y), math.nan, ieee(x, y)))

    return [of_quiet_operands, with_a_test]


def _already_quiet(op: LaneOp) -> Rule:
    @rule(name=f"{op}_is_quiet", types=_FLOATS)
    def quiet(x: Float, y: Float, z: Float) -> Equation:
        result = op(*(x, y, z)[: op.signature.arity])
        return equal(quieted(result), result)

    return quiet


def _counts(count: LaneOp, marked: LaneOp) -> tuple[list[Rule], list[Rule]]:
    @rule(name=f"{count}_by_{marked}", types=[i32])
    def of_word(x: Int) -> Equation:
        return equal(count(x), umin(marked(x), 32))

    @rule(name=f"{count}_by_{marked}_of_words", types=[i64])
    def of_pair(x: Int) -> Equation:
        near, far = (high(x), low(x)) if count is T.ctlz else (low(x), high(x))
        return equal(count(x), joined(umin(umin(marked(near), marked(far) | 32), 64), 0))

    @rule(name=f"{count}_or_ones_is_{marked}", types=[i32])
    def if_zero(x: Int) -> Equation:
        return equal(select(eq(x, 0), -1, count(x)), marked(x))

    @rule(name=f"ones_or_{count}_is_{marked}", types=[i32])
    def unless_zero(x: Int) -> Equation:
        return equal(select(T.ne(x, 0), count(x), -1), marked(x))

    return [of_word, of_pair], [if_zero, unless_zero]


def _wide_product(extension: LaneOp, top: LaneOp) -> Rule:
    @rule(name=f"{extension}_product_by_{top}", types=[i64], on=scalars)
    def by_halves(x: Int, y: Int) -> Equation:
        return equal(x * y, joined(low(x) * low(y), top(low(x), low(y))), when=fits(i32, extension, x, y))

    return by_halves


@rule(types=[i32])
def fshl_by_fshr(x: Int, y: Int, amount: Int) -> Equation:
    return equal(T.fshl(x, y, amount), T.fshr(T.lshr(x, 1), T.fshr(x, y, 1), ~amount))


@rule(types=[i32])
def rotl_by_fshr(x: Int, amount: Int) -> Equation:
    return equal(T.rotl(x, amount), T.fshr(x, x, -amount))


@rule(types=[i32])
def bswap_by_rotating(x: Int) -> Equation:
    return equal(T.bswap(x), T.rotl(x, 8) & 0x00FF_00FF | T.rotl(x, 24) & 0xFF00_FF00)


@rule(types=[i32])
def word_to_float_is_quiet(x: Int, to: AnyFloat) -> Equation:
    return equal(quieted(T.sitofp(x, to)), T.sitofp(x, to))


_COUNTS = [_counts(T.ctlz, leading_zeros), _counts(T.cttz, trailing_zeros)]
_QUIET = (T.fadd, T.fsub, T.fmul, T.fdiv, T.fma, T.sqrt, *ROUNDINGS.values(), ieee_min, ieee_max, quieted)
_IN_WORDS = RuleSet.of(pairs, _wide_product(zext, T.umulh), _wide_product(T.sext, T.smulh))

LOWERINGS = RuleSet.of(
    *(_IN_WORDS, packing.LOWERINGS, reciprocals, conversions, spellings.LOWERINGS),
    *(_extremes(ieee_min, T.minimumnum, T.minimum), _extremes(ieee_max, T.maximumnum, T.maximum)),
    *(lowerings for lowerings, _ in _COUNTS),
    *(fshl_by_fshr, rotl_by_fshr, bswap_by_rotating),
)
RULES = RuleSet.of(
    *(_IN_WORDS, packing.RULES, spellings.RULES, reciprocals.divide_small_by_float, word_to_float_is_quiet),
    *(list(map(_already_quiet, _QUIET)), *(rules for _, rules in _COUNTS)),
)
RDNA_RULES = RuleSet.of(permutes, dots)


def _amount(term: Term) -> Term:
    (amount,), bits = term.args, term.type.bits
    return zext(T.trunc(amount, i32) & 63, term.type) if bits == 64 else amount & (31 if bits == 8 else bits - 1)


def _to_integer(term: Term) -> Term:
    (x,), to, signed = term.args, term.type, term.op is T.fptosi
    if to.bits > 32 and x.type.element is not f16:
        return resize(conversions.truncated(x, to.with_bits(64 if to.bits <= 64 else 128), signed=signed), to)
    word = to.with_bits(16 if x.type.element is f16 and to.bits <= 16 else 32)
    return resize((T.fptosi_sat if signed else T.fptoui_sat)(x, word), to, T.sext if signed else zext)


COMMITMENTS: dict[Op, Callable[[Term], Term]] = {
    T.shift_amount: lambda term: _amount(term) if term.type.bits in (8, 16, 32, 64, 128) else term.args[0],
    T.fptosi: _to_integer,
    T.fptoui: _to_integer,
    **dict.fromkeys((T.minnum, min_of_numbers, either_min), lambda term: ieee_min(*term.args)),
    **dict.fromkeys((T.maxnum, max_of_numbers, either_max), lambda term: ieee_max(*term.args)),
    T.fmuladd: lambda term: T.fma(*term.args),
}
