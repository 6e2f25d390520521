"""PTX's own lowerings, and the values that it gives to open results."""

from collections.abc import Callable

from eqsel.rules.language import AnyInt, Equation, Float, Rule, RuleSet, equal, rule
from eqsel.terms import (
    Term,
    fma,
    fmuladd,
    fptosi,
    fptosi_sat,
    fptoui,
    fptoui_sat,
    i32,
    select,
    shift_amount,
    trunc,
    unordered,
    zext,
)
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.term import Op

from .floats import MARKING_NAN, converted


def _zero_for_nan(saturating: LaneOp) -> Rule:
    @rule(name=f"{saturating}_by_cvt")
    def by_cvt(x: Float, to: AnyInt) -> Equation | None:
        marked = select(unordered(x, x), 0, MARKING_NAN[saturating](x, to))
        return equal(saturating(x, to), marked) if 16 <= to.bits <= 64 else None

    return by_cvt


LOWERINGS = RuleSet.of(list(map(_zero_for_nan, MARKING_NAN)))


def _amount(term: Term) -> Term:
    (amount,), bits = term.args, term.type.bits
    return zext(trunc(amount, i32), term.type) if bits == 64 else amount & 127 if bits == 128 else amount


def _to_integer(term: Term) -> Term:
    wide = term.type.with_bits(next(bits for bits in (16, 32, 64, 128) if bits >= term.type.bits))
    return resize(converted(fptosi_sat if term.op is fptosi else fptoui_sat, term.args[0], wide), term.type)


COMMITMENTS: dict[Op, Callable[[Term], Term]] = {
    shift_amount: _amount,
    fptosi: _to_integer,
    fptoui: _to_integer,
    fmuladd: lambda term: fma(*term.args),
}
