"""Orders operations: depth first, which keeps few values alive; loads before the next store; flags just before use."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from eqsel.targets.operands import MEMORY
from eqsel.targets.target import Setting

from .guards import Guards, Nest
from .operation import Operation, Value

_LOOKAHEAD = 24  # Pulling an operation forward from further away keeps too many values alive.
_MOST_PULLED = 4  # More work than this is not pulled ahead of an operation that sets flags.
_MANY_READERS = 8  # A value with this many readers is not worth reordering them for.


def _sources(operation: Operation) -> list[Operation]:
    return [read.value.source for read in operation.reads if isinstance(read.value.source, Operation)]


def _all_operations(goals: Sequence[Value]) -> list[Operation]:
    """Lists the operations that the goals need, each after those that it reads."""
    seen: dict[Operation, None] = {}
    order, stack = [], [(goal.source, False) for goal in goals if isinstance(goal.source, Operation)]
    while stack:
        operation, entered = stack.pop()
        if entered:
            order.append(operation)
        elif operation not in seen:
            seen[operation] = None
            stack += [(operation, True), *((source, False) for source in _sources(operation))]
    return order


def underlying(value: Value) -> Value:
    """Finds the value whose register an alias shares. One that joins several values stands for itself."""
    while isinstance(value.source, Operation) and value.source.is_alias and len(value.source.reads) == 1:
        value = value.source.reads[0].value
    return value


class _Scheduler:
    def __init__(self, goals: Sequence[Value], tied_last: bool, loads_first: bool) -> None:
        self._tied_last, self._loads_first = tied_last, loads_first
        self.order: list[Operation] = []
        self._done: set[Operation] = set()
        self._waiting: set[Operation] = set()
        self._flags: Operation | None = None
        self._readers: dict[Value, list[Operation]] = defaultdict(list)
        self._height: dict[Operation, int] = {}
        operations = _all_operations(goals)
        self._guards = Guards(operations, goals)
        self._nest: Nest = ()  # These guards are open.
        for operation in operations:
            self._height[operation] = 1 + max([self._height[source] for source in _sources(operation)], default=0)
            if not operation.is_alias or operation.state:
                for read in operation.reads:
                    self._readers[underlying(read.value)].append(operation)

    def _unset_flags(self, operation: Operation) -> Iterator[Operation]:
        """Yields the operations that have yet to set the flags which this one reads, the nearest first."""
        while (source := operation.flags_source) is not None and source not in self._done:
            yield (operation := source)

    def _flags_users(self, operation: Operation) -> list[Operation]:
        outputs = (Value(operation, index) for index in range(len(operation.instruction.outputs)))
        return [user for output in outputs for user in self._readers[output] if user.flags_source is operation]

    def _can_go_before(self, operation: Operation, setter: Operation) -> bool:
        """Tells whether only a little work is left for an operation, none of it a store or waiting for the setter."""
        work = [operation]
        for step in work:
            is_held_back = step is setter or step in self._waiting or step.writes_memory or step.flags_source
            if is_held_back or len(work) > _MOST_PULLED or self._guards.nests.get(step, ()) != self._nest:
                return False
            work += [source for source in _sources(step) if source not in self._done]
        return True

    def _before_setting_flags(self, operation: Operation) -> list[Operation]:
        """Lists the operands of later users of an operation's flags that would overwrite the flags if they ran then."""
        if not operation.instruction.clobbers or operation.flags_source:
            return []
        chain = [operation]
        for link in chain:
            chain += self._flags_users(link)
        sources = (underlying(read.value).source for link in chain[1:] for read in link.reads)
        missing = [source for source in sources if isinstance(source, Operation) and source not in self._done]
        return [source for source in missing if source.instruction.clobbers and self._can_go_before(source, operation)]

    def _prerequisites(self, operation: Operation) -> list[Operation]:
        """Lists what must run before an operation: its operands, and for a store the other readers of its memory."""
        chain = [operation, *self._unset_flags(operation)]
        sources = [source for link in chain for source in _sources(link) if source not in chain]
        last = operation.reads[operation.tied].value.source if self._tied_last and operation.tied is not None else None
        sources.sort(key=lambda source: (not source.writes_memory, source is last, -self._height[source]))
        if not operation.writes_memory:
            return sources
        states = [read.value for read in operation.reads if read.form is MEMORY]
        readers = [reader for state in states for reader in self._readers[state] if reader is not operation]
        writes = [source for source in sources if source.writes_memory]
        outside = self._guards.before[operation][::-1]
        if not self._loads_first:
            return [*writes, *outside, *sources, *readers]
        # A guard's condition comes last, so that its comparison can set the mask of active threads itself.
        readers.sort(key=lambda reader: (reader.is_alias, self._height[reader]))
        return [*writes, *readers, *outside, *sources]

    def _is_ready(self, operation: Operation) -> bool:
        """Tells whether an operation can run at once. A store never counts, as it must keep its place."""
        sources = (underlying(read.value).source for read in operation.reads)
        waits = any(isinstance(source, Operation) and source not in self._done for source in sources)
        if self._guards.nests.get(operation, ()) != self._nest:
            return False
        return not (waits or operation.writes_memory or operation.flags_source not in (None, self._flags))

    def _before_overwriting_a_register(self, operation: Operation) -> list[Operation]:
        """Lists the other readers of the register that an operation overwrites, if they can all go before it."""
        if operation.tied is None or operation.flags_source in self._done:
            return []
        value = underlying(operation.reads[operation.tied].value)
        readers = self._readers[value]
        if len(readers) >= _MANY_READERS:
            return []
        others = [reader for reader in readers if reader is not operation and reader not in self._done]
        if any((bank := other.instruction.outputs[0].form.bank) and bank.is_flags for other in others):
            return []  # What sets flags too early would only have to run again.
        if all(self._is_nearly_ready(other, operation) and not self._must_overwrite(other, value) for other in others):
            return others
        return []

    def _is_nearly_ready(self, operation: Operation, without: Operation) -> bool:
        """Tells whether an operation lacks only operands that are ready themselves and are not `without`."""
        sources = (underlying(read.value).source for read in operation.reads)
        missing = [source for source in sources if isinstance(source, Operation) and source not in self._done]
        if not missing or operation.writes_memory or operation.flags_source:
            return self._is_ready(operation)
        return without not in missing and self._waiting.isdisjoint(missing) and all(map(self._is_ready, missing))

    def _must_overwrite(self, operation: Operation, value: Value) -> bool:
        variants = (operation, *operation.variants)
        return all(
            variant.tied is not None and underlying(variant.reads[variant.tied].value) == value for variant in variants
        )

    def _before_overwriting_flags(self, operation: Operation) -> list[Operation]:
        """Lists the readers of the present flags that are ready, if the operation is about to overwrite the flags."""
        if self._flags is None:
            return []
        if not any(link.instruction.clobbers for link in (operation, *self._unset_flags(operation))):
            return []
        users = [user for user in self._flags_users(self._flags) if user not in self._done]
        ready = [user for user in users if user is not operation and self._is_ready(user)]
        if ready == users and len(users) == 1 and not self._flags_users(users[0]):
            return ready  # The last user may overwrite the flags itself.
        return [user for user in ready if not user.instruction.clobbers]

    def _emit(self, operation: Operation) -> None:
        """Flags cannot be saved, so what set them runs again if they were overwritten."""
        chain = [operation]
        while (source := chain[-1].flags_source) is not None and source is not self._flags:
            chain.append(source)
        for link in reversed(chain):
            self.order.append(link)
            self._done.add(link)
            if link.instruction.clobbers:
                self._flags = link
        if operation.writes_memory:
            self._nest = self._guards.after(operation)

    def run(self, root: Operation) -> None:
        """Schedules an operation after all that it needs. Each stage names more operations that should come first."""
        stack = [(root, 0)]
        stages = (
            self._prerequisites,
            self._before_setting_flags,
            self._before_overwriting_a_register,
            self._before_overwriting_flags,
        )
        while stack:
            operation, stage = stack.pop()
            if operation in self._done:
                continue
            if stage == len(stages):
                self._emit(operation)
                continue
            first = stages[stage](operation)
            if stage > 0:  # The later stages only give advice, which must not make a cycle.
                first = [other for other in first if other not in self._waiting]
            self._waiting.add(operation)
            stack += [(operation, stage + 1), *((other, 0) for other in reversed(first))]


