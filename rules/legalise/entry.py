"""Gives every open result one value, so that the e-graph holds only terms that have exactly one."""

from collections.abc import Sequence

from eqsel.terms import (
    UnsupportedError,
    copysign,
    fneg,
    fpext,
    fptrunc,
    frem,
    fsub,
    i64,
    maxnum,
    minnum,
    reinterpret,
    select,
    shift_amount,
    srem,
    urem,
)
from eqsel.terms.access import ACCESSES, GATHER, LOAD, MASKED_LOAD, accessed_type
from eqsel.terms.assumptions import Assumption, by_kind, restated
from eqsel.terms.converting import CONVERTING, Access
from eqsel.terms.evaluator import evaluate_bits
from eqsel.terms.flags import IN_ANY_ORDER
from eqsel.terms.meaning import OPEN, definition
from eqsel.terms.numbers import folded
from eqsel.terms.term import CONST, UNDEF, Term, fold, from_bits, node
from eqsel.terms.types import Kind, Type, power_of_two_above
from eqsel.terms.vector import (
    BITCAST,
    INSERT_ELEMENT,
    REDUCE,
    SHUFFLE,
    UNDEF_LANE,
    VARIABLE_SHUFFLE,
    ZERO_LANE,
    as_uniform,
    concat,
    permute,
)

from ..analysis.assumptions import NOTHING, Assumed, learned
from ..analysis.lanes import assemble, lanes_of, moves_lanes, take
from ..lower.floats import remainder_without_library
from ..matching import PlainView
from .machine import Machine
from .regrouping import by_halves


def _is_built_from_scalars(term: Term) -> bool:
    return not term.type.lanes or term.op is INSERT_ELEMENT or any(not arg.type.lanes for arg in term.args)


def _only_joins(term: Term) -> bool:
    """Tells whether a term moves no lane, but for laying its sources end to end."""
    return term.op is not SHUFFLE or all(index in (place, UNDEF_LANE) for place, index in enumerate(term.attrs[0]))


def _simplify(term: Term, args: list[Term]) -> Term:
    """Makes pointers integers, folds constants, and merges lane moves while their open lanes are still known."""
    type_ = term.type.with_element(i64) if term.type.kind is Kind.POINTER else term.type
    if term.op is reinterpret and args[0].type is type_:
        return args[0]
    if term.op is VARIABLE_SHUFFLE:
        return permute(_simplify(concat(*term.args[:-1]), args[:-1]), args[-1])
    if term.op is BITCAST and args[0].op is CONST and not type_.scalable:
        return from_bits(list(evaluate_bits([term.with_args(args)], {})[0]), type_)
    term = as_uniform(folded(term.op, type_, tuple(args), term.attrs))
    if not moves_lanes(term):
        return term
    operands = set(term.args)
    if any(operand.op is SHUFFLE and UNDEF_LANE in operand.attrs[0] for operand in (term, *operands)):
        composed = assemble(lanes_of(term, operands.__contains__), type_)
        if composed.op is not SHUFFLE or len(composed.args) <= 2 or all(map(_only_joins, operands)):
            return composed
    lanes = lanes_of(term, lambda inner: inner in operands and (not type_.lanes or _is_built_from_scalars(inner)))
    return assemble(lanes, type_)


def _with_zeros(term: Term) -> Term:
    """Puts zeros in the lanes of a term that are still open."""
    if term.op is not SHUFFLE:
        return from_bits(0, term.type) if term.op is UNDEF else term
    mask = tuple(ZERO_LANE if index == UNDEF_LANE else index for index in term.attrs[0])
    return node(SHUFFLE, term.type, term.args, (mask,))


def _padded(load: Term) -> Type:
    """Pads a vector to a power of two of lanes. An address aligned to that size has the padding on its own page."""
    type_ = load.type
    is_even = type_.scalable or not type_.lanes or type_.bits.bit_count() > 1
    return type_ if is_even else type_.with_lanes(power_of_two_above(type_.lanes))


