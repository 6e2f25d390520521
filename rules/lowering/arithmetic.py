"""Arithmetic by other arithmetic, where that beats the operation's definition."""

from eqsel.terms import (
    abs_,
    bitreverse,
    bswap,
    const,
    ctlz,
    ctpop,
    cttz,
    fshl,
    lshr,
    rotl,
    sdiv,
    sext,
    slt,
    smax,
    smulh,
    srem,
    uadd_sat,
    udiv,
    ult,
    umin,
    umulh,
    urem,
)
from eqsel.terms.integers import reverse_fields, sign_of
from eqsel.terms.types import INTEGERS

from ..conditions import half, within
from ..language import WORDS, Const, Equation, Int, equal, rule, vectors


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
