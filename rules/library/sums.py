"""Sums over a vector's lanes, begun at the narrow width that the lanes came from."""

from collections.abc import Iterator

from eqsel.terms import Term, Type, add, bitcast, i8, i16, i32, i64, mul, reduce, sext, var, zext
from eqsel.terms.fixed_point import sadd_halves, sdot_quarters, uadd_halves, udot_quarters
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.vector import REDUCE

from ..analysis import MAX_VSCALE
from ..language import computed
from ..matching import View
from ..samples import Draws


def _sums(draw: Draws) -> Term:
    wide, extension = draw.one_of((i32, i16, i64)), draw.one_of((zext, sext))
    type_ = i8.with_lanes(*draw.one_of(((8, False), (4, True), (6, False))))
    a, b = (extension(var(name, type_), wide) for name in "ab")
    return reduce(draw.one_of((a, a * b)), draw.one_of((None, var("x", wide))), by=add)


def _fits(x: Term, bits: int, extension: LaneOp, view: View, times: int = 1) -> bool:
    """Whether a sum of so many lanes is the extension of its low bits."""
    facts = view.facts(x)
    if extension is zext:
        return times * facts.umax < 1 << bits
    return -(1 << bits - 1) <= times * facts.smin and times * facts.smax < 1 << bits - 1


def _regrouped(x: Term, narrow: Type, count: int) -> Term:
    """Each run of lanes, truncated, as the fields of one lane."""
    return bitcast(
        resize(x, narrow), narrow.with_bits(count * narrow.bits).with_lanes(x.type.lanes // count, x.type.scalable)
    )


def _is_plain_sum(term: Term) -> bool:
    return term.attrs[0] is add and len(term.args) == 1 and term.type in (i16, i32, i64)


@computed(REDUCE, samples=_sums)
def start_is_added_last(term: Term, _: View) -> Iterator[Term]:
    if term.attrs[0] is add and len(term.args) == 2:
        yield term.args[1] + reduce(term.args[0], by=add)


@computed(REDUCE, samples=_sums)
def small_sum_is_narrow(term: Term, view: View) -> Iterator[Term]:
    x = term.args[0]
    for extension in (zext, sext) if _is_plain_sum(term) else ():
        narrow = term.type.with_bits(term.type.bits // 2)
        if _fits(x, narrow.bits, extension, view, x.type.count_at(MAX_VSCALE)):
            yield extension(reduce(resize(x, narrow), by=add), term.type)
            return


@computed(REDUCE, samples=_sums)
def neighbours_are_added_first(term: Term, view: View) -> Iterator[Term]:
    x = term.args[0]
    narrower = [each for each in (i8, i16, i32) if each.bits < x.type.bits]
    for narrow in narrower if _is_plain_sum(term) and x.type.lanes % 2 == 0 else ():
        for extension, pairs in ((zext, uadd_halves), (sext, sadd_halves)):
            if _fits(x, narrow.bits, extension, view):
                yield reduce(resize(pairs(_regrouped(x, narrow, 2)), term.type, extension), by=add)
                return


@computed(REDUCE, samples=_sums)
def sum_of_byte_products_is_a_dot_product(term: Term, view: View) -> Iterator[Term]:
    x = term.args[0]
    for product in view.spellings(x) if _is_plain_sum(term) and x.type.lanes % 4 == 0 else ():
        for extension, dot in ((zext, udot_quarters), (sext, sdot_quarters)) if product.op is mul else ():
            if all(_fits(factor, 8, extension, view) for factor in product.args):
                dots = dot(*[_regrouped(factor, i8, 4) for factor in product.args])
                yield resize(reduce(resize(dots, i64, extension) if term.type is i64 else dots, by=add), term.type)
