"""Loads and stores by narrower ones. None touches a byte that the original does not."""

from collections.abc import Iterator

from eqsel.terms import Term, Type, bitcast, concat, high_half, lshr, mem, pair, trunc, zext
from eqsel.terms.access import (
    ACCESSES,
    LOAD,
    LOOKUP,
    MASKED_LOAD,
    MASKED_STORE,
    STORE,
    accessed_type,
    advance,
    alignment_at,
)
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.integers import resize
from eqsel.terms.term import node
from eqsel.terms.types import INTEGERS, power_of_two_above

from .. import samples
from ..analysis.lanes import take
from ..analysis.scalable import length, middle
from ..language import computed
from ..matching import View

CONTIGUOUS = (LOAD, STORE, MASKED_LOAD, MASKED_STORE)


def _cut(value: Term, size: int, first: Type, second: Type) -> tuple[Term, Term]:
    """The low `size` bits of a value of the accessed type, or the same lanes of its mask; then the rest."""
    if value.type.lanes:
        return take(value, range(first.lanes)), take(value, range(first.lanes, value.type.lanes))
    if value.type.bits == 1:
        return value, value
    return trunc(value, first), high_half(value, second) if first is second else trunc(lshr(value, size), second)


def _joined(low: Term, high: Term, type_: Type) -> Term:
    if type_.lanes:
        return concat(low, high)
    return pair(low, high, type_) if low.type is high.type else zext(low, type_) | resize(high, type_) << low.type.bits


def in_two(term: Term) -> Term | None:
    """The largest power of two, and then the rest. The low part is written first."""
    type_ = accessed_type(term)
    if (type_.scalable and term.op is LOOKUP) or (
        type_.lanes == 1 if type_.lanes else type_.bits == 8 or type_.is_float
    ):
        return None
    if type_.lanes:
        first = type_.with_lanes(middle(type_.lanes), type_.scalable)
        second = type_.with_lanes(type_.lanes - first.lanes, type_.scalable)
    else:
        first = type_.with_bits(power_of_two_above(type_.bits) // 2)
        second = type_.with_bits(type_.bits - first.bits)
    distance = first.size // 8
    if term.op is LOOKUP:
        further = (advance(term.args[0], distance),)
        return _joined(node(LOOKUP, first, term.args, term.attrs), node(LOOKUP, second, further, term.attrs), type_)
    state, address, *rest = term.args
    lows, highs = zip(*[_cut(each, first.size, first, second) for each in rest], strict=True) if rest else ((), ())
    writes = term.type is mem
    low = node(term.op, mem if writes else first, (state, address, *lows), term.attrs)
    beyond = address + length(distance) if type_.scalable else advance(address, distance)
    operands = (low if writes else state, beyond, *highs)
    high = node(term.op, mem if writes else second, operands, (alignment_at(term.attrs[0], distance),))
    return high if writes else _joined(low, high, type_)


@computed(*CONTIGUOUS, LOOKUP, samples=samples.accesses)
def access_in_two(term: Term, _: View) -> Iterator[Term]:
    if (halves := in_two(term)) is not None:
        yield halves


@computed(*ACCESSES, LOOKUP, samples=samples.accesses)
def access_floats_as_bits(term: Term, _: View) -> Iterator[Term]:
    type_ = accessed_type(term)
    if type_.is_float:
        args = tuple(bits_of(arg) if arg.type is type_ else arg for arg in term.args)
        result = node(term.op, mem if term.type is mem else type_.with_bits(type_.bits), args, term.attrs)
        yield result if term.type is mem else with_type(result, type_)


@computed(LOAD, STORE, samples=samples.accesses)
def access_vector_as_scalar(term: Term, _: View) -> Iterator[Term]:
    type_ = accessed_type(term)
    for scalar in (each for each in INTEGERS[:4] if type_.lanes and not type_.scalable and each.bits == type_.size):
        if term.op is LOAD:
            yield bitcast(node(LOAD, scalar, term.args, term.attrs), type_)
        else:
            yield term.with_args((*term.args[:2], bitcast(term.args[2], scalar)))
