"""Where each bit comes from. Shifts, masks and ors that only move bits become the one operation that does the same."""

from collections.abc import Iterator, Sequence

from eqsel.terms.types import STANDARD_WIDTHS

from .. import samples
from ..prelude import *

Bit = tuple[Term, int] | None  # a bit of a term, or zero
_DEEPEST = 12


def _reversed(bits: Sequence[Bit], unit: int) -> list[Bit]:
    return [bit for start in range(len(bits) - unit, -1, -unit) for bit in bits[start : start + unit]]


def _moved(term: Term, operands: Sequence[list[Bit]]) -> list[Bit] | None:
    op, width, bits, constant = term.op, term.type.bits, operands[0], term.args[-1].value
    padding: list[Bit] = [None] * width
    if op in (zext, trunc):
        return [*bits, *padding][:width]
    if op in (bswap, bitreverse):
        return _reversed(bits, 8 if op is bswap else 1)
    if op in (or_, xor, add):
        pairs = list(zip(*operands, strict=True))
        return None if any(a and b for a, b in pairs) else [a or b for a, b in pairs]
    if constant is None or (op is not and_ and constant >= width):
        return None
    if op is and_:
        return [bit if constant >> place & 1 else None for place, bit in enumerate(bits)]
    if op is lshr:
        return [*bits[constant:], *padding][:width]
    return [*(bits if op is rotl else padding)[width - constant :], *bits][:width]


class _Tracer:
    def __init__(self, view: View) -> None:
        self._view = view
        self.traced: dict[Term, list[Bit]] = {}
        self.steps = 0

    def trace(self, term: Term, depth: int = 0) -> list[Bit]:
        if term not in self.traced:
            self.traced[term] = [(term, place) for place in range(term.type.bits)]
            spelling = term if depth == 0 else next(iter(self._view.nodes(term)), term)
            if spelling.op in (*_JOINS, *_MOVES) and depth < _DEEPEST:
                operands = [self.trace(arg, depth + 1) for arg in spelling.args[: 1 + (spelling.op in _JOINS)]]
                if (moved := _moved(spelling, operands)) is not None:
                    self.traced[term], self.steps = moved, self.steps + 1
        return self.traced[term]


_JOINS = (or_, xor, add)
_MOVES = (zext, trunc, bswap, bitreverse, and_, shl, lshr, rotl)


def _address(term: Term, view: View) -> tuple[Term, int]:
    for each in view.nodes(term):
        if each.op is add and each.args[1].value is not None:
            return each.args[0], i64.signed(each.args[1].attrs[0])
    return term, 0


def _one_load(bits: Sequence[Bit], view: View) -> list[Bit] | None:
    """The same bits as those of one load, if they come from loads that lie side by side."""
    loads = {bit[0]: next(iter(view.nodes(bit[0])), bit[0]) for bit in bits if bit}
    if any(each.op is not LOAD or each.type.lanes for each in loads.values()):
        return None
    places = {term: _address(each.args[1], view) for term, each in loads.items()}
    first = min(loads, key=lambda term: places[term][1])
    starts = {term: 8 * (offset - places[first][1]) for term, (_, offset) in places.items()}
    read = sorted(start + place for term, start in starts.items() for place in range(term.type.bits))
    alike = len({(each.args[0], places[term][0]) for term, each in loads.items()}) == 1
    if not alike or len(read) not in STANDARD_WIDTHS[:4] or read != list(range(len(read))):
        return None
    whole = node(LOAD, integer(len(read)), loads[first].args, loads[first].attrs)
    return [bit and (whole, starts[bit[0]] + bit[1]) for bit in bits]


def _spelled(bits: Sequence[Bit], source: Term, type_: Type) -> Iterator[Term]:
    """As a reversal of the source or of its low part, or as itself; then a shift or a rotation; then a mask."""
    used = {place: bit[1] for place, bit in enumerate(bits) if bit}
    narrowest = next(each for each in STANDARD_WIDTHS if each > max(used.values()))
    narrow = resize(source, type_.with_bits(narrowest))
    own: list[Bit] = [(source, place) for place in range(narrowest)]
    for op, order in ((None, own), (bswap, _reversed(own, 8)), (bitreverse, _reversed(own, 1))):
        distances = {place - order.index((source, bit)) for place, bit in used.items()}
        value = narrow if op is None else op(narrow)
        if len(distances) == 1:
            (distance,) = distances
            moved = resize(value, type_) << distance if distance >= 0 else resize(lshr(value, -distance), type_)
        elif narrowest == type_.bits and len(distances := {each % narrowest for each in distances}) == 1:
            moved = rotl(value, distances.pop())
        else:
            continue
        yield moved & sum(1 << place for place in used)
        return


def _moved_bits(draw: Draws) -> Term:
    address = samples.ADDRESS
    x, order = var("x", i32), draw.one_of(([0, 1, 2, 3], [3, 2, 1, 0], [1, 2, 3, 0], [2, 0, 1, 3]))
    loaded = [zext(load(memory, address + at, i8), i32) for at in range(4)]
    fields = draw.one_of(([lshr(x, 8 * at) & 255 for at in range(4)], loaded))
    parts = [fields[at] << 8 * place for place, at in enumerate(order)]
    return draw.one_of((parts[0] | parts[1], parts[0] + parts[1] | parts[2] ^ parts[3], bswap(lshr(bswap(x), 8))))


@computed(*_JOINS, bswap, bitreverse, samples=_moved_bits)
def move_bits_in_one_step(term: Term, view: View) -> Iterator[Term]:
    facts = [view.facts(arg) for arg in term.args]
    if term.type.bits not in STANDARD_WIDTHS or (
        term.op in _JOINS and facts[0].zeros | facts[1].zeros != term.type.max_unsigned
    ):
        return
    tracer = _Tracer(view)
    bits: Sequence[Bit] | None = tracer.trace(term)
    if bits and len({bit[0] for bit in bits if bit}) > 1:
        bits = _one_load(bits, view)
    sources = {bit[0] for bit in bits or () if bit}
    if (
        bits
        and len(sources) == 1
        and tracer.steps > 2
        and (source := sources.pop()) is not term
        and source.type.bits in STANDARD_WIDTHS
    ):
        yield from _spelled(bits, source, term.type)
