"""RISC-V's own rules and lowerings, and the values that it gives to open results."""

from collections.abc import Callable, Iterator, Sequence
from math import nan

from eqsel import terms as T
from eqsel.rules import samples
from eqsel.rules.conditions import fits, half, is_power_of_two
from eqsel.rules.lanes import Lane, assemble, join, lanes_of, take
from eqsel.rules.language import (
    AnyInt,
    Bool,
    Const,
    Equation,
    Float,
    Int,
    Narrower,
    Rule,
    RuleSet,
    computed,
    equal,
    rule,
    scalars,
    vectors,
)
from eqsel.rules.legalise.regrouping import by_halves
from eqsel.rules.lowering.arithmetic import highest_place
from eqsel.rules.matching import View
from eqsel.rules.pieces import length
from eqsel.rules.samples import Draws
from eqsel.rules.words.spellings import TESTS_OF_EXTREMES
from eqsel.terms import (
    Term,
    Type,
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
    slt,
    splat,
    ult,
    var,
)
from eqsel.terms.access import STORE, advance
from eqsel.terms.fixed_point import ashr_round, lshr_round
from eqsel.terms.integers import resize
from eqsel.terms.loose import ctlz_of_nonzero, cttz_of_nonzero, fadd_in_any_order
from eqsel.terms.meaning import definition
from eqsel.terms.op import LaneOp
from eqsel.terms.predication import LANES_WITHIN, SPLICE_WITHIN
from eqsel.terms.term import CONST, Op, node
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

from .floats import fptosi_nan_is_most, fptoui_nan_is_most
from .registers import FLOATS, WORDS, holds
from .shuffles import with_open_lanes_filled

_CONVERSIONS = {T.fptosi_sat: fptosi_nan_is_most, T.fptoui_sat: fptoui_nan_is_most}

# Optional rules


def _swapped_select(test: LaneOp, opposite: LaneOp) -> Rule:
    @rule(name=f"select_on_the_opposite_of_{test}", types=WORDS)
    def swapped(x: Int, y: Int, a: Int, b: Int) -> Equation:
        """Only the arm for false is overwritten, and only the arm for true can be a scalar."""
        return equal(select(test(x, y), a, b), select(opposite(y, x), b, a))

    return swapped


def _strides(draw: Draws) -> Term:
    a, step = var("a", i8.with_lanes(8)), draw.one_of((2, 4))
    source = draw.one_of((a, sext(a, i16), T.zext(a, i32)))
    return T.shuffle(source, mask=range(draw.one_of(range(step)), 8, step))


@computed(SHUFFLE, samples=_strides)
def stride_is_a_narrowing(term: Term, _: View) -> Iterator[Term]:
    (mask,), t, source = term.attrs, term.type, term.args[0]
    step = source.type.lanes // t.lanes
    is_stride = step in (4, 8) and 0 <= mask[0] < step and mask == tuple(range(mask[0], source.type.lanes, step))
    if is_stride and source.type.lanes == step * t.lanes and t.is_int and 8 <= t.bits <= 64 // step:
        yield T.trunc(lshr(T.bitcast(source, t.with_bits(step * t.bits)), mask[0] * t.bits), t)


@computed(SHUFFLE, samples=_strides)
def shuffle_before_extending(term: Term, view: View) -> Iterator[Term]:
    for each in view.spellings(term.args[0]) if len(term.args) == 1 and min(term.attrs[0]) >= 0 else ():
        if each.op in (T.zext, sext) and each.type.lanes and each.args[0].type.bits > 1:
            yield node(each.op, term.type, (T.shuffle(each.args[0], mask=term.attrs[0]),))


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


def _long_shuffles(draw: Draws) -> Term:
    a = var("a", i16.with_lanes(draw.one_of((24, 16))))
    return T.shuffle(a, mask=draw.mask(draw.one_of((8, 24)), [a]))


