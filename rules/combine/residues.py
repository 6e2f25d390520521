"""Tests of a remainder by a constant, which need no division."""

from collections.abc import Iterator
from typing import NamedTuple

from eqsel.terms import Term, Type, eq, from_bits, i8, i16, i32, ne, rotl, srem, ule, urem, var
from eqsel.terms.term import CONST, constant_lanes

from ..language import computed
from ..matching import View
from ..samples import Draws


class _Test(NamedTuple):
    """Of one lane: it holds where x * factor + offset, rotated left, is at most the bound."""

    factor: int
    offset: int
    rotation: int
    bound: int


def _test(divisor: int, residue: int, type_: Type, *, signed: bool) -> _Test:
    """Multiplying by an odd divisor's inverse maps its multiples, and only those, to their quotients.

    What wraps round when the residue is taken away gives too large a quotient.
    """
    if residue >= divisor:
        return _Test(0, 1, 0, 0)
    zeros = (divisor & -divisor).bit_length() - 1
    below, above = (-type_.min_signed, type_.max_signed) if signed else (0, type_.max_unsigned - residue)
    inverse = pow(divisor >> zeros, -1, 1 << type_.bits)
    offset = (below // divisor << zeros) - residue * inverse
    return _Test(inverse, offset, -zeros % type_.bits, below // divisor + above // divisor)


def _remainder_tests(draw: Draws) -> Term:
    type_ = draw.one_of((i8, i16, i32)).with_lanes(draw.one_of((0, 2)))
    divisors = [draw.one_of((7, 1, 2, 6, 100, -1, -5, type_.min_signed)) for _ in range(type_.count)]
    residues = [draw.one_of((0, 0, 0, 1, 3, 99)) for _ in range(type_.count)]
    remainder = draw.one_of((urem, srem))(var("x", type_), from_bits(divisors, type_))
    return draw.one_of((eq, ne))(remainder, from_bits(residues, type_))


@computed(eq, ne, samples=_remainder_tests)
def residue_by_multiplying(term: Term, view: View) -> Iterator[Term]:
    residues, type_ = term.args[1], term.args[1].type
    for remainder in view.nodes(term.args[0]) if residues.op is CONST and type_.bits >= 8 else ():
        if remainder.op is urem or (remainder.op is srem and residues.value == 0):
            (x, divisors), signed = remainder.args, remainder.op is srem
            if divisors.op is CONST and all(divisors.attrs):
                lanes = zip(constant_lanes(divisors), constant_lanes(residues), strict=True)
                tests = [_test(abs(type_.signed(d)) if signed else d, r, type_, signed=signed) for d, r in lanes]
                factor, offset, rotation, bound = (from_bits(each, type_) for each in zip(*tests, strict=True))
                holds = ule(rotl(x * factor + offset, rotation), bound)
                yield holds if term.op is eq else ~holds
