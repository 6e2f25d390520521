"""Operations that only AArch64 has, which give the open results of others the values that its instructions do."""

import math
from itertools import chain

from eqsel.terms import Term, ashr, lshr, maximumnum, minimumnum, select, sext, slt, trunc
from eqsel.terms.floating import is_signalling
from eqsel.terms.op import BINARY, FLOAT_BINARY, LaneOp, Lanes, StructuralOp, composite
from eqsel.terms.primitives import shl
from eqsel.terms.term import Op, node
from eqsel.terms.types import i8
from eqsel.terms.vector import pick


def _either_way(x: Term, amount: Term, right: LaneOp) -> Term:
    distance = sext(trunc(amount, i8), x.type) if x.type.bits > 8 else amount
    return select(slt(distance, 0), right(x, -distance), x << distance)


@composite(BINARY)
def ushl(x: Term, amount: Term) -> Term:
    """This is a left shift by the amount's low byte, or a logical right shift if that byte is negative."""
    return _either_way(x, amount, lshr)


@composite(BINARY)
def sshl(x: Term, amount: Term) -> Term:
    """This is `ushl`, with an arithmetic right shift."""
    return _either_way(x, amount, ashr)


@composite(FLOAT_BINARY, commutative=True)
def fminnm(a: Term, b: Term) -> Term:
    """It skips a quiet NaN, but not a signalling one."""
    return select(is_signalling(a) | is_signalling(b), math.nan, minimumnum(a, b))


@composite(FLOAT_BINARY, commutative=True)
def fmaxnm(a: Term, b: Term) -> Term:
    return select(is_signalling(a) | is_signalling(b), math.nan, maximumnum(a, b))


def _pairwise(lanes: Lanes) -> Term:
    middle = len(lanes) // 2
    return _pairwise(lanes[:middle]) + _pairwise(lanes[middle:]) if middle else lanes[0]


PAIRWISE_SUM = StructuralOp("pairwise_sum", lambda _, args, __: [_pairwise(args[0])])


def pairwise_sum(vector: Term) -> Term:
    """Of floats: neighbours are added, then neighbouring sums, and so on."""
    return node(PAIRWISE_SUM, vector.type.element, (vector,))


LONG_LOOKUP = StructuralOp(
    "long_lookup", lambda _, args, __: [pick([*chain.from_iterable(args[:-1])], index) for index in args[-1]]
)


def long_lookup(*operands: Term) -> Term:
    """The last operand picks bytes from the others, laid end to end. An index past their end gives zero."""
    return node(LONG_LOOKUP, operands[-1].type, operands)


def by_low_byte(shift: Op, x: Term, amount: Term) -> Term:
    """This is a shift as NEON does it."""
    return ushl(x, amount) if shift is shl else (sshl if shift is ashr else ushl)(x, -amount)
