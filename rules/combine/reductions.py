"""Reductions merge and narrow, and trees of lanes and counts of bits are reductions."""

from collections.abc import Iterator
from itertools import islice, product

from ..analysis.lanes import Lane, bitcast_lanes, lanes_of, mask_bits, moves_lanes, take
from ..prelude import *


@rule(for_each=REORDERABLE, name="two_reductions_by_{by}_are_one", types=BITS)
def two_reductions_are_one(by: LaneOp, v: IntVector, w: IntVector) -> Equation:
    return equal(by(reduce(v, by=by), reduce(w, by=by)), reduce(by(v, w), by=by))


@rule(for_each=REORDERABLE, name="reductions_by_{by}_of_two_lengths_are_one", types=WORDS, lanes=(2, 3))
def reductions_of_two_lengths_are_one(by: LaneOp, v: IntVector, long: OtherVector) -> Equation | None:
    if long.type is not v.type.with_lanes(2 * v.type.lanes, v.type.scalable):
        return None
    low, high = (extract_subvector(long, v.type, index=start) for start in (0, v.type.lanes))
    return equal(by(reduce(v, by=by), reduce(long, by=by)), reduce(by(by(low, high), v), by=by))


@rule
def start_is_added_last(v: IntVector, start: Int) -> Equation:
    return equal(reduce(v, start, by=add), start + reduce(v, by=add))


@rule(for_each=REORDERABLE, name="reduction_by_{by}_ignores_the_order", types=WORDS, on=fixed_vectors, lanes=(2, 3))
def reduction_ignores_the_order(by: LaneOp, v: IntVector, mask: Mask) -> Equation | None:
    if not mask.type.lanes == v.type.lanes <= 64:
        return None
    takes_each_lane = eq(reduce(1 << zext(mask, i64), by=or_), (1 << v.type.lanes) - 1)
    return equal(reduce(shuffle(v, mask=mask), by=by), reduce(v, by=by), when=takes_each_lane)


# Reductions at the narrow width that the lanes came from


