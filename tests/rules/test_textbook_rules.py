"""Rewrites of the kinds that Cranelift, Go and LLVM have, written with only the names that the manual shows."""

from eqsel import *
from eqsel.rules import *
from eqsel.rules.testing import rule_tests


@rule
def textbook_de_morgan(x: Int, y: Int):
    return equal(~x & ~y, ~(x | y))


@rule
def textbook_rotations_add(x: Int, c: Const, d: Const):
    return equal(rotl(rotl(x, c), d), rotl(x, c + d))


@rule
def textbook_select_is_minimum(x: Int, y: Int):
    return equal(select(ule(x, y), x, y), umin(x, y))


@rule(types=[i8, i16])  # The wider types take half a minute.
def textbook_remainder_by_a_power_of_two(x: Int, c: Const):
    return equal(urem(x, c), x & c - 1, when=eq(ctpop(c), 1))


@rule
def textbook_range_check(x: Int, c: Const):
    return equal(sle(0, x) & slt(x, c), ult(x, c), when=sle(0, c))


@rule
def textbook_comparison_of_extensions(x: Int, y: Int, wide: Wider):
    return equal(slt(sext(x, wide), sext(y, wide)), slt(x, y))


@rule
def textbook_product_by_minus_one(x: Float):
    return equal(x * -1.0, -x)


@rule
def textbook_square_needs_no_sign(x: Float):
    return equal(fabs(x) * fabs(x), x * x)


@rule
def textbook_sum_of_splats(x: Int, y: Int, vector: VectorType):
    return equal(splat(x, vector) + splat(y, vector), splat(x + y, vector))


@rule
def textbook_negation_after_a_shuffle(v: IntVector, mask: Mask):
    return equal(-shuffle(v, mask=mask), shuffle(-v, mask=mask))


@rule
def textbook_reversal_twice(v: Vector):
    return equal(reverse(reverse(v)), v)


@rule
def textbook_maximum_of_a_splat(x: Int, vector: VectorType):
    return equal(reduce(splat(x, vector), by=umax), x)


@rule
def textbook_logic_before_a_bitcast(v: IntVector, w: IntVector, to: SameSize):
    return equal(bitcast(v, to) ^ bitcast(w, to), bitcast(v ^ w, to)) if to.is_int else None


@rule(types=[i8, i16, i32, i64])
def textbook_store_is_forwarded(x: Int, state: Memory, p: Address):
    return equal(load(store(state, p, x), p, x.type), x)


@rule(types=[i16, i32, i64])
def textbook_comparison_of_swapped_bytes(x: Int, y: Int):
    return equal(eq(bswap(x), bswap(y)), eq(x, y))


test_rules = rule_tests(*(value for name, value in list(globals().items()) if name.startswith("textbook_")))
