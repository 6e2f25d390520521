"""Shuffles of shuffles, and shuffles around lane-wise work and changes of width."""

from collections.abc import Iterator
from itertools import product

from .. import samples
from ..analysis.lanes import assemble, bitcast_lanes, lanes_of, moves_lanes
from ..prelude import *
from .saturate import SATURATIONS


def _undoes_a_stage(term: Term, composed: Term) -> bool:
    """It would mix more than two vectors that are no shorter than the result."""
    return len(composed.args) > max(len(term.args), 2) and all(
        arg.type.lanes >= term.type.lanes for arg in composed.args
    )


@computed(SHUFFLE, EXTRACT_ELEMENT, samples=samples.shuffles)
def compose_shuffles(term: Term, view: View) -> Iterator[Term]:
    """`shuffle(shuffle(v, a), b) = shuffle(v, a[b])`, for any number of sources.

    Only each operand's oldest e-node is composed, so that a chain gives one shuffle and not every part of it.
    """
    if moves_lanes(term):
        inner = [view.nodes(arg)[0] for arg in term.args]
        composed = assemble(lanes_of(term.with_args(inner), through=lambda each: each in inner), term.type)
        if not _undoes_a_stage(term, composed):
            yield composed


@rule(on=fixed_vectors, lanes=(2, 3))
def select_by_constant_is_a_shuffle(v: Vector, w: Vector, on: ConstBoolVector) -> Equation:
    lanes = step_vector(v.type.with_bits(32))
    return equal(select(on, v, w), shuffle(v, w, mask=select(on, lanes, lanes + v.type.lanes)))


def _with_constants(draw: Draws) -> Term:
    a = var("a", i8.with_lanes(4))
    k = draw.one_of((draw.constant(a.type), const(-1, a.type)))
    return shuffle(a, k, mask=draw.mask(8, [a, k]))


@computed(SHUFFLE, samples=_with_constants)
def constant_lanes_are_set_last(term: Term, _: View) -> Iterator[Term]:
    """`shuffle(v, c, mask) = shuffle(v, mask with zeros) | d`. Where d has only ones, any lane of v will do."""
    lanes, zero = lanes_of(term), (from_bits(0, term.type.element), 0)
    constants = from_bits([source.value or 0 for source, _ in lanes], term.type)
    if term.type.is_int and term.type.bits > 1 and constants.value != 0 and len(term.args) == 2:
        yield assemble([zero if lane[0].op is CONST else lane for lane in lanes], term.type) | constants
        if {source.value for source, _ in lanes} == {None, term.type.max_unsigned}:
            spare = next(lane for lane in lanes if lane[0].op is not CONST)
            yield assemble([spare if lane[0].op is CONST else lane for lane in lanes], term.type) | constants


# Around lane-wise work


@rule(for_each=[add, sub, mul, *LOGIC, fadd, fsub, fmul], name="shuffle_after_{op}", lanes=(2, 3))
def shuffle_after_arithmetic(op: LaneOp, v: Vector, w: Vector, mask: Mask) -> Equation | None:
    if mask.type.lanes != v.type.lanes:
        return None
    return equal(op(shuffle(v, mask=mask), shuffle(w, mask=mask)), shuffle(op(v, w), mask=mask))


@rule(for_each=[add, *LOGIC, *SHIFTS, *EXTREMES], name="{op}_of_both_sources_is_done_after_shuffling", lanes=(2,))
def work_on_both_sources_is_done_last(op: LaneOp, v: IntVector, w: IntVector, c: Const, mask: Mask) -> Equation:
    moved, copies = shuffle(v, w, mask=mask), splat(c, v.type)
    return equal(shuffle(op(v, copies), op(w, copies), mask=mask), op(moved, splat(c, moved.type)))


@rule(for_each=[eq, slt, ult, feq, flt, fle], name="shuffle_after_{op}", lanes=(2, 3))
def shuffle_after_comparing(op: LaneOp, v: Vector, w: Vector, mask: Mask) -> Equation | None:
    if mask.type.lanes != v.type.lanes:
        return None
    return equal(op(shuffle(v, mask=mask), shuffle(w, mask=mask)), shuffle(op(v, w), mask=mask))


@rule(for_each=[add, mul, *LOGIC, *SHIFTS], name="{op}_by_two_constants_is_done_after_shuffling", lanes=(2,))
def work_with_two_constants_is_done_last(
    op: LaneOp, v: IntVector, w: IntVector, c: ConstVector, d: ConstVector, mask: Mask
) -> Equation:
    return equal(shuffle(op(v, c), op(w, d), mask=mask), op(shuffle(v, w, mask=mask), shuffle(c, d, mask=mask)))


