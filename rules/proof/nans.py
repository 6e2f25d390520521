"""Arithmetic may give any NaN. The prover's own gives one, so a proof must also hold for any other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from eqsel.terms import Term, copysign, eq, fabs, fneg, reinterpret, select, unordered, var
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.ieee import quiet_nan
from eqsel.terms.op import LaneOp
from eqsel.terms.term import fold, from_bits, walk

from ..equation import Equation

_KEEP_BITS = (select, fneg, fabs, copysign, reinterpret)


def _is_arithmetic(term: Term) -> bool:
    return term.type.is_float and isinstance(term.op, LaneOp) and term.op not in _KEEP_BITS


def _with_any_nan(term: Term, args: list[Term]) -> Term:
    term = term.with_args(args)
    if not _is_arithmetic(term):
        return term
    nan = var(f"nan of {term.type}", term.type.with_bits(term.type.bits)) | quiet_nan(term.type)
    return select(unordered(term, term), with_type(nan, term.type), term)


def _is_open(term: Term, args: list[Term]) -> Term:
    """Tells whether a term is the result of arithmetic, so that any NaN is as right as the one that it gives."""
    if term.op is select:
        return select(term.args[0], args[1], args[2])
    return args[0] if term.op is fneg else from_bits(int(_is_arithmetic(term)), term.type.with_bits(1))


def _shows_a_nan(left: Term, right: Term) -> bool:
    """Tells whether the bits of a NaN from arithmetic might reach an integer, or a result that must be exact."""
    terms = walk([left, right])
    if not any(map(_is_arithmetic, terms)):
        return False
    if left.type.is_float and not _is_arithmetic(left):
        return True
    bare = {term for term in terms if _is_arithmetic(term)}
    for term in terms:
        if term.op in _KEEP_BITS and not bare.isdisjoint(term.args):
            bare.add(term)
    return any(term.op is reinterpret for term in bare)


def nan_faults(old: Sequence[Term], new: Sequence[Term]) -> Iterator[Term]:
    """Yields, for each pair of lanes, the condition that they differ once arithmetic gives some other NaN."""
    for left, right in zip(old, new, strict=True):
        if left is not right and left.type.bits and _shows_a_nan(left, right):
            a, b = fold([left, right], _with_any_nan)
            fault = ~eq(bits_of(a), bits_of(b))
            if left.type.is_float:
                fault &= ~(is_open_nan(left) & unordered(b, b))
            yield fault


def is_open_nan(term: Term) -> Term:
    """Tells whether a float is a NaN that arithmetic gave, which may have any bits."""
    return unordered(term, term) & fold([term], _is_open)[0]


def up_to_nans(equation: Equation) -> Equation:
    """Weakens an equation, so that the right side may give any NaN where the left side's NaN is open."""
    left, right = equation.left, equation.right
    if not left.type.is_float:
        return equation
    return replace(equation, right=select(is_open_nan(left) & unordered(right, right), left, right))
