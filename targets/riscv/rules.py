"""RISC-V's own optional rules."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules import samples
from eqsel.rules.analysis.lanes import Lane, assemble, join, lanes_of, take
from eqsel.rules.combine.compare import SCALAR_TESTS_OF_EXTREMES
from eqsel.rules.conditions import fits, half, is_power_of_two
from eqsel.rules.equation import Equation, equal
from eqsel.rules.language import Rule, computed, rule, scalars, vectors
from eqsel.rules.matching import View
from eqsel.rules.parameters import Bool, Const, Int, Narrower
from eqsel.rules.ruleset import RuleSet
from eqsel.rules.samples import Draws
from eqsel.terms import (
    Term,
    i8,
    i16,
    i32,
    i64,
    lshr,
    select,
    sext,
    slt,
    ult,
    var,
)
from eqsel.terms.access import STORE, advance
from eqsel.terms.fixed_point import ashr_round, lshr_round
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, node
from eqsel.terms.vector import (
    SHUFFLE,
)

from .lowerings import weave_two_at_a_time
from .registers import WORDS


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
    for each in view.nodes(term.args[0]) if len(term.args) == 1 and min(term.attrs[0]) >= 0 else ():
        if each.op in (T.zext, sext) and each.type.lanes and each.args[0].type.bits > 1:
            yield node(each.op, term.type, (T.shuffle(each.args[0], mask=term.attrs[0]),))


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
    return T.store(T.memory, samples.ADDRESS, join(parts))


@computed(STORE, samples=_stored_joins)
def store_the_parts_of_a_join(term: Term, view: View) -> Iterator[Term]:
    state, address, value = term.args
    for each in view.nodes(value) if value.type.bits >= 8 else ():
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
    *(weave_two_at_a_time, gather_a_register_at_a_time, store_the_parts_of_a_join, SCALAR_TESTS_OF_EXTREMES),
    *(_floor_first(T.ashr, lshr), _floor_first(ashr_round, lshr_round)),
    *(below_a_power_leaves_nothing_above, from_a_power_leaves_something_above, high_bits_are_compared_lower_down),
    [_swapped_select(*each) for each in ((T.eq, T.ne), (T.ne, T.eq), (slt, T.sle), (ult, T.ule))],
    *(stride_is_a_narrowing, shuffle_before_extending),
)
