"""Where each lane of a fixed vector comes from, and the simplest term that puts given lanes together."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from eqsel.terms.term import CONST, UNDEF, Term, constant_lanes, from_bits, node, undef, walk
from eqsel.terms.types import Type, integer
from eqsel.terms.vector import (
    EXTRACT_ELEMENT,
    INSERT_ELEMENT,
    SHUFFLE,
    SPLAT,
    UNDEF_LANE,
    ZERO_LANE,
    bitcast,
    extract_element,
    splat,
)

from . import pieces

Lane = tuple[Term, int]  # a source and a place in it; a constant or open lane has a scalar source


def moves_lanes(term: Term) -> bool:
    """Whether each lane is a lane of an operand, whichever values they hold."""
    if term.op in (EXTRACT_ELEMENT, INSERT_ELEMENT):
        return term.args[-1].value is not None and not term.args[0].type.scalable
    return term.op is SHUFFLE or (term.op is SPLAT and not term.type.scalable)


def own_lanes(term: Term) -> list[Lane]:
    if term.op is CONST:
        return [(from_bits(bits, term.type.element), 0) for bits in constant_lanes(term)]
    if term.op is UNDEF:
        return [(undef(term.type.element), 0)] * term.type.count
    return [(term, place) for place in range(term.type.count)]


def _moved(term: Term, operands: Sequence[list[Lane]]) -> list[Lane]:
    zero: Lane = from_bits(0, term.type.element), 0
    if term.op is SPLAT:
        return operands[0] * term.type.lanes
    if term.op is SHUFFLE:
        lanes = [lane for operand in operands for lane in operand]
        lanes += [zero, (undef(term.type.element), 0)]  # so that ZERO_LANE and UNDEF_LANE index from the end
        return [lanes[index] for index in term.attrs[0]]
    index = term.args[-1].attrs[0]
    if term.op is EXTRACT_ELEMENT:
        return operands[0][index : index + 1] or [zero]
    return [operands[1][0] if place == index else lane for place, lane in enumerate(operands[0])]


class _Opaque:
    def __init__(self, is_open: Callable[[Term], bool]) -> None:
        self._is_open = is_open

    def __contains__(self, term: object) -> bool:
        return not (isinstance(term, Term) and moves_lanes(term) and self._is_open(term))


def lanes_of(root: Term, through: Callable[[Term], bool] = lambda _: False) -> list[Lane]:
    """Looks into the root, and into such lane moves under it as `through` allows."""
    found: dict[Term, list[Lane]] = {}
    for term in walk([root], _Opaque(lambda term: term is root or through(term))):
        found[term] = _moved(term, [found.get(arg) or own_lanes(arg) for arg in term.args])
    return found.get(root) or own_lanes(root)


def assemble(lanes: Sequence[Lane], type_: Type) -> Term:
    """Sources go in the order of their first use, and all the constants that are not zero make one more."""
    sources = list(dict.fromkeys(source for source, _ in lanes if source.op not in (CONST, UNDEF)))
    constant = from_bits([source.value or 0 for source, _ in lanes], type_)
    if not sources:
        return undef(type_) if all(source.op is UNDEF for source, _ in lanes) else constant
    first = sources[0]
    if not type_.lanes:
        return extract_element(*lanes[0]) if first.type.lanes else first
    if all(lane == (first, place) or lane[0].op is UNDEF for place, lane in enumerate(lanes)) and first.type is type_:
        return first
    if not first.type.lanes and all(source is first or source.op is UNDEF for source, _ in lanes):
        return splat(first, type_)
    sources += [constant] * (constant.value != 0)
    starts = dict(zip(sources, accumulate((each.type.count for each in sources), initial=0), strict=False))

    def index(place: int, source: Term, at: int) -> int:
        if source.op is CONST:
            return starts[constant] + place if source.value else ZERO_LANE
        return UNDEF_LANE if source.op is UNDEF else starts[source] + at

    return node(SHUFFLE, type_, tuple(sources), (tuple(index(place, *lane) for place, lane in enumerate(lanes)),))


def contiguous(lanes: int) -> tuple[Sequence[int], Sequence[int]]:
    """The largest power of two below a number of lanes, and the rest."""
    cut = pieces.middle(lanes)
    return range(cut), range(cut, lanes)


def take(vector: Term, places: Sequence[int]) -> Term:
    """Some lanes of a vector, as a vector."""
    if vector.type.scalable:
        return pieces.pick(vector, places)
    lanes = own_lanes(vector)
    return assemble([lanes[place] for place in places], vector.type.with_lanes(len(places)))


def scalars_of(term: Term) -> list[Term]:
    return [assemble([lane], term.type.element) for lane in own_lanes(term)] if term.type.lanes else [term]


def join(parts: Sequence[Term], places: Sequence[Sequence[int]] = ()) -> Term:
    """The inverse of `take` for each part, or the parts laid end to end."""
    if parts[0].type.scalable:
        return pieces.put_together(parts, places)
    lanes = [lane for part in parts for lane in own_lanes(part)]
    order = dict(zip([place for each in places for place in each] or range(len(lanes)), lanes, strict=True))
    return assemble([order[place] for place in range(len(lanes))], parts[0].type.with_lanes(len(lanes)))


def viewed(x: Term, bits: int) -> Term:
    """The same bits in lanes of another width."""
    type_ = integer(bits).with_lanes(x.type.size // bits, x.type.scalable)
    if x.op is not CONST or (x.type.scalable and bits < x.type.bits):
        return bitcast(x, type_)
    whole = sum(lane << place * x.type.bits for place, lane in enumerate(constant_lanes(x)))
    return from_bits([whole >> place * bits for place in range(type_.lanes)], type_)
