"""Gives each reduction a vector accumulator. Its shape is free, so long as its lanes combine to the same value."""

from collections.abc import Mapping, Sequence
from functools import reduce as fold_left
from typing import NamedTuple

from eqsel import terms as t
from eqsel.terms import Term, Type, from_bits, i32, i64, reduce, shuffle, splat, var
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp

from ..matching import PlainView
from .loop import Carried, comparison, replaced
from .packing import Packer
from .reductions import LastChoice, Reduction, identity
from .sums import as_sum, low_bits, scaled, weighted

Claim = tuple[Term, Sequence[Term]]  # A packed term comes with the scalars that its lanes must be checked to equal.
_FEWEST_BODIES = 120  # A narrow accumulator must last this long between two emptyings.
_FEWEST_NESTED = 8  # A sum that is packed inside a product needs this many addends.
_UNSIGNED = {t.smin: t.umin, t.smax: t.umax}


class Accumulated(NamedTuple):
    carried: Sequence[Carried]  # The packed body carries these.
    result: Term  # This gives the scalar variable after some bodies, from `carried` and the scalars before them.
    most_bodies: int | None = None  # After more, a lane could wrap.


def _slices(vector: Term, lanes: int) -> list[Term]:
    """Cuts a vector into parts of so many lanes. A short last part is filled with zeros."""
    count = vector.type.count
    if vector.type.lanes == lanes:
        return [vector]
    masks = ([lane if lane < count else t.ZERO_LANE for lane in range(at, at + lanes)] for at in range(0, count, lanes))
    return [shuffle(vector, mask=mask) for mask in masks]


def _neighbours_added(vector: Term, group: int) -> Term:
    """Adds each group of adjacent lanes, as the instructions for dot products and sums of bytes do."""
    count = vector.type.lanes
    while group > 1 and (count % group or count < 2 * group):
        group //= 2
    if group == 1:
        return vector
    return fold_left(t.add, [shuffle(vector, mask=range(lane, count, group)) for lane in range(group)])


def addends(packer: Packer, total: Term, claims: list[Claim]) -> list[tuple[Term, Term | None]]:
    """Packs a sum into terms whose lanes add up to it, each with the scalar that it is to be multiplied by, if any."""
    likeness, (weights, constant) = packer.likeness, as_sum(total)
    parts: list[tuple[Term, Term | None]] = []
    plain, checked = [], [from_bits(constant, total.type)]
    for atom, weight in weights.items():
        orders = (atom.args, atom.args[::-1]) if atom.op is t.mul else ()
        nested = next((pair for pair in orders if len(as_sum(pair[0]).weights) >= _FEWEST_NESTED), None)
        inner = addends(packer, nested[0], claims) if nested else []
        if nested and all(factor is None for _, factor in inner):
            parts += [(vector, scaled(packer.scalar(nested[1]), weight)) for vector, _ in inner]
            checked.append(scaled(atom, weight))
        else:
            plain.append(atom)
    for group in packer.alike(likeness.in_load_order(plain)):
        packed = packer.pack_group(group)
        packed = weighted(packed, from_bits([weights[atom] for atom in group], packed.type))
        parts.append((packed, None))
        checked.append(reduce(packed, by=t.add) if packed.type.lanes else packed)
    claims.append((fold_left(t.add, checked), [total]))
    # A variable that is only multiplied has no other addend, so it keeps its zero.
    return [*parts, (checked[0], None)] if constant or not parts else parts


def _bounds(terms: Sequence[Term]) -> tuple[int, int]:
    """Returns how far below and above zero any partial sum of the terms can be."""
    facts = [PlainView().facts(term) for term in terms]
    return sum(min(known.smin, 0) for known in facts), sum(max(known.smax, 0) for known in facts)


