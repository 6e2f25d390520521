"""A gather or a scatter whose lanes are all on, at constant distances from one address, is a plain access."""

from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, var
from eqsel.terms.access import GATHER, LOAD, SCATTER, STORE, accessed_type, advance
from eqsel.terms.term import CONST, constant_lanes, node
from eqsel.terms.vector import SPLAT

from ..analysis.lanes import take
from ..idioms.idiom import idiom
from ..matching import View
from ..samples import MAPPED, Draws

_MOST_LOADS = 8


def _offsets(access: Term, view: View) -> tuple[Term, list[int]] | None:
    """The address that all lanes share, and each one's distance from it."""
    addresses, mask = view.nodes(access.args[1])[0], access.args[2 + (access.op is SCATTER)]
    if addresses.op is not t.add or mask.value != 1 or mask.type.scalable or accessed_type(access).bits % 8:
        return None
    base, distances = (view.nodes(each)[0] for each in addresses.args)
    is_known = base.op is SPLAT and distances.op is CONST
    return (base.args[0], list(map(t.i64.signed, constant_lanes(distances)))) if is_known else None


def _accesses(draw: Draws) -> Term:
    type_ = draw.one_of((t.i16, t.f32)).with_lanes(4)
    places = draw.one_of(((3, 2, 1, 0), (0, 2, 4, 6), (1, 1, 0, 2), (-2, 0, 1, -1)))
    base = t.splat(t.zext(var("p", t.i8), t.i64) + MAPPED.start + 16, t.i64.with_lanes(4))
    addresses, x = base + t.const([each * type_.bits // 8 for each in places], base.type), var("x", type_)
    on = t.const(1, type_.with_bits(1))
    return draw.one_of((t.gather(t.memory, addresses, on, x), t.scatter(t.memory, addresses, x, on)))


@idiom(GATHER, SCATTER, samples=_accesses)
def lanes_at_known_offsets_are_accessed_plainly(term: Term, view: View) -> Iterator[Term]:
    if (found := _offsets(term, view)) is None:
        return
    (base, offsets), state, type_ = found, term.args[0], accessed_type(term)
    size, align = type_.bits // 8, (min(term.attrs[0], type_.bits // 8),)
    run = range(min(offsets), max(offsets) + 1, size)
    is_dense = run.stop - run.start <= size * len(offsets) and {*run} == {*offsets}
    if is_dense and term.op is GATHER:
        whole = node(LOAD, type_.with_lanes(len(run)), (state, advance(base, run.start)), align)
        yield take(whole, list(map(run.index, offsets)))
    elif is_dense:
        winners = {offset: lane for lane, offset in enumerate(offsets)}
        yield node(
            STORE, t.mem, (state, advance(base, run.start), take(term.args[2], [winners[at] for at in run])), align
        )
    elif term.op is GATHER and len(offsets) <= _MOST_LOADS:
        yield t.concat(*[node(LOAD, type_.element, (state, advance(base, each)), align) for each in offsets])
