"""Sums, differences and products."""

from collections.abc import Iterator

from eqsel.terms.numbers import compile_lane
from eqsel.terms.term import walk

from .. import samples
from ..matching import instantiate
from ..prelude import *

# Identities and constants


@rule(for_each=[(add, 0), (sub, 0), (mul, 1), (or_, 0), (xor, 0), (and_, -1)], name="{op}_identity")
def identity(op: LaneOp, neutral: int, x: Bits) -> Equation:
    return equal(op(x, neutral), x)


@rule(for_each=REORDERABLE, name="{op}_gathers_constants")
def gathers_constants(op: LaneOp, x: Bits, c: Const, d: Const) -> Equation:
    return equal(op(op(x, c), d), op(x, op(c, d)))


@rule
def subtract_self(x: Bits) -> Equation:
    return equal(x - x, 0)


@rule(for_each=[usub_sat, ssub_sat], name="{op}_of_itself")
def saturating_difference_from_itself(op: LaneOp, x: Int) -> Equation:
    return equal(op(x, x), 0)


@rule
def subtract_constant(x: Int, c: Const) -> Equation:
    return equal(x - c, x + -c)


@rule
def add_negation(x: Int, y: Int) -> Equation:
    return equal(x + -y, x - y)


@rule
def subtract_negation(x: Int, y: Int) -> Equation:
    return equal(x - -y, x + y)


@rule
def negate_difference(x: Int, y: Int) -> Equation:
    return equal(-(x - y), y - x)


@rule(types=WORDS)
def sign_bit_is_its_own_negation(x: Int) -> Equation:
    return equal(-x, x, when=eq(x & x.type.max_signed, 0))


@rule
def subtract_what_was_added(x: Int, y: Int) -> Equation:
    return equal((x + y) - y, x)


@rule
def add_what_was_subtracted(x: Int, y: Int) -> Equation:
    return equal((x - y) + y, x)


@rule
def subtract_difference(x: Int, y: Int) -> Equation:
    return equal(x - (x - y), y)


@rule
def constant_added_last(x: Int, y: Varying, c: Const) -> Equation:
    return equal((x + c) + y, (x + y) + c)


@rule
def add_to_constant_minuend(x: Int, c: Const, d: Const) -> Equation:
    return equal((c - x) + d, (c + d) - x)


@rule
def subtract_sum_from_constant(x: Int, c: Const, d: Const) -> Equation:
    return equal(c - (x + d), (c - d) - x)


@rule
def complement_is_negation_less_one(x: Int, c: Const) -> Equation:
    return equal(~x + c, (c - 1) - x)


@rule
def subtract_without_borrow(x: Int, c: Const) -> Equation:
    return equal(c - x, x ^ c, when=disjoint(x, ~c))


@rule
def double(x: Int) -> Equation:
    return equal(x + x, x << 1)


@rule
def shift_of_product(x: Int, c: Const, d: Const) -> Equation:
    return equal(x * c << d, x * (c << d), when=ult(d, x.type.bits))


@rule
def product_of_shift(x: Int, c: Const, d: Const) -> Equation:
    return equal((x << d) * c, x * (c << d), when=ult(d, x.type.bits))


@rule
def sum_of_multiples(x: Int, a: Int, b: Int) -> Equation:
    return equal(x * a + x * b, x * (a + b))


@rule
def disjoint_or_is_add(x: Int, y: Int) -> Equation:
    return equal(x | y, x + y, when=disjoint(x, y))


@rule(types=WORDS, on=scalars)
def clear_sign_is_one_more_than_its_smear(x: Int, c: Const) -> Equation:
    return equal(lshr(~x, x.type.bits - 1) + c, sign_of(x) + (c + 1))


# Products


@rule(types=WORDS, on=lambda type_: not type_.lanes or type_.size == 32)
def product_of_one_more(x: Int, y: Int) -> Equation:
    """Scalars, and the short vectors that a GPU keeps in a word, have a fused product and sum."""
    return equal(x * (y + 1), x * y + x)


@rule(types=WORDS[1:3], on=vectors)
def constant_factor_is_applied_last(x: Varying, y: Varying, c: Const, d: Const) -> Equation:
    """LLVM moves a constant factor inwards, where it makes the operands of the product wider."""
    quotient = sdiv(d, smax(c, 1))
    rest = d - quotient * c  # With this term, which is zero, the proof is an identity of polynomials.
    return equal((x * c + d) * y, (x + quotient) * y * c + y * rest, when=eq(rest, 0))


@rule(types=WORDS, on=scalars)
def product_of_one_less(x: Int, y: Int) -> Equation:
    return equal(x * (1 - y), x - x * y)


@rule(types=WORDS, on=scalars)
def factor_mul_out_of_sub(x: Int, a: Varying, b: Varying) -> Equation:
    return equal(x * a - x * b, x * (a - b))


@rule(types=WORDS, on=scalars)
def factor_mul_out_of_a_correction(x: Int, a: Varying, b: Varying, y: Int) -> Equation:
    return equal(y - x * a + x * b, y + x * (b - a))


@rule(types=WORDS[2:], on=scalars)
def products_are_subtracted_in_turn(x: Int, a: Varying, b: Varying, y: Int) -> Equation:
    return equal(x - (a * b + y), x - y - a * b)


def _shifted(x: Term, distance: int) -> Term:
    return x << distance if distance else x


def _one_step(x: Term, odd: int) -> Iterator[Term]:
    """Builds x times an odd number that is next to a power of two."""

    def is_power(number: int) -> bool:
        return 1 < number <= x.type.max_unsigned and number.bit_count() == 1

    if is_power(odd - 1):
        yield (x << (odd - 1).bit_length() - 1) + x
    if is_power(odd + 1):
        yield (x << odd.bit_length()) - x
    if is_power(1 - odd):
        yield x - (x << odd.bit_length())


def _odd_multiples(x: Term, odd: int) -> Iterator[Term]:
    if abs(odd) == 1:
        yield x if odd == 1 else -x
        return
    yield from _one_step(x, odd)
    for small in (3, 5, 9):  # Each takes one instruction where addressing or a shifted operand can do it.
        if odd % small == 0 and odd // small in (3, 5, 9):
            yield next(_one_step(next(_one_step(x, small)), odd // small))


@computed(mul, samples=samples.by_constant(mul))
def multiply_by_shifts(term: Term, _: View) -> Iterator[Term]:
    """`x * c = (x << a) + x << b`, or the like with a difference, for a constant near a power of two.

    Each result is checked.
    """
    value, factor = term.args[0], term.args[1].value
    if not factor or term.type.bits < 8:
        return
    x, zeros = var("x", term.type.element), (factor & -factor).bit_length() - 1
    for multiple in _odd_multiples(x, x.type.signed(factor) >> zeros):
        product = _shifted(multiple, zeros)
        if compile_lane(product, (x,))(1) == factor:  # It is linear in x, so one point confirms it.
            yield instantiate(walk([product]), {x: value}, term.type)