def _defined(term: Term) -> Term:
    body = definition(term)
    assert body is not None
    return body


def entered(assumptions: Sequence[Assumption], machine: Machine) -> tuple[Assumption, ...]:
    return restated(assumptions, lambda terms: enter(terms, machine))


def assuming(assumptions: Sequence[Assumption], machine: Machine) -> Assumed:
    """Returns what some assumptions show, once their terms are settled as the function's own are."""
    conditions, readable = by_kind(entered(assumptions, machine))
    return Assumed(learned(conditions), readable)


def enter(roots: Sequence[Term], machine: Machine, assumed: Assumed = NOTHING) -> tuple[Term, ...]:
    """Settles each open value in the way that is cheapest on the machine, and exploits the assumptions."""
    view = PlainView(assumed.facts)

    def commit(term: Term, args: list[Term]) -> Term:
        is_open_read = term.op in (MASKED_LOAD, GATHER) and term.args[-1].op is UNDEF
        if is_open_read and machine.leaves_off_lanes_open and machine.holds(term.type):
            args[-1] = term.args[-1]
        if term.op is select and term.args[2].op is UNDEF and args[1].op in (srem, urem):
            return select(*args[:2], args[1].args[0]) if machine.leaves_off_lanes_open else args[1]
        is_open_shift = any(arg.op is shift_amount for arg in term.args[1:]) and term.op in machine.undefined_behaviour
        term = term.with_args(args)
        if is_open_shift and view.facts(args[1]).umax >= term.type.bits:
            return machine.undefined_behaviour[term.op](term)
        if term.type.scalable and not any(
            machine.holds(term.type.with_lanes(lanes, True).with_bits(8)) for lanes in (1, 16)
        ):
            raise UnsupportedError(f"{machine.name} has no scalable vectors, such as {term.type}")
        if term.op is UNDEF:
            return from_bits(0, term.type)
        if term.op is SHUFFLE and UNDEF_LANE in term.attrs[0]:
            return _with_zeros(machine.undefined_behaviour.get(SHUFFLE, _with_zeros)(term))
        if term.op is LOAD and (padded := _padded(term)).size <= 8 * term.attrs[0] and padded is not term.type:
            return take(commit(node(LOAD, padded, term.args, term.attrs), args), range(term.type.lanes))
        if term.op in ACCESSES:
            align = min(term.attrs[0], 1 << (accessed_type(term).size // 8).bit_length() - 1)
            return node(term.op, term.type, term.args, (align if machine.needs_alignment else 1,))
        if term.op in CONVERTING and not machine.needs_alignment:
            return Access.of(term).but(align=1).term
        if term.op is shift_amount and view.facts(args[0]).umax < term.type.bits:
            return args[0]
        if term.op is REDUCE and term.attrs[0] in (minnum, maxnum) and REDUCE in machine.undefined_behaviour:
            return machine.undefined_behaviour[REDUCE](term)
        if term.op is REDUCE and term.attrs[0] in IN_ANY_ORDER:
            return machine.undefined_behaviour.get(term.attrs[0], by_halves)(term)
        if term.op is fsub and args[0].value == -term.type.min_signed:  # Its NaN is open, so it may be the negated one.
            return fneg(args[1])
        if term.op is copysign and args[1].op in (fpext, fptrunc) and copysign in machine.undefined_behaviour:
            return machine.undefined_behaviour[copysign](term)  # The sign of a converted NaN is open.
        if term.op is frem and (exact := remainder_without_library(args[0], args[1])) is not None:
            return exact
        if term.op in OPEN:
            if term.op in machine.undefined_behaviour:
                return machine.undefined_behaviour[term.op](term)
            return fold([_defined(term)], commit, {arg: arg for arg in args})[0]
        return term

    return fold(assumed.exploited(fold(roots, _simplify), masks_are_free=machine.has_mask_registers), commit)
