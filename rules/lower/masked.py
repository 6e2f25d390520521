"""Masked accesses, gathers and scatters by simpler ones. Where none of these helps, they go lane by lane."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from eqsel import terms as t
from eqsel.terms import Term, concat, mem, var
from eqsel.terms.access import (
    COMPRESS_STORE,
    EXPAND_LOAD,
    GATHER,
    LOAD,
    MASKED_LOAD,
    MASKED_STORE,
    SCATTER,
    STORE,
    accessed_type,
    advance,
    alignment_at,
)
from eqsel.terms.converting import INDEXED_GATHER, INDEXED_SCATTER, Access
from eqsel.terms.integers import resize
from eqsel.terms.meaning import lanes_from
from eqsel.terms.term import CONST, constant_lanes, node
from eqsel.terms.types import power_of_two_above

from ..access_rules import any_access, colliding
from ..analysis.lanes import contiguous, scalars_of, take
from ..language import computed
from ..matching import View
from ..samples import MAPPED, Draws
from .masks import mask_bits


def _accesses(draw: Draws) -> Term:
    type_ = draw.one_of((t.i16, t.f32)).with_lanes(draw.one_of((8, 2, 3)))
    value, truths = var("x", type_), type_.with_bits(1)
    on = draw.one_of((var("on", truths), draw.constant(truths)))
    address = t.zext(var("p", t.i8), t.i64) + MAPPED.start
    addresses = t.zext(var("q", type_.with_bits(8)) & 7, t.i64) + MAPPED.start
    reads = ((t.gather, addresses), (t.masked_load, address), (t.expand_load, address))
    writes = ((t.scatter, addresses), (t.masked_store, address), (t.compress_store, address))
    return draw.one_of(
        [read(t.memory, at, on, value) for read, at in reads] + [write(t.memory, at, value, on) for write, at in writes]
    )


def _mask_and_value(access: Term) -> tuple[Term, Term]:
    first, second = access.args[2:4]
    return (second, first) if access.type is mem else (first, second)


@computed(MASKED_LOAD, MASKED_STORE, EXPAND_LOAD, COMPRESS_STORE, samples=_accesses)
def access_runs_of_known_lanes(term: Term, _: View) -> Iterator[Term]:
    """Under a constant mask, each run of lanes that are on is a plain access."""
    (state, address), (mask, value) = term.args[:2], _mask_and_value(term)
    if mask.op is not CONST or mask.type.scalable:
        return
    parts, distance, on_lanes = [], 0, constant_lanes(mask)
    for on, run in groupby(range(len(on_lanes)), on_lanes.__getitem__):
        part = take(value, list(run)) if value.type.lanes else value
        place, align = (state, advance(address, distance)), (alignment_at(term.attrs[0], distance),)
        if on and term.type is mem:
            state = node(STORE, mem, (*place, part), align)
        parts.append(node(LOAD, part.type, place, align) if on else part)
        distance += part.type.size // 8 if on or term.op in (MASKED_LOAD, MASKED_STORE) else 0
    yield state if term.type is mem else concat(*parts) if len(parts) > 1 else parts[0]


@computed(GATHER, SCATTER, EXPAND_LOAD, COMPRESS_STORE, samples=_accesses)
def access_lanes_in_two(term: Term, _: View) -> Iterator[Term]:
    """The low half goes first, as later lanes win."""
    type_, (state, address), (mask, _value) = accessed_type(term), term.args[:2], _mask_and_value(term)
    if type_.scalable or type_.lanes < 2 or (not address.type.lanes and type_.lanes > 128):
        return
    parts, attrs = [], term.attrs
    for lanes in contiguous(type_.lanes):
        operands = [take(each, lanes) if each.type.lanes else each for each in (address, *term.args[2:])]
        parts.append(
            node(term.op, mem if term.type is mem else type_.with_lanes(len(lanes)), (state, *operands), attrs)
        )
        state = parts[-1] if term.type is mem else state
        if not address.type.lanes:
            address += t.ctpop(resize(mask_bits(take(mask, lanes)), t.i64)) * (type_.bits // 8)
            attrs = (alignment_at(attrs[0], type_.bits // 8),)
    yield state if term.type is mem else concat(*parts)


def _lane_by_lane(access: Access, addresses: Sequence[Term]) -> Term:
    """Each lane is converted as a scalar, which costs little or nothing."""
    state, lanes, type_ = access.state, [], access.value.type
    for address, value, on in zip(addresses, scalars_of(access.value), scalars_of(access.mask), strict=True):
        narrow = value if not access.converts else (t.fptrunc if type_.is_float else t.trunc)(value, access.element)
        if access.writes:
            state = t.masked_store(state, address, narrow, on, align=access.align)
        else:
            lanes.append(t.masked_load(state, address, on, narrow, align=access.align))
    return state if access.writes else concat(*lanes)


@computed(INDEXED_GATHER, INDEXED_SCATTER, samples=lambda draw: colliding(any_access(draw).term, draw))
def index_lane_by_lane(term: Term, _: View) -> Iterator[Term]:
    """Addresses are computed as scalars, so that the base and the scale can fold into each access."""
    access = Access.of(term)
    if access.index is None or access.value.type.scalable or (access.converts and not access.writes):
        return
    offsets = [resize(lane, t.i64, access.index_extension) for lane in scalars_of(access.index)]
    if access.scale > 1:
        offsets = [
            each * access.scale if access.scale & access.scale - 1 else each << access.scale.bit_length() - 1
            for each in offsets
        ]
    yield _lane_by_lane(access, [each if access.base.value == 0 else access.base + each for each in offsets])


@computed(MASKED_LOAD, MASKED_STORE, EXPAND_LOAD, COMPRESS_STORE, GATHER, SCATTER, samples=_accesses)
def access_lane_by_lane(term: Term, _: View) -> Iterator[Term]:
    """However many lanes there are, this reads the mask only once."""
    if accessed_type(term).lanes > 4 and not accessed_type(term).scalable:
        lanes = lanes_from(term, [scalars_of(arg) for arg in term.args])
        yield lanes[0] if term.type is mem else concat(*lanes)


@computed(MASKED_LOAD, GATHER, EXPAND_LOAD, samples=_accesses)
def off_lanes_by_select(term: Term, _: View) -> Iterator[Term]:
    mask, otherwise = _mask_and_value(term)
    if otherwise.value != 0 and term.type.lanes:
        yield t.select(mask, term.with_args((*term.args[:3], t.from_bits(0, term.type))), otherwise)


@computed(MASKED_LOAD, MASKED_STORE, samples=_accesses)
def widen_with_off_lanes(term: Term, _: View) -> Iterator[Term]:
    """To a power of two, and to at least 128 bits."""
    type_ = accessed_type(term)
    extra = max(power_of_two_above(type_.count), 128 // type_.bits) - type_.count
    if extra and type_.lanes > 1 and not type_.scalable:
        zeros = [t.ZERO_LANE] * extra
        mask, value = _mask_and_value(term)
        wide = {
            mask: t.shuffle(mask, mask=[*range(type_.lanes), *zeros]),
            value: take(value, [at % type_.lanes for at in range(type_.lanes + extra)]),
        }
        access = node(
            term.op,
            mem if term.type is mem else wide[value].type,
            (*term.args[:2], *map(wide.__getitem__, term.args[2:])),
            term.attrs,
        )
        yield access if term.type is mem else take(access, range(type_.lanes))
