"""Carries as values, so that a long addition becomes a chain of add-with-carry."""

from eqsel.terms import carry_out, uadd_overflow, ule, zext
from eqsel.terms.types import i32, i64

from ..language import Bool, Equation, Int, equal, rule, scalars

REGISTERS = (i32, i64)


@rule(types=REGISTERS, on=scalars)
def at_most_one_of_two_carries(x: Int, y: Int, carry: Int) -> Equation:
    both = zext(uadd_overflow(x, y), x.type) + zext(uadd_overflow(x + y, carry), x.type)
    return equal(both, zext(carry_out(x, y, carry), x.type), when=ule(carry, 1))


@rule(types=REGISTERS, on=scalars)
def either_carry(x: Int, y: Int, carry: Bool) -> Equation:
    bit = zext(carry, x.type)
    return equal(uadd_overflow(x, y) | uadd_overflow(x + y, bit), carry_out(x, y, bit))


@rule(types=REGISTERS, on=scalars)
def one_carry_or_the_other(x: Int, y: Int, carry: Bool) -> Equation:
    bit = zext(carry, x.type)
    return equal(uadd_overflow(x, y) ^ uadd_overflow(x + y, bit), carry_out(x, y, bit))
