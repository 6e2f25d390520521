"""A weighted sum that is shifted down is computed in lanes half as wide, with each weight split into two digits.

So `298 * y + 409 * v >> 8` is `y + 2 * v + (42 * y - 103 * v >> 8)`, and no part of that needs more than 16 bits.
"""

from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, from_bits
from eqsel.terms.term import node

from ..analysis.polynomial import Polynomial
from ..analysis.sums import NormalForms, Number
from ..matching import View
from .search import Mechanism, Search

_WIDE, _HALF = 32, 16


def _fits(x: Number) -> bool:
    return x.fits(_HALF, signed=x.least < 0)


def _shifted(x: Number, amount: int) -> Number:
    term = (t.ashr if x.least < 0 else t.lshr)(x.term, amount) if amount else x.term
    return Number(term, x.least >> amount, x.most >> amount)


def _in_two_digits(forms: NormalForms, total: Polynomial, like: Term, point: int) -> Number | None:
    """Returns `total >> point`, if both that and the sum of the low digits fit half the width."""
    half, constant = like.type.with_bits(_HALF), dict(total.terms).get((), 0)
    digits = (total - constant).modulo(1 << point)
    whole = Number(like, *(end >> point for end in forms.bounds(total)))
    if not digits.terms or not _fits(whole):
        return None
    least = forms.bounds(digits + constant)[0]
    # The low digits take the whole constant if they have room, and else as much as keeps their sum from being negative.
    for low in (digits + constant, digits + constant - (least >> point << point)):
        if _fits(part := Number(forms.to_term(low, half, factored=False), *forms.bounds(low))):
            high = (total - low).multiples_of(1 << point)
            return whole._replace(term=forms.to_term(high, half, factored=False, more=[_shifted(part, point).term]))
    return None


def _quotient(shift: Term, used_bits: int, view: View) -> Number | None:
    """Returns the shift in narrow lanes. Only so many of its low bits need be right."""
    if shift.op not in (t.lshr, t.ashr) or shift.type.bits != _WIDE or not 0 < (shift.args[1].value or 0) < _WIDE:
        return None
    forms, amount = NormalForms(view), shift.args[1].attrs[0]
    total = forms.of(shift.args[0], _WIDE)
    exact = Number(shift, *forms.bounds(total))
    is_exact = amount + used_bits <= _WIDE or exact.fits(_WIDE, signed=shift.op is t.ashr)
    if is_exact and not _fits(exact) and sum(bool(monomial) for monomial, _ in total.terms) > 1:
        for point in range(amount, 0, -1):
            if found := _in_two_digits(forms, total, shift, point):
                return _shifted(found, amount - point)
    return None


def _is_bound(term: Term) -> bool:
    is_extreme = term.op in (t.smin, t.smax, t.umin, t.umax) and term.args[1].value is not None
    return is_extreme and abs(term.type.signed(term.args[1].attrs[0])) < 1 << _HALF - 1


def _by_digits(term: Term, search: Search) -> Iterator[Term]:
    """A clamp of the result is done in the narrow lanes too, as a sign extension keeps both orders."""
    shift, bounds = term.args[0] if term.op is t.trunc else term, list[Term]()
    while _is_bound(shift):
        shift, bounds = shift.args[0], [shift, *bounds]
    found = _quotient(shift, _WIDE if bounds else term.type.bits, search.view)
    if found is None or (bounds and not found.fits(_HALF, signed=True)):
        return
    for bound in bounds:
        clamped = node(bound.op, found.term.type, (found.term, from_bits(bound.args[1].attrs[0], found.term.type)))
        found = Number(clamped, clamped.type.min_signed, clamped.type.max_signed)
    yield found.at(term.type.bits)


IN_TWO_DIGITS = Mechanism(_by_digits, lambda user, _: user.op is t.trunc or _is_bound(user))
