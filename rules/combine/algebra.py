"""Sums and products."""

from eqsel.terms import add, and_, mul, or_, smax, smin, sub, ult, umax, umin, xor
from eqsel.terms.op import LaneOp

from ..conditions import disjoint
from ..language import Bits, Const, Equation, Int, Rule, Varying, equal, rule


def _identity(op: LaneOp, neutral: int) -> Rule:
    @rule(name=f"{op.name.rstrip('_')}_identity")
    def identity(x: Bits) -> Equation:
        return equal(op(x, neutral), x)

    return identity


def _gather_constants(op: LaneOp) -> Rule:
    @rule(name=f"{op.name.rstrip('_')}_gathers_constants")
    def gather(x: Bits, c: Const, d: Const) -> Equation:
        return equal(op(op(x, c), d), op(x, op(c, d)))

    return gather


IDENTITIES = [_identity(*each) for each in ((add, 0), (sub, 0), (mul, 1), (or_, 0), (xor, 0), (and_, -1))]
CONSTANTS = [_gather_constants(op) for op in (add, mul, and_, or_, xor, smin, smax, umin, umax)]


@rule
def subtract_self(x: Bits) -> Equation:
    return equal(x - x, 0)


@rule
def subtract_constant(x: Int, c: Const) -> Equation:
    return equal(x - c, x + -c)


@rule
def add_negation(x: Int, y: Int) -> Equation:
    return equal(x + -y, x - y)


@rule
def subtract_negation(x: Int, y: Int) -> Equation:
    return equal(x - -y, x + y)


@rule
def negate_difference(x: Int, y: Int) -> Equation:
    return equal(-(x - y), y - x)


@rule
def subtract_what_was_added(x: Int, y: Int) -> Equation:
    return equal((x + y) - y, x)


@rule
def add_what_was_subtracted(x: Int, y: Int) -> Equation:
    return equal((x - y) + y, x)


@rule
def subtract_difference(x: Int, y: Int) -> Equation:
    return equal(x - (x - y), y)


@rule
def constant_added_last(x: Int, y: Varying, c: Const) -> Equation:
    return equal((x + c) + y, (x + y) + c)


@rule
def add_to_constant_minuend(x: Int, c: Const, d: Const) -> Equation:
    return equal((c - x) + d, (c + d) - x)


@rule
def subtract_sum_from_constant(x: Int, c: Const, d: Const) -> Equation:
    return equal(c - (x + d), (c - d) - x)


@rule
def complement_is_negation_less_one(x: Int, c: Const) -> Equation:
    return equal(~x + c, (c - 1) - x)


@rule
def subtract_without_borrow(x: Int, c: Const) -> Equation:
    return equal(c - x, x ^ c, when=disjoint(x, ~c))


@rule
def double(x: Int) -> Equation:
    return equal(x + x, x << 1)


@rule
def shift_of_product(x: Int, c: Const, d: Const) -> Equation:
    return equal(x * c << d, x * (c << d), when=ult(d, x.type.bits))


@rule
def product_of_shift(x: Int, c: Const, d: Const) -> Equation:
    return equal((x << d) * c, x * (c << d), when=ult(d, x.type.bits))


@rule
def sum_of_multiples(x: Int, c: Const, d: Const) -> Equation:
    return equal(x * c + x * d, x * (c + d))


@rule
def disjoint_or_is_add(x: Int, y: Int) -> Equation:
    return equal(x | y, x + y, when=disjoint(x, y))
