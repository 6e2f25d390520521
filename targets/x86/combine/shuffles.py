"""Rules that lead to x86's packs and unpacks, which keep to 128-bit blocks, and to its broadcasts."""

from collections.abc import Iterator

from eqsel.rules import samples
from eqsel.rules.analysis.lanes import assemble, bitcast_lanes, contiguous, lanes_of, take
from eqsel.rules.prelude import *

from ..casts import pack_order

_SATURATIONS = (truncate_ssat_s, truncate_ssat_u)
_NARROWINGS = (*_SATURATIONS, trunc)


@computed(SHUFFLE, samples=samples.joined_saturations)
def pack_then_permute(term: Term, view: View) -> Iterator[Term]:
    """`shuffle(a, b, mask) = shuffle(shuffle(a, b, the order of a pack), the rest of mask)`, for narrowed a and b."""
    narrowed = (any(enode.op in _NARROWINGS for enode in view.nodes(arg)) for arg in term.args)
    sizes = [arg.type.size for arg in term.args]
    if term.type.bits in (8, 16) and sizes in ([64] * 2, [128] * 2, [256] * 2) and all(narrowed):
        order = pack_order(term.type.with_lanes(2 * term.args[0].type.lanes))
        places = [order.index(index) if index >= 0 else index for index in term.attrs[0]]
        if places != list(range(len(order))):
            yield shuffle(shuffle(*term.args, mask=order), mask=places)


