"""Lane moves, reductions and bitcasts, by simpler ones."""

from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, Type, bitcast, concat, extract_element, high_half, insert_element, pair, sext, slt, trunc
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.term import CONST, constant_lanes, from_bits, node
from eqsel.terms.types import INTEGERS, i1, power_of_two_above
from eqsel.terms.vector import BITCAST, EXTRACT_ELEMENT, INSERT_ELEMENT, PERMUTE, REDUCE, REORDERABLE, SHUFFLE, SPLAT

from .. import samples
from ..analysis.lanes import assemble, bitcast_lanes, lanes_of, take
from ..language import computed
from ..matching import View

MOVES = (SHUFFLE, SPLAT, EXTRACT_ELEMENT, INSERT_ELEMENT, PERMUTE)
ASSOCIATIVE = (*REORDERABLE, t.minimum, t.maximum, t.minimumnum, t.maximumnum)


def moved_operands(term: Term) -> int:
    """How many of a lane move's operands hold lanes; the rest are indices."""
    return len(term.args) - (term.op in (EXTRACT_ELEMENT, INSERT_ELEMENT, PERMUTE))


def mask_widths(mask: Type) -> list[Type]:
    """The lanes that are worth spreading a mask to: bytes, and others that would not make it very long."""
    return [each for each in INTEGERS[:4] if each.bits == 8 or each.bits * mask.count <= 256]


def move_mask_at(term: Term, bits: int) -> Term:
    count, wide = moved_operands(term), term.type.with_bits(bits)
    args = (*(sext(arg, wide.element) for arg in term.args[:count]), *term.args[count:])
    return slt(node(term.op, wide, args, term.attrs), 0)


@computed(*MOVES, samples=samples.lane_moves(i1))
def move_mask_as_integers(term: Term, _: View) -> Iterator[Term]:
    if term.type.element is i1:
        longest = max((each.type for each in (term, *term.args)), key=lambda each: each.count)
        yield from (move_mask_at(term, wide.bits) for wide in mask_widths(longest))


@computed(*MOVES, samples=samples.lane_moves(t.f32))
def move_floats_as_bits(term: Term, _: View) -> Iterator[Term]:
    if term.type.is_float:
        yield with_type(
            node(term.op, term.type.with_bits(term.type.bits), tuple(map(bits_of, term.args)), term.attrs), term.type
        )


@computed(SHUFFLE, samples=samples.joined_scalars)
def insert_scalars(term: Term, _: View) -> Iterator[Term]:
    lanes, zero = lanes_of(term), (from_bits(0, term.type.element), 0)
    scalars = {
        place: source for place, (source, _) in enumerate(lanes) if source.op is not CONST and not source.type.lanes
    }
    if scalars and term.type.element is not i1:
        result = assemble([zero if place in scalars else lane for place, lane in enumerate(lanes)], term.type)
        for place, scalar in scalars.items():
            result = insert_element(result, scalar, place)
        yield result


@computed(SHUFFLE, samples=samples.lane_moves(t.i16))
def shuffle_halves_apart(term: Term, _: View) -> Iterator[Term]:
    """Each half of the result by itself."""
    lanes, middle = lanes_of(term), power_of_two_above(term.type.lanes) // 2
    if middle and term.type.size > 128:
        halves = [assemble(each, term.type.with_lanes(len(each))) for each in (lanes[:middle], lanes[middle:])]
        yield concat(*halves)


@computed(SHUFFLE, samples=samples.lane_moves(t.i16))
def shuffle_sources_apart(term: Term, _: View) -> Iterator[Term]:
    """Half of the sources with zeros between, and then the other half."""
    if len(term.args) > 1 and term.type.is_int and term.type.bits > 1:
        lanes, zero = lanes_of(term), (from_bits(0, term.type.element), 0)
        first = term.args[: len(term.args) // 2]
        sides = [[lane if (lane[0] in first) == side else zero for lane in lanes] for side in (True, False)]
        yield assemble(sides[0], term.type) | assemble(sides[1], term.type)


@computed(REDUCE, samples=samples.reductions)
def reduce_by_halving(term: Term, _: View) -> Iterator[Term]:
    vector, (by,) = term.args[0], term.attrs
    lanes = vector.type.lanes
    if by not in ASSOCIATIVE or vector.type.scalable:
        return
    if len(term.args) > 1:
        yield by(term.args[1], t.reduce(vector, by=by))
    elif lanes == 1:
        yield extract_element(vector, 0)
    elif lanes & lanes - 1:
        whole = power_of_two_above(lanes) // 2
        yield by(*[t.reduce(take(vector, places), by=by) for places in (range(whole), range(whole, lanes))])
    else:
        yield t.reduce(by(take(vector, range(lanes // 2)), take(vector, range(lanes // 2, lanes))), by=by)


@computed(BITCAST, samples=samples.bitcasts)
def bitcast_in_halves(term: Term, _: View) -> Iterator[Term]:
    (source,), to = term.args, term.type
    whole = power_of_two_above(to.size) // 2
    sizes = whole, to.size - whole
    if (
        to.scalable
        or whole < 8
        or any(whole % each.bits if each.lanes else each.bits != 2 * whole for each in (source.type, to))
    ):
        return
    middle, half = whole // source.type.bits, t.integer(min(whole, 128))
    if source.type.lanes:
        parts = take(source, range(middle)), take(source, range(middle, source.type.lanes))
    else:
        parts = trunc(source, half), high_half(source, half)
    if to.lanes:
        yield concat(*[bitcast(part, to.with_lanes(size // to.bits)) for part, size in zip(parts, sizes, strict=True)])
    else:
        yield pair(*[bitcast(part, half) for part in parts], to)


def _lookups(draw: samples.Draws) -> Term:
    table = draw.constant(t.i8.with_lanes(draw.one_of((16, 32))))
    return t.permute(table, t.var("i", t.i8.with_lanes(draw.one_of((8, 24, 32)))) & 31)


@computed(PERMUTE, samples=_lookups)
def permute_at_one_length(term: Term, _: View) -> Iterator[Term]:
    """The shorter of a constant table and its indices is filled out."""
    (table, indices), lanes = term.args, max(each.type.lanes for each in term.args)
    if table.op is CONST and not table.type.scalable and not term.type.scalable and table.type.lanes != term.type.lanes:
        entries = from_bits([*constant_lanes(table), *[0] * (lanes - table.type.lanes)], table.type.with_lanes(lanes))
        padded = take(indices, [place % term.type.lanes for place in range(lanes)])
        yield take(t.permute(entries, padded), range(term.type.lanes))


def _permutations(draw: samples.Draws) -> Term:
    type_ = draw.one_of((t.i16, t.i8, t.i32)).with_lanes(4)
    return t.permute(t.var("a", type_), t.var("i", type_) & draw.one_of((3, -1)))


@computed(PERMUTE, samples=_permutations)
def permute_bytes_within_range(term: Term, view: View) -> Iterator[Term]:
    (table, index), lanes, size = term.args, term.args[0].type.lanes, term.type.bits // 8
    if index.type is not table.type or term.type.scalable or not size or lanes.bit_count() > 1 or lanes * size > 128:
        return
    if view.facts(index).umax >= lanes:
        yield t.select(t.ult(index, lanes), t.permute(table, index & lanes - 1), 0)
    elif size > 1:
        firsts = take(bitcast_lanes(index << size.bit_length() - 1, 8), [at - at % size for at in range(lanes * size)])
        yield bitcast_lanes(
            t.permute(
                bitcast_lanes(table, 8), firsts + from_bits([*range(size)] * lanes, firsts.type) & lanes * size - 1
            ),
            8 * size,
        )
