"""x86's own operations in general ones, as a programmer would write them for no machine in particular."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from eqsel import terms as T
from eqsel.rules.analysis.lanes import join, take
from eqsel.rules.matching import View
from eqsel.terms import ZERO_LANE, Term, flt, i8, i32, ieee, lshr, select, sext, slt, zext
from eqsel.terms.fixed_point import uabd, uadd_halves
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, Op, constant_lanes

from ..expansion import Expansion, Style, as_lanes, picked
from . import operations as X
from .specials import X86_INSTRUCTION, definition


def _fields(x: Term, bits: int) -> list[Term]:
    """Gives a vector for each place that a field has in a lane."""
    count = x.type.bits // bits
    return [picked(x, bits, range(first, x.type.lanes * count, count)) for first in range(count)]


def _products(term: Term, bits: int, first: LaneOp, style: Style) -> list[Term]:
    (a, b), count = term.args, term.type.bits // bits
    if style is Style.APART:
        return [
            first(x, term.type) * sext(y, term.type) for x, y in zip(_fields(a, bits), _fields(b, bits), strict=True)
        ]
    whole = first(as_lanes(a, bits), term.type.element) * sext(as_lanes(b, bits), term.type.element)
    return [take(whole, range(start, whole.type.lanes, count)) for start in range(count)]


def _on_vectors(expansion: Expansion) -> Expansion:
    def expand(term: Term, style: Style, view: View) -> Term:
        assert isinstance(term.op, LaneOp)
        return expansion(term, style, view) if term.type.lanes and term.type.bits >= 16 else term.op.define(term)

    return expand


def _never_saturates(term: Term, view: View) -> bool:
    unsigned, signed = (as_lanes(arg, 8) for arg in term.args)
    most, facts = view.facts(unsigned).umax, view.facts(signed)
    if signed.op is CONST:
        weights = [i8.signed(lane) for lane in constant_lanes(signed)]
        pairs = list(zip(weights[::2], weights[1::2], strict=True))
    else:
        pairs = [(facts.smin, facts.smin), (facts.smax, facts.smax)]
    return all(most * abs(x + y) <= term.type.max_signed for x, y in pairs)


def _byte_dot_sat(term: Term, style: Style, view: View) -> Term:
    return reduce(T.add if _never_saturates(term, view) else T.sadd_sat, _products(term, 8, zext, style))


def _byte_distance(term: Term, style: Style, _: View) -> Term:
    a, b = (as_lanes(arg, 8) for arg in term.args)
    total = a if b.value == 0 else b if a.value == 0 else uabd(a, b)
    if style is Style.APART:
        count = term.type.bits // 8
        return reduce(T.add, [zext(take(total, range(at, a.type.lanes, count)), term.type) for at in range(count)])
    while total.type.bits < term.type.bits:
        total = uadd_halves(as_lanes(total, 2 * total.type.bits))
    return total


def _apply_sign(term: Term, style: Style, _: View) -> Term:
    x, y = term.args
    if x is y:
        return abs(x)
    return x * T.smin(T.smax(y, -1), 1) if style is Style.TOGETHER else X.apply_sign.define(term)


def _block_lookup(term: Term, style: Style, view: View) -> Term:
    table, indices = term.args
    if indices.op is CONST:
        places = [
            ZERO_LANE if index > 127 else at & -16 | index & 15 for at, index in enumerate(constant_lanes(indices))
        ]
        return T.shuffle(table, mask=places)
    blocks = [range(start, min(start + 16, indices.type.lanes)) for start in range(0, indices.type.lanes, 16)]
    tables = [picked(table, 8, range(block.start, block.start + 16)) for block in blocks]

    def look_up(places: Term) -> Term:
        if len(set(tables)) == 1 and tables[0].op is CONST:
            return T.permute(tables[0], places)
        return join([T.permute(part, take(places, block)) for part, block in zip(tables, blocks, strict=True)])

    most = view.facts(indices).umax
    if most < 128:
        return look_up(indices if most < 16 else indices & 15)
    return select(slt(indices, 0), 0, look_up(indices & 15)) if style is Style.APART else look_up(indices & 0x8F)


def _upper_bound(x: Term) -> float:
    """Follows minima and maxima as x86 does them. The bound is infinite if the value may be a NaN."""
    if x.op is CONST:
        lanes = [ieee.decode(x.type, bits) for bits in x.attrs]
        return math.inf if any(map(math.isnan, lanes)) else max(lanes)
    if x.op is not select or x.args[0].op is not flt:
        return math.inf
    test, a, b = x.args
    if test.args == (a, b):
        return _upper_bound(b)
    return max(_upper_bound(a), _upper_bound(b)) if test.args == (b, a) else math.inf


def _to_integer(term: Term, _: Style, __: View) -> Term:
    """A float that is near the limit is whole already, so the test of its range need not wait for the rounding."""
    (x,), limit = term.args, -float(term.type.min_signed)
    is_whole_at_the_limit = x.type.precision < term.type.bits
    tested = x.args[0] if x.op in (T.roundeven, T.floor, T.ceil) and is_whole_at_the_limit else x
    converted = T.fptosi_sat(x, term.type)
    return converted if _upper_bound(tested) < limit else select(flt(tested, limit), converted, term.type.min_signed)


def _logic(table: int, operands: Sequence[Term]) -> Term:
    first, *rest = operands
    half = 1 << len(rest)
    ones = (1 << half) - 1
    off, on = table & ones, table >> half & ones
    if not rest:
        return T.const(-on, first.type) if off == on else first if on else ~first
    low, high = _logic(off, rest), _logic(on, rest)
    cases = {(off, off): low, (off, off ^ ones): first ^ low, (0, on): first & high, (off, 0): ~first & low}
    cases |= {(off, ones): first | low, (ones, on): ~first | high}
    return low if off == on else cases.get((off, on), first & high | ~first & low)


def _least_word(term: Term, _: Style, __: View) -> Term:
    keys = zext(term.args[0], i32) << 16
    return T.rotl(T.reduce(keys | T.step_vector(keys.type), by=T.umin), 16)


def _affine_map(term: Term, _: Style, __: View) -> Term:
    (x,), (images, offset) = term.args, term.attrs

    def table(flips: Sequence[int], start: int) -> Term:
        entries = [start]
        for flip in flips:
            entries += [entry ^ flip for entry in entries]
        return T.from_bits(entries, i8.with_lanes(16))

    return T.permute(table(images[:4], offset), x & 15) ^ T.permute(table(images[4:], 0), lshr(x, 4))


def _plainly(define: Callable[[Term], Term]) -> Expansion:
    return lambda term, *_: define(term)


EXPANSIONS: dict[Op, Expansion] = {
    X.word_dot: _on_vectors(lambda term, style, _: reduce(T.add, _products(term, term.type.bits // 2, sext, style))),
    X.byte_dot: _on_vectors(lambda term, style, _: reduce(T.add, _products(term, 8, zext, style))),
    X.byte_dot_sat: _on_vectors(_byte_dot_sat),
    X.byte_distance: _on_vectors(_byte_distance),
    X.apply_sign: _apply_sign,
    X.fptosi_or_least: _to_integer,
    X.BLOCK_LOOKUP: _block_lookup,
    X.TERNARY_LOGIC: _plainly(lambda term: _logic(term.attrs[0], term.args)),
    X.LEAST_WORD: _least_word,
    X.AFFINE_MAP: _affine_map,
    X86_INSTRUCTION: _plainly(definition),
}
