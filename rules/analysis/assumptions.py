"""What a function's assumptions show of its terms, and the cheaper terms that they allow.

Facts flow from each condition down to its operands, and reach a register only through operations that keep all of it.
So nothing is ever claimed of the junk lanes or high bits around an argument.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import isnan

from pyrsistent import pmap

from eqsel.terms import UnsupportedError, i1, i64, ieee, load, not_nan, select, unordered
from eqsel.terms import floating as f
from eqsel.terms import primitives as p
from eqsel.terms.access import ACCESSES, LOAD, MASKED_LOAD, base_and_offset
from eqsel.terms.assumptions import Dereferenceable
from eqsel.terms.meaning import OPEN, definition
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, UNDEF, Op, Term, fold, from_bits, node
from eqsel.terms.types import Type, power_of_two_above
from eqsel.terms.vector import EXTRACT_ELEMENT, INSERT_ELEMENT, REDUCE, SHUFFLE, SPLAT

from ..matching import PlainView
from .facts import FALSE, TRUE, Facts, between, known_bits, meet, xor_bits
from .lanes import take

_ROUNDS = 2  # A second round lets `x < y` gain from a later `y < 8`.


def _is_one_bit(facts: Facts) -> bool:
    return facts.value is not None and facts.value.bit_count() == 1


def _ordered(t: Type, holds: Facts, a: Facts, b: Facts, *, signed: bool) -> list[Facts]:
    """Returns the ranges of `a` and `b` that follow from knowing whether `a < b`."""
    if holds.value is None:
        return []
    floor, ceiling = (t.min_signed, t.max_signed) if signed else (0, t.max_unsigned)
    (a_least, a_most), (b_least, b_most) = ((x.smin, x.smax) if signed else (x.umin, x.umax) for x in (a, b))
    if holds.value:
        return [between(floor, b_most - 1, t), between(a_least + 1, ceiling, t)]
    return [between(b_least, ceiling, t), between(floor, a_most, t)]


# Each function takes the operands' type, the result's facts and the operands'. It gives facts of the leading operands.
_BACKWARD: dict[Op, Callable[..., list[Facts]]] = {
    p.eq: lambda t, r, a, b: [b, a] if r.value == 1 else [],
    p.ult: partial(_ordered, signed=False),
    p.slt: partial(_ordered, signed=True),
    p.and_: lambda t, r, a, b: [known_bits(r.zeros & other.ones, r.ones, t) for other in (b, a)],
    p.or_: lambda t, r, a, b: [known_bits(r.zeros, r.ones & other.zeros, t) for other in (b, a)],
    p.xor: lambda t, r, a, b: [xor_bits(r, other, t) for other in (b, a)],
    p.add: lambda t, r, a, b: [between(r.umin - other.umax, r.umax - other.umin, t) for other in (b, a)],
    p.sub: lambda t, r, a, b: [between(r.umin + b.umin, r.umax + b.umax, t)],
    p.urem: lambda t, r, a, b: [known_bits(b.umin - 1, 0, t)] if r.value == 0 and _is_one_bit(b) else [],
    p.zext: lambda t, r, a: [meet(t, known_bits(r.zeros, r.ones, t), between(r.umin, r.umax, t))],
    p.sext: lambda t, r, a: [meet(t, known_bits(r.zeros, r.ones, t), between(r.smin, r.smax, t))],
    p.trunc: lambda t, r, a: [known_bits(r.zeros, r.ones, t)],
    p.reinterpret: lambda t, r, a: [r],
}


def _kept_whole(term: Term) -> Iterator[Term]:
    """Yields the operands whose every lane is a lane of the term."""
    if term.op is SPLAT:
        yield term.args[0]
    elif term.op is SHUFFLE:
        start, picked = 0, set(term.attrs[0])
        for arg in term.args:
            if picked.issuperset(range(start, start + arg.type.count)):
                yield arg
            start += arg.type.count


def _consequences(term: Term, facts: Facts, operands: Sequence[Facts]) -> Iterator[tuple[Term, Facts]]:
    """Yields the facts about other terms that follow from the facts of one term."""
    if term.op in _BACKWARD:
        yield from zip(term.args, _BACKWARD[term.op](term.args[0].type.element, facts, *operands), strict=False)
    elif term.op in (p.feq, p.flt, p.fle) and facts.value:
        for arg in term.args:  # A comparison that holds has no NaN among its operands.
            sources = arg.args if arg.op is f.fabs else _kept_whole(arg)
            for number in (arg, *sources):
                yield from ((not_nan(number), TRUE), (unordered(number, number), FALSE))
    elif term.op is REDUCE and term.type is i1 and (term.attrs[0], facts.value) in ((p.and_, 1), (p.or_, 0)):
        yield term.args[0], facts
    elif term.op is p.select and facts.value == 1 and term.args[2].value == 0 and term.type.bits == 1:
        # This is C's &&.
        yield from ((arg, facts) for arg in term.args[:2])
    elif isinstance(term.op, LaneOp) and term.type.bits == 1 and term.op not in OPEN:
        if (meaning := definition(term)) is not None:
            yield meaning, facts
    else:
        yield from ((arg, facts) for arg in _kept_whole(term))


def learned(conditions: Sequence[Term]) -> Mapping[Term, Facts]:
    """Returns the facts that hold in every lane wherever the conditions do."""
    known: dict[Term, Facts] = {}
    for _ in range(_ROUNDS):
        view, passed_on = PlainView(known), dict[Term, Facts]()
        pending = [(condition, TRUE) for condition in conditions]
        for term, more in pending:
            facts = meet(term.type.element, known.get(term) or view.facts(term), more)
            if facts.is_impossible:
                raise UnsupportedError("its assumptions hold on no input")
            if term.op is not CONST and passed_on.get(term) != facts:
                known[term] = passed_on[term] = facts
                pending += _consequences(term, facts, [known.get(arg) or view.facts(arg) for arg in term.args])
    return pmap(known)


_WITHOUT_NANS: dict[Op, LaneOp] = {
    **dict.fromkeys((f.minimum, f.minimumnum), f.min_of_numbers),
    **dict.fromkeys((f.maximum, f.maximumnum), f.max_of_numbers),
    f.minnum: f.either_min,
    f.maxnum: f.either_max,
}
_MAKE_NO_NAN = {
    *(f.fneg, f.fabs, f.copysign, p.select, p.sitofp, p.uitofp, p.fpext, p.fptrunc, p.floor, p.ceil, p.ftrunc),
    *(p.roundeven, SHUFFLE, SPLAT, EXTRACT_ELEMENT, INSERT_ELEMENT, *_WITHOUT_NANS.values()),
}


@dataclass(frozen=True)
class Assumed:
    facts: Mapping[Term, Facts] = field(default_factory=pmap)
    readable: Sequence[Dereferenceable] = ()

    def _can_read(self, address: Term, type_: Type) -> bool:
        base, offset = base_and_offset(address)
        spans = ((*base_and_offset(span.address), span.size) for span in self.readable)
        return not type_.scalable and any(
            base is start and 0 <= offset - gap <= size - type_.size // 8 for start, gap, size in spans
        )

    def _access(self, term: Term, view: PlainView, masks_are_free: bool) -> Term:
        state, address, *rest = term.args
        zeros, type_ = view.facts(address).zeros, term.type
        # A gather's alignment is each lane's, as are its addresses' facts.
        align = max(term.attrs[0], (zeros + 1) & ~zeros & i64.max_unsigned)
        if term.op is MASKED_LOAD and self._can_read(address, type_):
            mask, otherwise = rest
            if otherwise.op is UNDEF or not (masks_are_free and type_.lanes):
                whole = load(state, address, type_, align=align)
                return whole if otherwise.op is UNDEF else select(mask, whole, otherwise)
        if term.op is LOAD and type_.count.bit_count() > 1:
            padded = type_.with_lanes(power_of_two_above(type_.lanes), type_.scalable)
            if self._can_read(address, padded):
                return take(load(state, address, padded, align=align), range(type_.lanes))
        return node(term.op, type_, term.args, (align,))

    def exploited(self, roots: Sequence[Term], *, masks_are_free: bool) -> tuple[Term, ...]:
        """Rewrites terms by the assumptions. Accesses gain alignment and lose masks, and checks for NaNs go."""
        if not self.facts and not self.readable:
            return tuple(roots)
        view, numbers = PlainView(self.facts), set[Term]()

        def step(original: Term, args: list[Term]) -> Term:
            term = original.with_args(args)
            if term.op in ACCESSES:
                term = self._access(term, view, masks_are_free)
            has_no_nan = all(arg in numbers for arg in args if arg.type.is_float)
            if has_no_nan and term.op in _WITHOUT_NANS:
                term = _WITHOUT_NANS[term.op](*args)
            if has_no_nan and term.op is unordered:
                term = from_bits(0, term.type)
            if term.type.is_float and (
                (has_no_nan and term.op in _MAKE_NO_NAN)
                or (term.op is CONST and not any(isnan(ieee.decode(term.type, lane)) for lane in term.attrs))
                or self.facts.get(not_nan(original)) == TRUE
            ):
                numbers.add(term)
            return term

        return fold(roots, step)


NOTHING = Assumed()
