"""Solves for the factor of a high product that gives a function's value at every operand."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, product

import numpy as np

from eqsel import terms as t
from eqsel.terms import Term, from_bits
from eqsel.terms.arrays import Array, signed, values
from eqsel.terms.fixed_point import ashr_round, fixed_mul_sat, lshr_round
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp

_OFFSETS = sorted(range(-16, 17), key=abs)
_MOST_OFFERS, _ROUNDING = 12, 1e-7
_SAMPLE = 997  # So many operands rule out most guesses.


def _sample(operands: Array) -> slice:
    return slice(None, None, len(operands) // _SAMPLE + 1)


def _slopes(operands: Array, results: Array, bias: float) -> tuple[float, float] | None:
    """Bounds the real numbers m for which `floor(operand * m + bias)` is the result throughout."""
    is_zero = operands == 0
    if results[is_zero].any():
        return None
    divisors, least_products = operands[~is_zero], results[~is_zero] - bias
    ends = [least_products / divisors, (least_products + 1) / divisors]
    least, most = np.minimum(*ends).max(), np.maximum(*ends).min()
    return (float(least), float(most)) if least < most else None


def _shifts(op: LaneOp, slope: float, *, rounds: bool) -> Sequence[int]:
    """A negative shift raises the operand first. Only one step may round: the product, or the shift after it."""
    if op is t.fixed_mul_round:
        return range(0, -8, -1) if abs(slope) > 2 else (0,)  # Adding the operand once is cheaper than raising it.
    return range(1, 15) if rounds else (0, *range(-1, -8, -1), *range(1, 15))


def _high_parts(y: Term, ends: tuple[int, int], slopes: tuple[float, float], *, rounds: bool) -> Iterator[Term]:
    """Yields products of 16-bit lanes whose slope is within the bounds, each with the least shift that it needs."""
    ways: list[tuple[LaneOp, int]] = [(t.umulh, 16), (t.smulh, 16), (fixed_mul_sat, 15)]
    for op, point in [(t.fixed_mul_round, 15), *ways] if rounds else ways:
        least, most = (0, 0xFFFF) if op is t.umulh else (-0x7FFF, 0x7FFF)
        for shift in _shifts(op, slopes[0], rounds=rounds):
            scale, raised = 2.0 ** (point + shift), max(-shift, 0)
            # The least slope itself will do, unless a negative operand set that bound.
            factor = math.floor(slopes[0] * scale) + 1 if ends[0] < 0 else math.ceil(slopes[0] * scale - _ROUNDING)
            fits = least <= ends[0] << raised and ends[1] << raised <= most
            if fits and least <= factor <= most and factor < slopes[1] * scale:
                high = op(y << raised if raised else y, from_bits(factor, y.type))
                unsigned, signed_shift = (lshr_round, ashr_round) if rounds else (t.lshr, t.ashr)
                yield (unsigned if op is t.umulh else signed_shift)(high, shift) if shift > 0 else high
                break


def _lines(x: Term, operands: Array, results: Array, offset: int, bits: int) -> Iterator[Term]:
    """Yields `k * y + high product of y + c` in lanes of so many bits, where y is x plus the offset."""
    ends = int(operands[0]) + offset, int(operands[-1]) + offset
    slope = int(results[-1] - results[0]) / (ends[1] - ends[0])
    at_zero = int(results[0]) - slope * ends[0]
    constants = results[operands.searchsorted(-offset) : operands.searchsorted(-offset, "right")].tolist()
    if x.type.bits == 8 and ends[0] >= 0 and ends[1] <= 0xFF:
        y = t.zext(x + from_bits(offset, x.type) if offset else x, t.i16)
    else:
        y = resize(x, t.i16, t.sext if operands[0] < 0 else t.zext)
        y = y + from_bits(offset, y.type) if offset else y
    type_, wholes = x.type.with_bits(bits), dict.fromkeys((0, math.floor(slope), round(slope)))

    def bounds(places: slice, constant: int, *, truncates: bool, rounds: bool) -> tuple[float, float] | None:
        moved, rest = operands[places] + offset, results[places] - constant
        return _slopes(moved, rest - (moved < 0) if truncates else rest, 0.5 if rounds else 0)

    constants = constants or [math.floor(at_zero), math.ceil(at_zero)]
    for constant, truncates, rounds in product(constants, {False, ends[0] < 0}, (False, True)):
        on = partial(bounds, constant=constant, truncates=truncates, rounds=rounds)
        if not on(_sample(operands)) or not (slopes := on(slice(None))):
            continue
        for whole in wholes:
            for high in _high_parts(y, ends, (slopes[0] - whole, slopes[1] - whole), rounds=rounds):
                total = resize(high + t.lshr(y, 15) if truncates else high, type_)
                if whole:
                    total += resize(y, type_) if whole == 1 else resize(y, type_) * from_bits(whole, type_)
                yield total + from_bits(constant, type_) if constant else total


def high_products(term: Term, x: Term, span: range) -> list[Term]:
    """Finds terms that equal a function of x alone, wherever x is in the span."""
    operands = np.arange(span.start, span.stop, span.step, dtype=np.int64)
    known = {x: operands.astype(np.uint64) & np.uint64(x.type.max_unsigned)}
    (bits,) = values([term], known)
    results = min((signed(bits, term.type), bits.astype(np.int64)), key=lambda read: np.abs(np.diff(read)).max())
    if np.abs(results - np.linspace(results[0], results[-1], len(span))).max() > 2:
        return []
    sample = _sample(operands)
    few, found = {x: known[x][sample]}, list[Term]()
    for tried, offset in enumerate(dict.fromkeys((0, -span.start, *_OFFSETS))):
        if found and tried > 1:
            break
        for line in islice(_lines(x, operands, results, offset, min(term.type.bits, 16)), _MOST_OFFERS):
            whole = resize(line, term.type, t.sext if results.min() < 0 else t.zext)
            fits_the_sample = np.array_equal(values([whole], few)[0], bits[sample])
            if fits_the_sample and np.array_equal(values([whole], known)[0], bits):
                found.append(whole)
    return found
