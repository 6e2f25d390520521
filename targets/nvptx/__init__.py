"""NVIDIA PTX, as device functions."""
