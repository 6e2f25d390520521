"""Pieces of scalable vectors. Places and counts are in lanes at vscale 1, so each stands for vscale lanes.

A scalable vector too wide for a register ends as glue: a `concat` or an `interleave` of two parts, or a vector that
is as easy to make in parts as whole. These functions see through it, and otherwise take a vector apart by halves.
"""

from collections.abc import Sequence

from eqsel.terms.integers import resize
from eqsel.terms.primitives import trunc
from eqsel.terms.term import CONST, UNDEF, Term, node
from eqsel.terms.types import Type, power_of_two_above
from eqsel.terms.vector import (
    CONCAT,
    DEINTERLEAVE,
    EXTRACT_SUBVECTOR,
    INSERT_SUBVECTOR,
    INTERLEAVE,
    SPLAT,
    STEP_VECTOR,
    concat,
    deinterleave,
    extract_subvector,
    interleave,
    splat,
    step_vector,
    vscale,
)

_UNIFORM = (CONST, UNDEF, SPLAT)
GLUE = (*_UNIFORM, STEP_VECTOR, CONCAT, INTERLEAVE)


def middle(lanes: int) -> int:
    """Returns where a vector is cut: the low half is a power of two, and the high half is no longer."""
    return power_of_two_above(lanes) // 2


def length(lanes: int) -> Term:
    """Returns a count of lanes or bytes times vscale."""
    return vscale() * lanes if lanes > 1 else vscale()


def _shorter(type_: Type, lanes: int) -> Type:
    return type_.with_lanes(lanes, True)


def _half(vector: Term, start: int, count: int) -> Term:
    if vector.op is CONCAT:
        return vector.args[1 if start else 0]
    if vector.op is INTERLEAVE and vector.type.lanes > 2:
        return interleave(*[piece(arg, start // 2, count // 2) for arg in vector.args])
    return extract_subvector(vector, _shorter(vector.type, count), index=start)


def piece(vector: Term, start: int, count: int) -> Term:
    """Returns `count` lanes of a vector from `start` on, from the parts of its glue where it has any."""
    lanes, type_ = vector.type.lanes, _shorter(vector.type, count)
    if count == lanes:
        return vector
    if vector.op in _UNIFORM:
        return node(vector.op, type_, vector.args, vector.attrs)
    if vector.op is STEP_VECTOR:
        return step_vector(type_) + splat(resize(length(start), type_), type_) if start else step_vector(type_)
    cut = vector.args[0].type.lanes if vector.op is CONCAT else middle(lanes)
    if start + count <= cut:
        return piece(_half(vector, 0, cut), start, count)
    if start >= cut:
        return piece(_half(vector, cut, lanes - cut), start - cut, count)
    low = middle(count)
    return concat(piece(vector, start, low), piece(vector, start + low, count - low))


def halves(vector: Term) -> tuple[Term, Term]:
    cut = middle(vector.type.lanes)
    return piece(vector, 0, cut), piece(vector, cut, vector.type.lanes - cut)


def every_other(vector: Term, odd: int) -> Term:
    type_ = _shorter(vector.type, vector.type.lanes // 2)
    if vector.op is INTERLEAVE:
        return vector.args[odd]
    if vector.op in _UNIFORM:
        return node(vector.op, type_, vector.args, vector.attrs)
    if vector.op is STEP_VECTOR:
        return step_vector(type_) + step_vector(type_) + odd
    if vector.op is CONCAT and vector.args[0].type.lanes % 2 == 0:
        return concat(*[every_other(arg, odd) for arg in vector.args])
    return deinterleave(vector, odd=odd)


def pick(vector: Term, places: Sequence[int]) -> Term:
    """Returns a run of lanes, or every other lane."""
    if len(places) > 1 and places[1] - places[0] == 2:
        return every_other(vector, places[0])
    return piece(vector, places[0], len(places))


def put_together(parts: Sequence[Term], places: Sequence[Sequence[int]] = ()) -> Term:
    """Undoes `pick`: each part goes to its `places`. Without places, the parts are laid end to end."""
    if places and len(places[0]) > 1 and places[1][0] == 1:
        return interleave(*parts)
    if len(parts) == 1:
        return parts[0]
    cut = middle(len(parts))
    return concat(put_together(parts[:cut]), put_together(parts[cut:]))


def _inserted(vector: Term, part: Term, index: int) -> Term:
    end = index + part.type.lanes
    before = [piece(vector, 0, index)] if index else []
    after = [piece(vector, end, vector.type.lanes - end)] if end < vector.type.lanes else []
    return put_together([*before, part, *after])


def _taken_from(term: Term) -> Term | None:
    """Returns the vector whose two halves a `concat` or an `interleave` puts back."""
    low, high = term.args
    op, second = (EXTRACT_SUBVECTOR, low.type.lanes) if term.op is CONCAT else (DEINTERLEAVE, 1)
    in_order = low.op is op and high.op is op and low.attrs == (0,) and high.attrs == (second,)
    return low.args[0] if in_order and low.args == high.args and low.args[0].type is term.type else None


def tidied(term: Term) -> Term:
    """Rewrites a move of scalable pieces to take only halves, and a truncated step vector as a narrow one.

    Any other term is returned as it is.
    """
    op, args, lanes = term.op, term.args, term.type.lanes
    if op is EXTRACT_SUBVECTOR and args[0].type.scalable and 0 <= term.attrs[0] <= args[0].type.lanes - lanes:
        return piece(args[0], term.attrs[0], lanes)
    if op is INSERT_SUBVECTOR and args[1].type.scalable and 0 <= term.attrs[0] <= lanes - args[1].type.lanes:
        return _inserted(args[0], args[1], term.attrs[0])
    if op is trunc and args[0].op is STEP_VECTOR and term.type.bits > 1:
        return step_vector(term.type)
    if op is DEINTERLEAVE:
        return every_other(args[0], term.attrs[0])
    if op is CONCAT and args[0].type.lanes != middle(lanes):
        return concat(*halves(term))
    whole = _taken_from(term) if op in (CONCAT, INTERLEAVE) else None
    return term if whole is None else whole
