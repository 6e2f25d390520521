"""What the normal form of a sum shows: terms that cancel or share a weight, and what a shift of it drops."""

from collections.abc import Iterator

from ..analysis.polynomial import Polynomial
from ..analysis.sums import QUOTIENTS, SUMS, NormalForms, Number, holding, is_linear, is_scalar_sum
from ..prelude import *


def sums(draw: Draws) -> Term:
    """Draws a sum of products of narrow lanes, some of which are neighbours in one vector."""
    wide, lanes, stride = draw.one_of((i32, i16)), draw.one_of((2, 4)), draw.one_of((2, 4, 1))

    count, as_fields = draw.one_of((4, 3)), draw.one_of((False, True))

    def factors(name: str) -> list[Term]:
        narrow, extension = draw.one_of((i8, i8, i16)[: 2 + (wide is i32)]), draw.one_of((zext, sext))
        whole = extension(var(name, narrow.with_lanes(lanes * stride)) & draw.one_of((-1, 63, 15)), wide)
        neighbours = [shuffle(whole, mask=range(first, lanes * stride, stride)) for first in range(stride)]
        apart = [extension(var(f"{name}{at}", narrow.with_lanes(lanes)), wide) for at in range(3)]
        fields = [lshr(var(name, wide.with_lanes(lanes)), at) & 255 for at in range(0, wide.bits, 8)]
        return (fields if as_fields else neighbours)[: min(stride, count)] if stride > 1 else apart

    weighs = draw.one_of((True, False))
    products = [
        a * (const(draw.one_of((1, -5, 20, 64, 129, 4096)), a.type) if weighs else b)
        for a, b in zip(factors("a"), factors("b"), strict=True)
    ]
    total = products[0]
    for each in [*products[1:], draw.one_of((products[0], const(3, total.type)))]:
        total = draw.one_of((add, add, sub))(total, each)
    return total


def narrowest(forms: NormalForms, polynomial: Polynomial, whole: Term) -> Number:
    """Returns a stand-in for the sum at the least width that it can be computed in."""
    least, most = forms.bounds(polynomial)
    bits = min(holding(least, most) or 128, whole.type.bits)
    return Number(from_bits(0, whole.type.with_bits(bits)), least, most)


def _without_last_butterflies(forms: NormalForms, polynomial: Polynomial, view: View) -> Polynomial:
    """`abs(a + b) + abs(a - b)` is twice the greater magnitude. A sum of transformed differences ends this way."""
    weights = dict(polynomial.terms)
    magnitudes = {forms.atoms[each[0]].term: each for each in weights if len(each) == 1}
    for magnitude, own in magnitudes.items():
        if magnitude.op is abs_ and magnitude.args[0].op is sub:
            (a, b), bits = magnitude.args[0].args, magnitude.type.bits
            other = magnitudes.get(abs_(a + b)) or magnitudes.get(abs_(b + a))
            most = max(max(-facts.smin, facts.smax) for facts in map(view.facts, (a, b)))
            if other and weights[other] == weights[own] and most < 1 << bits - 2:
                greater = forms.of(smax(abs_(a), abs_(b)), bits)
                polynomial += (greater * 2 - Polynomial.of([(own, 1), (other, 1)])) * weights[own]
    return polynomial


def _sums_and_butterflies(draw: Draws) -> Term:
    a, b, c = (sext(var(name, i8.with_lanes(2)), i16) for name in "abc")
    return draw.one_of((sums(draw), sums(draw), abs_(a + b) + c + abs_(a - b)))


@computed(*SUMS, once=True, samples=_sums_and_butterflies, absorbs=is_linear)
def regroup_sum(term: Term, view: View) -> Iterator[Term]:
    """`a sum of vectors = its polynomial`, at the least width that holds its range.

    Within it, `abs(a + b) + abs(a - b) = 2 * smax(abs(a), abs(b))` wherever that cannot overflow.
    """
    if not term.type.lanes or term.type.bits < 8:
        return
    forms = NormalForms(view)
    polynomial = forms.of(term, term.type.bits)
    if any(atom.term is term for atom in forms.atoms):
        return
    polynomial = _without_last_butterflies(forms, polynomial, view)
    narrow = narrowest(forms, polynomial, term)
    for factored in (True, False):
        yield narrow._replace(term=forms.to_term(polynomial, narrow.term.type, factored=factored)).at(term.type.bits)


