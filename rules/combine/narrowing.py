"""Computes in the least width that holds the result: ranges say where, and truncations carry it to the operands."""

from eqsel.terms import (
    Type,
    abs_,
    add,
    and_,
    ashr,
    const,
    eq,
    lshr,
    mul,
    ne,
    or_,
    scmp,
    select,
    sext,
    shl,
    sle,
    slt,
    smax,
    smin,
    sub,
    trunc,
    uavg_round,
    ucmp,
    udiv,
    ule,
    ult,
    umax,
    umin,
    urem,
    usub_sat,
    xor,
    zext,
)
from eqsel.terms.op import LaneOp
from eqsel.terms.types import INTEGERS

from ..conditions import fits, half
from ..language import AnyInt, Bool, Const, Equation, Int, Narrower, Rule, Varying, equal, rule, vectors

HALVABLE = INTEGERS[1:]


def pays(type_: Type) -> bool:
    """A scalar of 32 bits costs no more than a narrower one."""
    return vectors(type_) or type_.bits > 32


def _wrapping(op: LaneOp) -> Rule:
    @rule(name=f"trunc_of_{op.name.rstrip('_')}")
    def low_bits(x: Int, y: Int, narrow: Narrower) -> Equation:
        return equal(trunc(op(x, y), narrow), op(trunc(x, narrow), trunc(y, narrow)))

    return low_bits


WRAPPING = [_wrapping(op) for op in (add, sub, mul, and_, or_, xor)]


@rule
def trunc_of_shl(x: Int, amount: Int, narrow: Narrower) -> Equation:
    return equal(trunc(x << amount, narrow), trunc(x, narrow) << trunc(amount, narrow), when=ult(amount, narrow.bits))


@rule(on=pays)
def trunc_of_select(x: Int, y: Int, on: Bool, narrow: Narrower) -> Equation:
    return equal(trunc(select(on, x, y), narrow), select(on, trunc(x, narrow), trunc(y, narrow)))


@rule(on=pays)
def field_of_the_low_half(x: Int, c: Const, narrow: Narrower) -> Equation | None:
    low = half(x.type)
    if narrow.bits >= low.bits:
        return None
    field = trunc(lshr(trunc(x, low), trunc(c, low)), narrow)
    return equal(trunc(lshr(x, c), narrow), field, when=ule(c, low.bits - narrow.bits))


def _small_result(op: LaneOp, extension: LaneOp) -> Rule:
    @rule(name=f"{op.name.rstrip('_')}_is_{extension}_of_its_low_half", types=HALVABLE, on=vectors)
    def small(x: Int, y: Int) -> Equation:
        result, low = op(x, y), half(x.type)
        return equal(result, extension(trunc(result, low), x.type), when=fits(low, extension, result))

    return small


def _small_choice(extension: LaneOp) -> Rule:
    @rule(name=f"select_is_{extension}_of_its_low_half", types=HALVABLE, on=vectors)
    def small(x: Int, y: Int, on: Bool) -> Equation:
        result, low = select(on, x, y), half(x.type)
        return equal(result, extension(trunc(result, low), x.type), when=fits(low, extension, x, y))

    return small


def _small_operands(op: LaneOp, extension: LaneOp, narrow_op: LaneOp | None = None) -> Rule:
    @rule(name=f"{op}_of_{extension}_halves", types=HALVABLE, on=pays)
    def small(x: Int, y: Int) -> Equation:
        low = half(x.type)
        result = (narrow_op or op)(trunc(x, low), trunc(y, low))
        widened = result if op.signature.compares else extension(result, x.type)
        return equal(op(x, y), widened, when=fits(low, extension, x, y))

    return small


SMALL_RESULTS = [
    *(_small_result(op, zext) for op in (add, sub, mul, shl, and_, or_, xor)),
    *(_small_result(op, sext) for op in (add, sub, mul, ashr)),
]
SMALL_CHOICES = [_small_choice(zext), _small_choice(sext)]
SMALL_OPERANDS = [
    *(_small_operands(op, zext) for op in (lshr, udiv, urem, umin, umax, usub_sat, uavg_round, eq, ne, ult, ule)),
    *(_small_operands(op, sext) for op in (smin, smax, eq, ne, slt, sle)),
    _small_operands(sle, zext, ule),
    _small_operands(slt, zext, ult),
]


@rule(types=HALVABLE, on=pays)
def ashr_of_sext_half(x: Int, amount: Int) -> Equation:
    low = half(x.type)
    small = fits(low, sext, x) & fits(low, zext, amount)
    return equal(x >> amount, sext(trunc(x, low) >> trunc(amount, low), x.type), when=small)


@rule(types=HALVABLE, on=pays)
def abs_of_sext_half(x: Int) -> Equation:
    return equal(abs_(x), zext(abs_(trunc(x, half(x.type))), x.type), when=fits(half(x.type), sext, x))


def _three_ways(compare: LaneOp, less: LaneOp) -> Rule:
    @rule(name=f"{compare}_is_a_difference_of_masks", on=vectors)
    def of_masks(x: Int, y: Int, to: AnyInt) -> Equation | None:
        return equal(compare(x, y, to), sext(less(x, y), to) - sext(less(y, x), to)) if to.bits > 1 else None

    return of_masks


THREE_WAY = [_three_ways(scmp, slt), _three_ways(ucmp, ult)]


@rule(types=INTEGERS[1:4], on=vectors)
def product_is_shifted_last(x: Int, y: Varying, c: Const) -> Equation:
    """The factor may then fit a narrower multiplier."""
    return equal((x << c) * y, x * y << c, when=fits(half(x.type), zext, x, y))


@rule(types=INTEGERS[1:4], on=vectors)
def low_half_is_masked_before_shifting(x: Int, c: Const, mask: Const) -> Equation:
    low = const(half(x.type).max_unsigned, x.type)
    return equal(x << c & mask, (x & low) << c, when=eq(mask, low << c))
