"""Reductions merge, and counts of bits are reductions."""

from collections.abc import Iterator
from itertools import islice

from eqsel import terms as t
from eqsel.terms import Term, Type, bitcast, i1, i8, i16, reduce, var
from eqsel.terms.fixed_point import uadd_halves
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.term import from_bits, node
from eqsel.terms.vector import BITCAST, REDUCE, REORDERABLE

from ..analysis.lanes import bitcast_lanes
from ..language import computed
from ..lower.masks import mask_bits
from ..matching import View
from ..samples import Draws


def _two_reductions(draw: Draws) -> Term:
    by, scalable = draw.one_of(REORDERABLE), draw.one_of((False, True))
    a, b = var("a", i8.with_lanes(2, scalable)), var("b", i8.with_lanes(draw.one_of((2, 4)), scalable))
    return by(reduce(a, by=by), reduce(b, by=by))


def _counts(draw: Draws) -> Term:
    a, b = (bitcast(var(name, i1.with_lanes(16)), i16) for name in "ab")
    return t.ctpop(a) + t.ctpop(b) if draw.one_of((False, True)) else t.ctpop(a)


def _small_sums(draw: Draws) -> Term:
    a, b = (reduce(var(name, i8.with_lanes(4)) & draw.one_of((15, 63)), by=t.add) for name in "ab")
    return t.zext(a, i16) + t.zext(b, i16)


def _questions(draw: Draws) -> Term:
    a, b = (var(name, i8.with_lanes(4)) for name in "ab")
    return reduce(draw.one_of((t.ne(a, b), ~t.ult(a, b), t.sle(a, b))), by=draw.one_of((t.or_, t.and_)))


def _sums_of_counts(draw: Draws) -> Term:
    return reduce(t.ctpop(var("a", draw.one_of((i16, t.i32)).with_lanes(draw.one_of((2, 4))))), by=t.add)


def _reduced(term: Term, by: object, view: View) -> list[Term]:
    return [
        each.args[0] for each in view.nodes(term) if each.op is REDUCE and each.attrs == (by,) and len(each.args) == 1
    ]


@computed(*REORDERABLE, samples=_two_reductions)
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


@computed(t.add, samples=_small_sums)
def small_sums_are_added_before_extension(term: Term, view: View) -> Iterator[Term]:
    if term.type.lanes:
        return
    a, b = (
        next(
            (each.args[0] for each in view.nodes(arg) if each.op is t.zext and _reduced(each.args[0], t.add, view)),
            None,
        )
        for arg in term.args
    )
    if (
        a is not None
        and b is not None
        and a.type is b.type
        and view.facts(a).umax + view.facts(b).umax <= a.type.max_unsigned
    ):
        yield t.zext(a + b, term.type)


def compared_lanes(mask: Term, view: View) -> Type:
    """Integers as wide as the lanes that a mask came from, in which it is cheapest to add up."""
    bits = max((each.type.bits for each in view.nodes(mask)[0].args), default=8)
    return t.integer(bits) if bits in (16, 32, 64) else i8


@computed(t.ctpop, samples=_counts)
def count_of_mask_bits_is_a_sum(term: Term, view: View) -> Iterator[Term]:
    for cast in view.nodes(term.args[0]) if not term.type.lanes else ():
        if cast.op is BITCAST and (mask := cast.args[0]).type.element is i1:
            if (lanes := compared_lanes(mask, view)) is i8:
                yield resize(reduce(t.zext(mask, i8), by=t.add), term.type)
            else:
                yield resize(-reduce(t.sext(mask, lanes), by=t.add), term.type)


def _tallies(draw: Draws) -> Term:
    x = var("x", i16.with_lanes(draw.one_of((8, 4, 16))))
    return reduce(draw.one_of((t.zext(t.ult(x, 900), i8), t.lshr(x, 15), t.sext(t.eq(x, 0), i16))), by=t.add)


def _counted(vector: Term, view: View) -> Iterator[tuple[Term, bool]]:
    """The mask whose lanes a vector has as ones, or as all ones."""
    for each in view.nodes(vector):
        if each.op in (t.zext, t.sext) and each.args[0].type.element is i1:
            yield each.args[0], each.op is t.sext
        elif each.op is t.lshr and each.args[1].value == each.type.bits - 1 > 0:
            yield t.slt(each.args[0], 0), False


@computed(REDUCE, samples=_tallies)
def sum_of_truths_is_a_count(term: Term, view: View) -> Iterator[Term]:
    vector = term.args[0]
    is_short_sum = (
        term.attrs == (t.add,) and len(term.args) == 1 and not vector.type.scalable and vector.type.lanes <= 64
    )
    for mask, is_negated in islice(_counted(vector, view), 1) if is_short_sum and term.type.bits >= 8 else ():
        count = resize(t.ctpop(mask_bits(mask)), term.type)
        yield -count if is_negated else count
        negated = reduce(t.sext(mask, compared_lanes(mask, view)), by=t.add)
        yield resize(negated, term.type, t.sext) if is_negated else resize(-negated, term.type)


def _bounded_extremes(draw: Draws) -> Term:
    extreme = reduce(var("x", i8.with_lanes(4)), by=draw.one_of((t.umax, t.umin, t.smax, t.smin)))
    operands = [extreme, draw.constant(i8)][:: draw.one_of((1, -1))]
    return draw.one_of((t.ult, t.slt))(*operands)


@computed(t.ult, t.slt, samples=_bounded_extremes)
def bound_on_an_extreme_is_on_the_lanes(term: Term, view: View) -> Iterator[Term]:
    extremes = (t.umax, t.umin) if term.op is t.ult else (t.smax, t.smin)
    for side in (0, 1) if not term.type.lanes else ():
        bound = term.args[1 - side].value
        for is_least, extreme in enumerate(extremes) if bound is not None else ():
            for vector in _reduced(term.args[side], extreme, view)[:1]:
                operands = (vector, from_bits(bound or 0, vector.type))[:: -1 if side else 1]
                yield reduce(
                    node(term.op, vector.type.with_bits(1), operands), by=t.and_ if is_least == side else t.or_
                )


@computed(REDUCE, samples=_questions)
def not_any_is_all_not(term: Term, view: View) -> Iterator[Term]:
    if term.type is i1 and len(term.args) == 1 and (dual := {t.or_: t.and_, t.and_: t.or_}.get(term.attrs[0])):
        for mask in view.nodes(term.args[0]):
            if mask.op in (t.ne, t.sle, t.ule) or (mask.op is t.xor and mask.args[1].value == 1):
                yield ~reduce(mask.args[0] if mask.op is t.xor else ~mask, by=dual)
                return


@computed(REDUCE, samples=_sums_of_counts)
def ones_are_counted_by_the_byte(term: Term, view: View) -> Iterator[Term]:
    vector = term.args[0]
    is_short = (
        term.attrs == (t.add,) and len(term.args) == 1 and not vector.type.scalable and vector.type.size < 1 << 16
    )
    for count in view.nodes(vector) if is_short and term.type.bits in (16, 32, 64) else ():
        if count.op is t.ctpop:
            yield resize(
                reduce(uadd_halves(bitcast_lanes(t.ctpop(bitcast_lanes(count.args[0], 8)), 16)), by=t.add), term.type
            )
