"""Reads AArch64 assembly."""
