"""AArch64's optional rules. The early ones run from the start, and the late ones once types are legal."""

from eqsel.rules.analysis.lanes import bitcast_lanes
from eqsel.rules.combine import FOR_PROCESSORS
from eqsel.rules.combine.bit_moves import bytes_move_in_one_shuffle
from eqsel.rules.combine.compare import LOOSENINGS
from eqsel.rules.combine.dot_products import dot_products
from eqsel.rules.combine.dot_runs import Dot
from eqsel.rules.combine.masks import each_lane_tests_its_bit
from eqsel.rules.combine.memory import FIXED_CONVERTING_ACCESSES, each_block_comes_from_one_load
from eqsel.rules.combine.shuffles import halves_are_joined_before_a_blend, truncate_quarters_in_pairs
from eqsel.rules.combine.tables import table_lookups
from eqsel.rules.lower.packed32.pairs import product_of_words
from eqsel.rules.prelude import *
from eqsel.terms.fixed_point import sdot_quarters, udot_quarters

_DOTS = (
    Dot(udot_quarters, 8, 4, (False, False)),
    Dot(sdot_quarters, 8, 4, (True, True)),
    *(Dot(op, bits, 2, (op is sadd_halves,)) for bits in (8, 16, 32) for op in (uadd_halves, sadd_halves)),
)


@rule(for_each=[cttz, ctlz], name="{count}_finds_its_lane_in_a_narrowed_mask", on=fixed_vectors, lanes=(8, 16))
def lane_is_found_in_a_narrowed_mask(count: LaneOp, on: BoolVector) -> Equation | None:
    """No instruction gathers one bit from each lane, but one narrows a register to a word with several of each."""
    if on.type.lanes not in (8, 16):
        return None
    spread, bits = sext(on, i8), integer(on.type.lanes)
    word = bitcast(spread if bits is i8 else trunc(lshr(bitcast_lanes(spread, 16), 4), i8), i64)
    return equal(count(bitcast(on, bits)), trunc(lshr(count(word), 3 if bits is i8 else 2), bits))


EARLY = RuleSet.of(
    *(dot_products("neon", _DOTS, apart=False), table_lookups("neon", 64)),
    *(lane_is_found_in_a_narrowed_mask, each_block_comes_from_one_load, each_lane_tests_its_bit, FOR_PROCESSORS),
)
LATE = RuleSet.of(
    bytes_move_in_one_shuffle,
    truncate_quarters_in_pairs,
    halves_are_joined_before_a_blend,
    LOOSENINGS,
    product_of_words,
)
SVE_LATE = LATE + FIXED_CONVERTING_ACCESSES
