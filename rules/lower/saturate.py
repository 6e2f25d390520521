"""Saturating sums and differences, by minima and by wider arithmetic."""

from ..prelude import *


@rule
def uadd_sat_by_umin(x: Int, y: Int) -> Equation:
    return equal(uadd_sat(x, y), umin(x, ~y) + y)


@rule(on=scalars)
def usub_sat_by_borrow(x: Int, y: Int) -> Equation:
    return equal(usub_sat(x, y), select(ult(x, y), 0, x - y))


@rule(for_each=[(sadd_sat, add), (ssub_sat, sub)], name="{op}_in_one_register", types=WORDS[:3], on=scalars)
def saturating_work_in_one_register(op: LaneOp, plain: LaneOp, x: Int, y: Int) -> Equation:
    exact = plain(sext(x, i64), sext(y, i64))
    return equal(op(x, y), trunc(smin(smax(exact, x.type.min_signed), x.type.max_signed), x.type))
