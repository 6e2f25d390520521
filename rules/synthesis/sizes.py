"""A rough measure of work, for no target. It only orders the candidates, and the target's costs then decide."""

from functools import lru_cache

from eqsel.terms import floating as f
from eqsel.terms import integers as n
from eqsel.terms import primitives as p
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, Op, Term, walk
from eqsel.terms.types import i1

_WEIGHTS: dict[Op, float] = {
    p.trunc: 0.2,
    **dict.fromkeys((p.zext, p.sext), 0.6),
    **dict.fromkeys((n.ne, n.ule, n.sle, f.fne, f.unordered, f.fneg, f.fabs), 1),
    **dict.fromkeys((p.select, n.umin, n.umax, n.smin, n.smax, n.abs_), 1.5),
    **dict.fromkeys((p.mul, p.fmul, p.fpext, p.fptrunc, p.sitofp, p.uitofp), 2),
    **dict.fromkeys((*p.DIVISIONS, p.fdiv, p.sqrt), 8),
}
SHIFTS = p.shl, p.lshr, p.ashr
_VARIABLE_SHIFT = 1.8
_FLOAT_CONSTANT = 0.3  # It must be loaded.
_COMPOSITE = 2.5
_COMPLEMENT = 0.7  # Many machines can complement an operand of `and` at no cost.
_NEGATION = 0.1  # The opposite comparison costs the same.


def weight(op: Op) -> float:
    return _WEIGHTS.get(op, _COMPOSITE if isinstance(op, LaneOp) and op.definition else 1)


@lru_cache(maxsize=1024)
def own_size(term: Term) -> float:
    if term.op is p.xor and term.type is i1 and term.args[1].value == 1:
        return _NEGATION
    if term.op is p.xor and term.args[1].value == term.type.max_unsigned and not term.args[0].args:
        return _COMPLEMENT
    if term.op is p.trunc and term.type is i1:
        return weight(p.and_)
    if term.op in SHIFTS and term.args[1].op is not CONST:
        return _VARIABLE_SHIFT
    if term.op is CONST:
        return _FLOAT_CONSTANT if term.type.is_float and term.value else 0
    return weight(term.op) if term.args else 0


@lru_cache(maxsize=1024)
def size(term: Term) -> float:
    """Adds up the work under a term. Shared work counts once."""
    return round(sum(map(own_size, walk([term]))), 3)
