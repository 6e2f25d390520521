"""How facts flow through each operation. One without an entry here is analysed through its definition."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from eqsel.terms import integers as n
from eqsel.terms import primitives as p
from eqsel.terms import vector as v
from eqsel.terms.numbers import lane_function, template
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, Op, Term, compiled_fold
from eqsel.terms.threads import CONFINED
from eqsel.terms.types import MAX_VSCALE, Type, i1

from .facts import FALSE, TRUE, Facts, between, exactly, join, known_bits, meet, unknown, xor_bits


def _carried(t: Type, a: Facts, b: Facts, carry: int) -> Facts:
    """Returns the known bits of `a + b + carry`. A bit is known where both inputs and the carry into it are."""
    least, most = a.ones + b.ones + carry, ~a.zeros + ~b.zeros + carry
    known = (a.zeros | a.ones) & (b.zeros | b.ones) & (~(most ^ a.zeros ^ b.zeros) | least ^ a.ones ^ b.ones)
    return known_bits(known & ~least, known & least, t)


def _add(t: Type, a: Facts, b: Facts) -> list[Facts]:
    return [
        _carried(t, a, b, 0),
        between(a.umin + b.umin, a.umax + b.umax, t),
        between(a.smin + b.smin, a.smax + b.smax, t),
    ]


def _sub(t: Type, a: Facts, b: Facts) -> list[Facts]:
    bits = _carried(t, a, known_bits(b.ones, b.zeros, t), 1)
    return [bits, between(a.umin - b.umax, a.umax - b.umin, t), between(a.smin - b.smax, a.smax - b.smin, t)]


def _low_run(bits: int) -> int:
    """Returns the ones at the bottom, as a mask."""
    return bits & ~(bits + 1)


def _mul(t: Type, a: Facts, b: Facts) -> list[Facts]:
    corners = [x * y for x in (a.smin, a.smax) for y in (b.smin, b.smax)]
    zeros = (_low_run(a.zeros) + 1) * (_low_run(b.zeros) + 1) - 1
    return [
        known_bits(zeros, 0, t),
        between(a.umin * b.umin, a.umax * b.umax, t),
        between(min(corners), max(corners), t),
    ]


def _signed_hull(t: Type, a: Facts, b: Facts) -> Facts:
    """Bitwise logic keeps the sign copies that both operands have."""
    bound = 1 << t.bits - min(a.sign_bits(t), b.sign_bits(t))
    return between(-bound, bound - 1, t)


def _and(t: Type, a: Facts, b: Facts) -> list[Facts]:
    return [
        known_bits(a.zeros | b.zeros, a.ones & b.ones, t),
        between(0, min(a.umax, b.umax), t),
        _signed_hull(t, a, b),
    ]


def _or(t: Type, a: Facts, b: Facts) -> list[Facts]:
    span = between(max(a.umin, b.umin), min(a.umax + b.umax, t.max_unsigned), t)
    return [known_bits(a.zeros & b.zeros, a.ones | b.ones, t), span, _signed_hull(t, a, b)]


def _xor(t: Type, a: Facts, b: Facts) -> list[Facts]:
    inverted = [between(~x.smax, ~x.smin, t) for x, y in ((a, b), (b, a)) if y.value == t.max_unsigned]
    return [xor_bits(a, b, t), _signed_hull(t, a, b), *inverted]


def _distances(t: Type, amount: Facts) -> tuple[int, int]:
    """Returns the least and the greatest amount of a shift, capped at the width."""
    return min(amount.umin, t.bits), min(amount.umax, t.bits)


def _shl(t: Type, a: Facts, amount: Facts) -> list[Facts]:
    least, most = _distances(t, amount)
    kept = a if least == most else known_bits(_low_run(a.zeros), 0, t)
    bits = known_bits(~(~kept.zeros << least), kept.ones << least, t)
    signed = between(min(a.smin << least, a.smin << most), max(a.smax << least, a.smax << most), t)
    return [bits, between(a.umin << least, a.umax << most, t), signed]


def _lshr(t: Type, a: Facts, amount: Facts) -> list[Facts]:
    least, most = _distances(t, amount)
    bits = [known_bits(a.zeros >> least, a.ones >> least, t)] if least == most else []
    return [between(a.umin >> most, a.umax >> least, t), *bits]


def _ashr(t: Type, a: Facts, amount: Facts) -> list[Facts]:
    least, most = _distances(t, amount)
    bits = [known_bits(t.signed(a.zeros) >> least, t.signed(a.ones) >> least, t)] if least == most else []
    return [between(min(a.smin >> least, a.smin >> most), max(a.smax >> least, a.smax >> most), t), *bits]


def _sdiv(t: Type, a: Facts, b: Facts) -> list[Facts]:
    return [between(-(max(-a.smin, 0) // b.smin), max(a.smax, 0) // b.smin, t)] if b.smin > 0 else []


def _srem(t: Type, a: Facts, b: Facts) -> list[Facts]:
    bound = max(-b.smin, b.smax) - 1 if b.umin else t.max_unsigned
    return [between(max(min(a.smin, 0), -bound), min(max(a.smax, 0), bound), t)]


def _decided(always: bool, never: bool) -> list[Facts]:
    return [TRUE] if always else [FALSE] if never else []


def _eq(_: Type, a: Facts, b: Facts) -> list[Facts]:
    apart = a.umax < b.umin or b.umax < a.umin or a.smax < b.smin or b.smax < a.smin
    return _decided(False, apart or bool(a.zeros & b.ones | a.ones & b.zeros))


def _abs(t: Type, a: Facts) -> list[Facts]:
    return [between(max(a.smin, -a.smax, 0), max(-a.smin, a.smax), t)]


def _cttz(t: Type, a: Facts) -> list[Facts]:
    most = min(_low_run(~a.ones).bit_length() if a.ones else t.bits, a.umax.bit_length() - 1 if a.umin else t.bits)
    return [between(_low_run(a.zeros).bit_length(), most, t)]


def _clamped(t: Type, least: int, most: int, floor: int, ceiling: int) -> list[Facts]:
    return [between(min(max(least, floor), ceiling), min(max(most, floor), ceiling), t)]


# Each function takes the result's type and the operands' facts, and gives facts that all hold.
_TRANSFERS: dict[Op, Callable[..., list[Facts]]] = {
    p.add: _add,
    p.sub: _sub,
    p.mul: _mul,
    p.and_: _and,
    p.or_: _or,
    p.xor: _xor,
    p.shl: _shl,
    p.lshr: _lshr,
    p.ashr: _ashr,
    p.udiv: lambda t, a, b: [between(a.umin // b.umax, a.umax // b.umin, t)] if b.umin else [],
    p.urem: lambda t, a, b: [between(0, min(a.umax, b.umax - 1) if b.umin else a.umax, t)],
    p.sdiv: _sdiv,
    p.srem: _srem,
    p.eq: _eq,
    p.ult: lambda _, a, b: _decided(a.umax < b.umin, a.umin >= b.umax),
    p.slt: lambda _, a, b: _decided(a.smax < b.smin, a.smin >= b.smax),
    p.select: lambda _, on, a, b: [join(a, b) if on.value is None else a if on.value else b],
    p.zext: lambda t, a: [known_bits(a.zeros, a.ones, t), between(a.umin, a.umax, t)],
    p.sext: lambda t, a: [known_bits(a.zeros, a.ones, t), between(a.smin, a.smax, t)],
    p.trunc: lambda t, a: [known_bits(a.zeros, a.ones, t), between(a.umin, a.umax, t), between(a.smin, a.smax, t)],
    p.reinterpret: lambda _, a: [a],
    n.smin: lambda t, a, b: [join(a, b), between(min(a.smin, b.smin), min(a.smax, b.smax), t)],
    n.smax: lambda t, a, b: [join(a, b), between(max(a.smin, b.smin), max(a.smax, b.smax), t)],
    n.umin: lambda t, a, b: [join(a, b), between(min(a.umin, b.umin), min(a.umax, b.umax), t)],
    n.umax: lambda t, a, b: [join(a, b), between(max(a.umin, b.umin), max(a.umax, b.umax), t)],
    n.abs_: _abs,
    n.uadd_sat: lambda t, a, b: _clamped(t, a.umin + b.umin, a.umax + b.umax, 0, t.max_unsigned),
    n.usub_sat: lambda t, a, b: _clamped(t, a.umin - b.umax, a.umax - b.umin, 0, t.max_unsigned),
    n.sadd_sat: lambda t, a, b: _clamped(t, a.smin + b.smin, a.smax + b.smax, t.min_signed, t.max_signed),
    n.ssub_sat: lambda t, a, b: _clamped(t, a.smin - b.smax, a.smax - b.smin, t.min_signed, t.max_signed),
    n.uavg_round: lambda t, a, b: [between(a.umin + b.umin + 1 >> 1, a.umax + b.umax + 1 >> 1, t)],
    n.ctpop: lambda t, a: [between(a.ones.bit_count(), t.bits - a.zeros.bit_count(), t)],
    n.ctlz: lambda t, a: [between(t.bits - a.umax.bit_length(), t.bits - a.umin.bit_length(), t)],
    n.cttz: _cttz,
    n.shift_amount: lambda t, a: [a] if a.umax < t.bits else [],
}


@lru_cache(maxsize=4096)
def analyser(body: Term, inputs: tuple[Term, ...]) -> Callable[..., Facts]:
    """Returns a scalar term of lane-wise operations, as a function from its variables' facts to its own."""
    return compiled_fold(
        body,
        inputs,
        lambda constant: exactly(constant.attrs[0], constant.type),
        lambda term: partial(_lanewise, term.op, term.args[-1].type, term.type),
    )