@rule(for_each=EXTENSIONS, name="small_sum_is_a_{extension}", types=WORDS[1:])
def small_sum_is_narrow(extension: LaneOp, v: IntVector) -> Equation:
    narrow, count = half(v.type), v.type.count_at(MAX_VSCALE)
    if extension is zext:
        is_small = ule(v, narrow.max_unsigned // count)
    else:
        is_small = within(v, -(-narrow.min_signed // count), narrow.max_signed // count)
    return equal(reduce(v, by=add), extension(reduce(trunc(v, narrow), by=add), v.type.element), when=is_small)


@rule(
    for_each=product(EXTREMES, EXTENSIONS), name="{by}_of_small_lanes_is_a_{extension}", types=WORDS[1:], lanes=(1, 2)
)
def extreme_of_small_lanes_is_narrow(by: LaneOp, extension: LaneOp, v: IntVector) -> Equation:
    narrow = reduce(trunc(v, half(v.type)), by=UNSIGNED_FORMS.get(by, by) if extension is zext else by)
    return equal(reduce(v, by=by), extension(narrow, v.type.element), when=fits(half(v.type), extension, v))


@rule(types=WORDS[:3], lanes=(2, 3))
def small_sums_are_added_before_extension(v: IntVector, w: OtherVector, wide: Wider) -> Equation:
    a, b = reduce(v, by=add), reduce(w, by=add)
    return equal(zext(a, wide) + zext(b, wide), zext(a + b, wide), when=ule(a, ~b))


@rule(types=WORDS[1:], on=fixed_vectors, lanes=(1, 2))
def ones_are_counted_by_the_byte(v: IntVector) -> Equation | None:
    if v.type.size >= 1 << 16:
        return None
    counts = uadd_halves(bitcast_lanes(ctpop(bitcast_lanes(v, 8)), 16))
    return equal(reduce(ctpop(v), by=add), resize(reduce(counts, by=add), v.type.element))


@rule(types=WORDS, on=fixed_vectors, lanes=(1, 2))
def zeros_are_counted_from_the_ones(v: IntVector) -> Equation | None:
    if v.type.size > v.type.max_unsigned:
        return None
    return equal(reduce(ctpop(~v), by=add), v.type.size - reduce(ctpop(v), by=add))


# Tests of a reduction

_BOUNDED = ((ult, umax, and_, or_), (ult, umin, or_, and_), (slt, smax, and_, or_), (slt, smin, or_, and_))
"""Each comparison of an extreme comes with how the lanes' own results combine, for a bound above and one below."""


@rule(for_each=_BOUNDED, name="bound_above_{extreme}_is_on_the_lanes", lanes=(2, 3))
def bound_above_an_extreme(less: LaneOp, extreme: LaneOp, by: LaneOp, _: LaneOp, v: IntVector, c: Const) -> Equation:
    return equal(less(reduce(v, by=extreme), c), reduce(less(v, splat(c, v.type)), by=by))


@rule(for_each=_BOUNDED, name="bound_below_{extreme}_is_on_the_lanes", lanes=(2, 3))
def bound_below_an_extreme(less: LaneOp, extreme: LaneOp, _: LaneOp, by: LaneOp, v: IntVector, c: Const) -> Equation:
    return equal(less(c, reduce(v, by=extreme)), reduce(less(splat(c, v.type), v), by=by))


@rule(for_each=[(eq, and_), (ne, or_)], name="{test}_of_some_bits_of_a_union_is_on_the_lanes", lanes=(2, 3))
def some_bits_of_a_union(test: LaneOp, by: LaneOp, v: IntVector, c: Const) -> Equation:
    return equal(test(reduce(v, by=or_) & c, 0), reduce(test(v & splat(c, v.type), 0), by=by))


@rule(lanes=(2, 3))
def small_maximum_is_a_small_union(v: IntVector, c: Const) -> Equation:
    return equal(ult(reduce(v, by=umax), c), ult(reduce(v, by=or_), c), when=is_power_of_two(c))


@rule(lanes=(2, 3))
def small_union_has_no_high_bits(v: IntVector, c: Const) -> Equation:
    return equal(ult(reduce(v, by=or_), c), reduce(eq(v & splat(-c, v.type), 0), by=and_), when=is_power_of_two(c))


@rule(lanes=(2, 3))
def large_union_has_a_high_bit(v: IntVector, c: Const) -> Equation:
    any_high_bit = reduce(ne(v & splat(~c, v.type), 0), by=or_)
    return equal(ult(c, reduce(v, by=or_)), any_high_bit, when=is_power_of_two(c + 1))


@rule(for_each=[or_, and_], name="sign_of_a_reduction_by_{by}_is_on_the_lanes", lanes=(2, 3))
def sign_of_a_reduction(by: LaneOp, v: IntVector) -> Equation:
    return equal(slt(reduce(v, by=by), 0), reduce(slt(v, 0), by=by))


@rule(for_each=[or_, and_], name="clear_sign_of_a_reduction_by_{by}_is_on_the_lanes", lanes=(2, 3))
def clear_sign_of_a_reduction(by: LaneOp, v: IntVector) -> Equation:
    return equal(slt(-1, reduce(v, by=by)), ~reduce(slt(v, 0), by=by))


@rule(for_each=product([eq, ne], [or_, and_]), name="{test}_of_a_short_{by}_tests_an_integer", on=fixed_vectors)
def short_vector_is_tested_as_an_integer(test: LaneOp, by: LaneOp, v: IntVector) -> Equation | None:
    if v.type.size not in (16, 32, 64):
        return None
    neutral = 0 if by is or_ else -1
    return equal(test(reduce(v, by=by), neutral), test(bitcast(v, integer(v.type.size)), neutral))


# Counts of the lanes that are on


@rule(for_each=[add, or_], name="weights_joined_by_{by}_are_mask_bits", types=WORDS, on=fixed_vectors, lanes=(3, 4, 8))
def joined_weights_are_mask_bits(by: LaneOp, weights: ConstVector, on: BoolVector) -> Equation | None:
    """Portable code gathers a bit from each lane in this way."""
    if not 1 < weights.type.lanes <= weights.type.bits:
        return None
    are_in_order = eq(weights, 1 << step_vector(weights.type))
    bits = resize(mask_bits(on), weights.type.element)
    return equal(reduce(sext(on, weights.type) & weights, by=by), bits, when=are_in_order)


@rule(
    for_each=[add, or_], name="fields_joined_by_{by}_are_narrow_lanes", types=[i32, i64], on=fixed_vectors, lanes=(2, 4)
)
def joined_fields_are_narrow_lanes(by: LaneOp, v: IntVector, amounts: ConstVector) -> Equation | None:
    """Portable code packs a pixel's channels in this way."""
    bits, spare = divmod(v.type.bits, v.type.lanes)
    if spare or bits not in (8, 16, 32) or v.type.lanes < 2:
        return None
    are_side_by_side = eq(amounts, step_vector(v.type) * bits) & fits(integer(bits), zext, v)
    return equal(reduce(v << amounts, by=by), bitcast(trunc(v, integer(bits)), v.type.element), when=are_side_by_side)


def _counts(draw: Draws) -> Term:
    a, b = (bitcast(var(name, i1.with_lanes(16)), i16) for name in "ab")
    return ctpop(a) + ctpop(b) if draw.one_of((False, True)) else ctpop(a)


def compared_lanes(mask: Term, view: View) -> Type:
    """Integers as wide as the lanes that a mask came from, in which it is cheapest to add up."""
    bits = max((arg.type.bits for arg in view.nodes(mask)[0].args), default=8)
    return integer(bits) if bits in (16, 32, 64) else i8


@computed(ctpop, samples=_counts)
def count_of_mask_bits_is_a_sum(term: Term, view: View) -> Iterator[Term]:
    """`ctpop(bitcast(on)) = -reduce(sext(on), by=add)`, in lanes as wide as those that were compared."""
    if not term.type.lanes:
        for cast in view.nodes(term.args[0]):
            if cast.op is BITCAST and (mask := cast.args[0]).type.element is i1:
                if (lanes := compared_lanes(mask, view)) is i8:
                    yield resize(reduce(zext(mask, i8), by=add), term.type)
                else:
                    yield resize(-reduce(sext(mask, lanes), by=add), term.type)


def _tallies(draw: Draws) -> Term:
    x = var("x", i16.with_lanes(draw.one_of((8, 4, 16))))
    return reduce(draw.one_of((zext(ult(x, 900), i8), lshr(x, 15), sext(eq(x, 0), i16))), by=add)


def _counted(vector: Term, view: View) -> Iterator[tuple[Term, bool]]:
    """Yields the mask whose lanes a vector has as ones, or as all ones."""
    for enode in view.nodes(vector):
        if enode.op in (zext, sext) and enode.args[0].type.element is i1:
            yield enode.args[0], enode.op is sext
        elif enode.op is lshr and enode.args[1].value == enode.type.bits - 1 > 0:
            yield slt(enode.args[0], 0), False


@computed(REDUCE, samples=_tallies)
def sum_of_truths_is_a_count(term: Term, view: View) -> Iterator[Term]:
    """`reduce(zext(on), by=add) = ctpop(bitcast(on))`, or the sum in lanes as wide as those that were compared."""
    vector = term.args[0]
    is_short_sum = term.attrs == (add,) and len(term.args) == 1 and not vector.type.scalable and vector.type.lanes <= 64
    if is_short_sum and term.type.bits >= 8:
        for mask, is_negated in islice(_counted(vector, view), 1):
            count = resize(ctpop(mask_bits(mask)), term.type)
            yield -count if is_negated else count
            negated = reduce(sext(mask, compared_lanes(mask, view)), by=add)
            yield resize(negated, term.type, sext) if is_negated else resize(-negated, term.type)


# Trees that combine the lanes of one vector, whether they are built of shuffles or of extracted lanes
_IDEMPOTENT = (and_, or_, smin, smax, umin, umax)
_MOST_STEPS = 256


def _leaves(root: Lane, by: Op, view: View) -> list[Lane] | None:
    """Lists the lanes under a tree of one operation and of moves. None if there are too many."""
    leaves, pending = list[Lane](), [root]
    for _ in range(_MOST_STEPS):
        if not pending:
            return leaves
        source, place = lane = pending.pop()
        nodes = view.nodes(source)
        if moves_lanes(nodes[0]):
            pending.append(lanes_of(nodes[0])[place])
        elif (combined := next((enode for enode in nodes if enode.op is by), None)) is not None:
            pending += [(arg, place) for arg in combined.args]
        elif leaves and leaves[0][0] is not source:
            break
        else:
            leaves.append(lane)
    return None


def _trees(draw: Draws) -> Term:
    by, x = draw.one_of(REORDERABLE), var("x", i8.with_lanes(8))
    lanes = [extract_element(x, at) for at in draw.one_of(((0, 1, 2, 3), (5, 4, 7, 6), (0, 1, 1, 0), (1, 2, 3, 4)))]
    for distance in draw.one_of(((4, 2, 1), (1, 2), (2, 1), (2, 2, 1))):
        x = by(x, shuffle(x, mask=[at ^ distance for at in range(8)]))
    return draw.one_of((extract_element(x, draw.one_of((0, 5))), by(by(*lanes[:2]), by(*lanes[2:]))))


@computed(EXTRACT_ELEMENT, *REORDERABLE, samples=_trees)
def tree_of_lanes_is_a_reduction(term: Term, view: View) -> Iterator[Term]:
    """`a tree of one operation on a run of the lanes of v = reduce(that run)`."""
    if term.type.lanes or not term.type.is_int:
        return
    by: Op | None
    if term.op is EXTRACT_ELEMENT:
        starts = lanes_of(term) if moves_lanes(term) else []
        by = next((enode.op for whole, _ in starts for enode in view.nodes(whole) if enode.op in REORDERABLE), None)
    else:
        is_of_lanes = any(view.nodes(arg)[0].op in (EXTRACT_ELEMENT, term.op) for arg in term.args)
        by, starts = term.op if is_of_lanes else None, [(arg, 0) for arg in term.args]
    found = [_leaves(start, by, view) for start in starts] if by else [None]
    leaves = [lane for each in found for lane in each or ()]
    if not isinstance(by, LaneOp) or None in found or len({source for source, _ in leaves}) > 1:
        return
    source, places = leaves[0][0], sorted({place for _, place in leaves})
    is_each_once = by in _IDEMPOTENT or len(places) == len(leaves)
    if is_each_once and len(places) > 1 and len(places).bit_count() == 1 and places[-1] - places[0] < len(places):
        yield reduce(take(source, places), by=by)


@rule(for_each=product(LOGIC, EXTENSIONS), name="reduce_by_{by}_before_{extension}", types=WORDS[:3], lanes=(1, 2))
def logic_is_reduced_before_extension(by: LaneOp, extension: LaneOp, v: IntVector, wide: Wider) -> Equation:
    return equal(reduce(extension(v, wide), by=by), extension(reduce(v, by=by), wide))
