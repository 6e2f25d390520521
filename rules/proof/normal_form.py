"""Brings a question to a form in which terms that differ only in the order of their operands are one term."""

from collections import Counter
from collections.abc import Mapping

from eqsel.terms import primitives as p
from eqsel.terms.floating import maximum, maximumnum, minimum, minimumnum
from eqsel.terms.integers import smax, smin, umax, umin
from eqsel.terms.numbers import folded
from eqsel.terms.term import CONST, Term, fold, from_bits

ASSOCIATIVE = (p.and_, p.or_, p.xor, smin, smax, umin, umax, minimum, maximum, minimumnum, maximumnum)
"""These operations also commute, and a test proves both laws. Sums and products are left to the polynomials."""


def _folded(term: Term, args: list[Term]) -> Term:
    if term.op is p.eq and args[0] is args[1]:
        return from_bits(1, term.type)
    if term.op is p.select and args[0].op is CONST:
        return args[1] if args[0].value else args[2]
    if term.op is p.and_ and any(arg.value == 0 for arg in args):
        return from_bits(0, term.type)
    return folded(term.op, term.type, tuple(args), term.attrs)


def simplified(fault: Term, given: Mapping[Term, Term] = {}) -> Term:
    """Returns the fault with the given terms replaced, and with what is then constant computed."""
    return fold([fault], _folded, given)[0]


def _chain(term: Term) -> list[Term]:
    operands, pending = list[Term](), [term]
    while pending:
        part = pending.pop()
        if part.op is term.op and len(pending) + len(operands) < 1 << 16:
            pending += part.args
        else:
            operands.append(part)
    return operands


def with_chains_compared(fault: Term, given: Mapping[Term, Term] = {}) -> Term:
    """This is `simplified`, but an equality between two chains of one operation on the same operands is true.

    A solver takes exponential time to see that a long minimum may be regrouped.
    """

    def step(term: Term, args: list[Term]) -> Term:
        if term.op is p.eq:
            a, b = (arg.args[0] if arg.op is p.reinterpret else arg for arg in args)
            if a.op is b.op and a.op in ASSOCIATIVE and Counter(_chain(a)) == Counter(_chain(b)):
                return from_bits(1, term.type)
        return _folded(term, args)

    return fold([fault], step, given)[0]
