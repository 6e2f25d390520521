"""Loads that are read as what their users want: at another type, or from where the wanted lanes lie close together."""

from collections.abc import Iterator, Sequence

from eqsel.terms import Term, bitcast, from_bits, i8, i16, i32, i64, load, memory, shuffle, var, zext
from eqsel.terms.access import LOAD, advance, base_and_offset
from eqsel.terms.term import CONST, node
from eqsel.terms.vector import BITCAST, SHUFFLE

from ..analysis.lanes import Lane, assemble, bitcast_lanes, lanes_of
from ..language import computed
from ..matching import View
from ..samples import MAPPED, Draws

_WINDOW = 16  # bytes, within which one instruction moves them in any order


def _loads(draw: Draws) -> Term:
    base, element = zext(var("p", i8), i64) + MAPPED.start, draw.one_of((i8, i16))
    lanes, step = 128 // element.bits, element.bits // 8
    a, b = (load(memory, advance(base, at * step), element.with_lanes(lanes)) for at in (0, draw.one_of((1, 3, lanes))))
    zipped = shuffle(a, b, mask=[at % 2 * lanes + at // 2 for at in range(2 * lanes)])
    long = load(memory, base, element.with_lanes(3 * lanes))
    filled = shuffle(
        long, from_bits(7, element), mask=[at - at // 4 if at % 4 < 3 else 3 * lanes for at in range(2 * lanes)]
    )
    pair = load(memory, base, i32.with_lanes(2))
    return draw.one_of((zipped, filled, bitcast_lanes(a, 32), bitcast_lanes(pair, 8), bitcast(pair, i64)))


def _as_load(term: Term, view: View) -> Term | None:
    return next((each for each in view.nodes(term) if each.op is LOAD and each.type.lanes), None)


@computed(BITCAST, samples=_loads)
def load_at_the_type_that_is_wanted(term: Term, view: View) -> Iterator[Term]:
    if term.type.bits >= 8 and (loaded := _as_load(term.args[0], view)) is not None:
        yield node(LOAD, term.type, loaded.args, loaded.attrs)


def _window(wanted: Sequence[int], starts: Sequence[int], read: set[int], size: int) -> int | None:
    """One that is loaded anyway if it can be. It reads nothing that the loads do not."""
    least, end = min(wanted), max(wanted) + size
    nearby = range(least, end - _WINDOW - 1, -size)
    for start in (*(each for each in starts if each in nearby), *nearby):
        if read.issuperset(range(start, start + _WINDOW)):
            return start
    return None


@computed(SHUFFLE, samples=_loads)
def each_block_comes_from_one_load(term: Term, view: View) -> Iterator[Term]:
    size = term.type.bits // 8
    found = {arg: _as_load(arg, view) for arg in term.args if arg.op is not CONST}
    loads = {arg: each for arg, each in found.items() if each is not None and size in (1, 2, 4)}
    places = {arg: base_and_offset(each.args[1]) for arg, each in loads.items()}
    origins = {(each.args[0], places[arg][0]) for arg, each in loads.items()}
    if len(loads) < len(found) or len(origins) != 1:
        return
    ((state, base),), count = origins, _WINDOW // size
    spans = [range(offset, offset + arg.type.size // 8) for arg, (_, offset) in places.items()]
    read, starts = {at for span in spans for at in span}, [at for span in spans for at in span[::_WINDOW]]
    lanes, moved, is_new = lanes_of(term), list[Lane](), False
    for block in (lanes[first : first + count] for first in range(0, len(lanes), count)):
        offsets = {lane: places[lane[0]][1] + lane[1] * size for lane in block if lane[0] in places}
        if not offsets or (start := _window([*offsets.values()], starts, read, size)) is None:
            return
        window = node(LOAD, term.type.with_lanes(count), (state, advance(base, start)), (1,))
        moved += [(window, (offsets[lane] - start) // size) if lane in offsets else lane for lane in block]
        is_new |= len({(source, at // count) for source, at in offsets}) > 1
    if is_new:
        yield assemble(moved, term.type)
