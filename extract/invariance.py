"""What a loop computes once, before its first iteration."""

from collections.abc import Collection, Sequence, Set
from typing import NamedTuple

from eqsel.rules.egraph.graph import EGraph
from eqsel.targets.convention import Port
from eqsel.terms.term import VAR, Term

from .operation import Operation, Value


def invariant_classes(graph: EGraph, variables: Collection[Term] | None) -> Set[Term] | None:
    """The representatives of those that need only constants and these variables, never memory. None outside a loop."""
    if variables is None:
        return None
    pending = [each for each in graph.terms if not each.args and (each.op is not VAR or each in variables)]
    found: set[Term] = set()
    for term in pending:
        if (representative := graph.representative(term)) not in found and found.issuperset(
            map(graph.representative, term.args)
        ):
            found.add(representative)
            pending += graph.find(term).users
    return found


def hoisted_price(price: int) -> int:
    """Next to nothing. Yet it holds a register, which an immediate does not, and of two ways the cheaper wins."""
    return min(price, 10 + price // 200)


class Loop(NamedTuple):
    before: tuple[Operation, ...]
    body: tuple[Operation, ...]
    kept: tuple[Value, ...]  # what every iteration needs, and so none may overwrite


def as_loop(order: Sequence[Operation], goals: Sequence[Value], variables: Collection[Term]) -> Loop:
    """Flags do not outlast an iteration, so what sets them for the body stays in it."""
    in_body: set[Operation] = set()

    def varies(value: Value) -> bool:
        return value.source.variable not in variables if isinstance(value.source, Port) else value.source in in_body

    size = -1
    while size < len(in_body):
        size = len(in_body)
        for operation in order:
            if operation in in_body or any(varies(read.value) for read in operation.reads):
                in_body.update(filter(None, (operation, operation.flags_source)))
    body = tuple(each for each in order if each in in_body)
    needed = dict.fromkeys([*(read.value for each in body for read in each.reads), *goals])
    return Loop(
        tuple(each for each in order if each not in in_body), body, tuple(each for each in needed if not varies(each))
    )
