"""Cuts out regions of arithmetic that is on vectors already. A region is connected work within one block.

On a GPU, where each thread is a lane, scalar arithmetic is cut out too.
"""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from eqsel.terms import UnsupportedError

from ..ir.flow import innermost_loops, reverse_postorder
from ..ir.instruction import Instruction
from ..ir.module import Block, Definition, Module
from .reading import context, excerpt, obstacle, used_outside

_NOT_ARITHMETIC = frozenset(("ptr", "phi", "freeze", "{", "["))  # Memory and addresses are LLVM's.
_MAY_TRAP = ("udiv", "sdiv", "urem", "srem")
_IN_ADDRESSES = ("add", "sub", "shl", "or", "sext", "zext", "trunc")
_FEWEST_SCALAR_INSTRUCTIONS, _MOST_INSTRUCTIONS = 3, 2000


class Shape(NamedTuple):
    """A region as a function by itself, the same wherever the same work is done."""

    text: str
    invariant: frozenset[int] | None  # The parameters at these places are invariant. Outside a loop it is None.
    is_recurrent: bool  # An iteration may wait for its result from the one before.


class Region(NamedTuple):
    block: str
    members: Sequence[Instruction]
    place: int  # Its code goes before this instruction of the block.
    inputs: Sequence[str]
    outputs: Sequence[str]
    shape: Shape


def _has_vectors(instructions: Sequence[Instruction]) -> bool:
    return any("<" in instruction.text for instruction in instructions)


def _groups(function: Definition, block: Block, members: Container[str]) -> Iterator[tuple[list[int], int]]:
    """Yields each connected group of `members`, as their places in the block and the place for the group's new code.

    A group ends at the first other instruction that uses it, and takes along the members that are ready by then.
    """
    instructions, taken = block.instructions, set[str]()
    places = {instruction.name: place for place, instruction in enumerate(instructions)}
    growing: dict[str, list[int]] = {}

    def join(instruction: Instruction) -> None:
        parts = {id(growing[value]): growing[value] for value in instruction.locals if value in growing}.values()
        whole, *rest = sorted([*parts, [places[instruction.name]]], key=len, reverse=True)
        for part in rest:
            whole += part
            growing.update(dict.fromkeys((instructions[place].name for place in part), whole))
        growing[instruction.name] = whole
        taken.add(instruction.name)

    def take_along(value: str, end: int) -> None:
        pending = [instructions[place].name for place in growing[value]]
        for name in pending:
            for user in function.users[name]:
                is_free = user.name in members and user.name not in taken and user.opcode not in _MAY_TRAP
                if is_free and all(operand in growing or places.get(operand, -1) < end for operand in user.locals):
                    join(user)
                    pending.append(user.name)

    def ended(group: list[int], end: int) -> tuple[list[int], int]:
        for place in group:
            del growing[instructions[place].name]
        return sorted(group), min(end, max(group))

    for place, instruction in enumerate(instructions):
        if instruction.name not in members:
            for value in filter(growing.__contains__, instruction.locals):
                take_along(value, place)
                yield ended(growing[value], place)
        elif instruction.name not in taken:
            join(instruction)
    while growing:
        yield ended(next(iter(growing.values())), len(instructions) - 1)


def _carried(block: Block) -> set[str]:
    """Finds the values that come from a phi, other than as an address."""
    carried: set[str] = set()
    for instruction in block.instructions:
        is_derived = instruction.opcode == "phi" or not carried.isdisjoint(instruction.locals)
        if instruction.name and instruction.type != "ptr" and is_derived:
            carried.add(instruction.name)
    return carried


class _Cutter:
    def __init__(self, module: Module, function: Definition, takes_scalars: bool) -> None:
        self._module, self._function, self._takes_scalars = module, function, takes_scalars
        self._loops = innermost_loops(function)

    def _is_arithmetic(self, instruction: Instruction) -> bool:
        if not instruction.name or not _NOT_ARITHMETIC.isdisjoint(instruction.tokens) or obstacle(instruction):
            return False
        try:
            alone = [Block("%entry", [instruction])]
            return bool(excerpt(self._module, self._function, alone, [(instruction.type, instruction.name)]).function)
        except UnsupportedError:
            return False

    def _members(self, block: Block) -> set[str]:
        """Names the instructions that eqsel may take. LLVM keeps what it folds into branches, masks and addresses."""
        members: set[str] = set()
        for instruction in filter(self._is_arithmetic, reversed(block.instructions)):
            others = [user for user in self._function.users[instruction.name] if user.name not in members]
            is_condition = instruction.type.rstrip(">").split()[-1] == "i1"
            is_offset = instruction.opcode in _IN_ADDRESSES and any(user.opcode == "getelementptr" for user in others)
            if not (others and (is_condition or is_offset)):
                members.add(instruction.name)
        return members

    def regions(self, block: Block) -> Iterator[Region]:
        function, loop, carried = self._function, self._loops.get(block.label), _carried(block)

        def is_invariant(value: str) -> bool:
            return loop is not None and function.homes.get(value) not in loop.labels

        def is_context(maker: Instruction) -> bool:
            return is_invariant(maker.name) and maker.opcode not in _MAY_TRAP and self._is_arithmetic(maker)

        for places, end in _groups(function, block, self._members(block)):
            members = [block.instructions[place] for place in places]
            operands = [value for member in members for value in function.operands(member)]
            outputs = used_outside(function, members)
            is_scalar = not _has_vectors(members)
            is_worthwhile = not is_scalar or (self._takes_scalars and len(members) >= _FEWEST_SCALAR_INSTRUCTIONS)
            if outputs and is_worthwhile and len(members) <= _MOST_INSTRUCTIONS:
                body = [Block("%entry", [*context(function, operands, is_context), *members])]
                text, inputs = excerpt(
                    self._module, function, body, [(function.type_of(name), name) for name in outputs]
                )
                invariant = frozenset(place for place, value in enumerate(inputs) if is_invariant(value))
                is_recurrent = loop is not None and (is_scalar or not carried.isdisjoint(operands))
                shape = Shape(text, invariant if loop else None, is_recurrent)
                yield Region(block.label, members, end, inputs, outputs, shape)


def regions(module: Module, function: Definition, *, takes_scalars: bool = False) -> list[Region]:
    """Lists a function's regions. The code for two regions at one place must go in this order.

    A region is dropped if another takes one of its inner values as an input, as a region in a loop may.
    """
    if not takes_scalars and not any("<" in line for line in function.lines):
        return []
    cutter = _Cutter(module, function, takes_scalars)
    found: list[Region] = []
    for label in reverse_postorder(function):
        block = function.blocks[label]
        if takes_scalars or _has_vectors(block.instructions):
            found += cutter.regions(block)
    inputs = {value for region in found for value in region.inputs}
    return [
        region
        for region in found
        if not any(member.name in inputs and member.name not in region.outputs for member in region.members)
    ]
