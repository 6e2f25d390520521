"""What one thread of a GPU does besides arithmetic: address spaces, guards, fences, barriers and atomic accesses.

The memory chain orders these operations. Other threads take part in them, so they have no definition, and neither the
evaluator nor the prover takes a term that has one.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .op import StructuralOp
from .term import Term, node
from .types import Type, i32, i64, mem

Space = Literal["generic", "global", "read_only", "constant", "parameter", "shared", "private"]
"""`read_only` is global memory that nothing writes while the kernel runs. `parameter` holds a kernel's arguments."""
Ordering = Literal["acquire", "release", "acq_rel", "seq_cst"]
Scope = Literal["thread", "wave", "block", "cluster", "device", "system", "volatile"]
"""The threads with which an operation synchronises. A volatile access is treated as an atomic one of its own scope."""

# Address spaces

IN_SPACE = StructuralOp("in_space", attributes=("space",))
TO_GENERIC = StructuralOp("to_generic", attributes=("space",))
FROM_GENERIC = StructuralOp("from_generic", attributes=("space",))


def address_type(space: Space) -> Type:
    return i32 if space in ("shared", "private") else i64


def in_space(address: Term, *, space: Space) -> Term:
    """Marks the address of an access with its space. Only a constant may be added to the result."""
    return address if space == "generic" else node(IN_SPACE, i64, (address,), (space,))


def to_generic(address: Term, *, space: Space) -> Term:
    """Returns the generic address of the same place. Global memory has the same addresses in both."""
    return address if space in ("generic", "global", "read_only") else node(TO_GENERIC, i64, (address,), (space,))


def from_generic(address: Term, *, space: Space) -> Term:
    return address if space in ("generic", "global") else node(FROM_GENERIC, address_type(space), (address,), (space,))


# Guards

BEGIN_GUARD, END_GUARD = StructuralOp("begin_guard"), StructuralOp("end_guard")
CONFINED, ESCAPED = StructuralOp("confined"), StructuralOp("escaped")


def begin_guard(state: Term, condition: Term) -> Term:
    """Until the matching `end_guard`, the chain is run only by the threads for which the condition holds."""
    return node(BEGIN_GUARD, mem, (state, condition))


def end_guard(state: Term) -> Term:
    return node(END_GUARD, mem, (state,))


def confined(state: Term, value: Term) -> Term:
    """Ties a value to the guard around `state`, so that work on it that may trap stays inside the guard."""
    return node(CONFINED, value.type, (state, value))


def escaped(state: Term, value: Term) -> Term:
    """Returns a value for use after the guard around this state. It is junk in the threads that skipped the guard."""
    return node(ESCAPED, value.type, (state, value))


# Synchronisation

FENCE = StructuralOp("fence", attributes=("ordering", "scope"))
BARRIER = StructuralOp("barrier")
PERFORMED = StructuralOp("performed")


class Atomic(NamedTuple):
    """The attributes of an atomic access. It is relaxed, and fences give it any stronger ordering."""

    operation: str  # This is `load`, `store`, `cmpxchg`, or an operation of LLVM's `atomicrmw`.
    space: Space
    scope: Scope
    promises: tuple[str, ...] = ()  # These are the kinds of LLVM's metadata on it.


ATOMIC = StructuralOp("atomic", attributes=Atomic._fields, takes_type=True)


def fence(state: Term, *, ordering: Ordering, scope: Scope) -> Term:
    return node(FENCE, mem, (state,), (ordering, scope))


def barrier(state: Term) -> Term:
    """Waits until every thread of the block has arrived or ended."""
    return node(BARRIER, mem, (state,))


def atomic_access(state: Term, address: Term, operands: Sequence[Term], type_: Type, how: Atomic) -> Term:
    """Gives the old value, or the new memory if the type is `mem`. The value must be given to `performed`."""
    return node(ATOMIC, type_, (state, address, *operands), tuple(how))


def performed(state: Term, value: Term) -> Term:
    """Returns the memory after the atomic access that gave this value. So that access runs once, used or not."""
    return node(PERFORMED, mem, (state, value))


OF_THREADS = (
    *(IN_SPACE, TO_GENERIC, FROM_GENERIC, BEGIN_GUARD, END_GUARD, CONFINED, ESCAPED),
    *(FENCE, BARRIER, PERFORMED, ATOMIC),
)
