"""Shuffles of shuffles, of loads and around arithmetic, and changes of lane width."""

from collections.abc import Iterator
from itertools import product
from operator import is_

from eqsel import terms as t
from eqsel.terms import (
    ZERO_LANE,
    Term,
    add,
    and_,
    bitcast,
    extract_element,
    fadd,
    fmul,
    from_bits,
    fsub,
    i8,
    i16,
    i64,
    load,
    memory,
    mul,
    or_,
    select,
    shuffle,
    splat,
    sub,
    var,
    xor,
    zext,
)
from eqsel.terms.access import LOAD, advance, alignment_at
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, Op, node
from eqsel.terms.types import power_of_two_above
from eqsel.terms.vector import BITCAST, EXTRACT_ELEMENT, SHUFFLE

from .. import samples
from ..analysis.lanes import assemble, lanes_of, moves_lanes, own_lanes
from ..language import computed
from ..matching import View
from ..samples import Draws
from .clamps import SATURATIONS

_BY_A_CONSTANT = (add, and_, or_, xor, t.shl, t.lshr, t.ashr, t.smin, t.smax, t.umin, t.umax)


def _undoes_a_stage(term: Term, composed: Term) -> bool:
    """It would mix more than two vectors that are no shorter than the result."""
    return len(composed.args) > max(len(term.args), 2) and all(
        arg.type.lanes >= term.type.lanes for arg in composed.args
    )


@computed(SHUFFLE, EXTRACT_ELEMENT, samples=samples.shuffles)
def compose_shuffles(term: Term, view: View) -> Iterator[Term]:
    """Only each operand's first spelling is composed, so that a chain gives one shuffle and not every part of it."""
    if moves_lanes(term):
        inner = [view.nodes(arg)[0] for arg in term.args]
        composed = assemble(lanes_of(term.with_args(inner), through=lambda each: each in inner), term.type)
        if not _undoes_a_stage(term, composed):
            yield composed


@computed(BITCAST, samples=samples.bitcasts)
def compose_bitcasts(term: Term, view: View) -> Iterator[Term]:
    for inner in view.nodes(term.args[0]):
        if inner.op is BITCAST:
            yield bitcast(inner.args[0], term.type)


def _lanewise_of_moves(draw: Draws) -> Term:
    a, b = (var(name, i16.with_lanes(4)) for name in "ab")
    mask, op = [draw.one_of(range(4)) for _ in range(4)], draw.one_of((add, and_, sub))
    moved = op(shuffle(a, mask=mask), shuffle(b, mask=mask))
    lane = extract_element(op(splat(var("x", i16), a.type), draw.one_of((a, draw.constant(a.type)))), mask[0])
    return draw.one_of((moved, lane))


def _blends(draw: Draws) -> Term:
    a, b = (var(name, i16.with_lanes(4)) for name in "ab")
    return select(from_bits([0, 1, *(draw.one_of((0, 1)) for _ in range(2))], a.type.with_bits(1)), a, b)


@computed(select, samples=_blends)
def select_by_constant_is_a_shuffle(term: Term, _: View) -> Iterator[Term]:
    on, first, second = term.args
    if on.op is CONST and on.value is None:
        choices = zip(on.attrs, own_lanes(first), own_lanes(second), strict=True)
        yield assemble([a if is_on else b for is_on, a, b in choices], term.type)


@computed(add, sub, mul, and_, or_, xor, fadd, fsub, fmul, samples=_lanewise_of_moves)
def shuffle_after_arithmetic(term: Term, view: View) -> Iterator[Term]:
    """Where both operands are shuffled alike."""
    left, right = (_spelled_as(SHUFFLE, arg, view) for arg in term.args) if term.type.lanes else ((), ())
    for a, b in product(left, right):
        is_alike = a.attrs == b.attrs and {arg.type for arg in (*a.args, *b.args)} == {term.type}
        if is_alike and len(a.args) == len(b.args) == 1 + sum(map(is_, a.args, b.args)) and min(a.attrs[0]) >= 0:
            yield a.with_args(map(term.with_args, zip(a.args, b.args, strict=True)))


def _spelled_as(op: Op, term: Term, view: View) -> list[Term]:
    return [each for each in view.nodes(term) if each.op is op]


def _scalar_in(vector: Term, lane: int, view: View) -> Term | None:
    """The scalar that a lane was built from, if it was."""
    first = view.nodes(vector)[0]
    source, _ = lanes_of(first)[lane]
    return None if source.type.lanes else source


