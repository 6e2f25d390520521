"""Functions of a byte, by `pshufb`, `vpermb` and GFNI's affine map."""

from collections.abc import Iterator, Sequence
from functools import cache
from functools import reduce as reduce_left

from eqsel.rules.combine.tables import Table, table_lookups
from eqsel.rules.prelude import *

from ..operations import affine_map, block_lookup


def _affine(table: Table, x: Term) -> Iterator[Term]:
    """Gives the affine map that has this table, if each bit of the operand flips its own set of the result's bits."""
    first = min(table)
    images = [table[first] ^ table.get(first ^ 1 << bit, table[first]) for bit in range(8)]

    def flips(byte: int) -> int:
        return reduce_left(int.__xor__, [image for bit, image in enumerate(images) if byte >> bit & 1], 0)

    offset = table[first] ^ flips(first)
    if all(flips(byte) ^ offset == result for byte, result in table.items()):
        yield affine_map(x, images=tuple(images), offset=offset)


def _in_one_permute(entries: Sequence[int], index: Term, _: int) -> Term:
    return permute(from_bits(entries, i8.with_lanes(len(entries))), index)


def _in_a_chain(entries: Sequence[int], index: Term, greatest: int) -> Term | None:
    """Each `pshufb` gives zero until the index reaches its 16 entries, and from there on it undoes the one before."""
    lanes = index.type.lanes
    if greatest >= len(entries) or lanes.bit_count() > 1:
        return None
    parts = []
    for start in range(0, greatest + 1, 16):
        flips = [entries[at] ^ entries[at - 16] if start else entries[at] for at in range(start, start + 16)]
        table = from_bits(flips * max(lanes // 16, 1), i8.with_lanes(max(lanes, 16)))
        parts.append(block_lookup(table, index - start if start else index))
    return reduce_left(xor, parts)


@cache
def lookups(*, vbmi: bool, gfni: bool) -> RuleSet:
    name, long = ("x86_vbmi", _in_one_permute) if vbmi else ("x86", _in_a_chain)
    return table_lookups(f"{name}_gfni", long, _affine) if gfni else table_lookups(name, long)
