"""AArch64, with NEON and SVE2."""

PROFILES = ()
