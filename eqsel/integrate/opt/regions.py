"""Cuts out regions: arithmetic of one block that hangs together, and can all be done at one point."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import lru_cache
from graphlib import TopologicalSorter
from typing import NamedTuple

from eqsel.terms import Function, UnsupportedError, frem
from eqsel.terms.inexact import INEXACT
from eqsel.terms.llvm import Module
from eqsel.terms.term import walk

from .source import LOCAL, Block, Body, Instruction

_OUTSIDE = re.compile(r"\b(ptr|phi|alloca|freeze|fast|reassoc|contract|arcp|afn|asm)\b|[{\[]|@(?!llvm\.)")
"""Memory and addresses are LLVM's. So is what fast-math flags leave open, as the output would change."""
_MAY_TRAP = ("udiv", "sdiv", "urem", "srem")
_IN_ADDRESSES = ("add", "sub", "shl", "or", "sext", "zext", "trunc")
_NOTES = re.compile(r"^tail |,? ![\w.]+ !\d+| #\d+")
_CONTEXT = 4  # levels of the instructions that make an invariant operand
_FEWEST_SCALAR, _MOST = 3, 2000  # instructions


class Shape(NamedTuple):
    """A region as a function by itself, the same wherever the same work is done."""

    text: str
    invariant: frozenset[int] | None  # the places of such parameters, or None outside a loop
    is_recurrent: bool  # an iteration may wait for its result from the last

    @property
    def function(self) -> Function:
        return Module(self.text)["region"]


class Region(NamedTuple):
    block: int
    members: Sequence[Instruction]
    line: int  # before which its code goes
    inputs: Sequence[str]
    outputs: Sequence[str]
    shape: Shape


def _as_function(
    instructions: Sequence[Instruction], outputs: Sequence[str], types: Mapping[str, str]
) -> tuple[str, list[str]]:
    """Its text, and the values that are its arguments."""
    own = {each.name for each in instructions}
    inputs = list(dict.fromkeys(value for each in instructions for value in each.operands if value not in own))
    names = {value: f"%v{at}" for at, value in enumerate([*inputs, *(each.name for each in instructions)])}
    lines = [
        f"{names[each.name]} = {LOCAL.sub(lambda found: names.get(found[0], found[0]), _NOTES.sub('', each.text))}"
        for each in instructions
    ]
    whole, value = f"{{ {', '.join(types[each] for each in outputs)} }}", "poison"
    for at, each in enumerate(outputs):
        lines.append(f"%r{at} = insertvalue {whole} {value}, {types[each]} {names[each]}, {at}")
        value = f"%r{at}"
    header = f"define {whole} @region({', '.join(f'{types[each]} {names[each]}' for each in inputs)}) {{"
    return "\n  ".join([header, *lines, f"ret {whole} {value}"]) + "\n}\n", inputs


@lru_cache(maxsize=1 << 12)
def _is_exact(text: str) -> bool:
    try:
        results = Shape(text, None, False).function.results
    except UnsupportedError:
        return False
    return bool(results) and not any(each.op in (*INEXACT, frem) for each in walk(results))


def _is_arithmetic(instruction: Instruction, body: Body, type_names: Container[str]) -> bool:
    """A value with a type's name could not be told from it."""
    if not instruction.name or _OUTSIDE.search(LOCAL.sub("", f"{instruction.type} {instruction.text}")):
        return False
    if any(each in type_names for each in (instruction.name, *LOCAL.findall(instruction.text))):
        return False
    is_indirect = instruction.opcode == "call" and "@llvm." not in instruction.text
    return not is_indirect and _is_exact(_as_function([instruction], [instruction.name], body.types)[0])


def _members(block: Block, arithmetic: Container[str], users: Mapping[str, Sequence[Instruction]]) -> set[str]:
    """LLVM keeps the conditions and the sums that it would fold into branches, masks and addresses."""
    members: set[str] = set()
    for each in reversed(block.instructions):
        others = [user for user in users[each.name] if user.name not in members]
        is_condition = re.search(r"\bi1\b", each.type)
        is_offset = each.opcode in _IN_ADDRESSES and any(user.opcode == "getelementptr" for user in others)
        if each.name in arithmetic and not (others and (is_condition or is_offset)):
            members.add(each.name)
    return members


