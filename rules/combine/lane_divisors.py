"""Division of a vector by a different constant in each lane. One formula must then serve every divisor."""

from collections.abc import Callable, Iterator

from eqsel.terms import (
    Term,
    from_bits,
    i8,
    i16,
    i32,
    lshr,
    sdiv,
    smulh,
    udiv,
    umulh,
    var,
)
from eqsel.terms.integers import sign_of
from eqsel.terms.term import CONST

from ..language import computed
from ..matching import View
from ..samples import Draws


def _divisions(draw: Draws) -> Term:
    type_ = draw.one_of((i8, i16, i32)).with_lanes(2)
    divisors = from_bits(
        [draw.one_of((7, 1, 2, 6, 100, -1, -5, type_.min_signed)), draw.constant(type_.element).attrs[0]], type_
    )
    x = var("x", type_)
    return draw.one_of((udiv, sdiv))(x, divisors)


def _is_uneven(term: Term) -> bool:
    divisors = term.args[1]
    return divisors.op is CONST and divisors.value is None and term.type.bits >= 8 and all(divisors.attrs)


def _for_each(term: Term) -> Callable[[Callable[[int], int]], Term]:
    """Makes a constant of a function of each lane's divisor."""
    read = term.type.signed if term.op is sdiv else int
    return lambda function: from_bits([function(read(lane)) for lane in term.args[1].attrs], term.type)


def _log(divisor: int) -> int:
    """Rounded up."""
    return (abs(divisor) - 1).bit_length()


@computed(udiv, sdiv, samples=_divisions)
def divide_by_each_lanes_constant(term: Term, _: View) -> Iterator[Term]:
    """After Granlund and Montgomery: the multiplier has one bit more than a lane, so x is added back in."""
    if not _is_uneven(term):
        return
    x, bits, each = term.args[0], term.type.bits, _for_each(term)
    if term.op is udiv:
        high = umulh(x, each(lambda d: (1 << bits + _log(d)) // d + 1))
        yield lshr(lshr(x - high, each(lambda d: min(_log(d), 1))) + high, each(lambda d: max(_log(d) - 1, 0)))
    else:
        shift, is_negative = each(lambda d: max(_log(d) - 1, 0)), each(lambda d: -(d < 0))
        high = smulh(x, each(lambda d: (1 << bits + max(_log(d) - 1, 0)) // abs(d) + 1))
        yield ((x + high >> shift) - sign_of(x) ^ is_negative) - is_negative
