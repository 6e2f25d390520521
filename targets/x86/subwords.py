"""Lowerings of what x86 has only at other lane widths, or only by table: shifts, products and counts."""

from collections.abc import Callable, Iterator
from functools import partial

from eqsel import terms as T
from eqsel.rules.analysis.lanes import bitcast_lanes, contiguous, take
from eqsel.rules.equation import Equation, equal
from eqsel.rules.language import computed, rule, vectors
from eqsel.rules.matching import View
from eqsel.rules.parameters import Const, Int
from eqsel.rules.samples import Draws, Samples
from eqsel.terms import Term, Type, ashr, const, i8, i16, i32, lshr, select, shl, shuffle, ult, var
from eqsel.terms.floating import with_type
from eqsel.terms.numbers import folded, function_of
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, constant_lanes, fold, from_bits, node
from eqsel.terms.types import power_of_two_above
from eqsel.terms.vector import PERMUTE

from .operations import (
    AFFINE_MAP,
    affine_map,
    block_lookup,
    by_one_count,
    byte_distance,
    byte_dot_sat,
    fields,
    fptosi_or_least,
    word_dot,
)

SHIFTS = (shl, lshr, ashr)
_MOST_AMOUNTS = 4


def _binary(draw: Draws) -> Term:
    type_ = draw.one_of((i8, i16, i32)).with_lanes(draw.one_of((4, 2, 16)))
    x, y, op = var("x", type_), var("y", type_), draw.one_of((*SHIFTS, T.mul, T.umulh, T.smulh, T.fixed_mul_round))
    amounts = const([draw.one_of((0, 1, 5, 7)) for _ in range(type_.lanes)], type_)
    return op(x, draw.one_of((y, y & 7, amounts, const(draw.one_of((1, 3, 7, 9)), type_))))


def _shifts(element: Type, *ops: LaneOp, by_constant: bool, of_constant: bool = False) -> Samples:
    def sample(draw: Draws) -> Term:
        type_ = element.with_lanes(draw.one_of((4, 2, 16)))
        amount = const(draw.one_of(range(element.bits)), type_) if by_constant else var("y", type_) & element.bits - 1
        return draw.one_of(ops)(const(0x95, type_) if of_constant else var("x", type_), amount)

    return sample


def _small_extremes(draw: Draws) -> Term:
    return draw.one_of((T.umin, T.umax, T.smin, T.smax))(*[lshr(var(name, T.i64.with_lanes(2)), 32) for name in "xy"])


def _unary(draw: Draws) -> Term:
    type_ = draw.one_of((i8, i16, i32, T.i64)).with_lanes(draw.one_of((4, 3, 32)))
    return draw.one_of((T.ctpop, T.ctlz, T.cttz, T.bitreverse, T.bswap))(var("x", type_))


def _has_pairs(type_: Type) -> bool:
    return type_.lanes > 0 and type_.lanes % 2 == 0 and type_.bits in (8, 16, 32)


def _tidy(term: Term) -> Term:
    return fold([term], lambda each, args: folded(each.op, each.type, tuple(args), each.attrs))[0]


@computed(shl, lshr, samples=_shifts(i8, shl, lshr, by_constant=True))
def shift_bytes_as_words(term: Term, _: View) -> Iterator[Term]:
    x, amount = term.args[0], term.args[1].value
    if _has_pairs(x.type) and x.type.bits == 8 and amount is not None and amount < 8:
        assert isinstance(term.op, LaneOp)
        kept = 0xFF << amount & 0xFF if term.op is shl else 0xFF >> amount
        yield bitcast_lanes(term.op(bitcast_lanes(x, 16), amount), 8) & kept


@computed(*SHIFTS, T.mul, T.umulh, T.smulh, T.fixed_mul_round, samples=_binary)
def by_even_and_odd_lanes(term: Term, _: View) -> Iterator[Term]:
    """Each lane is worked on inside one that is twice as wide, so nothing has to be unpacked."""
    op, bits, lanes = term.op, term.type.bits, term.type.lanes
    if not _has_pairs(term.type) or not isinstance(op, LaneOp):
        return
    (x, y), low = (bitcast_lanes(arg, 2 * bits) for arg in term.args), term.type.max_unsigned
    high = low << bits
    if op in (T.umulh, T.smulh, T.fixed_mul_round):
        xs, ys = (
            [*fields(each, bits, signed=True)] if op is not T.umulh else [each & low, lshr(each, bits)]
            for each in (x, y)
        )
        even, odd, even_half = xs[0] * ys[0], xs[1] * ys[1], 1
        if op is T.fixed_mul_round:
            even, odd, even_half = lshr(even + (1 << bits - 2), bits - 1), odd + (1 << bits - 2) << 1, 0
    elif op is T.mul:
        even, odd, even_half = x * y, lshr(x, bits) * (y & high), 0
    elif op is ashr:
        even, odd, even_half = x << bits >> (y & low), x >> lshr(y, bits), 1
    else:
        even, odd, even_half = (
            op(x if op is shl else x & low, y & low),
            op(x & high if op is shl else x, lshr(y, bits)),
            0,
        )
    even, odd = _tidy(even), _tidy(odd)
    mask = [lanes + lane if lane % 2 else lane + even_half for lane in range(lanes)]
    yield shuffle(bitcast_lanes(even, bits), bitcast_lanes(odd, bits), mask=mask)