def schedule(goals: Sequence[Value], *, tied_last: bool = False, loads_first: bool = False) -> list[Operation]:
    """Orders the operations that the goals need.

    An operation that sets flags may appear more than once, and only its first run gives its other outputs. With
    `tied_last`, what an operation overwrites is computed just before it, when its result's register may be free. With
    `loads_first`, all the loads between two stores start before anything waits for one of them.
    """
    scheduler = _Scheduler(goals, tied_last, loads_first)
    roots = [goal.source for goal in goals if isinstance(goal.source, Operation)]
    for root in sorted(roots, key=lambda root: not root.writes_memory):
        scheduler.run(root)
    return scheduler.order


def freeing_first(order: Sequence[Operation]) -> list[Operation]:
    """Pulls forward each operation that is the last to read some value, since it frees a register for its result."""
    readers: dict[Value, list[Operation]] = defaultdict(list)
    for operation in order:
        for read in operation.reads:
            readers[read.value].append(operation)
    done: set[Operation] = set()
    pulled: list[Operation] = []

    def frees(operation: Operation) -> bool:
        if operation.writes_memory or operation.flags_source or operation.instruction.clobbers:
            return False
        values = (read.value for read in operation.reads if read.form is not MEMORY)
        return done.issuperset(_sources(operation)) and any({*readers[value]} - done == {operation} for value in values)

    for operation in order:
        if operation in done and not operation.instruction.clobbers:
            continue
        pending = [operation]
        while pending:
            pulled.append(last := pending.pop())
            done.add(last)
            touched = [read.value for read in last.reads]
            touched += [Value(last, index) for index in range(len(last.instruction.outputs))]
            near = dict.fromkeys(
                reader for value in touched if len(readers[value]) < _MANY_READERS for reader in readers[value]
            )
            pending += [reader for reader in near if reader not in done and reader not in pending and frees(reader)]
    return pulled


def grouped_by_setting(order: Sequence[Operation], next_setting: Setting) -> list[Operation]:
    """Pulls forward what can run in the machine's present mode. Stores stay put, and the machine must have no flags."""
    waiting, grouped = list(order), []
    mode: Hashable = None

    def changes_mode(operation: Operation) -> bool:
        return bool(next_setting(mode, operation.instruction.syntax)[1])

    def can_go_now(place: int) -> bool:
        operation, before = waiting[place], waiting[:place]
        is_free = not operation.writes_memory and not any(source in before for source in _sources(operation))
        return is_free and not changes_mode(operation)

    while waiting:
        place = 0
        if changes_mode(waiting[0]):
            place = next(filter(can_go_now, range(1, min(len(waiting), _LOOKAHEAD))), 0)
        grouped.append(waiting.pop(place))
        mode, _ = next_setting(mode, grouped[-1].instruction.syntax)
    return grouped
