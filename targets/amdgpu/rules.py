"""AMDGPU's own rules and lowerings, and the values that it gives to open results."""

import math
from collections.abc import Callable, Iterator

from eqsel import terms as T
from eqsel.rules.conditions import fits
from eqsel.rules.language import AnyFloat, Equation, Float, Int, Rule, RuleSet, equal, rule, scalars
from eqsel.rules.lowering.halves import joined, low
from eqsel.rules.words import conversions, counts, dots, packing, pairs, permutes, reciprocals, spellings
from eqsel.terms import Term, f16, f32, f64, i32, i64, select, unordered, zext
from eqsel.terms.floating import bits_of, either_max, either_min, max_of_numbers, min_of_numbers, with_type
from eqsel.terms.integers import resize
from eqsel.terms.loose import either_median, global_address, second_product
from eqsel.terms.op import LaneOp
from eqsel.terms.term import Op
from eqsel.terms.vector import EXTRACT_ELEMENT

from .floats import ROUNDINGS, dot_of_halves, ieee_max, ieee_min, median, quieted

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


@rule(types=[i64], on=scalars)
def usub_sat_by_its_borrow(x: Int, y: Int) -> Equation:
    return equal(T.usub_sat(x, y), select(T.ult(x, y), 0, x - y))


def _either_compares(less: LaneOp) -> Iterator[Rule]:
    """The hardware's extremes skip a NaN, which fails a comparison just the same."""

    def merged(name: str, test: Callable[[Term, Term], Term], extreme: LaneOp) -> Iterator[Rule]:
        @rule(name=f"either_{name}_{less}", types=_FLOATS, on=scalars)
        def either(x: Float, y: Float, bound: Float) -> Equation:
            return equal(test(x, bound) | test(y, bound), test(extreme(quieted(x), quieted(y)), bound))

        @rule(name=f"neither_{name}_{less}", types=_FLOATS, on=scalars)
        def neither(x: Float, y: Float, bound: Float) -> Equation:
            return equal(~test(x, bound) & ~test(y, bound), ~test(extreme(quieted(x), quieted(y)), bound))

        yield from (either, neither)

    yield from (*merged("below", less, ieee_min), *merged("above", lambda x, bound: less(bound, x), ieee_max))


_QUIET = (T.fadd, T.fsub, T.fmul, T.fdiv, T.fma, T.sqrt, *ROUNDINGS.values(), ieee_min, ieee_max, quieted)
_IN_WORDS = RuleSet.of(pairs, _wide_product(zext, T.umulh), _wide_product(T.sext, T.smulh))

LOWERINGS = RuleSet.of(
    *(_IN_WORDS, packing.LOWERINGS, reciprocals, conversions, spellings.LOWERINGS),
    *(_extremes(ieee_min, T.minimumnum, T.minimum), _extremes(ieee_max, T.maximumnum, T.maximum)),
    *(counts.LOWERINGS, fshl_by_fshr, rotl_by_fshr, bswap_by_rotating),
)
RULES = RuleSet.of(
    *(_IN_WORDS, packing.RULES, spellings.RULES, reciprocals.divide_small_by_float, word_to_float_is_quiet),
    *(list(map(_already_quiet, _QUIET)), counts.RULES, counts.zeros_after_the_sign_are_its_copies),
    *(usub_sat_by_its_borrow, *_either_compares(T.flt), *_either_compares(T.fle)),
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


def _median(term: Term) -> Term:
    a, b, c = term.args
    return median(a, b, c) if term.type.element is f32 else ieee_max(ieee_min(a, b), ieee_min(ieee_max(a, b), c))


def _half_in(x: Term) -> Term | None:
    """The half that a float was extended from, by itself or as a lane."""
    vector = x.args[0] if x.op is EXTRACT_ELEMENT else x
    if vector.op is not T.fpext or vector.args[0].type.element is not f16:
        return None
    return vector.args[0] if vector is x else T.extract_element(vector.args[0], x.args[1])


def _second_product(term: Term) -> Term:
    first = term.args[2]
    factors = (*first.args[:2], *term.args[:2]) if term.type is f32 and first.op is T.fma else ()
    halves = [bits_of(half) for half in map(_half_in, factors) if half is not None]
    if len(halves) < 4:
        return T.fma(*term.args)
    a, b = (with_type(T.pair(*halves[side::2], i32), f32) for side in (0, 1))
    return dot_of_halves(a, b, first.args[2])


COMMITMENTS: dict[Op, Callable[[Term], Term]] = {
    T.shift_amount: lambda term: _amount(term) if term.type.bits in (8, 16, 32, 64, 128) else term.args[0],
    T.fptosi: _to_integer,
    T.fptoui: _to_integer,
    **dict.fromkeys((T.minnum, min_of_numbers, either_min), lambda term: ieee_min(*term.args)),
    **dict.fromkeys((T.maxnum, max_of_numbers, either_max), lambda term: ieee_max(*term.args)),
    T.fmuladd: lambda term: T.fma(*term.args),
    either_median: _median,
    **counts.COMMITMENTS,
}
RDNA_COMMITMENTS: dict[Op, Callable[[Term], Term]] = {
    second_product: _second_product,
    global_address: packing.marked_at_its_base,
}