@rule(lanes=(2,))
def subtraction_from_two_constants_is_done_after_shuffling(
    v: IntVector, w: IntVector, c: ConstVector, d: ConstVector, mask: Mask
) -> Equation:
    return equal(shuffle(c - v, d - w, mask=mask), shuffle(c, d, mask=mask) - shuffle(v, w, mask=mask))


def _lanes_of_arithmetic(draw: Draws) -> Term:
    a = var("a", i16.with_lanes(4))
    work = draw.one_of((add, and_, sub))(splat(var("x", i16), a.type), draw.one_of((a, draw.constant(a.type))))
    return extract_element(work, draw.one_of(range(4)))


def _scalar_in(vector: Term, lane: int, view: View) -> Term | None:
    """Returns the scalar that a lane was built from, if it was."""
    first = view.nodes(vector)[0]
    source, _ = lanes_of(first)[lane]
    return None if source.type.lanes else source


@computed(EXTRACT_ELEMENT, samples=_lanes_of_arithmetic)
def extract_before_arithmetic(term: Term, view: View) -> Iterator[Term]:
    """`extract_element(op(v, w), i) = op(lane i of v, lane i of w)`, where one of those is a scalar that is at
    hand.
    """
    if not moves_lanes(term) or (lane := term.args[1].attrs[0]) >= term.args[0].type.lanes:
        return
    inner = view.nodes(term.args[0])[0]
    if isinstance(inner.op, LaneOp) and len(inner.args) == 2 and term.type.bits > 1:
        scalars = [_scalar_in(arg, lane, view) for arg in inner.args]
        if any(scalar is not None and scalar.op is not CONST for scalar in scalars):
            operands = [
                extract_element(arg, lane) if scalar is None else scalar
                for arg, scalar in zip(inner.args, scalars, strict=True)
            ]
            yield node(inner.op, term.type, tuple(operands))


# Around changes of width


def _is_a_run(mask: Term) -> Term:
    """Tells whether a mask picks consecutive lanes."""
    starts = mask - step_vector(mask.type)
    return eq(reduce(starts, by=smin), reduce(starts, by=smax))


@rule(for_each=EXTENSIONS, name="lanes_are_picked_before_{extension}", lanes=(2, 3))
def lanes_are_picked_before_extension(extension: LaneOp, v: IntVector, wide: Wider, mask: Mask) -> Equation:
    """Legalisation deals with a run of lanes, when it splits the extension."""
    return equal(shuffle(extension(v, wide), mask=mask), extension(shuffle(v, mask=mask), wide), when=~_is_a_run(mask))


@rule(for_each=SATURATIONS, name="{saturate}_is_done_before_shuffling", lanes=(1, 2))
def sources_are_narrowed_first(
    saturate: LaneOp, v: IntVector, w: IntVector, narrow: Narrower, mask: Mask
) -> Equation | None:
    if mask.type.lanes != 2 * v.type.lanes:
        return None
    narrowed = shuffle(saturate(v, narrow), saturate(w, narrow), mask=mask)
    return equal(saturate(shuffle(v, w, mask=mask), narrow), narrowed)


@rule(for_each=[lshr, ashr], name="{shift}_narrows_each_source_first", types=WORDS[1:], on=fixed_vectors, lanes=(1, 2))
def shift_narrows_each_source_first(shift: LaneOp, v: IntVector, w: IntVector, c: Const, mask: Mask) -> Equation | None:
    """LLVM joins channels before their last steps, which hides what each one computes."""
    if mask.type.lanes != 2 * v.type.lanes:
        return None

    def narrowed(x: Term) -> Term:
        return trunc(shift(x, splat(c, x.type)), half(v.type).element)

    return equal(narrowed(shuffle(v, w, mask=mask)), shuffle(narrowed(v), narrowed(w), mask=mask))


def _strides(draw: Draws) -> Term:
    x, stride, extension = var("x", i8.with_lanes(8)), draw.one_of((2, 4)), draw.one_of((zext, sext))
    mask, wide = range(draw.one_of(range(stride)), 8, stride), draw.one_of((i16, i32))
    return draw.one_of((extension(shuffle(x, mask=mask), wide), shuffle(extension(x, wide), mask=mask)))


