"""Trees that combine the lanes of one vector, whether they are built of shuffles or of extracted lanes."""

from collections.abc import Iterator

from eqsel import terms as t
from eqsel.terms import Term, i8, i16, var
from eqsel.terms.op import LaneOp
from eqsel.terms.term import Op, node
from eqsel.terms.vector import EXTRACT_ELEMENT, REORDERABLE

from ..analysis.lanes import Lane, assemble, lanes_of, moves_lanes, take
from ..language import computed
from ..matching import View
from ..samples import Draws
from .across_lanes import PAIRED, on_extracted_lanes

_IDEMPOTENT = (t.and_, t.or_, t.smin, t.smax, t.umin, t.umax)
_MOST_STEPS = 256


def _leaves(root: Lane, by: Op, view: View) -> list[Lane] | None:
    """Going down through one operation and through moves. None if there are too many."""
    leaves, pending = list[Lane](), [root]
    for _ in range(_MOST_STEPS):
        if not pending:
            return leaves
        source, place = lane = pending.pop()
        spellings = view.nodes(source)
        if moves_lanes(spellings[0]):
            pending.append(lanes_of(spellings[0])[place])
        elif (combined := next((each for each in spellings if each.op is by), None)) is not None:
            pending += [(arg, place) for arg in combined.args]
        elif leaves and leaves[0][0] is not source:
            break
        else:
            leaves.append(lane)
    return None


def _trees(draw: Draws) -> Term:
    by, x = draw.one_of(REORDERABLE), var("x", i8.with_lanes(8))
    lanes = [t.extract_element(x, at) for at in draw.one_of(((0, 1, 2, 3), (5, 4, 7, 6), (0, 1, 1, 0), (1, 2, 3, 4)))]
    for distance in draw.one_of(((4, 2, 1), (1, 2), (2, 1), (2, 2, 1))):
        x = by(x, t.shuffle(x, mask=[at ^ distance for at in range(8)]))
    return draw.one_of((t.extract_element(x, draw.one_of((0, 5))), by(by(*lanes[:2]), by(*lanes[2:]))))


@computed(EXTRACT_ELEMENT, *REORDERABLE, samples=_trees)
def tree_of_lanes_is_a_reduction(term: Term, view: View) -> Iterator[Term]:
    if term.type.lanes or not term.type.is_int:
        return
    by: Op | None
    if term.op is EXTRACT_ELEMENT:
        starts = lanes_of(term) if moves_lanes(term) else []
        by = next((each.op for whole, _ in starts for each in view.nodes(whole) if each.op in REORDERABLE), None)
    else:
        is_of_lanes = any(view.nodes(arg)[0].op in (EXTRACT_ELEMENT, term.op) for arg in term.args)
        by, starts = term.op if is_of_lanes else None, [(arg, 0) for arg in term.args]
    found = [_leaves(each, by, view) for each in starts] if by else [None]
    leaves = [lane for each in found for lane in each or ()]
    if not isinstance(by, LaneOp) or None in found or len({source for source, _ in leaves}) > 1:
        return
    source, places = leaves[0][0], sorted({place for _, place in leaves})
    is_each_once = by in _IDEMPOTENT or len(places) == len(leaves)
    if is_each_once and len(places) > 1 and len(places).bit_count() == 1 and places[-1] - places[0] < len(places):
        yield t.reduce(take(source, places), by=by)


def _pairs_of_pairs(draw: Draws) -> Term:
    outer, inner, x = draw.one_of((t.add, t.sub)), draw.one_of((t.sub, t.mul)), var("x", i16.with_lanes(4))
    lanes = [t.extract_element(x, at) for at in draw.one_of(((0, 1, 2, 3), (2, 0, 3, 1), (1, 1, 0, 2)))]
    return outer(inner(*lanes[:2]), inner(*lanes[2:]))


@computed(*PAIRED, samples=_pairs_of_pairs)
def two_pairs_of_lanes_are_combined_at_once(term: Term, view: View) -> Iterator[Term]:
    """The first of each pair stays where it is."""
    left, right = (None if term.type.lanes else on_extracted_lanes(arg, view) for arg in term.args)
    if not left or not right or left[0] is not right[0]:
        return
    ((source, first), (_, second)), partners = (left[1][0], right[1][0]), (left[1][1], right[1][1])
    if first != second and {each for each, _ in (*left[1], *right[1])} == {source}:
        moved = [partners[abs(at - second) < abs(at - first)] for at in range(source.type.lanes)]
        both = node(left[0], source.type, (source, assemble(moved, source.type)))
        yield term.with_args(t.extract_element(both, at) for at in (first, second))
