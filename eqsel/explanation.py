"""Says which rules and instructions led to a program."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from eqsel.extract.execution import execute
from eqsel.rules.egraph import EGraph, Rewrite
from eqsel.terms.term import Term, walk

from .pipeline import Request, run


def _behind(graph: EGraph, roots: Sequence[Term]) -> list[Rewrite]:
    """The rewrites that made the roots' e-nodes, and in turn those that made the e-nodes that they matched."""
    nodes = [graph.canonical(term) for term in walk(roots) if all(arg in graph for arg in term.args) and graph.learn(term)]
    wanted, found = set(nodes), []
    for rewrite in reversed(graph.rewrites):
        made = [graph.canonical(term) for term in walk([rewrite.after], rewrite.operands)] or [graph.canonical(rewrite.after)]
        if graph.canonical(rewrite.after) in wanted and (made[-1].args or rewrite.after.args == ()):
            found.append(rewrite)
            wanted.update(map(graph.canonical, rewrite.matched(graph)))
    return found[::-1]
