"""Reads a test of a range as a clamp, however the source spells the values beyond it.

Codecs write `x & ~255 ? -x >> 31 : x` and its like, which is quick as a branch but slow in vectors.
"""

from contextlib import suppress

from eqsel import terms as t
from eqsel.terms import Term, UnsupportedError, from_bits

from ..analysis.assumptions import learned
from ..matching import PlainView
from .loop import comparison, replaced
from .sums import low_bits


def _clamp(condition: Term, inside: Term, outside: Term) -> Term | None:
    """Returns `select(condition, inside, outside)` as a clamp, if it is one.

    The condition must test a range, and beyond each end `outside` must be the value that `inside` has at that end.
    """
    test = comparison(condition)
    if test is None or test[0] not in (t.ult, t.ule) or test[2].value is None or test[1].type.bits == 1:
        return None
    value, type_, least = test[1], test[1].type, 0
    if value.op is t.add and (bias := value.args[1].value) is not None and bias <= test[2].value:
        value, least = value.args[0], -bias
    most = least + test[2].value - (1 if test[0] is t.ult else 0)
    if not type_.min_signed < least <= most < type_.max_signed:
        return None
    low, high = from_bits(least, type_), from_bits(most, type_)
    for end, is_beyond in ((low, t.slt(value, low)), (high, t.slt(high, value))):
        at_end = replaced(inside, {value: end}).value
        if at_end is None:
            return None
        with suppress(UnsupportedError):  # This says that the value is never beyond that end.
            if PlainView(learned([is_beyond])).facts(outside).value != at_end:
                return None
    return replaced(inside, {value: t.smin(t.smax(value, low), high)})


def with_clamp(term: Term, operands: list[Term]) -> Term:
    """Rebuilds a term, as a clamp if it is one. The values beyond the range need only match in the bits kept."""
    term = term.with_args(operands)
    choice = term.args[0] if term.op is t.trunc else term
    if choice.op is not t.select or not term.type.is_int:
        return term
    condition, first, second = choice.args[0], *(low_bits(arm, term.type) for arm in choice.args[1:])
    clamp = _clamp(condition, first, second)
    clamp = _clamp(~condition, second, first) if clamp is None else clamp
    return term if clamp is None else clamp
