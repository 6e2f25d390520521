"""AMD's GPUs, as device functions."""

PROFILES = ("gfx1100", "gfx600")
