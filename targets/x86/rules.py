"""x86's optional rules, which run once types are legal."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

from eqsel import terms as T
from eqsel.rules import samples
from eqsel.rules.lanes import assemble, lanes_of, take, viewed
from eqsel.rules.language import (
    Const,
    Equation,
    Float,
    Int,
    Rule,
    RuleSet,
    Varying,
    computed,
    equal,
    rule,
    scalars,
    vectors,
)
from eqsel.rules.library import windows
from eqsel.rules.library.byte_moves import bytes_move_in_one_shuffle
from eqsel.rules.library.quarters import halves_are_joined_before_a_blend, truncate_quarters_in_pairs
from eqsel.rules.lowering.casts import low_bit_by_sign, zext_of_truth_by_mask
from eqsel.rules.lowering.compares import ule_by_umin
from eqsel.rules.lowering.masked import access_runs_of_known_lanes
from eqsel.rules.matching import View
from eqsel.rules.samples import Draws
from eqsel.terms import Term, bitcast, from_bits, i8, i16, i32, lshr, ne, sext, shl, shuffle, splat, ule, ult, var, zext
from eqsel.terms.access import LOAD
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, node, walk
from eqsel.terms.vector import SHUFFLE, SPLAT

from .casts import pack_order
from .lowerings import extract_from_the_low_block
from .operations import TRUTH_COLUMNS, by_one_count, ternary_logic
from .scalars import WORDS
from .subwords import SHIFTS

_SATURATIONS = (T.truncate_ssat_s, T.truncate_ssat_u)
_NARROWINGS = (*_SATURATIONS, T.trunc)
_LOGIC = {T.and_: int.__and__, T.or_: int.__or__, T.xor: int.__xor__}
_MOST_CUTS = 8


@rule(on=scalars)
def above_constant_is_at_least(x: Int, c: Const) -> Equation:
    return equal(ult(c, x), ule(c + 1, x), when=ne(c, -1))


@rule(on=scalars, types=(i32, T.i64))
def zeros_from_a_constant_are_a_place(x: Int, c: Const) -> Equation:
    return equal(c - T.ctlz(x), (T.ctlz(x) ^ x.type.bits - 1) + (c - (x.type.bits - 1)), when=ne(x, 0))


@rule(on=scalars, types=[i32])
def long_zeros_from_a_constant_are_a_place(c: Const) -> Equation:
    x = var("x", T.i64)
    return equal(c - T.trunc(T.ctlz(x), i32), T.trunc(T.ctlz(x) ^ 63, i32) + (c - 63), when=ne(x, 0))


def _failures(draw: Draws) -> Term:
    x, on = var("x", i32), var("on", T.i1)
    return T.select(draw.one_of((T.or_, T.and_))(on, draw.one_of((ult(x, 9), ule(9, x)))), x, var("y", i32))


@computed(T.select, samples=_failures)
def bound_takes_a_select_of_its_own(term: Term, _: View) -> Iterator[Term]:
    """Other conditions stay joined, as what sets their flags may be dear to run again."""
    on, a, b = term.args
    for bound, rest in (on.args, on.args[::-1]) if on.op in (T.or_, T.and_) and not term.type.lanes else ():
        if bound.op in (ult, ule) and any(each.op is CONST for each in bound.args):
            other = T.select(rest, a, b)
            yield T.select(bound, a, other) if on.op is T.or_ else T.select(bound, other, b)


@rule(on=vectors, types=(i8, i16, i32))
def ult_by_umin(x: Int, y: Int) -> Equation:
    return equal(ult(x, y), ~T.eq(T.umin(x, y), y))


@rule(on=vectors, types=(i8, i16, i32))
def below_constant_by_umin(x: Int, c: Const) -> Equation:
    return equal(ult(x, c), T.eq(T.umin(x, c - 1), x), when=ne(c, 0))


@rule(on=vectors, types=(i8, i16, i32))
def above_constant_by_umax(x: Int, c: Const) -> Equation:
    return equal(ult(c, x), T.eq(T.umax(x, c + 1), x), when=ne(c, -1))


@rule(on=vectors, types=(i8, i16))
def above_small_constant_saturates_into_the_sign(x: Int, c: Const) -> Equation:
    return equal(ult(c, x), T.slt(T.uadd_sat(x, x.type.max_signed - c), 0), when=T.sle(0, c))


@rule(on=vectors, types=(i8, i16))
def above_large_constant_keeps_the_sign(x: Int, c: Const) -> Equation:
    return equal(ult(c, x), T.slt(T.usub_sat(x, c - x.type.max_signed), 0), when=T.slt(c, 0))


@rule(on=vectors)
def range_test_by_signed_sum(x: Int, c: Const, d: Const) -> Equation:
    return equal(ult(x + c, d), T.slt(x + (c ^ x.type.min_signed), d ^ x.type.min_signed))


@rule(on=vectors, types=(i8, i16, i32))
def below_constant_is_not_at_least(x: Int, c: Const) -> Equation:
    return equal(~T.slt(c, x), T.slt(x, c + 1), when=T.slt(c, c + 1))


def _high_halves(draw: Draws) -> Term:
    x = draw.one_of((lshr, T.ashr))(var("x", T.i64.with_lanes(2)), 32)
    return x * draw.one_of((lshr(var("y", x.type), 32), from_bits(77, x.type)))


@computed(T.mul, samples=_high_halves)
def high_halves_are_shuffled_down(term: Term, view: View) -> Iterator[Term]:
    """A product of 32-bit halves ignores the rest of each lane, and a shuffle may take another port than a shift."""

    def shuffled(factor: Term) -> Term:
        for each in view.spellings(factor):
            if each.op in (lshr, T.ashr) and each.args[1].value == 32:
                halves = viewed(each.args[0], 32)
                moved = viewed(take(halves, [at | 1 for at in range(halves.type.lanes)]), 64)
                return moved & i32.max_unsigned if each.op is lshr else moved << 32 >> 32
        return factor

    if term.type.lanes and term.type.bits == 64:
        yield term.with_args(map(shuffled, term.args))


@rule(on=vectors)
def not_below_is_above(x: Int, c: Const) -> Equation:
    return equal(~T.slt(x, c), T.slt(c - 1, x), when=T.slt(c - 1, c))


@computed(SHUFFLE, samples=samples.joined_saturations)
def pack_then_permute(term: Term, view: View) -> Iterator[Term]:
    """Two narrowed halves are packed in one step, whatever order their lanes are wanted in."""
    narrowed = (any(each.op in _NARROWINGS for each in view.spellings(arg)) for arg in term.args)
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
            [each.args[0] for each in view.spellings(source) if each.op is saturate and each.args[0].type.bits == 32]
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
            yield viewed(zext(low, wide) | zext(high, wide) << low.type.bits, low.type.bits)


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
    for picked in view.spellings(narrow) if narrow.type.lanes and narrow.type.bits > 1 else ():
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


# Shifts of every lane by the same amount


def _uniform_shifts(draw: Draws) -> Term:
    type_ = draw.one_of((i8, i16, T.i64)).with_lanes(draw.one_of((4, 16)))
    same = draw.one_of((splat(var("n", type_.element), type_), shuffle(var("v", type_), mask=[1] * type_.lanes)))
    return draw.one_of((*SHIFTS, T.rotl))(var("x", type_), draw.one_of((same, same & 7, 7 - same & 7)))


def _only_lane(term: Term, view: View, depth: int = 4) -> Term | None:
    """A vector of one lane, if every lane of the term is seen to hold it."""
    single = term.type.with_lanes(1)
    for each in view.spellings(term) if depth else ():
        if each.value is not None:
            return from_bits(each.value, single)
        if each.op is SPLAT:
            return splat(each.args[0], single)
        if each.op is SHUFFLE and len(set(each.attrs[0])) == 1:
            return assemble(lanes_of(each)[:1], single)
        if each.op in (T.and_, T.xor, T.add, T.sub, zext):
            lanes = [found for arg in each.args if (found := _only_lane(arg, view, depth - 1)) is not None]
            if len(lanes) == len(each.args):
                return node(each.op, single, tuple(lanes))
    return None


def _shifted_bytes(shift: LaneOp, x: Term, count: Term) -> Term:
    """Words are shifted, and the same shift of a constant says which bits to keep."""
    words, count = viewed(x, 16), zext(count, i16)

    def moved(value: Term) -> Term:
        return viewed(by_one_count(shl if shift is shl else lshr, value, count), 8)

    ones = moved(from_bits(-1, i16.with_lanes(min(words.type.lanes, 8))))
    result = moved(words) & take(ones, [int(shift is not shl)] * x.type.lanes)
    sign = moved(from_bits(0x8080, words.type))
    return (result ^ sign) - sign if shift is T.ashr else result


def _uniformly(shift: LaneOp, x: Term, count: Term) -> Term:
    if x.type.bits == 8:
        return _shifted_bytes(shift, x, count)
    if shift is T.ashr and x.type.bits == 64:  # which only AVX-512 has
        sign = by_one_count(lshr, from_bits(x.type.min_signed, x.type), count)
        return (by_one_count(lshr, x, count) ^ sign) - sign
    return by_one_count(shift, x, count)


@computed(*SHIFTS, T.rotl, samples=_uniform_shifts)
def shift_by_one_count(term: Term, view: View) -> Iterator[Term]:
    (x, amount), shift, last = term.args, term.op, term.type.bits - 1
    if x.type.lanes < 2 or x.type.lanes % 2 or not last or amount.op is CONST or not isinstance(shift, LaneOp):
        return
    if (count := _only_lane(amount, view)) is None:
        return
    if shift is T.rotl:
        yield _uniformly(shl, x, count & last) | _uniformly(lshr, x, -count & last)
        return
    if last > 7:
        yield by_one_count(shift, x, count)
    if view.facts(amount).umax <= last:
        yield _uniformly(shift, x, count)


# Any logic on three operands


def _logic(draw: Draws) -> Term:
    terms = [var(name, i32.with_lanes(2)) for name in "abc"]
    for _ in range(3):
        terms.append(draw.one_of(list(_LOGIC))(terms[-1], draw.one_of((*terms, from_bits(-1, terms[0].type)))))
    return terms[-1]


def _cuts(logic: Term, view: View, depth: int) -> Iterator[tuple[frozenset[Term], Term]]:
    """The same as logic on at most three terms, with those."""

    def of_operand(term: Term) -> Iterator[tuple[frozenset[Term], Term]]:
        for inner in islice((each for each in view.spellings(term) if each.op in _LOGIC and depth), 1):
            yield from islice(_cuts(inner, view, depth - 1), _MOST_CUTS)
        yield frozenset() if term.value == term.type.max_unsigned else frozenset([term]), term

    for (left, a), (right, b) in product(*map(of_operand, logic.args)):
        if len(left | right) <= 3:
            yield left | right, logic.with_args((a, b))


def _truth_table(logic: Term, leaves: Sequence[Term]) -> int:
    if logic in leaves:
        return TRUTH_COLUMNS[leaves.index(logic)]
    return 0xFF if logic.op is CONST else _LOGIC[logic.op](*[_truth_table(arg, leaves) for arg in logic.args])  # type: ignore[index]


@computed(*_LOGIC, samples=_logic)
def logic_by_truth_table(term: Term, view: View) -> Iterator[Term]:
    for leaves, logic in islice(_cuts(term, view, 2), 3) if term.type.lanes and term.type.bits > 1 else ():
        if leaves and leaves != set(logic.args):
            order = [each for each in walk([logic]) if each in leaves]
            yield ternary_logic(*(order + order[:1] * 2)[:3], table=_truth_table(logic, order))


def _loaded_lanes(draw: Draws) -> Term:
    loads = [T.load(T.memory, zext(var(name, i8), T.i64) + samples.MAPPED.start, i32) for name in "pq"]
    sources = [*loads, var("a", i32.with_lanes(4))]
    return shuffle(*sources, mask=draw.mask(4, sources))


@computed(SHUFFLE, samples=_loaded_lanes)
def loaded_lanes_are_broadcast_and_blended(term: Term, view: View) -> Iterator[Term]:
    """Neither takes the shuffle port."""

    def is_loaded(source: Term) -> bool:
        return not source.type.lanes and any(each.op is LOAD for each in view.spellings(source))

    if term.type.bits in (32, 64) and 1 < len(term.args) <= 4 and (loads := {*filter(is_loaded, term.args)}):
        lanes = enumerate(lanes_of(term))
        yield assemble([(splat(lane[0], term.type), at) if lane[0] in loads else lane for at, lane in lanes], term.type)


def _from_the_other(greater: LaneOp, lesser: LaneOp) -> Rule:
    @rule(name=f"{greater}_is_what_{lesser}_leaves", types=WORDS, on=vectors)
    def other(x: Varying, y: Varying) -> Equation:
        """One instruction of logic, for which there are more ports."""
        return equal(greater(x, y), x ^ y ^ lesser(x, y))

    return other


@rule(types=(i32, T.i64), on=vectors)
def shifted_one_is_rotated(amount: Varying) -> Equation:
    return equal(1 << (amount & amount.type.bits - 1), T.rotl(1, amount))


@rule(types=WORDS, on=scalars)
def nonzero_is_added_as_no_borrow(x: Int, y: Int) -> Equation:
    return equal(x + zext(ne(y, 0), x.type), x - -1 - zext(ult(y, 1), x.type))


@rule(on=vectors)
def fneg_by_logic(x: Float) -> Equation:
    """Several can then share the constant."""
    return equal(T.fneg(x), with_type(bits_of(x) ^ x.type.min_signed, x.type))


@rule(on=vectors)
def fabs_by_logic(x: Float) -> Equation:
    return equal(T.fabs(x), with_type(bits_of(x) & x.type.max_signed, x.type))


AVX2_RULES = RuleSet.of(loaded_lanes_are_broadcast_and_blended)
AVX512_RULES = RuleSet.of(
    logic_by_truth_table, shifted_one_is_rotated, _from_the_other(T.umax, T.umin), _from_the_other(T.smax, T.smin)
)
RULES = RuleSet.of(
    *(nonzero_is_added_as_no_borrow, fneg_by_logic, fabs_by_logic, extract_from_the_low_block),
    *(below_constant_by_umin, above_constant_by_umax, range_test_by_signed_sum, below_constant_is_not_at_least),
    *(above_small_constant_saturates_into_the_sign, above_large_constant_keeps_the_sign, high_halves_are_shuffled_down),
    *(windows.load_at_the_type_that_is_wanted, mix_within_blocks_first, zip_by_extending, truncate_quarters_in_pairs),
    *(halves_are_joined_before_a_blend, pack_quarters_then_permute),
    *(zeros_from_a_constant_are_a_place, long_zeros_from_a_constant_are_a_place, bound_takes_a_select_of_its_own),
    *(ult_by_umin, not_below_is_above, ule_by_umin, low_bit_by_sign, zext_of_truth_by_mask),
    *(above_constant_is_at_least, pack_then_permute, narrow_by_packing_halves, extend_by_interleaving_zeros),
    *(access_runs_of_known_lanes, shift_by_one_count, bytes_move_in_one_shuffle),
)
