"""What a target has worked out takes up to 200 MB, so one that was much used, and is no longer, gives it up."""

from itertools import count
from typing import NamedTuple

from .target import Target

_MUCH = 100  # selections
_LONGEST_REST = 24  # selections for others. Targets that take turns never forget, as learning again takes seconds


class _Uses(NamedTuple):
    number: int
    last: int


_CLOCK = count()
_USES: dict[Target, _Uses] = {}


def note_use(target: Target) -> None:
    now = next(_CLOCK)
    _USES[target] = _Uses(_USES.get(target, _Uses(0, now)).number + 1, now)
    for other, uses in _USES.copy().items():
        if now - uses.last > _LONGEST_REST:
            _USES.pop(other, None)
            if uses.number >= _MUCH:
                other.forget()
