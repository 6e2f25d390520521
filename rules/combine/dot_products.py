"""Sums of products by a target's dots. The products are laid side by side, so that each run of lanes is a sum."""

from collections.abc import Iterator, Sequence
from functools import reduce as reduce_left
from typing import NamedTuple

from ..analysis.lanes import assemble, bitcast_lanes, lanes_of, take
from ..analysis.polynomial import Monomial, Polynomial
from ..analysis.sums import SUMS, NormalForms, Number, holding, is_linear
from ..prelude import *
from .dot_runs import Dot, is_constant, run_sums, sum_of
from .sums import narrowest, sums


class _Product(NamedTuple):
    left: Number
    right: Number
    monomial: Monomial
    is_negated: bool = False  # The right factor is complemented, which takes the left one away once too often.


def _side_by_side(numbers: Sequence[Number]) -> Number:
    least, most = min(number.least for number in numbers), max(number.most for number in numbers)
    shape = numbers[0].term.type
    whole = shape.with_lanes(shape.lanes * len(numbers))
    if all(map(is_constant, numbers)):
        return Number.constant(
            [value for run in zip(*[number.values for number in numbers], strict=True) for value in run], whole
        )
    bits = holding(least, most) or 128
    if all(number.term.op is SPLAT for number in numbers) and bits * len(numbers) <= 64:
        word = integer(bits * len(numbers))
        fields = [
            zext(each._replace(term=each.term.args[0]).at(bits), word) << at * bits for at, each in enumerate(numbers)
        ]
        return Number(bitcast_lanes(splat(reduce_left(or_, fields), shape.with_element(word)), bits), least, most)
    is_alike = all(number.term.type is shape for number in numbers) and shape.bits >= bits
    columns = [
        lanes_of(each.term if is_alike and _source(each)[0] is not each.term else each.at(bits)) for each in numbers
    ]
    if len({source.type.bits for column in columns for source, _ in column}) > 1:
        columns = [lanes_of(number.at(bits)) for number in numbers]
    lanes = [lane for run in zip(*columns, strict=True) for lane in run]
    return Number(assemble(lanes, whole.with_bits(lanes[0][0].type.bits)), least, most)


def _source(x: Number) -> tuple[Term, int]:
    return lanes_of(x.term)[0]


def _rank(x: Number) -> list[str]:
    """Returns an order that is the same in every sum, so that they interleave the same vectors alike."""
    source, near = _source(x)[0], 3
    inputs = [source]
    for _ in range(near):
        inputs = [each for term in inputs for each in term.args or [term]]
    return [str(given.attrs[0] if given.op is CONST else given.attrs).zfill(24) for given in inputs if not given.args]


def _products(forms: NormalForms, polynomial: Polynomial, shape: Type) -> Iterator[_Product]:
    for monomial, weight in polynomial.terms:
        factors = sorted(
            forms.factors(monomial), key=lambda each: (is_constant(each), each.term.op is SPLAT, _rank(each))
        )
        if not factors or is_constant(factors[0]):
            continue
        if len(factors) == 1:
            yield _Product(factors[0], Number.constant([weight], shape), monomial)
        elif is_constant(factors[1]):
            yield _Product(factors[0], Number.constant([weight * each for each in factors[1].values], shape), monomial)
        elif weight == 1 or (weight == -1 and factors[1].least < 0):
            yield _Product(factors[0], factors[1], monomial, weight < 0)


def _operands(run: Sequence[_Product]) -> tuple[Number, Number]:
    left, right = _side_by_side([each.left for each in run]), _side_by_side([each.right for each in run])
    if any(each.is_negated for each in run):
        flips = from_bits([-each.is_negated for each in run] * run[0].left.term.type.lanes, right.term.type)
        right = Number(right.term ^ flips, min(right.least, ~right.most), max(right.most, ~right.least))
    return left, right


