"""AMD's GPUs, as device functions."""

PROFILES = ("gfx1100", "gfx600")
ALIASES = dict.fromkeys(("amdgpu", "amdgcn"), "gfx1100")
