"""Runs a term over NumPy arrays, on this processor."""

from .kernel import Kernel, jit

__all__ = ["Kernel", "jit"]
