"""What a loop computes once, before its first iteration."""

from collections.abc import Collection, Sequence, Set
from typing import NamedTuple

from eqsel.rules.egraph.graph import EGraph
from eqsel.targets.convention import Port
from eqsel.terms.term import VAR, Term

from .operation import Operation, Value


def invariant_classes(graph: EGraph, variables: Collection[Term] | None) -> Set[Term] | None:
    """Finds each e-class that needs only constants and these variables. Outside a loop, both are None."""
    if variables is None:
        return None
    pending = [term for term in graph.terms if not term.args and (term.op is not VAR or term in variables)]
    invariant: set[Term] = set()
    for term in pending:
        representative = graph.representative(term)
        if representative not in invariant and invariant.issuperset(map(graph.representative, term.args)):
            invariant.add(representative)
            pending += graph.find(term).users
    return invariant


class Loop(NamedTuple):
    before: tuple[Operation, ...]
    body: tuple[Operation, ...]
    kept: tuple[Value, ...]  # Every iteration reads these invariants, so the body may not overwrite them.


def as_loop(order: Sequence[Operation], goals: Sequence[Value], variables: Collection[Term]) -> Loop:
    """Hoists what needs only the invariant `variables`. Flags do not outlast an iteration, so their setters stay."""
    in_body: set[Operation] = set()

    def varies(value: Value) -> bool:
        return value.source.variable not in variables if isinstance(value.source, Port) else value.source in in_body

    size = -1
    while size < len(in_body):
        size = len(in_body)
        for operation in order:
            if operation in in_body or any(varies(read.value) for read in operation.reads):
                in_body.add(operation)
                if operation.flags_source is not None:
                    in_body.add(operation.flags_source)
    before = tuple(operation for operation in order if operation not in in_body)
    body = tuple(operation for operation in order if operation in in_body)
    needed = dict.fromkeys([*(read.value for operation in body for read in operation.reads), *goals])
    return Loop(before, body, tuple(value for value in needed if not varies(value)))
