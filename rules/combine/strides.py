"""Shuffles around changes of lane width. Evenly spaced lanes are fields of wider ones, and need not move at all."""

from collections.abc import Iterator

from eqsel.terms import Term, i8, i16, i32, lshr, sext, shuffle, var, zext
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.vector import SHUFFLE

from ..analysis.lanes import bitcast_lanes
from ..language import computed
from ..matching import View
from ..samples import Draws


def _strides(draw: Draws) -> Term:
    x, stride, extension = var("x", i8.with_lanes(8)), draw.one_of((2, 4)), draw.one_of((zext, sext))
    mask, wide = range(draw.one_of(range(stride)), 8, stride), draw.one_of((i16, i32))
    return draw.one_of((extension(shuffle(x, mask=mask), wide), shuffle(extension(x, wide), mask=mask)))


@computed(SHUFFLE, samples=_strides)
def lanes_are_picked_before_extension(term: Term, view: View) -> Iterator[Term]:
    source, (mask,) = term.args[0], term.attrs
    is_part = mask == tuple(range(mask[0], mask[0] + len(mask)))  # which splitting deals with
    for wide in (
        view.nodes(source) if len(term.args) == 1 and min(mask) >= 0 and not is_part and source.type.lanes else ()
    ):
        if isinstance(wide.op, LaneOp) and wide.op in (zext, sext) and wide.args[0].type.bits > 1:
            yield wide.op(shuffle(wide.args[0], mask=mask), term.type)


@computed(zext, sext, samples=_strides)
def spaced_lanes_are_fields(term: Term, view: View) -> Iterator[Term]:
    bits = term.args[0].type.bits
    for picked in view.nodes(term.args[0]) if term.type.lanes > 1 and bits >= 8 else ():
        source = picked.args[0] if picked.op is SHUFFLE and len(picked.args) == 1 else term
        stride, spare = divmod(source.type.lanes, term.type.lanes)
        if stride in (2, 4, 8) and not spare and stride * bits <= 64 and isinstance(term.op, LaneOp):
            first, whole = picked.attrs[0][0], bitcast_lanes(source, stride * bits)
            if 0 <= first < stride and picked.attrs[0] == tuple(range(first, source.type.lanes, stride)):
                above = (stride - 1 - first) * bits
                if term.op is sext:
                    field = (whole << above if above else whole) >> (stride - 1) * bits
                else:
                    field = lshr(whole, first * bits) if first else whole
                    field = field & picked.type.max_unsigned if above else field
                yield resize(field, term.type, term.op)
