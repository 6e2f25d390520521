"""Packs scalar work into vectors. A loop is unrolled and then packed, and a block is a loop of one iteration.

All of it is pure work on terms. `plans` is the way in, and what cannot be packed raises UnsupportedError.
"""
