"""Does conditional accesses through a buffer, where the target has no masked instruction for them.

A store of all lanes is one vector store. A load is one vector load where that is harmless: the first and the last of
the aligned blocks that it touches each hold a lane that is on, and all between two such lanes is in one object.
Otherwise the lanes that are on are copied one by one.
"""

from collections.abc import Sequence
from typing import NamedTuple

from eqsel.rules.vectorise.plans import Plan
from eqsel.terms import Term, Type, bitcast, eq, from_bits, i1, i64, load, lshr, mem, memory, ne, var
from eqsel.terms.access import MASKED_LOAD, MASKED_STORE
from eqsel.terms.integers import resize, shift_amount
from eqsel.terms.llvm.printing import spelled
from eqsel.terms.term import fold, walk

from .building import Builder
from .features import Machine

_BLOCK = 16  # Even AArch64's memory tags protect this many aligned bytes as one.
_STAGED_LANES = (8, 16, 32, 64)


class Staged(NamedTuple):
    address: Term
    mask: Term  # The mask is an integer, with a bit for each lane.
    value: Term  # A store has its value here. A load has a plain load, from a pointer that `write_load` defines.


def staged(plan: Plan, machine: Machine) -> tuple[Sequence[Term], list[Staged], list[Staged]]:
    """Returns the plan's roots without the accesses that are staged, then the staged loads, then the staged stores."""
    loads, stores = list[Staged](), list[Staged]()
    is_x86 = machine.toolchain.triple.startswith("x86")  # It has masked loads for lanes of 32 bits and more.

    def step(term: Term, operands: list[Term]) -> Term:
        if term.op not in (MASKED_LOAD, MASKED_STORE) or machine.target.has_mask_registers:
            return term.with_args(operands)
        mask = operands[3 if term.type is mem else 2]
        if mask.type.lanes not in _STAGED_LANES:
            return term.with_args(operands)
        bits = bitcast(mask, i1.with_bits(mask.type.lanes))
        if term.type is mem:
            stores.append(Staged(operands[1], bits, operands[2]))
            return operands[0]
        is_nested = any(below.op is MASKED_LOAD for below in walk([term.args[2]]))
        if is_nested or not plan.iteration.has_provenance or (is_x86 and term.type.bits >= 32):
            return term.with_args(operands)
        loads.append(Staged(operands[1], bits, load(memory, var(f"staged{len(loads)}", i64), term.type)))
        return loads[-1].value

    return fold(plan.roots, step), loads, stores


def masks_and_values(stores: Sequence[Staged]) -> list[Term]:
    """Lists what the selected code must compute for the staged stores."""
    return list(dict.fromkeys(term for store in stores for term in (store.mask, store.value)))


def extra_ops(loads: Sequence[Staged], stores: Sequence[Staged]) -> float:
    """Estimates the instructions around the body. A quarter of the lanes are taken to be copied one by one."""
    masks = {store.mask for store in stores}
    copying = sum(3 * mask.type.bits for mask in masks) + sum(2 * store.mask.type.bits for store in stores)
    return 8 * len(loads) + 12 * len(masks) + copying / 4


def _copy_lanes(builder: Builder, mask: Term, copies: Sequence[tuple[str, str, Type]], done: str) -> None:
    """Writes a loop that copies the lanes that are on, from each source to its target, and then jumps to `done`."""
    left, before, loop = var(builder.name(), mask.type), builder.label, builder.name("lanes")
    builder.branch(ne(mask, 0), loop, done)
    builder.start(loop)
    builder.bind(left, builder.name("left"))
    lane = builder.emit(f"call {mask.type} @llvm.cttz({mask.type} {builder(left)}, i1 true)")
    for source, target, element in copies:
        from_lane = builder.emit(f"getelementptr i{element.bits}, ptr {source}, {mask.type} {lane}")
        to_lane = builder.emit(f"getelementptr i{element.bits}, ptr {target}, {mask.type} {lane}")
        value = builder.emit(f"load i{element.bits}, ptr {from_lane}, align 1")
        builder.emit_effect(f"store i{element.bits} {value}, ptr {to_lane}, align 1")
    rest = left & left - 1
    builder.add_phis(loop, {left: [(builder(mask), before), (builder(rest), loop)]})
    builder.branch(ne(rest, 0), loop, done)


def is_harmless(address: Term, mask: Term, type_: Type) -> Term:
    """Tells whether a whole vector may be loaded. With no lane on, the buffer is loaded instead."""
    size, lane_size, lanes = type_.size // 8, type_.bits // 8, resize(mask, i64)
    block, to_lanes = min(size, _BLOCK), lane_size.bit_length() - 1
    before, after = address & block - 1, -address & block - 1  # This many bytes of those blocks lie outside the vector.
    in_first = lshr(from_bits((1 << block // lane_size) - 1, i64), shift_amount(lshr(before + lane_size - 1, to_lanes)))
    in_last = from_bits(-1, i64) << shift_amount(lshr(after + size - block, to_lanes))
    return eq(mask, 0) | (ne(lanes & in_first, 0) & ne(lanes & in_last, 0))


def write_load(builder: Builder, access: Staged) -> None:
    """Defines the pointer that the body loads from. Its variable must be bound to a name, and the mask to its value."""
    type_, start = access.value.type, builder.label
    buffer = builder.emit(f"alloca {spelled(type_)}, align 16")
    spare, address = builder.emit(f"ptrtoint ptr {buffer} to i64"), builder(access.address)
    chosen = builder.emit(f"select i1 {builder(ne(access.mask, 0))}, i64 {address}, i64 {spare}")
    sparse, done = builder.name("sparse"), builder.name("staged")
    is_whole = builder(is_harmless(access.address, access.mask, type_))
    likely = '!prof !{!"branch_weights", i32 100, i32 1}'
    builder.emit_effect(f"br i1 {is_whole}, label {done}, label {sparse}", likely)
    with builder.aside():
        builder.start(sparse)
        source, copied = builder.emit(f"inttoptr i64 {address} to ptr"), builder.name("copied")
        _copy_lanes(builder, access.mask, [(source, buffer, type_)], copied)
        builder.start(copied)
        builder.jump(done)
    builder.start(done)
    builder.add_phis(done, {access.value.args[1]: [(chosen, start), (spare, copied)]})


def write_stores(builder: Builder, mask: Term, stores: Sequence[Staged]) -> None:
    """Writes the stores that share a mask. The mask and the stores' values must be bound already."""
    whole, some, done = (builder.name(role) for role in ("whole", "some", "stored"))
    targets = [builder.emit(f"inttoptr i64 {builder(store.address)} to ptr") for store in stores]
    values = [f"{spelled(store.value.type)} {builder(store.value)}" for store in stores]
    buffers = [builder.emit(f"alloca {spelled(store.value.type)}, align 16") for store in stores]
    builder.branch(eq(mask, -1), whole, some)

    def store_to(pointers: Sequence[str]) -> None:
        for value, pointer in zip(values, pointers, strict=True):
            builder.emit_effect(f"store {value}, ptr {pointer}, align 1")

    builder.start(whole)
    store_to(targets)
    builder.jump(done)
    builder.start(some)
    store_to(buffers)
    types = [store.value.type for store in stores]
    with builder.aside():
        _copy_lanes(builder, mask, list(zip(buffers, targets, types, strict=True)), done)
    builder.start(done)
