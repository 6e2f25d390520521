"""Turns scalar loads into wide loads, which stay inside what the source's own accesses show to be readable."""

from collections import defaultdict
from collections.abc import Sequence
from math import gcd

from eqsel.terms import Term, Type, bitcast, concat, integer, load, memory
from eqsel.terms.access import advance, base_and_offset
from eqsel.terms.types import power_of_two_above

from ..analysis.lanes import Lane
from .unrolling import Spans, span_around

_SHORT_ROW, _CHUNK = 16, 32  # These are in bytes.


def _rounded(size: int) -> int:
    return power_of_two_above(size) if size <= _CHUNK else size + -size % _CHUNK


def _window(offsets: Sequence[int], size: int, span: range, is_row: bool) -> range:
    """Chooses the bytes to load, so that the loads of neighbouring fields are the same load."""
    low, high = min(offsets), max(offsets) + size
    if is_row and len(span) <= _SHORT_ROW and not (low - span.start) % size:
        low, high = span.start, max(high, span.stop - len(span) % size)
    length = _rounded(high - low)
    stride = gcd(*(offset - low for offset in offsets)) or size
    for unit in (length, stride):
        start = low - (low - span.start) % unit
        if start + length >= high and not (low - start) % size:
            return range(start, start + length)
    return range(low, low + length)


def _inside(window: range, size: int, needed: range, span: range) -> list[range]:
    """Moves a window back into the span, or covers what is needed by shorter ones of which the last overlaps."""
    stop = span.stop - (span.stop - needed.start) % size
    if stop - len(window) >= span.start:
        return [range(stop - len(window), stop)]
    length = min(1 << len(needed).bit_length() - 1, _CHUNK)
    starts = (min(start, needed.stop - length) for start in range(needed.start, needed.stop, length))
    return [range(start, start + length) for start in starts]


def _with_rows_joined(lanes: dict[Term, Lane]) -> dict[Term, Lane]:
    """Loads short rows as the lanes of one vector, which all their columns can then be shuffled from."""
    rows = list(dict.fromkeys(vector for vector, _ in lanes.values()))
    type_ = rows[0].type
    if len(rows) < 4 or len({row.type for row in rows}) > 1 or not type_.is_int or type_.lanes < 2 or type_.size > 64:
        return lanes
    words = concat(*(load(memory, row.args[1], integer(type_.size)) for row in rows))
    whole = bitcast(words, type_.with_lanes(type_.lanes * len(rows)))
    return {term: (whole, rows.index(row) * type_.lanes + lane) for term, (row, lane) in lanes.items()}


def widened(loads: Sequence[Term], type_: Type, readable: Spans, further: Spans) -> dict[Term, Lane]:
    """Maps each scalar load to a lane of a wide load, which may read beyond `readable` but not beyond `further`."""
    size, groups = type_.bits // 8, defaultdict[tuple[Term, range, int], dict[int, Term]](dict)
    for term in loads:
        base, offset = base_and_offset(term.args[1])
        span = span_around(readable, base, offset, offset + size)
        assert span is not None
        groups[base, span, offset % size][offset] = term
    lanes: dict[Term, Lane] = {}
    for (base, span, _), terms in groups.items():
        window = _window(list(terms), size, span, len(groups) > 1)
        windows = [window]
        if not span_around(further, base, window.start, window.stop):
            windows = _inside(window, size, range(min(terms), max(terms) + size), span)
        for part in windows:
            count = len(part) // size
            vector = load(memory, advance(base, part.start), type_.with_lanes(count if count > 1 else 0))
            for offset in part[::size]:
                if offset in terms:
                    lanes.setdefault(terms[offset], (vector, (offset - part.start) // size))
    return _with_rows_joined(lanes)
