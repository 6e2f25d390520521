"""Counts of zeros as GPUs give them: all ones where there is no set bit to find."""

from collections.abc import Callable

from eqsel import terms as t
from eqsel.terms import Term, ctlz, cttz, eq, i32, i64, select, umin
from eqsel.terms.flags import ctlz_of_nonzero, cttz_of_nonzero
from eqsel.terms.integers import resize
from eqsel.terms.op import UNARY, LaneOp, composite
from eqsel.terms.term import Op

from ..language import Equation, Int, Rule, equal, rule
from ..lower.halves import high, joined, low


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


def _lowerings(count: LaneOp) -> list[Rule]:
    marked = MARKED[count]

    @rule(name=f"{count}_by_{marked}", types=[i32])
    def of_word(x: Int) -> Equation:
        return equal(count(x), umin(marked(x), 32))

    @rule(name=f"{count}_by_{marked}_of_words", types=[i64])
    def of_pair(x: Int) -> Equation:
        return equal(count(x), joined(umin(_of_pair(count, x), 64), 0))

    return [of_word, of_pair]


def _rules(count: LaneOp) -> list[Rule]:
    marked = MARKED[count]

    @rule(name=f"{count}_or_ones_is_{marked}", types=[i32])
    def if_zero(x: Int) -> Equation:
        return equal(select(eq(x, 0), -1, count(x)), marked(x))

    @rule(name=f"ones_or_{count}_is_{marked}", types=[i32])
    def unless_zero(x: Int) -> Equation:
        return equal(select(t.ne(x, 0), count(x), -1), marked(x))

    return [if_zero, unless_zero]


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


LOWERINGS = (*_lowerings(ctlz), *_lowerings(cttz))
RULES = (*_rules(ctlz), *_rules(cttz))
COMMITMENTS: dict[Op, Callable[[Term], Term]] = {ctlz_of_nonzero: _of_nonzero(ctlz), cttz_of_nonzero: _of_nonzero(cttz)}
