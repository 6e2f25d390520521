"""AArch64 with NEON and SVE2, under the standard procedure call convention."""

PROFILES = ("aarch64", "aarch64-sve2")
