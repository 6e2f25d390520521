"""Lane-wise work may be done in any order of its lanes. The result's order, or an operand's, often saves shuffles."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from eqsel import terms as t
from eqsel.terms import Term, Type, const, from_bits
from eqsel.terms.access import LOAD, base_and_offset
from eqsel.terms.op import LaneOp
from eqsel.terms.primitives import DIVISIONS
from eqsel.terms.term import CONST, UNDEF, Op, node, substitute, undef, walk_while
from eqsel.terms.vector import REORDERABLE, SPLAT, UNDEF_LANE

from ..analysis.lanes import Lane, assemble, bitcast_lanes, join, moves_lanes, own_lanes, take
from ..matching import View
from .search import Mechanism, Search, is_fixed_vector, is_given, moved_from

_FAMILIES: dict[Op, Op] = {t.sub: t.add, t.fsub: t.fadd}
_IDENTITIES: dict[Op, int] = {
    **dict.fromkeys((t.add, t.or_, t.xor, t.shl, t.lshr, t.ashr, t.umax, t.uadd_sat, t.usub_sat), 0),
    **dict.fromkeys((t.and_, t.umin), -1),
    t.mul: 1,
}
"""With this second operand, each operation gives its first. Floats have none, as arithmetic may change a NaN."""
_MOST_OPERANDS = 4


class _Operand(NamedTuple):
    lane: Lane
    is_negated: bool = False


Row = list[_Operand]
"""The operands of one lane."""


def _is_lanewise(term: Term) -> bool:
    is_on_numbers = all(part.type.is_int or part.type.is_float for part in (term, *term.args))
    return isinstance(term.op, LaneOp) and term.op not in DIVISIONS and is_on_numbers


def _operands(lane: Lane) -> list[Lane]:
    return [moved_from(arg)[lane[1]] for arg in lane[0].args]


def _origin(lane: Lane) -> Lane:
    """Follows a lane's first varying operand until it is no longer computed."""
    while _is_lanewise(lane[0]) and (varying := [part for part in _operands(lane) if not is_given(part)]):
        lane = varying[0]
    return lane


def _is_computed(lane: Lane) -> bool:
    """Work on scalars counts only if they came from a vector."""
    return _is_lanewise(lane[0]) and bool(lane[0].type.lanes or _origin(lane)[0].type.lanes)


def _kind(lane: Lane) -> tuple[Op, Type]:
    source = lane[0]
    return _FAMILIES.get(source.op, source.op), source.args[-1].type.element


def _open(element: Type) -> Lane:
    return undef(element.element), 0


def _row(lane: Lane, kind: tuple[Op, Type], depth: int = 0) -> Row | None:
    """Reads a lane as an operation of this kind. A difference is a sum, and nested integer operations are one."""
    op = kind[0]
    if not _is_computed(lane) or _kind(lane) != kind:
        return [_Operand(lane)] if op in _IDENTITIES else None
    row = [_Operand(part, at == 1 and lane[0].op in _FAMILIES) for at, part in enumerate(_operands(lane))]
    if op is t.fadd:
        return [_Operand(_operands(x)[0], not sign) if x[0].op is t.fneg else _Operand(x, sign) for x, sign in row]
    is_of_one_vector = len({part.lane[0] for part in row}) == 1  # To open that would compute it twice.
    if op in REORDERABLE and depth < _MOST_OPERANDS and not is_of_one_vector:
        rows = [(_row(x, kind, depth + 1) or [_Operand(x)], outer) for x, outer in row]
        flat = [_Operand(inner, sign != outer) for parts, outer in rows for inner, sign in parts]
        return flat if len(flat) <= _MOST_OPERANDS else row
    return row


