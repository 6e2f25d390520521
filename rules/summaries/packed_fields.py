"""Fields that each come from one byte of a lane, as a pixel's channels do, are packed by dot products.

A shift to the left is a weight, so one dot product moves every field at once. One shift to the right follows.
"""

from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, from_bits, lshr
from eqsel.terms.integers import resize
from eqsel.terms.vector import BITCAST

from ..analysis.bit_sources import Fields, Tracer
from ..analysis.lanes import bitcast_lanes, moves_lanes
from ..analysis.sums import Number
from ..combine.dot_runs import run_sums
from .bits import absorbs_bits
from .search import Mechanism, Search, is_fixed_vector

_LEAST_DISTANCES = 3  # Two fields are moved as cheaply by shifts.


def _distances(bits: Fields) -> dict[int, int] | None:
    """Finds how far to the left each byte's bits go, if they all go alike."""
    distances: dict[int, int] = {}
    for place, bit in enumerate(bits):
        if bit is not None:
            byte, within = divmod(bit.place, 8)
            if distances.setdefault(byte, place - within) != place - within:
                return None
    return distances


def _by_dots(term: Term, search: Search) -> Iterator[Term]:
    if not is_fixed_vector(term) or not term.type.is_int or not absorbs_bits(term, search.view):
        return
    if moves_lanes(term) or term.op is BITCAST:  # No bit moves within its lane.
        return
    bits = Tracer(search.view, 1, nodes=1)(term)
    sources = {bit.source for bit in bits if bit}
    if len(sources) != 1 or (source := sources.pop()).type is not term.type.with_bits(32):
        return
    distances = _distances(bits)
    if distances is None or len({*distances.values()}) < _LEAST_DISTANCES:
        return
    if len({distance - 8 * byte for byte, distance in distances.items()}) == 1:  # One shift moves them all.
        return
    shift = max(-min(distances.values()), 0)
    masked = source & from_bits(sum(1 << bit.place for bit in bits if bit), source.type)
    fields = Number(bitcast_lanes(masked, 8), 0, 255)
    weights = [1 << distances[byte] + shift if byte in distances else 0 for byte in range(4)]
    total = run_sums(fields, Number.constant(weights * term.type.lanes, fields.term.type), 4, search.dots, 32)
    if total is not None:
        yield resize(lshr(total.at(32), shift), term.type, t.zext)


BY_DOTS = Mechanism(_by_dots, absorbs_bits)