def _with_a_weight_split(three: list[_Product]) -> list[_Product] | None:
    """Makes two products of one whose weight needs 17 bits, as that of green does in 16-bit fixed point."""
    heavy = [product for product in three if product.right.most > i16.max_signed]
    if len(heavy) != 1 or heavy[0].right.most > 2 * i16.max_signed:
        return None
    (product,), shape = heavy, heavy[0].right.term.type
    first, second = (other for other in three if other is not product)
    lesser = [weight // 2 for weight in product.right.values]
    greater = [weight - weight // 2 for weight in product.right.values]
    parts = [product._replace(right=Number.constant(weights, shape)) for weights in (lesser, greater)]
    return [first, parts[0], second, parts[1]]


def _with_a_fourth(three: list[_Product]) -> list[_Product]:
    """Pads three products, such as those of red, green and blue, with a fourth.

    The lane that weighs nothing is the one that lies among them, if one does.
    """
    last, shape = three[-1].left, three[-1].left.term.type
    (source, first), places = _source(three[0].left), [_source(each.left)[1] for each in three]
    if not all(is_constant(each.right) for each in three) or source is last.term:
        return three
    if four := _with_a_weight_split(three):
        return four
    place = min({*range(first - first % 4, first - first % 4 + 4)} - {*places})
    is_among = source.type.lanes == 4 * shape.lanes and place < 4
    signed = last.least < 0
    left = (
        Number(
            take(source, range(place, source.type.lanes, 4)),
            shape.min_signed * signed,
            shape.max_signed if signed else shape.max_unsigned,
        )
        if is_among
        else last
    )
    nothing = _Product(left, Number.constant([0], shape), (-1,))
    return sorted([*three, nothing], key=lambda each: _source(each.left)[1])


def _runs(products: Sequence[_Product], count: int, *, apart: bool) -> Iterator[list[_Product]]:
    """Products whose lanes are neighbours in one vector go together. So do the others, if they may lie `apart`."""
    by_source: dict[Term, list[_Product]] = {}
    for each in products:
        by_source.setdefault(_source(each.left)[0], []).append(each)
    loose = []
    for group in by_source.values():
        group.sort(key=lambda each: _source(each.left)[1])
        group = _with_a_fourth(group) if len(group) == 3 == count - 1 else group
        whole = len(group) - len(group) % count
        yield from (group[at : at + count] for at in range(0, whole, count))
        loose += group[whole:]
    loose.sort(key=lambda each: (is_constant(each.right), holding(each.left.least, each.left.most), _rank(each.left)))
    yield from (loose[at : at + count] for at in range(0, len(loose) - count + 1, count) if apart)


def _by_dots(term: Term, view: View, dots: Sequence[Dot], *, apart: bool) -> Iterator[Term]:
    forms = NormalForms(view, by_fields=True)
    polynomial = forms.of(term, term.type.bits)
    products, narrow = list(_products(forms, polynomial, term.type)), narrowest(forms, polynomial, term)
    for count in (each for each in (2, 4, 8) if each <= len(products) + (each == 4)):
        rest, found = dict(polynomial.terms), []
        for run in _runs(products, count, apart=apart and count == 2):
            if (total := run_sums(*_operands(run), count, dots, term.type.bits)) is not None:
                found.append(total)
                for each in run:
                    rest.pop(each.monomial, None)
                found += [each.left for each in run if each.is_negated]
        if found:
            type_ = term.type.with_bits(max(narrow.term.type.bits, *(each.term.type.bits for each in found)))
            whole = forms.to_term(
                Polynomial.of(rest.items()), type_, factored=True, more=[each.at(type_.bits) for each in found]
            )
            yield narrow._replace(term=whole).at(term.type.bits)


def _magnitudes(left: Number, right: Number) -> Iterator[tuple[Number, Number]]:
    """A square is that of a magnitude, which may fit narrower lanes."""
    if left == right and left.least < 0:
        magnitude = Number(abs(left.term), 0, max(-left.least, left.most))
        yield magnitude, magnitude
    yield left, right


def _sums_of_runs(vector: Term, view: View, dots: Sequence[Dot]) -> Iterator[tuple[Number, int]]:
    """Yields the sums of runs of neighbouring lanes, less a constant in each lane, together with that constant."""
    forms, bits = NormalForms(view), vector.type.bits
    polynomial = forms.of(vector, bits)
    products = [product for product in _products(forms, polynomial, vector.type) if not product.is_negated]
    constant = dict(polynomial.terms).get((), 0)
    if not products or len(products) + bool(constant) < len(polynomial.terms) or (constant and vector.type.scalable):
        return
    for count in (each for each in (2, 4, 8) if vector.type.lanes % each == 0):
        ways = [[run_sums(*pair, count, dots, bits) for pair in _magnitudes(*product[:2])] for product in products]
        for order in (1, -1):  # One order goes by magnitudes where it can, and the other does not.
            found = [first for way in ways if (first := next(filter(None, way[::order]), None))]
            if len(found) == len(products):
                yield sum_of(found, bits), constant


def sums_of_runs(vector: Term, view: View, dots: Sequence[Dot]) -> list[Number]:
    """Lists shorter vectors, each of whose lanes is the sum of a run of this one's."""
    return [sums for sums, constant in _sums_of_runs(vector, view, dots) if not constant]


def _reduced_by_dots(term: Term, view: View, dots: Sequence[Dot]) -> Iterator[Term]:
    (vector, *start), bits = term.args, term.type.bits
    for total, constant in _sums_of_runs(vector, view, dots):
        lanes = total.term.type.lanes
        needed = bits if vector.type.scalable else holding(lanes * total.least, lanes * total.most) or bits
        summed = reduce(total.at(max(min(needed, bits), total.term.type.bits)), by=add)
        offset = [from_bits(constant * vector.type.lanes, term.type)] if constant else []
        yield reduce_left(add, [total._replace(term=summed).at(bits), *offset, *start])


def _reductions(draw: Draws) -> Term:
    wide, type_ = draw.one_of((i32, i16, i64)), i8.with_lanes(*draw.one_of(((8, False), (4, True), (6, False))))
    a, b = (draw.one_of((zext, sext))(var(name, type_) & draw.one_of((-1, 15)), wide) for name in "ab")
    vector = draw.one_of((a, a * b, (a - b) * (a - b), a * 3 - b + 1))
    return reduce(vector, draw.one_of((None, var("x", wide))), by=add)


def dot_products(name: str, dots: Sequence[Dot], *, apart: bool) -> RuleSet:
    """Yields the rules for a target's dots, the best first. If `apart`, it pays to interleave two vectors for one."""

    @computed(*SUMS, once=True, samples=sums, absorbs=is_linear, name=f"sum_by_{name}_dots")
    def lanewise(term: Term, view: View) -> Iterator[Term]:
        """`a sum of products = the same by the target's dot products`, on operands that are interleaved to suit."""
        if term.type.lanes and not term.type.scalable and 8 <= term.type.bits <= 64:
            yield from _by_dots(term, view, dots, apart=apart)

    @computed(REDUCE, once=True, samples=_reductions, name=f"reduce_by_{name}_dots")
    def across(term: Term, view: View) -> Iterator[Term]:
        """`reduce(a * b, by=add) = reduce(a dot product of a and b, by=add)`."""
        if term.attrs[0] is add and 8 <= term.type.bits <= 64:
            yield from _reduced_by_dots(term, view, dots)

    return RuleSet.of(lanewise, across)
