"""Promotes integers of odd widths. Each becomes the truncation of a container whose high bits are junk."""

from collections.abc import Sequence

from eqsel.terms import (
    ZERO_LANE,
    Term,
    Type,
    bitcast,
    bswap,
    fptosi_sat,
    fptoui_sat,
    select,
    sext,
    shuffle,
    sitofp,
    smax,
    smin,
    trunc,
    uitofp,
    umin,
    zext,
)
from eqsel.terms.access import CONTIGUOUS, LOOKUP, accessed_type
from eqsel.terms.integers import resize
from eqsel.terms.meaning import definition, lanes_from
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, from_bits, node, walk
from eqsel.terms.types import STANDARD_WIDTHS, power_of_two_above
from eqsel.terms.vector import BITCAST, REDUCE

from ..analysis.lanes import join, moved_operands, scalars_of, take
from ..lower.memory import in_two
from ..lower.promotion import OPERAND_EXTENSIONS
from ..lower.shuffles import MOVES


def is_odd(type_: Type) -> bool:
    return type_.is_int and type_.bits != 1 and type_.bits not in STANDARD_WIDTHS


def container(type_: Type) -> Type:
    return type_.with_bits(max(power_of_two_above(type_.bits), 8)) if is_odd(type_) else type_


def _contained(x: Term, extension: LaneOp | None = None) -> Term:
    """Returns a promoted value in its container. The high bits are junk unless an `extension` says what they are."""
    if not is_odd(x.type):
        return x
    wide = container(x.type)
    if x.op is CONST:
        return from_bits([x.type.signed(lane) if extension is sext else lane for lane in x.attrs], wide)
    if extension is sext:
        gap = wide.bits - x.type.bits
        return x.args[0] << gap >> gap
    return x.args[0] & x.type.max_unsigned if extension else x.args[0]


def _truncated(value: Term, type_: Type) -> Term:
    return trunc(value, type_.element) if is_odd(type_) else value


def _lanewise(term: Term, op: LaneOp) -> Term | None:
    args, type_, wide = term.args, term.type, container(term.type)
    if op in OPERAND_EXTENSIONS:
        return _truncated(op(*map(_contained, args, OPERAND_EXTENSIONS[op])), type_)
    if op is select:
        return _truncated(select(*map(_contained, args)), type_)
    if op in (zext, sext, trunc):
        source = _contained(args[0], None if op is trunc else op)
        return _truncated(resize(source, wide, sext if op is sext else zext), type_)
    if op in (sitofp, uitofp):
        return op(_contained(args[0], sext if op is sitofp else zext), type_)
    if op is fptosi_sat:
        return _truncated(smin(smax(op(args[0], wide), type_.min_signed), type_.max_signed), type_)
    return _truncated(umin(op(args[0], wide), type_.max_unsigned), type_) if op is fptoui_sat else None


def _structural(term: Term) -> Term | None:
    args, type_, wide = term.args, term.type, container(term.type)
    if term.op in MOVES:
        count = moved_operands(term)
        operands = (*map(_contained, args[:count]), *(_contained(index, zext) for index in args[count:]))
        return _truncated(node(term.op, wide, operands, term.attrs), type_)
    if term.op is REDUCE and term.attrs[0] in OPERAND_EXTENSIONS and term.attrs[0].commutative:
        extension = OPERAND_EXTENSIONS[term.attrs[0]][0]
        return _truncated(node(REDUCE, wide, tuple(_contained(arg, extension) for arg in args), term.attrs), type_)
    if term.op is not BITCAST:
        return None
    source = args[0].type
    if not type_.lanes and not is_odd(source) and not wide.bits % source.bits:
        padding = [ZERO_LANE] * (wide.bits // source.bits - source.lanes)
        return _truncated(bitcast(shuffle(args[0], mask=[*range(source.lanes), *padding]), wide), type_)
    if not source.lanes and not is_odd(type_) and not container(source).bits % type_.bits:
        whole = bitcast(_contained(args[0]), type_.with_lanes(container(source).bits // type_.bits))
        return take(whole, range(type_.lanes))
    return None


def by_lanes(term: Term) -> Term:
    """Returns a term on fixed vectors, as the same work on each lane."""
    lanes = lanes_from(term, [scalars_of(arg) for arg in term.args])
    return join(lanes) if term.type.lanes else lanes[0]


def _simpler(term: Term) -> Term:
    """Returns a step towards the promoted term, which may itself still have odd widths."""
    if isinstance(term.op, LaneOp):
        simpler = definition(term)
    else:
        simpler = in_two(term) if term.op in (*CONTIGUOUS, LOOKUP) and not accessed_type(term).lanes else None
    return by_lanes(term) if simpler is None else simpler


def promote_odd_widths(roots: Sequence[Term]) -> tuple[Term, ...]:
    """Computes each integer of an odd width in a wider one. The roots and variables must not have odd widths."""
    promoted: dict[Term, Term] = {}

    def promote(root: Term) -> Term:
        for original in walk([root], promoted):
            term = original.with_args(promoted[arg] for arg in original.args)
            if term.op is not CONST and any(is_odd(part.type) for part in (term, *term.args)):
                direct = _lanewise(term, term.op) if isinstance(term.op, LaneOp) else _structural(term)
                term = promote(_simpler(term)) if direct is None else direct
            elif term.op is bswap and term.type.bits == 1:  # No rule need then think of less than a byte.
                term = _simpler(term)
            promoted[original] = promoted[term] = term
        return promoted[root]

    return tuple(map(promote, roots))
