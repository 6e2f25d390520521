"""The same work on each byte or half of a word, put back side by side, is work on a vector."""

from collections.abc import Iterator, Sequence
from functools import reduce

from eqsel import terms as t
from eqsel.terms import Term, bitcast, from_bits, i16, i32, lshr, var
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.primitives import DIVISIONS
from eqsel.terms.term import CONST, node

from ..idioms.idiom import idiom
from ..matching import View
from ..samples import Draws
from .fields import Field, Tracer, sign_of

_DEEPEST = 8


def _joins(term: Term, view: View) -> bool:
    is_scalar_sum = term.op in (t.or_, t.add) and not term.type.lanes
    return is_scalar_sum and view.facts(term.args[0]).zeros | view.facts(term.args[1]).zeros == term.type.max_unsigned


def _parts(term: Term, view: View, depth: int = 0) -> list[Term]:
    is_open = depth < _DEEPEST and _joins(term, view)
    return [part for arg in term.args for part in _parts(arg, view, depth + 1)] if is_open else [term]


def _field(part: Term, bits: int, view: View) -> tuple[int, Term] | None:
    """The place that a part fills, and a term whose low bits fill it."""
    live, ones = ~view.facts(part).zeros & part.type.max_unsigned, (1 << bits) - 1
    place = (live.bit_length() - 1) // bits
    if not live or live & ~(ones << place * bits):
        return None
    if part.op is t.and_ and part.args[1].value == ones << place * bits:
        part = part.args[0]
    if place and (part.op is not t.shl or part.args[1].value != place * bits):
        return None
    part = part.args[0] if place else part
    while (part.op is t.and_ and part.args[1].value == ones) or (part.op is t.zext and part.args[0].type.bits >= bits):
        part = part.args[0]
    return place, part


def _read(lanes: Sequence[Term], bits: int, trace: Tracer) -> Term | None:
    """The vector, if each is its own field of one word."""
    type_, size, first = lanes[0].type, bits // 8, trace(lanes[0])[:1]
    if type_.bits < bits or not first[0] or first[0].source.type.bits != bits * len(lanes):
        return None
    fields = [[Field(first[0].source, lane * size + at) for at in range(size)] for lane in range(len(lanes))]
    for extension in (t.zext, t.sext):
        filled = [
            [*each, *[sign_of(each[-1]) if extension is t.sext else None] * 8][: type_.bits // 8] for each in fields
        ]
        if [list(trace(each)) for each in lanes] == filled:
            return resize(bitcast(first[0].source, type_.with_bits(bits).with_lanes(len(lanes))), type_, extension)
    return None


def _together(lanes: Sequence[Term], bits: int, trace: Tracer, depth: int = 0) -> Term | None:
    first, type_ = lanes[0], lanes[0].type.with_lanes(len(lanes))
    if depth > _DEEPEST or first.type.lanes or not first.type.is_int or len({each.type for each in lanes}) > 1:
        return None
    if all(each.op is CONST for each in lanes):
        return from_bits([each.attrs[0] for each in lanes], type_)
    if first.type.bits >= 8 and (vector := _read(lanes, bits, trace)) is not None:
        return vector
    if not isinstance(first.op, LaneOp) or first.op in DIVISIONS or len({each.op for each in lanes}) > 1:
        return None
    operands = []
    for column in zip(*(each.args for each in lanes), strict=True):
        if (operand := _together(column, bits, trace, depth + 1)) is None:
            return None
        operands.append(operand)
    return node(first.op, type_, tuple(operands))


def _packed_work(draw: Draws) -> Term:
    (type_, bits), op = draw.one_of(((i32, 8), (i16, 8), (i32, 16))), draw.one_of((t.add, t.sub, t.umax))
    ones, is_clamped = (1 << bits) - 1, draw.one_of((True, False))

    def field(at: int) -> Term:
        result = op(*[(lshr(var(name, type_), at) if at else var(name, type_)) & ones for name in "ab"])
        kept = t.umin(result, ones) if is_clamped else result & ones
        return kept << at if at else kept

    return reduce(t.or_, map(field, range(0, type_.bits, bits)))


@idiom(t.or_, t.add, samples=_packed_work, opens=_joins)
def fields_are_computed_as_lanes(root: Term, view: View) -> Iterator[Term]:
    parts = _parts(root, view)
    if len(parts) > 1 and (bits := root.type.bits // len(parts)) in (8, 16) and bits * len(parts) == root.type.bits:
        fields = dict(filter(None, (_field(each, bits, view) for each in parts)))
        lanes = [fields[place] for place in range(len(parts))] if len(fields) == len(parts) else []
        if lanes and (vector := _together(lanes, bits, Tracer(view))) is not None:
            yield bitcast(resize(vector, vector.type.with_bits(bits)), root.type)