def _groups(block: Block, members: Container[str]) -> Iterator[tuple[list[Instruction], int]]:
    """Each with its line. A group ends at the first other instruction to use it, and takes along what is ready."""
    instructions, taken = block.instructions, set[str]()
    lines = {each.name: each.line for each in instructions}
    growing: dict[str, list[Instruction]] = {}

    def join(instruction: Instruction) -> list[Instruction]:
        parts = {id(growing[each]): growing[each] for each in instruction.operands if each in growing}.values()
        whole, *rest = sorted([*parts, [instruction]], key=len, reverse=True)
        for part in rest:
            whole += part
            growing.update(dict.fromkeys((each.name for each in part), whole))
        growing[instruction.name] = whole
        taken.add(instruction.name)
        return whole

    def ended(group: list[Instruction], line: int) -> tuple[list[Instruction], int]:
        for each in group:
            del growing[each.name]
        return sorted(group), min(line, max(group).line)

    for at, instruction in enumerate(instructions):
        if instruction.name in members and instruction.name not in taken:
            join(instruction)
        for value in instruction.operands if instruction.name not in members else ():
            if value not in growing:
                continue
            for later in instructions[at : at + _MOST]:
                is_ready = all(each in growing or lines.get(each, 0) < instruction.line for each in later.operands)
                is_free = later.name in members and later.name not in taken and later.opcode not in _MAY_TRAP
                if is_free and is_ready and any(growing.get(each) is growing[value] for each in later.operands):
                    join(later)
            yield ended(growing[value], instruction.line)
    while growing:
        yield ended(next(iter(growing.values())), instructions[-1].line)


def _carried(block: Block) -> set[str]:
    """The values that come from a phi, other than as an address."""
    found: set[str] = set()
    for each in block.instructions:
        if each.name and each.type != "ptr" and (each.opcode == "phi" or not found.isdisjoint(each.operands)):
            found.add(each.name)
    return found


class _Cutter:
    def __init__(self, body: Body, type_names: Container[str]) -> None:
        self._body, self._users = body, defaultdict[str, list[Instruction]](list)
        self._places = {each.name: place for place, block in enumerate(body.blocks) for each in block.instructions}
        self._arithmetic: dict[str, Instruction] = {}
        for place, block in enumerate(body.blocks):
            earlier: set[str] = set()  # where nothing leads to a block, a value may use itself
            for each in block.instructions:
                for value in each.operands:
                    self._users[value].append(each)
                is_in_order = all(value in earlier or self._places.get(value) != place for value in each.operands)
                if is_in_order and _is_arithmetic(each, body, type_names):
                    self._arithmetic[each.name] = each
                earlier.add(each.name)

    def _is_invariant(self, value: str, block: Block) -> bool:
        return bool(block.loop) and self._places.get(value) not in block.loop

    def _context(self, values: Sequence[str], block: Block) -> list[Instruction]:
        """What makes the invariant operands. That one is a splat, or is narrow, is worth knowing."""
        found: dict[str, Sequence[str]] = {}
        for _ in range(_CONTEXT):
            makers = [self._arithmetic[each] for each in values if each in self._arithmetic]
            makers = [each for each in makers if self._is_invariant(each.name, block) and each.opcode not in _MAY_TRAP]
            found |= {each.name: each.operands for each in makers}
            values = [value for each in makers for value in each.operands]
        return [self._arithmetic[each] for each in TopologicalSorter(found).static_order() if each in found]

    def regions(self, place: int, block: Block) -> Iterator[Region]:
        carried = _carried(block)
        for members, line in _groups(block, _members(block, self._arithmetic, self._users)):
            names, operands = {each.name for each in members}, [value for each in members for value in each.operands]
            outputs = [each.name for each in members if any(user.name not in names for user in self._users[each.name])]
            is_scalar = not any("<" in each.text for each in members)
            if outputs and _FEWEST_SCALAR * is_scalar <= len(members) <= _MOST:
                text, inputs = _as_function([*self._context(operands, block), *members], outputs, self._body.types)
                invariant = frozenset(at for at, each in enumerate(inputs) if self._is_invariant(each, block))
                is_recurrent = bool(block.loop) and (is_scalar or not carried.isdisjoint(operands))
                shape = Shape(text, invariant if block.loop else None, is_recurrent)
                yield Region(place, members, line, inputs, outputs, shape)


def regions(body: Body, type_names: Container[str]) -> list[Region]:
    """Of two at one line, the first comes first. One gives way to a loop's that looks inside it."""
    cutter = _Cutter(body, type_names)
    found = [each for place, block in enumerate(body.blocks) for each in cutter.regions(place, block)]
    inputs = {each for region in found for each in region.inputs}
    return [
        region
        for region in found
        if not any(each.name in inputs and each.name not in region.outputs for each in region.members)
    ]
