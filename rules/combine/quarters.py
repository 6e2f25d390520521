"""Registers narrowed into one, for a machine that narrows and joins two at a time."""

from collections.abc import Iterator

from eqsel.terms import Term, concat, i8, i32, shuffle, trunc, var
from eqsel.terms.integers import resize
from eqsel.terms.vector import SHUFFLE

from ..analysis.lanes import assemble, lanes_of
from ..language import computed
from ..matching import View
from ..samples import Draws


def _is_truncation(term: Term) -> bool:
    return term.op is trunc


def _quarters(draw: Draws) -> Term:
    return concat(*[trunc(var(name, i32.with_lanes(4)), i8) for name in "abcd"])


@computed(SHUFFLE, samples=_quarters)
def truncate_quarters_in_pairs(term: Term, view: View) -> Iterator[Term]:
    t = term.type
    if len(term.args) == 4 and t.is_int and t.bits > 1 and term is concat(*term.args):
        wide = [each.args[0] for arg in term.args for each in [*filter(_is_truncation, view.nodes(arg))][:1]]
        if (
            len(wide) == 4
            and len({each.type.lanes for each in wide}) == 1
            and min(x.type.bits for x in wide) >= 2 * t.bits
        ):
            halfway = [resize(each, t.with_bits(2 * t.bits)) for each in wide]
            yield concat(*[trunc(concat(*halfway[at : at + 2]), t.element) for at in (0, 2)])


def _with_halves(draw: Draws) -> Term:
    sources = [*(trunc(var(name, i32.with_lanes(4)), i8) for name in "ab"), var("c", i8.with_lanes(8))]
    return shuffle(*sources, mask=[draw.one_of((at, at, 8 + at)) for at in range(8)])


@computed(SHUFFLE, samples=_with_halves)
def halves_are_joined_before_a_blend(term: Term, _: View) -> Iterator[Term]:
    halves = [arg for arg in term.args if 2 * arg.type.lanes == term.type.lanes]
    if len(term.args) == 3 and len(halves) == 2 and term.type.bits > 1:
        whole, lanes = concat(*halves), lanes_of(term)
        yield assemble(
            [(whole, halves.index(x) * x.type.lanes + at) if x in halves else (x, at) for x, at in lanes], term.type
        )
