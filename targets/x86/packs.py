"""Rules that lead to x86's packs and unpacks, which keep to 128-bit blocks."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules import samples
from eqsel.rules.analysis.lanes import assemble, bitcast_lanes, lanes_of, take
from eqsel.rules.language import computed
from eqsel.rules.matching import View
from eqsel.rules.samples import Draws
from eqsel.terms import Term, bitcast, from_bits, i8, i16, i32, sext, shuffle, var, zext
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST
from eqsel.terms.vector import SHUFFLE

from .casts import pack_order

_SATURATIONS = (T.truncate_ssat_s, T.truncate_ssat_u)
_NARROWINGS = (*_SATURATIONS, T.trunc)


@computed(SHUFFLE, samples=samples.joined_saturations)
def pack_then_permute(term: Term, view: View) -> Iterator[Term]:
    """Two narrowed halves are packed in one step, whatever order their lanes are wanted in."""
    narrowed = (any(each.op in _NARROWINGS for each in view.nodes(arg)) for arg in term.args)
    sizes = [arg.type.size for arg in term.args]
    if term.type.bits in (8, 16) and sizes in ([64] * 2, [128] * 2, [256] * 2) and all(narrowed):
        order = pack_order(term.type.with_lanes(2 * term.args[0].type.lanes))
        places = [order.index(index) if index >= 0 else index for index in term.attrs[0]]
        if places != list(range(len(order))):
            yield shuffle(shuffle(*term.args, mask=order), mask=places)


def _saturated_quarters(draw: Draws) -> Term:
    saturate, lanes = draw.one_of((T.truncate_ssat_u, T.truncate_ssat_s)), draw.one_of((4, 8))
    sources = [saturate(var(name, i32.with_lanes(lanes)), i8) for name in "abc"]
    sources.append(draw.one_of((draw.constant(sources[0].type), saturate(var("d", i32.with_lanes(lanes)), i8))))
    return shuffle(*sources, mask=[at % 4 * lanes + at // 4 for at in range(4 * lanes)])


@computed(SHUFFLE, samples=_saturated_quarters)
def pack_quarters_then_permute(term: Term, view: View) -> Iterator[Term]:
    """Three or four registers of doublewords, as for the channels of a pixel, are packed into one."""
    if term.type.bits != 8 or term.type.size not in (128, 256, 512):
        return
    count, lanes = term.type.lanes // 4, lanes_of(term, lambda each: each.type.lanes > term.type.lanes // 4)
    sources = list(dict.fromkeys(source for source, _ in lanes if source.op is not CONST))
    for saturate in _SATURATIONS if len(sources) in (3, 4) and {each.type.lanes for each in sources} == {count} else ():
        found = [
            [each.args[0] for each in view.nodes(source) if each.op is saturate and each.args[0].type.bits == 32]
            for source in sources
        ]
        if all(found):
            words = [T.truncate_ssat_s(each[-1], i16) for each in (*found, found[-1])]
            first = pack_order(i16.with_lanes(term.type.lanes // 2))
            halves = [saturate(shuffle(*words[at : at + 2], mask=first), i8) for at in (0, 2)]
            packed = shuffle(*halves, mask=pack_order(term.type))
            held = [(each // (2 * count)) * 2 * count + first[each % (2 * count)] for each in pack_order(term.type)]
            places = {x: sources.index(x) * count for x in sources}
            yield assemble(
                [(packed, held.index(places[x] + at)) if x in places else (x, at) for x, at in lanes], term.type
            )


def _interleavings(draw: Draws) -> Term:
    a, b = (var(name, i32.with_lanes(8)) for name in "ab")
    start = draw.one_of((0, 4))
    return shuffle(a, b, mask=[draw.one_of((0, 8)) + start + draw.one_of(range(4)) for _ in range(8)])


@computed(SHUFFLE, samples=_interleavings)
def mix_within_blocks_first(term: Term, _: View) -> Iterator[Term]:
    """Every block is mixed alike, so the shuffle that wants the other blocks can share the work."""
    lanes, (mask,) = term.type.lanes, term.attrs
    if (
        term.type.size != 256
        or term.type.bits < 8
        or [arg.type for arg in term.args] != [term.type] * 2
        or min(mask) < 0
    ):
        return
    half = lanes // 2
    if len(blocks := {index % lanes // half for index in mask}) == 1 and all(
        min(each) < lanes <= max(each) for each in (mask[:half], mask[half:])
    ):
        start = blocks.pop() * half
        mixed = [
            shuffle(*term.args, mask=[index - start + at for at in (0, half) for index in each])
            for each in (mask[:half], mask[half:])
        ]
        yield shuffle(*mixed, mask=[side + start + at for side in (0, lanes) for at in range(half)])


def _zips(draw: Draws) -> Term:
    return T.interleave(*[var(name, type_) for type_ in [draw.one_of((i8, i16)).with_lanes(4)] for name in "ab"])


@computed(SHUFFLE, samples=_zips)
def zip_by_extending(term: Term, _: View) -> Iterator[Term]:
    """It crosses blocks with two shuffles, where unpacking takes three."""
    if term.type.is_int and term.type.bits in (8, 16, 32) and len(term.args) == 2 and term.args[0].type.lanes:
        low, high = term.args
        if low.type is high.type and term is T.interleave(low, high):
            wide = low.type.with_bits(2 * low.type.bits)
            yield bitcast_lanes(zext(low, wide) | zext(high, wide) << low.type.bits, low.type.bits)


def _halvings(draw: Draws) -> Term:
    wide = draw.one_of((i16, i32))
    return draw.one_of(_NARROWINGS)(var("a", wide.with_lanes(256 // wide.bits)), wide.with_bits(wide.bits // 2))


@computed(*_NARROWINGS, samples=_halvings)
def narrow_by_packing_halves(term: Term, _: View) -> Iterator[Term]:
    (wide,), op, lanes = term.args, term.op, term.type.lanes
    if wide.type.size == 256 and wide.type.bits == 2 * term.type.bits <= 32 and isinstance(op, LaneOp):
        yield T.concat(*[op(take(wide, range(at, at + lanes // 2)), term.type.element) for at in (0, lanes // 2)])


@computed(zext, sext, samples=samples.extended_shuffles)
def extend_by_interleaving_zeros(term: Term, view: View) -> Iterator[Term]:
    """A signed lane goes to the top of the wide one, and is shifted down."""
    (narrow,), zero = term.args, from_bits(0, term.args[0].type.element)
    for picked in view.nodes(narrow) if narrow.type.lanes and narrow.type.bits > 1 else ():
        if picked.op is SHUFFLE and len(picked.args) == 1 and picked.args[0].type.lanes:
            padding = [(zero, 0)] * (term.type.bits // narrow.type.bits - 1)
            lanes = [
                each
                for lane in lanes_of(picked)
                for each in ((lane, *padding) if term.op is zext else (*padding, lane))
            ]
            wide = bitcast(assemble(lanes, narrow.type.with_lanes(len(lanes))), term.type)
            if term.op is zext or term.type.bits < 64:
                yield wide if term.op is zext else wide >> term.type.bits - narrow.type.bits
