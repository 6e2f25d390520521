"""Arithmetic by other arithmetic, where that beats the operation's definition."""

from eqsel.terms import (
    Term,
    abs_,
    add,
    bitreverse,
    bswap,
    const,
    ctlz,
    ctpop,
    cttz,
    f32,
    f64,
    fshl,
    fshr,
    i64,
    lshr,
    rotl,
    sadd_sat,
    sdiv,
    select,
    sext,
    slt,
    smax,
    smin,
    smulh,
    srem,
    ssub_sat,
    sub,
    trunc,
    uadd_sat,
    udiv,
    uitofp,
    ult,
    umin,
    umulh,
    urem,
    usub_sat,
)
from eqsel.terms.floating import bits_of
from eqsel.terms.integers import reverse_fields, sadd_overflow, sign_of, ssub_overflow
from eqsel.terms.op import LaneOp
from eqsel.terms.types import INTEGERS

from ..conditions import half, within
from ..language import WORDS, Const, Equation, Int, Rule, equal, rule, scalars, vectors


@rule
def urem_by_udiv(x: Int, y: Int) -> Equation:
    return equal(urem(x, y), x - udiv(x, y) * y)


@rule
def srem_by_sdiv(x: Int, y: Int) -> Equation:
    return equal(srem(x, y), x - sdiv(x, y) * y)


@rule
def abs_by_smax(x: Int) -> Equation:
    return equal(abs_(x), smax(x, -x))


@rule
def abs_by_sign(x: Int) -> Equation:
    return equal(abs_(x), (x ^ sign_of(x)) - sign_of(x))


@rule(on=vectors)
def uadd_sat_by_umin(x: Int, y: Int) -> Equation:
    return equal(uadd_sat(x, y), umin(x, ~y) + y)


@rule(types=INTEGERS[2:])
def umulh_by_halves(x: Int, y: Int) -> Equation:
    bits, mask = half(x.type).bits, half(x.type).max_unsigned
    x0, x1, y0, y1 = x & mask, lshr(x, bits), y & mask, lshr(y, bits)
    first = x1 * y0 + lshr(x0 * y0, bits)
    second = x0 * y1 + (first & mask)
    return equal(umulh(x, y), x1 * y1 + lshr(first, bits) + lshr(second, bits))


@rule
def smulh_by_umulh(x: Int, y: Int) -> Equation:
    return equal(smulh(x, y), umulh(x, y) - (sign_of(x) & y) - (sign_of(y) & x))


@rule(types=INTEGERS[2:4], on=vectors)
def mul_by_halves(x: Int, y: Int) -> Equation:
    bits, mask = half(x.type).bits, half(x.type).max_unsigned
    x0, x1, y0, y1 = x & mask, lshr(x, bits), y & mask, lshr(y, bits)
    return equal(x * y, x0 * y0 + (x1 * y0 + x0 * y1 << bits))


@rule(on=vectors)
def ashr_by_lshr(x: Int, amount: Int) -> Equation:
    return equal(x >> amount, lshr(x ^ sign_of(x), amount) ^ sign_of(x))


@rule(on=vectors)
def ashr_constant_by_lshr(x: Int, c: Const) -> Equation:
    sign = lshr(const(x.type.min_signed, x.type), c)
    return equal(x >> c, (lshr(x, c) ^ sign) - sign, when=ult(c, x.type.bits))


@rule(on=vectors)
def sign_by_comparison(x: Int) -> Equation:
    return equal(sign_of(x), sext(slt(x, 0), x.type))


@rule
def funnel_by_constant_shifts(x: Int, y: Int, c: Const) -> Equation:
    return equal(fshl(x, y, c), x << c | lshr(y, x.type.bits - c), when=within(c, 1, x.type.bits - 1))


@rule
def rotl_by_shifts(x: Int, amount: Int) -> Equation:
    last = x.type.bits - 1
    return equal(rotl(x, amount), x << (amount & last) | lshr(x, -amount & last))


@rule(types=INTEGERS[1:])
def bitreverse_by_bswap(x: Int) -> Equation:
    return equal(bitreverse(x), reverse_fields(bswap(x), 1, 8))


def highest_place(x: Term) -> Term:
    """The place of the highest set bit, or far below zero if there is none. The conversion is exact."""
    exact = f64 if x.type.bits > 16 else f32
    fraction, bias = exact.precision - 1, (1 << exact.bits - exact.precision - 1) - 1
    return trunc(lshr(bits_of(uitofp(x, exact)), fraction), x.type) - bias


@rule(types=WORDS[:3], on=vectors)
def ctlz_by_exponent(x: Int) -> Equation:
    return equal(ctlz(x), umin(x.type.bits - 1 - highest_place(x), x.type.bits))


@rule(types=WORDS[:3], on=vectors)
def cttz_by_exponent(x: Int) -> Equation:
    return equal(cttz(x), umin(highest_place(x & -x), x.type.bits))


def _saturating(op: LaneOp, plain: LaneOp) -> Rule:
    @rule(name=f"{op}_in_one_register", types=WORDS[:3], on=scalars)
    def clamped(x: Int, y: Int) -> Equation:
        exact = plain(sext(x, i64), sext(y, i64))
        return equal(op(x, y), trunc(smin(smax(exact, x.type.min_signed), x.type.max_signed), x.type))

    return clamped


SATURATING = [_saturating(sadd_sat, add), _saturating(ssub_sat, sub)]


@rule
def cttz_by_ctlz(x: Int) -> Equation:
    return equal(cttz(x), x.type.bits - ctlz(~x & x - 1))


@rule
def cttz_by_reversing(x: Int) -> Equation:
    return equal(cttz(x), ctlz(bitreverse(x)))


@rule(types=WORDS)
def ctpop_by_multiplying(x: Int) -> Equation:
    """Counts each pair, nibble and byte in place, and lets a product add the bytes up."""
    ones = x.type.max_unsigned // 0xFF
    pairs = x - (lshr(x, 1) & 0x55 * ones)
    nibbles = (pairs & 0x33 * ones) + (lshr(pairs, 2) & 0x33 * ones)
    bytes_ = nibbles + lshr(nibbles, 4) & 0x0F * ones
    return equal(ctpop(x), lshr(bytes_ * ones, x.type.bits - 8) if ones > 1 else bytes_)


@rule
def right_funnel_by_constant_shifts(x: Int, y: Int, c: Const) -> Equation:
    return equal(fshr(x, y, c), x << x.type.bits - c | lshr(y, c), when=within(c, 1, x.type.bits - 1))


@rule(on=scalars)
def usub_sat_by_borrow(x: Int, y: Int) -> Equation:
    return equal(usub_sat(x, y), select(ult(x, y), 0, x - y))


@rule(on=vectors)
def sadd_overflow_by_order(x: Int, y: Int) -> Equation:
    return equal(sadd_overflow(x, y), slt(x + y, x) ^ slt(y, 0))


@rule(on=vectors)
def ssub_overflow_by_order(x: Int, y: Int) -> Equation:
    return equal(ssub_overflow(x, y), slt(x - y, x) ^ slt(0, y))
