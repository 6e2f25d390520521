"""Chooses, orders and allocates instructions by cost. Nothing here knows an instruction set."""
