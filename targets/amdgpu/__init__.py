"""AMDGPU, as device functions."""

PROFILES = ()
