"""Functions of a byte, by `pshufb`, `vpermb` and GFNI's affine map."""

from collections.abc import Iterator
from functools import cache
from functools import reduce as reduce_left

from eqsel.rules.combine.tables import Table, table_lookups
from eqsel.rules.prelude import *

from ..operations import affine_map


def _affine(table: Table, x: Term) -> Iterator[Term]:
    """Gives the affine map that has this table, if each bit of the operand flips its own set of the result's bits."""
    first = min(table)
    images = [table[first] ^ table.get(first ^ 1 << bit, table[first]) for bit in range(8)]

    def flips(byte: int) -> int:
        return reduce_left(int.__xor__, [image for bit, image in enumerate(images) if byte >> bit & 1], 0)

    offset = table[first] ^ flips(first)
    if all(flips(byte) ^ offset == result for byte, result in table.items()):
        yield affine_map(x, images=tuple(images), offset=offset)


@cache
def lookups(*, vbmi: bool, gfni: bool) -> RuleSet:
    name, longest = ("x86_vbmi", 64) if vbmi else ("x86", 16)
    return table_lookups(f"{name}_gfni", longest, _affine) if gfni else table_lookups(name, longest)
