"""Other spellings of scalar operations, which the instructions of a GPU happen to suit."""

from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, bitcast, f16, f32, f64, fneg, i32, i64, select, var
from eqsel.terms.fixed_point import uavg
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.numbers import folded
from eqsel.terms.op import TERNARY, LaneOp, composite
from eqsel.terms.term import CONST, Op

from ..conditions import disjoint
from ..language import Bool, Const, Equation, Float, Int, Rule, Varying, Wider, computed, equal, rule, scalars, vectors
from ..lower.halves import high, joined, low
from ..matching import View
from ..samples import Draws
from .packing import is_packed, word_of

_FLOATS = (f16, f32, f64)


def _packed_logic(draw: Draws) -> Term:
    type_ = draw.one_of((t.vec(2, t.i16), t.vec(4, t.i8)))
    a, b = var("a", type_), draw.one_of((var("b", type_), draw.constant(type_)))
    return draw.one_of((a & b, a | b, a ^ b, t.bswap(var("a", t.vec(2, t.i16)))))


def _word(packed: Term) -> Term:
    return t.const(word_of(packed), i32) if packed.op is CONST else bitcast(packed, i32)


@computed(t.and_, t.or_, t.xor, t.bswap, samples=_packed_logic)
def packed_logic_on_the_word(term: Term, _: View) -> Iterator[Term]:
    if is_packed(term.type) and term.op is t.bswap:
        word = _word(term.args[0])
        yield bitcast(t.rotl(t.bswap(word), 16) if term.type.bits == 16 else word, term.type)
    elif is_packed(term.type) and isinstance(term.op, LaneOp):
        yield bitcast(term.op(*map(_word, term.args)), term.type)


def _packed_arithmetic(draw: Draws) -> Term:
    type_ = draw.one_of((t.vec(2, t.i16), t.vec(4, t.i8)))
    a, b, amount = var("a", type_), var("b", type_), draw.one_of((1, 7, 3))
    return draw.one_of((a << amount, t.lshr(a, amount), t.uavg_round(a, b), uavg(a, b)))


@computed(t.shl, t.lshr, t.uavg_round, uavg, samples=_packed_arithmetic)
def packed_shift_or_mean_on_the_word(term: Term, _: View) -> Iterator[Term]:
    """A mask stops bits from crossing between lanes, and a mean neither carries nor borrows."""

    def shifted(shift: Op, word: Term, amount: int) -> Term:
        kept = folded(shift, term.type, (t.const(-1, term.type), t.const(amount, term.type)))
        return folded(shift, i32, (word, t.const(amount, i32))) & _word(kept)

    if not is_packed(term.type):
        return
    a, b = map(_word, term.args)
    if term.op in (t.uavg_round, uavg):
        half = shifted(t.lshr, a ^ b, 1)
        yield bitcast((a & b) + half if term.op is uavg else (a | b) - half, term.type)
    elif (amount := term.args[1].value) is not None and amount < term.type.bits:
        yield bitcast(shifted(term.op, a, amount), term.type)


def _saturation(saturate: LaneOp) -> Rule:
    @rule(name=f"{saturate}_by_the_low_word", types=[i64], on=scalars)
    def in_words(x: Int) -> Equation:
        if saturate is t.truncate_usat_u:
            return equal(saturate(x, i32), select(t.eq(high(x), 0), low(x), -1))
        sign = high(x) >> 31
        if saturate is t.truncate_ssat_u:
            return equal(saturate(x, i32), select(t.eq(high(x), 0), low(x), ~sign))
        return equal(saturate(x, i32), select(t.eq(high(x), low(x) >> 31), low(x), sign ^ i32.max_signed))

    return in_words


@rule(types=[f64], on=scalars)
def copysign_in_the_high_word(x: Float, y: Float) -> Equation:
    top = high(bits_of(x)) & i32.max_signed | high(bits_of(y)) & i32.min_signed
    return equal(t.copysign(x, y), with_type(joined(low(bits_of(x)), top), f64))


@rule(types=_FLOATS)
def negate_after_selecting(x: Float, y: Float, on: Bool) -> Equation:
    return equal(select(on, fneg(x), fneg(y)), fneg(select(on, x, y)))


