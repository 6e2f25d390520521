"""Lowerings: ways to do an operation that a target lacks. The legaliser takes the cheapest that completes."""

from ..language import RuleSet
from . import accesses, arithmetic, casts, compares, definitions, floats, halves, masked, masks, moves, promotion

LOWERINGS = RuleSet.of(
    compares, casts, arithmetic, halves, promotion, floats, masks, moves, masked, accesses, definitions
)
