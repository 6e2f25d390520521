"""The vector length, and masks that are a run of lanes from the first."""

from collections.abc import Iterator

from eqsel.terms import Term, const, from_bits, i32, i64, lanes_below, splat, step_vector, ult, var, vscale
from eqsel.terms.integers import resize
from eqsel.terms.primitives import add, mul, shl
from eqsel.terms.types import MAX_VSCALE
from eqsel.terms.vector import SPLAT, STEP_VECTOR, VSCALE

from ..language import computed
from ..matching import View
from ..samples import Draws


def _comparisons(draw: Draws) -> Term:
    type_ = draw.one_of((i32, i64)).with_lanes(draw.one_of((2, 3)), True)
    return ult(step_vector(type_), draw.one_of((splat(var("n", type_.element) & 7, type_), const(3, type_))))


def _lengths(draw: Draws) -> Term:
    first, second = (draw.one_of((vscale() << 2, vscale() * 3, vscale(), vscale() * -16)) for _ in range(2))
    return draw.one_of((first, var("p", i64) + first + second))


@computed(ult, samples=_comparisons)
def steps_below_a_count_are_a_prefix(term: Term, view: View) -> Iterator[Term]:
    steps, bound = term.args
    never_wraps = term.type.scalable and term.type.lanes * MAX_VSCALE <= steps.type.max_unsigned < 1 << 64
    if never_wraps and any(each.op is STEP_VECTOR for each in view.nodes(steps)):
        for each in view.nodes(bound):
            if each.op is SPLAT or each.value is not None:
                yield lanes_below(each.args[0] if each.args else each.attrs[0], term.type)


def _multiple_of_vscale(term: Term, view: View) -> int | None:
    for each in view.nodes(term):
        if each.op is VSCALE:
            return 1
        if each.op in (mul, shl) and each.args[0].op is VSCALE and (amount := each.args[1].value) is not None:
            return amount if each.op is mul else 1 << min(amount, 64)
    return None


@computed(add, shl, samples=_lengths)
def multiples_of_vscale_gather(term: Term, view: View) -> Iterator[Term]:
    """Addressing modes and length instructions take one multiple of the vector length."""
    if term.op is shl:
        count, amount = term.args[0], term.args[1].value
        if amount is not None and not count.type.lanes and count is resize(vscale(), count.type):
            yield count * from_bits(1 << min(amount, 128), count.type)
        return
    for rest, last in (term.args, term.args[::-1]) if term.type is i64 else ():
        second = _multiple_of_vscale(last, view)
        for inner in (each for each in view.nodes(rest) if each.op is add) if second else ():
            for base, distance in (inner.args, inner.args[::-1]):
                if second and (first := _multiple_of_vscale(distance, view)):
                    yield base + vscale() * from_bits(first + second, i64)
