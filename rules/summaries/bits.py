"""Code that only moves bits is rebuilt as a shuffle of bytes, a shift for each lane, and a mask.

The summary says where each bit comes from. A new term is traced in the same way, and must give the same answer.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from eqsel import terms as t
from eqsel.terms import Term, Type, from_bits, i8, lshr
from eqsel.terms.term import CONST, UNDEF, constant_lanes, undef
from eqsel.terms.vector import BITCAST

from ..analysis.bit_sources import Tracer, is_copying, only_moves
from ..analysis.lanes import Lane, assemble, bitcast_lanes, moves_lanes
from ..matching import View
from .search import Mechanism, Search, is_fixed_vector

Bit = tuple[Term, int]
Group = dict[int, Bit]
"""The bits of one lane that can move together, by their places in that lane."""
_ONE: Bit = (from_bits(1, t.i1), 0)
_JOINS = (t.or_, t.xor, t.add)
_SHIFTS = (t.shl, t.lshr, t.ashr, t.and_)
_WIDTHS = {8: (8, 16, 32), 16: (16,), 32: (32, 16), 64: (64,)}  # A result of each width is built in lanes of these.
_MOST_LAYERS, _MOST_BITS = 3, 1024
_MOST_STEPS_WITHIN_LANES = 8  # After more steps on widened lanes, it may pay to widen them by a shuffle.


class _Shifts(NamedTuple):
    left: int
    right: int


def _moves_bits(term: Term, view: View) -> bool:
    if not term.args or not term.type.is_int:
        return False
    return moves_lanes(term) or term.op in (BITCAST, *_JOINS) or only_moves(term, 1) or is_copying(term, view, 1)


def absorbs_bits(user: Term, view: View) -> bool:
    """Tells whether a term only moves its operands' bits, or joins them where none overlap."""
    if user.op in _JOINS:
        first, second = (view.facts(arg).zeros for arg in user.args)
        return first | second == user.type.max_unsigned
    return _moves_bits(user, view)


def _is_worth_tracing(root: Term, view: View) -> bool:
    """A few steps must be involved, which move bits both across lanes and within them."""
    steps = [root] if _moves_bits(root, view) else []
    for step in steps:
        steps += [arg for arg in step.args if arg not in steps and absorbs_bits(arg, view)]
    crosses = any(moves_lanes(step) or step.op is BITCAST for step in steps)
    crosses |= len(steps) > _MOST_STEPS_WITHIN_LANES and any(step.op is t.zext for step in steps)
    return len(steps) > 2 and crosses and any(step.op in _SHIFTS for step in steps)


def _traced(term: Term, tracer: Tracer) -> list[Bit | None]:
    bits: list[Bit | None] = []
    for field in tracer(term):
        if field is None or field.source.op is UNDEF:
            bits.append(None)
        else:
            bits.append(_ONE if field.source.op is CONST else (field.source, field.place))
    return bits


def _distance(group: Group) -> int:
    """Returns the right shift, modulo a byte, that brings the group from whole bytes to its place."""
    place, (_, origin) = next(iter(group.items()))
    return (origin - place) % 8


