"""Reads RISC-V assembly."""
