"""Reads atomic and volatile accesses, and fences, for a GPU. Each ordering becomes fences around a relaxed access."""

from collections.abc import Sequence
from typing import cast

from ..errors import UnsupportedError
from ..floating import bits_of
from ..primitives import eq
from ..term import Term
from ..threads import Atomic, Ordering, Scope, atomic_access, fence, in_space, performed
from ..types import Type, integer, mem
from ..vector import bitcast
from .block import Block
from .tokens import unescape
from .values import Operands, SpacePointer, Value, as_term

_SCOPES: dict[str, Scope] = {
    "singlethread": "thread",
    "wavefront": "wave",
    **dict.fromkeys(("workgroup", "block"), "block"),
    "cluster": "cluster",
    **dict.fromkeys(("agent", "device"), "device"),
    "": "system",
}
_ORDERINGS = ("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst")


def _synchronisation(line: Operands) -> tuple[Scope, set[str]]:
    """Reads a scope and the orderings after it. A scope that orders one address space is taken to order them all."""
    tokens, orderings = line.tokens, set[str]()
    name = unescape(tokens.group()[0]).decode(errors="replace") if tokens.accept("syncscope") else ""
    while ordering := tokens.accept(*_ORDERINGS):
        orderings.add(ordering)
    tokens.accept(",")
    if (scope := _SCOPES.get(name.removesuffix("one-as").removesuffix("-"))) is None:
        raise UnsupportedError(f"the synchronisation scope {name!r} is not supported")
    return scope, orderings


def read_fence(line: Operands, block: Block) -> Value:
    scope, (ordering,) = _synchronisation(line)
    block.memory = fence(block.memory, ordering=cast(Ordering, ordering), scope=scope)
    return ()


def _access(
    operation: str, pointer: Value, operands: Sequence[Term], type_: Type, line: Operands, block: Block
) -> Term:
    """Reads the rest of the line, and adds the access to the chain. One without an ordering is volatile."""
    scope, orderings = _synchronisation(line)
    if type_.size not in (8, 16, 32, 64) or line.alignment() < type_.size // 8:
        raise UnsupportedError("an atomic or volatile access must have 1, 2, 4 or 8 bytes, and be aligned to its size")
    promises = tuple(sorted(word[1:] for word in line.flags() if word[0] == "!" and not word[1].isdigit()))
    place = pointer if isinstance(pointer, SpacePointer) else SpacePointer("generic", bits_of(as_term(pointer)))
    space = "global" if place.space == "read_only" else place.space
    attributes = Atomic(operation, space, scope if orderings else "volatile", promises)
    # What is only moved or compared is done on an integer.
    moved = type_ if operation.startswith("f") else integer(type_.size)
    address, operands = in_space(place.address, space=space), [bitcast(operand, moved) for operand in operands]
    # Even a relaxed access starts with a fence, whose scope needs no instruction. It keeps earlier loads before it.
    if "seq_cst" in orderings:
        state = fence(block.memory, ordering="seq_cst", scope=scope)
    else:
        state = fence(block.memory, ordering="release", scope=scope if {"release", "acq_rel"} & orderings else "thread")
    if operation == "store":
        block.memory = atomic_access(state, address, operands, mem, attributes)
        return block.memory
    old = atomic_access(state, address, operands, moved, attributes)
    block.memory = performed(state, old)
    if {"acquire", "acq_rel", "seq_cst"} & orderings:
        block.memory = fence(block.memory, ordering="acquire", scope=scope)
    return bitcast(old, type_)


def read_atomic(opcode: str, flags: Sequence[str], line: Operands, block: Block) -> Value:
    """Reads `atomicrmw`, `cmpxchg`, or a load or a store that is atomic or volatile."""
    if opcode == "load":
        type_ = line.type()
        line.tokens.expect(",")
        if not isinstance(type_, Type):
            raise UnsupportedError("a struct or an array cannot be loaded as volatile")
        return _access(opcode, line.pointer(), (), type_, line, block)
    if opcode == "store":
        value = line.term()
        _access(opcode, line.pointer(), [value], value.type, line, block)
        return ()
    pointer, operand = line.pointer(), line.term()
    if opcode == "atomicrmw":
        return _access(flags[-1], pointer, [operand], operand.type, line, block)
    old = _access(opcode, pointer, [operand, line.term()], operand.type, line, block)
    return old, eq(bits_of(old), bits_of(operand))