@computed(*SHIFTS, samples=_binary)
def shift_by_each_amount(term: Term, _: View) -> Iterator[Term]:
    (x, amounts), op = term.args, term.op
    if (
        amounts.op is CONST
        and isinstance(op, LaneOp)
        and 1 < len(distinct := sorted({*amounts.attrs})) <= _MOST_AMOUNTS
    ):
        mask = [distinct.index(amount) * x.type.lanes + lane for lane, amount in enumerate(amounts.attrs)]
        yield shuffle(*[op(x, amount) if amount else x for amount in distinct], mask=mask)


@computed(*SHIFTS, samples=_binary)
def shift_in_stages(term: Term, view: View) -> Iterator[Term]:
    """One for each bit of the amount, which is moved up to be a blend's sign."""
    (x, amount), op, bits = term.args, term.op, term.type.bits
    if not x.type.lanes or amount.op is CONST or view.facts(amount).umax >= bits or not isinstance(op, LaneOp):
        return
    stages = (bits - 1).bit_length()
    signs = (
        bitcast_lanes(bitcast_lanes(amount, 16) << 5, 8)
        if bits == 8 and _has_pairs(x.type)
        else amount << bits - stages
    )
    for stage in reversed(range(stages)):
        x, signs = select(T.slt(signs, 0), op(x, 1 << stage), x), signs + signs
    yield x


@computed(*SHIFTS, samples=_binary)
def shift_by_each_lanes_count(term: Term, _: View) -> Iterator[Term]:
    (x, amount), op, lanes = term.args, term.op, term.type.lanes
    if 1 < lanes <= _MOST_AMOUNTS and x.type.bits > 8 and amount.op is not CONST and isinstance(op, LaneOp):
        shifted = [by_one_count(op, x, take(amount, [lane])) for lane in range(lanes)]
        yield shuffle(*shifted, mask=[lane * lanes + lane for lane in range(lanes)])


def _by_table(of_nibble: Callable[[int], int], indices: Term) -> Term:
    size = max(power_of_two_above(indices.type.lanes), 16)
    return block_lookup(from_bits([of_nibble(place % 16) for place in range(size)], i8.with_lanes(size)), indices)


def _lookups(draw: Draws) -> Term:
    return T.permute(draw.constant(i8.with_lanes(16)), var("i", i8.with_lanes(draw.one_of((8, 32)))) & 15)


@computed(PERMUTE, samples=_lookups)
def small_table_is_in_every_block(term: Term, view: View) -> Iterator[Term]:
    table, indices = term.args
    if (
        table.op is CONST
        and table.type is i8.with_lanes(16)
        and indices.type.bits == 8
        and view.facts(indices).umax < 16
    ):
        yield _by_table(constant_lanes(table).__getitem__, indices)


def _affine_maps(draw: Draws) -> Term:
    return affine_map(var("x", i8.with_lanes(24)), images=(1, 3, 9, 0, 128, 77, 2, 255), offset=draw.one_of((0, 99)))


@computed(AFFINE_MAP, samples=_affine_maps)
def map_halves_apart(term: Term, _: View) -> Iterator[Term]:
    if term.type.lanes > 16:
        halves = [take(term.args[0], half) for half in contiguous(term.type.lanes)]
        yield T.concat(*[node(AFFINE_MAP, each.type, (each,), term.attrs) for each in halves])


@computed(shl, samples=lambda draw: _shifts(draw.one_of((i16, i8)), shl, by_constant=False)(draw))
def shl_by_table_of_powers(term: Term, view: View) -> Iterator[Term]:
    x, amount = term.args
    if x.type.lanes and x.type.bits == 8 and amount.op is not CONST and view.facts(amount).umax < 16:
        yield x * _by_table(lambda nibble: 1 << nibble, amount)
    if x.type.lanes and x.type.bits == 16 and amount.op is not CONST and view.facts(amount).umax < 16:
        both_bytes = bitcast_lanes(amount * 0x0101 ^ 0x0800, 8)
        yield x * bitcast_lanes(_by_table(lambda nibble: 1 << nibble, both_bytes), 16)


@rule(types=(i8, i16, i32), on=vectors)
def shl_by_multiplying(x: Int, c: Const) -> Equation:
    return equal(x << c, x * (1 << c))


@rule(types=[i32], on=vectors)
def shl_by_float_exponent(x: Int, amount: Int) -> Equation:
    power = fptosi_or_least(with_type((amount << 23) + 0x3F80_0000, T.f32), i32)
    return equal(x << amount, x * power, when=ult(amount, 32))


