"""Reads x86 assembly."""