@computed(SHUFFLE, samples=_long_shuffles)
def gather_a_register_at_a_time(term: Term, _: View) -> Iterator[Term]:
    """A gather from a group costs its size squared."""
    lanes, step = lanes_of(term), 128 // max(term.type.bits, 8)
    moves = {(source, at - place) for place, (source, at) in enumerate(lanes) if source.op is not CONST}
    if (
        term.type.bits == 1
        or len(moves) <= 4
        or not step < max(each.type.count for each in (term, *term.args)) <= 4 * step
    ):
        return

    def in_its_register(source: Term, at: int) -> Lane:
        places = range(at - at % step, min(at - at % step + step, source.type.lanes))
        return (take(source, places), at % step) if source.type.lanes > step else (source, at)

    parts = [[in_its_register(*lane) for lane in lanes[at : at + step]] for at in range(0, len(lanes), step)]
    yield join([assemble(each, term.type.with_lanes(len(each))) for each in parts])


def _stored_joins(draw: Draws) -> Term:
    parts = [var(name, i16.with_lanes(4)) for name in "abc"[: draw.one_of((2, 3))]]
    return T.store(T.memory, T.zext(var("p", i8), i64) + samples.MAPPED.start, join(parts))


@computed(STORE, samples=_stored_joins)
def store_the_parts_of_a_join(term: Term, view: View) -> Iterator[Term]:
    state, address, value = term.args
    for each in view.spellings(value) if value.type.bits >= 8 else ():
        if each.op is SHUFFLE and 1 < len(each.args) <= 4 and each is join(each.args):
            stored, offset = state, 0
            for part in each.args:
                stored, offset = T.store(stored, advance(address, offset), part), offset + part.type.size // 8
            yield stored


def _floor_first(shift: LaneOp, logical: LaneOp) -> Rule:
    @rule(name=f"floor_goes_before_{shift}", types=WORDS[1:], on=vectors)
    def before(x: Int, c: Const, narrow: Narrower) -> Equation:
        clipped = T.truncate_usat_u(logical(T.smax(x, 0), c), narrow)
        return equal(T.truncate_ssat_u(shift(x, c), narrow), clipped, when=ult(c - 1, x.type.bits - 1))

    return before


@rule(types=(i32, i64), on=scalars)
def below_a_power_leaves_nothing_above(x: Int, c: Const) -> Equation:
    return equal(ult(x, c), T.eq(lshr(x, T.cttz(c)), 0), when=is_power_of_two(c) & ult(2047, c))


@rule(types=(i32, i64), on=scalars)
def from_a_power_leaves_something_above(x: Int, c: Const) -> Equation:
    return equal(ult(c, x), T.ne(lshr(x, T.cttz(c + 1)), 0), when=is_power_of_two(c + 1) & ult(2047, c))


def _short_multiple(extension: LaneOp) -> Rule:
    @rule(name=f"multiple_widens_from_{extension}_halves", types=WORDS[2:], on=vectors)
    def widening(x: Int, c: Const) -> Equation:
        narrow = half(x.type)
        return equal(x * c, extension(T.trunc(x, narrow), x.type) * c, when=fits(narrow, extension, x, c))

    return widening


def _tested_at_the_top(test: LaneOp) -> Rule:
    @rule(name=f"low_bits_{test}_zero_at_the_top", types=(i32, i64), on=scalars)
    def at_the_top(x: Int, mask: Const) -> Equation:
        return equal(test(x & mask, 0), test(x << T.ctlz(mask), 0), when=is_power_of_two(mask + 1) & ult(2047, mask))

    return at_the_top


@rule(types=(i32, i64), on=scalars)
def high_bits_are_compared_lower_down(x: Int, mask: Const, c: Const) -> Equation:
    is_high = is_power_of_two(-mask) & ult(2048, -mask) & T.eq(c & ~mask, 0)
    return equal(T.eq(x & mask, c), T.eq(x >> T.cttz(mask), c >> T.cttz(mask)), when=is_high)


@rule(types=(i32, i64), on=scalars)
def long_constant_is_subtracted(x: Int, c: Const) -> Equation:
    return equal(x + c, x - -c, when=slt(c, -2048))


@rule(types=WORDS, on=scalars)
def select_on_either_is_two(x: Int, y: Int, first: Bool, second: Bool) -> Equation:
    return equal(select(first | second, x, y), select(first, x, select(second, x, y)))


@rule(types=WORDS, on=scalars)
def select_on_both_is_two(x: Int, y: Int, first: Bool, second: Bool) -> Equation:
    return equal(select(first & second, x, y), select(first, select(second, x, y), y))