@rule(types=_FLOATS)
def negate_before_selecting(x: Float, y: Float, on: Bool) -> Equation:
    return equal(fneg(select(on, x, y)), select(on, fneg(x), fneg(y)))


def _saturating_at_the_top(op: LaneOp, shift: LaneOp) -> Rule:
    @rule(name=f"{op}_at_the_top", types=(t.i8, t.i16), on=scalars)
    def at_the_top(x: Int, y: Int, wide: Wider) -> Equation | None:
        gap = wide.bits - x.type.bits
        result = shift(op(t.zext(x, wide) << gap, t.zext(y, wide) << gap), gap)
        return equal(op(x, y), t.trunc(result, x.type)) if wide is i32 else None

    return at_the_top


def _tests_of_an_extreme(less: LaneOp, lesser: LaneOp, greater: LaneOp) -> list[Rule]:
    """Two comparisons with one bound."""

    def merged(logic: LaneOp, is_above: bool) -> Rule:
        @rule(
            name=f"{logic.name.rstrip('_')}_of_{less}_{'above' if is_above else 'below'}", types=(i32, i64), on=scalars
        )
        def one_test(x: Int, y: Int, bound: Int) -> Equation:
            def test(value: Term) -> Term:
                return less(bound, value) if is_above else less(value, bound)

            return equal(logic(test(x), test(y)), test((lesser if is_above == (logic is t.and_) else greater)(x, y)))

        return one_test

    return [merged(logic, is_above) for logic in (t.and_, t.or_) for is_above in (False, True)]


@rule(types=(t.i16, i32, i64), on=scalars)
def disjoint_sum_is_or(x: Int, y: Int) -> Equation:
    return equal(x + y, x | y, when=disjoint(x, y))


@rule(types=(t.i16, i32), on=scalars)
def subtracted_multiple_is_added(x: Int, y: Int, c: Const) -> Equation:
    return equal(x - y * c, x + y * -c)


def _short_amount(shift: LaneOp) -> Rule:
    @rule(name=f"amount_of_{shift}_is_a_word", types=[i64], on=scalars)
    def short(x: Int, amount: Varying) -> Equation:
        return equal(shift(x, amount), shift(x, t.zext(low(amount), i64)), when=t.ult(amount, 1 << 32))

    return short


@rule(types=(t.i8, t.i16), on=vectors)
def product_of_successor(x: Int, y: Int) -> Equation:
    return equal(x * (y + 1), x * y + x)


@rule(types=[i32], on=scalars)
def masked_product_of_24_bits(x: Int, y: Int, c: Const) -> Equation:
    return equal(x * y & c, (x & 0xFF_FFFF) * (y & 0xFF_FFFF) & c, when=t.ule(c, 0xFF_FFFF))


@rule(types=(i32, i64), on=scalars)
def width_less_amount(x: Int) -> Equation:
    return equal(x.type.bits - x & x.type.bits - 1, -x & x.type.bits - 1)


def _funnels(combine: LaneOp) -> list[Rule]:
    """As C spells them, with a shift by one first so that no amount reaches the width."""

    @rule(name=f"{combine.name.rstrip('_')}_of_shifts_is_fshl", types=[i32], on=scalars)
    def leftwards(x: Int, y: Int, amount: Int) -> Equation:
        return equal(combine(x << (amount & 31), t.lshr(t.lshr(y, 1), (amount ^ 31) & 31)), t.fshl(x, y, amount))

    @rule(name=f"{combine.name.rstrip('_')}_of_shifts_is_fshr", types=[i32], on=scalars)
    def rightwards(x: Int, y: Int, amount: Int) -> Equation:
        return equal(combine(x << 1 << ((amount ^ 31) & 31), t.lshr(y, amount & 31)), t.fshr(x, y, amount))

    return [leftwards, rightwards]


@rule(types=[i32], on=scalars)
def two_variable_shifts_are_a_right_rotation(x: Int, amount: Int) -> Equation:
    return equal(t.lshr(x, amount & 31) | x << (-amount & 31), t.fshr(x, x, amount))


_FOLDING = (t.add, t.sub, t.mul, t.xor, t.shl, t.lshr, t.ashr, t.umulh, t.smulh)
_CASTS = (t.fptosi_sat, t.sitofp, t.zext, t.sext, t.reinterpret)


