"""Arithmetic on a splat or on a step vector is done once, on the scalar."""

from collections.abc import Iterator

from eqsel.terms import (
    Term,
    add,
    ashr,
    extract_element,
    from_bits,
    i16,
    i64,
    insert_element,
    lshr,
    mul,
    sext,
    shl,
    splat,
    step_vector,
    trunc,
    var,
    zext,
)
from eqsel.terms.op import LaneOp
from eqsel.terms.vector import EXTRACT_ELEMENT, INSERT_ELEMENT, SPLAT, STEP_VECTOR

from ..language import computed
from ..matching import View
from ..samples import Draws

_SAMPLE = i64.with_lanes(2, True)


def _lanes(draw: Draws) -> Term:
    x, index = var("x", i64), draw.one_of((0, 1, 2))
    return extract_element(draw.one_of((splat(x, _SAMPLE), insert_element(var("a", _SAMPLE), x, index))), index)


def _offsets(draw: Draws) -> Term:
    return draw.one_of((mul, shl))(var("a", _SAMPLE) + splat(var("x", i64), _SAMPLE), draw.one_of((3, 5)))


def _steps(draw: Draws) -> Term:
    return trunc(draw.one_of((step_vector(_SAMPLE), splat(var("x", i64), _SAMPLE))), i16)


@computed(EXTRACT_ELEMENT, samples=_lanes)
def scalable_lane_is_what_was_put_there(term: Term, view: View) -> Iterator[Term]:
    vector, index = term.args
    if vector.type.scalable and view.facts(index).umax < vector.type.lanes:
        for each in view.nodes(vector):
            if each.op is SPLAT or (each.op is INSERT_ELEMENT and each.args[2] is index):
                yield each.args[each.op is INSERT_ELEMENT]


@computed(mul, shl, samples=_offsets)
def uniform_offset_is_scaled_apart(term: Term, view: View) -> Iterator[Term]:
    """It can then move to the base of a gather or a scatter."""
    scale, factor = term.op, term.args[1]
    assert isinstance(scale, LaneOp)
    is_offsets = term.type.lanes and term.type.element is i64 and factor.value is not None
    for total in (each for each in view.nodes(term.args[0]) if each.op is add) if is_offsets else ():
        for varying, uniform in (total.args, total.args[::-1]):
            for each in (each for each in view.nodes(uniform) if each.op is SPLAT):
                yield scale(varying, factor) + splat(scale(each.args[0], from_bits(factor.attrs, i64)), term.type)


@computed(trunc, samples=_steps)
def steps_and_splats_are_made_narrow(term: Term, view: View) -> Iterator[Term]:
    for each in view.nodes(term.args[0]) if term.type.lanes and term.type.bits > 1 else ():
        if each.op is STEP_VECTOR:
            yield step_vector(term.type)
        elif each.op is SPLAT:
            yield splat(trunc(each.args[0], term.type.element), term.type)


def _small_splats(draw: Draws) -> Term:
    return splat(draw.one_of((lshr, ashr))(var("x", i16), draw.one_of((9, 8, 7))), i16.with_lanes(4))


@computed(SPLAT, samples=_small_splats)
def small_splat_is_an_extension(term: Term, view: View) -> Iterator[Term]:
    (x,), narrow = term.args, term.type.with_bits(term.type.bits // 2)
    facts = view.facts(x) if term.type.is_int and term.type.bits in (16, 32) else None
    if facts and (facts.umax <= narrow.max_unsigned or facts.sign_bits(term.type) > narrow.bits):
        yield (zext if facts.umax <= narrow.max_unsigned else sext)(splat(trunc(x, narrow.element), narrow), term.type)