@computed(zext, sext, samples=_strides)
def spaced_lanes_are_fields(term: Term, view: View) -> Iterator[Term]:
    """`zext(shuffle(v, every k-th lane)) = lshr(bitcast(v), c) & mask`, and the like for `sext`.

    Evenly spaced lanes are fields of wider ones, and need not move at all.
    """
    bits = term.args[0].type.bits
    if term.type.lanes > 1 and bits >= 8:
        for picked in view.nodes(term.args[0]):
            source = picked.args[0] if picked.op is SHUFFLE and len(picked.args) == 1 else term
            stride, spare = divmod(source.type.lanes, term.type.lanes)
            if stride in (2, 4, 8) and not spare and stride * bits <= 64 and isinstance(term.op, LaneOp):
                first, whole = picked.attrs[0][0], bitcast_lanes(source, stride * bits)
                if 0 <= first < stride and picked.attrs[0] == tuple(range(first, source.type.lanes, stride)):
                    above = (stride - 1 - first) * bits
                    if term.op is sext:
                        field = (whole << above if above else whole) >> (stride - 1) * bits
                    else:
                        field = lshr(whole, first * bits) if first else whole
                        field = field & picked.type.max_unsigned if above else field
                    yield resize(field, term.type, term.op)


def _with_zeros_between(draw: Draws) -> Term:
    places = [draw.one_of(range(8)) for _ in range(4)]
    first = draw.one_of((0, 1))
    mask = [places[at // 2] if at % 2 == first else ZERO_LANE for at in range(8)]
    return bitcast_lanes(shuffle(var("x", i8.with_lanes(8)), mask=mask), 16)


@computed(BITCAST, once=True, samples=_with_zeros_between)
def zeros_between_lanes_extend_them(term: Term, _: View) -> Iterator[Term]:
    """`bitcast(interleave(v, 0)) = zext(v)`, and shifted up if the zeros come first. Code for x86 widens this way."""
    (mixed,), t = term.args, term.type
    if mixed.op is SHUFFLE and t.lanes and t.bits == 2 * mixed.type.bits >= 16:
        lanes = lanes_of(mixed)
        for first in (0, 1):
            if all(source.value == 0 for source, _ in lanes[1 - first :: 2]):
                wide = zext(assemble(lanes[first::2], mixed.type.with_lanes(t.lanes)), t)
                yield wide << mixed.type.bits if first else wide


# For a machine that narrows and joins two registers at a time


@rule(on=fixed_vectors, lanes=(1, 2))
def truncate_quarters_in_pairs(a: IntVector, b: IntVector, c: IntVector, d: IntVector, narrow: Narrower) -> Equation:
    middle = narrow.with_bits(2 * narrow.bits)
    pairs = [trunc(concat(resize(low, middle), resize(high, middle)), narrow) for low, high in ((a, b), (c, d))]
    return equal(concat(*[trunc(quarter, narrow) for quarter in (a, b, c, d)]), concat(*pairs))


def _with_halves(draw: Draws) -> Term:
    sources = [*(trunc(var(name, i32.with_lanes(4)), i8) for name in "ab"), var("c", i8.with_lanes(8))]
    return shuffle(*sources, mask=[draw.one_of((at, at, 8 + at)) for at in range(8)])


@computed(SHUFFLE, samples=_with_halves)
def halves_are_joined_before_a_blend(term: Term, _: View) -> Iterator[Term]:
    """`shuffle(a, b, v, mask) = shuffle(concat(a, b), v, mask)`, where a and b are each half as long as the result."""
    halves = [arg for arg in term.args if 2 * arg.type.lanes == term.type.lanes]
    if len(term.args) == 3 and len(halves) == 2 and term.type.bits > 1:
        whole, lanes = concat(*halves), lanes_of(term)
        yield assemble(
            [(whole, halves.index(x) * x.type.lanes + at) if x in halves else (x, at) for x, at in lanes], term.type
        )


_NEUTRALS = {mul: 1, and_: -1} | dict.fromkeys((add, or_, xor, *SHIFTS), 0)


@rule(
    for_each=product(_NEUTRALS, ["first", "second"]), name="{op}_of_the_{place}_source_is_last", types=WORDS, lanes=(2,)
)
def work_on_one_source_is_done_last(op: LaneOp, place: str, v: VaryingVector, c: ConstVector, mask: Mask) -> Equation:
    """The lanes that come from the other source are worked on by a constant that changes nothing."""
    order = 1 if place == "first" else -1
    sources, constants = (op(v, c), v)[::order], (c, const(_NEUTRALS[op], v.type))[::order]
    return equal(shuffle(*sources, mask=mask), op(shuffle(v, v, mask=mask), shuffle(*constants, mask=mask)))


@rule(
    for_each=product(LOGIC, ["first", "second"]),
    name="{op}_goes_before_a_shared_{place}_source",
    types=WORDS,
    lanes=(2,),
)
def logic_goes_before_a_shared_source(
    op: LaneOp, place: str, v: IntVector, w: IntVector, shared: IntVector, mask: Mask
) -> Equation:
    def picked(own: Term, other: Term) -> Term:
        return shuffle(other, own, mask=mask) if place == "first" else shuffle(own, other, mask=mask)

    return equal(op(picked(v, shared), picked(w, shared)), picked(op(v, w), op(shared, shared)))
