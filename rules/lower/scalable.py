"""Moves and reductions of scalable vectors, by halves and by simpler moves. They hold at every vector length."""

from collections.abc import Iterator
from functools import reduce as reduce_left

from eqsel import terms as t
from eqsel.terms import Term, Type, bitcast, concat, extract_element, i1, i64, insert_element, splat, ult, var
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.integers import resize
from eqsel.terms.term import node
from eqsel.terms.types import MAX_VSCALE
from eqsel.terms.vector import (
    BITCAST,
    EXTRACT_ELEMENT,
    EXTRACT_SUBVECTOR,
    INSERT_ELEMENT,
    INSERT_SUBVECTOR,
    INTERLEAVE,
    LANES_BELOW,
    PERMUTE,
    REDUCE,
    REVERSE,
    SPLICE,
    lanes_below,
)

from ..analysis.scalable import halves, length, middle, tidied
from ..language import computed
from ..matching import View
from ..samples import Draws
from .masks import ON_TRUTHS
from .moves import ASSOCIATIVE


def _scalable(draw: Draws, element: Type, name: str = "a") -> Term:
    return var(name, element.with_lanes(draw.one_of((2, 4, 3, 6, 1)), True))


def _reductions(draw: Draws) -> Term:
    by = draw.one_of((t.add, t.and_, t.smax, t.mul, t.umax, t.fadd))
    vector = _scalable(draw, t.f16 if by is t.fadd else draw.one_of((i1, t.i8)))
    return t.reduce(vector, draw.one_of((None, var("x", vector.type.element))), by=by)


def _single_lanes(draw: Draws) -> Term:
    a = _scalable(draw, draw.one_of((t.i8, t.f16)))
    index = draw.one_of((var("i", i64) & 15, t.const(0, i64), t.const(3, i64)))
    return draw.one_of((extract_element(a, index), insert_element(a, var("x", a.type.element), index)))


def _permutations(draw: Draws) -> Term:
    a = _scalable(draw, draw.one_of((t.i16, i1)))
    b, offset = var("b", a.type), draw.one_of(range(-a.type.lanes, a.type.lanes))
    permuted = t.permute(a, _scalable(draw, t.i32, "i") & 15)
    return draw.one_of((t.reverse(a), t.splice(a, b, offset=offset), permuted, t.interleave(a, b)))


def _fixed_parts(draw: Draws) -> Term:
    a, part = _scalable(draw, t.i8), var("b", t.vec(draw.one_of((2, 1)), t.i8))
    index = draw.one_of((0, 2, 4))
    return draw.one_of((t.extract_subvector(a, part.type, index=index), t.insert_subvector(a, part, index=index)))


def _bitcasts(draw: Draws) -> Term:
    a = _scalable(draw, t.i32)
    return bitcast(a, t.i8.with_lanes(4 * a.type.lanes, True))


def _prefixes(draw: Draws) -> Term:
    return lanes_below(var("n", i64) & draw.one_of((15, -1)), _scalable(draw, i1).type)


def _is_divisible(vector: Term) -> bool:
    return vector.type.scalable and vector.type.lanes > 1


def _cut(vector: Term) -> Term:
    """The number of lanes in the low half."""
    return length(middle(vector.type.lanes))


@computed(REDUCE, samples=_reductions)
def reduce_scalable_halves(term: Term, _: View) -> Iterator[Term]:
    (vector, *start), (by,) = term.args, term.attrs
    if vector.type.scalable and start and by in ASSOCIATIVE:
        yield by(start[0], t.reduce(vector, by=by))
    elif _is_divisible(vector):
        low, high = halves(vector)
        if by in ASSOCIATIVE and low.type is high.type:
            yield t.reduce(by(low, high), by=by)
        else:
            yield t.reduce(high, t.reduce(low, *start, by=by), by=by)


@computed(REDUCE, samples=_reductions)
def reduce_scalable_truths(term: Term, _: View) -> Iterator[Term]:
    (vector, *start), (by,) = term.args, term.attrs
    if vector.type.scalable and term.type is i1 and not start:
        if ON_TRUTHS.get(by, by) is not by:
            yield t.reduce(vector, by=ON_TRUTHS[by])
        elif by is t.and_:
            yield ~t.reduce(~vector, by=t.or_)


@computed(EXTRACT_ELEMENT, INSERT_ELEMENT, samples=_single_lanes)
def reach_lane_in_scalable_half(term: Term, view: View) -> Iterator[Term]:
    """An index into the low half wraps to one that is far past the end of the high half."""
    vector, index = term.args[0], term.args[-1]
    if not _is_divisible(vector):
        return
    (low, high), further = halves(vector), index - _cut(vector)
    is_low = view.facts(index).umax < low.type.lanes
    if term.op is INSERT_ELEMENT:
        x = term.args[1]
        yield concat(insert_element(low, x, index), high if is_low else insert_element(high, x, further))
    elif is_low:
        yield extract_element(low, index)
    else:
        yield with_type(bits_of(extract_element(low, index)) | bits_of(extract_element(high, further)), term.type)


