"""Polynomials with integer coefficients over numbered atoms, in normal form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

Monomial = tuple[int, ...]


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[tuple[Monomial, int], ...]

    @staticmethod
    def of(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
        total: Counter[Monomial] = Counter()
        for monomial, coefficient in terms:
            total[monomial] += coefficient
        return Polynomial(tuple(sorted((monomial, value) for monomial, value in total.items() if value)))

    @property
    def constant(self) -> int | None:
        return None if any(monomial for monomial, _ in self.terms) else sum(value for _, value in self.terms)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial.of([*self.terms, *lift(other).terms])

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + lift(other) * -1

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial.of((tuple(sorted(a + b)), x * y) for a, x in self.terms for b, y in lift(other).terms)

    def multiples_of(self, divisor: int) -> Polynomial:
        """Returns the quotient of those terms that the divisor divides, and of the constant term's whole part."""
        divided = [(monomial, value) for monomial, value in self.terms if not value % divisor or not monomial]
        return Polynomial.of((monomial, value // divisor) for monomial, value in divided)

    def modulo(self, modulus: int) -> Polynomial:
        """Returns a polynomial that is congruent to this one, with the smallest coefficients."""
        half = (modulus - 1) // 2
        return Polynomial.of((monomial, (value + half) % modulus - half) for monomial, value in self.terms)


def lift(value: Polynomial | int) -> Polynomial:
    return value if isinstance(value, Polynomial) else Polynomial.of([((), value)])
