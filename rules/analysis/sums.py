"""A sum of products in normal form: a polynomial over the integers that its innermost operands stand for."""

from collections.abc import Sequence
from functools import reduce as reduce_left
from itertools import product
from math import prod
from typing import NamedTuple

from eqsel.terms import (
    Term,
    Type,
    add,
    and_,
    from_bits,
    lshr,
    mul,
    or_,
    sdiv,
    sext,
    shl,
    srem,
    sub,
    trunc,
    udiv,
    urem,
    xor,
    zext,
)
from eqsel.terms.integers import resize
from eqsel.terms.numbers import folded
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, Op, constant_lanes
from eqsel.terms.types import STANDARD_WIDTHS
from eqsel.terms.vector import SHUFFLE, SPLAT

from ..matching import View, has_disjoint_operands
from .lanes import bitcast_lanes, take
from .polynomial import Monomial, Polynomial, lift

SUMS = (add, sub, or_, xor, mul, shl, trunc, zext, sext)
QUOTIENTS: dict[Op, LaneOp] = {urem: udiv, srem: sdiv}
_DEEPEST = 80
_MOST_MONOMIALS, _MOST_FIELDS = 24, 72  # Dot products also pay on long sums, such as those of a block of pixels.
_MOST_CORNERED = 7
_Places = tuple[int, ...] | None  # These lanes of a term are wanted. None stands for all of them.


class Number(NamedTuple):
    """An integer in each lane, and a term that holds it: read as signed if it may be negative."""

    term: Term
    least: int
    most: int

    def fits(self, bits: int, *, signed: bool) -> bool:
        bias = 1 << bits - 1 if signed else 0
        return self.least + bias >= 0 and self.most + bias < 1 << bits

    def at(self, bits: int) -> Term:
        """Returns the number in lanes of another width."""
        resized = resize(self.term, self.term.type.with_bits(bits), sext if self.least < 0 else zext)
        return resized if resized is self.term else folded(resized.op, resized.type, resized.args)

    @staticmethod
    def constant(values: Sequence[int], shape: Type) -> "Number":
        least, most = min(values), max(values)
        return Number(from_bits(values, shape.with_bits(holding(least, most) or 128)), least, most)

    @property
    def values(self) -> list[int]:
        """Returns the lanes of a constant."""
        return [self.term.type.signed(lane) if self.least < 0 else lane for lane in constant_lanes(self.term)]


def holding(least: int, most: int) -> int | None:
    """Returns the narrowest width that holds a range."""
    needed = most.bit_length() if least >= 0 else max(~least, most).bit_length() + 1
    return next((bits for bits in STANDARD_WIDTHS if bits >= max(needed, 8)), None)


def product_bounds(*factors: Number) -> tuple[int, int]:
    corners = [prod(corner) for corner in product(*[(factor.least, factor.most) for factor in factors])]
    is_square = len(factors) == 2 and factors[0] == factors[1]
    return max(min(corners), 0) if is_square else min(corners), max(corners)


def is_linear(term: Term, view: View) -> bool:
    """Tells whether a term is a sum of multiples of its operands, but for wrapping."""
    if term.op not in SUMS or min(part.type.bits for part in (term, *term.args)) < 8:
        return False
    first, last = term.args[0], term.args[-1]
    if term.op is or_:
        return has_disjoint_operands(term, view)
    if term.op is xor:
        return last.value is not None and view.facts(first).zeros | last.value == term.type.max_unsigned
    if term.op is shl:
        return last.op is CONST and max(last.attrs) < term.type.bits
    return term.op is not mul or last.op is CONST or first.op is CONST


def is_scalar_sum(term: Term, view: View) -> bool:
    if term.type.lanes or term.op in (xor, trunc, zext, sext):
        return False
    return bool(term.args[1].value) if term.op in QUOTIENTS else is_linear(term, view)


def _in_one_division(term: Term) -> Term:
    """Joins a quotient of a quotient into one, so a number's digits have the same atoms however they are written."""
    if term.op is not udiv or (inner := _in_one_division(term.args[0])).op is not udiv:
        return term
    divisor = (inner.args[1].value or 0) * (term.args[1].value or 0)
    return udiv(inner.args[0], divisor) if 0 < divisor <= term.type.max_unsigned else term


