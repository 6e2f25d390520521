"""Counts and reversals of bits, by tables of nibbles."""

from collections.abc import Iterator

from eqsel.rules.analysis.lanes import bitcast_lanes, contiguous, take
from eqsel.rules.prelude import *

from ..operations import AFFINE_MAP, affine_map, block_lookup, by_nibble, byte_distance, byte_dot_sat, word_dot

_of_bytes = rule(types=[i8], on=fixed_vectors, lanes=(1, 2, 17))
_of_wider_lanes = rule(types=WORDS[1:], on=fixed_vectors, lanes=(1, 2))


@rule(types=[i8], on=lambda type_: type_ is i8.with_lanes(16), lanes=(16,))
def small_table_is_in_every_block(table: ConstVector, indices: OtherVector) -> Equation | None:
    if indices.type.element is not i8:
        return None
    looked_up = by_nibble(lambda nibbles: permute(table, nibbles), indices)
    return equal(permute(table, indices), looked_up, when=ult(indices, 16))


@rule(types=[i8], on=fixed_vectors, lanes=(32,))
def look_up_halves_apart(table: IntVector, indices: IntVector) -> Equation | None:
    if table.type.lanes % 32 or table.type.lanes.bit_count() > 1:
        return None
    halves = [block_lookup(take(table, half), take(indices, half)) for half in contiguous(table.type.lanes)]
    return equal(block_lookup(table, indices), concat(*halves))


def _affine_maps(draw: Draws) -> Term:
    return affine_map(var("x", i8.with_lanes(24)), images=(1, 3, 9, 0, 128, 77, 2, 255), offset=draw.one_of((0, 99)))


@computed(AFFINE_MAP, samples=_affine_maps)
def map_halves_apart(term: Term, _: View) -> Iterator[Term]:
    """`affine_map(concat(a, b)) = concat(affine_map(a), affine_map(b))`."""
    if term.type.lanes > 16:
        halves = [take(term.args[0], half) for half in contiguous(term.type.lanes)]
        yield concat(*[node(AFFINE_MAP, each.type, (each,), term.attrs) for each in halves])


@_of_bytes
def ctpop_by_nibble_tables(v: IntVector) -> Equation:
    return equal(ctpop(v), by_nibble(ctpop, v & 15) + by_nibble(ctpop, lshr(v, 4)))


@_of_bytes
def ctlz_by_nibble_tables(v: IntVector) -> Equation:
    """A byte whose top bit is set looks up zero, which is its count."""
    return equal(ctlz(v), umin(by_nibble(ctlz, v), by_nibble(lambda nibble: ctlz(nibble << 4), lshr(v, 4))))


@_of_bytes
def cttz_by_nibble_tables(v: IntVector) -> Equation:
    return equal(cttz(v), umin(by_nibble(cttz, v & 15), by_nibble(lambda nibble: cttz(nibble << 4), lshr(v, 4))))


@_of_bytes
def bitreverse_by_nibble_tables(v: IntVector) -> Equation:
    of_high = by_nibble(lambda nibble: bitreverse(nibble << 4), lshr(v, 4))
    return equal(bitreverse(v), by_nibble(bitreverse, v & 15) | of_high)


@_of_wider_lanes
def ctlz_by_half_lanes(v: IntVector) -> Equation:
    bits = v.type.bits
    halves = bitcast_lanes(v, bits // 2)
    counts, is_empty = bitcast_lanes(ctlz(halves), bits), bitcast_lanes(sext(eq(halves, 0), halves.type), bits)
    return equal(ctlz(v), lshr(counts, bits // 2) + (counts & lshr(is_empty, bits // 2)))


@_of_wider_lanes(lanes=(1,))
def ctpop_by_summing_bytes(v: IntVector) -> Equation:
    counts = ctpop(bitcast_lanes(v, 8))
    if v.type.bits == 64:
        return equal(ctpop(v), byte_distance(bitcast_lanes(counts, 64), 0))
    pairs = byte_dot_sat(bitcast_lanes(counts, 16), 0x0101)
    return equal(ctpop(v), pairs if v.type.bits == 16 else word_dot(bitcast_lanes(pairs, 32), 0x1_0001))


@_of_wider_lanes(for_each=[bswap, bitreverse], name="{op}_by_shuffling_bytes")
def reversal_by_shuffling_bytes(op: LaneOp, v: IntVector) -> Equation:
    as_bytes = bitcast_lanes(v, 8)
    swapped = shuffle(as_bytes, mask=[place ^ v.type.bits // 8 - 1 for place in range(as_bytes.type.lanes)])
    return equal(op(v), bitcast_lanes(swapped if op is bswap else bitreverse(swapped), v.type.bits))
