"""Extensions, truncations and changes of type."""

from eqsel.terms import ashr, i32, i64, lshr, reinterpret, sext, slt, trunc, ule, ult, zext
from eqsel.terms.floating import bits_of
from eqsel.terms.integers import resize, sign_of
from eqsel.terms.op import LaneOp

from ..conditions import fits, not_negative
from ..language import AnyFloat, AnyInt, Bits, Const, Equation, Float, Int, Narrower, Rule, Wider, equal, rule, scalars


def _extended_twice(outer: LaneOp, inner: LaneOp) -> Rule:
    @rule(name=f"{outer}_of_{inner}")
    def twice(x: Bits, middle: AnyInt, wide: Wider) -> Equation | None:
        return equal(outer(inner(x, middle), wide), inner(x, wide)) if x.type.bits < middle.bits < wide.bits else None

    return twice


def _around_truncation(extension: LaneOp) -> list[Rule]:
    @rule(name=f"trunc_of_{extension}")
    def cut_back(x: Bits, wide: Wider, to: AnyInt) -> Equation | None:
        return equal(trunc(extension(x, wide), to), resize(x, to, extension)) if to.bits < wide.bits else None

    @rule(name=f"{extension}_of_lossless_trunc")
    def restored(x: Int, narrow: AnyInt, to: AnyInt) -> Equation | None:
        if narrow.bits >= min(x.type.bits, to.bits):
            return None
        return equal(extension(trunc(x, narrow), to), resize(x, to, extension), when=fits(narrow, extension, x))

    return [cut_back, restored]


EXTENDED_TWICE = [_extended_twice(*each) for each in ((zext, zext), (sext, sext), (sext, zext))]
AROUND_TRUNCATION = [*_around_truncation(zext), *_around_truncation(sext)]


@rule
def trunc_of_trunc(x: Int, middle: Narrower, to: AnyInt) -> Equation | None:
    return equal(trunc(trunc(x, middle), to), trunc(x, to)) if to.bits < middle.bits else None


@rule
def zext_of_trunc_is_a_mask(x: Int, narrow: AnyInt) -> Equation | None:
    return equal(zext(trunc(x, narrow), x.type), x & narrow.max_unsigned) if narrow.bits < x.type.bits else None


@rule
def sext_of_non_negative(x: Int, wide: Wider) -> Equation:
    return equal(sext(x, wide), zext(x, wide), when=not_negative(x))


def _trunc_hides_fill(shift: LaneOp, other: LaneOp) -> Rule:
    @rule(name=f"trunc_hides_what_{shift}_fills")
    def hidden(x: Int, c: Const, narrow: Narrower) -> Equation:
        return equal(trunc(shift(x, c), narrow), trunc(other(x, c), narrow), when=ule(c, x.type.bits - narrow.bits))

    return hidden


TRUNC_HIDES_FILL = [_trunc_hides_fill(lshr, ashr), _trunc_hides_fill(ashr, lshr)]


@rule
def sign_test_as_a_mask(x: Int, to: AnyInt) -> Equation | None:
    return equal(sext(slt(x, 0), to), resize(sign_of(x), to, sext)) if to.bits > 1 else None


@rule
def sign_test_as_a_bit(x: Int, to: AnyInt) -> Equation | None:
    return equal(zext(slt(x, 0), to), resize(lshr(x, x.type.bits - 1), to)) if to.bits > 1 else None


@rule
def sign_of_a_mask(x: Int) -> Equation:
    return equal(sign_of(x), x, when=ule(x + 1, 1))


@rule
def bits_of_float_of_bits(x: Int, float_: AnyFloat) -> Equation | None:
    return equal(bits_of(reinterpret(x, float_)), x) if float_.bits == x.type.bits else None


@rule
def float_of_bits_of_float(x: Float) -> Equation:
    return equal(reinterpret(bits_of(x), x.type), x)


def _offset_outside(extension: LaneOp) -> Rule:
    @rule(name=f"constant_added_after_{extension}", types=[i32], on=scalars)
    def outside(x: Int, c: Const) -> Equation:
        """So that an address can hold the constant."""
        wide = extension(x, i64) + extension(c, i64)
        return equal(extension(x + c, i64), wide, when=fits(x.type, extension, wide))

    return outside


OFFSETS = [_offset_outside(zext), _offset_outside(sext)]


@rule(types=[i32], on=scalars)
def shifted_after_zext(x: Int, c: Const) -> Equation:
    wide = zext(x, i64) << zext(c, i64)
    return equal(zext(x << c, i64), wide, when=ult(c, 32) & fits(x.type, zext, wide))
