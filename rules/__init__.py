"""Rewrite rules: the language, the library, the prover, and saturation."""

from importlib import import_module
from typing import TYPE_CHECKING

from .equation import Equation, RuleError, equal
from .language import Rule, computed, fixed_vectors, rule, scalable_vectors, scalars, vectors
from .parameters import (
    Address,
    Addresses,
    Alignment,
    AnyFloat,
    AnyInt,
    Bits,
    Bool,
    BoolVector,
    Const,
    ConstBoolVector,
    ConstIndex,
    ConstVector,
    Element,
    ExtendingLoad,
    Float,
    FloatVector,
    Gather,
    Index,
    Indices,
    Int,
    IntVector,
    Mask,
    Memory,
    Narrower,
    Offset,
    OtherVector,
    SameSize,
    Scatter,
    TruncatingStore,
    Value,
    Varying,
    VaryingIndex,
    Vector,
    VectorType,
    Wider,
)
from .ruleset import RuleSet

if TYPE_CHECKING:
    from .combine import RULES
    from .proof import Verdict, prove
else:
    _HOMES = {"RULES": "combine", "Verdict": "proof", "prove": "proof"}

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]

    def __getattr__(name: str) -> object:
        """The library and the prover are slow to load, and most files that the launcher sees need only an analysis."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


__all__ = [  # noqa: RUF022
    "RULES", "Equation", "Rule", "RuleError", "RuleSet", "Verdict", "computed", "equal", "prove", "rule",
    "fixed_vectors", "scalable_vectors", "scalars", "vectors", "Int", "Bits", "Float", "Value", "Const", "Varying",
    "Bool", "Wider", "Narrower", "AnyInt", "AnyFloat", "Element", "Vector", "IntVector", "FloatVector", "ConstVector",
    "BoolVector", "ConstBoolVector", "Indices", "OtherVector", "Mask", "Index", "ConstIndex", "VaryingIndex",
    "VectorType", "SameSize", "Offset", "Memory", "Address", "Addresses", "Alignment", "Gather", "Scatter",
    "ExtendingLoad", "TruncatingStore",
]  # fmt: skip
