"""The values that RISC-V gives to open results."""

from collections.abc import Callable
from functools import partial

from eqsel import terms as T
from eqsel.rules.legalise.regrouping import by_halves, unordered_product
from eqsel.rules.lower.bitwise import highest_place
from eqsel.terms import Term, Type, reduce
from eqsel.terms.flags import ctlz_of_nonzero, cttz_of_nonzero, fadd_in_any_order, fmul_in_any_order
from eqsel.terms.floating import either_max, either_min
from eqsel.terms.integers import resize
from eqsel.terms.meaning import definition
from eqsel.terms.predication import LANES_WITHIN, SPLICE_WITHIN
from eqsel.terms.term import Op
from eqsel.terms.types import MAX_VSCALE, WORDS
from eqsel.terms.vector import SHUFFLE

from .floats import SATURATING
from .registers import FLOATS, holds
from .shuffles import with_open_lanes_filled


def _amount(term: Term) -> Term:
    (amount,), bits = term.args, term.type.bits
    period = bits if term.type.lanes or bits >= 32 else 64
    return amount if bits < 8 or bits & bits - 1 else amount & period - 1


def _to_integer(term: Term) -> Term:
    """A vector conversion goes to half, the same or twice the width."""
    (x,), t = term.args, term.type
    saturating = T.fptosi_sat if term.op is T.fptosi else T.fptoui_sat
    widths = [each for each in (16, 32, 64) if each >= max(t.bits, x.type.bits // 2 if t.lanes else 32)]
    if not widths or x.type.element not in FLOATS:
        return saturating(x, t)
    return resize(SATURATING[saturating](x, t.with_bits(widths[0])), t)


def _unordered_sum(term: Term) -> Term:
    def is_held(t: Type) -> bool:
        return holds(t) and (t.scalable or t.lanes > 2)

    if is_held(term.args[0].type):
        return term
    return by_halves(term, is_held, lambda rest: reduce(rest, -0.0, by=fadd_in_any_order))


def _if_held(term: Term) -> Term:
    """Instructions do it as it stands, though not on a mask's lanes."""
    is_held = holds(term.type) and (term.type.bits > 1 or term.op is LANES_WITHIN)
    return term if is_held or (meaning := definition(term)) is None else meaning


UNDEFINED_BEHAVIOUR: dict[Op, Callable[[Term], Term]] = {
    T.shift_amount: _amount,
    T.fptosi: _to_integer,
    T.fptoui: _to_integer,
    SHUFFLE: with_open_lanes_filled,
    either_min: lambda term: T.minimumnum(*term.args),
    either_max: lambda term: T.maximumnum(*term.args),
    T.fmuladd: lambda term: T.fma(*term.args),
    LANES_WITHIN: _if_held,
    SPLICE_WITHIN: _if_held,
    fadd_in_any_order: _unordered_sum,
    fmul_in_any_order: partial(unordered_product, MAX_VSCALE),
}


def _count_of_nonzero(term: Term) -> Term:
    (x,), t = term.args, term.type
    if not t.lanes or t.element not in WORDS[:3]:
        return (T.ctlz if term.op is ctlz_of_nonzero else T.cttz)(x)
    return t.bits - 1 - highest_place(x) if term.op is ctlz_of_nonzero else highest_place(x & -x)


COUNTS_BY_EXPONENT: dict[Op, Callable[[Term], Term]] = dict.fromkeys(
    (ctlz_of_nonzero, cttz_of_nonzero), _count_of_nonzero
)
