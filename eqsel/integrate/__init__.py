"""Hands selected code to other compilers and to NumPy, and compares it with LLVM's."""
