"""Proves code right: the instructions that eqsel selects, and assembly text that anyone wrote."""
