"""An integer wider than a register, as a pair of halves."""

from eqsel.terms import (
    Term,
    and_,
    ashr,
    bitreverse,
    bswap,
    carry_out,
    const,
    ctlz,
    ctpop,
    cttz,
    eq,
    fshl,
    fshr,
    high_half,
    i64,
    i128,
    lshr,
    or_,
    pair,
    select,
    sext,
    shl,
    slt,
    trunc,
    uadd_overflow,
    ult,
    umulh,
    xor,
    zext,
)
from eqsel.terms.integers import resize, sign_of
from eqsel.terms.op import LaneOp

from ..conditions import half, within
from ..language import BITS, Bits, Bool, Const, Equation, Int, Rule, equal, rule, scalars

WIDE = (i128,)
expansion = rule(types=WIDE, on=scalars)


def low(x: Term) -> Term:
    return trunc(x, half(x.type))


def high(x: Term) -> Term:
    return high_half(x, half(x.type))


def joined(low: Term, high: Term | int) -> Term:
    return pair(low, high, low.type.with_bits(2 * low.type.bits))


def _bitwise(op: LaneOp) -> Rule:
    @rule(name=f"{op.name.rstrip('_')}_in_halves", types=WIDE, on=scalars)
    def bitwise(x: Int, y: Int) -> Equation:
        return equal(op(x, y), joined(op(low(x), low(y)), op(high(x), high(y))))

    return bitwise


def _reversal(op: LaneOp) -> Rule:
    @rule(name=f"{op}_in_halves", types=WIDE, on=scalars)
    def reversal(x: Int) -> Equation:
        return equal(op(x), joined(op(high(x)), op(low(x))))

    return reversal


def _order(less: LaneOp) -> Rule:
    @rule(name=f"{less}_in_halves", types=WIDE, on=scalars)
    def order(x: Int, y: Int) -> Equation:
        return equal(less(x, y), less(high(x), high(y)) | eq(high(x), high(y)) & ult(low(x), low(y)))

    return order


def _extension(op: LaneOp) -> Rule:
    @rule(name=f"{op}_in_halves", types=BITS[:-1], on=scalars)
    def extension(x: Bits) -> Equation:
        bottom = resize(x, i64, op)
        return equal(op(x, i128), joined(bottom, sign_of(bottom) if op is sext else 0))

    return extension


def _shift(shift: LaneOp) -> list[Rule]:
    """Towards the low half. A left shift is the mirror image."""

    def halves(x: Term, amount: Term) -> tuple[Term, Term, Term]:
        """The two halves after a shift by less than a half, and what fills in behind them."""
        zero = const(0, amount.type)
        if shift is shl:
            return fshl(high(x), low(x), amount), low(x) << amount, zero
        return fshr(high(x), low(x), amount), shift(high(x), amount), sign_of(high(x)) if shift is ashr else zero

    def arranged(leading: Term, trailing: Term) -> Term:
        return joined(trailing, leading) if shift is shl else joined(leading, trailing)

    @rule(name=f"short_{shift}_in_halves", types=WIDE, on=scalars)
    def short(x: Int, amount: Int) -> Equation:
        leading, trailing, _ = halves(x, low(amount))
        return equal(shift(x, amount), arranged(leading, trailing), when=ult(amount, half(x.type).bits))

    @rule(name=f"long_{shift}_in_halves", types=WIDE, on=scalars)
    def long(x: Int, c: Const) -> Equation:
        bits = half(x.type).bits
        _, trailing, fill = halves(x, low(c) - bits)
        return equal(shift(x, c), arranged(trailing, fill), when=within(c, bits, 2 * bits - 1))

    @rule(name=f"{shift}_in_halves", types=WIDE, on=scalars)
    def variable(x: Int, amount: Int) -> Equation:
        bits = half(x.type).bits
        leading, trailing, fill = halves(x, low(amount) & bits - 1)
        is_short = eq(low(amount) & bits, 0)
        result = arranged(select(is_short, leading, trailing), select(is_short, trailing, fill))
        return equal(shift(x, amount), result, when=ult(amount, 2 * bits))

    @rule(name=f"{shift}_of_any_amount", types=BITS[1:], on=scalars)
    def unbounded(x: Int, amount: Int) -> Equation:
        inside = shift(x, amount & x.type.bits - 1)
        return equal(shift(x, amount), select(ult(amount, x.type.bits), inside, sign_of(x) if shift is ashr else 0))

    return [short, long, variable, unbounded]


FAMILIES = [
    *map(_bitwise, (and_, or_, xor)),
    *map(_reversal, (bswap, bitreverse)),
    *map(_order, (ult, slt)),
    *map(_extension, (zext, sext)),
    *(each for shift in (shl, lshr, ashr) for each in _shift(shift)),
]


@expansion
def add_in_halves(x: Int, y: Int) -> Equation:
    carry = zext(uadd_overflow(low(x), low(y)), half(x.type))
    return equal(x + y, joined(low(x) + low(y), high(x) + high(y) + carry))


@expansion
def carry_in_halves(x: Int, y: Int) -> Equation:
    carry = zext(uadd_overflow(low(x), low(y)), half(x.type))
    return equal(uadd_overflow(x, y), carry_out(high(x), high(y), carry))


@expansion
def sub_in_halves(x: Int, y: Int) -> Equation:
    borrow = zext(ult(low(x), low(y)), half(x.type))
    return equal(x - y, joined(low(x) - low(y), high(x) - high(y) - borrow))


@expansion
def mul_in_halves(x: Int, y: Int) -> Equation:
    return equal(x * y, joined(low(x) * low(y), umulh(low(x), low(y)) + low(x) * high(y) + high(x) * low(y)))


@expansion
def eq_in_halves(x: Int, y: Int) -> Equation:
    return equal(eq(x, y), eq(low(x) ^ low(y) | high(x) ^ high(y), 0))


@expansion
def select_in_halves(x: Int, y: Int, on: Bool) -> Equation:
    return equal(select(on, x, y), joined(select(on, low(x), low(y)), select(on, high(x), high(y))))


@expansion
def ctpop_in_halves(x: Int) -> Equation:
    return equal(ctpop(x), joined(ctpop(low(x)) + ctpop(high(x)), 0))


@expansion
def ctlz_in_halves(x: Int) -> Equation:
    return equal(ctlz(x), joined(select(eq(high(x), 0), ctlz(low(x)) + half(x.type).bits, ctlz(high(x))), 0))


@expansion
def cttz_in_halves(x: Int) -> Equation:
    return equal(cttz(x), joined(select(eq(low(x), 0), cttz(high(x)) + half(x.type).bits, cttz(low(x))), 0))
