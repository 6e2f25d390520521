"""A term's shape is all that its cost depends on. The coarser shapes are, the more often they recur."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from eqsel import terms as t
from eqsel.terms import Term, Type, from_bits, var
from eqsel.terms.fixed_point import ashr_round, lshr_round
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, fold, node, substitute, walk
from eqsel.terms.vector import SHUFFLE

from ..analysis.facts import Facts, between, meet
from ..matching import View
from .machine import Machine
from .masks import MaskWidths, is_mask

_WIDTHS = (1, 3, 4, 5, 6, 7, 8, 15, 16, 23, 24, 31, 32, 63, 64)
_LANE_WIDTHS = (1, 7, 8, 15, 16, 31, 32, 63, 64)  # For most work on vectors, it matters only which lanes a value fits.
_ORDERING = (t.smin, t.smax, t.umin, t.umax, t.slt, t.sle, t.ult, t.ule)
_BY_LANE_WIDTH = (t.ashr, t.mul, *_ORDERING)
_NARROWING = (t.trunc, t.truncate_ssat_s, t.truncate_ssat_u, t.truncate_usat_u)
_BLIND = (t.add, t.sub, t.and_, t.or_, t.xor, t.eq, t.ne, t.select)  # No range of the operands changes what these cost.
_SHIFTS = (t.shl, t.lshr, t.ashr, t.rotl, lshr_round, ashr_round)
_RANGE_FREE = (*_BLIND, t.shl, t.lshr, t.rotl, t.zext, t.sext)
_BY_ANY_CONSTANT = (*_BLIND, t.mul, *_ORDERING)


class Shape(NamedTuple):
    term: Term
    operands: tuple[Term, ...]  # Each is a placeholder or a constant.
    facts: tuple[Facts | None, ...]  # These are the placeholders' facts, rounded so that shapes recur.
    mask_widths: tuple[int, ...]


def _width(needed: int, widths: Sequence[int] = _WIDTHS) -> int:
    return next((bits for bits in widths if bits >= needed), needed + 128)


@lru_cache(maxsize=4096)
def _rounded(facts: Facts, type_: Type, widths: Sequence[int]) -> Facts:
    """Weakens facts to ranges of a few usual widths, so that more terms share a shape."""
    signed = 1 << _width(max(~facts.smin, facts.smax, 0).bit_length(), widths)
    unsigned = 1 << _width(facts.umax.bit_length(), widths)
    return meet(type_, between(0, unsigned - 1, type_), between(-signed, signed - 1, type_))


def _widths_that_matter(term: Term) -> Sequence[int]:
    """Returns the widths to which the operands' ranges are rounded. There are none if no range changes the cost."""
    if term.op is SHUFFLE:
        return ()
    if term.type.lanes < 2:
        return _WIDTHS
    if term.op in _RANGE_FREE and not (term.op in _SHIFTS and term.args[1].op is not CONST):
        return ()
    if term.op in _NARROWING:
        return tuple(bits for bits in _LANE_WIDTHS if bits == 1 or bits >= term.type.bits - 1)
    return _LANE_WIDTHS if term.op in _BY_LANE_WIDTH else _WIDTHS


def shape_of(term: Term, view: View, masks: MaskWidths | None = None, leaves: Sequence[Term] = ()) -> Shape:
    """Returns the shape of the term's own operation, or of all those down to some `leaves`."""
    given = leaves or term.args
    operands = tuple([arg if arg.op is CONST else var(str(place), arg.type) for place, arg in enumerate(given)])
    widths = _WIDTHS if leaves else _widths_that_matter(term)
    facts = [
        _rounded(view.facts(arg), arg.type.element, widths)
        if widths and arg.op is not CONST and arg.type.is_int
        else None
        for arg in given
    ]
    natural = max([8, *(part.type.bits for part in (term, *given) if part.type.lanes)])
    mask_widths = [(masks.width(arg) if masks else min(natural, 64)) if is_mask(arg.type) else 0 for arg in given]
    whole = substitute([term], dict(zip(leaves, operands, strict=True)))[0] if leaves else term.with_args(operands)
    return Shape(whole, operands, tuple(facts), tuple(mask_widths))


@lru_cache(maxsize=4096)
def _typical(constant: Term) -> Term:
    """Returns a plain constant of the same sign and about the same size. Constants such as 0 and -1 stay."""
    type_ = constant.type
    if not type_.is_int or constant.value in (0, 1, type_.max_unsigned, -type_.min_signed):
        return constant
    numbers = list(map(type_.signed, constant.attrs))
    size = (1 << min(_width(max(max(numbers), ~min(numbers), 8).bit_length()), type_.bits - 1)) - 3
    return from_bits(-size if min(numbers) < 0 else size, type_)


def _typical_amount(amount: Term) -> Term:
    """A shift by one, by whole bytes or by nearly the whole lane may have a cheaper form. Others cost the same."""
    bits = amount.type.bits
    is_plain = amount.value is not None and 2 < amount.value < min(bits - 1, 32) and amount.value % 8
    return from_bits(3, amount.type) if is_plain else amount


def like(shape: Shape, machine: Machine) -> tuple[Shape, int]:
    """Returns a commoner shape, and how many copies of it cost about as much as this one.

    Only lane-wise work on vectors has a commoner shape.
    """
    terms = walk([shape.term])
    if not all(isinstance(part.op, LaneOp) for part in terms if part.args):
        return shape, 1
    lanes, copies = shape.term.type.lanes, 1
    bits = min((part.type.bits for part in terms if part.type.bits > 1), default=0)
    narrowest = shape.term.type.with_bits(bits)
    while bits and lanes % 2 == 0 and machine.holds(narrowest.with_lanes(2, narrowest.scalable)):
        if machine.holds(narrowest.with_lanes(lanes, narrowest.scalable)):
            break
        lanes, copies = lanes // 2, copies * 2
    is_single = shape.term.args == shape.operands

    def shortened(term: Term, args: list[Term]) -> Term:
        type_ = term.type.with_lanes(lanes, term.type.scalable)
        if term.op is not CONST:
            return node(term.op, type_, tuple(args), term.attrs)
        constant = from_bits(term.attrs[:lanes], type_)
        if is_single and shape.term.op in _SHIFTS and term is shape.operands[1]:
            return _typical_amount(constant)
        return _typical(constant) if is_single and shape.term.op in _BY_ANY_CONSTANT else constant

    term, *operands = fold([shape.term, *shape.operands], shortened)
    return Shape(term, tuple(operands), shape.facts, shape.mask_widths), copies
