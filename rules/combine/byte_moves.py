"""Follows each byte of a vector back through shuffles, casts, shifts and masks, so that a chain becomes one shuffle."""

from collections.abc import Iterator, Sequence
from math import gcd

from eqsel.terms.term import constant_lanes

from ..analysis.lanes import assemble, lanes_of, moves_lanes
from ..prelude import *

Byte = tuple[Term, int] | None  # None is zero
_DEPTH = 6
_RENAMES = (BITCAST, reinterpret)
_SHIFTS = (shl, lshr, rotl)
_RESIZES = (zext, sext, trunc)


def _own(term: Term) -> list[Byte]:
    size = term.type.bits // 8
    if term.op is not CONST:
        return [(term, place) for place in range(term.type.size // 8)]
    content = [lane >> 8 * at & 0xFF for lane in constant_lanes(term) for at in range(size)]
    return [(term, place) if byte else None for place, byte in enumerate(content)]


def _shifted(term: Term, source: Sequence[Byte]) -> list[Byte]:
    size, found = term.type.bits // 8, []
    for place in range(len(source)):
        amounts = term.args[1].attrs
        distance = amounts[place // size % len(amounts)] // 8
        at = place % size + (distance if term.op is lshr else -distance)
        at = at % size if term.op is rotl else at
        found.append(source[place - place % size + at] if 0 <= at < size else None)
    return found


def _resized(term: Term, leader: Term, source: Sequence[Byte]) -> list[Byte]:
    old, new = term.args[0].type.bits // 8, term.type.bits // 8
    fill = _own(leader) if term.op is sext else [None] * (term.type.size // 8)
    return [source[at // new * old + at % new] if at % new < old else byte for at, byte in enumerate(fill)]


def _is_byte_mask(term: Term) -> bool:
    lanes = term.attrs if term.op is CONST else [1]
    return all(lane >> at & 0xFF in (0, 0xFF) for lane in lanes for at in range(0, term.type.bits, 8))


class _Tracer:
    def __init__(self, view: View) -> None:
        self._view = view
        self._found: dict[Term, list[Byte]] = {}
        self.moves = 0  # how many operations that cost something were seen through

    def bytes_of(self, term: Term, depth: int) -> list[Byte]:
        if term not in self._found:
            self._found[term] = _own(term)
            traced = (self.through(each, term, depth) for each in self._view.nodes(term)[:3] if depth)
            self._found[term] = next(filter(None, traced), self._found[term])
        return self._found[term]

    def through(self, term: Term, leader: Term, depth: int) -> list[Byte] | None:
        """None if this spelling does more than move bytes."""
        if not term.args or any(each.type.bits < 8 or each.type.scalable for each in (term, *term.args)):
            return None
        if term.op in _RENAMES:
            return self.bytes_of(term.args[0], depth - 1)
        moves, found = self.moves, self._moved(term, leader, depth - 1)
        self.moves = self.moves + 1 if found else moves
        return found

    def _moved(self, term: Term, leader: Term, depth: int) -> list[Byte] | None:
        first, last, size = term.args[0], term.args[-1], term.type.bits // 8
        if moves_lanes(term):
            starts = [
                (_own(each) if each.op is CONST else self.bytes_of(each, depth), at * size)
                for each, at in lanes_of(term)
            ]
            return [byte for source, start in starts for byte in source[start : start + size]]
        if term.op in _RESIZES:
            return _resized(term, leader, self.bytes_of(first, depth))
        if term.op in _SHIFTS and last.op is CONST and not any(amount % 8 for amount in last.attrs):
            return _shifted(term, self.bytes_of(first, depth))
        if term.op is and_ and _is_byte_mask(last):
            return [kept and byte for byte, kept in zip(self.bytes_of(first, depth), _own(last), strict=True)]
        if term.op is mul and last.value is not None and self._view.facts(first).umax < 256:
            source, copies = self.bytes_of(first, depth), last.value.to_bytes(size, "little")
            return (
                None
                if max(copies) > 1
                else [source[at - at % size] if copies[at % size] else None for at in range(len(source))]
            )
        if term.op is bswap:
            source = self.bytes_of(first, depth)
            return [source[place ^ size - 1] for place in range(len(source))]
        if term.op is or_:
            pairs = list(zip(self.bytes_of(first, depth), self.bytes_of(last, depth), strict=True))
            return None if any(a and b for a, b in pairs) else [a or b for a, b in pairs]
        return None


def _widest_unit(found: Sequence[Byte]) -> int:
    """The most bytes that move together throughout."""
    unit = gcd(8, len(found), *[byte[0].type.size // 8 for byte in found if byte])
    for place, (before, byte) in enumerate(zip([None, *found], found, strict=False)):
        if byte != (before and (before[0], before[1] + 1)):
            unit = gcd(unit, place, byte[1] if byte else 0)
    return unit


def _in_lanes(source: Term, bits: int) -> Term:
    type_ = i8.with_bits(bits).with_lanes(source.type.size // bits)
    return source if source.type is type_.element else bitcast(source, type_)


def _chains(draw: Draws) -> Term:
    types = [each.with_lanes(128 // each.bits) for each in (i32, i16, i64)]
    term = var("x", types[0])
    moved_bytes = shuffle(var("b", i8.with_lanes(16)), mask=[2, 1, 0, ZERO_LANE] * 4)
    if draw.one_of((False, False, True)):
        return moved_bytes | from_bits([0, 0, 0, 255] * 4, moved_bytes.type)
    term = draw.one_of((term, (term & 255) * 0x0100_0101))
    for _ in range(3):
        term = bitcast(term, type_ := draw.one_of(types))
        other, narrow = var(f"y{type_.bits}", type_), trunc(term, i8)
        moved = shuffle(term, other, mask=draw.mask(type_.lanes, [term, other]))
        term = draw.one_of(
            (moved, moved, rotl(term, 8), term << 8 | other & 0xFF, lshr(bswap(term), 8), sext(narrow, type_))
        )
    return term


@computed(SHUFFLE, SPLAT, EXTRACT_ELEMENT, or_, rotl, trunc, zext, mul, samples=_chains)
def bytes_move_in_one_shuffle(term: Term, view: View) -> Iterator[Term]:
    if term.type.scalable or term.args[0].type.scalable:
        return
    tracer = _Tracer(view)
    found = tracer.through(term, term, _DEPTH) if term.args[0].type.lanes or term.type.lanes else None
    sources = {byte[0] for byte in found or () if byte}
    if not found or not 0 < len(sources) <= 2 or tracer.moves < 2 - (term.op is rotl):
        return
    if any(each.op is CONST and not each.type.lanes for each in sources):
        return
    unit = _widest_unit(found)
    zero = from_bits(0, i8.with_bits(8 * unit)), 0
    lanes = [(_in_lanes(byte[0], 8 * unit), byte[1] // unit) if byte else zero for byte in found[::unit]]
    type_ = zero[0].type.with_lanes(len(lanes) if term.type.lanes or len(lanes) > 1 else 0)
    yield bitcast(assemble(lanes, type_), term.type)
