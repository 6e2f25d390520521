"""Evaluates lane-wise terms on many inputs at once. Each lane is its bits, in a numpy array."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import primitives as p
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
    spare = WIDEST - type_.bits
    return (bits << np.uint64(spare)).view(np.int64) >> np.int64(spare)


def _floats(bits: Array, type_: Type) -> Array:
    unsigned, floating = _FLOATS[type_]
    return bits.astype(unsigned).view(floating)


# Each function takes the operands' type first. Its value is then cut to the result's width.
_ON_BITS: dict[Op, ArrayFunction] = {
    p.add: lambda t, a, b: a + b,
    p.sub: lambda t, a, b: a - b,
    p.mul: lambda t, a, b: a * b,
    p.and_: lambda t, a, b: a & b,
    p.or_: lambda t, a, b: a | b,
    p.xor: lambda t, a, b: a ^ b,
    p.shl: lambda t, a, b: np.where(b < t.bits, a << b % WIDEST, 0),
    p.lshr: lambda t, a, b: np.where(b < t.bits, a >> b % WIDEST, 0),
    p.ashr: lambda t, a, b: signed(a, t) >> np.minimum(b, t.bits - 1).view(np.int64),
    p.eq: lambda t, a, b: a == b,
    p.ult: lambda t, a, b: a < b,
    p.slt: lambda t, a, b: signed(a, t) < signed(b, t),
    p.select: lambda t, on, a, b: np.asarray(np.where(on, a, b)),
    p.zext: lambda t, a: a,
    p.sext: lambda t, a: signed(a, t),
    p.trunc: lambda t, a: a,
    p.reinterpret: lambda t, a: a,
}
_FLOAT_TESTS: dict[Op, ArrayFunction] = {p.feq: np.equal, p.flt: np.less, p.fle: np.less_equal}


@lru_cache(maxsize=4096)
def array_function(op: LaneOp, operands: Type, result: Type) -> ArrayFunction:
    """Returns an operation for these element types. Its operands are broadcast, as numpy's are."""
    if op.definition:
        term = template(op, operands, result)
        return compiled(op.define(term), term.args)
    if op in _ON_BITS and max(operands.bits, result.bits) <= WIDEST:
        on_bits, mask = _ON_BITS[op], np.uint64(result.max_unsigned)
        return lambda *arrays: on_bits(operands, *arrays).astype(np.uint64, copy=False) & mask
    if op in _FLOAT_TESTS and operands in _FLOATS:
        test = _FLOAT_TESTS[op]
        return lambda a, b: test(_floats(a, operands), _floats(b, operands)).astype(np.uint64)
    one_by_one = np.frompyfunc(lane_function(op, operands, result), op.signature.arity, 1)
    return lambda *arrays: one_by_one(*[bits.astype(object) for bits in arrays]).astype(array(0, result).dtype)


def compiled(root: Term, inputs: Sequence[Term]) -> ArrayFunction:
    """Returns a scalar term as a function of its inputs' arrays."""
    return compiled_fold(root, inputs, lambda constant: array(constant.attrs[0], constant.type), _function_of)


def _function_of(term: Term) -> ArrayFunction:
    assert isinstance(term.op, LaneOp)
    return array_function(term.op, term.args[-1].type, term.type)


def _step(term: Term, args: list[Array]) -> Array:
    return array(term.attrs[0], term.type) if term.op is CONST else _function_of(term)(*args)


def values(roots: Sequence[Term], known: Mapping[Term, Array]) -> tuple[Array, ...]:
    """Returns the values of scalar terms, given those of their variables. A constant's array has one element."""
    with np.errstate(all="ignore"):
        return fold(roots, _step, known)
