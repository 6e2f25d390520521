"""Reads a short constant table as lanes of constant vectors, which packing turns into permutations."""

from collections.abc import Sequence

from eqsel.terms import Term, Type, UnsupportedError, eq, extract_element, from_bits, i64, select, zext
from eqsel.terms.floating import with_type
from eqsel.terms.types import power_of_two_above

from ..matching import PlainView
from .sums import Sum, as_sum, low_bits

_LONGEST = {8: 16, 32: 8}  # For lanes of each width, one instruction permutes this many entries on most targets.
_MOST_PARTS = 4


def _entry(entries: Sequence[int], index: Term, type_: Type) -> Term:
    """Returns the entry at an index. Other widths are read as two halves, and a long table as a choice of parts."""
    if type_.bits not in _LONGEST:
        half = type_.with_bits(type_.bits // 2)
        low, high = (zext(_entry([entry >> at for entry in entries], index, half), type_) for at in (0, half.bits))
        return low | high << half.bits
    longest, narrow = _LONGEST[type_.bits], low_bits(index, type_)
    if len(entries) > _MOST_PARTS * longest:
        raise UnsupportedError("it reads a long table")
    length = max(power_of_two_above(len(entries)), longest)
    padded = [*entries, *[0] * (length - len(entries))]
    within = narrow & longest - 1 if length > longest else narrow
    tables = (from_bits(padded[at : at + longest], type_.with_lanes(longest)) for at in range(0, length, longest))
    parts = [extract_element(table, within) for table in tables]
    while len(parts) > 1:
        is_lower = eq(narrow & length // len(parts), 0)
        parts = [select(is_lower, low, high) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def as_permutations(lookup: Term) -> Term:
    type_, size, (table,) = lookup.type, lookup.type.bits // 8, lookup.attrs
    offset = lookup.args[0]
    if offset.op is select and offset.args[2].value == 0:  # A permutation cannot fault, so it needs no guard.
        offset = offset.args[1]
    weights, constant = as_sum(offset)
    if any(weight % size for weight in (*weights.values(), constant)):
        raise UnsupportedError("it reads a table between its elements")
    index = Sum({atom: weight // size for atom, weight in weights.items()}, constant // size).term(i64)
    count = min(len(table) // size, PlainView().facts(index).umax + 1)
    entries = [int.from_bytes(table[place * size :][:size], "little") for place in range(count)]
    return with_type(_entry(entries, index, type_.with_bits(type_.bits)), type_)
