"""Rewrite rules: the language, the library, the prover, and saturation."""

from .combine import RULES
from .language import (
    AnyFloat,
    AnyInt,
    Bits,
    Bool,
    Const,
    Equation,
    Float,
    Int,
    Narrower,
    Rule,
    RuleError,
    RuleSet,
    Value,
    Varying,
    Wider,
    computed,
    equal,
    rule,
    scalars,
    vectors,
)
from .proof import Verdict, prove

__all__ = [
    "RULES", "AnyFloat", "AnyInt", "Bits", "Bool", "Const", "Equation", "Float", "Int", "Narrower", "Rule", "RuleError",
    "RuleSet", "Value", "Varying", "Verdict", "Wider", "computed", "equal", "prove", "rule", "scalars", "vectors",
]  # fmt: skip
