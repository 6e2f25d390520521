"""Float operations that need only come close: the exponentials and logarithms, and whatever carries LLVM's `afn` flag.

Each definition is far closer than f32 can tell, and serves as the reference. A target that has a way to compute one
commits to that, and its documentation gives the error.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from .flags import second_product
from .floating import bits_of, with_type
from .op import FLOAT_UNARY, LaneOp
from .primitives import fdiv, feq, flt, fpext, fptosi_sat, fptrunc, frem, roundeven, select, sitofp, sqrt
from .term import Op, Term, const
from .types import f64, i64

BASES = {"": math.e, "2": 2.0, "10": 10.0}


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    return reduce(lambda total, coefficient: total * x + coefficient, reversed(coefficients), const(0, x.type))


def _exp2(x: Term) -> Term:
    x = select(flt(x, -2000), -2000, select(flt(2000, x), 2000, x))
    whole = fptosi_sat(roundeven(x), i64)
    fraction = _polynomial(x - roundeven(x), [math.log(2) ** n / math.factorial(n) for n in range(14)])
    first, second = (with_type(power + 1023 << 52, f64) for power in (whole >> 1, whole - (whole >> 1)))
    return fraction * first * second


def _log2(x: Term) -> Term:
    is_tiny = flt(x, 2.0**-1000)
    bits = bits_of(select(is_tiny, x * 2.0**100, x))
    exponent = bits - const(math.sqrt(0.5), f64).attrs[0] >> 52
    fraction = with_type(bits - (exponent << 52), f64)
    ratio = (fraction - 1) / (fraction + 1)
    series = ratio * _polynomial(ratio * ratio, [2 / math.log(2) / (2 * n + 1) for n in range(11)])
    finite = sitofp(select(is_tiny, exponent - 100, exponent), f64) + series
    return select(flt(0, x), select(feq(x, math.inf), x, finite), select(feq(x, 0), -math.inf, sqrt(x)))


def _in_doubles(name: str, function: Callable[[Term], Term]) -> LaneOp:
    def definition(x: Term) -> Term:
        return function(x) if x.type.element is f64 else fptrunc(function(fpext(x, f64)), x.type.element)

    return LaneOp(name, FLOAT_UNARY, definition=definition)


def _exponential(suffix: str) -> LaneOp:
    return _in_doubles(f"exp{suffix}", lambda x: _exp2(x * math.log2(BASES[suffix])))


def _logarithm(suffix: str) -> LaneOp:
    return _in_doubles(f"log{suffix}", lambda x: _log2(x) / math.log2(BASES[suffix]))


def _approximate(op: LaneOp, prefix: str = "approximate") -> LaneOp:
    def definition(*operands: Term) -> Term:
        return op(*operands)

    return LaneOp(f"{prefix}_{op}", op.signature, definition=definition)


EXPONENTIALS = {base: _exponential(suffix) for suffix, base in BASES.items()}
LOGARITHMS = {base: _logarithm(suffix) for suffix, base in BASES.items()}
TRANSCENDENTAL = (*EXPONENTIALS.values(), *LOGARITHMS.values())
APPROXIMATE: dict[Op, LaneOp] = {op: _approximate(op) for op in (*TRANSCENDENTAL, fdiv, frem, sqrt)}
CLOSE: dict[Op, LaneOp] = {op: _approximate(op, "close") for op in (fdiv, sqrt)}
"""The forms that `!fpmath` allows for f32. They are within 2.5 ulp, and a reciprocal is within 1 ulp."""
INEXACT = (*TRANSCENDENTAL, *APPROXIMATE.values(), *CLOSE.values(), second_product)
LIBRARY_CALLS: dict[Op, LaneOp] = {form: op for op in TRANSCENDENTAL for form in (op, APPROXIMATE[op])}
"""The library function behind each operation. A target that has no way of its own to compute one refuses it."""
