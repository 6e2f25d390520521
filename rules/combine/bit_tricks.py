"""Single bits, smears and tests that need no comparison, as scalar code spells them."""

from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, ctlz, cttz, eq, i8, i16, i32, lshr, ne, select, sext, slt, ult, umin, var, zext
from eqsel.terms.integers import resize, sign_of
from eqsel.terms.numbers import folded
from eqsel.terms.op import LaneOp
from eqsel.terms.primitives import DIVISIONS
from eqsel.terms.term import CONST
from eqsel.terms.vector import EXTRACT_ELEMENT, REDUCE

from ..conditions import is_power_of_two, not_negative
from ..idioms.idiom import idiom
from ..language import WORDS, AnyFloat, AnyInt, Const, Equation, Float, Int, Rule, equal, rule, scalars
from ..matching import View
from ..samples import Draws

on_scalars = rule(types=WORDS, on=scalars)


def _bit_tests(test: LaneOp) -> list[Rule]:
    def read(x: Term) -> Term:
        return x if test is ne else ~x

    @rule(name=f"{test}_test_of_a_bit_is_that_bit", types=WORDS, on=scalars)
    def as_bit(x: Int, c: Const, to: AnyInt) -> Equation | None:
        bit = lshr(read(x), cttz(c)) & 1
        return equal(zext(test(x & c, 0), to), resize(bit, to), when=is_power_of_two(c)) if 1 < to.bits <= 64 else None

    @rule(name=f"{test}_test_of_a_bit_is_its_smear", types=WORDS[2:], on=scalars)
    def as_mask(x: Int, c: Const) -> Equation:
        return equal(sext(test(x & c, 0), x.type), sign_of(read(x) << ctlz(c)), when=is_power_of_two(c))

    @rule(name=f"smeared_sign_{test}_constant", types=WORDS)
    def of_sign(x: Int, c: Const) -> Equation:
        negative = slt(x, 0) if test is eq else ~slt(x, 0)
        return equal(test(sign_of(x), c), negative, when=eq(c, -1))

    return [as_bit, as_mask, of_sign]


BIT_TESTS = [*_bit_tests(eq), *_bit_tests(ne)]


@on_scalars
def smeared_bit_is_its_negation(x: Int, c: Const) -> Equation:
    return equal(sign_of(x << c), -(lshr(x, x.type.bits - 1 - c) & 1), when=ult(c, x.type.bits))


@on_scalars
def negated_bit_is_extended_first(x: Int, to: AnyInt) -> Equation | None:
    return equal(sext(-x, to), -zext(x, to), when=not_negative(x)) if x.type.bits < to.bits <= 64 else None


@rule(types=WORDS)
def adding_where_negative_is_the_lesser(x: Int, c: Const) -> Equation:
    return equal(select(slt(x, 0), x + c, x), umin(x, x + c), when=not_negative(c) & t.sle(-c, x))


@on_scalars
def mask_before_shl(x: Int, c: Const, mask: Const) -> Equation:
    """The shift may then fold into a sum, and the mask may be short enough to hold."""
    return equal(x << c & mask, (x & lshr(mask, c)) << c, when=ult(c, x.type.bits))


def _shifted_back(logic: LaneOp) -> Rule:
    @rule(name=f"lshr_undoes_shl_under_{logic.name.rstrip('_')}", types=WORDS)
    def back(x: Int, y: Int, c: Const) -> Equation:
        is_lossless = ult(c, x.type.bits) & t.ule(y, lshr(t.const(-1, x.type), c))
        return equal(lshr(logic(x, y << c), c), logic(lshr(x, c), y), when=is_lossless)

    return back


SHIFTED_BACK = [_shifted_back(logic) for logic in (t.and_, t.or_, t.xor)]


@rule(types=WORDS[1:])
def flipped_sign_is_fneg(x: Int, to: AnyFloat) -> Equation | None:
    return equal(t.reinterpret(x ^ x.type.min_signed, to), -t.reinterpret(x, to)) if to.bits == x.type.bits else None


@rule
def two_tests_for_nan_are_one(x: Float, y: Float) -> Equation:
    return equal(t.unordered(x, 0) | t.unordered(y, 0), t.unordered(x, y))


def _choices(draw: Draws) -> Term:
    op, type_ = draw.one_of(((t.sdiv, i16), (t.urem, i32), (t.fadd, t.f32), (t.fmul, t.f32)))
    choice = select(var("on", t.i1), t.const(5, type_), t.const(draw.one_of((8, 3)), type_))
    return op(*(choice, t.const(1000, type_))[:: draw.one_of((1, -1))])


