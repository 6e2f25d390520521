"""Shifts of every lane by the same amount, for which x86 has one count in a register."""

from collections.abc import Iterator

from eqsel.rules.analysis.lanes import assemble, bitcast_lanes, lanes_of, take
from eqsel.rules.lower.shifts import sign_by_comparison
from eqsel.rules.prelude import *

from ..operations import by_one_count


def _uniform_shifts(draw: Draws) -> Term:
    type_ = draw.one_of((i8, i16, i64)).with_lanes(draw.one_of((4, 16)))
    same = draw.one_of((splat(var("n", type_.element), type_), shuffle(var("v", type_), mask=[1] * type_.lanes)))
    return draw.one_of((*SHIFTS, rotl))(var("x", type_), draw.one_of((same, same & 7, same & 15, 7 - same & 7)))


def _only_lane(term: Term, view: View, depth: int = 4) -> Term | None:
    """Returns a vector of one lane, if every lane of the term is seen to hold it."""
    if not depth:
        return None
    single = term.type.with_lanes(1)
    for enode in view.nodes(term):
        if enode.value is not None:
            return from_bits(enode.value, single)
        if enode.op is SPLAT:
            return splat(enode.args[0], single)
        if enode.op is SHUFFLE and len(set(enode.attrs[0])) == 1:
            return assemble(lanes_of(enode)[:1], single)
        if enode.op in (and_, xor, add, sub, zext):
            lanes = [found for arg in enode.args if (found := _only_lane(arg, view, depth - 1)) is not None]
            if len(lanes) == len(enode.args):
                return node(enode.op, single, tuple(lanes))
    return None


def _shifted_bytes(shift: LaneOp, x: Term, count: Term) -> Term:
    """Words are shifted, and the same shift of a constant says which bits to keep."""
    words, count = bitcast_lanes(x, 16), zext(count, i16)

    def moved(value: Term) -> Term:
        return bitcast_lanes(by_one_count(value, count, shift=shl if shift is shl else lshr), 8)

    ones = moved(from_bits(-1, i16.with_lanes(min(words.type.lanes, 8))))
    result = moved(words) & take(ones, [int(shift is not shl)] * x.type.lanes)
    sign = moved(from_bits(0x8080, words.type))
    return (result ^ sign) - sign if shift is ashr else result


def _uniformly(shift: LaneOp, x: Term, count: Term) -> Term:
    if x.type.bits == 8:
        return _shifted_bytes(shift, x, count)
    if shift is ashr and x.type.bits == 64:  # Only AVX-512 has this shift.
        sign = by_one_count(from_bits(x.type.min_signed, x.type), count, shift=lshr)
        return (by_one_count(x, count, shift=lshr) ^ sign) - sign
    return by_one_count(x, count, shift=shift)


@computed(*SHIFTS, rotl, samples=_uniform_shifts)
def shift_by_one_count(term: Term, view: View) -> Iterator[Term]:
    """`shift(v, splat(n)) = by_one_count(v, n, shift=shift)`, however the lanes of the amount come to be alike."""
    (x, amount), shift, last = term.args, term.op, term.type.bits - 1
    if x.type.lanes < 2 or x.type.lanes % 2 or not last or amount.op is CONST or not isinstance(shift, LaneOp):
        return
    if (count := _only_lane(amount, view)) is None:
        return
    if shift is rotl:
        yield _uniformly(shl, x, count & last) | _uniformly(lshr, x, -count & last)
        return
    if last > 7:
        yield by_one_count(x, count, shift=shift)
    if view.facts(amount).umax <= last or (last == 7 and shift is not ashr):  # A larger count leaves an empty mask.
        yield _uniformly(shift, x, count)


@rule(types=(i32, i64), on=vectors)
def shifted_one_is_rotated(amount: Varying) -> Equation:
    return equal(1 << (amount & amount.type.bits - 1), rotl(1, amount))


# A comparison with zero may take another port than a shift.


@rule(types=(i16, i32), on=vectors)
def sign_bit_is_added_by_a_comparison(x: Int, y: Int) -> Equation:
    return equal(x + lshr(y, y.type.bits - 1), x - sext(slt(y, 0), x.type))


BY_COMPARISON = RuleSet.of(sign_by_comparison, sign_bit_is_added_by_a_comparison)
