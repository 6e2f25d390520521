"""What an instruction's flags allow. They hold for one use alone, so they are spent as it is read."""

from collections.abc import Collection

from .. import floating as f
from .. import primitives as p
from ..inexact import APPROXIMATE
from ..term import Term

_IGNORING_NAN = {
    **dict.fromkeys((f.minimum, f.minimumnum), f.min_of_numbers),
    **dict.fromkeys((f.maximum, f.maximumnum), f.max_of_numbers),
}


def _exact_quotient(term: Term) -> Term:
    """Nothing is left over, so multiplying by the divisor's inverse undoes it."""
    x, divisor = term.args[0], term.args[1].value
    if not divisor:
        return term
    zeros, is_signed = (divisor & -divisor).bit_length() - 1, term.op is p.sdiv
    odd = (x.type.signed(divisor) if is_signed else divisor) >> zeros
    return (p.ashr if is_signed else p.lshr)(x, zeros) * pow(odd, -1, 1 << x.type.bits)


def _extreme(term: Term) -> Term:
    test, a, b = term.args
    if test.op is p.xor and test.args[1].value == 1:
        test, a, b = test.args[0], b, a
    if test.op not in (p.flt, p.fle) or test.args not in ((a, b), (b, a)):
        return term
    return (f.either_min if test.args == (a, b) else f.either_max)(a, b)


def loosened(term: Term, flags: Collection[str]) -> Term:
    """A term that is right wherever the flags do not make the result poison, and may be cheaper."""
    no_nans, no_signed_zeros = ("fast" in flags or each in flags for each in ("nnan", "nsz"))
    if term.op in (p.udiv, p.sdiv) and "exact" in flags:
        return _exact_quotient(term)
    if term.op in APPROXIMATE and ("afn" in flags or "fast" in flags):
        return APPROXIMATE[term.op](*term.args)
    if term.op in _IGNORING_NAN and no_nans:
        return _IGNORING_NAN[term.op](*term.args)
    return _extreme(term) if term.op is p.select and no_nans and no_signed_zeros else term