RULES = RuleSet.of(
    *(_short_multiple(T.zext), _short_multiple(sext), long_constant_is_subtracted),
    *(select_on_either_is_two, select_on_both_is_two, _tested_at_the_top(T.eq), _tested_at_the_top(T.ne)),
    *(weave_two_at_a_time, gather_a_register_at_a_time, store_the_parts_of_a_join, TESTS_OF_EXTREMES),
    *(_floor_first(T.ashr, lshr), _floor_first(ashr_round, lshr_round)),
    *(below_a_power_leaves_nothing_above, from_a_power_leaves_something_above, high_bits_are_compared_lower_down),
    [_swapped_select(*each) for each in ((T.eq, T.ne), (T.ne, T.eq), (slt, T.sle), (ult, T.ule))],
    *(stride_is_a_narrowing, shuffle_before_extending),
)

# Lowerings


def _zero_for_nan(saturating: LaneOp) -> Rule:
    @rule(name=f"{saturating}_by_fcvt", types=FLOATS)
    def by_fcvt(x: Float, to: AnyInt) -> Equation | None:
        converted = sext(T.feq(x, x), to) & _CONVERSIONS[saturating](x, to) if 16 <= to.bits <= 64 else None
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
        merged = select(T.fne(x, x), 0, _CONVERSIONS[saturating](x, to)) if 16 <= to.bits <= 64 else None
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
    [*map(_zero_for_nan, _CONVERSIONS), _nan_first(T.minimum, T.minimumnum), _nan_first(T.maximum, T.maximumnum)],
    map(_merged_for_nan, _CONVERSIONS),
    *(uadd_sat_by_minu, weave_two_at_a_time),
    [_high_half(T.umulh, T.zext), _high_half(T.smulh, sext)],
    *(saturation_to_unsigned_from_zero_up, shuffle_by_merging, slide_scalars_in, check_the_index_first),
    *(move_scalable_mask_as_bytes, move_scalable_lanes_by_gathering, prefix_by_short_comparison, reduce_with_nan_first),
)

# Open results


def _amount(term: Term) -> Term:
    (amount,), bits = term.args, term.type.bits
    period = bits if term.type.lanes or bits >= 32 else 64
    return amount if bits < 8 or bits & bits - 1 else amount & period - 1


def _to_integer(term: Term) -> Term:
    """A vector conversion goes to half, the same or twice the width."""
    (x,), t = term.args, term.type
    saturating = T.fptosi_sat if term.op is T.fptosi else T.fptoui_sat
    widths = [each for each in (16, 32, 64) if each >= max(t.bits, x.type.bits // 2 if t.lanes else 32)]
    if not widths or x.type.element not in FLOATS:
        return saturating(x, t)
    return resize(_CONVERSIONS[saturating](x, t.with_bits(widths[0])), t)


def _unordered_sum(term: Term) -> Term:
    def is_held(t: Type) -> bool:
        return holds(t) and (t.scalable or t.lanes > 2)

    if is_held(term.args[0].type):
        return term
    return by_halves(term, is_held, lambda rest: reduce(rest, -0.0, by=fadd_in_any_order))


def _if_held(term: Term) -> Term:
    """Instructions do it as it stands, though not on a mask's lanes."""
    meaning = definition(term)
    return (
        term if meaning is None or (holds(term.type) and (term.type.bits > 1 or term.op is LANES_WITHIN)) else meaning
    )


COMMITMENTS: dict[Op, Callable[[Term], Term]] = {
    T.shift_amount: _amount,
    T.fptosi: _to_integer,
    T.fptoui: _to_integer,
    SHUFFLE: with_open_lanes_filled,
    T.fmuladd: lambda term: T.fma(*term.args),
    LANES_WITHIN: _if_held,
    SPLICE_WITHIN: _if_held,
    fadd_in_any_order: _unordered_sum,
}


def _count_of_nonzero(term: Term) -> Term:
    (x,), t = term.args, term.type
    if not t.lanes or t.element not in WORDS[:3]:
        return (T.ctlz if term.op is ctlz_of_nonzero else T.cttz)(x)
    return t.bits - 1 - highest_place(x) if term.op is ctlz_of_nonzero else highest_place(x & -x)


COUNTS_BY_EXPONENT: dict[Op, Callable[[Term], Term]] = dict.fromkeys(
    (ctlz_of_nonzero, cttz_of_nonzero), _count_of_nonzero
)
