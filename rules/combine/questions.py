"""Whether any lane, or every lane, passes a test: asked of bits, which can be merged before they are looked at."""

from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, eq, from_bits, i1, i16, i32, ne, var
from eqsel.terms.vector import REDUCE

from ..analysis.lanes import contiguous, take
from ..language import computed
from ..matching import View
from ..samples import Draws

_BLOCK = 128  # bits, which every machine with vectors can ask about at once


def _is_one_bit(x: Term, view: View) -> bool:
    shifts = (each.args for each in view.nodes(x) if each.op is t.shl)
    is_shifted = any(one.value == 1 and view.facts(amount).umax < x.type.bits for one, amount in shifts)
    return is_shifted or (x.value or 0).bit_count() == 1


def witness_of(mask: Term, truth: bool, view: View, depth: int = 4) -> Term | None:
    """A vector that has a bit set in just those lanes where the mask has this truth."""
    for each in view.nodes(mask) if depth else ():
        first, last = (each.args[0], each.args[-1]) if each.args else (each, each)
        if each.op is (ne if truth else eq) and first.type.bits > 1:
            masked = [inner.args[0] for inner in view.nodes(first) if inner.op is t.and_ and inner.args[1] is last]
            return first if last.value == 0 else ~masked[0] & last if masked else first ^ last
        if each.op is (t.ult if truth else t.ule) and first.type.bits in (8, 16):
            return t.usub_sat(last, first) if truth else t.usub_sat(first, last)
        if each.op is t.trunc:
            return (first if truth else ~first) & 1
        if each.op is (eq if truth else ne) and last.value == 0:
            for inner in (inner for inner in view.nodes(first) if inner.op is t.and_):
                for other, bit in (inner.args, inner.args[::-1]):
                    if _is_one_bit(bit, view):
                        return ~other & bit
        if each.op is t.xor and last.value == 1:
            return witness_of(first, not truth, view, depth - 1)
        if each.op is (t.or_ if truth else t.and_):
            a, b = (witness_of(arg, truth, view, depth - 1) for arg in each.args)
            if a is not None and b is not None and a.type is b.type:
                return a | b
    return None


def questions(draw: Draws) -> Term:
    lanes = draw.one_of((4, 16, 2))
    a, b, x, y = (var(name, (i32 if name in "ab" else i16).with_lanes(lanes)) for name in "abxy")
    of_pairs = (eq(a & 1, b & 1), ne(a & 4, 0), eq(a & 6, 6), t.trunc(a, i1), ~eq(a & b & 1, 0), eq(b & 2, 0))
    masks = [*of_pairs, t.ult(x, y), t.ule(x, y), ne(a & 1 << (b & 31), 0)]
    mask = draw.one_of((draw.one_of(masks), draw.one_of((t.and_, t.or_))(draw.one_of(masks), draw.one_of(masks))))
    return draw.one_of((t.reduce(mask, by=draw.one_of((t.or_, t.and_))), eq(t.reduce(x | -2, by=t.and_), -1)))


def _halves_merged(bits: Term) -> Term:
    """A mask that is the same for every lane is applied last."""
    if bits.op is t.and_ and (mask := bits.args[1].value) is not None:
        return _halves_merged(bits.args[0]) & mask
    return t.or_(*[take(bits, half) for half in contiguous(bits.type.lanes)])


@computed(REDUCE, samples=questions)
def question_is_put_to_both_halves_at_once(term: Term, view: View) -> Iterator[Term]:
    mask, is_any = term.args[0], term.attrs[0] is t.or_
    if term.type is not i1 or len(term.args) > 1 or term.attrs[0] not in (t.or_, t.and_) or mask.type.scalable:
        return
    bits = witness_of(mask, is_any, view)
    if bits is not None and bits.type.size > _BLOCK and bits.type.lanes.bit_count() == 1 < bits.type.lanes:
        yield t.reduce((ne if is_any else eq)(_halves_merged(bits), 0), by=term.attrs[0])


@computed(eq, ne, samples=questions)
def short_vector_is_tested_as_an_integer(term: Term, view: View) -> Iterator[Term]:
    value, bound = term.args[0], term.args[1].value
    by = {0: t.or_, value.type.max_unsigned: t.and_}.get(bound) if bound is not None and not value.type.lanes else None
    for each in view.nodes(value) if by else ():
        is_reduction = each.op is REDUCE and each.attrs == (by,) and len(each.args) == 1
        if is_reduction and (vector := each.args[0]).type.size in (16, 32, 64) and not vector.type.scalable:
            whole = t.bitcast(vector, t.integer(vector.type.size))
            yield term.with_args((whole, from_bits(-(by is t.and_), whole.type)))
