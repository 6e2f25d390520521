"""Marks for where LLVM leaves a value open.

Selection sees no marks, as it gives each open value one meaning. Another compiler's code may have settled on
another, so verification needs them. They also tell synthesis on which inputs a result does not matter.
"""

from functools import reduce

from . import floating as f
from . import primitives as p
from .flags import ctlz_of_nonzero, cttz_of_nonzero
from .integers import shift_amount, uge
from .op import LaneOp, Signature
from .term import UNDEF, Term, fold, from_bits, node
from .types import Type


def _second(_: Term, value: Term) -> Term:
    return value


poison_if = LaneOp("poison_if", Signature(2, None, conditional=True), definition=_second)
frozen = LaneOp("frozen", Signature(1, None), definition=lambda value: value)
# It marks a value for which a flag allows other results.
loose = LaneOp("loose", Signature(1, None), definition=lambda value: value)


def not_poison(type_: Type) -> Term:
    """Returns LLVM's `undef`. It may be any bits, yet unlike poison it does not spoil what is computed from it."""
    return node(UNDEF, type_, (), ("undef",))


def _never(term: Term) -> Term:
    return from_bits(0, term.type.with_bits(1))


def _does_not_fit(x: Term, to: Term, *, signed: bool) -> Term:
    t, whole = to.type, p.ftrunc(x)
    least, end = (float(t.min_signed), -float(t.min_signed)) if signed else (0.0, float(t.max_unsigned + 1))
    return ~(p.fle(least, whole) & p.flt(whole, end) & p.flt(f.fabs(x), float("inf")))


def own_poison(term: Term) -> Term:
    """Returns the condition under which an operation gives poison though none of its operands is poison."""
    op, args = term.op, term.args
    if op is poison_if:
        return args[0]
    if op is shift_amount:
        return uge(args[0], term.type.bits)
    if op in (ctlz_of_nonzero, cttz_of_nonzero):
        return p.eq(args[0], 0)
    if op in (f.fptosi, f.fptoui):
        return _does_not_fit(args[0], term, signed=op is f.fptosi)
    return f.unordered(*args) if op in (f.min_of_numbers, f.max_of_numbers) else _never(term)


def where_poison(marked: Term) -> Term:
    """Returns a condition, without marks, under which each lane of a term is certainly poison.

    Only lane-wise operations are followed, and the operands of any other are taken to be sound.
    """

    def step(term: Term, args: list[tuple[Term, Term | None]]) -> tuple[Term, Term | None]:
        values, reasons = [value for value, _ in args], [reason for _, reason in args]
        plain = term.with_args(values)
        if term.op is frozen or not isinstance(term.op, LaneOp):
            return values[0] if term.op is frozen else plain, None
        if term.op is p.select and reasons[1:] != [None, None]:
            sides = [_never(term) if reason is None else reason for reason in reasons[1:]]
            reasons = [reasons[0], p.select(values[0], *sides)]
        own = own_poison(plain)
        present = [reason for reason in dict.fromkeys([own, *reasons]) if reason is not None and reason.value != 0]
        return values[-1] if term.op in (poison_if, loose) else plain, reduce(p.or_, present) if present else None

    ((_, condition),) = fold([marked], step)
    return _never(marked) if condition is None else condition
