"""Counts of zeros as GPUs give them: all ones where there is no set bit to find."""

from collections.abc import Callable

from eqsel.rules.prelude import *
from eqsel.terms.flags import ctlz_of_nonzero, cttz_of_nonzero
from eqsel.terms.op import UNARY, composite

from ..expansion import high, joined, low


@composite(UNARY)
def leading_zeros(x: Term) -> Term:
    return select(eq(x, 0), -1, ctlz(x))


@composite(UNARY)
def trailing_zeros(x: Term) -> Term:
    return select(eq(x, 0), -1, cttz(x))


@composite(UNARY)
def leading_sign_copies(x: Term) -> Term:
    return leading_zeros(x ^ x >> x.type.bits - 1)


MARKED: dict[Op, LaneOp] = {ctlz: leading_zeros, cttz: trailing_zeros}


def _of_pair(count: LaneOp, x: Term) -> Term:
    near, far = (high(x), low(x)) if count is ctlz else (low(x), high(x))
    return umin(MARKED[count](near), MARKED[count](far) | 32)


_COUNTS = ((ctlz, leading_zeros), (cttz, trailing_zeros))


@rule(for_each=_COUNTS, name="{count}_by_{marked}", types=[i32])
def count_of_a_word(count: LaneOp, marked: LaneOp, x: Int) -> Equation:
    return equal(count(x), umin(marked(x), 32))


@rule(for_each=_COUNTS, name="{count}_by_{marked}_of_words", types=[i64])
def count_of_a_pair(count: LaneOp, marked: LaneOp, x: Int) -> Equation:
    return equal(count(x), joined(umin(_of_pair(count, x), 64), 0))


@rule(for_each=_COUNTS, name="{count}_or_ones_is_{marked}", types=[i32])
def count_or_ones(count: LaneOp, marked: LaneOp, x: Int) -> Equation:
    return equal(select(eq(x, 0), -1, count(x)), marked(x))


@rule(for_each=_COUNTS, name="ones_or_{count}_is_{marked}", types=[i32])
def ones_or_count(count: LaneOp, marked: LaneOp, x: Int) -> Equation:
    return equal(select(ne(x, 0), count(x), -1), marked(x))


@rule(types=[i32])
def zeros_after_the_sign_are_its_copies(x: Int) -> Equation:
    return equal(leading_zeros(x ^ x >> 31), leading_sign_copies(x))


def _of_nonzero(count: LaneOp) -> Callable[[Term], Term]:
    def commit(term: Term) -> Term:
        (x,), bits = term.args, term.type.bits
        if bits > 32:
            return joined(_of_pair(count, x), 0) if bits == 64 else count(x)
        word = resize(x, i32)
        return resize(MARKED[count](word << 32 - bits if count is ctlz and bits < 32 else word), x.type)

    return commit


UNDEFINED_BEHAVIOUR: dict[Op, Callable[[Term], Term]] = {
    ctlz_of_nonzero: _of_nonzero(ctlz),
    cttz_of_nonzero: _of_nonzero(cttz),
}
LOWERINGS = count_of_a_word + count_of_a_pair
RULES = count_or_ones + ones_or_count
