"""Lowerings: ways to do an operation that a target lacks. The legaliser takes the cheapest that completes."""

from ..language import RuleSet
from . import (
    accesses,
    arithmetic,
    casts,
    compares,
    definitions,
    fixed_point,
    floats,
    halves,
    indexing,
    masked,
    masks,
    moves,
    promotion,
    scalable,
    truths,
)

LOWERINGS = RuleSet.of(
    compares,
    casts,
    truths,
    arithmetic,
    fixed_point,
    halves,
    promotion,
    floats,
    masks,
    moves,
    masked,
    accesses,
    indexing.unfold_access,
    scalable,
    definitions,
)
