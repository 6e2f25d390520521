"""AArch64 with NEON and SVE2, under the standard procedure call convention."""

PROFILES = ("aarch64", "aarch64-sve2", "armv8-a")
ALIASES = {"arm64": "aarch64", "neon": "aarch64", "sve": "aarch64-sve2", "sve2": "aarch64-sve2"}
TRIPLES = dict.fromkeys(("aarch64", "arm64"), "armv8-a")  # A triple promises no extension.
