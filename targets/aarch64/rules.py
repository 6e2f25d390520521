"""AArch64's own lowerings, and the values that it gives to open results."""

from collections.abc import Callable, Iterator

from eqsel import terms as T
from eqsel.rules import samples
from eqsel.rules.language import AnyInt, Equation, Float, Int, Rule, RuleSet, computed, equal, rule, vectors
from eqsel.rules.matching import View
from eqsel.terms import Term, ashr, f16, f32, f64, fptosi_sat, fptoui_sat, i8, i16, i32, lshr, shl, ule, umin
from eqsel.terms.fixed_point import uadd_halves
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.term import Op
from eqsel.terms.vector import REDUCE

from .conditions import FLOATS
from .operations import fmaxnm, fminnm, sshl, ushl
from .scalars import WORDS


def _by_low_byte(shift: Op, x: Term, amount: Term) -> Term:
    return ushl(x, amount) if shift is shl else (sshl if shift is ashr else ushl)(x, -amount)


def _neon_shift(shift: LaneOp) -> list[Rule]:
    @rule(name=f"{shift}_by_low_byte", types=WORDS, on=vectors)
    def bounded(x: Int, amount: Int) -> Equation:
        return equal(shift(x, amount), _by_low_byte(shift, x, amount), when=ule(amount, 127))

    @rule(name=f"{shift}_by_clamped_byte", types=WORDS, on=vectors)
    def clamped(x: Int, amount: Int) -> Equation:
        return equal(shift(x, amount), _by_low_byte(shift, x, umin(amount, x.type.bits)))

    return [bounded, clamped]


def _skipping_nans(op: LaneOp, instruction: LaneOp) -> Rule:
    @rule(name=f"{op}_after_quieting", types=FLOATS)
    def quieted(x: Float, y: Float) -> Equation:
        return equal(op(x, y), instruction(instruction(x, x), instruction(y, y)))

    return quieted


def _to_integer(convert: LaneOp, saturate: LaneOp) -> Rule:
    @rule(name=f"{convert}_at_one_width", types=FLOATS, on=vectors)
    def at_one_width(x: Float, to: AnyInt) -> Equation | None:
        if x.type.bits < to.bits <= 64:
            return equal(convert(x, to), convert(T.fpext(x, f32 if to is i32 else f64), to))
        own = T.integer(x.type.bits)
        return equal(convert(x, to), saturate(convert(x, own), to)) if 1 < to.bits < own.bits else None

    return at_one_width


def _bytes_to_halves(convert: LaneOp, extension: LaneOp) -> Rule:
    @rule(name=f"{convert}_of_bytes_by_halves", types=[i8], on=vectors)
    def through_halves(x: Int) -> Equation:
        return equal(convert(x, f16), convert(extension(x, i16), f16))

    return through_halves


def _counts(draw: samples.Draws) -> Term:
    return T.ctpop(T.var("x", draw.one_of(WORDS[1:]).with_lanes(draw.one_of((2, 1, 3)))))


@computed(T.ctpop, samples=_counts)
def count_ones_by_halves(term: Term, _: View) -> Iterator[Term]:
    t = term.type
    if t.lanes and t.element in WORDS[1:] and not t.scalable:
        halves = T.bitcast(term.args[0], T.vec(2 * t.lanes, T.integer(t.bits // 2)))
        yield uadd_halves(T.bitcast(T.ctpop(halves), t))


def _extremes(draw: samples.Draws) -> Term:
    vector = T.var("a", f16.with_lanes(3, draw.one_of((False, True))))
    return T.reduce(vector, draw.one_of((None, T.var("x", f16))), by=draw.one_of((T.minnum, T.maxnum)))


@computed(REDUCE, samples=_extremes)
def reduce_skipping_every_nan(term: Term, _: View) -> Iterator[Term]:
    if by := {T.minnum: T.minimumnum, T.maxnum: T.maximumnum}.get(term.attrs[0]):
        yield T.reduce(*term.args, by=by)


LOWERINGS = RuleSet.of(
    *(_neon_shift(shift) for shift in (shl, lshr, ashr)),
    *(_skipping_nans(T.minimumnum, fminnm), _skipping_nans(T.maximumnum, fmaxnm)),
    *(_to_integer(fptosi_sat, T.truncate_ssat_s), _to_integer(fptoui_sat, T.truncate_usat_u)),
    *(_bytes_to_halves(T.sitofp, T.sext), _bytes_to_halves(T.uitofp, T.zext)),
    *(count_ones_by_halves, reduce_skipping_every_nan),
)


# Open results


def _amount(term: Term) -> Term:
    """Scalar shifts wrap their amount, and SVE's do not."""
    (amount,), bits = term.args, term.type.bits
    return amount if term.type.lanes or bits < 8 or bits & bits - 1 else amount & max(bits, 32) - 1


def _shift(term: Term) -> Term:
    t = term.type
    return _by_low_byte(term.op, *term.args) if t.lanes > 1 and not t.scalable and t.element in WORDS else term


def _conversion(term: Term) -> Term:
    """At the width that an instruction converts to, and then cut down."""
    (x,), t = term.args, term.type
    natural = x.type.bits if t.lanes and not (t.scalable and x.type.bits == 64) else 32
    return resize((fptoui_sat if term.op is T.fptoui else fptosi_sat)(x, T.integer(max(t.bits, natural))), t)


def _in_hardware(op: LaneOp) -> Callable[[Term], Term]:
    def commit(term: Term) -> Term:
        assert isinstance(term.op, LaneOp)
        return op(*term.args) if term.type.element in FLOATS else term.op.define(term)

    return commit


COMMITMENTS: dict[Op, Callable[[Term], Term]] = {
    T.shift_amount: _amount,
    T.fptosi: _conversion,
    T.fptoui: _conversion,
    T.minnum: _in_hardware(fminnm),
    T.maxnum: _in_hardware(fmaxnm),
    T.fmuladd: _in_hardware(T.fma),
}
NEON_SHIFTS: dict[Op, Callable[[Term], Term]] = dict.fromkeys((shl, lshr, ashr), _shift)
