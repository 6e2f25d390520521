"""Evaluates lane-wise terms on many inputs at once. Each lane is its bits, in a numpy array."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import primitives as p
from .ieee import quiet_nan
from .numbers import lane_function, template
from .op import LaneOp
from .term import CONST, Op, Term, compiled_fold, fold
from .types import Type, f16, f32, f64

Array = NDArray[Any]
ArrayFunction = Callable[..., Array]

WIDEST = 64
"""A wider lane is held as a Python number, and computed one at a time."""
_FLOATS = {f16: (np.uint16, np.float16), f32: (np.uint32, np.float32), f64: (np.uint64, np.float64)}


def array(bits: int | Sequence[int], type_: Type) -> Array:
    return np.array(bits, np.uint64 if type_.bits <= WIDEST else object, ndmin=1)


def signed(bits: Array, type_: Type) -> Array:
    return _at_the_top(bits, type_) >> WIDEST - type_.bits


def _at_the_top(bits: Array, type_: Type) -> Array:
    """Returns signed words that are in the same order as the signed lanes."""
    return (bits << WIDEST - type_.bits).view(np.int64)


def _floats(bits: Array, type_: Type) -> Array:
    unsigned, floating = _FLOATS[type_]
    return bits.astype(unsigned).view(floating)


def _rounded(numbers: Array, type_: Type) -> Array:
    """Returns the bits of the nearest floats. As in the evaluator, every NaN becomes the usual one."""
    unsigned, floating = _FLOATS[type_]
    bits = numbers.astype(floating).view(unsigned).astype(np.uint64)
    return np.where(np.isnan(numbers), np.uint64(quiet_nan(type_)), bits)


# Each function takes the operands' type first. numpy shifts every bit out if the amount is too large.
_WITHIN_THE_WIDTH: dict[Op, ArrayFunction] = {
    p.and_: lambda t, a, b: a & b,
    p.or_: lambda t, a, b: a | b,
    p.xor: lambda t, a, b: a ^ b,
    p.lshr: lambda t, a, b: a >> b,
    p.eq: lambda t, a, b: (a == b).astype(np.uint64),
    p.ult: lambda t, a, b: (a < b).astype(np.uint64),
    p.slt: lambda t, a, b: (_at_the_top(a, t) < _at_the_top(b, t)).astype(np.uint64),
    p.select: lambda t, on, a, b: np.asarray(np.where(on, a, b)),
    p.zext: lambda t, a: a,
    p.reinterpret: lambda t, a: a,
}
_CUT_TO_THE_WIDTH: dict[Op, ArrayFunction] = {
    p.add: lambda t, a, b: a + b,
    p.sub: lambda t, a, b: a - b,
    p.mul: lambda t, a, b: a * b,
    p.shl: lambda t, a, b: a << b,
    p.ashr: lambda t, a, b: (signed(a, t) >> np.minimum(b, t.bits - 1).view(np.int64)).view(np.uint64),
    p.sext: lambda t, a: signed(a, t).view(np.uint64),
    p.trunc: lambda t, a: a,
}
_FLOAT_TESTS: dict[Op, ArrayFunction] = {p.feq: np.equal, p.flt: np.less, p.fle: np.less_equal}
_ON_DOUBLES: dict[Op, ArrayFunction] = {
    p.fadd: np.add,
    p.fsub: np.subtract,
    p.fmul: np.multiply,
    p.fdiv: np.divide,
    p.sqrt: np.sqrt,
    p.fpext: np.asarray,
    p.fptrunc: np.asarray,
}
_EXACT_IN_A_DOUBLE = 32  # An integer of so many bits is rounded only once on its way through a double.


def _on_floats(op: LaneOp, operands: Type, result: Type) -> ArrayFunction | None:
    if op in _FLOAT_TESTS and operands in _FLOATS:
        test = _FLOAT_TESTS[op]
        return lambda a, b: test(_floats(a, operands), _floats(b, operands)).astype(np.uint64)
    if op in _ON_DOUBLES and operands in _FLOATS and result in _FLOATS:
        on_doubles = _ON_DOUBLES[op]
        return lambda *arrays: _rounded(on_doubles(*[_floats(a, operands).astype(float) for a in arrays]), result)
    if op in (p.sitofp, p.uitofp) and operands.bits <= _EXACT_IN_A_DOUBLE and result in _FLOATS:
        return lambda a: _rounded((signed(a, operands) if op is p.sitofp else a).astype(float), result)
    return None


@lru_cache(maxsize=4096)
def array_function(op: LaneOp, operands: Type, result: Type) -> ArrayFunction:
    """Returns an operation for these element types. Its operands are broadcast, as numpy's are."""
    if op.definition:
        term = template(op, operands, result)
        return compiled(op.define(term), term.args)
    if max(operands.bits, result.bits) <= WIDEST:
        if op in _WITHIN_THE_WIDTH:
            return partial(_WITHIN_THE_WIDTH[op], operands)
        if op in _CUT_TO_THE_WIDTH:
            on_bits, mask = _CUT_TO_THE_WIDTH[op], array(result.max_unsigned, result)
            return lambda *arrays: on_bits(operands, *arrays) & mask
    if on_floats := _on_floats(op, operands, result):
        return on_floats
    one_by_one = np.frompyfunc(lane_function(op, operands, result), op.signature.arity, 1)
    return lambda *arrays: one_by_one(*[bits.astype(object) for bits in arrays]).astype(array(0, result).dtype)


def compiled(root: Term, inputs: Sequence[Term]) -> ArrayFunction:
    """Returns a scalar term as a function of its inputs' arrays."""
    return compiled_fold(root, inputs, lambda constant: array(constant.attrs[0], constant.type), _function_of)


def _function_of(term: Term) -> ArrayFunction:
    assert isinstance(term.op, LaneOp)
    return array_function(term.op, term.args[-1].type, term.type)


def value(term: Term, args: list[Array]) -> Array:
    """Returns the value of a scalar term, given those of its operands. A constant's array has one element."""
    return array(term.attrs[0], term.type) if term.op is CONST else _function_of(term)(*args)


def values(roots: Sequence[Term], known: Mapping[Term, Array]) -> tuple[Array, ...]:
    """Returns the values of scalar terms, given those of their variables."""
    with np.errstate(all="ignore"):
        return fold(roots, value, known)
