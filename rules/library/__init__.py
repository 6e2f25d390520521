"""The optional rules: each adds a form that may turn out cheaper. One file a topic."""

from ..language import RuleSet
from . import (
    algebra,
    carries,
    casts,
    clamps,
    compares,
    division,
    fixed_point,
    floats,
    indexing,
    lengths,
    logic,
    multiplication,
    narrowing,
    selects,
    shifts,
    shuffles,
)

RULES = RuleSet.of(
    *(algebra, logic, shifts, casts, compares, selects, clamps, narrowing, fixed_point, carries),
    *(multiplication, division, floats, shuffles, indexing, lengths),
)
