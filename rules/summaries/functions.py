"""Applies every mechanism to a function. The result is another form of it, which is selected too."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from eqsel.terms import Function, Term, UnsupportedError, fmuladd, i1, mem, shift_amount, var
from eqsel.terms.floating import without_round_trip
from eqsel.terms.meaning import OPEN
from eqsel.terms.term import CONST, UNDEF, fold, part_of, substitute, walk

from ..analysis.lanes import moves_lanes
from ..combine.dot_runs import Dot
from ..legalise import Planner
from . import (
    bits,
    butterflies,
    conversions,
    digits,
    interleavings,
    lane_order,
    linear_maps,
    narrow,
    packed_fields,
    ratios,
    scans,
)
from .reductions import with_siblings_joined
from .search import MOST_RUNNERS_UP, Search, moved_from, unshared

_MOST_TERMS = 400
_ESTIMATE_ERROR, _LEAST_GAIN = 2, 0.1
_WIDTHS = (1, 8, 16, 32, 64)  # Costs cannot be estimated for others until a later pass has widened or split them.
_HIDDEN = var("open value", i1)
_MECHANISMS = (
    bits.REBUILT,
    packed_fields.BY_DOTS,
    linear_maps.TILED,
    scans.IN_STAGES,
    butterflies.IN_TWO_VECTORS,
    lane_order.IN_RESULT_ORDER,
    lane_order.IN_PLACE,
    lane_order.IN_BLOCK_ORDER,
    interleavings.SIDE_BY_SIDE,
    conversions.CLAMPED_LAST,
    conversions.BY_MAGIC_SUM,
    ratios.BY_HIGH_PRODUCT,
    digits.IN_TWO_DIGITS,
    narrow.AT_OPERAND_WIDTH,
)


class Summarised(NamedTuple):
    function: Function
    is_proved: Callable[[], bool]  # A proof takes time, so it is sought only for a form whose code is the best.


def _tidied(term: Term, args: list[Term]) -> Term:
    """Takes away the marks that the reader leaves on addresses and on constant shifts."""
    is_in_range = term.op is shift_amount and args[0].op is CONST and max(args[0].attrs) < term.type.bits
    return args[0] if is_in_range else without_round_trip(term.with_args(args))


def _shared_open_values(roots: Sequence[Term]) -> list[Term]:
    """Lists the open values that are used twice. Each must keep one value, so no mechanism may make a copy of it."""
    uses, computed_on = Counter(roots), {*roots}
    for term in reversed(walk(roots)):
        for arg in term.args:
            uses[arg] += uses[term]
        if not moves_lanes(term):
            computed_on.update(term.args)

    def is_open(term: Term) -> bool:
        if term.op is UNDEF or moves_lanes(term):
            return term in computed_on and any(source.op is UNDEF for source, _ in moved_from(term))
        # A machine fuses either every product of a type or none.
        return (term.op in OPEN and term.op is not fmuladd) or any(arg.op is shift_amount for arg in term.args)

    return [term for term, count in uses.items() if count > 1 and is_open(term)]


def _is_promising(before: Sequence[Term], after: Sequence[Term], price: float, search: Search) -> bool:
    """The rules have yet to simplify the new form. It must come near the code's price, or gain a good part of it."""
    removed, added = map(search.total, unshared(before, after))
    if added >= removed:
        return False
    return removed - added > _LEAST_GAIN * price or search.cost(*after) < _ESTIMATE_ERROR * price


def summarised(
    function: Function, planner: Planner, dots: Sequence[Dot], register: int, price: float
) -> Iterator[Summarised]:
    """Yields a few other forms for registers of so many bits, if they may beat code of this price."""
    terms = walk(function.results)
    if len(terms) > _MOST_TERMS or not any(term.type.lanes for term in terms):
        return
    if any(term.type is not mem and term.type.bits not in _WIDTHS for term in terms):
        return
    tidied = fold(function.results, _tidied)
    hidden = {term: part_of(_HIDDEN, at, term.type) for at, term in enumerate(_shared_open_values(tidied))}
    search, before = Search(planner, dots, register, _MECHANISMS), substitute(tidied, hidden)
    try:
        joined, claims = with_siblings_joined(before, search)
        after = search.improved(joined)
    except UnsupportedError:  # An offer needs something that this machine lacks.
        return
    if after == before:
        return
    if joined is before and not _is_promising(before, after, price, search):
        return

    @cache
    def is_proved() -> bool:
        from .checking import may_stand_for  # The prover is slow to load.

        below = search.claims_under([*joined, *(claim.as_asked for claim in claims)])
        return all(may_stand_for(claim.source, claim.as_asked) for claim in (*claims, *below))

    choices = {term: others for term in walk(after) if (others := search.runners_up.get(term))}
    seconds = [
        {term: others[at] for term, others in choices.items() if at < len(others)} for at in range(MOST_RUNNERS_UP)
    ]
    for results in dict.fromkeys((after, *(substitute(after, replaced) for replaced in seconds))):
        # Work that was joined may read the memory from before a store that it depends on, which is refused.
        with suppress(UnsupportedError):
            whole = substitute(results, {variable: term for term, variable in hidden.items()})
            yield Summarised(replace(function, results=whole, stand_ins=()), is_proved)
