"""Lowerings: ways to do an operation that a target lacks. The legaliser takes the cheapest that completes."""

from ..language import RuleSet
from . import accesses, arithmetic, casts, compares, definitions, halves, moves, promotion

LOWERINGS = RuleSet.of(compares, casts, arithmetic, halves, promotion, moves, accesses, definitions)