def _aligned(rows: dict[int, Row], count: int) -> list[dict[int, _Operand]]:
    """Sorts operands that may change places into columns, so that like ones share a vector and few must move."""
    kinds: dict[object, int] = {}

    def rank(at: int, operand: _Operand) -> tuple[bool, int, int]:
        source, place = _origin(operand.lane)
        work = _kind(operand.lane) if _is_computed(operand.lane) else None
        kind = kinds.setdefault((work, source if source.type.lanes else None), len(kinds))
        return is_given(operand.lane), kind, (place * count // source.type.count - at) % count

    ranked = {
        at: sorted(((rank(at, part), part) for part in row), key=lambda pair: pair[0]) for at, row in rows.items()
    }
    by_kind: dict[tuple[bool, int, int], dict[int, _Operand]] = {}
    by_place: dict[int, dict[int, _Operand]] = {}
    for at, row in ranked.items():
        seen: Counter[tuple[bool, int]] = Counter()
        for place, ((is_constant, kind, _), operand) in enumerate(row):
            by_kind.setdefault((is_constant, kind, seen[is_constant, kind]), {})[at] = operand
            by_place.setdefault(place, {})[at] = operand
            seen[is_constant, kind] += 1
    if len(by_kind) == len(by_place):
        return [by_kind[key] for key in sorted(by_kind)]
    return list(by_place.values())


def _slots(lanes: Sequence[Lane], columns: Sequence[Sequence[Lane]]) -> list[Lane]:
    """Places each lane where an operand of it lies, or else where it is used."""
    count, slots = len(columns[0]), dict[int, Lane]()
    for lane in sorted(lanes, key=lambda lane: lane[0].op in _FAMILIES):
        wanted = [place % count for source, place in _operands(lane) if source.type.lanes and not _is_lanewise(source)]
        wanted += [at for column in columns for at, used in enumerate(column) if used == lane]
        slots[next(at for at in (*wanted, *range(count)) if at not in slots)] = lane
    return [slots.get(at, _open(lanes[0][0].type)) for at in range(count)]


def _vectors(columns: Sequence[Sequence[Lane]], search: Search) -> list[Term]:
    """Gathers each column. If computed lanes recur, as in a butterfly, they are computed once and then moved."""
    computed = [lane for column in columns for lane in column if _is_computed(lane)]
    distinct = list(dict.fromkeys(computed))
    is_alike = len({lane[0].type.element for lane in distinct}) == 1
    if not is_alike or len(distinct) == len(computed) or not len(columns[0]) // 2 < len(distinct) <= len(columns[0]):
        return [search.gathered(column) for column in columns]
    slots = _slots(distinct, columns)
    shared = search.gathered(slots)
    homes = {lane: (shared, slots.index(lane)) for lane in distinct}
    vectors = []
    for column in columns:
        if homes.keys().isdisjoint(column):
            vectors.append(search.gathered(column))
        else:
            type_ = column[0][0].type.with_lanes(len(column))
            vectors.append(assemble([homes.get(lane, lane) for lane in column], type_))
    return vectors


def signed_sums(vectors: Sequence[Term], signs: Sequence[Sequence[int]]) -> Iterator[Term]:
    """Yields ways to add up vectors, where each lane of each has a sign of 1 or -1, or 0 if either will do."""
    type_, pairs = vectors[0].type, list(zip(vectors, signs, strict=True))
    mixed = [(vector, const([sign or 1 for sign in row], type_)) for vector, row in pairs if {1, -1} <= {*row}]
    plus = [vector for vector, row in pairs if -1 not in row]
    minus = [vector for vector, row in pairs if -1 in row and 1 not in row]

    def total(parts: Sequence[Term]) -> Term:
        added = [*plus, *parts]
        if not added:
            return reduce(Term.__sub__, minus[1:], -minus[0])
        return reduce(Term.__sub__, minus, reduce(Term.__add__, added))

    if type_.is_float and len(mixed) == 1 and plus:
        yield t.fmuladd(*mixed[0], plus[0])  # The product is exact, so it does not matter whether it is fused.
    if type_.is_float:
        flips = [
            from_bits([bits & -type_.min_signed for bits in row.attrs], type_.with_bits(type_.bits)) for _, row in mixed
        ]
        bits = [t.bitcast(vector, flip.type) ^ flip for (vector, _), flip in zip(mixed, flips, strict=True)]
        yield total([t.bitcast(flipped, type_) for flipped in bits])
    else:
        yield total([vector * row for vector, row in mixed])


def _one_operation(rows: dict[int, Row], op: Op, type_: Type, search: Search) -> Iterator[Term]:
    assert isinstance(op, LaneOp)
    places = range(max(map(len, rows.values())))
    orders = [[{at: row[place] for at, row in rows.items() if place < len(row)} for place in places]]
    if op.commutative and op.signature.arity == 2:
        aligned, has_signs = _aligned(rows, type_.lanes), any(part.is_negated for row in rows.values() for part in row)
        orders = [aligned, *orders] if has_signs and aligned != orders[0] else [aligned]
    for columns in orders:
        yield from _on_columns(columns, rows.keys(), op, type_, search)


def _on_columns(
    columns: Sequence[dict[int, _Operand]], used: Container[int], op: LaneOp, type_: Type, search: Search
) -> Iterator[Term]:
    count = type_.lanes
    lanes = []
    for column in columns:
        element = next(iter(column.values())).lane[0].type.element
        identity = from_bits(_IDENTITIES.get(op, 0), element), 0
        lanes.append(
            [column[at].lane if at in column else identity if at in used else _open(element) for at in range(count)]
        )
    vectors = _vectors(lanes, search)
    if op in (t.add, t.fadd):
        signs = [[1 - 2 * column[at].is_negated if at in column else 0 for at in range(count)] for column in columns]
        yield from signed_sums(vectors, signs)
    elif op in REORDERABLE:
        yield reduce(op, vectors)
    else:
        yield node(op, type_, tuple(vectors))


def _field(lane: Lane) -> tuple[Lane, int]:
    """Reads a truncation as one part of a wider lane."""
    (wide,), bits = _operands(lane), lane[0].type.bits
    if wide[0].op in (t.lshr, t.ashr):
        shifted, (amount, _) = _operands(wide)
        if amount.value is not None and amount.value % bits == 0 and amount.value + bits <= wide[0].type.bits:
            return shifted, amount.value // bits
    return wide, 0


def _as_fields(lanes: dict[int, Lane], type_: Type, search: Search) -> Iterator[Term]:
    """Several parts of the same wide lanes are had by computing those once."""
    fields = {at: _field(lane) for at, lane in lanes.items()}
    wide = sorted(dict.fromkeys(lane for lane, _ in fields.values()), key=lambda lane: _origin(lane)[1])
    ratio, spare = divmod(wide[0][0].type.bits, type_.bits)
    if 1 < len(wide) < len(fields) and not spare and type_.bits >= 8:
        places = {at: wide.index(lane) * ratio + part for at, (lane, part) in fields.items()}
        parts = bitcast_lanes(search.gathered(wide), type_.bits)
        yield t.shuffle(parts, mask=[places.get(at, UNDEF_LANE) for at in range(type_.lanes)])


def _as_one_load(lanes: Sequence[Lane], type_: Type) -> Iterator[Term]:
    """Vectors that lie side by side in memory, in this order, are one."""
    first = lanes[0][0]
    if type_.bits % 8 or any(source.op is not LOAD or not source.type.lanes for source, _ in lanes):
        return
    places = [(source.args[0], *base_and_offset(source.args[1]), at * type_.bits // 8) for source, at in lanes]
    starts = {
        (state, base, offset + at - index * type_.bits // 8) for index, (state, base, offset, at) in enumerate(places)
    }
    if len(starts) == 1 and lanes[0][1] == 0 and first is not lanes[-1][0]:
        yield node(LOAD, type_, first.args, first.attrs)


def _in_result_order(term: Term, search: Search) -> Iterator[Term]:
    """Moves a shuffle across the work that made its lanes, one operation at a time."""
    if not moves_lanes(term) or not is_fixed_vector(term):
        return
    lanes = moved_from(term)
    computed = {at: lane for at, lane in enumerate(lanes) if _is_computed(lane)}
    if not computed and search.is_new(term):
        yield from _as_one_load(lanes, term.type)
    if len({source for source, _ in computed.values()}) < (1 if search.is_new(term) else 2):
        return
    kinds, middle = Counter(map(_kind, computed.values())), len(lanes) // 2
    halves = [{source.op for source, _ in half} for half in (lanes[:middle], lanes[middle:])]
    if term.type.size == 2 * search.register and halves[0] != halves[1] and not search.is_new(term):
        yield join([search.gathered(lanes[:middle]), search.gathered(lanes[middle:])])
    with_identity = [kind for kind in kinds if kind[0] in _IDENTITIES]
    for kind in (with_identity or list(kinds))[:2]:
        rows = {at: row for at, lane in enumerate(lanes) if lane[0].op is not UNDEF and (row := _row(lane, kind))}
        is_ragged = kind[0] not in _IDENTITIES and len({*map(len, rows.values())}) > 1
        if is_ragged or any(at not in rows for at in computed):
            continue
        found = list(_one_operation(rows, kind[0], term.type, search))
        if kind[0] is t.trunc:
            found += _as_fields({at: lanes[at] for at in rows}, term.type, search)
        rest = {at: lane for at, lane in enumerate(lanes) if at not in rows and lane != _open(term.type)}
        for vector in found:
            yield (
                assemble([rest.get(at, lane) for at, lane in enumerate(own_lanes(vector))], term.type)
                if rest
                else vector
            )


def _keeps_width(term: Term, _: View | None = None) -> bool:
    return _is_lanewise(term) and (
        1 in (term.type.bits, term.args[0].type.bits) or term.args[0].type.bits == term.type.bits
    )


def _in_place(term: Term, search: Search) -> Iterator[Term]:
    """Does the work where an operand's lanes lie, with junk between them, and picks the lanes afterwards."""
    if not is_fixed_vector(term) or term.type.bits == 1 or not _keeps_width(term) or search.is_new(term):
        return
    steps, orders = [term], list[tuple[int, tuple[int, ...]]]()
    for step in steps:
        steps += [arg for arg in step.args if _keeps_width(arg) and arg not in steps]
    for leaf in dict.fromkeys(arg for step in steps for arg in step.args if moves_lanes(arg)):
        sources, places = zip(*moved_from(leaf), strict=True)
        size = sources[0].type.lanes
        is_spread = size >= len(places) and places != tuple(range(places[0], places[0] + len(places)))
        if len({*sources}) == 1 and len({*places}) == len(places) and is_spread:
            orders.append((size, places))
    if len(orders) < 2:
        return
    for size, places in dict.fromkeys((min(orders), Counter(orders).most_common(1)[0][0])):
        homes = dict(zip(places, own_lanes(term), strict=True))
        if size * term.type.bits <= 2 * search.register:
            yield take(search.gathered([homes.get(at, _open(term.type)) for at in range(size)]), places)


def _in_block_order(term: Term, search: Search) -> Iterator[Term]:
    """Does the work in the blocks where the operands' lanes lie, so that only the result must cross blocks."""
    block, register = search.machine.block_bits, search.register
    if not 0 < block < register or not is_fixed_vector(term) or not _is_lanewise(term) or search.is_new(term):
        return
    if term.type.bits == 1 or term.type.size % register:
        return
    steps = walk_while(term, _is_lanewise)
    leaves = {arg: moved_from(arg) for step in steps for arg in step.args if not _is_lanewise(arg)}
    varying = [lanes for leaf, lanes in leaves.items() if leaf.op not in (CONST, SPLAT)]
    homes = {tuple(at * source.type.bits % register // block for source, at in lanes) for lanes in varying}
    if len(varying) < 2 or len(homes) > 1:
        return
    (blocks,), length, places = homes, register // term.type.bits, range(term.type.lanes)
    order = sorted(places, key=lambda at: (at // length, blocks[at]))
    if order != list(places):
        moved = {leaf: assemble([lanes[at] for at in order], leaf.type) for leaf, lanes in leaves.items()}
        (reordered,) = substitute([term], moved)
        yield take(search.gathered(own_lanes(reordered)), [order.index(at) for at in places])


IN_RESULT_ORDER = Mechanism(_in_result_order, lambda user, _: moves_lanes(user))
IN_PLACE = Mechanism(_in_place, lambda user, _: _keeps_width(user))
IN_BLOCK_ORDER = Mechanism(_in_block_order, lambda user, _: _is_lanewise(user))