@lru_cache(maxsize=1 << 15)
def _lanewise(op: LaneOp, operands: Type, result: Type, *args: Facts) -> Facts:
    if all(arg.umin == arg.umax for arg in args):
        return exactly(lane_function(op, operands, result)(*[arg.umin for arg in args]), result)
    if op in _TRANSFERS:
        return meet(result, unknown(result), *_TRANSFERS[op](result, *args))
    # Arithmetic may give any NaN, so nothing is claimed of a float's bits.
    if op.definition is None or operands.is_float:
        return unknown(result)
    term = template(op, operands, result)
    return analyser(op.define(term), term.args)(*args)


@lru_cache(maxsize=1024)
def _regrouped(to: Type, source: Type, a: Facts) -> Facts:
    """Returns the facts of a bitcast between lane widths."""
    if to.bits % source.bits == 0:
        copies = to.max_unsigned // source.max_unsigned
        return meet(to, known_bits(a.zeros * copies, a.ones * copies, to))
    starts = range(0, source.bits, to.bits) if source.bits % to.bits == 0 else ()
    parts = [meet(to, known_bits(a.zeros >> at, a.ones >> at, to)) for at in starts]
    return join(*parts) if parts else unknown(to)


def _of_joined_lanes(to: Type, shuffle: Term, a: Facts) -> Facts:
    """Returns the facts of a shuffle that is cast to a scalar, where each zero lane gives known zero bits."""
    lane = shuffle.type.element
    zeros = sum(lane.max_unsigned << at * lane.bits for at, index in enumerate(*shuffle.attrs) if index == v.ZERO_LANE)
    return meet(to, _regrouped(to, lane, a), known_bits(zeros, 0, to))


