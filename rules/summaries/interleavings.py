"""Channels that are narrowed and then interleaved are put side by side in wider lanes, and are never narrow."""

from collections.abc import Iterator, Sequence

from eqsel import terms as t
from eqsel.terms import Term, Type, from_bits, interleave
from eqsel.terms.integers import resize
from eqsel.terms.term import CONST

from ..analysis.lanes import Lane, bitcast_lanes, moves_lanes, own_lanes, take
from .search import Mechanism, Search, is_fixed_vector, moved_from


def _widened(channel: Sequence[Lane], wide: Type, search: Search) -> Term | None:
    """Returns lanes whose low halves are a channel's, if it is constant or was truncated from such lanes anyway."""
    sources, places = zip(*channel, strict=True)
    if all(source.op is CONST for source in sources):
        return from_bits([source.attrs[0] for source in sources], wide)
    first = sources[0]
    if first.op is t.trunc and {*sources} == {first} and places == tuple(range(places[0], places[0] + len(places))):
        return search.gathered(own_lanes(resize(take(first.args[0], places), wide)))
    return None


def _side_by_side(term: Term, search: Search) -> Iterator[Term]:
    if not moves_lanes(term) or not is_fixed_vector(term) or not term.type.is_int or term.type.bits not in (8, 16):
        return
    lanes, bits = moved_from(term), term.type.bits
    for count in (2, 4):
        if len(lanes) % count or len(lanes) < 2 * count:
            continue
        wide = t.integer(2 * bits).with_lanes(len(lanes) // count)
        channels = [found for at in range(count) if (found := _widened(lanes[at::count], wide, search)) is not None]
        if len(channels) == count:
            lows_and_highs = zip(channels[::2], channels[1::2], strict=True)
            pairs = [low & term.type.max_unsigned | high << bits for low, high in lows_and_highs]
            yield bitcast_lanes(interleave(*pairs) if count == 4 else pairs[0], bits)


SIDE_BY_SIDE = Mechanism(_side_by_side, lambda user, _: moves_lanes(user))
