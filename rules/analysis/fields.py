"""Where each byte, or each nibble, of an integer comes from."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from eqsel.terms import (
    Term,
    add,
    and_,
    ashr,
    bswap,
    fshl,
    high_half,
    i32,
    lshr,
    or_,
    pair,
    rotl,
    sext,
    shl,
    trunc,
    xor,
    zext,
)
from eqsel.terms.term import CONST

from ..matching import View

_DEEPEST = 10
_MOST_SPELLINGS = 4


class Field(NamedTuple):
    """One unit of a source, or that unit's sign in every bit."""

    source: Term
    place: int
    is_sign: bool = False

    def in_word(self, unit: int) -> "Field":
        """The same, with a source of 32 bits."""
        bits, per_word = self.source.type.bits, 32 // unit
        if bits <= 32:
            return self._replace(source=zext(self.source, i32)) if bits < 32 else self
        side = high_half if self.place >= per_word else trunc
        return Field(side(self.source, i32), self.place % per_word, self.is_sign)


Fields = Sequence[Field | None]  # lowest first; None is zero


def sign_field(field: Field | None) -> Field | None:
    return field and field._replace(is_sign=True)


class Tracer:
    """Follows shifts, masks and casts of whole units as far as they go."""

    def __init__(self, view: View, unit: Literal[4, 8] = 8) -> None:
        self._view, self._unit, self._known = view, unit, dict[Term, Fields]()

    def _live(self, term: Term) -> list[bool]:
        """Whether each unit may be other than zero."""
        zeros, unit = self._view.facts(term).zeros, self._unit
        return [~zeros >> at & (1 << unit) - 1 != 0 for at in range(0, term.type.bits, unit)]

    def __call__(self, term: Term, depth: int = 0) -> Fields:
        if term not in self._known:
            live = self._live(term)
            self._known[term] = [Field(term, index) if each else None for index, each in enumerate(live)]
            for spelling in self._view.nodes(term)[:_MOST_SPELLINGS] if depth < _DEEPEST else ():
                found = self.through(spelling, depth + 1)
                if found is not None and all(each is None or each.source is not term for each in found):
                    self._known[term] = [field if each else None for field, each in zip(found, live, strict=True)]
                    break
        return self._known[term]

    def through(self, term: Term, depth: int = 0) -> Fields | None:
        """Of this very spelling, if it only moves units."""
        types = [each.type for each in (term, *term.args)]
        if not term.args or any(each.lanes or not each.is_int or not 8 <= each.bits <= 64 for each in types):
            return None
        op, count = term.op, term.type.bits // self._unit
        if op is pair:
            return [field for each in term.args for field in self(each, depth)]
        if op in (or_, add, xor):
            if any(map(all, zip(*map(self._live, term.args), strict=True))):
                return None
            return [x or y for x, y in zip(*[self(each, depth) for each in term.args], strict=True)]
        if op in (trunc, high_half, zext, sext):
            a = self(term.args[0], depth)
            return a[count:] if op is high_half else [*a, *[sign_field(a[-1]) if op is sext else None] * count][:count]
        if op is bswap and self._unit == 8:
            return self(term.args[0], depth)[::-1]
        args = term.args[::-1] if op is and_ and term.args[0].op is CONST else term.args
        return self._by_constant(term, args[:-1], args[-1].value, depth) if args[-1].value is not None else None

    def _by_constant(self, term: Term, args: Sequence[Term], constant: int, depth: int) -> Fields | None:
        op, unit, count = term.op, self._unit, term.type.bits // self._unit
        if op is and_:
            masks = [constant >> at * unit & (1 << unit) - 1 for at in range(count)]
            if any(0 < each < (1 << unit) - 1 for each in masks):
                return None
            return [field if mask else None for field, mask in zip(self(args[0], depth), masks, strict=True)]
        if op not in (shl, lshr, ashr, rotl, fshl) or constant % unit or constant >= term.type.bits:
            return None
        a, distance = self(args[0], depth), constant // unit
        if op in (lshr, ashr):
            return [*a[distance:], *[sign_field(a[-1]) if op is ashr else None] * distance]
        below = [None] * count if op is shl else self(args[-1], depth)
        return [*below, *a][count - distance :][:count]