def _reduced(term: Term, args: Sequence[Facts]) -> Facts:
    (by,), t, lanes = term.attrs, term.type, term.args[0].type
    if by in (n.smin, n.smax, n.umin, n.umax) or (t is i1 and by in (p.and_, p.or_)):
        return join(*args)
    if by is not p.add or len(args) > 1 or lanes.scalable:
        return unknown(t)
    (a,), count = args, lanes.count
    return meet(t, between(count * a.umin, count * a.umax, t), between(count * a.smin, count * a.smax, t))


@lru_cache(maxsize=4096)
def _of_constant(constant: Term) -> Facts:
    return join(*[exactly(bits, constant.type.element) for bits in set(constant.attrs)])


def transfer(term: Term, args: Sequence[Facts]) -> Facts:
    """Returns a term's facts, given its operands'."""
    op, element = term.op, term.type.element
    if isinstance(op, LaneOp):
        return _lanewise(op, term.args[-1].type.element, element, *args)
    if op is CONST:
        return _of_constant(term)
    if op is v.BITCAST and term.args[0].op is v.SHUFFLE and not term.type.lanes:
        return _of_joined_lanes(element, term.args[0], args[0])
    if op is v.BITCAST:
        return _regrouped(element, term.args[0].type.element, args[0])
    if op is v.REDUCE:
        return _reduced(term, args)
    if op in (v.SPLAT, CONFINED):
        return args[-1]
    if op is v.SHUFFLE:
        return join(*args, exactly(0, element)) if min(term.attrs[0]) < 0 else join(*args)
    if op in (v.EXTRACT_ELEMENT, v.PERMUTE):
        return args[0] if args[1].umax < term.args[0].type.lanes else join(args[0], exactly(0, element))
    if op in (v.CONCAT, v.INTERLEAVE, v.DEINTERLEAVE, v.REVERSE):
        return join(*args)
    if op in (v.EXTRACT_SUBVECTOR, v.INSERT_SUBVECTOR, v.SPLICE):
        return join(*args, exactly(0, element))
    if op is v.STEP_VECTOR:
        return meet(element, between(0, term.type.count_at(MAX_VSCALE) - 1, element))
    if op is v.INSERT_ELEMENT:
        return join(args[0], args[1])
    return meet(element, between(1, MAX_VSCALE, element)) if op is v.VSCALE else unknown(element)
