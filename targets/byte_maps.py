"""A shuffle as a map of bytes, so that each instruction serves every lane type.

Byte b of source s is numbered `s * STRIDE + b`. An entry may also be `ZERO`, or `ANY` where any byte will do, as it
will past the map's end.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from eqsel.terms import UNDEF_LANE as ANY
from eqsel.terms import ZERO_LANE as ZERO
from eqsel.terms import Term

__all__ = ["ANY", "ZERO"]

STRIDE = 64
ByteMap = tuple[int, ...]


def byte_map(shuffle: Term) -> ByteMap:
    """Returns a shuffle's map, whose sources are its operands in their order."""
    size = shuffle.type.bits // 8
    lanes = STRIDE // size
    places = [source * lanes + lane for source, arg in enumerate(shuffle.args) for lane in range(arg.type.count)]
    return trimmed(in_bytes([places[index] if index >= 0 else index for index in shuffle.attrs[0]], size, lanes))


def trimmed(entries: Iterable[int]) -> ByteMap:
    """Makes a map of the entries, without any `ANY` at its end."""
    kept = tuple(entries)
    end = len(kept)
    while end and kept[end - 1] == ANY:
        end -= 1
    return kept[:end]


def in_bytes(mask: Iterable[int], size: int, lanes: int) -> ByteMap:
    """Returns the map of a mask, whose sources have so many lanes each."""
    starts = [index if index < 0 else index // lanes * STRIDE + index % lanes * size for index in mask]
    if size == 1:
        return tuple(starts)
    return tuple([start if start < 0 else start + at for start in starts for at in range(size)])


def in_units(wanted: ByteMap, size: int) -> Sequence[int] | None:
    """Returns the map in units of `size` bytes, each numbered as its first byte, or None if it splits a unit."""
    if size == 1:
        return wanted
    units = [ANY] * -(-len(wanted) // size)
    for place, byte in enumerate(wanted):
        if byte != ANY:
            unit = byte if byte < 0 else byte - place % size
            if (byte >= 0 and unit % size) or units[place // size] not in (ANY, unit):
                return None
            units[place // size] = unit
    return units


@lru_cache(maxsize=4096)
def sources_of(wanted: ByteMap) -> Sequence[int]:
    return tuple(dict.fromkeys([byte // STRIDE for byte in wanted if byte >= 0]))


@lru_cache(maxsize=4096)
def in_order(wanted: ByteMap) -> tuple[Sequence[int], ByteMap]:
    """Returns a map's sources, and the map with them numbered by first use. Searches cache their results by it."""
    sources = sources_of(wanted)
    shifts = {source: (place - source) * STRIDE for place, source in enumerate(sources)}
    if not any(shifts.values()):
        return sources, wanted
    return sources, tuple([byte if byte < 0 else byte + shifts[byte // STRIDE] for byte in wanted])


@lru_cache(maxsize=4096)
def is_in_place(wanted: ByteMap) -> bool:
    """Tells whether the map is just one of its sources, with no byte moved."""
    starts = {byte - place for place, byte in enumerate(wanted) if byte >= 0}
    return ZERO not in wanted and len(starts) <= 1 and not sum(starts) % STRIDE
