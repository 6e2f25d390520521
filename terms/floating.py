"""Float operations, each defined by simpler ones."""

import math

from .op import FLOAT_BINARY, FLOAT_COMPARISON, FLOAT_TERNARY, FLOAT_TO_INT, FLOAT_UNARY, composite
from .primitives import eq, feq, fle, flt, fptosi_sat, fptoui_sat, ftrunc, reinterpret, select
from .term import Operand, Term, const
from .types import Type


def bits_of(x: Term) -> Term:
    """Returns the same bits as integer lanes."""
    return x if x.type.is_int else reinterpret(x, x.type.with_bits(x.type.bits))


def with_type(bits: Term, type_: Type) -> Term:
    """Returns integer lanes as the same bits of another type. It undoes `bits_of`."""
    return bits if type_.is_int else reinterpret(bits, type_.element)


def without_round_trip(term: Term) -> Term:
    """A value that is reinterpreted and then reinterpreted back is itself. Any other term is left as it is."""
    if term.op is reinterpret and term.args[0].op is reinterpret and term.args[0].args[0].type is term.type:
        return term.args[0].args[0]
    return term


@composite(FLOAT_UNARY)
def fneg(x: Term) -> Term:
    return with_type(bits_of(x) ^ x.type.min_signed, x.type)


@composite(FLOAT_UNARY)
def fabs(x: Term) -> Term:
    return with_type(bits_of(x) & x.type.max_signed, x.type)


@composite(FLOAT_BINARY)
def copysign(x: Term, sign: Term) -> Term:
    return with_type(bits_of(x) & x.type.max_signed | bits_of(sign) & x.type.min_signed, x.type)


@composite(FLOAT_COMPARISON, commutative=True)
def unordered(a: Term, b: Term) -> Term:
    return ~(feq(a, a) & feq(b, b))


@composite(FLOAT_COMPARISON, commutative=True)
def fne(a: Term, b: Term) -> Term:
    """The result is true where either is a NaN, as `!=` is in C."""
    return ~feq(a, b)


def is_signalling(x: Term) -> Term:
    """Tests for a signalling NaN, in which the highest bit of the fraction is clear."""
    return unordered(x, x) & eq(bits_of(x) & 1 << x.type.precision - 2, 0)


def fgt(a: Operand, b: Operand) -> Term:
    return flt(b, a)


def fge(a: Operand, b: Operand) -> Term:
    return fle(b, a)


def _lesser(a: Term, b: Term) -> Term:
    """Equal numbers differ at most in the sign of zero, and -0 counts as the lesser."""
    return select(feq(a, b), with_type(bits_of(a) | bits_of(b), a.type), select(flt(a, b), a, b))


def _greater(a: Term, b: Term) -> Term:
    return select(feq(a, b), with_type(bits_of(a) & bits_of(b), a.type), select(flt(b, a), a, b))


def _skipping_nan(a: Term, b: Term, ordered: Term) -> Term:
    """Returns the other operand where one is a NaN, and `ordered` where neither is."""
    return select(unordered(a, a), select(unordered(b, b), math.nan, b), select(unordered(b, b), a, ordered))


@composite(FLOAT_BINARY, commutative=True)
def minimum(a: Term, b: Term) -> Term:
    return select(unordered(a, b), math.nan, _lesser(a, b))


@composite(FLOAT_BINARY, commutative=True)
def maximum(a: Term, b: Term) -> Term:
    return select(unordered(a, b), math.nan, _greater(a, b))


@composite(FLOAT_BINARY, commutative=True)
def minimumnum(a: Term, b: Term) -> Term:
    return _skipping_nan(a, b, _lesser(a, b))


@composite(FLOAT_BINARY, commutative=True)
def maximumnum(a: Term, b: Term) -> Term:
    return _skipping_nan(a, b, _greater(a, b))


@composite(FLOAT_BINARY, commutative=True)
def minnum(a: Term, b: Term) -> Term:
    """Acts as `minimumnum`, but the result is open between zeros of unlike sign, and on a signalling NaN."""
    return minimumnum(a, b)


@composite(FLOAT_BINARY, commutative=True)
def maxnum(a: Term, b: Term) -> Term:
    """Acts as `maximumnum`, but the result is open between zeros of unlike sign, and on a signalling NaN."""
    return maximumnum(a, b)


@composite(FLOAT_BINARY, commutative=True)
def min_of_numbers(a: Term, b: Term) -> Term:
    """The result is open where either is a NaN."""
    return minimum(a, b)


@composite(FLOAT_BINARY, commutative=True)
def max_of_numbers(a: Term, b: Term) -> Term:
    """The result is open where either is a NaN."""
    return maximum(a, b)


@composite(FLOAT_BINARY)
def either_min(a: Term, b: Term) -> Term:
    """The result is open where either is a NaN, and between zeros of unlike sign."""
    return select(flt(a, b), a, b)


@composite(FLOAT_BINARY)
def either_max(a: Term, b: Term) -> Term:
    """The result is open where either is a NaN, and between zeros of unlike sign."""
    return select(flt(b, a), a, b)


@composite(FLOAT_UNARY)
def round_(x: Term) -> Term:
    """Rounds to the nearest integer, with halves away from zero."""
    below_half = const(0.5 - 2.0 ** -(x.type.precision + 1), x.type)
    return ftrunc(x + copysign(below_half, x))


@composite(FLOAT_TO_INT)
def fptosi(x: Term, to: Type) -> Term:
    """The result is open where the truncated value does not fit."""
    return fptosi_sat(x, to)


@composite(FLOAT_TO_INT)
def fptoui(x: Term, to: Type) -> Term:
    """The result is open where the truncated value does not fit."""
    return fptoui_sat(x, to)


@composite(FLOAT_TERNARY, commutative=True)
def fmuladd(a: Term, b: Term, c: Term) -> Term:
    """Returns `a * b + c`, where the product may or may not be rounded."""
    return a * b + c
