"""Traces where each bit of a value comes from, through the operations that only move bits.

Bits are followed in units: singly, or as nibbles or bytes that move together.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, compress, cycle
from operator import and_
from typing import NamedTuple, TypeVar

from eqsel import terms as t
from eqsel.terms import Term
from eqsel.terms.term import CONST, constant_lanes
from eqsel.terms.vector import BITCAST

from ..matching import View
from .lanes import lanes_of, moves_lanes

T = TypeVar("T")
_CASTS = (t.zext, t.sext, t.trunc, t.high_half, t.pair)
_SHIFTS = (t.shl, t.lshr, t.ashr, t.rotl, t.fshl)
_JOINS = (t.or_, t.xor, t.add)
_RENAMES = (BITCAST, t.reinterpret)


class Field(NamedTuple):
    """One unit of a source, or copies of that unit's top bit."""

    source: Term
    place: int
    is_sign: bool = False

    def in_word(self, unit: int) -> "Field":
        """Returns the same field, with a source of 32 bits."""
        bits, per_word = self.source.type.bits, 32 // unit
        if bits <= 32:
            return self._replace(source=t.zext(self.source, t.i32)) if bits < 32 else self
        side = t.high_half if self.place >= per_word else t.trunc
        return Field(side(self.source, t.i32), self.place % per_word, self.is_sign)


Fields = Sequence[Field | None]
"""A value's units, with the lowest first. None stands for zero."""


def sign_field(field: Field | None) -> Field | None:
    return field and Field(field.source, field.place, True)


def reversed_in_groups(units: Sequence[T], size: int) -> list[T]:
    return [unit for start in range(len(units) - size, -1, -size) for unit in units[start : start + size]]


def only_moves(term: Term, unit: int) -> bool:
    """Tells whether a lane-wise term gives each unit of a lane from one of its operands' lanes, or from nowhere."""
    if term.op in _CASTS or (term.op is t.bitreverse and unit == 1):
        return True
    if term.op is t.bswap:
        return term.type.bits % 8 == 0
    constant = term.args[-1]
    if term.op in _SHIFTS and constant.op is CONST:
        return all(amount % unit == 0 and amount < term.type.bits for amount in constant.attrs)
    if term.op is t.and_ and constant.op is CONST:
        ones = (1 << unit) - 1
        return all(mask >> at & ones in (0, ones) for mask in constant.attrs for at in range(0, term.type.bits, unit))
    return False


