"""Proofs of rules, and of any two sets of terms."""

from .decide import Verdict
from .equivalence import prove_equivalent
from .rules import prove

__all__ = ["Verdict", "prove", "prove_equivalent"]
