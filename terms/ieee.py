"""IEEE 754 arithmetic on bit patterns, for every float type. Results are rounded once, to nearest even."""

import math
import struct
from collections.abc import Callable
from fractions import Fraction

from .types import Type


def infinity(type_: Type) -> int:
    return type_.max_signed >> (type_.precision - 1) << (type_.precision - 1)


def quiet_nan(type_: Type) -> int:
    return infinity(type_) | 1 << (type_.precision - 2)


def _least_exponent(type_: Type) -> int:
    """Returns the exponent of the smallest subnormal."""
    return 3 - type_.precision - (1 << (type_.bits - type_.precision - 1))


def decode(type_: Type, bits: int) -> float:
    """Returns the value of a float's bits. A Python float holds every value of every float type exactly."""
    magnitude = bits & type_.max_signed
    if magnitude >= infinity(type_):
        value = math.inf if magnitude == infinity(type_) else math.nan
    else:
        scale = max((magnitude >> (type_.precision - 1)) - 1, 0)
        value = math.ldexp(magnitude - (scale << (type_.precision - 1)), scale + _least_exponent(type_))
    return -value if bits > type_.max_signed else value


def encode(type_: Type, value: float | Fraction) -> int:
    if isinstance(value, float) and (value == 0 or not math.isfinite(value)):
        sign = struct.pack(">d", value)[0] >> 7 << (type_.bits - 1)
        return quiet_nan(type_) if math.isnan(value) else sign | (infinity(type_) if value else 0)
    exact = abs(Fraction(value))
    if not exact:
        return 0
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    if exact < Fraction(2) ** exponent:
        exponent -= 1
    scale = max(exponent + 1 - type_.precision - _least_exponent(type_), 0)
    significand = round(exact / Fraction(2) ** (scale + _least_exponent(type_)))
    # A significand that rounds up to a power of two carries into the exponent field by itself.
    magnitude = min((scale << (type_.precision - 1)) + significand, infinity(type_))
    return magnitude | 1 << (type_.bits - 1) if value < 0 else magnitude


def fused(a: float, b: float, c: float) -> float | Fraction:
    """Returns a * b + c, not rounded."""
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    return Fraction(a) * Fraction(b) + Fraction(c) if math.isfinite(c) else c


def divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def remainder(a: float, b: float) -> float:
    return math.fmod(a, b) if b and not math.isinf(a) else math.nan


def square_root(a: float) -> float:
    return math.sqrt(a) if a >= 0 else math.nan


def to_integral(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda a: math.copysign(rounding(a), a) if math.isfinite(a) else a


def saturate(a: float, least: int, most: int) -> int:
    return 0 if math.isnan(a) else int(max(least, min(most, a)))
