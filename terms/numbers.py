"""The primitives on Python numbers. A lane is its bits, as an unsigned integer."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

from . import ieee
from . import primitives as p
from .op import LaneOp
from .term import CONST, Op, Term, compiled_fold, constant_lanes, from_bits, node, var
from .types import Type

LaneFunction = Callable[..., int]


def _sdiv(a: int, b: int) -> int:
    """Divides as SMT-LIB does: towards zero, and with a value even where the divisor is zero."""
    if b == 0:
        return 1 if a < 0 else -1
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# Each function takes the operands' type first. Its value is then cut to the result's width.
_ON_BITS: dict[Op, LaneFunction] = {
    p.add: lambda t, a, b: a + b,
    p.sub: lambda t, a, b: a - b,
    p.mul: lambda t, a, b: a * b,
    p.and_: lambda t, a, b: a & b,
    p.or_: lambda t, a, b: a | b,
    p.xor: lambda t, a, b: a ^ b,
    p.shl: lambda t, a, b: a << min(b, t.bits),
    p.lshr: lambda t, a, b: a >> min(b, t.bits),
    p.ashr: lambda t, a, b: t.signed(a) >> min(b, t.bits),
    p.udiv: lambda t, a, b: a // b if b else -1,
    p.urem: lambda t, a, b: a % b if b else a,
    p.sdiv: lambda t, a, b: _sdiv(t.signed(a), t.signed(b)),
    p.srem: lambda t, a, b: a - b * _sdiv(t.signed(a), t.signed(b)),
    p.eq: lambda t, a, b: a == b,
    p.ult: lambda t, a, b: a < b,
    p.slt: lambda t, a, b: t.signed(a) < t.signed(b),
    p.select: lambda t, condition, a, b: a if condition else b,
    p.zext: lambda t, a: a,
    p.sext: lambda t, a: t.signed(a),
    p.trunc: lambda t, a: a,
    p.reinterpret: lambda t, a: a,
}

# Rounding to f64 first is harmless for all but fma: f64 has over twice the precision of every other type.
_ON_FLOATS: dict[Op, Callable[..., float | Fraction]] = {
    p.fadd: operator.add,
    p.fsub: operator.sub,
    p.fmul: operator.mul,
    p.fdiv: ieee.divide,
    p.frem: ieee.remainder,
    p.fma: ieee.fused,
    p.sqrt: ieee.square_root,
    p.floor: ieee.to_integral(math.floor),
    p.ceil: ieee.to_integral(math.ceil),
    p.ftrunc: ieee.to_integral(math.trunc),
    p.roundeven: ieee.to_integral(round),
    p.fpext: float,
    p.fptrunc: float,
}

# Each function takes the operands' type and the result's type first.
_MIXED: dict[Op, LaneFunction] = {
    p.feq: lambda t, to, a, b: ieee.decode(t, a) == ieee.decode(t, b),
    p.flt: lambda t, to, a, b: ieee.decode(t, a) < ieee.decode(t, b),
    p.fle: lambda t, to, a, b: ieee.decode(t, a) <= ieee.decode(t, b),
    p.sitofp: lambda t, to, a: ieee.encode(to, t.signed(a)),
    p.uitofp: lambda t, to, a: ieee.encode(to, a),
    p.fptosi_sat: lambda t, to, a: ieee.saturate(ieee.decode(t, a), to.min_signed, to.max_signed),
    p.fptoui_sat: lambda t, to, a: ieee.saturate(ieee.decode(t, a), 0, to.max_unsigned),
}


def template(op: LaneOp, operands: Type, result: Type) -> Term:
    """Returns a scalar term of the operation on variables."""
    types = [operands] * op.signature.arity
    if op.signature.conditional:
        types[0] = operands.with_bits(1)
    return node(op, result, tuple(var(str(place), type_) for place, type_ in enumerate(types)))


@lru_cache(maxsize=8192)
def lane_function(op: LaneOp, operands: Type, result: Type) -> LaneFunction:
    """Returns an operation on one lane, for these element types."""
    mask = result.max_unsigned
    if op.definition:
        term = template(op, operands, result)
        return compile_lane(op.define(term), term.args)
    if op in _ON_FLOATS:
        on_floats = _ON_FLOATS[op]
        return lambda *lanes: ieee.encode(result, on_floats(*[ieee.decode(operands, lane) for lane in lanes]))
    if op in _MIXED:
        mixed = _MIXED[op]
        return lambda *lanes: mixed(operands, result, *lanes) & mask
    on_bits = _ON_BITS[op]
    return lambda *lanes: on_bits(operands, *lanes) & mask


def function_of(term: Term) -> LaneFunction:
    return lane_function(term.op, term.args[-1].type.element, term.type.element)


def compile_lane(body: Term, inputs: tuple[Term, ...]) -> LaneFunction:
    """Returns a scalar term of lane-wise operations, as a function of its variables."""
    return compiled_fold(body, inputs, lambda constant: constant.attrs[0], function_of)


def folded(op: Op, type_: Type, args: tuple[Term, ...], attrs: tuple[object, ...] = ()) -> Term:
    """Builds a term as `node` does, but computes a lane-wise operation whose operands are all constants."""
    for arg in args:
        if arg.op is not CONST:
            return node(op, type_, args, attrs)
    if not isinstance(op, LaneOp):
        return node(op, type_, args, attrs)
    function = lane_function(op, args[-1].type.element, type_.element)
    if all(len(arg.attrs) == 1 for arg in args):
        return from_bits(function(*[arg.attrs[0] for arg in args]), type_)
    return from_bits(list(map(function, *map(constant_lanes, args))), type_)
