"""Work that x86 has only at other lane widths."""

from eqsel.rules.analysis.lanes import bitcast_lanes
from eqsel.rules.prelude import *

from ..operations import fields


def has_pairs(type_: Type) -> bool:
    return fixed_vectors(type_) and type_.lanes % 2 == 0


def _in_double_lanes(op: LaneOp, x: Term, y: Term) -> tuple[Term, Term, int]:
    """Works on the low half of each lane and on the high half. The last result says which half holds the first.

    The work on the high halves leaves its result in the high half.
    """
    bits = x.type.bits // 2
    low = (1 << bits) - 1
    high = low << bits
    if op is mul:
        return x * y, lshr(x, bits) * (y & high), 0
    if op is shl:
        return x << (y & low), (x & high) << lshr(y, bits), 0
    if op is lshr:
        return lshr(x & low, y & low), lshr(x, lshr(y, bits)), 0
    if op is ashr:
        return x << bits >> (y & low), x >> lshr(y, bits), 1
    if op is umulh:
        return (x & low) * (y & low), lshr(x, bits) * lshr(y, bits), 1
    even, odd = map(mul, fields(x, bits, signed=True), fields(y, bits, signed=True))
    if op is smulh:
        return even, odd, 1
    rounding = 1 << bits - 2
    return lshr(even + rounding, bits - 1), odd + rounding << 1, 0


@rule(
    for_each=[*SHIFTS, mul, umulh, smulh, fixed_mul_round],
    name="{op}_by_even_and_odd_lanes",
    types=WORDS[:3],
    on=has_pairs,
    lanes=(2, 4),
)
def by_even_and_odd_lanes(op: LaneOp, v: IntVector, w: IntVector) -> Equation:
    """Each lane is worked on inside one that is twice as wide, so nothing has to be unpacked."""
    bits, lanes = v.type.bits, v.type.lanes
    even, odd, even_half = _in_double_lanes(op, bitcast_lanes(v, 2 * bits), bitcast_lanes(w, 2 * bits))
    mask = [lanes + lane if lane % 2 else lane + even_half for lane in range(lanes)]
    return equal(op(v, w), shuffle(bitcast_lanes(even, bits), bitcast_lanes(odd, bits), mask=mask))


@rule(for_each=EXTREMES, name="{extreme}_of_small_by_halves", types=[i64], on=fixed_vectors, lanes=(1, 2))
def extreme_of_small_by_halves(extreme: LaneOp, v: IntVector, w: IntVector) -> Equation:
    by_halves = UNSIGNED_FORMS.get(extreme, extreme)(bitcast_lanes(v, 32), bitcast_lanes(w, 32))
    return equal(extreme(v, w), bitcast_lanes(by_halves, 64), when=fits(i32, zext, v, w))
