"""The primitives over the integers, where multiplication and division are easy for a solver and bits are hard.

Each term becomes a polynomial that is congruent to it. What is not polynomial becomes an atom with constraints
that are true of it, though they may not pin it down. So `unsat` is a proof, and `sat` is only a candidate.
"""

import operator
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from eqsel.terms import integers as n
from eqsel.terms import primitives as p
from eqsel.terms.meaning import expand
from eqsel.terms.op import LaneOp
from eqsel.terms.smt import Query
from eqsel.terms.term import CONST, VAR, Term, walk
from eqsel.terms.types import mem

from ..analysis.polynomial import Polynomial, lift
from .clocks import Clock

_SECONDS_A_MONOMIAL = 1e-5

_MOST_TERMS = 500  # A larger product is not multiplied out, as a chain of them grows exponentially.
_HUGE = 1 << 1024  # A chain of products doubles the digits of its bounds at each step.
# Each operation has its function on integers, and a flag for whether it is signed.
_EXTREMES = {n.smin: (min, True), n.smax: (max, True), n.umin: (min, False), n.umax: (max, False)}
_SATURATING = {
    n.sadd_sat: (operator.add, True),
    n.ssub_sat: (operator.sub, True),
    n.uadd_sat: (operator.add, False),
    n.usub_sat: (operator.sub, False),
}


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def is_bounded(term: Term) -> bool:
    """Tells whether a term is encoded whole, since its definition would hide its range."""
    return term.op is n.abs_ or term.op in _EXTREMES or term.op in _SATURATING


