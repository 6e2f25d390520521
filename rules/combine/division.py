"""Division, and above all by a constant."""

from collections.abc import Iterator

from eqsel.terms import (
    Term,
    cttz,
    from_bits,
    lshr,
    sdiv,
    sext,
    smulh,
    srem,
    trunc,
    uadd_sat,
    udiv,
    ule,
    ult,
    umin,
    umulh,
    urem,
    zext,
)
from eqsel.terms.integers import doubled, sign_of

from .. import samples
from ..conditions import is_power_of_two, not_negative
from ..language import Const, Equation, Int, computed, equal, rule
from ..matching import View


@rule
def udiv_by_power_of_two(x: Int, c: Const) -> Equation:
    return equal(udiv(x, c), lshr(x, cttz(c)), when=is_power_of_two(c))


@rule
def urem_by_power_of_two(x: Int, c: Const) -> Equation:
    return equal(urem(x, c), x & c - 1, when=is_power_of_two(c))


@rule
def urem_of_smaller(x: Int, y: Int) -> Equation:
    return equal(urem(x, y), x, when=ult(x, y))


@rule
def urem_of_under_twice(x: Int, c: Const) -> Equation:
    return equal(urem(x, c), umin(x, x - c), when=ult(lshr(x, 1), c))


@rule
def urem_by_quotient(x: Int, c: Const) -> Equation:
    return equal(urem(x, c), x - udiv(x, c) * c)


@rule
def srem_by_quotient(x: Int, c: Const) -> Equation:
    return equal(srem(x, c), x - sdiv(x, c) * c)


@rule
def sdiv_of_non_negatives(x: Int, y: Int) -> Equation:
    return equal(sdiv(x, y), udiv(x, y), when=not_negative(x, y))


@rule
def srem_of_non_negatives(x: Int, y: Int) -> Equation:
    return equal(srem(x, y), urem(x, y), when=not_negative(x, y))


def _magic(divisor: int, largest: int, least_shift: int) -> tuple[int, int]:
    """A multiplier m and the least shift k for which x * m >> k is x // divisor, for x up to `largest`.

    This inequality is the check on each use: m exceeds 2**k / divisor by so little that the excess in x * m / 2**k
    stays below 1 / divisor. The excess is never zero, so a negative x also falls just short of its quotient.
    """
    shift = least_shift
    while ((multiplier := (1 << shift) // divisor + 1) * divisor - (1 << shift)) * largest >= 1 << shift:
        shift += 1
    return multiplier, shift


def _down(x: Term, distance: int, *, signed: bool = False) -> Term:
    return x if not distance else x >> distance if signed else lshr(x, distance)


def _rounded_down(x: Term, divisor: int, shift: int) -> Iterator[Term]:
    """A multiplier that falls short suits x + 1, which may saturate unless the last two quotients differ."""
    (multiplier, lacking), last = divmod(1 << shift, divisor), x.type.max_unsigned
    if x.type.lanes and multiplier <= last and lacking * (last + 1) <= 1 << shift and last % divisor:
        yield _down(umulh(uadd_sat(x, 1), multiplier), shift - x.type.bits)


def _unsigned_quotients(x: Term, divisor: int, largest: int) -> Iterator[Term]:
    type_ = x.type
    multiplier, shift = _magic(divisor, largest, 0)
    if multiplier * largest <= type_.max_unsigned:
        yield _down(x * multiplier, shift)
    elif type_.bits <= 32 and not type_.lanes and multiplier * largest < 1 << 2 * type_.bits:
        yield trunc(_down(doubled(x, zext) * multiplier, shift), type_)
    multiplier, shift = _magic(divisor, largest, type_.bits)
    if multiplier <= type_.max_unsigned:
        yield _down(umulh(x, multiplier), shift - type_.bits)
    elif zeros := (divisor & -divisor).bit_length() - 1:
        yield from _unsigned_quotients(lshr(x, zeros), divisor >> zeros, largest >> zeros)
    else:  # the multiplier has one bit too many, so x is added back in without overflow
        yield from _rounded_down(x, divisor, shift - 1)
        high = umulh(x, multiplier & type_.max_unsigned)
        yield _down(lshr(x - high, 1) + high, shift - type_.bits - 1)


def _lanes_alike(term: Term) -> int | None:
    return term.args[1].value if term.type.bits >= 8 else None


@computed(udiv, samples=samples.by_constant(udiv))
def udiv_by_multiplying(term: Term, view: View) -> Iterator[Term]:
    x, divisor = term.args[0], _lanes_alike(term)
    if divisor and divisor.bit_count() > 1 and (largest := view.facts(x).umax) >= divisor:
        yield from (
            [zext(ule(divisor, x), x.type)] if largest < 2 * divisor else _unsigned_quotients(x, divisor, largest)
        )


def _signed_quotients(x: Term, divisor: int, largest: int) -> Iterator[Term]:
    type_, bits = x.type, x.type.bits
    if divisor.bit_count() == 1:
        power = divisor.bit_length() - 1
        yield x + lshr(sign_of(x), bits - power) >> power if power else x
        return
    multiplier, shift = _magic(divisor, largest, 0)
    if multiplier * largest <= type_.max_signed:
        yield _down(x * multiplier, shift, signed=True) - sign_of(x)
    elif bits <= 32 and not type_.lanes:
        yield trunc(_down(doubled(x, sext) * multiplier, shift, signed=True), type_) - sign_of(x)
    multiplier, shift = _magic(divisor, largest, bits)
    high = smulh(x, from_bits(multiplier, type_))
    yield _down(high + x if multiplier > type_.max_signed else high, shift - bits, signed=True) - sign_of(x)


@computed(sdiv, samples=samples.by_constant(sdiv))
def sdiv_by_multiplying(term: Term, view: View) -> Iterator[Term]:
    x, bits, facts = term.args[0], _lanes_alike(term), view.facts(term.args[0])
    if bits and facts.smin < 0:
        divisor = x.type.signed(bits)
        for quotient in _signed_quotients(x, abs(divisor), max(-facts.smin, facts.smax)):
            yield quotient if divisor > 0 else -quotient
