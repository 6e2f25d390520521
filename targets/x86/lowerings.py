"""x86's own lowerings of lane moves and conversions."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules import samples
from eqsel.rules.analysis.lanes import moves_lanes, take
from eqsel.rules.equation import Equation, equal
from eqsel.rules.language import Computed, Rule, computed, rule
from eqsel.rules.lower import gathers
from eqsel.rules.lower.division import by_floats
from eqsel.rules.lower.shuffles import MOVES, move_mask_as_integers
from eqsel.rules.matching import View
from eqsel.rules.parameters import AnyInt, Float
from eqsel.rules.samples import Draws
from eqsel.terms import Term, Type, bitcast, extract_element, fle, flt, i8, i16, i32, i64, select, trunc, unordered, var
from eqsel.terms.converting import INDEXED_SCATTER, Access
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.term import Op
from eqsel.terms.vector import EXTRACT_ELEMENT, INSERT_ELEMENT, REDUCE

from .floats import NATIVE
from .operations import byte_distance, fptosi_or_least


@computed(trunc, samples=samples.truncations)
def trunc_by_shuffle(term: Term, view: View) -> Iterator[Term]:
    (wide,), lanes = term.args, term.type.lanes
    facts = view.facts(wide)
    is_lossless = facts.umax <= term.type.max_unsigned or facts.sign_bits(wide.type) > wide.type.bits - term.type.bits
    has_pack = is_lossless and wide.type.bits == 2 * term.type.bits <= 32
    if lanes and term.type.bits > 1 and wide.type.bits <= 64 and not has_pack:
        step = wide.type.bits // term.type.bits
        yield take(bitcast(wide, term.type.with_lanes(lanes * step)), range(0, lanes * step, step))


@computed(EXTRACT_ELEMENT, samples=samples.lane_moves(i32))
def extract_from_the_low_block(term: Term, _: View) -> Iterator[Term]:
    vector, index = term.args[0], term.args[1].value
    if moves_lanes(term) and index and index < vector.type.lanes and term.type.bits > 1:
        start = index - index % (128 // term.type.bits)
        if start:
            end = min(start + 128 // term.type.bits, vector.type.lanes)
            yield extract_element(take(vector, range(start, end)), index - start)
        yield extract_element(take(vector, [index]), 0)


@computed(*MOVES, samples=samples.lane_moves(T.i1))
def move_mask_in_a_vector(term: Term, view: View) -> Iterator[Term]:
    """A single lane is better tested in an integer, which the other lanes share."""
    if term.op is not EXTRACT_ELEMENT or not moves_lanes(term) or term.args[0].type.lanes == 1:
        yield from move_mask_as_integers.rewrite(term, view)


def _variable_moves(draw: Draws) -> Term:
    a, index = var("a", i16.with_lanes(draw.one_of((4, 3, 8)))), var("k", i8) & 15
    return draw.one_of((extract_element(a, index), T.insert_element(a, var("x", i16), index)))


@computed(EXTRACT_ELEMENT, INSERT_ELEMENT, samples=_variable_moves)
def reach_a_variable_lane(term: Term, view: View) -> Iterator[Term]:
    vector, index = term.args[0], term.args[-1]
    type_, is_inside = vector.type, T.ult(index, vector.type.lanes)
    if index.value is not None or not 8 <= type_.bits <= 64 or type_.lanes >= 256:
        return
    if term.op is INSERT_ELEMENT:
        numbers = T.step_vector(type_.with_bits(type_.bits))
        wanted = T.splat(resize(T.umin(index, type_.lanes), numbers.type), numbers.type)
        yield select(T.eq(wanted, numbers), T.splat(term.args[1], type_), vector)
    elif view.facts(index).umax >= type_.lanes:
        yield select(is_inside, extract_element(vector, T.umin(index, type_.lanes - 1)), 0)


def _word_reductions(draw: Draws) -> Term:
    vector = var("a", draw.one_of((i16.with_lanes(8), i8.with_lanes(16), i8.with_lanes(8))))
    return T.reduce(vector, by=draw.one_of((T.smin, T.smax, T.umax, T.umin, T.add)))


@computed(REDUCE, samples=_word_reductions)
def reduce_by_least_word(term: Term, _: View) -> Iterator[Term]:
    """Flipping bits turns any other order into the unsigned one."""
    vector, words = term.args[0], i16.with_lanes(8)
    flips = {T.umin: 0, T.umax: -1, T.smin: term.type.min_signed, T.smax: term.type.max_signed}
    if len(term.args) == 1 and vector.type in (words, i8.with_lanes(16)) and term.attrs[0] in flips:
        flip = flips[term.attrs[0]]
        flipped = vector ^ flip if flip else vector
        if vector.type is not words:
            flipped = bitcast(T.umin(flipped, bitcast(T.lshr(bitcast(flipped, words), 8), vector.type)), words)
        least = resize(T.reduce(flipped, by=T.umin), term.type)
        yield least ^ flip if flip else least


@computed(REDUCE, samples=_word_reductions)
def sum_bytes_by_distance(term: Term, _: View) -> Iterator[Term]:
    vector = term.args[0]
    if len(term.args) == 1 and term.type is i8 and term.attrs[0] is T.add and vector.type.lanes == 8:
        yield trunc(extract_element(byte_distance(bitcast(vector, i64.with_lanes(1)), 0), 0), i8)


@rule(types=NATIVE)
def fptosi_sat_by_conversion(x: Float, to: AnyInt) -> Equation | None:
    if to.bits > 64:
        return None
    wide = i64 if to is i64 else i32
    converted = resize(fptosi_or_least(select(flt(x, to.min_signed), to.min_signed, x), wide), to)
    return equal(
        T.fptosi_sat(x, to), select(unordered(x, x), 0, select(fle(to.max_signed + 1, x), to.max_signed, converted))
    )


@rule(types=NATIVE)
def fptosi_sat_by_flipping(x: Float, to: AnyInt) -> Equation | None:
    """The least integer is right for what is too small, and its complement for what is too large."""
    if to not in (i32, i64):
        return None
    flipped = fptosi_or_least(x, to) ^ T.sext(fle(to.max_signed + 1, x), to)
    return equal(T.fptosi_sat(x, to), flipped & T.sext(~unordered(x, x), to))


@rule(types=NATIVE)
def fptoui_sat_by_conversion(x: Float, to: AnyInt) -> Equation | None:
    if to.bits > 64:
        return None
    wide, positive = i64 if to is i64 else i32, select(flt(0, x), x, 0)
    converted = fptosi_or_least(positive, wide)
    if to is wide:  # the top bit is out of the signed conversion's reach
        converted |= fptosi_or_least(positive + to.min_signed, wide) & converted >> to.bits - 1
    return equal(T.fptoui_sat(x, to), select(fle(to.max_unsigned + 1, x), -1, resize(converted, to)))


@rule(types=NATIVE)
def fptoui_sat_by_clamping(x: Float, to: AnyInt) -> Equation | None:
    if to.bits > 16:
        return None
    positive = select(flt(0, x), x, 0)
    clamped = select(flt(positive, to.max_unsigned), positive, to.max_unsigned)
    return equal(T.fptoui_sat(x, to), trunc(fptosi_or_least(clamped, i32), to))


def _ordered(x: Term, y: Term, *, is_least: bool) -> Term:
    """As the hardware has it: the second operand on a tie, and where either is a NaN."""
    return select(flt(x, y) if is_least else flt(y, x), x, y)


def _either_way(x: Term, y: Term, *, is_least: bool) -> Term:
    """The bits of both orders, which differ only between zeros of unlike sign and where there is a NaN."""
    first, second = (bits_of(_ordered(a, b, is_least=is_least)) for a, b in ((x, y), (y, x)))
    return first | second if is_least else first & second


def _quieted(bits: Term, type_: Type) -> Term:
    """Adding -0 changes no number, and makes a NaN of arithmetic from any other."""
    return with_type(bits, type_) + -0.0


def _extremes(of_all: LaneOp, of_numbers: LaneOp, *, is_least: bool) -> list[Rule]:
    def is_plain(c: Term) -> Term:
        return flt(c, 0) | flt(0, c)

    @rule(name=f"{of_all}_in_both_orders", types=NATIVE)
    def both(x: Float, y: Float) -> Equation:
        bits = _either_way(x, y, is_least=is_least)
        return equal(of_all(x, y), _quieted(bits if is_least else bits | T.sext(unordered(x, y), bits.type), x.type))

    @rule(name=f"{of_numbers}_in_both_orders", types=NATIVE)
    def numbers(x: Float, y: Float) -> Equation:
        a = select(unordered(x, x), y, x)
        b = select(unordered(y, y), a, y)  # two NaNs are then the same, and so are their common bits
        return equal(of_numbers(x, y), _quieted(_either_way(a, b, is_least=is_least), x.type))

    @rule(name=f"{of_all}_with_a_plain_number", types=NATIVE)
    def with_constant(x: Float, y: Float) -> Equation:
        return equal(of_all(x, y), _ordered(y, x, is_least=is_least) + -0.0, when=is_plain(y))

    @rule(name=f"{of_numbers}_with_a_plain_number", types=NATIVE)
    def numbers_with_constant(x: Float, y: Float) -> Equation:
        return equal(of_numbers(x, y), _ordered(x, y, is_least=is_least), when=is_plain(y))

    return [both, numbers, with_constant, numbers_with_constant]


EXTREMES = [*_extremes(T.minimum, T.minimumnum, is_least=True), *_extremes(T.maximum, T.maximumnum, is_least=False)]
_RESHAPINGS = (gathers.promote_index, gathers.scale_unfolds, gathers.split_access)


def towards_hardware(op: Op) -> Computed:
    """Reshapes only the accesses that an instruction could then do. The others go lane by lane as they are."""

    def reshaped(term: Term, view: View) -> Iterator[Term]:
        access = Access.of(term)
        if access.element.bits >= 32 and not access.converts:
            yield from (result for each in _RESHAPINGS for result in each.rewrite(term, view))

    def sample(draw: Draws) -> Term:
        value, on, index = (var(name, each.with_lanes(4)) for name, each in (("x", i32), ("on", T.i1), ("i", i8)))
        base = samples.ADDRESS
        return Access(
            op is INDEXED_SCATTER, T.memory, base, value, on, i32, index=index & 7, scale=draw.one_of((4, 16))
        ).term

    return Computed(f"reshape_{op}", (op,), reshaped, sample)


DIVISION = by_floats("x86", fptosi_or_least)
