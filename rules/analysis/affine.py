"""Each bit of an integer as an exclusive or of other terms' bits.

That is exact through shifts, masks, casts and reversals, and through a choice of constants by one bit, as in a CRC.
"""

from collections.abc import Iterator, Sequence
from functools import reduce as reduce_left
from itertools import count
from operator import xor as exclusive_or
from typing import NamedTuple

from eqsel.terms import (
    Term,
    add,
    eq,
    ne,
    or_,
    select,
    slt,
    sub,
    xor,
)
from eqsel.terms.term import CONST, walk_while

from ..matching import View, has_disjoint_operands
from .bit_sources import moved, only_moves

# A value has a row for each of its bits, lowest first. A row is the set of the bits that are xored to give that bit.
# In a row, bit 0 stands for the constant 1, and each higher bit stands for one bit of a source.
Rows = Sequence[int]
_MOST_VISITS = 320


def is_word(term: Term) -> bool:
    return term.type.is_int and not term.type.lanes and term.type.bits <= 64


def _tested_bit(test: Term, view: View) -> int | None:
    """Returns the place of the one bit that a comparison with zero reads."""
    x, unknown = test.args[0], ~view.facts(test.args[0]).zeros & test.args[0].type.max_unsigned
    if test.args[1].value != 0 or (test.op is not slt and unknown.bit_count() != 1):
        return None
    return x.type.bits - 1 if test.op is slt else unknown.bit_length() - 1


def is_affine(term: Term, view: View) -> bool:
    """Tells whether a term's bits may be exclusive ors of its operands' bits. `_through` finds which bits are."""
    op, args = term.op, term.args
    if not args or not all(map(is_word, (term, *args))):
        return False
    if op in (eq, ne, slt):
        return _tested_bit(term, view) is not None
    if op is select:
        return is_affine(args[0], view) and (args[1].op is args[2].op is CONST or xor in (args[1].op, args[2].op))
    if op is add:
        return has_disjoint_operands(term, view)
    if op is sub:
        return args[0].value == 0 and view.facts(args[1]).umax <= 1
    return op in (or_, xor) or only_moves(term, 1)


def _either_row(x: int, y: int) -> int | None:
    """Returns the row of an `or`, which is affine only if a side is constant or the two sides are the same."""
    if 1 in (x, y):
        return 1
    return None if x and y and x != y else x | y


def _through(term: Term, operands: Sequence[Rows], view: View) -> Sequence[int | None]:
    """Returns a term's rows, given its operands'. None stands for a bit that is no such sum."""
    op, width, a, b = term.op, term.type.bits, operands[0], operands[-1]
    if op in (xor, add):
        return list(map(exclusive_or, a, b))
    if op is or_:
        return list(map(_either_row, a, b))
    if op is sub:
        return [b[0]] * width
    if op is select:
        differences = map(exclusive_or, operands[1], b)
        return [
            y ^ a[0] * difference if difference <= 1 else None for y, difference in zip(b, differences, strict=True)
        ]
    if op in (eq, ne, slt):
        tested = a[_tested_bit(term, view) or 0]
        return [tested ^ 1 if op is eq else tested]
    return moved(term, operands, 1, 0, lambda top: top)


class Map(NamedTuple):
    constant: int
    columns: dict[Term, dict[int, int]]  # Each bit of each source flips these bits of the result.
    steps: int  # This many operations were read.


def operations(root: Term, view: View, cut: Term | None = None) -> list[Term]:
    """Returns the affine operations from the root down, operands first. The `cut` term is left as a source."""
    visits = count(1)
    return walk_while(root, lambda term: next(visits) <= _MOST_VISITS and term is not cut and is_affine(term, view))


def bottlenecks(steps: Sequence[Term]) -> Iterator[Term]:
    """Yields the terms that all the paths from the last step pass through, nearest first."""
    frontier = {steps[-1]}
    for step in reversed(steps):
        frontier = {term for term in (*frontier, *step.args) if term is not step and term.op is not CONST}
        if len(frontier) == 1:
            yield from frontier


def traced(steps: Sequence[Term], view: View) -> Map:
    """Returns the map from the sources' bits to the bits of the last step."""
    sources: list[tuple[Term, int]] = []
    known: dict[Term, Rows] = {}

    def own(term: Term, place: int) -> int:
        facts = view.facts(term)
        if (facts.zeros | facts.ones) >> place & 1:
            return facts.ones >> place & 1
        sources.append((term, place))
        return 1 << len(sources)

    for step in steps:
        known |= {arg: [own(arg, at) for at in range(arg.type.bits)] for arg in step.args if arg not in known}
        rows = _through(step, [known[arg] for arg in step.args], view)
        known[step] = [own(step, at) if row is None else row for at, row in enumerate(rows)]
    columns: dict[Term, dict[int, int]] = {}
    for at, row in enumerate(known[steps[-1]]):
        for source, place in (sources[number] for number in places(row >> 1)):
            flips = columns.setdefault(source, {})
            flips[place] = flips.get(place, 0) | 1 << at
    return Map(sum((row & 1) << at for at, row in enumerate(known[steps[-1]])), columns, len(steps))


def places(bits: int) -> Iterator[int]:
    """Yields the position of each set bit, lowest first."""
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1


def image(columns: dict[int, int], bits: int) -> int:
    """Returns the bits of the result that some bits of one source flip."""
    return reduce_left(exclusive_or, [columns.get(place, 0) for place in places(bits)], 0)
