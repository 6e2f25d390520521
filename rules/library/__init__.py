"""The optional rules: each adds a form that may turn out cheaper. One file a topic."""

from ..idioms import sums as whole_sums
from ..language import RuleSet
from ..words import bit_maps, linear
from ..words import division as word_division
from . import (
    across_lanes,
    algebra,
    averages,
    bit_tricks,
    blends,
    carries,
    casts,
    cheap_tests,
    clamps,
    compares,
    division,
    exact_floats,
    fields,
    fixed_point,
    floats,
    indexing,
    lane_divisors,
    lane_tests,
    lengths,
    logic,
    multiplication,
    narrowing,
    provenance,
    ranges,
    reductions,
    scalar_sums,
    selects,
    shifts,
    shuffles,
    splats,
    strides,
    sums,
)

RULES = RuleSet.of(
    *(algebra, logic, shifts, casts, compares, selects, clamps, narrowing, fixed_point, carries),
    *(
        multiplication,
        division,
        ranges,
        provenance,
        floats,
        shuffles,
        across_lanes,
        lane_divisors,
        indexing,
        lengths,
        averages,
        sums,
    ),
    *(whole_sums, blends, strides, reductions, splats, lane_tests, fields),
    *(bit_tricks, cheap_tests, scalar_sums, exact_floats),
    *(bit_maps.BY_SHIFTS, bit_maps.BY_TABLES, linear, word_division.RULES),
)
