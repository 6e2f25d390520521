"""Mechanisms that ask what a vector expression computes, and build that anew. There is one file a mechanism.

Each traces an expression to a summary, which does not depend on its spelling, and offers terms that have the same
summary. `search.py` picks among them by the machine's estimated costs.
"""