def summed(
    reduction: Reduction, parts: Sequence[tuple[Term, Term | None]], count: int, bits: int, group: int, register: int
) -> Accumulated | None:
    """Gives a sum an accumulator whose lanes have `bits` bits, and each add `group` neighbours of the parts.

    Returns None if that shape does not suit the sum, or would have to be emptied too often.
    """
    variable, type_ = reduction.variable, reduction.variable.type
    is_narrow, lane = bits < type_.bits, type_.with_bits(bits)
    are_bytes = all(factor is None and PlainView().facts(part).umax <= 255 for part, factor in parts)
    if (bits > type_.bits or group == 8) and (reduction.multiplier != 1 or not are_bytes):
        return None
    longest = max(vector.type.count for vector, _ in parts)
    lanes = max(min(register // bits, 1 << (longest // group or 1).bit_length() - 1), 2)
    columns, exact = [], []
    for factor in dict.fromkeys(factor for _, factor in parts):
        same = [vector for vector, its_factor in parts if its_factor is factor]
        wide = [part for vector in same for part in _slices(_neighbours_added(vector, group), lanes)]
        if factor is None:
            exact += wide
            resized = [low_bits(x, x.type.with_element(lane)) if is_narrow else resize(x, lane) for x in same]
            columns += [part for vector in resized for part in _slices(_neighbours_added(vector, group), lanes)]
        elif is_narrow:
            return None
        else:
            columns.append(fold_left(t.add, wide) * splat(factor, wide[0].type))
    most, (low, high) = None, _bounds(exact)
    if is_narrow:
        if low:
            most = min(lane.max_signed // max(high, 1), lane.min_signed // low)
        else:
            most = lane.max_unsigned // max(high, 1)
        if most < _FEWEST_BODIES or reduction.multiplier != 1:
            return None
    vector = var(f"{variable.name}_lanes", lane.with_lanes(lanes))
    total = reduce(resize(vector, type_, t.sext if low else t.zext), by=t.add)
    if reduction.multiplier == 1:
        following = vector + fold_left(t.add, columns)
        return Accumulated([Carried(vector, from_bits(0, vector.type), following)], variable + total, most)
    following = scaled(vector, pow(reduction.multiplier, count, 1 << type_.bits)) + fold_left(t.add, columns)
    start = t.insert_element(from_bits(0, vector.type), variable, 0)
    return Accumulated([Carried(vector, start, following)], total)


def _narrowed(op: LaneOp, values: Term) -> tuple[LaneOp, Term, LaneOp]:
    """Returns an operation, narrower values for it, and the extension that gives back the result."""
    if values.op is t.zext and op not in (t.mul, t.uadd_sat) and values.args[0].type.bits > 1:
        return _UNSIGNED.get(op, op), values.args[0], t.zext
    if values.op is t.sext and op not in (t.mul, t.uadd_sat) and values.args[0].type.bits > 1:
        return op, values.args[0], t.sext
    return op, values, t.zext


def _total(op: LaneOp, vector: Term) -> Term:
    if op is not t.uadd_sat:
        return reduce(vector, by=op)
    while half := vector.type.lanes // 2:
        vector = op(*_slices(vector, half))
    return t.extract_element(vector, 0)


def combined(reduction: Reduction, values: Term) -> Accumulated:
    """Gives a reduction that is not a sum an accumulator, with one lane for each iteration of the body."""
    op, values, extension = _narrowed(reduction.op, values)
    variable, vector = reduction.variable, var(f"{reduction.variable.name}_lanes", values.type)
    result = reduction.op(variable, resize(_total(op, vector), variable.type, extension))
    return Accumulated([Carried(vector, identity(op, vector.type), op(vector, values))], result)


def last_chosen(
    choice: LastChoice, packed: Term, lane: Type, inductions: Mapping[Term, tuple[Term, Term]]
) -> Accumulated:
    """Finds the last iteration in which a variable was chosen. Each lane notes the last body that chose it.

    `packed` holds the conditions, or the extreme's values if the choice follows a minimum or a maximum.
    """
    name, count = choice.variable.name, packed.type.lanes
    clock, stamps = (var(f"{name}_{role}", lane.with_lanes(count)) for role in ("clock", "stamps"))
    positions = resize(stamps, i32) * count + t.step_vector(i32.with_lanes(count))
    if choice.extreme is None:
        first_stamp, is_chosen, position = 1, packed, reduce(positions, by=t.umax)
        is_found, position = t.ule(count, position), position - count
    else:
        test = comparison(choice.condition)
        assert test is not None
        (extreme,), best, _ = combined(choice.extreme, packed)
        op, values, _ = _narrowed(choice.extreme.op, packed)
        first_stamp, takes_ties = 0, test[0] in (t.ule, t.sle)
        is_chosen = t.eq(extreme.next, values) if takes_ties else t.ne(extreme.next, extreme.variable)
        is_best = t.eq(extreme.variable, splat(_total(op, extreme.variable), values.type))
        among = t.umax if takes_ties else t.umin
        position = reduce(t.select(is_best, positions, identity(among, positions.type)), by=among)
        is_found = replaced(choice.condition, {choice.extreme.contribution: best.args[1]})
    steps = {variable: step for variable, (_, step) in inductions.items()}
    then = {variable: variable + step * resize(resize(position, i64), step.type) for variable, step in steps.items()}
    carried = [
        Carried(clock, from_bits(first_stamp, clock.type), clock + 1),
        # The clock only rises, and a maximum keeps the next body waiting for less time than a blend does.
        Carried(stamps, from_bits(0, clock.type), t.umax(stamps, clock & t.sext(is_chosen, lane))),
    ]
    result = t.select(is_found, replaced(choice.value, then), choice.variable)
    return Accumulated(carried, result, min(lane.max_unsigned, i32.max_signed // count) - 1)
