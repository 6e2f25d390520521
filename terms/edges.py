"""The values that tests should try first."""

import math
from functools import lru_cache

from . import ieee
from .types import Type


@lru_cache(maxsize=256)
def edges(type_: Type) -> list[int]:
    """Returns the bits of the lanes where operations are most likely to go wrong."""
    if type_.is_float:
        numbers = [0, 1, 0.5, 1.5, 2.5, 3, 127.5, 255, 2.0**15, 2.0**31, 2.0**32, 2.0**63, 2.0**64, math.inf]
        positive = [*(ieee.encode(type_, float(number)) for number in numbers), 1, ieee.infinity(type_) - 1]
        return [*positive, *(bits | -type_.min_signed for bits in positive), ieee.quiet_nan(type_)]
    bounds = [
        0,
        type_.bits,
        *(sign << bits for bits in (7, 8, 15, 16, 31, 32, 63, 64, type_.bits - 1) for sign in (1, -1)),
    ]
    return list(dict.fromkeys(bound + step & type_.max_unsigned for bound in bounds for step in (0, 1, -1, 2)))
