"""Splits a vector operation in two. Which lanes go in which half is a choice, the layout."""

from collections.abc import Callable, Sequence
from functools import partial

from eqsel.terms.op import LaneOp
from eqsel.terms.term import Term, node, walk
from eqsel.terms.vector import BITCAST, REDUCE, REORDERABLE, SHUFFLE, permute

from ..analysis.lanes import bitcast_lanes, contiguous, join, take
from .machine import Machine

__all__ = ["Layout", "contiguous", "layouts", "split"]

Layout = Callable[[int], tuple[Sequence[int], Sequence[int]]]  # It deals a number of lanes into two halves.


def _alternating(runs: int, most: int, lanes: int) -> tuple[Sequence[int], Sequence[int]]:
    """Deals `runs` runs of lanes to the halves in turn. More than `most` lanes span registers, and split there."""
    if lanes > most or lanes % runs:
        return contiguous(lanes)
    low, high = ([lane for lane in range(lanes) if lane * runs // lanes % 2 == half] for half in (0, 1))
    return low, high


def _even_and_odd(most: int, lanes: int) -> tuple[Sequence[int], Sequence[int]]:
    """Suits instructions that widen from, and narrow to, the bottom or the top of each wider lane."""
    return contiguous(lanes) if lanes > most or lanes % 2 else (range(0, lanes, 2), range(1, lanes, 2))


def split(term: Term, layout: Layout = contiguous) -> Term:
    """Does a lane-wise operation on each half of its lanes, and joins the results."""
    halves = layout(term.type.lanes)
    parts = [
        node(term.op, term.type.with_lanes(len(half), term.type.scalable), tuple(take(arg, half) for arg in term.args))
        for half in halves
    ]
    return join(parts, halves)


def split_regrouping(term: Term, layout: Layout) -> Term | None:
    """Returns a bitcast between fixed vectors, split as the vector with the wider lanes would be."""
    if term.op is not BITCAST or term.type.scalable:
        return None
    source, to = term.args[0].type, term.type
    fewest = min(source.lanes, to.lanes)
    if fewest < 2 or min(source.bits, to.bits) < 8 or source.lanes % fewest or to.lanes % fewest:
        return None

    def spread(places: Sequence[int], lanes: int) -> list[int]:
        return [place * lanes // fewest + part for place in places for part in range(lanes // fewest)]

    halves = layout(fewest)
    parts = [bitcast_lanes(take(term.args[0], spread(half, source.lanes)), to.bits) for half in halves]
    return join(parts, [spread(half, to.lanes) for half in halves])


def split_indices(term: Term, layout: Layout) -> Term:
    (table, indices), halves = term.args, layout(term.type.lanes)
    return join([permute(table, take(indices, half)) for half in halves], halves)


def is_reordering(term: Term) -> bool:
    """Tells whether a term reduces a fixed vector's lanes in any order, so that every layout suits it."""
    if term.op is not REDUCE or term.attrs[0] not in REORDERABLE or len(term.args) > 1:
        return False
    vector = term.args[0].type
    return not vector.scalable and vector.lanes > 1 and vector.lanes.bit_count() == 1 and term.type.bits > 1


def _is_interleaving(term: Term) -> bool:
    """Tells whether a term makes wide lanes from the lanes of several vectors."""
    return (
        term.op is BITCAST
        and term.args[0].op is SHUFFLE
        and term.type.bits > term.args[0].type.bits >= 8
        and term.args[0].args[0].type.lanes > 0
    )


def layouts_of_a_shuffle(term: Term, machine: Machine) -> list[Layout]:
    """Lists the layouts worth trying for a shuffle. Two registers are cheapest to interleave block by block."""
    source = term.args[0].type
    blocks = source.size // machine.block_bits if machine.block_bits and machine.holds(source) else 1
    is_doubled = blocks > 1 and term.type.lanes == 2 * source.lanes and not machine.holds(term.type)
    return [contiguous, partial(_alternating, 2 * blocks, term.type.lanes)] if is_doubled else [contiguous]


def layouts(roots: Sequence[Term], machine: Machine) -> list[Layout]:
    """Lists the layouts worth trying. Only where lanes are widened and narrowed again can one beat the plain one."""
    casts = [
        term for term in walk(roots) if term.type.lanes and isinstance(term.op, LaneOp) and term.op.signature.converts
    ]
    widened = [cast.args[0].type for cast in casts if cast.args[0].type.bits > 1 and not machine.holds(cast.type)]
    widened += [
        term.args[0].args[0].type for term in walk(roots) if _is_interleaving(term) and not machine.holds(term.type)
    ]
    narrowed = [cast for cast in casts if cast.type.bits > 1 and not machine.holds(cast.args[0].type)]
    narrowed += [term for term in walk(roots) if is_reordering(term) and not machine.holds(term.args[0].type)]
    if widened and narrowed and all(type_.scalable for type_ in widened) and not machine.block_bits:
        most = max((type_.lanes for type_ in widened if machine.holds(type_)), default=0)
        return [contiguous, partial(_even_and_odd, most)] if all(cast.type.scalable for cast in casts) else [contiguous]
    if not (machine.block_bits and widened and narrowed):
        return [contiguous]
    narrowest = min(widened, key=lambda type_: type_.bits)
    most = max(
        lanes
        for lanes in (1 << power for power in range(9))
        if lanes == 1 or machine.holds(narrowest.with_lanes(lanes))
    )
    blocks = most * narrowest.bits // machine.block_bits
    by_blocks = [partial(_alternating, 2 * blocks, most)] if blocks > 1 else []
    return [contiguous, *by_blocks, partial(_even_and_odd, most)]
