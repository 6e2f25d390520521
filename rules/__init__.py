"""Rewrite rules: the language, the library, the prover, and saturation."""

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
from .library import RULES
from .proof import Verdict, prove

__all__ = [
    "RULES", "AnyFloat", "AnyInt", "Bits", "Bool", "Const", "Equation", "Float", "Int", "Narrower", "Rule", "RuleError",
    "RuleSet", "Value", "Varying", "Verdict", "Wider", "computed", "equal", "prove", "rule", "scalars", "vectors",
]  # fmt: skip
