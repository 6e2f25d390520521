"""Proofs that code does what its source does, however wide the two are and whoever wrote the code."""

from .behaviour import Behaviour, Flattener
from .claims import Comparison, Pair
from .refinement import refines
from .simplifying import Simplifier

__all__ = ["Behaviour", "Comparison", "Flattener", "Pair", "Simplifier", "refines"]
