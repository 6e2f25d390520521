"""Sums and extremes of a vector's lanes, begun at the narrow width that the lanes came from."""

from collections.abc import Iterator

from eqsel.terms import (
    Term,
    add,
    i8,
    i16,
    i32,
    i64,
    reduce,
    sext,
    smax,
    smin,
    umax,
    umin,
    var,
    zext,
)
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.vector import REDUCE

from ..analysis.transfer import MAX_VSCALE
from ..language import computed
from ..matching import View
from ..samples import Draws
from .reductions import compared_lanes

_UNSIGNED = {smin: umin, smax: umax, umin: umin, umax: umax}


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


def _is_plain_sum(term: Term) -> bool:
    return term.attrs[0] is add and len(term.args) == 1 and term.type in (i16, i32, i64)


@computed(REDUCE, samples=_sums)
def start_is_added_last(term: Term, _: View) -> Iterator[Term]:
    if term.attrs[0] is add and len(term.args) == 2:
        yield term.args[1] + reduce(term.args[0], by=add)


@computed(REDUCE, samples=_sums)
def small_sum_is_narrow(term: Term, view: View) -> Iterator[Term]:
    x = term.args[0]
    masks = (each.args[0] for each in view.nodes(x) if each.op is sext and each.args[0].type.bits == 1)
    is_as_compared = any(compared_lanes(mask, view) is term.type for mask in masks)  # narrowing it takes as long
    for extension in (zext, sext) if _is_plain_sum(term) and not is_as_compared else ():
        narrow = term.type.with_bits(term.type.bits // 2)
        if _fits(x, narrow.bits, extension, view, x.type.count_at(MAX_VSCALE)):
            yield extension(reduce(resize(x, narrow), by=add), term.type)
            return


def _extremes(draw: Draws) -> Term:
    wide = draw.one_of((zext, sext))(var("a", i8.with_lanes(4)), draw.one_of((i16, i32)))
    return reduce(wide, by=draw.one_of(list(_UNSIGNED)))


@computed(REDUCE, samples=_extremes)
def extreme_of_small_lanes_is_narrow(term: Term, view: View) -> Iterator[Term]:
    x, (by,), narrow = term.args[0], term.attrs, term.type.with_bits(max(term.type.bits // 2, 1))
    for extension in (zext, sext) if by in _UNSIGNED and len(term.args) == 1 and term.type in (i16, i32, i64) else ():
        if _fits(x, narrow.bits, extension, view):
            yield extension(reduce(resize(x, narrow), by=_UNSIGNED[by] if extension is zext else by), term.type)
            return
