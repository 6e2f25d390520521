"""Masks to and from the bits of an integer, and their reductions."""

from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, Type, bitcast, const, eq, extract_element, i1, i8, ne, sext, slt, splat, var
from eqsel.terms.integers import resize
from eqsel.terms.types import INTEGERS, power_of_two_above
from eqsel.terms.vector import BITCAST, EXTRACT_ELEMENT, REDUCE

from ..analysis.lanes import take
from ..language import WORDS, computed
from ..matching import View
from ..samples import Draws
from .moves import mask_widths

ON_TRUTHS = {
    **dict.fromkeys((t.or_, t.umax, t.smin), t.or_),
    **dict.fromkeys((t.and_, t.umin, t.smax, t.mul), t.and_),
    **dict.fromkeys((t.xor, t.add), t.xor),
}


def _conversions(draw: Draws) -> Term:
    lanes = draw.one_of((8, 16, 32))
    types = i1.with_lanes(lanes), draw.one_of((t.integer(lanes), i8.with_lanes(lanes // 8)))
    source, to = draw.one_of((types, types[::-1]))
    return bitcast(var("x", source), to)


def _uses(draw: Draws) -> Term:
    mask = var("on", i1.with_lanes(draw.one_of((4, 8, 3, 16))))
    return draw.one_of((t.reduce(mask, by=draw.one_of(list(ON_TRUTHS))), extract_element(mask, 2)))


def _is_short_mask(type_: Type) -> bool:
    return type_.element is i1 and 1 < type_.lanes <= 64 and not type_.scalable


def padded(mask: Term) -> Term:
    """With off lanes added, up to the width of an integer."""
    lanes = mask.type.lanes
    missing = max(power_of_two_above(lanes), 8) - lanes
    return t.shuffle(mask, mask=[*range(lanes), *[t.ZERO_LANE] * missing]) if missing else mask


def mask_bits(mask: Term) -> Term:
    whole = padded(mask)
    return bitcast(whole, t.integer(whole.type.lanes))


def _weights(type_: Type) -> Term:
    return const([1 << lane % type_.bits for lane in range(type_.lanes)], type_)


@computed(BITCAST, samples=_conversions)
def mask_and_vector_by_integer(term: Term, _: View) -> Iterator[Term]:
    (source,), to = term.args, term.type
    if source.type.lanes and to.lanes and not to.scalable and 1 in (source.type.bits, to.bits):
        yield from (bitcast(bitcast(source, whole), to) for whole in INTEGERS if whole.bits == to.size)


@computed(BITCAST, samples=_conversions)
def mask_to_integer_by_weights(term: Term, _: View) -> Iterator[Term]:
    (mask,), to = term.args, term.type
    widths = mask_widths(mask.type) if _is_short_mask(mask.type) and to in WORDS else ()
    for wide in (each for each in widths if each.bits >= to.bits):
        spread = sext(mask, wide)
        yield resize(t.reduce(spread & _weights(spread.type), by=t.add), to)


@computed(BITCAST, samples=_conversions)
def integer_to_mask_by_weights(term: Term, _: View) -> Iterator[Term]:
    """Each lane gets a copy of the integer, or of the byte that holds its bit, and tests that bit."""
    (bits,), lanes = term.args, term.type.lanes
    if not _is_short_mask(term.type) or bits.type not in WORDS:
        return
    copies = [splat(resize(bits, wide), wide.with_lanes(lanes)) for wide in WORDS if lanes <= wide.bits <= 32]
    if lanes > 8:
        bytes_ = bitcast(splat(bits, bits.type.with_lanes(8)), i8.with_lanes(lanes))
        copies.append(take(bytes_, [lane // 16 * 16 + lane // 8 for lane in range(lanes)]))
    yield from (eq(each & _weights(each.type), _weights(each.type)) for each in copies)


@computed(REDUCE, EXTRACT_ELEMENT, samples=_uses)
def read_mask_as_integer(term: Term, _: View) -> Iterator[Term]:
    mask = term.args[0]
    if not _is_short_mask(mask.type):
        return
    bits = mask_bits(mask)
    if term.op is EXTRACT_ELEMENT:
        if (lane := term.args[1].value) is not None and lane < mask.type.lanes:
            yield ne(bits & 1 << lane, 0)
    elif len(term.args) == 1 and (by := ON_TRUTHS.get(term.attrs[0])):
        results = {t.or_: ne(bits, 0), t.and_: eq(bits, (1 << mask.type.lanes) - 1), t.xor: t.trunc(t.ctpop(bits), i1)}
        yield results[by]


@computed(REDUCE, samples=_uses)
def reduce_mask_as_integers(term: Term, _: View) -> Iterator[Term]:
    if term.type is i1 and len(term.args) == 1 and (by := ON_TRUTHS.get(term.attrs[0])):
        on_integers = {t.or_: t.umax, t.and_: t.umin, t.xor: t.add}[by]
        for wide in mask_widths(term.args[0].type):
            reduced = t.reduce(sext(term.args[0], wide), by=on_integers)
            yield t.trunc(reduced, i1) if by is t.xor else slt(reduced, 0)
