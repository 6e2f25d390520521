"""Reductions by the two instructions that x86 has for a whole register."""

from eqsel.rules.analysis.lanes import bitcast_lanes
from eqsel.rules.prelude import *

from ..operations import ORDER_FLIPS, byte_distance


def _fills_xmm(type_: Type) -> bool:
    return type_.size == 128 and not type_.scalable


@rule(for_each=EXTREMES, name="reduce_{by}_by_least_word", types=(i8, i16), on=_fills_xmm, lanes=(8, 16))
def reduce_by_least_word(by: LaneOp, v: IntVector) -> Equation | None:
    if by is umin and v.type.bits == 16:
        return None
    flip = ORDER_FLIPS[by](v.type)
    flipped = v ^ flip if flip else v
    if v.type.bits == 8:
        flipped = bitcast_lanes(umin(flipped, bitcast_lanes(lshr(bitcast_lanes(flipped, 16), 8), 8)), 16)
    least = resize(reduce(flipped, by=umin), v.type.element)
    return equal(reduce(v, by=by), least ^ flip if flip else least)


@rule(types=[i8], on=lambda type_: type_ is i8.with_lanes(8), lanes=(8,))
def sum_bytes_by_distance(v: IntVector) -> Equation:
    return equal(reduce(v, by=add), trunc(extract_element(byte_distance(bitcast_lanes(v, 64), 0), 0), i8))
