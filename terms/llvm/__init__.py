"""Reads LLVM IR into functions of terms."""

from .module import Module, read_llvm

__all__ = ["Module", "read_llvm"]
