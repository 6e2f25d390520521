"""Reductions merge, and tests of a mask's bits are reductions of the mask."""

from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, bitcast, i1, i8, i16, reduce, var
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.vector import BITCAST, REDUCE

from ..language import computed
from ..matching import View
from ..samples import Draws

_REORDERABLE = (t.add, t.mul, t.and_, t.or_, t.xor, t.smin, t.smax, t.umin, t.umax)


def _two_reductions(draw: Draws) -> Term:
    by, scalable = draw.one_of(_REORDERABLE), draw.one_of((False, True))
    a, b = var("a", i8.with_lanes(2, scalable)), var("b", i8.with_lanes(draw.one_of((2, 4)), scalable))
    return by(reduce(a, by=by), reduce(b, by=by))


def _mask_tests(draw: Draws) -> Term:
    bits = bitcast(var("on", i1.with_lanes(16)), i16)
    return draw.one_of((t.ctpop(bits), draw.one_of((t.eq, t.ne))(bits, draw.one_of((0, -1)))))


def _reduced(term: Term, by: object, view: View) -> list[Term]:
    return [
        each.args[0]
        for each in view.spellings(term)
        if each.op is REDUCE and each.attrs == (by,) and len(each.args) == 1
    ]


@computed(*_REORDERABLE, samples=_two_reductions)
def two_reductions_are_one(term: Term, view: View) -> Iterator[Term]:
    by = term.op
    assert isinstance(by, LaneOp)
    for a in _reduced(term.args[0], by, view)[:1] if not term.type.lanes else ():
        for b in _reduced(term.args[1], by, view)[:1]:
            short, long = sorted((a, b), key=lambda each: each.type.lanes)
            if a.type is b.type:
                yield reduce(by(a, b), by=by)
            elif a.type.scalable == b.type.scalable and long.type.lanes == 2 * short.type.lanes:
                low, high = (t.extract_subvector(long, short.type, index=at) for at in (0, short.type.lanes))
                yield reduce(by(by(low, high), short), by=by)


@computed(t.eq, t.ne, t.ctpop, samples=_mask_tests)
def mask_bits_are_reduced(term: Term, view: View) -> Iterator[Term]:
    bits = term.args[0]
    for cast in view.spellings(bits) if not bits.type.lanes else ():
        if cast.op is not BITCAST or (mask := cast.args[0]).type.element is not i1:
            continue
        if term.op is t.ctpop:
            yield resize(reduce(t.zext(mask, i8), by=t.add), term.type)
        elif term.args[1].value == 0:
            yield reduce(mask, by=t.or_) if term.op is t.ne else ~reduce(mask, by=t.or_)
        elif term.args[1].value == bits.type.max_unsigned:
            yield reduce(mask, by=t.and_) if term.op is t.eq else ~reduce(mask, by=t.and_)
