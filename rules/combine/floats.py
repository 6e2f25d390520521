"""Float rules that are exact for every input, signed zeros included."""

import math
from collections.abc import Iterator
from itertools import product

from eqsel.terms import ieee

from ..prelude import *


@rule
def fneg_twice(x: Float) -> Equation:
    return equal(fneg(fneg(x)), x)


@rule
def fabs_of_fneg(x: Float) -> Equation:
    return equal(fabs(fneg(x)), fabs(x))


@rule
def fabs_twice(x: Float) -> Equation:
    return equal(fabs(fabs(x)), fabs(x))


@rule
def add_fneg(x: Float, y: Float) -> Equation:
    return equal(x + fneg(y), x - y)


@rule
def subtract_fneg(x: Float, y: Float) -> Equation:
    return equal(x - fneg(y), x + y)


@rule
def not_feq(x: Float, y: Float) -> Equation:
    return equal(~feq(x, y), fne(x, y))


@rule
def bits_of_fneg(x: Float) -> Equation:
    return equal(bits_of(fneg(x)), bits_of(x) ^ x.type.min_signed)


@rule
def bits_of_fabs(x: Float) -> Equation:
    return equal(bits_of(fabs(x)), bits_of(x) & x.type.max_signed)


@rule
def fabs_of_copysign(x: Float, y: Float) -> Equation:
    return equal(fabs(copysign(x, y)), fabs(x))


@rule
def minus_zero_adds_nothing_to_a_sum(x: Float, y: Float) -> Equation:
    return equal(x + -0.0 + y, x + y)


@rule
def twice_is_a_sum(x: Float) -> Equation:
    return equal(x * 2.0, x + x)


@rule
def minus_twice_is_subtracted(x: Float, y: Float) -> Equation:
    return equal(y + x * -2.0, y - (x + x))


@rule
def signs_of_fused_factors_cancel(x: Float, y: Float, z: Float) -> Equation:
    return equal(fma(fneg(x), fneg(y), z), fma(x, y, z))


@rule(types=WORDS[1:])
def flipped_sign_is_fneg(x: Int, to: AnyFloat) -> Equation | None:
    return equal(reinterpret(x ^ x.type.min_signed, to), -reinterpret(x, to)) if to.bits == x.type.bits else None


@rule
def two_tests_for_nan_are_one(x: Float, y: Float) -> Equation:
    return equal(unordered(x, 0) | unordered(y, 0), unordered(x, y))


@rule(on=vectors)
def nan_differs_from_itself(x: Float) -> Equation:
    return equal(unordered(x, x), ~feq(x, x))


@rule(on=vectors)
def zero_is_no_nan(x: Float) -> Equation:
    return equal(unordered(x, 0), unordered(x, x))


@rule
def positive_part_is_a_maximum(x: Float) -> Equation:
    return equal(select(flt(0.0, x), x, 0.0), maximumnum(x, 0.0))


def _by_constants(draw: Draws) -> Term:
    return var("x", draw.one_of((f16, f32, f64))) / draw.one_of((4.0, -0.5, 3.0, 32768.0, 2.0**-14))


@computed(fdiv, once=True, samples=_by_constants)
def fdiv_by_power_of_two_is_a_product(term: Term, _: View) -> Iterator[Term]:
    """`x / c = x * (1 / c)`, where c is a power of two whose inverse is exact."""
    (x, divisor), element = term.args, term.type.element
    number = math.nan if divisor.value is None else ieee.decode(element, divisor.value)
    if abs(math.frexp(number)[0]) == 0.5 and math.isfinite(1 / number):
        inverse = const(1 / number, term.type)
        if ieee.decode(element, inverse.attrs[0]) == 1 / number:
            yield x * inverse


# Conversions


@rule(for_each=[sitofp, uitofp], name="{convert}_of_a_truth_is_a_choice", on=vectors)
def conversion_of_a_boolean_is_a_choice(convert: LaneOp, on: Bool, wide: Wider, to: AnyFloat) -> Equation | None:
    return equal(convert(zext(on, wide), to), select(on, const(1, to), 0)) if wide.bits == to.bits else None


@rule(for_each=[(sitofp, -1), (uitofp, 1)], name="{convert}_of_one_bit_is_a_choice")
def conversion_of_one_bit_is_a_choice(convert: LaneOp, one: int, on: Bool, to: AnyFloat) -> Equation:
    return equal(convert(on, to), select(on, const(one, to), 0))


@rule(for_each=product([sitofp, uitofp], [fptosi_sat, fptoui_sat]), name="{back}_undoes_{there}", types=WORDS[:3])
def short_integer_comes_back_from_float(
    there: LaneOp, back: LaneOp, x: Int, via: AnyFloat, to: AnyInt
) -> Equation | None:
    if to not in WORDS:
        return None
    wide = (sext if there is sitofp else zext)(x, i64)
    least, most = (to.min_signed, to.max_signed) if back is fptosi_sat else (0, to.max_unsigned)
    is_exact = within(wide, max(least, -1 << via.precision), min(most, 1 << via.precision))
    return equal(back(there(x, via), to), resize(x, to, sext if there is sitofp else zext), when=is_exact)
