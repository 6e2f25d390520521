"""Integer operations, each defined by simpler ones."""

from functools import reduce

from .op import (
    BINARY,
    COMPARISON,
    NARROWING,
    SIGNED,
    SIGNED_SHIFT,
    TERNARY,
    UNARY,
    UNSIGNED,
    LaneOp,
    Signature,
    composite,
)
from .primitives import ashr, eq, lshr, or_, select, sext, slt, trunc, ult, urem, zext
from .term import Operand, Term, const, from_bits
from .types import Kind, Type


def resize(x: Term, to: Type, extension: LaneOp = zext) -> Term:
    """Extends or truncates each lane, whichever the width of `to` needs."""
    return x if to.bits == x.type.bits else (extension if to.bits > x.type.bits else trunc)(x, to.element)


def doubled(x: Term, extension: LaneOp) -> Term:
    return extension(x, x.type.with_bits(2 * x.type.bits))


# Comparisons


@composite(COMPARISON, commutative=True)
def ne(a: Term, b: Term) -> Term:
    return ~eq(a, b)


@composite(COMPARISON, reads=UNSIGNED)
def ule(a: Term, b: Term) -> Term:
    return ~ult(b, a)


@composite(COMPARISON, reads=SIGNED)
def sle(a: Term, b: Term) -> Term:
    return ~slt(b, a)


def ugt(a: Operand, b: Operand) -> Term:
    return ult(b, a)


def uge(a: Operand, b: Operand) -> Term:
    return ule(b, a)


def sgt(a: Operand, b: Operand) -> Term:
    return slt(b, a)


def sge(a: Operand, b: Operand) -> Term:
    return sle(b, a)


_THREE_WAY = Signature(2, Kind.INT, converts=lambda _, new: new.is_int and new.bits > 1)


@composite(_THREE_WAY, reads=SIGNED)
def scmp(a: Term, b: Term, to: Type) -> Term:
    return zext(slt(b, a), to) - zext(slt(a, b), to)


@composite(_THREE_WAY, reads=UNSIGNED)
def ucmp(a: Term, b: Term, to: Type) -> Term:
    return zext(ult(b, a), to) - zext(ult(a, b), to)


@composite(BINARY, commutative=True, reads=SIGNED)
def smin(a: Term, b: Term) -> Term:
    return select(slt(a, b), a, b)


@composite(BINARY, commutative=True, reads=SIGNED)
def smax(a: Term, b: Term) -> Term:
    return select(slt(a, b), b, a)


@composite(BINARY, commutative=True, reads=UNSIGNED)
def umin(a: Term, b: Term) -> Term:
    return select(ult(a, b), a, b)


@composite(BINARY, commutative=True, reads=UNSIGNED)
def umax(a: Term, b: Term) -> Term:
    return select(ult(a, b), b, a)


@composite(UNARY)
def abs_(x: Term) -> Term:
    return select(slt(x, 0), -x, x)


# Saturation and overflow


@composite(NARROWING)
def truncate_ssat_s(x: Term, to: Type) -> Term:
    """Clamps a signed number to the signed range of a narrower type."""
    return trunc(smin(smax(x, to.min_signed), to.max_signed), to)


@composite(NARROWING)
def truncate_ssat_u(x: Term, to: Type) -> Term:
    """Clamps a signed number to the unsigned range of a narrower type."""
    return trunc(smin(smax(x, 0), to.max_unsigned), to)


@composite(NARROWING)
def truncate_usat_u(x: Term, to: Type) -> Term:
    """Clamps an unsigned number to the unsigned range of a narrower type."""
    return trunc(umin(x, to.max_unsigned), to)


@composite(COMPARISON, commutative=True, reads=UNSIGNED)
def uadd_overflow(a: Term, b: Term) -> Term:
    return ult(a + b, a)


@composite(COMPARISON, commutative=True, reads=SIGNED)
def sadd_overflow(a: Term, b: Term) -> Term:
    return slt((a + b ^ a) & (a + b ^ b), 0)


@composite(COMPARISON, reads=SIGNED)
def ssub_overflow(a: Term, b: Term) -> Term:
    return slt((a ^ b) & (a - b ^ a), 0)


@composite(COMPARISON, commutative=True, reads=UNSIGNED)
def umul_overflow(a: Term, b: Term) -> Term:
    return ne(umulh(a, b), 0)


@composite(COMPARISON, commutative=True, reads=SIGNED)
def smul_overflow(a: Term, b: Term) -> Term:
    return ne(smulh(a, b), sign_of(a * b))


@composite(Signature(3, Kind.INT, compares=True), commutative=True)
def carry_out(a: Term, b: Term, c: Term) -> Term:
    """Tells whether a + b + c overflows unsigned."""
    return uadd_overflow(a, b) | uadd_overflow(a + b, c)


@composite(Signature(3, Kind.INT, compares=True))
def borrow_out(a: Term, b: Term, c: Term) -> Term:
    """Tells whether a - b - c borrows, where c is 0 or 1."""
    return ult(a, b) | eq(a, b) & ne(c, 0)


def sign_of(x: Term) -> Term:
    """Returns the sign bit, copied to every bit."""
    return ashr(x, x.type.bits - 1)


def _limit_towards(x: Term) -> Term:
    """Returns the least signed value where `x` is negative, and otherwise the greatest."""
    return sign_of(x) ^ x.type.max_signed


@composite(BINARY, commutative=True, reads=UNSIGNED)
def uadd_sat(a: Term, b: Term) -> Term:
    return select(uadd_overflow(a, b), -1, a + b)


@composite(BINARY, reads=UNSIGNED)
def usub_sat(a: Term, b: Term) -> Term:
    return umax(a, b) - b


