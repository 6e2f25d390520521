"""Puts eqsel's code into a whole module of LLVM IR, and leaves control flow and memory to LLVM."""