@computed(EXTRACT_ELEMENT, samples=_lanewise_of_moves)
def extract_before_arithmetic(term: Term, view: View) -> Iterator[Term]:
    """Only where that extracts no more lanes than before."""
    if not moves_lanes(term) or (lane := term.args[1].attrs[0]) >= term.args[0].type.lanes:
        return
    inner = view.nodes(term.args[0])[0]
    if isinstance(inner.op, LaneOp) and len(inner.args) == 2 and term.type.bits > 1:
        scalars = [_scalar_in(arg, lane, view) for arg in inner.args]
        if any(each is not None and each.op is not CONST for each in scalars):
            operands = [
                extract_element(arg, lane) if each is None else each
                for arg, each in zip(inner.args, scalars, strict=True)
            ]
            yield node(inner.op, term.type, tuple(operands))


def _parts_of_loads(draw: Draws) -> Term:
    loaded = load(memory, zext(var("p", i8), i64) + samples.MAPPED.start, i16.with_lanes(8))
    first = draw.one_of(range(7))
    mask = [draw.one_of((first, first + 1, ZERO_LANE)) for _ in range(4)]
    return draw.one_of((extract_element(loaded, first), shuffle(loaded, mask=mask), shuffle(loaded, mask=[first] * 4)))


@computed(SHUFFLE, EXTRACT_ELEMENT, samples=_parts_of_loads)
def load_only_the_lanes_used(term: Term, view: View) -> Iterator[Term]:
    lanes = lanes_of(term) if moves_lanes(term) else []
    for source in dict.fromkeys(each for each, _ in lanes if each.type.lanes > 1):
        used = [at for each, at in lanes if each is source]
        first, count = min(used), power_of_two_above(max(used) - min(used) + 1)
        first = min(first, source.type.lanes - count)
        for whole in _spelled_as(LOAD, source, view) if count < source.type.lanes else ():
            distance, type_ = first * source.type.bits // 8, source.type.with_lanes(count if count > 1 else 0)
            state, address = whole.args
            part = node(LOAD, type_, (state, advance(address, distance)), (alignment_at(whole.attrs[0], distance),))
            yield assemble([(part, at - first) if each is source else (each, at) for each, at in lanes], term.type)


def _with_constants(draw: Draws) -> Term:
    a, k = var("a", i8.with_lanes(4)), draw.constant(i8.with_lanes(4))
    return shuffle(a, k, mask=draw.mask(8, [a, k]))


@computed(SHUFFLE, samples=_with_constants)
def constant_lanes_are_set_last(term: Term, _: View) -> Iterator[Term]:
    lanes, zero = lanes_of(term), (from_bits(0, term.type.element), 0)
    constants = from_bits([source.value or 0 for source, _ in lanes], term.type)
    if term.type.is_int and term.type.bits > 1 and constants.value != 0 and len(term.args) == 2:
        yield assemble([zero if lane[0].op is CONST else lane for lane in lanes], term.type) | constants


def _alike_sources(draw: Draws) -> Term:
    work = draw.one_of((t.ashr, t.xor, t.umin))
    sources = [work(var(name, i16.with_lanes(4)), draw.one_of((3, 3, 5))) for name in "ab"]
    return shuffle(*sources, mask=draw.mask(draw.one_of((4, 8)), sources))


@computed(SHUFFLE, samples=_alike_sources)
def work_on_both_sources_is_done_after_shuffling(term: Term, view: View) -> Iterator[Term]:
    if len(term.args) != 2 or term.args[0].type is not term.args[1].type or min(term.attrs[0]) < 0:
        return
    a, b = (view.nodes(arg)[0] for arg in term.args)
    is_alike = a.op is b.op and a.op in _BY_A_CONSTANT and a.args[1] is b.args[1] and a.type.lanes
    if is_alike and (constant := a.args[1].value) is not None and term.type.bits > 1:
        yield node(a.op, term.type, (term.with_args((a.args[0], b.args[0])), from_bits(constant, term.type)))


def _narrowed_shuffles(draw: Draws) -> Term:
    sources = [var(name, i16.with_lanes(4)) for name in "ab"]
    return draw.one_of(list(SATURATIONS))(shuffle(*sources, mask=draw.mask(8, sources)), i8)


@computed(*SATURATIONS, samples=_narrowed_shuffles)
def sources_are_narrowed_before_shuffling(term: Term, view: View) -> Iterator[Term]:
    moved = view.nodes(term.args[0])[0]
    if moved.op is SHUFFLE and len(moved.args) == 2 and sum(arg.type.lanes for arg in moved.args) == term.type.lanes:
        narrowed = [node(term.op, arg.type.with_element(term.type), (arg,)) for arg in moved.args]
        yield node(SHUFFLE, term.type, tuple(narrowed), moved.attrs)
