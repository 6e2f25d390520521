"""Finds rules offline: short programs of a machine's instructions that do what small terms do, at less cost."""
