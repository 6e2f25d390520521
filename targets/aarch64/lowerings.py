"""AArch64's own lowerings."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules import samples
from eqsel.rules.analysis.lanes import bitcast_lanes, mask_bits, scalars_of
from eqsel.rules.equation import Equation, equal
from eqsel.rules.language import Rule, computed, rule, vectors
from eqsel.rules.lower.division import by_floats
from eqsel.rules.matching import View
from eqsel.rules.parameters import AnyInt, Float, Int
from eqsel.rules.ruleset import RuleSet
from eqsel.terms import Term, ashr, f16, f32, f64, fptosi_sat, fptoui_sat, i8, i16, i32, lshr, shl, ule, umin
from eqsel.terms.access import GATHER, MASKED_LOAD, MASKED_STORE, SCATTER
from eqsel.terms.converting import INDEXED_GATHER, INDEXED_SCATTER
from eqsel.terms.fixed_point import uadd_halves
from eqsel.terms.integers import resize
from eqsel.terms.meaning import lanes_from
from eqsel.terms.numbers import folded
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST
from eqsel.terms.vector import BITCAST, EXTRACT_ELEMENT, REDUCE

from .conditions import FLOATS
from .operations import by_low_byte, fmaxnm, fminnm
from .scalars import WORDS


def _neon_shift(shift: LaneOp) -> list[Rule]:
    @rule(name=f"{shift}_by_low_byte", types=WORDS, on=vectors)
    def bounded(x: Int, amount: Int) -> Equation:
        return equal(shift(x, amount), by_low_byte(shift, x, amount), when=ule(amount, 127))

    @rule(name=f"{shift}_by_clamped_byte", types=WORDS, on=vectors)
    def clamped(x: Int, amount: Int) -> Equation:
        return equal(shift(x, amount), by_low_byte(shift, x, umin(amount, x.type.bits)))

    return [bounded, clamped]


def _skipping_nans(op: LaneOp, instruction: LaneOp) -> Rule:
    @rule(name=f"{op}_after_quieting", types=FLOATS)
    def quieted(x: Float, y: Float) -> Equation:
        return equal(op(x, y), instruction(instruction(x, x), instruction(y, y)))

    return quieted


def _to_integer(convert: LaneOp, saturate: LaneOp) -> Rule:
    @rule(name=f"{convert}_at_one_width", types=FLOATS, on=vectors)
    def at_one_width(x: Float, to: AnyInt) -> Equation | None:
        if x.type.bits < to.bits <= 64:
            return equal(convert(x, to), convert(T.fpext(x, f32 if to is i32 else f64), to))
        own = T.integer(x.type.bits)
        return equal(convert(x, to), saturate(convert(x, own), to)) if 1 < to.bits < own.bits else None

    return at_one_width


def _bytes_to_halves(convert: LaneOp, extension: LaneOp) -> Rule:
    @rule(name=f"{convert}_of_bytes_by_halves", types=[i8], on=vectors)
    def through_halves(x: Int) -> Equation:
        return equal(convert(x, f16), convert(extension(x, i16), f16))

    return through_halves


def _counts(draw: samples.Draws) -> Term:
    return T.ctpop(T.var("x", draw.one_of(WORDS[1:]).with_lanes(draw.one_of((2, 1, 3)))))


@computed(T.ctpop, samples=_counts)
def count_ones_by_halves(term: Term, _: View) -> Iterator[Term]:
    t = term.type
    if t.lanes and t.element in WORDS[1:] and not t.scalable:
        halves = T.bitcast(term.args[0], T.vec(2 * t.lanes, T.integer(t.bits // 2)))
        yield uadd_halves(T.bitcast(T.ctpop(halves), t))


def _products(draw: samples.Draws) -> Term:
    x, y = (T.var(name, T.i64.with_lanes(2)) for name in "xy")
    return x * draw.one_of((y, lshr(y, 32), draw.constant(y.type)))


@computed(T.mul, samples=_products)
def cross_products_by_halves(term: Term, view: View) -> Iterator[Term]:
    """Only their low halves matter, which one multiplication of 32-bit lanes gives."""
    if term.type.lanes and term.type.bits == 64 and not term.type.scalable:
        x, y = term.args
        lows = [
            T.from_bits([lane & i32.max_unsigned for lane in each.attrs], each.type)
            if each.op is CONST
            else T.zext(T.trunc(each, i32), each.type)
            for each in term.args
        ]
        is_small = view.facts(y).umax <= i32.max_unsigned
        swapped = folded(shl if is_small else T.rotl, y.type, (y, T.from_bits(32, y.type)))
        crossed = bitcast_lanes(bitcast_lanes(x, 32) * bitcast_lanes(swapped, 32), 64)
        yield (crossed if is_small else uadd_halves(crossed) << 32) + lows[0] * lows[1]


def _extremes(draw: samples.Draws) -> Term:
    vector = T.var("a", f16.with_lanes(3, draw.one_of((False, True))))
    return T.reduce(vector, draw.one_of((None, T.var("x", f16))), by=draw.one_of((T.minnum, T.maxnum)))


@computed(REDUCE, samples=_extremes)
def reduce_skipping_every_nan(term: Term, _: View) -> Iterator[Term]:
    if by := {T.minnum: T.minimumnum, T.maxnum: T.maximumnum}.get(term.attrs[0]):
        yield T.reduce(*term.args, by=by)


def _mask_casts(draw: samples.Draws) -> Term:
    lanes = draw.one_of((16, 32, 64))
    return T.bitcast(T.var("on", T.i1.with_lanes(lanes)), T.integer(lanes))


@computed(BITCAST, samples=_mask_casts)
def mask_to_integer_by_pairs(term: Term, _: View) -> Iterator[Term]:
    """Each lane keeps its own bit of a byte, and three rounds of adding neighbours put each byte together."""
    (mask,) = term.args
    if mask.type.element is T.i1 and term.type in WORDS[1:]:
        bits = T.sext(mask, i8) & T.const([1 << lane % 8 for lane in range(mask.type.lanes)], mask.type.with_bits(8))
        for _round in range(3):
            bits = T.deinterleave(bits, odd=0) + T.deinterleave(bits, odd=1)
        yield T.bitcast(bits, term.type)


@computed(REDUCE, samples=samples.reductions)
def reduce_logic_in_a_word(term: Term, _: View) -> Iterator[Term]:
    """A shifted operand lets one instruction fold a general register in half."""
    vector, (by,) = term.args[0], term.attrs
    size, lane = vector.type.size, vector.type.bits
    if (
        by in (T.and_, T.or_, T.xor)
        and len(term.args) == 1
        and size in (32, 64)
        and lane > 1
        and not vector.type.scalable
    ):
        word = T.bitcast(vector, T.integer(size))
        for distance in (each for each in (32, 16, 8) if lane <= each < size):
            word = by(word, lshr(word, distance))
        yield resize(word, term.type)


def _masked_accesses(draw: samples.Draws) -> Term:
    return samples.converting_accesses(draw)


@computed(MASKED_LOAD, MASKED_STORE, GATHER, SCATTER, INDEXED_GATHER, INDEXED_SCATTER, samples=_masked_accesses)
def access_lanes_by_mask_bits(term: Term, _: View) -> Iterator[Term]:
    """One instruction tests a bit and skips an access, so the whole mask moves to a general register once."""
    mask = term.args[3 if term.type is T.mem else 2]
    if mask.op is not CONST and 2 < mask.type.lanes <= 64 and not mask.type.scalable:
        bits = mask_bits(mask)
        guards = [T.ne(bits & 1 << lane, 0) for lane in range(mask.type.lanes)]
        lanes = lanes_from(term, [guards if arg is mask else scalars_of(arg) for arg in term.args])
        yield lanes[0] if term.type is T.mem else T.concat(*lanes)


def _variable_lanes(draw: samples.Draws) -> Term:
    element = draw.one_of(WORDS)
    return T.extract_element(
        T.var("a", element.with_lanes(128 // element.bits)), T.var("k", i8) & 128 // element.bits - 1
    )


@computed(EXTRACT_ELEMENT, samples=_variable_lanes)
def variable_lane_by_table(term: Term, view: View) -> Iterator[Term]:
    (vector, index), size = term.args, term.type.bits // 8
    is_inside = view.facts(index).umax < vector.type.lanes and not vector.type.scalable
    if index.op is not CONST and is_inside and term.type in WORDS and vector.type.size in (64, 128):
        table = bitcast_lanes(vector if vector.type.size == 128 else T.concat(vector, vector), 8)
        first = resize(index, term.type) * (term.type.max_unsigned // 0xFF * size)
        places = T.splat(first + int.from_bytes(bytes(range(size)), "little"), term.type.with_lanes(8 // size))
        yield T.extract_element(bitcast_lanes(T.permute(table, bitcast_lanes(places, 8)), term.type.bits), 0)


LOWERINGS = RuleSet.of(
    variable_lane_by_table,
    *(_neon_shift(shift) for shift in (shl, lshr, ashr)),
    *(_skipping_nans(T.minimumnum, fminnm), _skipping_nans(T.maximumnum, fmaxnm)),
    *(_to_integer(fptosi_sat, T.truncate_ssat_s), _to_integer(fptoui_sat, T.truncate_usat_u)),
    *(_bytes_to_halves(T.sitofp, T.sext), _bytes_to_halves(T.uitofp, T.zext)),
    by_floats("neon", fptosi_sat),
    *(count_ones_by_halves, cross_products_by_halves, reduce_skipping_every_nan),
    *(mask_to_integer_by_pairs, reduce_logic_in_a_word, access_lanes_by_mask_bits),
)
