"""What is known of every lane of a value: its bits, and its range read unsigned and read signed."""

from functools import cache, reduce
from typing import NamedTuple

from eqsel.terms.types import Type, i1


class Facts(NamedTuple):
    zeros: int
    ones: int
    umin: int
    umax: int
    smin: int
    smax: int

    @property
    def value(self) -> int | None:
        return self.umin if self.umin == self.umax else None

    @property
    def is_impossible(self) -> bool:
        return bool(self.zeros & self.ones) or self.umin > self.umax or self.smin > self.smax

    def sign_bits(self, type_: Type) -> int:
        """Returns how many of the top bits are copies of the sign, itself included."""
        return type_.bits - max(~self.smin, self.smax).bit_length()

    def admits(self, bits: int, type_: Type) -> bool:
        in_range = self.umin <= bits <= self.umax and self.smin <= type_.signed(bits) <= self.smax
        return in_range and not bits & self.zeros and bits & self.ones == self.ones


@cache
def unknown(type_: Type) -> Facts:
    return Facts(0, 0, 0, type_.max_unsigned, type_.min_signed, type_.max_signed)


def exactly(bits: int, type_: Type) -> Facts:
    signed = type_.signed(bits)
    return Facts(type_.max_unsigned ^ bits, bits, bits, bits, signed, signed)


TRUE, FALSE = exactly(1, i1), exactly(0, i1)


def known_bits(zeros: int, ones: int, type_: Type) -> Facts:
    return Facts(zeros & type_.max_unsigned, ones & type_.max_unsigned, *unknown(type_)[2:])


def xor_bits(a: Facts, b: Facts, type_: Type) -> Facts:
    """Returns the known bits of `a ^ b`."""
    return known_bits(a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros, type_)


def between(least: int, most: int, type_: Type) -> Facts:
    """Returns the facts of an integer in this range, after it wraps to the type's width."""
    span, mask, bias = most - least, type_.max_unsigned, type_.min_signed
    umin, smin = least & mask, (least - bias & mask) + bias
    unsigned = (umin, umin + span) if umin + span <= mask else (0, mask)
    signed = (smin, smin + span) if smin + span <= type_.max_signed else (bias, type_.max_signed)
    return Facts(0, 0, *unsigned, *signed)


def meet(type_: Type, *facts: Facts) -> Facts:
    """Combines facts that all hold at once. The known bits and the two ranges each sharpen the others."""
    zeros, ones, umin, umax, smin, smax = facts[0]
    for other in facts[1:]:
        zeros, ones = zeros | other.zeros, ones | other.ones
        umin, umax = max(umin, other.umin), min(umax, other.umax)
        smin, smax = max(smin, other.smin), min(smax, other.smax)
    mask, sign = type_.max_unsigned, -type_.min_signed
    umin, umax = max(umin, ones), min(umax, mask ^ zeros)
    smin, smax = max(smin, type_.signed(ones | sign & ~zeros)), min(smax, type_.signed(mask & ~zeros & (~sign | ones)))
    if smin >= 0 or umax < sign:
        umin, umax = smin, smax = max(umin, smin), min(umax, smax)
    elif smax < 0 or umin >= sign:
        umin, umax = max(umin, smin + 2 * sign), min(umax, smax + 2 * sign)
        smin, smax = umin - 2 * sign, umax - 2 * sign
    shared = mask & -1 << (umin ^ umax).bit_length()
    return Facts(zeros | shared & ~umin, ones | shared & umin, umin, umax, smin, smax)


def _either(a: Facts, b: Facts) -> Facts:
    ranges = min(a.umin, b.umin), max(a.umax, b.umax), min(a.smin, b.smin), max(a.smax, b.smax)
    return Facts(a.zeros & b.zeros, a.ones & b.ones, *ranges)


def join(*facts: Facts) -> Facts:
    """Returns what is still known if only one of some facts need hold."""
    return reduce(_either, facts)
