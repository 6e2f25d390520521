"""Reads AMDGPU assembly."""
