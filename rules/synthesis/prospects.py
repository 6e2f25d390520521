"""Tells from the shape of an expression whether a search has a fair chance to shorten it.

Most of what a search finds is in tests, or in values that are used twice.
"""

from eqsel.terms import primitives as p
from eqsel.terms.term import CONST, VAR, Term, walk
from eqsel.terms.types import i1

from .sizes import weight

_LONGEST_CHAIN = 4


def _steps(root: Term) -> list[Term]:
    return [term for term in walk([root]) if term.args]


def _has_tests(root: Term) -> bool:
    return any(term.type is i1 for term in walk([root]))


def is_widened_arithmetic(root: Term) -> bool:
    """In vectors, rules and summaries narrow such work better than a search does."""
    operands = [arg for term in _steps(root) if term.op in (p.add, p.sub, p.mul) for arg in term.args]
    return any(arg.op in (p.zext, p.sext) for arg in operands) and not _has_tests(root)


def may_be_redundant(root: Term, *, is_constrained: bool) -> bool:
    steps = _steps(root)
    if sum(term.op not in (p.trunc, p.zext, p.sext) for term in steps) < 2:
        return False
    operands = [arg for term in steps for arg in term.args]
    varying = [arg for arg in operands if arg.op is not CONST]
    if len(set(varying)) < len(varying):
        return True
    is_plain = all(weight(term.op) <= weight(p.add) for term in steps)
    if (is_plain or len(steps) > _LONGEST_CHAIN) and not _has_tests(root):
        return False  # Only neighbouring steps of a chain can merge, and rules merge those.
    # Operations on inputs that are each used once, with one constant at most, seldom leave anything to find.
    is_nested = any(weight(term.op) > weight(p.mul) for term in steps[:-1])
    has_one_input = sum(arg.op is VAR for arg in varying) == 1
    return is_constrained or is_nested or has_one_input or len(operands) > len(varying) + 1
