"""Float arithmetic that rounds nothing, or rounds alike, and so may be done another way."""

import math
from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, const, f16, f32, f64, i8, i16, i32, ieee, var
from eqsel.terms.integers import resize

from ..idioms.idiom import idiom
from ..language import Equation, Float, equal, rule
from ..matching import View
from ..samples import Draws


def _by_constants(draw: Draws) -> Term:
    return var("x", draw.one_of((f16, f32, f64))) / draw.one_of((4.0, -0.5, 3.0, 32768.0, 2.0**-14))


@idiom(t.fdiv, samples=_by_constants)
def fdiv_by_power_of_two_is_a_product(term: Term, _: View) -> Iterator[Term]:
    (x, divisor), element = term.args, term.type.element
    number = math.nan if divisor.value is None else ieee.decode(element, divisor.value)
    if abs(math.frexp(number)[0]) == 0.5 and math.isfinite(1 / number):
        inverse = const(1 / number, term.type)
        yield from [x * inverse] * (ieee.decode(element, inverse.attrs[0]) == 1 / number)


def _round_trips(draw: Draws) -> Term:
    there, back = draw.one_of((t.sitofp, t.uitofp)), draw.one_of((t.fptosi_sat, t.fptoui_sat))
    return back(there(var("x", draw.one_of((i8, i16))), draw.one_of((f16, f32))), draw.one_of((i16, i32)))


@idiom(t.fptosi_sat, t.fptoui_sat, samples=_round_trips)
def short_integer_comes_back_from_float(term: Term, view: View) -> Iterator[Term]:
    number, to = term.args[0], term.type
    if number.op in (t.sitofp, t.uitofp):
        facts, is_signed = view.facts(number.args[0]), number.op is t.sitofp
        least, most = (facts.smin, facts.smax) if is_signed else (facts.umin, facts.umax)
        floor, ceiling = (to.min_signed, to.max_signed) if term.op is t.fptosi_sat else (0, to.max_unsigned)
        if floor <= least and most <= ceiling and max(-least, most) <= 1 << number.type.precision:
            yield resize(number.args[0], to, t.sext if is_signed else t.zext)


@rule
def positive_part_is_a_maximum(x: Float) -> Equation:
    return equal(t.select(t.flt(0.0, x), x, 0.0), t.maximumnum(x, 0.0))