def _blends(draw: Draws) -> Term:
    wide, extension = draw.one_of((i16, i32)), draw.one_of((zext, sext))
    a, b, weight = (
        each(var(name, i8.with_lanes(2)), wide) for name, each in zip("abw", (extension, extension, zext), strict=True)
    )
    return a * weight + b * (draw.one_of((255, 256)) - weight) + draw.one_of((127, -3))


@computed(add, sub, once=True, samples=_blends, absorbs=is_linear)
def related_products_bound_their_sum(term: Term, view: View) -> Iterator[Term]:
    """`a * w + b * (c - w) = umin(the same, its exact bound)`.

    A weight and its complement are not both large. The analyses learn this from a clamp that changes nothing.
    """
    if not term.type.lanes or term.type.bits < 8:
        return
    forms, facts = NormalForms(view, multiplied_out=True), view.facts(term)
    polynomial = forms.of(term, term.type.bits)
    is_related = any(len(each) > 1 for each, _ in polynomial.terms)
    if is_related and (bounds := forms.corner_bounds(polynomial)):
        exact = Number(term, *bounds)
        if exact.fits(term.type.bits, signed=False) and exact.most < facts.umax:
            yield umin(term, exact.most)
        elif exact.fits(term.type.bits, signed=True) and exact.most - exact.least < facts.smax - facts.smin:
            yield smin(smax(term, exact.least), exact.most)


def _reductions(draw: Draws) -> Term:
    modulus, extension = draw.one_of((3329, 7681)), draw.one_of((sext, zext))
    wide = sext(var("a", i16.with_lanes(2)), i32) * sext(var("b", i16.with_lanes(2)), i32)
    multiple = trunc(wide, i16) * pow(modulus, -1, 1 << 16)
    return draw.one_of((lshr, ashr))(wide - extension(multiple, i32) * modulus, 16)


def _high_product(forms: NormalForms, product: Polynomial, bits: int) -> Term | None:
    ((monomial, weight),) = product.terms
    factors = forms.factors(monomial)
    if weight != 1:
        factors.append(Number.constant([weight], factors[0].term.type))
    if len(factors) == 2:
        for op, signed in ((smulh, True), (umulh, False)):
            if all(factor.fits(bits, signed=signed) for factor in factors):
                return op(*[factor.at(bits) for factor in factors])
    return None


@computed(lshr, ashr, once=True, samples=_reductions)
def low_halves_of_two_products_cancel(term: Term, view: View) -> Iterator[Term]:
    """`a * b - c * d >> half = smulh(a, b) - smulh(c, d)`, where the low halves of the products are equal.

    Montgomery's reduction is of this form.
    """
    (difference, amount), forms, low = term.args, NormalForms(view), term.type.bits // 2
    if amount.value != low or low < 8 or not term.type.lanes or forms.of(difference, low).terms:
        return
    monomials = sorted(forms.of(difference, 2 * low).terms, key=lambda each: -each[1])
    if len(monomials) == 2 and all(each for each, _ in monomials):
        first, second = (
            _high_product(forms, Polynomial.of([monomial]) * sign, low)
            for monomial, sign in zip(monomials, (1, -1), strict=True)
        )
        if first is not None and second is not None:
            yield (sext if term.op is ashr else zext)(first - second, term.type)


def _digits(draw: Draws) -> Term:
    x, base = var("x", draw.one_of((i16, i32))), draw.one_of((10, 60, 7))
    digits = urem(x, base) + (urem(udiv(x, base), base) << 6) + udiv(x, base * base) * draw.one_of((4096, 3))
    return draw.one_of((digits, srem(x, base) * 3 - (5 - x * 2) + sdiv(x, base), (x & 7 | x << 3) - x * 8 + 3 - 1))


@computed(add, sub, or_, mul, shl, once=True, samples=_digits, absorbs=is_scalar_sum)
def like_addends_are_gathered(root: Term, view: View) -> Iterator[Term]:
    """`a scalar sum = its polynomial`, where that is shorter.

    Remainders are opened, so digits that are put together again cancel.
    """
    if root.type.lanes or not is_scalar_sum(root, view):
        return
    forms = NormalForms(view, scalar=True)
    polynomial = forms.of(root, root.type.bits)
    factors = {abs(weight) for monomial, weight in polynomial.terms if monomial}
    operations = sum(2 if term.op in QUOTIENTS else 1 for term in forms.opened)
    if factors and len(polynomial.terms) - 1 + len(factors - {1}) < operations:
        yield forms.to_term(polynomial, root.type, factored=True)
