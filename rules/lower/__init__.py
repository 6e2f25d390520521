"""Lowerings: ways to do an operation that a target lacks. The legaliser takes the cheapest that completes.

The files have the topics of the combines. An operation's own definition is always a lowering too.
"""

from .. import combine
from ..ruleset import RuleSet
from . import (
    arithmetic,
    bitwise,
    casts,
    compare,
    expansion,
    fixed_point,
    floats,
    gathers,
    masks,
    memory,
    promotion,
    reductions,
    saturate,
    scalable,
    select,
    shifts,
    shuffles,
)  # fmt: skip

_ALSO_COMBINES = combine.RULES.named(
    "ult_of_non_negatives", "sle_constant_is_strict", "select_of_truths", "?rem_by_quotient", "start_is_added_last"
)
LOWERINGS = (
    RuleSet.of(
        *(
            compare,
            _ALSO_COMBINES,
            select,
            casts,
            arithmetic,
            saturate,
            shifts,
            bitwise,
            fixed_point,
            expansion,
            promotion,
        ),
        *(floats, masks, shuffles, reductions, gathers.index_lane_by_lane, memory),
        *(gathers.unfold_access, gathers.unfold_irregular_access, scalable),
    )
    - shuffles.extract_at_a_clamped_index
)