@rule(types=[i16], on=vectors)
def lshr_by_high_product(x: Int, c: Const) -> Equation:
    return equal(lshr(x, c), T.umulh(x, 1 << 16 - c), when=T.ne(c, 0))


@rule(types=[i16], on=vectors)
def lshr_by_high_product_or_not(x: Int, c: Const) -> Equation:
    return equal(lshr(x, c), T.umulh(x, 1 << 16 - c) | x & T.sext(T.eq(c, 0), i16))


def _uneven_shifts(draw: Draws) -> Term:
    x = var("x", i16.with_lanes(4)) & draw.one_of((255, 1023))
    return lshr(x, const([draw.one_of((0, 2, 7)) for _ in range(4)], x.type))


@computed(lshr, samples=_uneven_shifts)
def lshr_after_lining_up(term: Term, view: View) -> Iterator[Term]:
    x, amounts = term.args
    most = max(amounts.attrs) if amounts.op is CONST and amounts.value is None else x.type.bits
    if most < x.type.bits and view.facts(x).umax << most - min(amounts.attrs) <= x.type.max_unsigned:
        yield lshr(x * from_bits([1 << most - each for each in amounts.attrs], x.type), most)


@rule(types=(i8, i16, i32), on=vectors)
def rotl_by_both_halves_of_a_product(x: Int, c: Const) -> Equation:
    power = 1 << (c & x.type.bits - 1)
    return equal(T.rotl(x, c), x * power | T.umulh(x, power))


def _reversed(nibble: int) -> int:
    return int(f"{nibble:04b}"[::-1], 2)


def _trailing(nibble: int, otherwise: int) -> int:
    return (nibble & -nibble).bit_length() - 1 if nibble else otherwise


@computed(T.ctpop, T.ctlz, T.cttz, T.bitreverse, samples=_unary)
def bytes_by_nibble_tables(term: Term, _: View) -> Iterator[Term]:
    (x,) = term.args
    if not x.type.lanes or x.type.bits != 8:
        return
    low, high = x & 15, lshr(x, 4)
    if term.op is T.ctpop:
        yield _by_table(int.bit_count, low) + _by_table(int.bit_count, high)
    elif term.op is T.ctlz:  # a byte whose top bit is set looks up zero, which is its count
        yield T.umin(
            _by_table(lambda n: 8 - n.bit_length(), x), _by_table(lambda n: 4 - n.bit_length() if n else 8, high)
        )
    elif term.op is T.cttz:
        yield T.umin(_by_table(lambda n: _trailing(n, 8), low), _by_table(lambda n: 4 + _trailing(n, 4), high))
    else:
        yield _by_table(lambda n: _reversed(n) << 4, low) | _by_table(_reversed, high)


@computed(T.ctpop, T.ctlz, T.bitreverse, T.bswap, samples=_unary)
def lanes_by_their_parts(term: Term, _: View) -> Iterator[Term]:
    (x,), bits = term.args, term.type.bits
    if not x.type.lanes or bits not in (16, 32, 64):
        return
    as_bytes = bitcast_lanes(x, 8)
    if term.op is T.ctlz:
        counts = bitcast_lanes(T.ctlz(bitcast_lanes(x, bits // 2)), bits)
        above = lshr(counts, bits // 2)
        is_empty = bitcast_lanes(T.sext(T.eq(bitcast_lanes(x, bits // 2), 0), i8.with_bits(bits // 2)), bits)
        yield above + (counts & lshr(is_empty, bits // 2))
    elif term.op is T.ctpop:
        counts = T.ctpop(as_bytes)
        pairs = byte_dot_sat(bitcast_lanes(counts, 16), 0x0101)
        yield (
            pairs
            if bits == 16
            else word_dot(bitcast_lanes(pairs, 32), 0x1_0001)
            if bits == 32
            else byte_distance(bitcast_lanes(counts, 64), 0)
        )
    else:
        swapped = shuffle(as_bytes, mask=[place ^ bits // 8 - 1 for place in range(as_bytes.type.lanes)])
        yield bitcast_lanes(swapped if term.op is T.bswap else T.bitreverse(swapped), bits)


@computed(*SHIFTS, samples=_shifts(i8, *SHIFTS, by_constant=False, of_constant=True))
def shift_constant_by_table(term: Term, view: View) -> Iterator[Term]:
    x, amount = term.args
    if x.type.lanes and x.type.bits == 8 and (value := x.value) is not None and view.facts(amount).umax < 16:
        yield _by_table(partial(function_of(term), value), amount)


@computed(T.umin, T.umax, T.smin, T.smax, samples=_small_extremes)
def extreme_of_small_by_halves(term: Term, view: View) -> Iterator[Term]:
    if term.type.lanes and term.type.bits == 64 and all(view.facts(arg).umax <= i32.max_unsigned for arg in term.args):
        unsigned = T.umin if term.op in (T.umin, T.smin) else T.umax
        yield bitcast_lanes(unsigned(*[bitcast_lanes(arg, 32) for arg in term.args]), 64)
