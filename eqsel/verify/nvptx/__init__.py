"""Reads PTX assembly."""
