"""The values that AArch64 gives to open results."""

from collections.abc import Callable
from functools import partial

from eqsel import terms as T
from eqsel.rules.analysis.lanes import contiguous, take
from eqsel.rules.legalise.regrouping import by_halves, unordered_product
from eqsel.terms import Term, Type, ashr, fptosi_sat, fptoui_sat, lshr, shl
from eqsel.terms.flags import fadd_in_any_order, fmul_in_any_order
from eqsel.terms.floating import either_max, either_min
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.term import Op
from eqsel.terms.types import WORDS
from eqsel.terms.vector import REDUCE, SHUFFLE, SPLAT

from .conditions import FLOATS
from .operations import by_low_byte, fmaxnm, fminnm, pairwise_sum
from .permutations import settled
from .registers import LONGEST
from .specials import neon_instruction


def _amount(term: Term) -> Term:
    """Scalar shifts wrap their amount, and SVE's do not."""
    (amount,), bits = term.args, term.type.bits
    return amount if term.type.lanes or bits < 8 or bits & bits - 1 else amount & max(bits, 32) - 1


def _shift(term: Term) -> Term:
    t, (x, amount) = term.type, term.args
    if x.op in (T.zext, T.sext) and amount.op is SPLAT and t.element in WORDS:
        # The rules for plain shifts can then do this one in the narrow lanes.
        return term.with_args([x, amount.with_args([amount.args[0] & t.bits - 1])])
    return by_low_byte(term.op, *term.args) if t.lanes > 1 and not t.scalable and t.element in WORDS else term


def _conversion(term: Term) -> Term:
    """Converts at the width that an instruction converts to, and then cut down."""
    (x,), t = term.args, term.type
    natural = x.type.bits if t.lanes and not (t.scalable and x.type.bits == 64) else 32
    return resize((fptoui_sat if term.op is T.fptoui else fptosi_sat)(x, T.integer(max(t.bits, natural))), t)


def _in_hardware(op: LaneOp) -> Callable[[Term], Term]:
    def commit(term: Term) -> Term:
        assert isinstance(term.op, LaneOp)
        return op(*term.args) if term.type.element in FLOATS else term.op.define(term)

    return commit


def _extreme_of_lanes(term: Term) -> Term:
    """The result is open on a signalling NaN, so whole registers are compared without quieting their lanes first."""
    (by,), (vector, *start) = term.attrs, term.args
    t, step = vector.type, fminnm if by is T.minnum else fmaxnm
    if start or t.scalable or t.element not in (T.f32, T.f64) or t.size < 128 or t.lanes.bit_count() > 1:
        return term
    while vector.type.size > 128:
        vector = step(*[take(vector, half) for half in contiguous(vector.type.lanes)])
    if t.element is T.f32:
        return neon_instruction(vector, name=f"{step.name}v")
    return step(T.extract_element(vector, 0), T.extract_element(vector, 1))


def _sums_by_pairs(t: Type) -> bool:
    return t.element in FLOATS and (t.size == 128 or (t.lanes in (2, 4) and t.size < 128 and not t.scalable))


UNDEFINED_BEHAVIOUR: dict[Op, Callable[[Term], Term]] = {
    SHUFFLE: settled,
    REDUCE: _extreme_of_lanes,
    fadd_in_any_order: lambda term: by_halves(term, _sums_by_pairs, pairwise_sum),
    fmul_in_any_order: partial(unordered_product, LONGEST),
    T.shift_amount: _amount,
    T.fptosi: _conversion,
    T.fptoui: _conversion,
    T.minnum: _in_hardware(fminnm),
    T.maxnum: _in_hardware(fmaxnm),
    either_min: _in_hardware(T.minimum),
    either_max: _in_hardware(T.maximum),
    T.fmuladd: _in_hardware(T.fma),
}
NEON_SHIFTS: dict[Op, Callable[[Term], Term]] = dict.fromkeys((shl, lshr, ashr), _shift)
