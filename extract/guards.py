"""Decides which guard each operation of a GPU's thread lies in.

Code inside a guard runs only in the threads that pass it. So an operation belongs to the innermost guard that holds
all of its users, and must come before any guard within that one in which it is used.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from eqsel.terms import UnsupportedError
from eqsel.terms.threads import BEGIN_GUARD, END_GUARD, ESCAPED

from .operation import Operation, Value

Nest = tuple[Operation, ...]
"""The operations that begin the guards around some place, the outermost first."""


def _common_prefix(a: Nest, b: Nest) -> Nest:
    for depth, (x, y) in enumerate(zip(a, b, strict=False)):
        if x is not y:
            return a[:depth]
    return a[: len(b)]


class Guards:
    """The guards around each operation. In `operations`, each must come after those that it reads."""

    def __init__(self, operations: Sequence[Operation], goals: Sequence[Value]) -> None:
        self.nests: dict[Operation, Nest] = {}
        # Each guard reads these operations from outside itself, so they must run before it begins.
        self.before: dict[Operation, list[Operation]] = defaultdict(list)
        self._after: dict[object, Nest] = {}  # These guards are open after each write to memory.
        for operation in operations:
            if operation.state is not None:
                self._place_on_the_chain(operation)
        if any(self._after.values()):
            self._place_by_users(operations, goals)

    def after(self, write: Operation) -> Nest:
        return self._after[write]

    def _place_on_the_chain(self, operation: Operation) -> None:
        """An access to memory lies in the guards that are open after the write whose memory it takes."""
        assert operation.state is not None
        nest = self.nests[operation] = self._after.get(operation.state.source, ())
        if operation.op is BEGIN_GUARD:
            self._after[operation] = (*nest, operation)
        elif operation.writes_memory:
            self._after[operation] = nest[:-1] if operation.op is END_GUARD else nest

    def _place_by_users(self, operations: Sequence[Operation], goals: Sequence[Value]) -> None:
        uses: dict[object, list[Nest]] = defaultdict(list, {goal.source: [()] for goal in goals})
        for operation in reversed(operations):
            if not operation.writes_memory:
                self._place(operation, uses[operation])
            for read in operation.reads:
                uses[read.value.source].append(self.nests[operation])

    def _place(self, operation: Operation, uses: Sequence[Nest]) -> None:
        common = reduce(_common_prefix, uses)
        nest = self.nests.setdefault(operation, common)
        if operation.op is ESCAPED:
            return
        if common[: len(nest)] != nest:
            raise UnsupportedError("a value that is computed inside a guard would be needed outside it")
        if operation.state is None:
            for inner in dict.fromkeys(use[len(nest)] for use in uses if len(use) > len(nest)):
                self.before[inner].append(operation)
