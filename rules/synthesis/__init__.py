"""Finds a shorter term that computes the same as a small expression, however that is written.

Candidates are picked for having the right values on some examples. One is used only once the prover has shown it right
on all inputs.
"""