class _Encoder:
    def __init__(self) -> None:
        self.commands: list[tuple[str, str, Sequence[Polynomial]]] = []  # They become text only if a solver needs them.
        self.values: dict[Term, Polynomial] = {}
        self._atoms: dict[Hashable, Polynomial] = {}
        self._bounds: list[tuple[int, int]] = []
        # This has, for each atom that is a minimum or a maximum, the set that it is taken over.
        self._among: dict[tuple[object, Polynomial], frozenset[Polynomial]] = {}
        self._ranges: dict[Polynomial, tuple[int, int]] = {}  # These are often tighter than the atoms' bounds show.

    def text(self, value: Polynomial) -> str:
        def product(monomial: Sequence[int], coefficient: int) -> str:
            flags = [f"(= a{atom} 1)" for atom in monomial if self._bounds[atom] == (0, 1)]
            factors = " ".join(f"a{atom}" for atom in monomial if self._bounds[atom] != (0, 1))
            plain = f"(* {_number(coefficient)} (* 1 {factors}))" if factors else _number(coefficient)
            return f"(ite (and true {' '.join(flags)}) {plain} 0)" if flags else plain

        return f"(+ 0 {' '.join(product(*term) for term in value.terms)})" if value.terms else "0"

    def bounds(self, value: Polynomial) -> tuple[int, int]:
        least = most = 0
        for monomial, coefficient in value.terms:
            corners = [coefficient]
            for atom in monomial:
                corners = [x * y for x in (min(corners), max(corners)) for y in self._bounds[atom]]
            least, most = least + min(corners), most + max(corners)
        low, high = self._ranges.get(value, (least, most))
        return max(least, low), min(most, high)

    def within(self, value: Polynomial, *corners: int) -> Polynomial:
        """Notes that a value lies between the least and the greatest of some corners, and returns it."""
        low, high = self.bounds(value)
        low, high = self._ranges[value] = max(low, min(corners)), min(high, max(corners))
        return lift(low) if low == high else value

    def combine(self, by: Callable[[Any, Any], Any], a: Polynomial, b: Polynomial) -> Polynomial:
        corners = [by(x, y) for x in self.bounds(a) for y in self.bounds(b)]
        if by is operator.mul and len(a.terms) * len(b.terms) > _MOST_TERMS:
            return self.atom(("*", a, b), min(corners), max(corners), "(= {0} (* {1} {2}))", a, b)
        return self.within(by(a, b), *corners)

    def atom(self, key: Hashable, least: int, most: int, constraint: str = "true", *parts: Polynomial) -> Polynomial:
        """Returns the unknown for a key, declaring it if it is new. The constraint calls it {0}, and parts {1} on."""
        if least == most:
            return lift(least)
        if key not in self._atoms:
            name, self._atoms[key] = f"a{len(self._bounds)}", Polynomial.of([((len(self._bounds),), 1)])
            self._bounds.append((least, most))
            within = f"(<= {_number(least)} {name} {_number(most)})"
            self.commands.append((f"(declare-const {name} Int)(assert {within})\n(assert {constraint})", name, parts))
        return self._atoms[key]

    def floor(self, value: Polynomial, divisor: int) -> Polynomial:
        whole = value.multiples_of(divisor)
        rest = value - whole * divisor
        least, most = (bound // divisor for bound in self.bounds(rest))
        constraint = f"(<= (* {divisor} {{0}}) {{1}} (+ (* {divisor} {{0}}) {divisor - 1}))"
        result = whole + self.atom(("floor", rest, divisor), least, most, constraint, rest)
        return self.within(result, *[bound // divisor for bound in self.bounds(value)])

    def wrap(self, value: Polynomial, bits: int, least: int = 0) -> Polynomial:
        """Returns the congruent value among the 2**bits from `least` up."""
        low, high = self.bounds(value)
        if least <= low and high < least + (1 << bits):
            return value
        value = value.modulo(1 << bits)
        return self.within(value - self.floor(value - least, 1 << bits) * (1 << bits), least, least + (1 << bits) - 1)

    def modest(self, value: Polynomial, bits: int) -> Polynomial:
        """Returns a congruent value whose bounds are not huge."""
        if max(map(abs, self.bounds(value))) < _HUGE:
            return value
        return self.atom(("mod", value, bits), 0, (1 << bits) - 1, f"(= {{0}} (mod {{1}} {1 << bits}))", value)

    def unsigned(self, term: Term) -> Polynomial:
        return self.wrap(self.values[term], term.type.bits)

    def signed(self, term: Term) -> Polynomial:
        return self.wrap(self.values[term], term.type.bits, term.type.min_signed)

    def is_negative(self, value: Polynomial) -> Polynomial:
        least, most = self.bounds(value)
        return self.atom(("<", value), int(most < 0), int(least < 0), "(= (= {0} 1) (< {1} 0))", value)

    def is_zero(self, value: Polynomial) -> Polynomial:
        least, most = self.bounds(value)
        return self.atom(
            ("=", value), int(least == most == 0), int(least <= 0 <= most), "(= (= {0} 1) (= {1} 0))", value
        )

    def extreme(self, pick: Callable[[int, int], int], a: Polynomial, b: Polynomial) -> Polynomial:
        """The least or greatest of a set is one atom, in whatever order and at whatever width it was found."""
        (a_low, a_high), (b_low, b_high) = self.bounds(a), self.bounds(b)
        if a_high <= b_low or b_high <= a_low:
            return a if (a_high <= b_low) == (pick is min) else b
        among = frozenset().union(*(self._among.get((pick, side), [side]) for side in (a, b)))
        constraint = f"(= {{0}} (ite ({'<' if pick is min else '>'} {{1}} {{2}}) {{1}} {{2}}))"
        result = self.atom((pick, among), pick(a_low, b_low), pick(a_high, b_high), constraint, a, b)
        self._among[pick, result] = among
        return result

    def bounded(self, term: Term) -> Polynomial:
        op, t = term.op, term.type
        if op is n.abs_:
            x = self.signed(term.args[0])
            greater = x if self.bounds(x)[0] >= 0 else self.extreme(max, x, x * -1)
            return self.within(greater, 0, self.bounds(greater)[1])
        assert isinstance(op, LaneOp)
        if op in _EXTREMES:
            pick, is_signed = _EXTREMES[op]
            return self.extreme(pick, *map(self.signed if is_signed else self.unsigned, term.args))
        by, is_signed = _SATURATING[op]
        least, most = (t.min_signed, t.max_signed) if is_signed else (0, t.max_unsigned)
        exact = self.combine(by, *map(self.signed if is_signed else self.unsigned, term.args))
        return self.extreme(min, self.extreme(max, exact, lift(least)), lift(most))

    def quotient(self, a: Polynomial, b: Polynomial, most: int) -> Polynomial:
        """Divides numbers that are not negative, and gives `most` if the divisor is zero."""
        if b.constant is not None:
            return self.floor(a, b.constant) if b.constant else lift(most)
        constraint = "(=> (> {2} 0) (and (<= (* {0} {2}) {1}) (< {1} (+ (* {0} {2}) {2})) (<= {0} {1})))"
        zero = self.is_zero(b)
        return zero * most + (lift(1) - zero) * self.atom(("/", a, b), 0, most, constraint, a, b)

    def signed_quotient(self, a: Term, b: Term) -> Polynomial:
        x, y = self.signed(a), self.signed(b)
        x_sign, y_sign = (lift(1) - self.is_negative(value) * 2 for value in (x, y))
        return self.quotient(x * x_sign, y * y_sign, a.type.max_unsigned) * x_sign * y_sign

    def conjunction(self, a: Term, b: Term) -> Polynomial:
        """Encodes `a & b`. That is exact for a mask or a sign, and otherwise the result is only bounded."""
        if a.type.bits == 1:
            return self.combine(operator.mul, self.unsigned(a), self.unsigned(b))
        for x, sign in ((a, self.signed(b)), (b, self.signed(a))):
            if self.bounds(sign) == (-1, 0):
                return self.values[x] * sign * -1
        for x, mask in ((a, self.unsigned(b).constant), (b, self.unsigned(a).constant)):
            if mask == a.type.max_unsigned:
                return self.values[x]
            if mask is not None:
                runs = [run.span() for run in re.finditer("1+", bin(mask)[:1:-1])]
                return sum(
                    (self.wrap(self.values[x], end) - self.wrap(self.values[x], start) for start, end in runs), lift(0)
                )
        left, right = self.unsigned(a), self.unsigned(b)
        for high, low in ((left, right), (right, left)):
            if not high.modulo(1 << self.bounds(low)[1].bit_length()).terms:
                return lift(0)
        key = frozenset((left, right))
        return self.atom(key, 0, a.type.max_unsigned, "(and (<= {0} {1}) (<= {0} {2}))", left, right)

    def encode(self, term: Term) -> Polynomial:
        op, args, type_ = term.op, term.args, term.type
        values = [self.values[arg] for arg in args]
        if op is CONST:
            return lift(type_.signed(term.attrs[0]) if type_.bits > 1 else term.attrs[0])
        if is_bounded(term):
            return self.bounded(term)
        if op in (p.add, p.sub, p.mul):
            return self.modest(self.combine(getattr(operator, op.name), *values), type_.bits)
        if op in (p.and_, p.or_, p.xor):
            both = self.conjunction(*args)
            return both if op is p.and_ else values[0] + values[1] - both * (1 if op is p.or_ else 2)
        if op in (p.shl, p.lshr, p.ashr) and (amount := self.unsigned(args[1]).constant) is not None:
            scale = 1 << min(amount, type_.bits)
            read = self.signed if op is p.ashr else self.unsigned
            return (
                self.combine(operator.mul, values[0], lift(scale)) if op is p.shl else self.floor(read(args[0]), scale)
            )
        if op in (p.udiv, p.urem):
            a, b = map(self.unsigned, args)
            quotient = self.quotient(a, b, type_.max_unsigned)
            return quotient if op is p.udiv else a - b * quotient
        if op in (p.sdiv, p.srem):
            quotient = self.signed_quotient(*args)
            return quotient if op is p.sdiv else self.signed(args[0]) - self.signed(args[1]) * quotient
        if op is p.eq:
            return self.is_zero(self.wrap(values[0] - values[1], args[0].type.bits))
        if op in (p.ult, p.slt):
            a, b = map(self.unsigned if op is p.ult else self.signed, args)
            return self.is_negative(a - b)
        if op is p.select:
            on = self.unsigned(args[0])
            if on.constant is not None:
                return values[1] if on.constant else values[2]
            lows, highs = zip(*map(self.bounds, values[1:]), strict=True)
            return self.atom(
                (op, on, *values[1:]), min(lows), max(highs), "(= {0} (ite (= {1} 1) {2} {3}))", on, *values[1:]
            )
        if op in (p.zext, p.sext):
            return self.unsigned(args[0]) if op is p.zext else self.signed(args[0])
        if op in (p.trunc, p.reinterpret):
            return values[0]
        operands = [arg if arg.type is mem else (arg.type, self.unsigned(arg)) for arg in args]
        return self.atom((op, type_, term.attrs, *operands), 0, type_.max_unsigned)


def encode(conditions: Sequence[Term], seconds: float, clock: Clock) -> Query:
    """Encodes conditions over the integers. The script is empty if the normal form already shows that they conflict."""
    primitives, encoder = expand(conditions, keep=is_bounded), _Encoder()
    terms, deadline = walk(primitives), clock.now() + seconds
    for term in terms:
        if clock.now() > deadline:
            raise TimeoutError
        encoder.values[term] = value = encoder.encode(term)
        clock.spend(len(value.terms) * _SECONDS_A_MONOMIAL)
    truths = [encoder.unsigned(primitive) for primitive in primitives]
    if any(truth.constant == 0 for truth in truths):
        return Query("", ())
    inputs = [term for term in terms if term.op is VAR and term.type is not mem]
    script = [command.format(name, *map(encoder.text, parts)) for command, name, parts in encoder.commands]
    script += [f"(assert (= 1 {encoder.text(truth)}))" for truth in truths]
    return Query("\n".join(script), tuple((term, f"a{encoder.values[term].terms[0][0][0]}") for term in inputs))
