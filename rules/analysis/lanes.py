"""Where each lane of a fixed vector comes from, and the simplest term that puts given lanes together."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import accumulate, chain

from eqsel.terms.term import CONST, UNDEF, Term, constant_lanes, from_bits, node, undef, walk_while
from eqsel.terms.types import Type, integer, power_of_two_above
from eqsel.terms.vector import (
    EXTRACT_ELEMENT,
    INSERT_ELEMENT,
    PERMUTE,
    SHUFFLE,
    SPLAT,
    UNDEF_LANE,
    ZERO_LANE,
    bitcast,
    extract_element,
    shuffle,
    splat,
)

from . import scalable

Lane = tuple[Term, int]  # This is a source and a place in it. A constant or open lane has a scalar source.


def moves_lanes(term: Term) -> bool:
    """Tells whether each lane is a lane of an operand, whichever values they hold."""
    if term.op in (EXTRACT_ELEMENT, INSERT_ELEMENT):
        return term.args[-1].value is not None and not term.args[0].type.scalable
    return term.op is SHUFFLE or (term.op is SPLAT and not term.type.scalable)


def moved_operands(term: Term) -> int:
    """Returns how many of a lane move's operands hold lanes; the rest are indices."""
    return len(term.args) - 1 if term.op in (EXTRACT_ELEMENT, INSERT_ELEMENT, PERMUTE) else len(term.args)


@lru_cache(maxsize=1024)
def own_lanes(term: Term) -> tuple[Lane, ...]:
    """Returns a term's lanes without looking into it."""
    if term.op is CONST:
        return tuple([(from_bits(bits, term.type.element), 0) for bits in constant_lanes(term)])
    if term.op is UNDEF:
        return ((undef(term.type.element), 0),) * term.type.count
    return tuple([(term, place) for place in range(term.type.count)])


def _moved(term: Term, operands: Sequence[Sequence[Lane]]) -> list[Lane]:
    if term.op is SPLAT:
        return [*operands[0]] * term.type.lanes
    if term.op is SHUFFLE:
        lanes = [*chain.from_iterable(operands), *_fillers(term.type.element)]
        return [lanes[index] for index in term.attrs[0]]
    index = term.args[-1].attrs[0]
    if term.op is EXTRACT_ELEMENT:
        return [*operands[0][index : index + 1]] or [_fillers(term.type)[0]]
    return [operands[1][0] if place == index else lane for place, lane in enumerate(operands[0])]


@cache
def _fillers(element: Type) -> tuple[Lane, Lane]:
    """Returns a zero lane and an open lane, so ordered that ZERO_LANE and UNDEF_LANE index them from the end."""
    return (from_bits(0, element), 0), (undef(element), 0)


def lanes_of(root: Term, through: Callable[[Term], bool] = lambda _: False) -> list[Lane]:
    """Returns the source of each lane. It looks through the root, and through the moves that `through` accepts."""
    if not moves_lanes(root):
        return [*own_lanes(root)]
    if not any(moves_lanes(arg) and through(arg) for arg in root.args):
        return _moved(root, list(map(own_lanes, root.args)))
    traced: dict[Term, list[Lane]] = {}
    for term in walk_while(root, lambda term: moves_lanes(term) and (term is root or through(term))):
        traced[term] = _moved(term, [traced.get(arg) or own_lanes(arg) for arg in term.args])
    return traced[root]


def assemble(lanes: Sequence[Lane], type_: Type) -> Term:
    """Returns the simplest term that has the given lanes.

    A shuffle takes its sources in the order of their first use. The constants that are not zero make one last source.
    """
    distinct = dict.fromkeys([source for source, _ in lanes])
    sources = [source for source in distinct if source.op is not CONST and source.op is not UNDEF]
    values = [0]
    if len(sources) < len(distinct):
        values = [source.attrs[at % len(source.attrs)] if source.op is CONST else 0 for source, at in lanes]
    if not sources:
        return undef(type_) if all(source.op is UNDEF for source in distinct) else from_bits(values, type_)
    first = sources[0]
    if not type_.lanes:
        return extract_element(*lanes[0]) if first.type.lanes else first
    if len(sources) == 1 and not any(source.op is CONST for source in distinct):
        if first.type is type_ and all(at == place or source is not first for place, (source, at) in enumerate(lanes)):
            return first
        if not first.type.lanes:
            return splat(first, type_)
    if any(values):
        sources.append(from_bits(values, type_))
    starts = dict(zip(sources, accumulate([source.type.count for source in sources], initial=0), strict=False))
    if len(values) == 1 and distinct.keys() == starts.keys():
        return node(SHUFFLE, type_, tuple(sources), (tuple([starts[source] + at for source, at in lanes]),))

    def index(place: int, source: Term, at: int) -> int:
        if source.op is CONST:
            return starts[sources[-1]] + place if values[place] else ZERO_LANE
        return UNDEF_LANE if source.op is UNDEF else starts[source] + at

    return node(SHUFFLE, type_, tuple(sources), (tuple([index(place, *lane) for place, lane in enumerate(lanes)]),))


def contiguous(lanes: int) -> tuple[Sequence[int], Sequence[int]]:
    """Cuts a number of lanes into a low run, whose length is a power of two, and a high run that is no longer."""
    cut = scalable.middle(lanes)
    return range(cut), range(cut, lanes)


def take(vector: Term, places: Sequence[int]) -> Term:
    """Returns some lanes of a vector, as a vector."""
    if vector.type.scalable:
        return scalable.pick(vector, places)
    lanes = own_lanes(vector)
    return assemble([lanes[place] for place in places], vector.type.with_lanes(len(places)))


def scalars_of(term: Term) -> list[Term]:
    return [assemble([lane], term.type.element) for lane in own_lanes(term)] if term.type.lanes else [term]


def join(parts: Sequence[Term], places: Sequence[Sequence[int]] = ()) -> Term:
    """Undoes `take`: each part goes to its `places`. Without places, the parts are laid end to end."""
    if parts[0].type.scalable:
        return scalable.put_together(parts, places)
    lanes = [lane for part in parts for lane in own_lanes(part)]
    order = dict(zip([place for part in places for place in part] or range(len(lanes)), lanes, strict=True))
    return assemble([order[place] for place in range(len(lanes))], parts[0].type.with_lanes(len(lanes)))


def bitcast_lanes(x: Term, bits: int) -> Term:
    """Returns the same bits in lanes of another width."""
    type_ = integer(bits).with_lanes(x.type.size // bits, x.type.scalable)
    if x.op is not CONST or (x.type.scalable and bits < x.type.bits):
        return bitcast(x, type_)
    whole = sum(lane << place * x.type.bits for place, lane in enumerate(constant_lanes(x)))
    return from_bits([whole >> place * bits for place in range(type_.lanes)], type_)


def padded(mask: Term) -> Term:
    """Returns the mask with off lanes added, up to the width of an integer."""
    lanes = mask.type.lanes
    full = max(power_of_two_above(lanes), 8)
    return shuffle(mask, mask=[lane if lane < lanes else ZERO_LANE for lane in range(full)]) if lanes < full else mask


def mask_bits(mask: Term) -> Term:
    """Returns the integer that has a bit for each lane of a mask."""
    whole = padded(mask)
    return bitcast(whole, integer(whole.type.lanes))
