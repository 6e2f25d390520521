"""Float reductions that may be taken in any order."""

from collections.abc import Callable

from eqsel.terms import Term, Type, const, extract_element, fadd, fmul, reduce
from eqsel.terms.flags import fadd_in_any_order
from eqsel.terms.predication import NEUTRAL

from ..analysis.lanes import take
from ..lower.reductions import multiplied_in_rounds


def by_halves(
    term: Term, is_last: Callable[[Type], bool] = lambda _: False, last: Callable[[Term], Term] | None = None
) -> Term:
    """Reduces a vector by combining its halves, until `is_last` says that a target's own `last` step can finish."""
    (vector, *rest), by = term.args, fadd if term.attrs[0] is fadd_in_any_order else fmul
    rest = [scalar for scalar in rest if scalar is not const(NEUTRAL[by](scalar.type), scalar.type)]
    while (lanes := vector.type.lanes) > 1 and not is_last(vector.type):
        if vector.type.scalable and (lanes % 2 or not last or vector.type.size <= 128):
            break
        if lanes % 2:
            rest.append(extract_element(vector, lanes - 1))
        vector = by(take(vector, range(lanes // 2)), take(vector, range(lanes // 2, lanes // 2 * 2)))
    if last and is_last(vector.type):
        total = last(vector)
    else:
        total = reduce(vector, NEUTRAL[by](vector.type), by=by) if vector.type.scalable else extract_element(vector, 0)
    for scalar in rest:
        total = by(scalar, total)
    return total


def unordered_product(longest: int, term: Term) -> Term:
    """Multiplies the lanes of a vector, on a machine whose vscale is at most `longest`."""
    return by_halves(term, lambda type_: type_.scalable, lambda vector: multiplied_in_rounds(vector, longest))
