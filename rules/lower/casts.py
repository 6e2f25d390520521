"""Changes of width and of type, a step at a time and by one another."""

from eqsel.terms.types import power_of_two_above

from ..analysis.lanes import bitcast_lanes, take
from ..prelude import *


@rule(on=lambda type_: vectors(type_) or type_ is i64)
def trunc_in_steps(x: Int, narrow: Narrower) -> Equation | None:
    return equal(trunc(x, narrow), trunc(trunc(x, half(x.type)), narrow)) if narrow is not half(x.type) else None


@rule(for_each=[truncate_ssat_s, truncate_usat_u, truncate_ssat_u], name="{op}_in_steps", on=vectors)
def narrow_in_steps(op: LaneOp, x: Int, narrow: Narrower) -> Equation | None:
    first = truncate_ssat_s if op is truncate_ssat_u else op
    return equal(op(x, narrow), op(first(x, half(x.type)), narrow)) if narrow is not half(x.type) else None


@rule(for_each=EXTENSIONS, name="{op}_in_steps", on=vectors)
def widen_in_steps(op: LaneOp, x: Int, wide: Wider) -> Equation | None:
    return equal(op(x, wide), op(op(x, half(wide)), wide)) if x.type is not half(wide) else None


@rule(for_each=[(truncate_ssat_u, zext), (truncate_ssat_s, sext)], name="lossless_trunc_by_{saturate}", on=vectors)
def lossless_trunc_by_saturation(saturate: LaneOp, extension: LaneOp, x: Int, narrow: Narrower) -> Equation:
    return equal(trunc(x, narrow), saturate(x, narrow), when=fits(narrow, extension, x))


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


@rule(types=INTEGERS[2:4])
def uitofp_of_non_negative(x: Int, to: AnyFloat) -> Equation:
    return equal(uitofp(x, to), sitofp(x, to), when=not_negative(x))


@rule(types=(f16, bf16))
def fpext_in_steps(x: Float) -> Equation:
    return equal(fpext(x, f64), fpext(fpext(x, f32), f64))


@rule(for_each=[(sitofp, sext), (uitofp, zext)], name="{convert}_from_wider", types=BITS[:4])
def conversion_from_wider(convert: LaneOp, extension: LaneOp, x: Bits, to: AnyFloat) -> Equation:
    return equal(convert(x, to), sitofp(extension(x, i32) if x.type.bits < 32 else doubled(x, extension), to))


@rule(for_each=[(fptosi_sat, truncate_ssat_s), (fptoui_sat, truncate_usat_u)], name="{convert}_by_32_bits")
def conversion_by_32_bits(convert: LaneOp, saturate: LaneOp, x: Float, to: AnyInt) -> Equation | None:
    return equal(convert(x, to), saturate(convert(x, i32), to)) if to.bits < 32 else None


@rule(types=BITS, on=lambda type_: not type_.scalable, lanes=(2, 3, 16))
def bitcast_in_halves(x: IntVector | Int, to: SameSize) -> Equation | None:
    """The low part has the largest power of two of bits. A scalar is cut only in its middle."""
    size = power_of_two_above(to.size) // 2
    can_be_cut = [size % type_.bits == 0 if type_.lanes else type_.bits == 2 * size for type_ in (x.type, to)]
    if to is x.type or size < 8 or not all(can_be_cut):
        return None
    if x.type.lanes:
        low, high = take(x, range(size // x.type.bits)), take(x, range(size // x.type.bits, x.type.lanes))
    else:
        low, high = trunc(x, half(x.type)), high_half(x, half(x.type))
    if to.lanes:
        return equal(bitcast(x, to), concat(bitcast_lanes(low, to.bits), bitcast_lanes(high, to.bits)))
    return equal(bitcast(x, to), pair(bitcast(low, half(to)), bitcast(high, half(to)), to))