def _distances(factor: Term, unit: int) -> list[int]:
    """Returns the units in which a constant factor has its lowest bit set. Each shifts a copy by that many units."""
    return [at for at in range(factor.type.bits // unit) if factor.attrs[0] >> at * unit & 1]


def is_copying(term: Term, view: View, unit: int) -> bool:
    """Tells whether a term is a product that adds up copies of its operand, of which no two share a unit."""
    if term.op is not t.mul or (factor := term.args[1].value) is None:
        return False
    distances = _distances(term.args[1], unit)
    own = _own_fields(term.args[0], view.facts(term.args[0]).zeros, unit, False)
    places = [at + distance for at, field in enumerate(own) if field for distance in distances]
    return len(distances) == factor.bit_count() and len(places) == len({*places})


def moved(
    term: Term, operands: Sequence[Sequence[T]], unit: int, zero: T, sign: Callable[[T], T], lane: int = 0
) -> list[T]:
    """Returns the units of one lane of a term that `only_moves` them, given that lane of each operand that is moved."""
    op, count, first = term.op, term.type.bits // unit, operands[0]
    if op is t.pair:
        return [*first, *operands[1]]
    if op is t.high_half:
        return [*first[count:]]
    if op in (t.bswap, t.bitreverse):
        return reversed_in_groups(first, 8 // unit if op is t.bswap else 1)
    fill = [sign(first[-1]) if op in (t.sext, t.ashr) else zero] * count
    if op in _CASTS:
        return [*first, *fill][:count]
    constants = term.args[-1].attrs
    constant = constants[lane % len(constants)]
    if op is t.and_:
        return [value if constant >> place * unit & 1 else zero for place, value in enumerate(first)]
    distance = constant // unit
    if op in (t.lshr, t.ashr):
        return [*first[distance:], *fill][:count]
    below = fill if op is t.shl else operands[1] if op is t.fshl else first
    return [*below[count - distance :], *first][:count]


def _moved_in_every_lane(term: Term, operands: Sequence[Fields], unit: int) -> Fields:
    """Where all the lanes move alike, the units at one place of each go together."""
    count = term.type.count
    width = len(operands[0]) // count
    if term.op not in _CASTS and term.args[-1].op is CONST and term.args[-1].value is None:
        lanes = ([operand[lane * width : (lane + 1) * width] for operand in operands] for lane in range(count))
        return [field for at, parts in enumerate(lanes) for field in moved(term, parts, unit, None, sign_field, at)]
    columns = [[operand[place::width] for place in range(width)] for operand in operands]
    zeros: Fields = [None] * count
    found = moved(term, columns, unit, zeros, lambda column: list(map(sign_field, column)))
    return list(chain.from_iterable(zip(*found, strict=True)))


@lru_cache(maxsize=1024)
def _units_that_may_be_set(bits: int, width: int, unit: int) -> Sequence[bool]:
    return [bits >> at & (1 << unit) - 1 != 0 for at in range(0, width, unit)]


@lru_cache(maxsize=1024)
def _own_fields(term: Term, zeros: int, unit: int, across_lanes: bool) -> Fields:
    """Returns the term's units as its own, less those that are known to be zero."""
    if term.op is CONST and across_lanes:
        lanes: Sequence[int] = constant_lanes(term)
    else:
        lanes = [~zeros] * (term.type.count if across_lanes else 1)
    may_be_set = chain.from_iterable([_units_that_may_be_set(lane, term.type.bits, unit) for lane in lanes])
    return tuple([Field(term, place) if is_set else None for place, is_set in enumerate(may_be_set)])


class Tracer:
    """Follows units as far as they go, through the first few e-nodes of each class.

    By default it follows one lane, and its answer holds for every lane. With `across_lanes` it follows a whole fixed
    vector, through shuffles and bitcasts too. Without `signs`, copies of a sign count as the value's own units.
    """

    def __init__(
        self,
        view: View,
        unit: int = 8,
        *,
        nodes: int = 4,
        across_lanes: bool = False,
        signs: bool = True,
        deepest: int = 10,
    ) -> None:
        self._view, self._unit, self._nodes = view, unit, nodes
        self._across_lanes, self._signs, self._deepest = across_lanes, signs, deepest
        self._known: dict[Term, tuple[Fields, int]] = {}  # Each term has its units and its number of steps.
        self._is_revisited: dict[Term, bool] = {}  # A term that is being traced may be reached from itself.
        self.steps = 0  # This counts the operations that the last `through` followed, but for free changes of type.

    def _own(self, term: Term) -> Fields:
        zeros = 0 if term.op is CONST and self._across_lanes else self._view.facts(term).zeros
        return _own_fields(term, zeros, self._unit, self._across_lanes)

    def _may_be_set(self, term: Term) -> Sequence[bool]:
        """Tells of each unit of a lane whether the facts allow it to be other than zero."""
        return _units_that_may_be_set(~self._view.facts(term).zeros, term.type.bits, self._unit)

    def __call__(self, term: Term, depth: int = 0) -> Fields:
        if term not in self._known:
            if term in self._is_revisited:
                self._is_revisited[term] = True
                return self._own(term)
            steps, self._is_revisited[term] = self.steps, False
            self._known[term] = self._traced(term, depth)
            self.steps = steps
        fields, steps = self._known[term]
        self.steps += steps
        return fields

    def _traced(self, term: Term, depth: int) -> tuple[Fields, int]:
        if term.op is not CONST and depth < self._deepest:
            for node in self._view.nodes(term)[: self._nodes]:
                self.steps = 0
                if (traced := self._through(node, depth + 1)) is None:
                    continue
                if not self._is_revisited[term] or term not in [field.source for field in traced if field]:
                    return self._settled(traced, term, node), self.steps
        return self._own(term), 0

    def through(self, term: Term) -> Fields | None:
        """Returns the units of one e-node, and not of the rest of its class, if it only moves them."""
        self.steps = 0
        traced = self._through(term, 0)
        return None if traced is None else self._settled(traced, term, term)

    def _settled(self, traced: Fields, term: Term, node: Term) -> Fields:
        """Drops the traced units that are known to be zero. Without `signs`, a sign's copy becomes the term's own."""
        if not self._signs and node.op in (t.sext, t.ashr):
            pairs = zip(traced, self._own(term), strict=True)
            return [mine and (mine if field and field.is_sign else field) for field, mine in pairs]
        if all(may_be_set := self._may_be_set(term)):
            return traced
        return [field if is_set else None for field, is_set in zip(traced, cycle(may_be_set), strict=False)]

    def _can_follow(self, term: Term) -> bool:
        if self._across_lanes:
            return not term.type.scalable and term.type.bits >= self._unit
        # Nibbles and bytes are followed for the sake of 32-bit words, and `Field.in_word` takes at most two of those.
        return term.type.is_int and (self._unit == 1 or 8 <= term.type.bits <= 64)

    def _through(self, term: Term, depth: int) -> Fields | None:
        if not term.args or not all(map(self._can_follow, (term, *term.args))):
            return None
        if self._across_lanes and term.op in _RENAMES:
            return self(term.args[0], depth)
        self.steps += 1
        return self._moved(term, depth)

    def _moved(self, term: Term, depth: int) -> Fields | None:
        size = term.type.bits // self._unit
        if self._across_lanes and moves_lanes(term):
            lanes = lanes_of(term)
            sources = {source: self(source, depth) for source in dict.fromkeys([source for source, _ in lanes])}
            if size == 1:
                return [sources[source][at] for source, at in lanes]
            return [field for source, at in lanes for field in sources[source][at * size : (at + 1) * size]]
        if term.op in _JOINS:
            return self._joined(term.args[0], term.args[1], depth)
        if term.op is t.mul:
            return self._copied(term, depth)
        is_uneven = not self._across_lanes and term.args[-1].op is CONST and term.args[-1].value is None
        if is_uneven or not only_moves(term, self._unit):
            return None
        operands = [self(arg, depth) for arg in term.args[: 2 if term.op in (t.pair, t.fshl) else 1]]
        if self._across_lanes:
            return _moved_in_every_lane(term, operands, self._unit)
        return moved(term, operands, self._unit, None, sign_field)

    def _joined(self, a: Term, b: Term, depth: int) -> Fields | None:
        """Returns a sum, or either kind of or, of values that have no unit in common."""
        if not self._across_lanes and any(map(and_, self._may_be_set(a), self._may_be_set(b))):
            return None
        firsts = self(a, depth)
        if all(firsts):
            return None
        seconds = self(b, depth)
        if any(compress(firsts, seconds)):
            return None
        return [first or second for first, second in zip(firsts, seconds, strict=True)]

    def _copied(self, product: Term, depth: int) -> Fields | None:
        """Follows a product that puts copies of a value in places where they do not overlap."""
        if not is_copying(product, self._view, self._unit):
            return None
        (value, factor), size = product.args, product.type.bits // self._unit
        fields = self(value, depth)
        copies: list[Field | None] = [None] * len(fields)
        for distance in _distances(factor, self._unit):
            for at, field in enumerate(fields):
                if field and at % size + distance < size:
                    copies[at + distance] = field
        return copies
