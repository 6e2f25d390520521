"""AArch64 with NEON and SVE2, under the standard procedure call convention."""

PROFILES = ("aarch64", "aarch64-sve2")
ALIASES = {"arm64": "aarch64", "neon": "aarch64", "sve": "aarch64-sve2", "sve2": "aarch64-sve2"}
