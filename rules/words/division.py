"""Division by a constant, where a word has a longer register to itself, and where it rounds down."""

from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, i8, i16, i32, i64, sdiv, select, slt, srem, trunc, udiv, umulh, urem, var, zext
from eqsel.terms.integers import resize, sign_of
from eqsel.terms.term import node

from .. import samples
from ..language import computed
from ..matching import View
from ..samples import Draws


def _short_divisions(draw: Draws) -> Term:
    return samples.by_constant(draw.one_of((udiv, urem)))(draw)


@computed(udiv, urem, samples=_short_divisions)
def divide_by_a_long_fraction(term: Term, view: View) -> Iterator[Term]:
    """The reciprocal is rounded up by less than 2**-64, which x times the divisor cannot make a whole unit of."""
    x, divisor = term.args[0], term.args[1].value
    if divisor and divisor.bit_count() > 1 and not term.type.lanes and 8 <= term.type.bits <= 64:
        if view.facts(x).umax.bit_length() + divisor.bit_length() > 64:
            return
        wide, fraction = resize(x, i64), (1 << 64) // divisor + 1
        yield resize(umulh(wide, fraction) if term.op is udiv else umulh(wide * fraction, divisor), term.type)


def _floored(x: Term, divisor: Term) -> Term:
    """The mask tells the analyses that the dividend is not negative."""
    return udiv((x ^ sign_of(x)) & x.type.max_signed, divisor) ^ sign_of(x)


def _remainders(term: Term, view: View) -> Iterator[Term]:
    return (
        each for each in view.nodes(term) if each.op is srem and 1 < (each.args[1].value or 0) <= term.type.max_signed
    )


def _roundings(draw: Draws) -> Term:
    x, divisor = var("x", draw.one_of((i8, i16, i32))), draw.one_of((7, 10, 8, 127))
    rest = srem(x, divisor)
    return draw.one_of((sdiv(x, divisor) + sign_of(rest), select(slt(rest, 0), rest + divisor, rest)))


@computed(t.add, select, samples=_roundings)
def corrected_division_rounds_down(term: Term, view: View) -> Iterator[Term]:
    def is_spelled(operand: Term, op: object, *args: Term) -> bool:
        return any(each.op is op and each.args == args for each in view.nodes(operand))

    if not term.type.is_int or term.type.bits < 8:
        return
    if term.op is select:
        on, raised, rest = term.args
        for x, divisor in (each.args for each in _remainders(rest, view)):
            if is_spelled(on, slt, rest, t.const(0, x.type)) and is_spelled(raised, t.add, rest, divisor):
                yield x - _floored(x, divisor) * divisor
        return
    for quotient, sign in (term.args, term.args[::-1]):
        for shift in (each for each in view.nodes(sign) if each.op is t.ashr and each is sign_of(each.args[0])):
            for x, divisor in (each.args for each in _remainders(shift.args[0], view)):
                yield from [_floored(x, divisor)] * is_spelled(quotient, sdiv, x, divisor)


def _small_dividends(draw: Draws) -> Term:
    return draw.one_of((udiv, urem))(
        zext(var("x", i8), i64) * draw.one_of((1, 257)), t.lshr(var("y", i64), draw.one_of((0, 55)))
    )


@computed(udiv, urem, samples=_small_dividends)
def short_dividend_needs_a_short_divisor(term: Term, view: View) -> Iterator[Term]:
    """Any divisor above the dividend gives the same result."""
    x, y = term.args
    if term.type is i64 and y.value is None and view.facts(x).umax < i32.max_unsigned < view.facts(y).umax:
        yield zext(node(term.op, i32, (trunc(x, i32), t.truncate_usat_u(y, i32))), i64)


def _by_powers(draw: Draws) -> Term:
    return srem(var("x", draw.one_of((i8, i64, t.i128))), draw.one_of((2, 16, 64)))


@computed(srem, samples=_by_powers)
def srem_by_power_of_two_is_by_masking(term: Term, _: View) -> Iterator[Term]:
    x, divisor = term.args[0], term.args[1].value or 0
    if divisor.bit_count() == 1 and 1 < divisor <= term.type.max_signed:
        yield x - (x + (sign_of(x) & divisor - 1) & -divisor)


RULES = (corrected_division_rounds_down, short_dividend_needs_a_short_divisor, srem_by_power_of_two_is_by_masking)
