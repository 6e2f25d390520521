"""A module's functions as blocks of instructions, and the loops among those."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from ..llvm_baseline.editing import NAME, definitions

LOCAL = re.compile(rf'%{NAME}|(?<![%\w])"[^"]*"')  # a string matches too, so that nothing in it is taken for a name
_LABEL = re.compile(rf"({NAME}):")
_STARTS = re.compile(rf"  (?:(%{NAME}) = |(?=[a-z]))(.*)")


class Instruction(NamedTuple):
    line: int  # of the function's body
    name: str
    opcode: str
    type: str
    text: str  # after the name
    operands: Sequence[str]  # those that have a name


class Block(NamedTuple):
    label: str
    instructions: Sequence[Instruction]
    loop: Set[int]  # the places of the blocks in the innermost loop around it
    before_loop: int | None  # the line of the branch into that loop, if there is just one


class Body(NamedTuple):
    name: str
    header: str
    lines: Sequence[str]
    blocks: Sequence[Block]
    types: Mapping[str, str]  # of each value


def _back_edges(successors: Sequence[Sequence[int]]) -> Iterator[tuple[int, int]]:
    seen, path = {0}, {0: iter(successors[0])}
    while path:
        last = next(reversed(path))
        if (step := next(path[last], None)) is None:
            del path[last]
        elif step in path:
            yield last, step
        elif step not in seen:
            seen.add(step)
            path[step] = iter(successors[step])


def _innermost_loops(successors: Sequence[Sequence[int]]) -> dict[int, tuple[Set[int], Sequence[int]]]:
    """For each block in a loop, the loop's blocks and those that enter it."""
    predecessors, loops = defaultdict(list), dict[int, set[int]]()
    for source, targets in enumerate(successors):
        for target in targets:
            predecessors[target].append(source)
    for latch, header in _back_edges(successors):
        loop, pending = loops.setdefault(header, {header}), [latch]
        for each in pending:
            pending += predecessors[each] * (each not in loop)
            loop.add(each)
    return {
        each: (loop, [source for source in predecessors[header] if source not in loop and 0 not in loop])
        for header, loop in sorted(loops.items(), key=lambda each: -len(each[1]))
        for each in loop
    }


def _statements(lines: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    """Each instruction's line, name and text, which for a few goes on over more lines."""
    for at, line in enumerate(lines):
        if found := _STARTS.match(line):
            end = at + 1
            while lines[end].startswith(("    ", "  ]")):
                end += 1
            yield (
                at,
                found[1] or "",
                " ".join([found[2], *(each for each in lines[at + 1 : end] if "#dbg" not in each)]),
            )


def _body(name: str, header: str, text: str, function: Any) -> Body:
    """LLVM gives the types, and the text the rest."""
    lines, types = text.split("\n"), {}
    for argument in function.arguments:
        types[LOCAL.findall(str(argument))[-1]] = str(argument.type)
    statements, listed = _statements(lines), []
    for block in function.blocks:
        instructions = []
        for each, (at, value, rest) in zip(block.instructions, statements, strict=False):
            types[value] = str(each.type) if value else ""
            instructions.append(Instruction(at, value, each.opcode, types[value], rest, LOCAL.findall(rest)))
        listed.append(instructions)
    labels = ["%" + found[1] for found in map(_LABEL.match, lines) if found]
    labels = ["entry"] * (len(listed) - len(labels)) + labels
    places = {label: place for place, label in enumerate(labels)}
    successors = [[places[each] for each in block[-1].operands if each in places] for block in listed]
    loops, blocks = _innermost_loops(successors), []
    for place, (label, instructions) in enumerate(zip(labels, listed, strict=True)):
        loop, entries = loops.get(place, (frozenset(), []))
        branches = [listed[each][-1] for each in entries]
        own = [each._replace(operands=[value for value in each.operands if value in types]) for each in instructions]
        blocks.append(
            Block(label, own, loop, branches[0].line if [each.opcode for each in branches] == ["br"] else None)
        )
    return Body(name, header, lines, blocks, types)


def bodies(module: str, names: Container[str]) -> list[Body]:
    from llvmlite import binding

    with binding.parse_assembly(module, binding.create_context()) as parsed:
        defined = (each for each in parsed.functions if not each.is_declaration)
        return [
            _body(name, *text, function)
            for (name, text), function in zip(definitions(module).items(), defined, strict=True)
            if name in names
        ]
