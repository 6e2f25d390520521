"""Transposes and interleavings of several registers, as stages that each mix two. The results share the stages.

Such a shuffle only reorders the bits of a lane's index, some of which name its register. A stage trades one of those
for a bit within the register, so the search is over the orders of the bits, and not over lanes.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from eqsel.terms import Term, Type, from_bits, shuffle, var
from eqsel.terms.access import LOAD
from eqsel.terms.term import CONST
from eqsel.terms.vector import SHUFFLE

from ..analysis.lanes import Lane, lanes_of

# An order has an entry for each bit of a lane's place in its register, lowest first. The entry is the number of the
# bit of the lane's original index that is now there.
Order = tuple[int, ...]
Price = Callable[[Term], float]
_BLOCK = 128  # Lanes zip and unzip within this many bits.


def _spread(place: int, order: Order) -> int:
    """Returns the bits of the original index that a place in a register stands for."""
    return sum((place >> at & 1) << bit for at, bit in enumerate(order))


def _gathered(index: int, order: Order) -> int:
    """Returns the place in its register of the lane with an original index."""
    return sum((index >> bit & 1) << at for at, bit in enumerate(order))


def _width(type_: Type) -> int:
    """Returns the number of bits in the place of a lane."""
    return type_.lanes.bit_length() - 1


def _wanted(lanes: Sequence[Lane]) -> tuple[Order, dict[int, Term]] | None:
    """Finds the order of a result's bits, and each source by its first lane's index. Constants may be sources."""
    (first, start), order = lanes[0], list[int]()
    inside = _width(first.type)
    for source, at in (lanes[1 << bit] for bit in range(len(lanes).bit_length() - 1)):
        order.append((at ^ start).bit_length() - 1 if source is first else max([inside - 1, *order]) + 1)
    if min(order, default=-1) < 0 or len({*order}) < len(order) or any(start >> bit & 1 for bit in order):
        return None
    sources: dict[int, Term] = {}
    for place, (source, at) in enumerate(lanes):
        register, lane = divmod(start | _spread(place, tuple(order)), first.type.lanes)
        whole = from_bits(source.attrs, first.type) if source.op is CONST else source
        is_right = source.op is CONST or (at == lane and source.type is first.type)
        if not is_right or sources.setdefault(register << inside, whole) is not whole:
            return None
    return tuple(order), sources


def _stages(order: Order, bit: int, block: int, most: int) -> Iterator[Order]:
    """Yields the orders in which one concatenation, transpose, zip or unzip can bring a bit in."""
    top = min(block, len(order))
    if len(order) < most:
        yield from ((*order[:at], bit, *order[at:]) for at in range(len(order) + 1))
    for at in range(len(order)):
        yield (*order[:at], bit, *order[at + 1 :])
        if at < top:
            for end in {top, len(order)}:
                yield (*order[:at], bit, *order[at : end - 1], *order[end:])
                yield (*order[:at], *order[at + 1 : end], bit, *order[end:])


def _moved(sources: Sequence[Term], before: Order, after: Order, index: int) -> Term:
    """Builds one stage, for the register that holds the lane of this index.

    Of two sources, the second holds the lanes in whose index the incoming bit is set.
    """
    order = (*before, *(bit for bit in after if bit not in before))
    mask = [_gathered(index, order)]
    for bit in after:
        moved = 1 << order.index(bit)
        mask += [source | moved for source in mask]
    return shuffle(*sources, mask=mask)


@lru_cache(maxsize=4096)
def _stage_cost(type_: Type, after: Order, price: Price) -> float:
    """Prices a stage for each lane. The sources' bits are numbered in order, and the one that comes in is next."""
    before = tuple(range(_width(type_)))
    moved = _moved([var(name, type_) for name in "ab"], before, after, ~_spread(-1, after))
    return price(moved) / (1 << max(len(before), len(after)))


@lru_cache(maxsize=1024)
def _route(type_: Type, wanted: Order, price: Price, *, is_loaded: bool) -> tuple[Order, ...]:
    """Finds the cheapest orders to pass through. Fewer and longer registers take fewer instructions."""
    inside, block = _width(type_), (_BLOCK // type_.bits).bit_length() - 1
    start, most = tuple(range(inside)), max(inside, len(wanted))

    def cost(before: Order, after: Order) -> float:
        if is_loaded and after[:-1] == before == start and type_.size >= _BLOCK:
            return 0  # A load can go to the high half of a register.
        places = tuple([before.index(bit) if bit in before else len(before) for bit in after])
        return _stage_cost(type_.with_lanes(1 << len(before)), places, price)

    def last_step(order: Order) -> float:
        """Guesses the cost of the final shuffle, as there are too many to price. Larger units are cheaper to move."""
        settled = next((at for at, (a, b) in enumerate(zip(order, wanted, strict=False)) if a != b), None)
        crosses = {*order[:block]} != {*wanted[:block]} and len(order) > block
        return 0 if settled is None else (2 if crosses and type_.bits << settled < 32 else 1) / (1 << len(order))

    incoming = [bit for bit in wanted if bit >= inside]
    best: dict[Order, tuple[float, tuple[Order, ...]]] = {start: (0, (start,))}
    for _ in incoming:
        ways = [
            (so_far + cost(order, after), (*route, after))
            for order, (so_far, route) in best.items()
            for bit in incoming
            if bit not in order
            for after in _stages(order, bit, block, most)
            if {*order} & {*wanted} <= {*after}
        ]
        best = {route[-1]: (so_far, route) for so_far, route in sorted(ways, reverse=True)}
    return min((so_far + last_step(order), route) for order, (so_far, route) in best.items())[1]


def in_stages(term: Term, price: Price) -> Term | None:
    """Returns a shuffle of three or more registers as stages, if it only reorders the bits of the index."""
    if term.op is not SHUFFLE or len(term.args) < 3 or not 8 <= term.type.bits <= 64 or term.type.lanes.bit_count() > 1:
        return None
    lanes = lanes_of(term)
    first, start = lanes[0]
    if first.type.lanes < 2 or first.type.lanes.bit_count() > 1 or (goal := _wanted(lanes)) is None:
        return None
    wanted, sources = goal
    if len(sources) > 16:
        return None
    route = _route(first.type, wanted, price, is_loaded=first.op is LOAD)

    def value(stage: int, index: int) -> Term:
        """Returns the register that holds the lane of this index."""
        if not stage:
            return sources[index & -first.type.lanes]
        before, after = route[stage - 1 : stage + 1]
        (bit,), index = {*after} - {*before}, index & ~_spread(-1, after)
        return _moved([value(stage - 1, index | side << bit) for side in (0, 1)], before, after, index)

    last = value(len(route) - 1, start)
    return last if route[-1] == wanted else _moved([last], route[-1], wanted, start)
