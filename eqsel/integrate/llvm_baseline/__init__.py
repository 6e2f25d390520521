"""LLVM's own code for some IR, and what it costs under eqsel's model."""
