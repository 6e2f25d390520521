"""Brings neighbouring accesses together in the schedule, for a machine on which one instruction can do two."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from eqsel.terms.access import LOAD, base_and_offset
from eqsel.terms.term import Term, var

from .operation import Operation


def _load_pairs(order: Sequence[Operation]) -> Iterator[tuple[Operation, Operation]]:
    """Finds loads of the same memory state, through the same registers, at neighbouring multiples of their size."""
    groups: dict[object, dict[int, Operation]] = defaultdict(dict)
    loaded: dict[Operation, Term] = {}
    for operation in order:
        meaning = operation.instruction.outputs[0].meaning
        if isinstance(meaning, Term) and meaning.op is LOAD:
            reads = [var(str(place), read.type) for place, read in enumerate(operation.reads)]
            loaded[operation] = load = operation.applied.meanings(reads)[0]
            base, offset = base_and_offset(load.args[1])
            groups[base, load.type.size, *(read.value for read in operation.reads)][offset] = operation
    for group in groups.values():
        for low, operation in sorted(group.items()):
            size = loaded[operation].type.size // 8
            if low in group and low + size in group and low % size == 0:
                yield operation, group.pop(low + size)


def in_pairs(order: Sequence[Operation]) -> list[Operation]:
    """A load brings its neighbour forward. A store waits for the next store, if nothing in between needs it."""
    pairs = {load: pair for pair in _load_pairs(order) for load in pair}
    done: set[Operation] = set()
    together: list[Operation] = []
    held: Operation | None = None
    for operation in order:
        if operation in done:
            continue
        group = pairs.get(operation, (operation,))
        done.update(pairs.get(operation, ()))
        if held is not None and any(read.value.source is held for read in operation.reads):
            together += [held, *group]
            held = None
        elif held is None and operation.writes_memory and operation.flags_source is None:
            held = operation
        else:
            together += group
    return together if held is None else [*together, held]
