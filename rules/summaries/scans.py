"""Scans and butterfly networks are factored into stages over whole registers, with the shortest distances first.

After each stage, every aligned group of lanes holds the parts of the rows that lie within that group.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eqsel import terms as t
from eqsel.terms import Term, shuffle
from eqsel.terms.op import LaneOp
from eqsel.terms.vector import REORDERABLE, ZERO_LANE

from ..analysis.lanes import assemble, moves_lanes
from ..matching import View
from .lane_order import signed_sums
from .matrices import Matrices, identity_of, is_step
from .search import Mechanism, Search, is_fixed_vector, moved_from

Part = tuple[tuple[int, int], ...]
"""Some lanes of the source in rising order, each with a sign."""
_OPERATIONS = tuple(op for op in REORDERABLE if op is not t.mul)
_WORD = 64  # A shift moves lanes within this many bits, and leaves the port that shuffles free.


class _Pick(NamedTuple):
    slot: int
    sign: int


Stage = list[tuple[_Pick, _Pick | None]]
"""For each lane, the one or two lanes of the stage before that it combines."""


def _within(row: Part, group: range) -> Part:
    return tuple(pair for pair in row if pair[0] in group)


def _positive(part: Part) -> Part:
    return tuple((place, sign * part[0][1]) for place, sign in part)


def _held(rows: Sequence[Part], size: int) -> dict[int, Part] | None:
    """Gives a slot to each part that is needed. None means that a group has more parts than lanes."""
    slots: dict[int, Part] = {}
    for start in range(0, len(rows), size):
        group = range(start, start + size)
        parts = [_positive(_within(row, group)) for row in rows]
        needed = [part for part in dict.fromkeys((*parts[start : start + size], *parts)) if part]
        if len(needed) > size:
            return None
        ends = [[part[end][0] for part in needed] for end in (-1, 0)]
        wanted = next((places for places in ends if len({*places}) == len(needed)), None)
        for index, part in enumerate(needed):
            preferred = [wanted[index]] if wanted else [at for at in group if parts[at] == part]
            slots[next(at for at in (*preferred, *group) if at not in slots)] = part
    return slots


def _stage(before: dict[int, Part], after: dict[int, Part], size: int, count: int) -> Stage:
    slots, stage = {part: slot for slot, part in before.items()}, Stage()
    for at in range(count):
        starts = [(at ^ flip) // (size // 2) * (size // 2) for flip in (0, size // 2)]
        halves = [_within(after.get(at, ()), range(start, start + size // 2)) for start in starts]
        picks = [_Pick(slots[_positive(half)], half[0][1]) for half in halves if half] or [_Pick(at, 1)]
        stage.append((picks[0], picks[1] if len(picks) > 1 else None))
    return stage


def _applied(stage: Stage, value: Term, by: LaneOp) -> Term:
    identity, type_ = identity_of(by, value.type), value.type
    firsts = assemble([(value, first.slot) for first, _ in stage], type_)
    signs = [[first.sign for first, _ in stage], [second.sign if second else 0 for _, second in stage]]
    if not any(second for _, second in stage):
        return next(signed_sums([firsts], signs[:1]))
    # Every operation whose identity is not zero gives the same lane when a lane is combined with itself.
    mask = [second.slot if second else first.slot if identity else ZERO_LANE for first, second in stage]
    seconds = shuffle(value, mask=mask)
    return next(signed_sums([firsts, seconds], signs)) if by is t.add else by(firsts, seconds)


def _by_shifts(source: Term, by: LaneOp, wanted: dict[int, Part], size: int) -> Term | None:
    """Scans each word by doubling distances, if that gives the parts that are wanted."""
    count = source.type.lanes
    for step in (sign << power for sign in (1, -1) for power in range(size.bit_length() - 1)):
        scanned = {at: range(at, at // size * size + (-1 if step > 0 else size), -step) for at in wanted}
        if all(part == tuple((place, 1) for place in sorted(scanned[at])) for at, part in wanted.items()):
            while abs(step) < size:
                mask = [at - step if (at - step) // size == at // size else ZERO_LANE for at in range(count)]
                source, step = by(source, shuffle(source, mask=mask)), 2 * step
            return source
    return None


def _factored(rows: Sequence[Part], source: Term, by: LaneOp, *, shifts: bool) -> Term | None:
    count, value = len(rows), source
    before: dict[int, Part] = {at: ((at, 1),) for at in range(count)}
    for size in (1 << power for power in range(1, count.bit_length())):
        if (after := dict(enumerate(rows)) if size == count else _held(rows, size)) is None:
            return None
        value, before = _applied(_stage(before, after, size, count), value, by), after
        is_word = shifts and size * source.type.bits == _WORD and not identity_of(by, source.type)
        if is_word and (shifted := _by_shifts(source, by, after, size)) is not None:
            value = shifted
    return value


def _operation(term: Term) -> LaneOp | None:
    ops = [t.add if source.op is t.sub else source.op for source, _ in moved_from(term)]
    return next((op for op in _OPERATIONS if op in ops), None)


def _absorbs(user: Term, _: View) -> bool:
    return moves_lanes(user) and bool(user.type.lanes)


def _in_stages(term: Term, search: Search) -> Iterator[Term]:
    count = term.type.lanes
    if not is_fixed_vector(term) or not term.type.is_int or term.type.bits < 8 or count.bit_count() > 1 or count < 4:
        return
    if search.is_new(term) or (by := _operation(term)) is None or not _has_two_stages(term, by, search.view):
        return
    rows = Matrices(by, term.type.element, search.view).rows(term)
    leaves = [leaf for row in rows for leaf in row]
    if not all(rows) or not all(leaves) or any(abs(weight) != 1 for row in rows for weight in row.values()):
        return
    sources = {(leaf.source, leaf.extension) for leaf in leaves if leaf}
    (source, extension), *others = sources
    if others or source.type.lanes != count:
        return
    source = extension(source, term.type) if isinstance(extension, LaneOp) else source
    parts = [tuple(sorted((leaf.place, sign) for leaf, sign in row.items() if leaf)) for row in rows]
    for shifts in (True, False):
        if (found := _factored(parts, source, by, shifts=shifts)) is not None:
            yield found


def _has_two_stages(term: Term, by: LaneOp, view: View) -> bool:
    """Tells whether the operation is applied to moved lanes that are themselves its results."""
    steps = [term]
    for step in steps:
        steps += [arg for arg in step.args if arg not in steps and (moves_lanes(arg) or is_step(arg, by, view))]
    moved = [arg for step in steps[1:] if moves_lanes(step) for arg in step.args]
    return any(is_step(arg, by, view) for arg in moved)


IN_STAGES = Mechanism(_in_stages, _absorbs)
