"""The state of one basic block as it is read: when it runs, and what memory holds."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .. import access as m
from ..assumptions import Assumption
from ..errors import UnsupportedError
from ..floating import bits_of
from ..op import LaneOp
from ..primitives import DIVISIONS, select
from ..term import Term, from_bits, undef
from ..threads import in_space
from ..types import Type, integer
from ..vector import bitcast, splat
from .flags import Flags
from .thread import Thread
from .values import SpacePointer, TablePointer, Value, as_term


def both(a: Term, b: Term) -> Term:
    """Returns `a & b` for two conditions, without the operation if either is a constant."""
    if a.value == 1 or b.value == 0:
        return b
    return a if b.value == 1 or a.value == 0 else a & b


def _address(pointer: Value) -> Term:
    if isinstance(pointer, SpacePointer):
        return in_space(pointer.address, space=pointer.space)
    return bits_of(as_term(pointer))


@dataclass
class Block:
    """Every block is computed, so what can trap or touch memory is guarded by whether the block would have run.

    In code for a GPU's threads the memory chain has the guards instead, and there `runs` is always true.
    """

    runs: Term
    memory: Term
    flags: Flags
    assumptions: list[Assumption] = field(default_factory=list)
    thread: Thread | None = None
    confine: Callable[[Term], Term] = lambda divisor: divisor  # This keeps a division inside the guard around it.

    def on_a_gpu(self, what: str) -> Thread:
        """Returns the GPU thread, or refuses `what` if the function is not being read for one."""
        if self.thread is None:
            raise UnsupportedError(f"{what} is supported only by `eqsel compile` for a GPU, so try `eqsel opt`")
        return self.thread

    def assume(self, assumption: Assumption) -> None:
        if isinstance(assumption, Term) and assumption.value != 1:
            self.assumptions.append(assumption if self.runs.value == 1 else ~self.runs | assumption)
        elif not isinstance(assumption, Term) and self.runs.value == 1:
            self.assumptions.append(assumption)

    def guard(self, mask: Term) -> Term:
        """Turns off every lane of a mask unless the block runs."""
        if self.runs.value == 1:
            return mask
        return both(splat(self.runs, mask.type) if mask.type.lanes else self.runs, mask)

    def apply(self, op: LaneOp, a: Term, b: Term, mask: Term | None = None) -> Term:
        """Applies a binary operation. A divisor becomes 1 where the division would not have run, so it cannot trap."""
        if op not in DIVISIONS or b.value not in (None, 0, b.type.max_unsigned):
            return op(a, b)
        on = self.guard(from_bits(1, a.type.with_bits(1)) if mask is None else mask)
        return op(a, self.confine(b if on.value == 1 else select(on, b, 1)))

    def load(self, pointer: Value, distance: int, type_: Type, align: int) -> Term:
        if isinstance(pointer, TablePointer):
            offset = m.advance(pointer.offset, distance)
            return m.lookup(
                offset if self.runs.value == 1 else select(self.runs, offset, 0), type_, table=pointer.table
            )
        address, align = m.advance(_address(pointer), distance), m.alignment_at(align, distance)
        if self.runs.value == 1:
            return m.load(self.memory, address, type_, align=align)
        stored = m.storage_type(type_)
        on = self.guard(from_bits(1, stored.with_bits(1)))
        return m.from_storage(m.masked_load(self.memory, address, on, undef(stored), align=align), type_)

    def store(self, pointer: Value, distance: int, value: Term, align: int) -> None:
        address, align = m.advance(_address(pointer), distance), m.alignment_at(align, distance)
        if value.type.bits == 1 and value.type.size in (16, 32, 64) and not value.type.scalable:
            value = bitcast(value, integer(value.type.size))  # A mask's bits are gathered in a general register.
        if self.runs.value == 1:
            self.memory = m.store(self.memory, address, value, align=align)
        else:
            stored = m.to_storage(value)
            on = self.guard(from_bits(1, stored.type.with_bits(1)))
            self.memory = m.masked_store(self.memory, address, stored, on, align=align)
