"""Selects without a select."""

from ..prelude import *


@rule
def select_by_mask(x: Int, y: Int, on: Bool) -> Equation:
    return equal(select(on, x, y), (x ^ y) & sext(on, x.type) ^ y)


@rule
def select_floats_as_bits(x: Float, y: Float, on: Bool) -> Equation:
    return equal(select(on, x, y), with_type(select(on, bits_of(x), bits_of(y)), x.type))
