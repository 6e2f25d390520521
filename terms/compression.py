"""Moves the lanes that a mask picks together, or spreads them out again, within a fixed vector."""

from .errors import UnsupportedError
from .integers import ne
from .primitives import select, ult, zext
from .term import Term
from .vector import ZERO_LANE, permute, shuffle, step_vector


def _distances(lanes: int) -> list[int]:
    return [1 << power for power in range((lanes - 1).bit_length())]


def _moved_down(x: Term, distance: int) -> Term:
    lanes = range(x.type.lanes)
    return shuffle(x, mask=[at + distance if at + distance in lanes else ZERO_LANE for at in lanes])


def _running_count(on: Term, bits: int) -> Term:
    """Gives each lane the number of lanes that are on, up to and including itself."""
    if on.type.scalable:
        raise UnsupportedError("the lanes of a scalable vector cannot be compressed")
    counts = zext(on, on.type.with_bits(max(bits, 8 if on.type.lanes < 256 else 16)))
    for distance in _distances(on.type.lanes):
        counts += _moved_down(counts, -distance)
    return counts


def compressed(x: Term, on: Term, rest: Term) -> Term:
    """Moves the lanes that are on to the front, and fills the other lanes from `rest`.

    A lane must move down by the number of lanes below it that are off. Each round does one bit of that distance.
    """
    skipped, lanes = _running_count(~on, x.type.bits), x.type.lanes
    remaining = select(on, skipped, 0)
    for distance in _distances(lanes):
        arriving = _moved_down(remaining, distance)
        arrives = ne(arriving & distance, 0)
        x = select(arrives, _moved_down(x, distance), x)
        remaining = select(arrives, arriving, select(ne(remaining & distance, 0), 0, remaining))
    return select(ult(step_vector(skipped.type) + shuffle(skipped, mask=[lanes - 1] * lanes), lanes), x, rest)


def spread_out(x: Term, on: Term, rest: Term) -> Term:
    """Moves the first lanes, in order, to the places that are on. The other lanes come from `rest`."""
    return select(on, permute(x, _running_count(on, x.type.bits) - 1 & x.type.lanes - 1), rest)