def _saturated_quarters(draw: Draws) -> Term:
    saturate, lanes = draw.one_of((truncate_ssat_u, truncate_ssat_s)), draw.one_of((4, 8))
    sources = [saturate(var(name, i32.with_lanes(lanes)), i8) for name in "abc"]
    sources.append(draw.one_of((draw.constant(sources[0].type), saturate(var("d", i32.with_lanes(lanes)), i8))))
    return shuffle(*sources, mask=[at % 4 * lanes + at // 4 for at in range(4 * lanes)])


def _before_saturation(narrow: Term, saturate: LaneOp, view: View) -> list[Term]:
    """Lists the 32-bit vectors that saturate to this one. A truncation that loses nothing saturates too."""
    least, most = (-128, 127) if saturate is truncate_ssat_s else (0, 255)
    found = []
    for enode in view.nodes(narrow):
        if enode.op in (saturate, trunc) and (wide := enode.args[0]).type.bits == 32:
            facts = view.facts(wide)
            if enode.op is saturate or least <= facts.smin <= facts.smax <= most:
                found.append(wide)
    return found


@computed(SHUFFLE, samples=_saturated_quarters)
def pack_quarters_then_permute(term: Term, view: View) -> Iterator[Term]:
    """`shuffle(a, b, c, d, mask) = shuffle(pack(pack(a, b), pack(c, d)), the rest of mask)`.

    There are three or four sources, each saturated from 32 bits to 8, as the channels of a pixel are.
    """
    if term.type.bits != 8 or term.type.size not in (128, 256, 512):
        return
    count = term.type.lanes // 4
    lanes = lanes_of(term, lambda source: source.type.lanes > count)
    sources = list(dict.fromkeys(source for source, _ in lanes if source.op is not CONST))
    if len(sources) not in (3, 4) or any(source.type.lanes != count for source in sources):
        return
    for saturate in _SATURATIONS:
        found = [_before_saturation(source, saturate, view) for source in sources]
        if all(found):
            words = [truncate_ssat_s(wide[-1], i16) for wide in (*found, found[-1])]
            first = pack_order(i16.with_lanes(2 * count))
            halves = [saturate(shuffle(*words[at : at + 2], mask=first), i8) for at in (0, 2)]
            packed = shuffle(*halves, mask=pack_order(term.type))
            held = [at - at % (2 * count) + first[at % (2 * count)] for at in pack_order(term.type)]
            starts = {source: place * count for place, source in enumerate(sources)}
            moved = [(packed, held.index(starts[x] + at)) if x in starts else (x, at) for x, at in lanes]
            yield assemble(moved, term.type)


def _interleavings(draw: Draws) -> Term:
    a, b = (var(name, i32.with_lanes(8)) for name in "ab")
    start = draw.one_of((0, 4))
    return shuffle(a, b, mask=[draw.one_of((0, 8)) + start + draw.one_of(range(4)) for _ in range(8)])


@computed(SHUFFLE, samples=_interleavings)
def mix_within_blocks_first(term: Term, _: View) -> Iterator[Term]:
    """`shuffle(v, w, mask) = one block each of shuffle(v, w, p) and shuffle(v, w, q)`, where p and q stay in blocks.

    Every block is mixed alike, so the shuffle that wants the other blocks can share the work.
    """
    type_, (mask,) = term.type, term.attrs
    if type_.size != 256 or type_.bits < 8 or [arg.type for arg in term.args] != [type_] * 2 or min(mask) < 0:
        return
    lanes, block = type_.lanes, type_.lanes // 2
    parts, blocks = (mask[:block], mask[block:]), {index % lanes // block for index in mask}
    if len(blocks) == 1 and all(min(part) < lanes <= max(part) for part in parts):
        start = blocks.pop() * block
        masks = [[index - start + at for at in (0, block) for index in part] for part in parts]
        mixed = [shuffle(*term.args, mask=within_blocks) for within_blocks in masks]
        yield shuffle(*mixed, mask=[side + start + at for side in (0, lanes) for at in range(block)])


@rule(types=WORDS[:3], on=fixed_vectors)
def zip_by_extending(v: IntVector, w: IntVector) -> Equation:
    """This crosses blocks with two shuffles, where unpacking takes three."""
    wide = integer(2 * v.type.bits)
    return equal(interleave(v, w), bitcast_lanes(zext(v, wide) | zext(w, wide) << v.type.bits, v.type.bits))


def _fills_ymm(type_: Type) -> bool:
    return type_.size == 256 and not type_.scalable


@rule(for_each=_NARROWINGS, name="{op}_by_packing_halves", types=(i16, i32), on=_fills_ymm, lanes=(8, 16))
def narrow_by_packing_halves(op: LaneOp, v: IntVector) -> Equation:
    narrow = half(v.type).element
    return equal(op(v, narrow), concat(*[op(take(v, part), narrow) for part in contiguous(v.type.lanes)]))


@rule(for_each=EXTENSIONS, name="{extension}_by_interleaving_zeros", types=WORDS[:3], on=fixed_vectors, lanes=(2, 3))
def extend_by_interleaving_zeros(extension: LaneOp, v: IntVector, mask: Mask, wide: Wider) -> Equation | None:
    """A signed lane goes to the top of the wide one, and is shifted down."""
    if wide.bits > (64 if extension is zext else 32):
        return None
    ratio, count = wide.bits // v.type.bits, mask.type.lanes
    place = 0 if extension is zext else ratio - 1
    spacing = [at // ratio if at % ratio == place else count for at in range(ratio * count)]
    spaced = shuffle(mask, const(v.type.lanes, mask.type), mask=spacing)
    padded = bitcast_lanes(shuffle(v, const(0, v.type), mask=spaced), wide.bits)
    return equal(extension(shuffle(v, mask=mask), wide), padded >> wide.bits - v.type.bits if place else padded)


@rule(types=[i8], on=lambda type_: type_ is i8.with_lanes(16), lanes=(16,))
def bytes_are_shuffled_once_extended(v: IntVector, mask: Mask) -> Equation | None:
    """A pixel and the copies of its alpha then cross the blocks only once."""
    if mask.type.lanes != v.type.lanes:
        return None
    stays_in_its_half = ult(mask ^ step_vector(mask.type), v.type.lanes // 2)
    return equal(zext(shuffle(v, mask=mask), i16), shuffle(zext(v, i16), mask=mask), when=stays_in_its_half)


def _loaded_lanes(draw: Draws) -> Term:
    loads = [load(memory, var(name, i64), i32) for name in "pq"]
    sources = [*loads, var("a", i32.with_lanes(4))]
    return shuffle(*sources, mask=draw.mask(4, sources))


@computed(SHUFFLE, samples=_loaded_lanes)
def loaded_lanes_are_broadcast_and_blended(term: Term, view: View) -> Iterator[Term]:
    """`shuffle(load(p), v, mask) = shuffle(splat(load(p)), v, a blend)`, as neither step takes the shuffle port."""

    def is_loaded(source: Term) -> bool:
        return not source.type.lanes and any(enode.op is LOAD for enode in view.nodes(source))

    if term.type.bits in (32, 64) and 1 < len(term.args) <= 4 and (loads := {*filter(is_loaded, term.args)}):
        lanes = enumerate(lanes_of(term))
        yield assemble([(splat(lane[0], term.type), at) if lane[0] in loads else lane for at, lane in lanes], term.type)


@rule(types=WORDS[2:], on=scalars)
def field_of_a_scalar_is_broadcast(x: Int, to: SameSize, mask: Mask) -> Equation | None:
    """AVX-512 broadcasts straight from a general register."""
    if not to.lanes or to.bits < 8 or not to.is_int:
        return None
    least, most = (reduce(mask, by=extreme) for extreme in (smin, smax))
    field = trunc(lshr(x, resize(least, x.type) * to.bits), to.element)
    is_one_lane = eq(least, most) & ult(least, to.lanes)
    return equal(shuffle(bitcast(x, to), mask=mask), splat(field, to.with_lanes(mask.type.lanes)), when=is_one_lane)


@rule(for_each=[add, *LOGIC, *SHIFTS], name="{op}_is_done_after_its_splat", types=WORDS, lanes=(1, 2))
def work_is_done_after_its_splat(op: LaneOp, x: Varying, c: Const, vector: VectorType) -> Equation:
    """Values that come from one scalar then share its broadcast, which takes the shuffle port twice."""
    return equal(splat(op(x, c), vector), op(splat(x, vector), splat(c, vector)))


LATE = RuleSet.of(
    *(mix_within_blocks_first, zip_by_extending, pack_quarters_then_permute, pack_then_permute),
    *(narrow_by_packing_halves, extend_by_interleaving_zeros, bytes_are_shuffled_once_extended),
    work_is_done_after_its_splat,
)
