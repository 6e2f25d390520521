"""What AArch64 has for whole sums, for functions of a byte, and for searching a mask."""

from collections.abc import Iterator

from eqsel.rules.analysis.lanes import bitcast_lanes
from eqsel.rules.combine import FOR_PROCESSORS
from eqsel.rules.combine.dot_products import dot_products
from eqsel.rules.combine.dot_runs import Dot
from eqsel.rules.combine.masks import each_lane_tests_its_bit
from eqsel.rules.combine.memory import each_block_comes_from_one_load
from eqsel.rules.combine.tables import table_lookups
from eqsel.rules.language import computed
from eqsel.rules.matching import View
from eqsel.rules.ruleset import RuleSet
from eqsel.rules.samples import Draws
from eqsel.terms import Term, bitcast, ctlz, cttz, i1, i8, i16, i64, integer, lshr, sext, trunc, var
from eqsel.terms.fixed_point import sadd_halves, sdot_quarters, uadd_halves, udot_quarters
from eqsel.terms.op import LaneOp
from eqsel.terms.term import node
from eqsel.terms.vector import BITCAST

_DOTS = (
    Dot(udot_quarters, 8, 4, (False, False)),
    Dot(sdot_quarters, 8, 4, (True, True)),
    *(Dot(op, bits, 2, (op is sadd_halves,)) for bits in (8, 16, 32) for op in (uadd_halves, sadd_halves)),
)


def _searches(draw: Draws) -> Term:
    lanes = draw.one_of((8, 16))
    return draw.one_of((cttz, ctlz))(bitcast(var("on", i1.with_lanes(lanes)), integer(lanes)))


@computed(cttz, ctlz, samples=_searches)
def lane_is_found_in_a_narrowed_mask(term: Term, view: View) -> Iterator[Term]:
    """No instruction gathers one bit from each lane, but one narrows a register to a word with several of each."""
    for cast in view.nodes(term.args[0]) if term.type in (i8, i16) and isinstance(term.op, LaneOp) else ():
        if cast.op is BITCAST and cast.args[0].type.element is i1:
            spread = sext(cast.args[0], i8)
            word = bitcast(spread if term.type is i8 else trunc(lshr(bitcast_lanes(spread, 16), 4), i8), i64)
            yield trunc(lshr(node(term.op, i64, (word,)), 3 if term.type is i8 else 2), term.type)


IDIOMS = RuleSet.of(
    *(dot_products("neon", _DOTS, apart=False), table_lookups("neon", 64)),
    *(lane_is_found_in_a_narrowed_mask, each_block_comes_from_one_load, each_lane_tests_its_bit, FOR_PROCESSORS),
)
