"""Arithmetic in the shapes that x86's instructions have."""

from eqsel.rules.analysis.lanes import bitcast_lanes, take
from eqsel.rules.prelude import *

from ..operations import apply_sign


@rule(types=(i8, i16, i32), on=vectors)
def product_with_a_clamp_applies_a_sign(x: Int, y: Int) -> Equation:
    return equal(x * smin(smax(y, -1), 1), apply_sign(x, y))


@rule(types=(i8, i16, i32), on=vectors)
def negating_applies_a_sign(x: Int, y: Int) -> Equation:
    return equal(select(slt(y, 0), -x, x), apply_sign(x, y | 1))


@rule(types=(i8, i16, i32), on=vectors)
def product_with_a_sign_applies_it(x: Int, y: Int) -> Equation:
    return equal(x * y, apply_sign(x, y), when=ult(y + 1, 3))


@rule(types=[i8], on=fixed_vectors, lanes=(2,))
def bytes_are_divided_in_their_words(v: IntVector, c: Const) -> Equation | None:
    """Sixteen bits of a reciprocal are enough for eight of a quotient, in either half of a word."""
    if v.type.lanes % 2:
        return None
    words = bitcast_lanes(v, 16)
    reciprocal = splat(udiv(0xFFFF, zext(c, i16)) + 1, words.type)
    quotients = umulh(words & 0xFF, reciprocal) | umulh(words & 0xFF00, reciprocal) & 0xFF00
    return equal(udiv(v, splat(c, v.type)), bitcast_lanes(quotients, 8), when=ne(c & c - 1, 0))


def _at_the_top(v: Term) -> Term:
    """An unpack puts a byte at the top of a word. To bring it down with its sign would take a shift."""
    return bitcast_lanes(interleave(const(0, v.type), v), 16)


@rule(
    for_each=[smulh, fixed_mul_round], name="{op}_reads_bytes_at_the_top", types=[i16], on=fixed_vectors, lanes=(1, 2)
)
def fraction_reads_bytes_at_the_top(op: LaneOp, c: ConstVector) -> Equation:
    v = var("v", half(c.type))
    return equal(op(sext(v, i16), c), op(_at_the_top(v), c >> 8), when=eq(c & 0xFF, 0))


@rule(types=[i8], on=fixed_vectors, lanes=(1, 2))
def product_reads_bytes_at_the_top(v: VaryingVector, w: VaryingVector) -> Equation:
    return equal(sext(v, i16) * sext(w, i16), smulh(_at_the_top(v), _at_the_top(w)))


@rule(types=[i8], on=vectors)
def bytes_are_shifted_in_their_words(x: Int, c: Const) -> Equation:
    """Bytes have no shift of their own, and two fields of one byte can share its extension."""
    return equal(zext(lshr(x, c), i16), lshr(zext(x, i16), zext(c, i16)))


# Three terms that saturate once. Only bytes and words have saturating instructions.


@rule(types=WORDS[1:], on=vectors)
def saturated_sum_of_three_adds_the_extremes_first(x: Int, y: Int, z: Int, narrow: Narrower) -> Equation | None:
    """If the extremes overflow, the term between them has their sign."""
    if narrow.bits > 16:
        return None
    a, b, c = (trunc(term, narrow) for term in (x, y, z))
    low, high = smin(a, b), smax(a, b)
    total = sadd_sat(sadd_sat(smin(low, c), smax(high, c)), smax(low, smin(high, c)))
    return equal(truncate_ssat_s(x + y + z, narrow), total, when=fits(narrow, sext, x, y, z))


@rule(for_each=["first", "last"], name="saturated_sum_of_three_that_subtracts_{place}", types=WORDS[1:], on=vectors)
def saturated_sum_with_a_difference(place: str, x: Int, y: Int, z: Int, narrow: Narrower) -> Equation | None:
    """z is taken from the term that lies on its side. If that overflows, the other term has the same sign."""
    if narrow.bits > 16:
        return None
    a, b, c = (trunc(term, narrow) for term in (x, y, z))
    near = select(slt(c, 0), smin(a, b), smax(a, b))
    exact = x - z + y if place == "first" else x + y - z
    total = sadd_sat(ssub_sat(near, c), a ^ b ^ near)
    return equal(truncate_ssat_s(exact, narrow), total, when=fits(narrow, sext, x, y, z))


@rule(types=WORDS, on=scalars)
def nonzero_is_added_as_no_borrow(x: Int, y: Int) -> Equation:
    return equal(x + zext(ne(y, 0), x.type), x - -1 - zext(ult(y, 1), x.type))


@rule(on=vectors)
def fneg_by_logic(x: Float) -> Equation:
    """Several can then share the constant."""
    return equal(fneg(x), with_type(bits_of(x) ^ x.type.min_signed, x.type))


@rule(on=vectors)
def fabs_by_logic(x: Float) -> Equation:
    return equal(fabs(x), with_type(bits_of(x) & x.type.max_signed, x.type))


@rule(on=scalars, types=(i32, i64))
def zeros_from_a_constant_are_a_place(x: Int, c: Const) -> Equation:
    return equal(c - ctlz(x), (ctlz(x) ^ x.type.bits - 1) + (c - (x.type.bits - 1)), when=ne(x, 0))


@rule(on=scalars, types=[i32])
def long_zeros_from_a_constant_are_a_place(c: Const) -> Equation:
    x = var("x", i64)
    return equal(c - trunc(ctlz(x), i32), trunc(ctlz(x) ^ 63, i32) + (c - 63), when=ne(x, 0))


@rule(
    for_each=[lshr, ashr], name="high_halves_by_{shift}_are_shuffled_down", types=[i64], on=fixed_vectors, lanes=(1, 2)
)
def high_halves_are_shuffled_down(shift: LaneOp, v: IntVector, w: IntVector) -> Equation:
    """A product of 32-bit halves ignores the rest of each lane, and a shuffle may take another port than a shift."""
    moved = bitcast_lanes(take(bitcast_lanes(v, 32), [at | 1 for at in range(2 * v.type.lanes)]), 64)
    return equal(shift(v, 32) * w, (moved & i32.max_unsigned if shift is lshr else moved << 32 >> 32) * w)


EARLY = RuleSet.of(
    *(product_with_a_clamp_applies_a_sign, negating_applies_a_sign),
    *(product_with_a_sign_applies_it, bytes_are_divided_in_their_words),
    *(saturated_sum_of_three_adds_the_extremes_first, saturated_sum_with_a_difference),
)
LATE = RuleSet.of(
    *(nonzero_is_added_as_no_borrow, fneg_by_logic, fabs_by_logic, high_halves_are_shuffled_down),
    *(zeros_from_a_constant_are_a_place, long_zeros_from_a_constant_are_a_place),
    *(fraction_reads_bytes_at_the_top, product_reads_bytes_at_the_top, bytes_are_shifted_in_their_words),
)
