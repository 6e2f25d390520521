"""Times calls of `jit` functions beside `np.add` on the same arrays, and beside the same formula in Numba.

Run it as `python benchmarks/jit_calls.py`, after `pip install numba`.
"""

import timeit
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eqsel import Term, f32, i8, i16, i32, jit, lshr, sext, smin, trunc, var, zext

LENGTHS = (1000, 1 << 16, 1 << 20)
_ELEMENTS_TIMED = 2_000_000


class Formula(NamedTuple):
    name: str
    term: Term
    in_python: Callable[[Any, Any], Any]
    dtype: type


def formulas() -> list[Formula]:
    a, b, u, v, x, y = var("a", i16), var("b", i16), var("u", i8), var("v", i8), var("x", f32), var("y", f32)
    return [
        Formula(
            "Rounded product of samples",
            trunc(smin(sext(a, i32) * sext(b, i32) + 16384 >> 15, 32767), i16),
            lambda a, b: np.int16(np.minimum(np.int32(a) * np.int32(b) + 16384 >> 15, 32767)),
            np.int16,
        ),
        Formula(
            "Mean of bytes",
            trunc(lshr(zext(u, i32) + zext(v, i32) + 1, 1), i8),
            lambda u, v: np.uint8(np.int32(u) + np.int32(v) + 1 >> 1),
            np.uint8,
        ),
        Formula("`x * y + x` on floats", x * y + x, lambda x, y: x * y + x, np.float32),
    ]


def microseconds(call: Callable[[], object], length: int) -> float:
    count = max(20, _ELEMENTS_TIMED // length)
    return 1e6 * min(timeit.repeat(call, number=count, repeat=7)) / count


if __name__ == "__main__":
    print("| Formula | Elements | `jit`, µs | `np.add`, µs | `numba.vectorize`, µs |\n| --- | --- | --- | --- | --- |")
    for formula in formulas():
        ours, theirs = jit(formula.term), import_module("numba").vectorize(formula.in_python)
        for length in LENGTHS:
            values: NDArray[Any] = np.random.default_rng(0).integers(100, size=length).astype(formula.dtype)
            first, second = values, values[::-1].copy()
            assert (ours(first, second) == theirs(first, second)).all()
            times = [microseconds(partial(function, first, second), length) for function in (ours, np.add, theirs)]
            print(f"| {formula.name} | {length:,} | {' | '.join(f'{time:.2f}' for time in times)} |")
