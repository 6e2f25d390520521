"""Reads LLVM IR into functions of terms."""

from .module import Module, read_llvm
from .predicated import PREDICATED

__all__ = ["PREDICATED", "Module", "read_llvm"]
