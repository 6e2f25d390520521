"""Changes of width, a step at a time and by one another."""

from eqsel.terms import (
    const,
    eq,
    f32,
    f64,
    fpext,
    fptosi_sat,
    fptoui_sat,
    i1,
    lshr,
    ne,
    select,
    sext,
    sitofp,
    slt,
    trunc,
    truncate_ssat_s,
    truncate_ssat_u,
    truncate_usat_u,
    uitofp,
    umin,
    zext,
)
from eqsel.terms.integers import doubled
from eqsel.terms.op import LaneOp
from eqsel.terms.types import INTEGERS, bf16, f16, i32

from ..conditions import fits, half, not_negative
from ..language import AnyFloat, AnyInt, Bits, Bool, Equation, Float, Int, Narrower, Rule, Wider, equal, rule, vectors


def _narrow_in_steps(op: LaneOp, first: LaneOp) -> Rule:
    @rule(name=f"{op}_in_steps", on=vectors)
    def in_steps(x: Int, narrow: Narrower) -> Equation | None:
        return equal(op(x, narrow), op(first(x, half(x.type)), narrow)) if narrow is not half(x.type) else None

    return in_steps


def _widen_in_steps(op: LaneOp) -> Rule:
    @rule(name=f"{op}_in_steps", on=vectors)
    def in_steps(x: Int, wide: Wider) -> Equation | None:
        return equal(op(x, wide), op(op(x, half(wide)), wide)) if x.type is not half(wide) else None

    return in_steps


def _trunc_by(saturate: LaneOp, extension: LaneOp) -> Rule:
    @rule(name=f"lossless_trunc_by_{saturate}", on=vectors)
    def lossless(x: Int, narrow: Narrower) -> Equation:
        return equal(trunc(x, narrow), saturate(x, narrow), when=fits(narrow, extension, x))

    return lossless


IN_STEPS = [
    *(_narrow_in_steps(op, op) for op in (trunc, truncate_ssat_s, truncate_usat_u)),
    _narrow_in_steps(truncate_ssat_u, truncate_ssat_s),
    *map(_widen_in_steps, (zext, sext)),
]
LOSSLESS = [_trunc_by(truncate_ssat_u, zext), _trunc_by(truncate_ssat_s, sext)]


@rule(on=vectors)
def trunc_by_masking(x: Int, narrow: Narrower) -> Equation:
    return equal(trunc(x, narrow), truncate_ssat_u(x & narrow.max_unsigned, narrow))


@rule(on=vectors)
def unsigned_saturation_by_signed(x: Int, narrow: Narrower) -> Equation:
    return equal(truncate_usat_u(x, narrow), truncate_ssat_u(umin(x, narrow.max_unsigned), narrow))


@rule
def low_bit_by_test(x: Int) -> Equation:
    return equal(trunc(x, i1), ne(x & 1, 0))


@rule(on=vectors)
def low_bit_by_sign(x: Int) -> Equation:
    return equal(trunc(x, i1), slt(x << x.type.bits - 1, 0))


@rule(on=vectors)
def low_bit_by_equality(x: Int) -> Equation:
    return equal(trunc(x, i1), eq(x & 1, 1))


@rule
def zext_of_truth_by_select(on: Bool, wide: Wider) -> Equation:
    return equal(zext(on, wide), select(on, const(1, wide), 0))


@rule(on=vectors)
def zext_of_truth_by_mask(on: Bool, wide: Wider) -> Equation:
    return equal(zext(on, wide), lshr(sext(on, wide), wide.bits - 1) if wide.bits > 8 else sext(on, wide) & 1)


@rule
def sext_of_truth_by_negation(on: Bool, wide: Wider) -> Equation:
    return equal(sext(on, wide), -zext(on, wide))


def _convert_wider(convert: LaneOp, extension: LaneOp) -> Rule:
    @rule(name=f"{convert}_from_wider", types=(i1, *INTEGERS[:3]))
    def from_wider(x: Bits, to: AnyFloat) -> Equation:
        return equal(convert(x, to), sitofp(extension(x, i32) if x.type.bits < 32 else doubled(x, extension), to))

    return from_wider


FROM_WIDER = [_convert_wider(sitofp, sext), _convert_wider(uitofp, zext)]


@rule(types=INTEGERS[2:4])
def uitofp_of_non_negative(x: Int, to: AnyFloat) -> Equation:
    return equal(uitofp(x, to), sitofp(x, to), when=not_negative(x))


@rule(types=(f16, bf16))
def fpext_in_steps(x: Float) -> Equation:
    return equal(fpext(x, f64), fpext(fpext(x, f32), f64))


def _saturate_twice(convert: LaneOp, saturate: LaneOp) -> Rule:
    @rule(name=f"{convert}_by_32_bits")
    def twice(x: Float, to: AnyInt) -> Equation | None:
        return equal(convert(x, to), saturate(convert(x, i32), to)) if to.bits < 32 else None

    return twice


SATURATE_TWICE = [_saturate_twice(fptosi_sat, truncate_ssat_s), _saturate_twice(fptoui_sat, truncate_usat_u)]