def _bytes(group: Group, distance: int) -> dict[int, Lane] | None:
    """Finds the byte that each slot must hold before a right shift. None means that two bits disagree on one."""
    slots: dict[int, Lane] = {}
    for place, (source, origin) in group.items():
        slot, within = divmod(place + distance, 8)
        if within != origin % 8 or slots.setdefault(slot, (source, origin // 8)) != (source, origin // 8):
            return None
    return slots


def _groups(lane: Sequence[Bit | None], width: int) -> list[Group]:
    """Divides a lane's bits among as few groups as it can. The group that holds the top bit comes first."""
    groups: list[Group] = []
    for place, bit in reversed(list(enumerate(lane))):
        if bit is None or bit is _ONE:
            continue
        for group in groups:
            top, distance = next(iter(group)), _distance(group)
            is_near = (top + distance) // 8 - (place + distance) // 8 < width // 8
            if is_near and _bytes({max(group): group[top], min(group): group[min(group)], place: bit}, distance):
                group[place] = bit
                break
        else:
            groups.append({place: bit})
    return groups


def _without_sign_copies(lane: Sequence[Bit | None]) -> Sequence[Bit | None]:
    length = len(lane)
    while length > 1 and lane[-1] not in (None, _ONE) and lane[length - 2] == lane[-1]:
        length -= 1
    return lane[:length]


def _placings(group: Group, width: int, *, is_signed: bool) -> list[_Shifts]:
    """Lists the shifts that can bring a group into place, with the least first."""
    low, high, distance = min(group), max(group), _distance(group)
    rights = [width - 1 - high] if is_signed else range(width - high)
    return [_Shifts(left, right) for right in rights for left in range((right - distance) % 8, low + right + 1, 8)]


def _plans(options: Sequence[list[_Shifts]], width: int) -> Iterator[list[_Shifts]]:
    """Chooses shifts for every lane: all to the right, or all with the same right shift, or with the top aligned."""
    for field, amount in [("left", 0), *(("right", right) for right in range(width))]:
        allowed = [[shifts for shifts in lane if getattr(shifts, field) == amount] for lane in options]
        if all(allowed):
            yield [lane[0] for lane in allowed]
    yield [max(lane, key=lambda shifts: (shifts.right, -shifts.left)) for lane in options]


class _Layer(NamedTuple):
    """One group of each lane, with a way to move them all."""

    groups: Sequence[Group]
    plan: Sequence[_Shifts]
    signed: Sequence[bool]
    type: Type

    def _kept(self) -> list[int]:
        kept = [sum(1 << place for place in group) for group in self.groups]
        return [bits | -1 << bits.bit_length() if sign else bits for bits, sign in zip(kept, self.signed, strict=True)]

    @property
    def needs_mask(self) -> bool:
        """Tells whether a bit that is not wanted would be left, were the unused bytes zero."""
        for group, (left, right), is_signed in zip(self.groups, self.plan, self.signed, strict=True):
            if group:
                distance, top = right - left, self.type.bits - 1
                loaded = sum(0xFF << 8 * slot for slot in {(place + distance) // 8 for place in group})
                raised = loaded << left & self.type.max_unsigned
                if raised >> right != sum(1 << place for place in group):
                    return True
                if any(self.signed) and not is_signed and right and raised >> top:
                    return True
        return False

    @property
    def steps(self) -> float:
        """Counts the operations. A shift by several amounts counts for more, above all to the right."""
        lefts, rights = ({*amounts} for amounts in zip(*self.plan, strict=True))
        uneven = 0.2 * (len(lefts) > 1) + 0.4 * (len(rights) > 1)
        return any(lefts) + any(rights) + uneven + 0.9 * self.needs_mask

    @property
    def term(self) -> Term:
        needs_mask, lanes = self.needs_mask, list[Lane]()
        spare = (undef(i8) if needs_mask else from_bits(0, i8), 0)
        for group, (left, right) in zip(self.groups, self.plan, strict=True):
            slots = {
                slot: (_as_bytes(source), at) for slot, (source, at) in (_bytes(group, right - left) or {}).items()
            }
            lanes += [slots.get(slot, spare) for slot in range(self.type.bits // 8)]
        value = bitcast_lanes(assemble(lanes, i8.with_lanes(len(lanes))), self.type.bits)
        lefts, rights = (from_bits(amounts, self.type) for amounts in zip(*self.plan, strict=True))
        if lefts.value != 0:
            value = value << lefts
        if rights.value != 0:
            value = value >> rights if any(self.signed) else lshr(value, rights)
        return value & from_bits(self._kept(), self.type) if needs_mask else value


def _as_bytes(source: Term) -> Term:
    return source if source.type is i8 else bitcast_lanes(source, 8)


def _layer(groups: Sequence[Group], signed: Sequence[bool], type_: Type, search: Search) -> Term | None:
    options = {at: _placings(group, type_.bits, is_signed=signed[at]) for at, group in enumerate(groups) if group}
    if not all(options.values()):
        return None
    layers = []
    for plan in _plans(list(options.values()), type_.bits):
        usual, by_lane = Counter(plan).most_common(1)[0][0], dict(zip(options, plan, strict=True))
        layers.append(_Layer(groups, [by_lane.get(at, usual) for at in range(len(groups))], signed, type_))
    ranked = sorted(((layer.steps, at) for at, layer in enumerate(layers)))
    close = [layers[at].term for steps, at in ranked[:2] if steps < ranked[0][0] + 0.5]
    return search.by_cost(close)[0]


def _in_lanes_of(width: int, bits: Sequence[Bit | None], search: Search) -> Term | None:
    type_ = i8.with_bits(width).with_lanes(len(bits) // width)
    whole = [bits[start : start + width] for start in range(0, len(bits), width)]
    lanes = [_without_sign_copies(lane) for lane in whole]
    groups = [_groups(lane, width) for lane in lanes]
    if not 0 < (count := max(map(len, groups))) <= _MOST_LAYERS:
        return None
    parts = []
    for index in range(count):
        signed = [index == 0 and len(lane) < width for lane in lanes]
        part = _layer([lane[index] if index < len(lane) else {} for lane in groups], signed, type_, search)
        if part is None:
            return None
        parts.append(part)
    ones = from_bits([sum(1 << at for at, bit in enumerate(lane) if bit is _ONE) for lane in whole], type_)
    return reduce(t.or_, [*parts, ones] if any(constant_lanes(ones)) else parts)


def _signed_last(width: int, bits: Sequence[Bit | None], type_: Type, search: Search) -> Term | None:
    """Signed fields of one length may be moved as unsigned ones in wider lanes, and then extended together."""
    lanes = [_without_sign_copies(bits[start : start + type_.bits]) for start in range(0, len(bits), type_.bits)]
    copies = type_.bits - len(lanes[0])
    if not copies or any(len(lane) != len(lanes[0]) for lane in lanes):
        return None
    fields = _in_lanes_of(width, [bit for lane in lanes for bit in (*lane, *[None] * copies)], search)
    return None if fields is None else t.bitcast(fields, type_) << copies >> copies


def _rebuilt(term: Term, search: Search) -> Iterator[Term]:
    if not is_fixed_vector(term) or term.type.bits not in _WIDTHS or term.type.size > _MOST_BITS:
        return
    if not _is_worth_tracing(term, search.view):
        return
    tracer = Tracer(search.view, 1, nodes=1, across_lanes=True, deepest=24)
    bits = _traced(term, tracer)
    sources = {bit[0] for bit in bits if bit and bit is not _ONE}
    if term in sources or len(sources) > 4 or any(not source.type.is_int or source.type.bits % 8 for source in sources):
        return
    for width in _WIDTHS[term.type.bits]:
        if len(bits) % width == 0:
            found = _in_lanes_of(width, bits, search)
            if found is None and width > term.type.bits:
                found = _signed_last(width, bits, term.type, search)
            if found is not None and _traced(found, tracer) == bits:
                yield t.bitcast(found, term.type)


REBUILT = Mechanism(_rebuilt, absorbs_bits, checks_itself=True)
