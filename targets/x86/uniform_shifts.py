"""Shifts of every lane by the same amount, for which x86 has one count in a register."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules.analysis.lanes import assemble, bitcast_lanes, lanes_of, take
from eqsel.rules.language import computed
from eqsel.rules.matching import View
from eqsel.rules.samples import Draws
from eqsel.terms import Term, from_bits, i8, i16, lshr, shl, shuffle, splat, var, zext
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, node
from eqsel.terms.vector import SHUFFLE, SPLAT

from .operations import by_one_count
from .subwords import SHIFTS


def _uniform_shifts(draw: Draws) -> Term:
    type_ = draw.one_of((i8, i16, T.i64)).with_lanes(draw.one_of((4, 16)))
    same = draw.one_of((splat(var("n", type_.element), type_), shuffle(var("v", type_), mask=[1] * type_.lanes)))
    return draw.one_of((*SHIFTS, T.rotl))(var("x", type_), draw.one_of((same, same & 7, 7 - same & 7)))


def _only_lane(term: Term, view: View, depth: int = 4) -> Term | None:
    """A vector of one lane, if every lane of the term is seen to hold it."""
    single = term.type.with_lanes(1)
    for each in view.nodes(term) if depth else ():
        if each.value is not None:
            return from_bits(each.value, single)
        if each.op is SPLAT:
            return splat(each.args[0], single)
        if each.op is SHUFFLE and len(set(each.attrs[0])) == 1:
            return assemble(lanes_of(each)[:1], single)
        if each.op in (T.and_, T.xor, T.add, T.sub, zext):
            lanes = [found for arg in each.args if (found := _only_lane(arg, view, depth - 1)) is not None]
            if len(lanes) == len(each.args):
                return node(each.op, single, tuple(lanes))
    return None


def _shifted_bytes(shift: LaneOp, x: Term, count: Term) -> Term:
    """Words are shifted, and the same shift of a constant says which bits to keep."""
    words, count = bitcast_lanes(x, 16), zext(count, i16)

    def moved(value: Term) -> Term:
        return bitcast_lanes(by_one_count(shl if shift is shl else lshr, value, count), 8)

    ones = moved(from_bits(-1, i16.with_lanes(min(words.type.lanes, 8))))
    result = moved(words) & take(ones, [int(shift is not shl)] * x.type.lanes)
    sign = moved(from_bits(0x8080, words.type))
    return (result ^ sign) - sign if shift is T.ashr else result


def _uniformly(shift: LaneOp, x: Term, count: Term) -> Term:
    if x.type.bits == 8:
        return _shifted_bytes(shift, x, count)
    if shift is T.ashr and x.type.bits == 64:  # which only AVX-512 has
        sign = by_one_count(lshr, from_bits(x.type.min_signed, x.type), count)
        return (by_one_count(lshr, x, count) ^ sign) - sign
    return by_one_count(shift, x, count)


@computed(*SHIFTS, T.rotl, samples=_uniform_shifts)
def shift_by_one_count(term: Term, view: View) -> Iterator[Term]:
    (x, amount), shift, last = term.args, term.op, term.type.bits - 1
    if x.type.lanes < 2 or x.type.lanes % 2 or not last or amount.op is CONST or not isinstance(shift, LaneOp):
        return
    if (count := _only_lane(amount, view)) is None:
        return
    if shift is T.rotl:
        yield _uniformly(shl, x, count & last) | _uniformly(lshr, x, -count & last)
        return
    if last > 7:
        yield by_one_count(shift, x, count)
    if view.facts(amount).umax <= last:
        yield _uniformly(shift, x, count)
