"""NumPy's dtypes for eqsel's types. An integer type has no sign, so it has two."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eqsel.terms import EvaluationError, Term, TermTypeError, Type, UnsupportedError, f16, f32, f64, i1, i8
from eqsel.terms.op import Sign
from eqsel.terms.term import lane_bits

Array = NDArray[Any]
_DTYPES: Mapping[Type, tuple[np.dtype[Any], ...]] = {
    i1: (np.dtype(bool),),
    **{i8.with_bits(bits): (np.dtype(f"int{bits}"), np.dtype(f"uint{bits}")) for bits in (8, 16, 32, 64)},
    **{each: (np.dtype(f"float{each.bits}"),) for each in (f16, f32, f64)},
}
_UNSIGNED_CASTS = ("zext", "truncate_ssat_u", "truncate_usat_u", "fptoui", "fptoui_sat")


def dtypes(type_: Type) -> tuple[np.dtype[Any], ...]:
    if type_.scalable or type_.element not in _DTYPES:
        raise UnsupportedError(f"NumPy has no array of {type_}")
    return _DTYPES[type_.element]


def sign_of(value: object) -> Sign:
    """An array or a NumPy number has its dtype's sign, and one of Python's numbers has none."""
    kind = getattr(getattr(value, "dtype", None), "kind", "")
    return "signed" if kind == "i" else "unsigned" if kind == "u" else "either"


def result_dtype(result: Term, sign: Sign, *, is_unsigned: bool) -> np.dtype[Any]:
    """Where either sign gives the right values, the last cast decides, or else whether the arguments are unsigned."""
    if sign == "either" and result.op.name in _UNSIGNED_CASTS:
        sign = "unsigned"
    elif sign == "either" and result.op.name not in ("sext", "truncate_ssat_s", "fptosi", "fptosi_sat"):
        sign = "unsigned" if is_unsigned else "signed"
    return dtypes(result.type)[-1 if sign == "unsigned" else 0]


def checked(name: str, array: Array, type_: Type, sign: Sign) -> Array:
    if array.dtype not in (allowed := _DTYPES[type_.element]):
        wanted = " or ".join(map(str, allowed))
        raise EvaluationError(f"{name} must be an array of {wanted}, not of {array.dtype}: convert it with astype")
    if "either" not in (sign, sign_of(array)) and sign != sign_of(array):
        right = allowed[sign == "unsigned"]
        raise EvaluationError(
            f"the term takes {name} as {sign}, so it would misread an array of {array.dtype}: "
            f"use the {sign_of(array)} operations, or pass {name}.view(np.{right}) if the bits are what you mean"
        )
    return array


def _number(value: Array, type_: Type, sign: Sign) -> Array:
    bits = lane_bits(number := value.item(), type_.element)
    if type_.is_float and number != number:  # A cast keeps a NaN's sign and payload.
        return value.astype(dtypes(type_)[0])
    if (sign == "signed" and number > type_.max_signed) or (sign == "unsigned" and number < 0):
        raise ValueError(f"the term takes it as a {sign} {type_.element}, so it would misread {number}")
    return np.array(bits, f"uint{max(type_.bits, 8)}")


def argument(name: str, value: object, type_: Type, sign: Sign) -> Array:
    """A number becomes an array of no dimensions."""
    if type(value) is np.ndarray and value.ndim:
        return checked(name, value, type_, sign)
    if hasattr(value, "mask"):
        raise EvaluationError(f"{name} has a mask, which would be lost: fill it first")
    try:
        if (array := np.asarray(value)).ndim:
            return checked(name, array, type_, sign)
        return _number(array, type_, sign)
    except (TermTypeError, ValueError) as error:
        raise EvaluationError(f"{name}: {error}") from None
