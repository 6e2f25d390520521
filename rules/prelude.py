"""The vocabulary of eqsel's own rule files, which each take whole: every operation, and the rule language."""

from eqsel.terms import *
from eqsel.terms.access import (
    ACCESSES,
    COMPRESS_STORE,
    EXPAND_LOAD,
    GATHER,
    LOAD,
    LOOKUP,
    MASKED_LOAD,
    MASKED_STORE,
    SCATTER,
    STORE,
)
from eqsel.terms.fixed_point import (
    ashr_round,
    fixed_mul_round_sat,
    fixed_mul_sat,
    lshr_round,
    sabd,
    sadd_halves,
    savg,
    savg_round,
    shalf_difference,
    uabd,
    uadd_halves,
    uavg,
    uhalf_difference,
)
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.integers import doubled, resize, sign_of
from eqsel.terms.op import LaneOp, operand_orders
from eqsel.terms.primitives import DIVISIONS
from eqsel.terms.term import CONST, Op, node
from eqsel.terms.types import FLOATS, INTEGERS, MAX_VSCALE
from eqsel.terms.vector import BITCAST, EXTRACT_ELEMENT, INSERT_ELEMENT, PERMUTE, REDUCE, REORDERABLE, SHUFFLE, SPLAT

from .conditions import disjoint, fits, half, have_a_spare_bit, is_power_of_two, not_negative, within
from .equation import Equation, equal
from .language import Computed, computed, fixed_vectors, rule, scalable_vectors, scalars, vectors
from .matching import View, has_disjoint_operands
from .parameters import *
from .ruleset import RuleSet
from .samples import Draws

LOGIC = (and_, or_, xor)
SHIFTS = (shl, lshr, ashr)
EXTREMES = (smin, smax, umin, umax)
EXTENSIONS = (zext, sext)
WIDENINGS = (zext, sext, fpext)
HALVABLE = INTEGERS[1:]
UNSIGNED_FORMS = {slt: ult, sle: ule, smin: umin, smax: umax}
AS_LOGIC = {
    **dict.fromkeys((or_, umax, smin, uadd_sat, sadd_sat), or_),
    **dict.fromkeys((and_, umin, smax, mul), and_),
    **dict.fromkeys((xor, add, sub), xor),
}
"""On booleans, each of these operations is plain logic."""


def narrowing_pays(type_: Type) -> bool:
    """A scalar of 32 bits costs no more than a narrower one."""
    return vectors(type_) or type_.bits > 32
