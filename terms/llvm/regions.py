"""Nests a GPU function's blocks in guards, so that a branch stays one branch however many accesses follow it.

A block is read within the region of its immediate dominator. It opens a region of its own unless it runs whenever
that dominator does. Each condition is relative to the enclosing region.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..access import memory, memory_age
from ..floating import bits_of, with_type
from ..integers import high_half, pair, resize
from ..primitives import trunc
from ..term import Term, const, fold, node, use_counts
from ..threads import ATOMIC, BEGIN_GUARD, END_GUARD, PERFORMED, begin_guard, confined, end_guard, escaped
from ..types import STANDARD_WIDTHS, i1, i32, i64, i128, mem, ptr
from ..vector import bitcast, concat, extract_element, splat
from .block import both
from .values import SpacePointer, Value, as_term


@dataclass(eq=False)
class _Region:
    parent: "_Region | None"
    condition: Term
    first: Term  # This is the memory as the region begins.
    last: Term | None = None  # This is the memory as it ends, which is known once it is closed.


def _immediate_dominators(sources: Mapping[str, Sequence[str]], order: Sequence[str]) -> dict[str, str]:
    """In a graph without cycles, one pass in topological order finds them all."""
    place, dominators = {label: at for at, label in enumerate(order)}, dict[str, str]()
    for label in order[1:]:
        candidates = set(sources[label])
        while len(candidates) > 1:
            latest = max(candidates, key=place.__getitem__)
            candidates = candidates - {latest} | {dominators[latest]}
        (dominators[label],) = candidates
    return dominators


def _in_registers(mark: Callable[[Term], Term], value: Term) -> Term:
    """Applies a marker to each part of a value that a GPU keeps in registers of its own."""
    type_ = value.type
    if type_.lanes and type_.size == 32 and type_.bits >= 8:
        return bitcast(mark(bitcast(value, i32)), type_)
    if type_.lanes:
        lanes = [_in_registers(mark, extract_element(value, lane)) for lane in range(type_.lanes)]
        return concat(*lanes) if type_.lanes > 1 else splat(lanes[0], type_)
    if type_ is ptr:
        return with_type(mark(bits_of(value)), ptr)
    if type_ is i128:
        return pair(mark(trunc(value, i64)), mark(high_half(value, i64)), i128)
    if type_ is i1 or type_.bits in STANDARD_WIDTHS:
        return mark(value)
    wide = type_.with_bits(next(bits for bits in STANDARD_WIDTHS if bits > type_.bits))
    return trunc(_in_registers(mark, resize(value, wide)), type_)


class Regions:
    """The regions of one function, which are opened and closed as its blocks are read in `order`."""

    def __init__(self, sources: Mapping[str, Sequence[str]], topological: Sequence[str]) -> None:
        self.dominators = _immediate_dominators(sources, topological)
        dominated = defaultdict(list)
        for label, dominator in self.dominators.items():
            dominated[dominator].append(label)
        self.order: list[str] = []
        pending = [topological[0]]
        while pending:
            self.order.append(label := pending.pop())
            pending += reversed(dominated[label])
        self._current = _Region(None, const(1, i1), memory)
        self._of_blocks: dict[str, _Region] = {}
        self._ages: dict[Term, int] = {}

    @property
    def is_guarded(self) -> bool:
        return self._current.parent is not None

    def return_to(self, label: str, state: Term) -> Term:
        """Closes the regions that were opened inside an earlier block's own, and returns the memory after that."""
        while self._current is not self._of_blocks[label]:
            assert self._current.parent is not None
            self._current.last, self._current = state, self._current.parent
            state = end_guard(state)
        return state

    def begin(self, label: str, state: Term, condition: Term) -> Term:
        if condition.value != 1:
            state = begin_guard(state, condition)
            self._current = _Region(self._current, condition, state)
        self._of_blocks[label] = self._current
        return state

    def _is_local(self, value: Term, region: _Region) -> bool:
        """Tells whether a value depends on memory from within a region, so that it cannot be had before that."""
        return memory_age(value, self._ages) >= memory_age(region.first, self._ages)

    def _escaped(self, value: Term, region: _Region) -> Term:
        if region.last is None or not self._is_local(value, region):
            return value
        return _in_registers(partial(escaped, region.last), value)

    def _closed_around(self, label: str) -> list[_Region]:
        """Lists the closed regions that a block lies in, the innermost first."""
        region, closed = self._of_blocks[label], []
        while region.last is not None and region.parent is not None:
            closed.append(region)
            region = region.parent
        return closed

    def reached(self, source: str, taken: Term) -> Term:
        """Restates the condition of a branch out of a block for the region that is open now."""
        for region in self._closed_around(source):
            taken = both(region.condition, self._escaped(taken, region))
        return taken

    def carried(self, source: str, value: Value) -> Value:
        """Restates a value that a block hands to a phi for the region that is open now."""
        if isinstance(value, tuple):
            return tuple(self.carried(source, member) for member in value)
        if isinstance(value, SpacePointer):
            return replace(value, address=as_term(self.carried(source, value.address)))
        term = as_term(value)
        home = next((region for region in self._closed_around(source) if self._is_local(term, region)), None)
        return term if home is None else self._escaped(term, home)

    def confined(self, value: Term) -> Term:
        """Ties a divisor to the open region, as the division may trap in the threads that skip it."""
        if not self.is_guarded or self._is_local(value, self._current):
            return value
        return _in_registers(partial(confined, self._current.first), value)


def without_idle_steps(roots: Sequence[Term]) -> tuple[Term, ...]:
    """Drops the guards that nothing needs, and the old values of atomic updates that nothing reads."""
    users = use_counts(roots)
    is_read: dict[Term, bool] = {}

    def step(term: Term, args: list[Term]) -> Term:
        new = term.with_args(args)
        if term.op is END_GUARD and args[0].op is BEGIN_GUARD and not is_read[args[0]]:
            new = args[0].args[0]
        elif term.op is PERFORMED and users[term.args[1]] == 1 and args[1].attrs[0] != "load":
            new = node(ATOMIC, mem, args[1].args, args[1].attrs)
        if term.type is mem:
            is_read[new] = is_read.get(new, False) or users[term] > 1
        return new

    return fold(roots, step)
