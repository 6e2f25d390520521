"""A string of bits as the fields of other values that it is made of, lowest first."""

from collections.abc import Iterable
from itertools import chain, groupby
from typing import NamedTuple

from eqsel.terms.term import Term


class Field(NamedTuple):
    source: Term | None  # None stands for zeros.
    low: int
    width: int
    repeats: bool = False  # Its bits are all copies of the one at `low`.

    @property
    def is_whole(self) -> bool:
        return self.source is not None and self.width == self.source.type.bits and not self.repeats

    def bit(self, place: int) -> int:
        """Says which bit of the source lies at this place in the field. A field of zeros always gives its `low`."""
        return self.low if self.source is None or self.repeats else self.low + place


Fields = tuple[Field, ...]


def zeros(width: int) -> Fields:
    return (Field(None, 0, width),) if width > 0 else ()


def width_of(fields: Fields) -> int:
    return sum(field.width for field in fields)


def sliced(fields: Fields, low: int, width: int) -> Fields:
    parts, start, end = [], 0, low + width
    for field in fields:
        first, last = max(low, start), min(end, start + field.width)
        if first < last:
            parts.append(Field(field.source, field.bit(first - start), last - first, field.repeats))
        if (start := start + field.width) >= end:
            break
    return tuple(parts)


def joined(parts: Iterable[Fields]) -> Fields:
    """Joins fields end to end. Neighbours that were neighbours in their source become one field again."""
    fields: list[Field] = []
    for field in chain.from_iterable(parts):
        last = fields[-1] if fields else None
        if field.repeats and (last is None or (field.width == 1 and sign_of((last,), 1) != sign_of((field,), 1))):
            # This copy of a bit does not follow the bit itself, so it becomes an ordinary field.
            fields += [field._replace(width=1, repeats=False), *sign_of((field,), field.width - 1)]
        elif last and last.source is field.source and last.repeats == field.repeats and _continues(last, field):
            fields[-1] = last._replace(width=last.width + field.width)
        else:
            fields.append(field)
    return tuple(fields)


def _continues(first: Field, second: Field) -> bool:
    return first.source is None or second.low == first.bit(first.width)


def sign_of(fields: Fields, width: int) -> Fields:
    """Returns so many copies of the top bit."""
    top = fields[-1]
    if top.source is None or width <= 0:
        return zeros(width)
    return (Field(top.source, top.bit(top.width - 1), width, repeats=True),)


def replaced(fields: Fields, low: int, new: Fields) -> Fields:
    end = low + width_of(new)
    return joined([sliced(fields, 0, low), new, sliced(fields, end, width_of(fields) - end)])


def masked(fields: Fields, mask: int) -> Fields:
    parts, start = [], 0
    for bit, run in groupby(f"{mask:0{width_of(fields)}b}"[::-1]):
        width = len(list(run))
        parts.append(sliced(fields, start, width) if bit == "1" else zeros(width))
        start += width
    return joined(parts)


def overlaid(first: Fields, second: Fields) -> Fields | None:
    """Returns their sum, if one or the other has zeros at every place."""
    parts, start = [], 0
    for field in first:
        other = sliced(second, start, field.width)
        if field.source is not None and any(part.source is not None for part in other):
            return None
        parts.append(other if field.source is None else (field,))
        start += field.width
    return joined(parts)
