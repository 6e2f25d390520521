"""Sums, differences and products of several words keep their carries in the flags, however the source spells them."""

import pytest

from eqsel import *
from eqsel.terms.access import advance
from eqsel.terms.floating import bits_of

from support.differential import assert_right
from support.programs import mnemonics

LIMBS = 4
CHAINS = {"x86-64-v3": {add: "adc", sub: "sbb"}, "aarch64": {add: "adcs", sub: "sbcs"}}


def wide(x):
    return zext(x, i128)


def flag(test):
    return zext(test, i64)


def high_half_of(x):
    return trunc(lshr(x, 64), i64)


STEPS = {  # Each gives a word of the result, and the carry or borrow into the next.
    "two sums": (add, lambda a, b, c: (a + b + c, flag(ult(a + b, a) | ult(a + b + c, c)))),
    "carry first": (add, lambda a, b, c: (a + c + b, flag(ult(a + c, c)) + flag(ult(a + c + b, b)))),
    "wide sum": (add, lambda a, b, c: (a + c + b, high_half_of(wide(a) + wide(c) + wide(b)))),
    "top bits of a sum": (add, lambda a, b, c: (a + b + c, lshr(a & b | (a | b) & ~(a + b + c), 63))),
    "two differences": (sub, lambda a, b, c: (a - b - c, flag(ult(a, b) | ult(a - b, c)))),
    "less or tied": (sub, lambda a, b, c: (a - (b + c), flag(ult(a, b) | eq(a, b) & ne(c, 0)))),
    "top bits of a difference": (sub, lambda a, b, c: (a - b - c, lshr(~a & b | ~(a ^ b) & a - b - c, 63))),
}


def limbs(step):
    """Gives the memory and the last carry after a step on each pair of words."""
    carry, state, (p, q) = const(0, i64), memory, (bits_of(var(name, ptr)) for name in "pq")
    for offset in range(0, 8 * LIMBS, 8):
        word, carry = step(load(state, advance(p, offset), i64), load(state, advance(q, offset), i64), carry)
        state = store(state, advance(p, offset), word)
    return [state, carry]


@pytest.mark.parametrize("target", CHAINS)
@pytest.mark.parametrize("spelling", STEPS)
def test_each_word_takes_one_instruction(spelling, target):
    op, step = STEPS[spelling]
    program = optimize(limbs(step), target)
    assert mnemonics(program).count(CHAINS[target][op]) == LIMBS - 1
    assert_right([program], 12)


def test_a_product_by_one_word_sets_no_flags_twice():
    def step(a, b, carry):
        total = wide(b) * wide(var("factor", i64)) + wide(a) + wide(carry)
        return trunc(total, i64), high_half_of(total)

    program = optimize(limbs(step), "x86-64-v3")
    assert mnemonics(program).count("add") == 2 * LIMBS - 1
    assert_right([program], 12)


@pytest.mark.parametrize(("target", "products"), [("x86-64-v3", ["imul"]), ("aarch64", ["mul", "smulh"])])
def test_a_whole_signed_product_needs_no_corrections(target, products):
    program = optimize(sext(var("a", i64), i128) * sext(var("b", i64), i128), target)
    assert sorted(name for name in mnemonics(program) if name != "mov") == products
    assert_right([program], 12)


def test_a_double_word_is_compared_with_a_small_constant_without_loading_it():
    program = optimize(ule(var("a", i128), 5), "aarch64")
    assert mnemonics(program) == ["cmp", "ccmp", "cset"]
    assert_right([program], 12)