def _of_two_constants(draw: Draws) -> Term:
    choice = select(var("on", t.i1), draw.constant(i32), draw.constant(i32))
    return draw.one_of((draw.one_of(_FOLDING)(choice, draw.constant(i32)), t.sitofp(choice, f32)))


@computed(*_FOLDING, *_CASTS, samples=_of_two_constants)
def fold_into_a_choice_of_constants(term: Term, view: View) -> Iterator[Term]:
    unknown = [arg for arg in term.args if arg.op is not CONST]
    for choice in view.nodes(unknown[0]) if len(unknown) == 1 else ():
        if choice.op is select and all(arm.op is CONST for arm in choice.args[1:]):
            arms = [tuple(arm if arg is unknown[0] else arg for arg in term.args) for arm in choice.args[1:]]
            yield select(choice.args[0], *[folded(term.op, term.type, args) for args in arms])


@rule(types=[i32], on=scalars)
def mask_of_a_truth_is_a_select(x: Int, on: Bool) -> Equation:
    return equal(t.sext(on, x.type) & x, select(on, x, 0))


@rule(types=[i32], on=scalars)
def majority_is_a_choice(x: Int, y: Int, z: Int) -> Equation:
    return equal(x & z | y & (x | z), (x ^ y) & z | ~(x ^ y) & y)


@rule(types=(t.i8, t.i16), on=scalars)
def ctlz_at_the_top(x: Int) -> Equation:
    gap = 32 - x.type.bits
    return equal(t.ctlz(x), t.trunc(t.ctlz(t.zext(x, i32) << gap | 1 << gap - 1), x.type))


def _saturating_by_order(op: LaneOp, plain: LaneOp) -> Rule:
    @rule(name=f"{op}_by_the_order_of_its_result", types=[i64], on=scalars)
    def by_order(x: Int, y: Int) -> Equation:
        wrapped, lowers = plain(x, y), t.slt(high(y), 0) if plain is t.add else t.slt(0, y)
        sign = high(wrapped) >> 31
        return equal(op(x, y), select(t.slt(wrapped, x) ^ lowers, joined(sign, sign ^ i32.min_signed), wrapped))

    return by_order


@composite(TERNARY)
def signed_field(x: Term, start: Term, width: Term) -> Term:
    return x << x.type.bits - start - width >> x.type.bits - width


@rule(types=(i32, i64), on=scalars)
def two_shifts_are_a_signed_field(x: Int, c: Const, d: Const) -> Equation:
    return equal(x << c >> d, signed_field(x, d - c, x.type.bits - d), when=t.ule(c, d) & t.ult(d, x.type.bits))


TESTS_OF_EXTREMES = (
    *(each for less in (t.ult, t.ule) for each in _tests_of_an_extreme(less, t.umin, t.umax)),
    *(each for less in (t.slt, t.sle) for each in _tests_of_an_extreme(less, t.smin, t.smax)),
)
LOWERINGS = (
    *(
        ctlz_at_the_top,
        _saturating_by_order(t.sadd_sat, t.add),
        _saturating_by_order(t.ssub_sat, t.sub),
    ),
    *(packed_logic_on_the_word, packed_shift_or_mean_on_the_word),
    copysign_in_the_high_word,
    *map(_saturation, (t.truncate_usat_u, t.truncate_ssat_u, t.truncate_ssat_s)),
    *(_saturating_at_the_top(op, t.ashr) for op in (t.sadd_sat, t.ssub_sat)),
    *(_saturating_at_the_top(op, t.lshr) for op in (t.uadd_sat, t.usub_sat)),
)
RULES = (
    *(mask_of_a_truth_is_a_select, majority_is_a_choice, two_shifts_are_a_signed_field),
    *(packed_logic_on_the_word, negate_after_selecting, negate_before_selecting, fold_into_a_choice_of_constants),
    *(disjoint_sum_is_or, product_of_successor, masked_product_of_24_bits, width_less_amount),
    *(*_funnels(t.or_), *_funnels(t.add), two_variable_shifts_are_a_right_rotation),
    *(*TESTS_OF_EXTREMES, subtracted_multiple_is_added, *map(_short_amount, (t.shl, t.lshr, t.ashr))),
)
