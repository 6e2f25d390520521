"""A reduction whose operation may be regrouped, by shorter ones."""

from ..analysis.lanes import contiguous, take
from ..prelude import *

ASSOCIATIVE = (*REORDERABLE, minimum, maximum, minimumnum, maximumnum)


@rule(for_each=[op for op in ASSOCIATIVE if op is not add], name="start_of_{by}_is_taken_last", lanes=(1, 2))
def start_is_taken_last(by: LaneOp, v: Vector, start: Value) -> Equation:
    return equal(reduce(v, start, by=by), by(start, reduce(v, by=by)))


@rule(for_each=ASSOCIATIVE, name="reduce_by_{by}_in_halves", on=fixed_vectors, lanes=(1, 2, 3, 4))
def reduce_in_halves(by: LaneOp, v: Vector) -> Equation:
    if v.type.lanes == 1:
        return equal(reduce(v, by=by), extract_element(v, 0))
    low, high = (take(v, lanes) for lanes in contiguous(v.type.lanes))
    if low.type is high.type:
        return equal(reduce(v, by=by), reduce(by(low, high), by=by))
    return equal(reduce(v, by=by), by(reduce(low, by=by), reduce(high, by=by)))
