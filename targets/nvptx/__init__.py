"""NVIDIA PTX, as device functions."""

PROFILES = ("sm_90",)
