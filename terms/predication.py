"""Vector predication. A lane is on when its mask bit is set and its index is below the explicit length.

There are no predicated operations: `mask & lanes_within(length, ...)` is a mask like any other, and goes to a select,
a masked access or a guarded divisor. So every plain rule applies under a predicate as it stands.
"""

import math
from collections.abc import Callable, Sequence

from . import floating as f
from . import integers as n
from . import primitives as p
from .errors import TermTypeError
from .flags import fadd_in_any_order, fmul_in_any_order
from .op import LaneOp, Lanes, StructuralOp, as_term
from .term import Operand, Term, node
from .types import Type, i32
from .vector import permute, pick, reduce, splat, step_vector

NEUTRAL: dict[LaneOp, Callable[[Type], float]] = {
    **dict.fromkeys((p.add, p.or_, p.xor, n.umax), lambda _: 0),
    **dict.fromkeys((p.and_, n.umin), lambda _: -1),
    **dict.fromkeys((p.mul, p.fmul, fmul_in_any_order), lambda _: 1),
    **dict.fromkeys((f.minnum, f.maxnum, f.minimumnum, f.maximumnum), lambda _: math.nan),
    n.smin: lambda type_: type_.max_signed,
    n.smax: lambda type_: type_.min_signed,
    **dict.fromkeys((p.fadd, fadd_in_any_order), lambda _: -0.0),
    f.minimum: lambda _: math.inf,
    f.maximum: lambda _: -math.inf,
}
"""What the off lanes of each kind of reduction count as."""


def _by_comparison(term: Term) -> Term:
    steps = step_vector(term.type.with_element(i32))
    return p.ult(steps, splat(term.args[0], steps.type))


LANES_WITHIN = StructuralOp(
    "lanes_within",
    lambda term, args, vscale: [p.ult(lane, args[0][0]) for lane in range(term.type.count_at(vscale))],
    _by_comparison,
    takes_type=True,
)


def lanes_within(length: Operand, type_: Type) -> Term:
    """Acts as `lanes_below`, for an i32 length that must not be above the number of lanes."""
    if not type_.lanes or type_.bits != 1:
        raise TermTypeError(f"lanes_within makes a vector of i1, not {type_}")
    return node(LANES_WITHIN, type_, (as_term(LANES_WITHIN, length, i32),))


def _by_permutes(term: Term) -> Term:
    (a, b, start, end), steps = term.args, step_vector(term.type.with_element(i32))
    places, length = steps + splat(start, steps.type), splat(end, steps.type)
    return p.select(p.ult(places, length), permute(a, places), permute(b, places - length))


def _spliced_lanes(term: Term, args: Sequence[Lanes], _: int) -> Lanes:
    a, b, (start,), (end,) = args
    places = [start + lane for lane in range(len(a))]
    return [p.select(p.ult(at, end), pick(a, at), pick(b, at - end)) for at in places]


SPLICE_WITHIN = StructuralOp("splice_within", _spliced_lanes, _by_permutes)


def splice_within(a: Term, b: Term, start: Operand, end: Operand) -> Term:
    """Returns the lanes of `a` from `start` up to `end`, and then those of `b`.

    The result is open unless `start <= end` and `end` is at most the number of lanes.
    """
    if not a.type.lanes:
        raise TermTypeError(f"splice_within takes vectors, not {a.type}")
    ends = (as_term(SPLICE_WITHIN, index, i32) for index in (start, end))
    return node(SPLICE_WITHIN, a.type, (a, as_term(SPLICE_WITHIN, b, a.type), *ends))


def reduce_where(on: Term, vector: Term, start: Term | None, *, by: LaneOp) -> Term:
    """Reduces the lanes that are on. If none is, the result is exactly `start`, even where that is a NaN."""
    if on.value == 1:
        return reduce(vector, start, by=by)
    if on.value == 0 and start is not None:
        return start
    result = reduce(p.select(on, vector, NEUTRAL[by](vector.type)), start, by=by)
    if start is None or start.type.is_int or start.value is not None:
        return result
    return p.select(reduce(on, by=p.or_), result, start)