@idiom(*DIVISIONS, t.fadd, t.fsub, t.fmul, t.fdiv, samples=_choices)
def slow_work_on_a_choice_of_constants_is_folded(term: Term, _: View) -> Iterator[Term]:
    unknown = [arg for arg in term.args if arg.op is not CONST]
    if len(unknown) == 1 and (choice := unknown[0]).op is select and all(each.op is CONST for each in choice.args[1:]):
        arms = [tuple(arm if arg is choice else arg for arg in term.args) for arm in choice.args[1:]]
        if term.op not in DIVISIONS or not any({0, term.type.max_unsigned} & {*args[1].attrs} for args in arms):
            yield select(choice.args[0], *[folded(term.op, term.type, args) for args in arms])


def _smeared(term: Term) -> tuple[Term, int]:
    """A term that is the or of another and of its shifts down by each distance below some count."""
    for first, second in (term.args, term.args[::-1]) if term.op is t.or_ else ():
        if second.op is lshr and second.args[0] is first and (distance := second.args[1].value):
            x, count = _smeared(first)
            if distance <= count:
                return x, count + distance
    return term, 1


def _smears(draw: Draws) -> Term:
    x = var("x", draw.one_of((i8, i16)))
    for distance in draw.one_of(((1, 2, 4, 8), (1, 2, 4), (1, 1, 3, 4), (1, 4, 8))):
        x |= lshr(x, distance)
    return x


@idiom(t.or_, samples=_smears)
def smear_is_by_counting_zeros(term: Term, view: View) -> Iterator[Term]:
    x, count = _smeared(term)
    if count >= max(view.facts(x).umax.bit_length(), 8) and not term.type.lanes:
        wide = x.type.with_bits(64)
        yield resize(lshr(t.const(x.type.max_unsigned, wide), resize(ctlz(x), wide)), x.type)


def _where(term: Term, x: Term, value: Term, depth: int = 6) -> Term:
    """Folded, with a value in place of x. What may trap is left alone."""
    if term is x or not depth or not isinstance(term.op, LaneOp) or term.op in DIVISIONS or term.type.is_float:
        return value if term is x else term
    return folded(term.op, term.type, tuple(_where(each, x, value, depth - 1) for each in term.args))


def _guarded(draw: Draws) -> Term:
    x, test = var("x", i32), draw.one_of((eq, ne))
    arms = t.const(draw.one_of((4, 5)), i32), draw.one_of((lshr(cttz(x), 3), x * 3 + 4))
    return select(test(x, 0), *arms[:: 1 if test is eq else -1])


@idiom(select, samples=_guarded)
def special_case_that_agrees_needs_no_test(term: Term, _: View) -> Iterator[Term]:
    test, *arms = term.args
    if test.op in (eq, ne) and test.args[1].op is CONST:
        special, general = arms[:: 1 if test.op is eq else -1]
        x, value = test.args
        if _where(general, x, value) is _where(special, x, value):
            yield general


def _of_masks(draw: Draws) -> Term:
    x, index = var("x", i16.with_lanes(4)), var("i", i32) & draw.one_of((7, 15))
    reduced = t.reduce(t.trunc(x, t.i1), by=draw.one_of((t.and_, t.or_, t.xor)))
    return draw.one_of((reduced, t.extract_element(var("on", t.i1.with_lanes(8)), index)))


@idiom(REDUCE, samples=_of_masks)
def low_bits_are_reduced_in_place(term: Term, _: View) -> Iterator[Term]:
    mask, by = term.args[0], term.attrs[0]
    if term.type is t.i1 and len(term.args) == 1 and mask.op is t.trunc and by in (t.and_, t.or_, t.xor):
        yield t.trunc(t.reduce(mask.args[0], by=by), t.i1)


@idiom(EXTRACT_ELEMENT, samples=_of_masks)
def lane_of_a_mask_is_one_of_its_bits(term: Term, _: View) -> Iterator[Term]:
    mask, index = term.args
    if term.type is t.i1 and mask.type.lanes in (8, 16, 32, 64) and not mask.type.scalable and index.op is not CONST:
        wide = t.integer(max(mask.type.lanes, 32))
        bits = resize(t.bitcast(mask, t.integer(mask.type.lanes)), wide)
        yield t.trunc(lshr(bits, resize(index, wide)), t.i1) & t.ule(
            index, min(mask.type.lanes - 1, index.type.max_unsigned)
        )


def _ordered_key(setting: LaneOp) -> Rule:
    @rule(name=f"sign_flips_all_or_only_itself_by_{setting}", types=WORDS)
    def key(x: Int) -> Equation:
        """As in the keys that sort floats."""
        return equal(select(slt(x, 0), ~x, setting(x, x.type.min_signed)), x ^ (sign_of(x) | x.type.min_signed))

    return key


ORDERED_KEYS = [_ordered_key(t.or_), _ordered_key(t.xor)]