@composite(BINARY, commutative=True, reads=SIGNED)
def sadd_sat(a: Term, b: Term) -> Term:
    return select(sadd_overflow(a, b), _limit_towards(a), a + b)


@composite(BINARY, reads=SIGNED)
def ssub_sat(a: Term, b: Term) -> Term:
    return select(ssub_overflow(a, b), _limit_towards(a), a - b)


@composite(BINARY, reads=UNSIGNED)
def ushl_sat(x: Term, amount: Term) -> Term:
    return select(eq(lshr(x << amount, amount), x), x << amount, -1)


@composite(BINARY, reads=SIGNED_SHIFT)
def sshl_sat(x: Term, amount: Term) -> Term:
    return select(eq(x << amount >> amount, x), x << amount, _limit_towards(x))


# Halves and fixed point


@composite(Signature(1, Kind.INT, converts=lambda old, new: new.is_int and 2 * new.bits == old.bits))
def high_half(x: Term, to: Type) -> Term:
    return trunc(lshr(x, to.bits), to)


@composite(Signature(2, Kind.INT, converts=lambda old, new: new.is_int and new.bits == 2 * old.bits))
def pair(low: Term, high: Term, to: Type) -> Term:
    return zext(low, to) | zext(high, to) << low.type.bits


@composite(BINARY, commutative=True, reads=UNSIGNED)
def umulh(a: Term, b: Term) -> Term:
    return high_half(doubled(a, zext) * doubled(b, zext), a.type)


@composite(BINARY, commutative=True, reads=SIGNED)
def smulh(a: Term, b: Term) -> Term:
    return high_half(doubled(a, sext) * doubled(b, sext), a.type)


def high_product_by_halves(x: Term, y: Term) -> Term:
    """Computes `umulh` from four products that are no wider than the operands."""
    bits = x.type.bits // 2
    mask = (1 << bits) - 1
    x0, x1, y0, y1 = x & mask, lshr(x, bits), y & mask, lshr(y, bits)
    first = x1 * y0 + lshr(x0 * y0, bits)
    second = x0 * y1 + (first & mask)
    return x1 * y1 + lshr(first, bits) + lshr(second, bits)


def as_signed_product(high: Term, x: Term, y: Term) -> Term:
    """Computes `smulh` from `high`, the high half of the unsigned product."""
    return high - (sign_of(x) & y) - (sign_of(y) & x)


@composite(BINARY, commutative=True, reads=SIGNED)
def fixed_mul_round(a: Term, b: Term) -> Term:
    """Returns the product of two signed fractions (Q15 at 16 bits), rounded half up. -1 times -1 wraps."""
    point = a.type.bits - 1
    return trunc(doubled(a, sext) * doubled(b, sext) + (1 << point >> 1) >> point, a.type)


@composite(BINARY, commutative=True, reads=UNSIGNED)
def uavg_round(a: Term, b: Term) -> Term:
    """Returns the unsigned mean, rounded up."""
    return (a | b) - lshr(a ^ b, 1)


# Bits


@composite(UNARY)
def shift_amount(amount: Term) -> Term:
    """Returns the amount of an LLVM shift: itself below the width, and open from there on."""
    return amount


def _modulo_width(amount: Term) -> Term:
    bits = amount.type.bits
    return urem(amount, bits) if bits & (bits - 1) else amount & bits - 1


@composite(TERNARY)
def fshl(high: Term, low: Term, amount: Term) -> Term:
    if high.type.bits == 1:
        return high
    return high << _modulo_width(amount) | lshr(lshr(low, 1), high.type.bits - 1 - _modulo_width(amount))


@composite(TERNARY)
def fshr(high: Term, low: Term, amount: Term) -> Term:
    if high.type.bits == 1:
        return low
    return high << 1 << (high.type.bits - 1 - _modulo_width(amount)) | lshr(low, _modulo_width(amount))


@composite(BINARY)
def rotl(x: Term, amount: Term) -> Term:
    return fshl(x, x, amount)


def _doublings(type_: Type, first: int = 1) -> list[int]:
    """Lists first, twice that and so on, below the width."""
    return [first << power for power in range(type_.bits.bit_length()) if first << power < type_.bits]


def _alternate_fields(width: int, type_: Type) -> Term:
    """Returns a mask of every other field of `width` bits, starting with the lowest."""
    return from_bits(sum(((1 << width) - 1) << place for place in range(0, type_.bits, 2 * width)), type_)


@composite(UNARY)
def ctpop(x: Term) -> Term:
    for width in _doublings(x.type):
        fields = _alternate_fields(width, x.type)
        x = (x & fields) + (lshr(x, width) & fields)
    return x


@composite(UNARY)
def ctlz(x: Term) -> Term:
    for distance in _doublings(x.type):
        x = x | lshr(x, distance)
    return ctpop(~x)


@composite(UNARY)
def cttz(x: Term) -> Term:
    return ctpop(~x & x - 1)


def reverse_fields(x: Term, width: int, within: int) -> Term:
    """Reverses the fields of `width` bits in each group of `within` bits; both are powers of two."""
    for distance in _doublings(x.type.with_bits(within), width):
        fields = _alternate_fields(distance, x.type)
        x = (x & fields) << distance | lshr(x, distance) & fields
    return x


def _reverse_all(x: Term, width: int) -> Term:
    bits = x.type.bits
    if bits & (bits - 1) == 0:
        return reverse_fields(x, width, bits)
    field = from_bits((1 << width) - 1, x.type)
    moved = [(lshr(x, place) & field) << bits - width - place for place in range(0, bits - width + 1, width)]
    return reduce(or_, moved, const(0, x.type))


@composite(UNARY)
def bswap(x: Term) -> Term:
    return _reverse_all(x, 8)


@composite(UNARY)
def bitreverse(x: Term) -> Term:
    return _reverse_all(x, 1)
