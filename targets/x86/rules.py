"""x86's optional rules, which run once types are legal."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules.analysis.lanes import assemble, bitcast_lanes, lanes_of, take
from eqsel.rules.combine.bit_moves import bytes_move_in_one_shuffle
from eqsel.rules.combine.memory import load_at_the_type_that_is_wanted
from eqsel.rules.combine.shuffles import halves_are_joined_before_a_blend, truncate_quarters_in_pairs
from eqsel.rules.equation import Equation, equal
from eqsel.rules.language import Rule, computed, rule, scalars, vectors
from eqsel.rules.lower.casts import low_bit_by_sign, zext_of_truth_by_mask
from eqsel.rules.lower.compare import ule_by_umin
from eqsel.rules.lower.memory import access_runs_of_known_lanes
from eqsel.rules.matching import View
from eqsel.rules.parameters import Const, Float, Int, Varying
from eqsel.rules.ruleset import RuleSet
from eqsel.rules.samples import Draws
from eqsel.terms import Term, from_bits, i8, i16, i32, lshr, ne, shuffle, splat, ule, ult, var, zext
from eqsel.terms.access import LOAD
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST
from eqsel.terms.vector import SHUFFLE

from .lowerings import extract_from_the_low_block
from .packs import (
    extend_by_interleaving_zeros,
    mix_within_blocks_first,
    narrow_by_packing_halves,
    pack_quarters_then_permute,
    pack_then_permute,
    zip_by_extending,
)
from .scalars import WORDS
from .truth_tables import logic_by_truth_table
from .uniform_shifts import shift_by_one_count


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
        for each in view.nodes(factor):
            if each.op in (lshr, T.ashr) and each.args[1].value == 32:
                halves = bitcast_lanes(each.args[0], 32)
                moved = bitcast_lanes(take(halves, [at | 1 for at in range(halves.type.lanes)]), 64)
                return moved & i32.max_unsigned if each.op is lshr else moved << 32 >> 32
        return factor

    if term.type.lanes and term.type.bits == 64:
        yield term.with_args(map(shuffled, term.args))


@rule(on=vectors)
def not_below_is_above(x: Int, c: Const) -> Equation:
    return equal(~T.slt(x, c), T.slt(c - 1, x), when=T.slt(c - 1, c))


def _loaded_lanes(draw: Draws) -> Term:
    loads = [T.load(T.memory, var(name, T.i64), i32) for name in "pq"]
    sources = [*loads, var("a", i32.with_lanes(4))]
    return shuffle(*sources, mask=draw.mask(4, sources))


@computed(SHUFFLE, samples=_loaded_lanes)
def loaded_lanes_are_broadcast_and_blended(term: Term, view: View) -> Iterator[Term]:
    """Neither takes the shuffle port."""

    def is_loaded(source: Term) -> bool:
        return not source.type.lanes and any(each.op is LOAD for each in view.nodes(source))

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
    *(load_at_the_type_that_is_wanted, mix_within_blocks_first, zip_by_extending, truncate_quarters_in_pairs),
    *(halves_are_joined_before_a_blend, pack_quarters_then_permute),
    *(zeros_from_a_constant_are_a_place, long_zeros_from_a_constant_are_a_place, bound_takes_a_select_of_its_own),
    *(ult_by_umin, not_below_is_above, ule_by_umin, low_bit_by_sign, zext_of_truth_by_mask),
    *(above_constant_is_at_least, pack_then_permute, narrow_by_packing_halves, extend_by_interleaving_zeros),
    *(access_runs_of_known_lanes, shift_by_one_count, bytes_move_in_one_shuffle),
)
