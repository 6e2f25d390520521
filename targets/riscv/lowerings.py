"""RISC-V's own lowerings."""

from collections.abc import Iterator, Sequence
from math import nan

from eqsel import terms as T
from eqsel.rules import samples
from eqsel.rules.analysis.lanes import Lane, assemble, lanes_of
from eqsel.rules.analysis.scalable import length
from eqsel.rules.equation import Equation, equal
from eqsel.rules.language import Rule, computed, rule, scalars, vectors
from eqsel.rules.matching import View
from eqsel.rules.parameters import AnyInt, Float, Int, Narrower
from eqsel.rules.ruleset import RuleSet
from eqsel.rules.samples import Draws
from eqsel.terms import (
    Term,
    from_bits,
    i1,
    i8,
    i16,
    i32,
    i64,
    lshr,
    reduce,
    select,
    sext,
    splat,
    ult,
    var,
)
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.predication import LANES_WITHIN
from eqsel.terms.term import CONST, node
from eqsel.terms.vector import (
    CONCAT,
    DEINTERLEAVE,
    EXTRACT_ELEMENT,
    EXTRACT_SUBVECTOR,
    INSERT_ELEMENT,
    INTERLEAVE,
    LANES_BELOW,
    PERMUTE,
    REDUCE,
    REVERSE,
    SHUFFLE,
)

from .floats import SATURATING
from .registers import FLOATS, WORDS


