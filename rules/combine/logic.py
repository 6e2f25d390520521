"""Bitwise logic."""

from eqsel.terms import and_, eq, or_, xor
from eqsel.terms.op import LaneOp

from ..conditions import disjoint
from ..language import Bits, Const, Equation, Int, Rule, Varying, equal, rule


@rule
def and_self(x: Bits) -> Equation:
    return equal(x & x, x)


@rule
def or_self(x: Bits) -> Equation:
    return equal(x | x, x)


@rule
def xor_self(x: Bits) -> Equation:
    return equal(x ^ x, 0)


@rule
def xor_cancels(x: Bits, y: Bits) -> Equation:
    return equal(x ^ y ^ y, x)


@rule
def and_complement(x: Bits) -> Equation:
    return equal(x & ~x, 0)


@rule
def or_complement(x: Bits) -> Equation:
    return equal(x | ~x, -1)


@rule
def or_absorbs(x: Bits, y: Bits) -> Equation:
    return equal(x | x & y, x)


@rule
def and_absorbs(x: Bits, y: Bits) -> Equation:
    return equal(x & (x | y), x)


@rule
def neither(x: Bits, y: Bits) -> Equation:
    return equal(~x & ~y, ~(x | y))


@rule
def not_both(x: Bits, y: Bits) -> Equation:
    return equal(~x | ~y, ~(x & y))


@rule
def mask_clears_nothing(x: Int, c: Const) -> Equation:
    return equal(x & c, x, when=disjoint(x, ~c))


@rule
def or_sets_nothing(x: Int, c: Const) -> Equation:
    return equal(x | c, x, when=eq(x & c, c))


@rule
def two_masks_of_one_value(x: Int, c: Const, d: Const) -> Equation:
    return equal(x & c | x & d, x & (c | d))


def _masked_away(op: LaneOp) -> Rule:
    @rule(name=f"mask_hides_{op.name.rstrip('_')}")
    def masked_away(x: Int, y: Int, c: Const) -> Equation:
        return equal(op(x, y) & c, x & c, when=disjoint(y, c))

    return masked_away


def _factor(inner: LaneOp, outer: LaneOp) -> Rule:
    @rule(name=f"factor_{inner.name.rstrip('_')}_out_of_{outer.name.rstrip('_')}")
    def factor(x: Bits, y: Bits, z: Bits) -> Equation:
        return equal(outer(inner(x, z), inner(y, z)), inner(outer(x, y), z))

    return factor


MASKED_AWAY = [_masked_away(op) for op in (or_, xor)]
FACTORS = [_factor(and_, or_), _factor(and_, xor), _factor(or_, and_)]


@rule
def low_mask_hides_a_high_addend(x: Int, c: Const, mask: Const) -> Equation:
    return equal(x + c & mask, x & mask, when=disjoint(c, mask) & disjoint(mask, mask + 1))


@rule
def low_mask_hides_a_high_minuend(x: Int, c: Const, mask: Const) -> Equation:
    return equal(c - x & mask, -x & mask, when=disjoint(c, mask) & disjoint(mask, mask + 1))


@rule
def or_hides_what_a_mask_clears(x: Int, mask: Const, c: Const) -> Equation:
    return equal(x & mask | c, x | c, when=eq(mask | c, -1))


@rule
def xor_of_what_a_mask_clears(x: Int, mask: Const, c: Const) -> Equation:
    return equal(x & mask ^ c, x & mask | c, when=disjoint(mask, c))


@rule
def xor_with_common_bits(x: Bits, y: Bits) -> Equation:
    return equal(x & y ^ y, ~x & y)


@rule
def complement_moves_out_of_xor(x: Bits, y: Varying) -> Equation:
    return equal(~x ^ y, ~(x ^ y))


@rule
def or_needs_no_guard(x: Bits, y: Bits) -> Equation:
    return equal(x | ~x & y, x | y)


@rule
def and_needs_no_guard(x: Bits, y: Bits) -> Equation:
    return equal(x & (~x | y), x & y)
