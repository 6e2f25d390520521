"""NVIDIA PTX, as device functions."""

PROFILES = ("sm_90", "sm_80", "sm_75")