def _weaves(draw: Draws) -> Term:
    count, a = draw.one_of((2, 4)), var("a", i8.with_lanes(48))
    fields = [var(name, i8.with_lanes(4)) for name in "bcde"[:count]]
    woven = T.shuffle(*fields, mask=[at % count * 4 + at // count for at in range(4 * count)])
    return draw.one_of((woven, T.shuffle(a, mask=[at % 2 * 8 + at // 2 for at in range(16)])))


def _is_woven(lanes: Sequence[Lane]) -> bool:
    """From runs of consecutive lanes, a power of two of them."""
    source, first = lanes[0]
    if source.op is CONST or list(lanes) == [(source, first + at) for at in range(len(lanes))]:
        return len(lanes) > 1 and (source.op is not CONST or len({*lanes}) == 1)
    return len(lanes) % 2 == 0 and _is_woven(lanes[::2]) and _is_woven(lanes[1::2])


@computed(SHUFFLE, samples=_weaves)
def weave_two_at_a_time(term: Term, _: View) -> Iterator[Term]:
    lanes, t = lanes_of(term), term.type
    if 8 <= t.bits < 64 and t.lanes % 2 == 0 and t.lanes > 2 and _is_woven(lanes[::2]) and _is_woven(lanes[1::2]):
        sides = [assemble(lanes[at::2], t.with_lanes(t.lanes // 2)) for at in (0, 1)]
        yield node(SHUFFLE, t, tuple(sides), (tuple(at % 2 * t.lanes // 2 + at // 2 for at in range(t.lanes)),))


def _zero_for_nan(saturating: LaneOp) -> Rule:
    @rule(name=f"{saturating}_by_fcvt", types=FLOATS)
    def by_fcvt(x: Float, to: AnyInt) -> Equation | None:
        converted = sext(T.feq(x, x), to) & SATURATING[saturating](x, to) if 16 <= to.bits <= 64 else None
        return None if converted is None else equal(saturating(x, to), converted)

    return by_fcvt


def _nan_first(extreme: LaneOp, of_numbers: LaneOp) -> Rule:
    @rule(name=f"{extreme}_by_{of_numbers}_and_a_test", types=(T.f16, *FLOATS))
    def tested(x: Float, y: Float) -> Equation:
        return equal(extreme(x, y), select(T.feq(x, x) & T.feq(y, y), of_numbers(x, y), nan))

    return tested


def _merged_for_nan(saturating: LaneOp) -> Rule:
    @rule(name=f"{saturating}_by_vfcvt", types=FLOATS, on=vectors)
    def by_vfcvt(x: Float, to: AnyInt) -> Equation | None:
        merged = select(T.fne(x, x), 0, SATURATING[saturating](x, to)) if 16 <= to.bits <= 64 else None
        return None if merged is None else equal(saturating(x, to), merged)

    return by_vfcvt


@rule(on=scalars)
def uadd_sat_by_minu(x: Int, y: Int) -> Equation:
    return equal(T.uadd_sat(x, y), T.umin(x, ~y) + y)


def _high_half(high: LaneOp, extension: LaneOp) -> Rule:
    @rule(name=f"{high}_in_one_register", types=WORDS[:3], on=scalars)
    def widened(x: Int, y: Int) -> Equation:
        return equal(high(x, y), T.trunc(lshr(extension(x, i64) * extension(y, i64), x.type.bits), x.type))

    return widened


@rule(on=vectors)
def saturation_to_unsigned_from_zero_up(x: Int, narrow: Narrower) -> Equation:
    return equal(T.truncate_ssat_u(x, narrow), T.truncate_usat_u(T.smax(x, 0), narrow))


def _moved_lanes(draw: Draws) -> Term:
    return samples.lane_moves(draw.one_of((i16, T.f32)))(draw)


@computed(SHUFFLE, samples=_moved_lanes)
def shuffle_by_merging(term: Term, _: View) -> Iterator[Term]:
    """The lanes of the first source, and the rest. Each side fills the other's lanes so as to stay a simple move."""
    lanes, t = lanes_of(term), term.type
    first = next((source for source, _ in lanes if source.op is not CONST), None)
    is_first = [source is first for source, _ in lanes]
    if first is None or all(is_first) or t.bits == 1:
        return

    def side(wanted: bool) -> Term:
        known = [(place, lane) for place, lane in enumerate(lanes) if is_first[place] == wanted]
        start, (source, index) = known[0]
        slid = [(source, min(max(index + place - start, 0), source.type.count - 1)) for place in range(t.lanes)]
        filler = [known[0][1]] * t.lanes if len({lane for _, lane in known}) == 1 else slid
        return assemble([lane if is_first[place] == wanted else filler[place] for place, lane in enumerate(lanes)], t)

    yield select(from_bits([int(each) for each in is_first], t.with_bits(1)), side(True), side(False))


@computed(SHUFFLE, samples=samples.joined_scalars)
def slide_scalars_in(term: Term, _: View) -> Iterator[Term]:
    scalars = [assemble([lane], term.type.element) for lane in lanes_of(term)]
    if len(term.args) > 1 and term.type.bits > 1 and not any(arg.type.lanes for arg in term.args):
        result = splat(scalars[0], term.type)
        for scalar in scalars[1:]:
            result = T.shuffle(result, scalar, mask=range(1, term.type.lanes + 1))
        yield result


def _indexed_lanes(draw: Draws) -> Term:
    a = var("a", T.vec(draw.one_of((4, 3)), i8, scalable=draw.one_of((False, True))))
    index, indices = var("i", i64) & 15, var("j", a.type.with_bits(32)) & 15
    return draw.one_of((T.extract_element(a, index), T.insert_element(a, var("x", i8), index), T.permute(a, indices)))


@computed(EXTRACT_ELEMENT, INSERT_ELEMENT, PERMUTE, samples=_indexed_lanes)
def check_the_index_first(term: Term, _: View) -> Iterator[Term]:
    vector, index, t = term.args[0], term.args[-1], term.args[0].type
    if term.op is INSERT_ELEMENT:
        steps = T.step_vector(t.with_bits(16 if t.bits < 64 else 64))
        place = splat(resize(T.umin(index, steps.type.max_unsigned), steps.type), steps.type)
        yield from [select(T.eq(steps, place), splat(term.args[1], t), vector)] if t.lanes < 64 else []
    elif term.op is PERMUTE and index.type.bits > 16 and t.lanes < 64:
        yield T.permute(vector, T.truncate_usat_u(index, i16))
    elif not t.scalable and t.lanes <= index.type.max_unsigned:
        inside = term.with_args((vector, T.umin(index, t.lanes - 1)))
        yield select(ult(index, t.lanes), inside, from_bits(0, term.type))


def _scalable_moves(draw: Draws) -> Term:
    a = var("a", T.vec(2, draw.one_of((i1, i8)), scalable=True))
    moves = T.reverse(a), T.concat(a, a), T.interleave(a, a), T.deinterleave(a, odd=1)
    return draw.one_of((*moves, T.extract_subvector(a, a.type.with_lanes(1, True), index=1)))


@computed(CONCAT, EXTRACT_SUBVECTOR, INTERLEAVE, DEINTERLEAVE, samples=_scalable_moves)
def move_scalable_mask_as_bytes(term: Term, _: View) -> Iterator[Term]:
    if term.type.element is i1 and term.type.scalable:
        yield T.ne(node(term.op, term.type.with_bits(8), tuple(T.zext(arg, i8) for arg in term.args), term.attrs), 0)


@computed(REVERSE, INTERLEAVE, DEINTERLEAVE, samples=_scalable_moves)
def move_scalable_lanes_by_gathering(term: Term, _: View) -> Iterator[Term]:
    t, vector = term.type, term.args[0]
    if t.bits == 1 or max(t.lanes, vector.type.lanes) > 32:
        return
    steps = T.step_vector(t.with_bits(16))
    if term.op is REVERSE:
        yield T.permute(vector, splat(resize(length(t.lanes) - 1, i16), steps.type) - steps)
    elif term.op is INTERLEAVE:
        halves = lshr(steps, 1) + (steps & 1) * splat(resize(length(t.lanes // 2), i16), steps.type)
        yield T.permute(T.concat(*term.args), halves)
    else:
        steps = T.step_vector(vector.type.with_bits(16))
        yield T.extract_subvector(T.permute(vector, (steps << 1) + term.attrs[0]), t, index=0)


def _prefixes(draw: Draws) -> Term:
    mask = T.vec(draw.one_of((2, 4)), i1, scalable=draw.one_of((True, False)))
    return draw.one_of((T.lanes_within(var("n", i32) & 7, mask), T.lanes_below(var("m", i64), mask)))


@computed(LANES_WITHIN, LANES_BELOW, samples=_prefixes)
def prefix_by_short_comparison(term: Term, _: View) -> Iterator[Term]:
    """No vector has 65,536 lanes unless it has 64 at vscale 1. A count above the lanes may give any mask."""
    (count,), t = term.args, term.type
    for steps in (T.step_vector(t.with_bits(bits)) for bits in (16, 32) if t.lanes < 64 or bits > 16):
        small = count if term.op is LANES_WITHIN else T.umin(count, steps.type.max_unsigned)
        yield ult(steps, splat(resize(small, steps.type), steps.type))


def _float_reductions(draw: Draws) -> Term:
    return reduce(
        var("a", T.vec(2, T.f16, scalable=draw.one_of((True, False)))), by=draw.one_of((T.minimum, T.maximum))
    )


@computed(REDUCE, samples=_float_reductions)
def reduce_with_nan_first(term: Term, _: View) -> Iterator[Term]:
    (vector, *start), (by,) = term.args, term.attrs
    if by in (T.minimum, T.maximum) and not start and vector.type.lanes > 1:
        of_numbers = reduce(vector, by=T.minimumnum if by is T.minimum else T.maximumnum)
        yield select(reduce(T.fne(vector, vector), by=T.or_), nan, of_numbers)


LOWERINGS = RuleSet.of(
    [*map(_zero_for_nan, SATURATING), _nan_first(T.minimum, T.minimumnum), _nan_first(T.maximum, T.maximumnum)],
    map(_merged_for_nan, SATURATING),
    *(uadd_sat_by_minu, weave_two_at_a_time),
    [_high_half(T.umulh, T.zext), _high_half(T.smulh, sext)],
    *(saturation_to_unsigned_from_zero_up, shuffle_by_merging, slide_scalars_in, check_the_index_first),
    *(move_scalable_mask_as_bytes, move_scalable_lanes_by_gathering, prefix_by_short_comparison, reduce_with_nan_first),
)