@computed(REVERSE, samples=_permutations)
def reverse_scalable_halves(term: Term, _: View) -> Iterator[Term]:
    if _is_divisible(term):
        yield concat(*map(t.reverse, reversed(halves(term.args[0]))))


@computed(INTERLEAVE, samples=_permutations)
def interleave_scalable_halves(term: Term, _: View) -> Iterator[Term]:
    if _is_divisible(term.args[0]):
        yield concat(*halves(term))


@computed(SPLICE, samples=_permutations)
def splice_scalable_halves(term: Term, _: View) -> Iterator[Term]:
    (offset,), lanes = term.attrs, term.type.lanes
    if lanes % 2 == 0 and middle(lanes) == lanes // 2 >= abs(offset):
        parts = [*halves(term.args[0]), *halves(term.args[1])][offset < 0 :]
        yield concat(*[t.splice(parts[at], parts[at + 1], offset=offset) for at in (0, 1)])


@computed(SPLICE, samples=_permutations)
def splice_by_permutes(term: Term, _: View) -> Iterator[Term]:
    (a, b), (offset,), lanes = map(bits_of, term.args), term.attrs, term.type.lanes
    if abs(offset) <= lanes:
        steps = t.step_vector(term.type.with_bits(32)) + offset
        count = splat(resize(length(lanes), t.i32), steps.type)
        first, second = (steps + count, steps) if offset < 0 else (steps, steps - count)
        yield with_type(t.permute(a, first) | t.permute(b, second), term.type)


@computed(PERMUTE, samples=_permutations)
def permute_scalable_halves(term: Term, _: View) -> Iterator[Term]:
    vector, indices = term.args
    if _is_divisible(indices):
        yield concat(*[t.permute(vector, half) for half in halves(indices)])
    if _is_divisible(vector) and vector.type.lanes * MAX_VSCALE <= indices.type.max_unsigned:
        (low, high), cut = halves(bits_of(vector)), splat(resize(_cut(vector), indices.type), indices.type)
        yield with_type(t.permute(low, indices) | t.permute(high, indices - cut), term.type)


@computed(REVERSE, SPLICE, samples=_permutations)
def permute_mask_as_integers(term: Term, _: View) -> Iterator[Term]:
    for wide in (t.i8, t.i16, t.i32, i64) if term.type.element is i1 else ():
        spread = tuple(t.sext(arg, wide) for arg in term.args)
        yield t.slt(node(term.op, term.type.with_element(wide), spread, term.attrs), 0)


@computed(EXTRACT_SUBVECTOR, INSERT_SUBVECTOR, samples=_fixed_parts)
def fixed_part_of_scalable_vector(term: Term, _: View) -> Iterator[Term]:
    vector, (index,), extracts = term.args[0], term.attrs, term.op is EXTRACT_SUBVECTOR
    part = term.type if extracts else term.args[1].type
    if part.scalable or index < 0:
        return
    if _is_divisible(vector) and index + part.lanes <= middle(vector.type.lanes):
        low, high = halves(vector)
        yield term.with_args([low]) if extracts else concat(t.insert_subvector(low, term.args[1], index=index), high)
    if extracts and part.element is i1:
        for wide in (t.i8, t.i16, t.i32, i64):
            yield t.slt(t.extract_subvector(t.sext(vector, wide), part.with_element(wide), index=index), 0)
    if extracts and 0 < index <= 128 - part.lanes and part.bits > 1:
        for bits in (8, 16, 32, 64):
            places = t.step_vector(t.integer(bits).with_lanes(part.lanes, True)) + index
            yield t.extract_subvector(t.permute(vector, places), part, index=0)
    if extracts:
        yield concat(*[extract_element(vector, index + lane) for lane in range(part.lanes)])
    else:
        yield reduce_left(
            lambda whole, lane: insert_element(whole, extract_element(term.args[1], lane), index + lane),
            range(part.lanes),
            vector,
        )


@computed(BITCAST, samples=_bitcasts)
def bitcast_scalable_halves(term: Term, _: View) -> Iterator[Term]:
    parts = halves(term.args[0]) if _is_divisible(term.args[0]) else ()
    if parts and not any(part.type.size % term.type.bits for part in parts):
        types = [term.type.with_lanes(part.type.size // term.type.bits, True) for part in parts]
        yield tidied(concat(*map(bitcast, parts, types)))


@computed(LANES_BELOW, samples=_prefixes)
def prefix_in_halves(term: Term, _: View) -> Iterator[Term]:
    if _is_divisible(term):
        (count,), (low, high) = term.args, halves(term)
        yield concat(lanes_below(count, low.type), lanes_below(t.usub_sat(count, _cut(term)), high.type))


@computed(LANES_BELOW, samples=_prefixes)
def prefix_by_comparison(term: Term, _: View) -> Iterator[Term]:
    steps = t.step_vector(term.type.with_bits(64))
    yield ult(steps, splat(term.args[0], steps.type))
