"""NumPy's dtypes for eqsel's types. An integer type has no sign, so it has two."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eqsel.rules.matching import PlainView
from eqsel.terms import EvaluationError, Term, TermTypeError, Type, UnsupportedError, f16, f32, f64, i1, i8, trunc
from eqsel.terms.term import lane_bits

Array = NDArray[Any]
_DTYPES: Mapping[Type, tuple[np.dtype[Any], ...]] = {
    i1: (np.dtype(bool),),
    **{i8.with_bits(bits): (np.dtype(f"int{bits}"), np.dtype(f"uint{bits}")) for bits in (8, 16, 32, 64)},
    **{each: (np.dtype(f"float{each.bits}"),) for each in (f16, f32, f64)},
}
_UNSIGNED = ("zext", "truncate_ssat_u", "truncate_usat_u", "fptoui", "fptoui_sat")
_SIGNED = ("sext", "truncate_ssat_s", "fptosi", "fptosi_sat")


def dtypes(type_: Type) -> tuple[np.dtype[Any], ...]:
    if type_.scalable or type_.element not in _DTYPES:
        raise UnsupportedError(f"NumPy has no array of {type_}")
    return _DTYPES[type_.element]


def result_dtypes(result: Term) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """Where some argument is signed, and where all are unsigned. A cast that has a sign decides for both."""
    signed, unsigned = dtypes(result.type)[0], dtypes(result.type)[-1]
    is_signed, is_unsigned = result.op.name in _SIGNED, result.op.name in _UNSIGNED
    if result.op is trunc:
        facts, type_ = PlainView().facts(result.args[0]), result.type
        is_signed = type_.min_signed <= facts.smin and facts.smax <= type_.max_signed
        is_unsigned = facts.umax <= type_.max_unsigned
    return (signed, unsigned) if is_signed == is_unsigned else (signed, signed) if is_signed else (unsigned, unsigned)


def checked(name: str, array: Array, type_: Type) -> Array:
    if array.dtype not in (allowed := _DTYPES[type_.element]):
        wanted = " or ".join(map(str, allowed))
        raise EvaluationError(f"{name} must be an array of {wanted}, not of {array.dtype}: convert it with astype")
    return array


def argument(name: str, value: object, type_: Type) -> Array:
    """A number becomes an array of no dimensions."""
    if type(value) is np.ndarray and value.ndim:
        return checked(name, value, type_)
    if hasattr(value, "mask"):
        raise EvaluationError(f"{name} has a mask, which would be lost: fill it first")
    try:
        if (array := np.asarray(value)).ndim:
            return checked(name, array, type_)
        return np.array(lane_bits(array.item(), type_), f"uint{max(type_.bits, 8)}")
    except (TermTypeError, ValueError) as error:
        raise EvaluationError(f"{name}: {error}") from None
