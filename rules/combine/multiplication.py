"""Multiplication by a constant, as shifts and additions."""

from collections.abc import Iterator

from eqsel.terms import Term, mul, var
from eqsel.terms.numbers import compile_lane
from eqsel.terms.term import walk

from .. import samples
from ..language import computed
from ..matching import View, instantiate


def _shifted(x: Term, distance: int) -> Term:
    return x << distance if distance else x


def _one_step(x: Term, odd: int) -> Iterator[Term]:
    """x times an odd number that is next to a power of two."""

    def is_power(number: int) -> bool:
        return 1 < number <= x.type.max_unsigned and number.bit_count() == 1

    if is_power(odd - 1):
        yield (x << (odd - 1).bit_length() - 1) + x
    if is_power(odd + 1):
        yield (x << odd.bit_length()) - x
    if is_power(1 - odd):
        yield x - (x << odd.bit_length())


def _odd_multiples(x: Term, odd: int) -> Iterator[Term]:
    if abs(odd) == 1:
        yield x if odd == 1 else -x
        return
    yield from _one_step(x, odd)
    for small in (3, 5, 9):  # one instruction where addressing or a shifted operand can do it
        if odd % small == 0 and odd // small in (3, 5, 9):
            yield next(_one_step(next(_one_step(x, small)), odd // small))


@computed(mul, samples=samples.by_constant(mul))
def multiply_by_shifts(term: Term, _: View) -> Iterator[Term]:
    value, factor = term.args[0], term.args[1].value
    if not factor or term.type.bits < 8:
        return
    x, zeros = var("x", term.type.element), (factor & -factor).bit_length() - 1
    for multiple in _odd_multiples(x, x.type.signed(factor) >> zeros):
        product = _shifted(multiple, zeros)
        if compile_lane(product, (x,))(1) == factor:  # it is linear in x, so one point confirms it
            yield instantiate(walk([product]), {x: value}, term.type)
