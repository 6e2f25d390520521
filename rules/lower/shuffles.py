"""Moves of lanes, by simpler ones."""

from collections.abc import Iterator

from eqsel.terms.types import power_of_two_above

from .. import samples
from ..analysis.lanes import assemble, bitcast_lanes, contiguous, lanes_of, moved_operands, take
from ..prelude import *
from .masks import mask_widths

MOVES = (SHUFFLE, SPLAT, EXTRACT_ELEMENT, INSERT_ELEMENT, PERMUTE)


def move_mask_at(term: Term, bits: int) -> Term:
    count, wide = moved_operands(term), term.type.with_bits(bits)
    args = (*(sext(arg, wide.element) for arg in term.args[:count]), *term.args[count:])
    return slt(node(term.op, wide, args, term.attrs), 0)


def join_masks_before_narrowing(term: Term, wide: int, narrow: int) -> Term:
    """Narrowing whole registers together takes fewer steps than narrowing each part of a mask alone."""
    return slt(trunc(move_mask_at(term, wide).args[0], integer(narrow)), 0)


@computed(*MOVES, samples=samples.lane_moves(i1))
def move_mask_as_integers(term: Term, _: View) -> Iterator[Term]:
    """`shuffle(on, mask) = slt(shuffle(sext(on), mask), 0)`, and the like for any move of lanes."""
    if term.type.element is i1:
        longest = max((part.type for part in (term, *term.args)), key=lambda each: each.count)
        yield from (move_mask_at(term, wide.bits) for wide in mask_widths(longest))


@computed(*MOVES, samples=samples.lane_moves(f32))
def move_floats_as_bits(term: Term, _: View) -> Iterator[Term]:
    """`shuffle(v, mask) = reinterpret(shuffle(reinterpret(v), mask))`, and the like for any move of lanes."""
    if term.type.is_float:
        yield with_type(
            node(term.op, term.type.with_bits(term.type.bits), tuple(map(bits_of, term.args)), term.attrs), term.type
        )


@computed(SHUFFLE, samples=samples.joined_scalars)
def insert_scalars(term: Term, _: View) -> Iterator[Term]:
    """`shuffle(v, x, mask) = insert_element(shuffle(v, mask), x, i)`, for each scalar among the sources."""
    lanes, zero = lanes_of(term), (from_bits(0, term.type.element), 0)
    scalars = {
        place: source for place, (source, _) in enumerate(lanes) if source.op is not CONST and not source.type.lanes
    }
    if scalars and term.type.element is not i1:
        result = assemble([zero if place in scalars else lane for place, lane in enumerate(lanes)], term.type)
        for place, scalar in scalars.items():
            result = insert_element(result, scalar, place)
        yield result


@computed(SHUFFLE, samples=samples.lane_moves(i16))
def shuffle_halves_apart(term: Term, _: View) -> Iterator[Term]:
    """`shuffle(v, mask) = concat(shuffle(v, low half of mask), shuffle(v, high half of mask))`."""
    lanes, middle = lanes_of(term), power_of_two_above(term.type.lanes) // 2
    if middle and term.type.size > 128:
        halves = [assemble(each, term.type.with_lanes(len(each))) for each in (lanes[:middle], lanes[middle:])]
        yield concat(*halves)


@computed(SHUFFLE, samples=samples.lane_moves(i16))
def shuffle_sources_apart(term: Term, _: View) -> Iterator[Term]:
    """`shuffle(v, w, mask) = shuffle(v, mask with zeros) | shuffle(w, mask with zeros)`."""
    if len(term.args) > 1 and term.type.is_int and term.type.bits > 1:
        lanes, zero = lanes_of(term), (from_bits(0, term.type.element), 0)
        first = term.args[: len(term.args) // 2]
        sides = [[lane if (lane[0] in first) == side else zero for lane in lanes] for side in (True, False)]
        yield assemble(sides[0], term.type) | assemble(sides[1], term.type)


@rule(types=(*BITS, *FLOATS), on=fixed_vectors, lanes=(2, 3))
def permute_at_one_length(table: ConstVector, indices: OtherIndices) -> Equation | None:
    """The shorter of the table and its indices is filled out."""
    size, count = table.type.lanes, indices.type.lanes
    if size == count or indices.type.scalable:
        return None
    places = range(max(size, count))
    entries = shuffle(table, mask=[place if place < size else ZERO_LANE for place in places])
    padded = take(indices, [place % count for place in places])
    return equal(permute(table, indices), take(permute(entries, padded), range(count)))


def _is_a_short_table(type_: Type) -> bool:
    return not type_.scalable and type_.lanes.bit_count() == 1 and type_.size <= 1024


@rule(on=_is_a_short_table, lanes=(1, 2, 4))
def permute_within_range(table: IntVector, index: IntVector) -> Equation:
    lanes = table.type.lanes
    return equal(permute(table, index), select(ult(index, lanes), permute(table, index & lanes - 1), 0))


def _long_permutes(draw: Draws) -> Term:
    table, indices = (var(name, i16.with_lanes(draw.one_of((16, 8, 24)))) for name in "ai")
    return permute(table, indices & draw.one_of((15, 63, -1)))


@computed(PERMUTE, samples=_long_permutes)
def permute_in_halves(term: Term, view: View) -> Iterator[Term]:
    """`permute(v, i) = concat(permute(v, each half of i))`, or `permute(low, i) | permute(high, i - lanes of low)`."""
    table, indices = term.args
    if table.type.scalable or indices.type.scalable or not table.type.is_int or table.type.bits < 8:
        return
    if term.type.size > 128:
        yield concat(*[permute(table, take(indices, half)) for half in contiguous(indices.type.lanes)])
    if table.type.size > 128 and table.type.lanes <= indices.type.max_unsigned:
        low, high = (take(table, half) for half in contiguous(table.type.lanes))
        middle = low.type.lanes
        yield permute(low, indices) | permute(high, indices - middle)
        if view.facts(indices).umax < table.type.lanes:
            yield select(eq(indices & middle, 0), *[permute(half, indices & middle - 1) for half in (low, high)])


@rule(types=HALVABLE, on=_is_a_short_table, lanes=(1, 2, 4))
def permute_by_bytes(table: IntVector, index: IntVector) -> Equation:
    size, total = table.type.bits // 8, table.type.size // 8
    firsts = take(bitcast_lanes(index << size.bit_length() - 1, 8), [place - place % size for place in range(total)])
    places = firsts + const([place % size for place in range(total)], firsts.type) & total - 1
    permuted = bitcast_lanes(permute(bitcast_lanes(table, 8), places), table.type.bits)
    return equal(permute(table, index), permuted, when=ult(index, table.type.lanes))


@rule(on=fixed_vectors)
def extract_at_a_clamped_index(v: Vector, index: VaryingIndex) -> Equation:
    """This is for a machine whose instruction needs the index to be in range."""
    inside = extract_element(v, umin(index, v.type.lanes - 1))
    return equal(extract_element(v, index), select(ult(index, v.type.lanes), inside, from_bits(0, inside.type)))