def _field(term: Term) -> Term | None:
    """Reads a mask or a shift that picks a byte or a half of each lane as a shuffle of narrower lanes."""
    whole, start, size = term, 0, term.type.bits
    if term.op is and_ and term.args[1].value in (0xFF, 0xFFFF):
        whole, size = term.args[0], term.args[1].attrs[0].bit_length()
    if whole.op is lshr and whole.args[1].value:
        whole, start = whole.args[0], whole.args[1].attrs[0]
    size = min(size, term.type.bits - start)
    if size not in (8, 16) or size == term.type.bits or start % size or term.type.bits not in STANDARD_WIDTHS:
        return None
    fields = bitcast_lanes(whole, size)
    return take(fields, range(start // size, fields.type.lanes, term.type.bits // size))


class NormalForms:
    """Reads terms as polynomials, and writes polynomials as terms. Their atoms are numbered as they are met."""

    def __init__(
        self, view: View, *, multiplied_out: bool = False, by_fields: bool = False, scalar: bool = False
    ) -> None:
        """`multiplied_out` opens products of sums, and `by_fields` takes a masked byte or half for a lane.

        `scalar` reads only sums of multiples at one width, and a remainder as what a quotient leaves.
        """
        self._scalar = scalar
        self.opened: set[Term] = set()
        self._view, self._multiplied_out, self._by_fields = view, multiplied_out, by_fields
        self._numbers: dict[Number, int] = {}
        self._read: dict[tuple[Term, int, _Places], Polynomial] = {}
        self.atoms: list[Number] = []

    def of(self, term: Term, bits: int, places: _Places = None, depth: int = 0) -> Polynomial:
        """Returns a polynomial that agrees with the term in its low `bits` bits."""
        if (key := (term, bits, places)) not in self._read:
            polynomial = self._opened(term, bits, places, depth + 1) if depth < _DEEPEST else None
            if polynomial is None or len(polynomial.terms) > (_MOST_FIELDS if self._by_fields else _MOST_MONOMIALS):
                polynomial = self._atom(_in_one_division(term) if self._scalar else term, places)
            elif term.args:
                self.opened.add(term)
            self._read[key] = polynomial.modulo(1 << bits)
        return self._read[key]

    def _atom(self, term: Term, places: _Places, signed: bool | None = None) -> Polynomial:
        facts = self._view.facts(term)
        if signed is None:
            signed = facts.smax - facts.smin <= facts.umax - facts.umin
        bounds = (facts.smin, facts.smax) if signed else (facts.umin, facts.umax)
        return self._numbered(Number(term if places is None else take(term, places), *bounds))

    def _numbered(self, atom: Number) -> Polynomial:
        if atom not in self._numbers:
            self._numbers[atom] = len(self.atoms)
            self.atoms.append(atom)
        return Polynomial.of([((self._numbers[atom],), 1)])

    def _weights(self, values: Sequence[int], shape: Type, places: _Places) -> Polynomial:
        if len(values) > 1 and places is not None:
            values, shape = [values[place] for place in places], shape.with_lanes(len(places))
        return lift(values[0]) if len({*values}) == 1 else self._numbered(Number.constant(values, shape))

    def _opened(self, term: Term, bits: int, places: _Places, depth: int) -> Polynomial | None:
        """Returns a term's polynomial from those of its operands, or None if the term must be an atom."""
        op, args = term.op, term.args

        def inner(operand: Term, bits: int = bits) -> Polynomial:
            return self.of(operand, bits, places, depth)

        def times(a: Polynomial, b: Polynomial) -> Polynomial:
            if a.constant is not None or b.constant is not None or self._multiplied_out:
                return a * b
            factors = zip((a, b), args, strict=True)
            return reduce_left(
                Polynomial.__mul__, [p if _is_multiple(p) else self._atom(x, places) for p, x in factors]
            )

        if op is CONST:
            return self._weights([term.type.signed(lane) for lane in term.attrs], term.type, places)
        if self._scalar and not is_scalar_sum(term, self._view):
            return None
        if self._scalar and op in QUOTIENTS:
            return inner(args[0]) - self._atom(_in_one_division(QUOTIENTS[op](*args)), None) * int(args[1].attrs[0])
        if op is SHUFFLE and len(args) == 1 and args[0].type.lanes and min(mask := term.attrs[0]) >= 0:
            return self.of(args[0], bits, mask if places is None else tuple(mask[place] for place in places), depth)
        if op is SPLAT and self._multiplied_out:
            return self.of(args[0], bits, None, depth)
        if self._by_fields and places is None and (field := _field(term)) is not None:
            return self._numbered(Number(field, 0, field.type.max_unsigned))
        if op is mul:
            return times(inner(args[0]), inner(args[1]))
        if not is_linear(term, self._view):
            return None
        if op is trunc:
            return inner(args[0])
        if op in (zext, sext):
            return self._extended(args[0], inner(args[0], min(bits, args[0].type.bits)), bits, places, op is sext)
        if op is shl:
            powers = self._weights([1 << lane for lane in args[1].attrs], term.type, places)
            shifted = inner(args[0])
            return shifted * powers if powers.constant is not None or _is_multiple(shifted) else None
        if places is not None:
            return None  # Every lane of this sum is computed at once, which opening it would undo.
        a, b = map(inner, args)
        return b - a if op is xor else a - b if op is sub else a + b

    def _extended(self, narrow: Term, polynomial: Polynomial, bits: int, places: _Places, signed: bool) -> Polynomial:
        """Returns the polynomial of a narrow term if it cannot have wrapped, and otherwise an atom for the term."""
        is_exact = bits <= narrow.type.bits or Number(narrow, *self.bounds(polynomial)).fits(
            narrow.type.bits, signed=signed
        )
        return polynomial if is_exact else self._atom(narrow, places, signed)

    def factors(self, monomial: Monomial) -> list[Number]:
        return [self.atoms[atom] for atom in monomial]

    def bounds(self, polynomial: Polynomial) -> tuple[int, int]:
        spans = [
            sorted(weight * end for end in product_bounds(*self.factors(monomial)))
            for monomial, weight in polynomial.terms
        ]
        return sum(least for least, _ in spans), sum(most for _, most in spans)

    def corner_bounds(self, polynomial: Polynomial) -> tuple[int, int] | None:
        """Returns exact bounds for a polynomial that is linear in each of a few atoms, and otherwise None.

        Such a polynomial is at its extremes where each atom is at one end of its range.
        """
        used = sorted({atom for monomial, _ in polynomial.terms for atom in monomial})
        if len(used) > _MOST_CORNERED or any(len({*monomial}) < len(monomial) for monomial, _ in polynomial.terms):
            return None
        values = []
        for ends in product(*[(self.atoms[atom].least, self.atoms[atom].most) for atom in used]):
            corner = dict(zip(used, ends, strict=True))
            values.append(sum(weight * prod(map(corner.__getitem__, atoms)) for atoms, weight in polynomial.terms))
        return min(values), max(values)

    def to_term(self, polynomial: Polynomial, type_: Type, *, factored: bool, more: Sequence[Term] = ()) -> Term:
        """Builds a polynomial as one running total, which suits instructions that widen, multiply and accumulate.

        The constant goes last. If `factored`, the monomials that have one weight are summed and then multiplied.
        """
        groups: dict[object, list[tuple[Term, int]]] = {}
        for monomial, weight in (term for term in polynomial.terms if term[0]):
            value = reduce_left(mul, [factor.at(type_.bits) for factor in self.factors(monomial)])
            groups.setdefault(abs(weight) if factored and abs(weight) > 1 else monomial, []).append((value, weight))
        addends = []
        for group in sorted(groups.values(), key=lambda group: abs(group[0][1]) > 1):
            weight = max(own for _, own in group)
            inner = _total([(value, own // weight) for value, own in group])
            addends.append((inner if abs(weight) == 1 else inner * from_bits(abs(weight), type_), weight))
        addends += [(addend, 1) for addend in more]
        constant = from_bits(dict(polynomial.terms).get((), 0), type_)
        if all(weight < 0 for _, weight in addends):
            return _total([(constant, 1), *addends])
        return _total(addends) + constant if constant.value else _total(addends)


def _is_multiple(polynomial: Polynomial) -> bool:
    """Tells whether a polynomial is a multiple of one atom."""
    return [len(monomial) for monomial, _ in polynomial.terms] == [1]


def _total(addends: Sequence[tuple[Term, int]]) -> Term:
    """Adds or subtracts each term, by the sign that comes with it. At least one sign must be positive."""
    (total, _), *rest = sorted(addends, key=lambda addend: addend[1] < 0)
    for value, sign in rest:
        total = total + value if sign > 0 else total - value
    return total
