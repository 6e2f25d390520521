"""Turns a function's blocks into straight-line terms: branches become guards, and merges become selects."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from graphlib import CycleError, TopologicalSorter

from ..access import memory
from ..assumptions import Assumption
from ..errors import EqselError, UnsupportedError
from ..primitives import eq, or_
from ..term import Term, const
from ..types import i1
from .block import Block, both
from .flags import Flags
from .instructions import read_instruction
from .values import Operands, Value, choose

_LABEL = re.compile(r'("[^"]*"|[-\w.$]+):')
_TARGET = re.compile(r'label (%"[^"]*"|%[-\w.$]+)')
_ALWAYS = const(1, i1)


@dataclass(frozen=True)
class _Edge:
    source: str
    taken: Term
    share: Fraction  # of a flow that splits evenly at each branch; a block that gets all of it always runs


def _blocks(entry: str, lines: Sequence[str]) -> dict[str, list[str]]:
    blocks: dict[str, list[str]] = defaultdict(list)
    label = entry
    for line in lines:
        if found := _LABEL.match(line):
            label = "%" + found[1]
        elif line.startswith(("  ]", "    ")) and not line.lstrip().startswith("#dbg"):
            blocks[label][-1] += " " + line.strip()
        elif line.strip() and not line.lstrip().startswith(("#dbg", ";")):
            blocks[label].append(line.strip())
    return blocks


@contextmanager
def _reading(instruction: str) -> Iterator[None]:
    try:
        yield
    except EqselError as error:
        shown = re.sub(r",? ![\w.]+ !\d+| #\d+", "", instruction)
        raise UnsupportedError(f"`{shown[:200]}`: {error}") from None


def _order(blocks: Mapping[str, Sequence[str]]) -> list[str]:
    """The blocks that the entry can reach, each after those that branch to it."""
    sources: dict[str, list[str]] = {next(iter(blocks)): []}
    pending = list(sources)
    for label in pending:
        for target in _TARGET.findall(blocks[label][-1]):
            if target not in sources:
                pending.append(target)
            sources.setdefault(target, []).append(label)
    try:
        return list(TopologicalSorter(sources).static_order())
    except CycleError as cycle:
        with _reading(blocks[cycle.args[1][-2]][-1]):
            raise UnsupportedError("this branch closes a loop, and loops stay with your compiler") from None


def _label(line: Operands) -> str:
    line.tokens.expect("label")
    label = line.tokens.take()
    line.tokens.accept(",")
    return label


def _branches(opcode: str, line: Operands) -> list[tuple[str, Term]]:
    if line.tokens.peek() == "label":
        return [(_label(line), _ALWAYS)]
    selector = line.term()
    if opcode == "br":
        return [(_label(line), selector), (_label(line), ~selector)]
    default = _label(line)
    cases = [(label, eq(selector, case)) for case, label in line.tokens.items(lambda: (line.term(), _label(line)))]
    return [*cases, (default, ~reduce(or_, [matches for _, matches in cases], const(0, i1)))]


def _merge(choices: Sequence[tuple[Term, Value]]) -> Value:
    return reduce(lambda rest, choice: choose(choice[0], choice[1], rest), reversed(choices[:-1]), choices[-1][1])


def _phi(line: Operands, edges: Sequence[_Edge]) -> Value:
    line.flags()
    type_, tokens, incoming = line.type(), line.tokens, {}
    while tokens.accept("["):
        # A value from a block that never runs was never read.
        value = tokens.take() if tokens.peek()[0] == "%" and tokens.peek() not in line.locals else line.value(type_)
        _, source, _ = tokens.take(), tokens.take(), tokens.take()
        incoming[source] = value
        tokens.accept(",")
    return _merge([(edge.taken, value) for edge in edges if not isinstance(value := incoming[edge.source], str)])


def read_body(
    entry: str,
    lines: Sequence[str],
    arguments: Mapping[str, Value],
    operands: Callable[[str, Mapping[str, Value]], Operands],
    flags: Flags,
) -> tuple[Value, Term, list[Assumption]]:
    """What the function returns, the memory that it leaves, and what it assumes."""
    blocks, values, state = _blocks(entry, lines), dict(arguments), memory
    edges: dict[str, list[_Edge]] = defaultdict(list)
    returns: list[tuple[Term, Value]] = []
    assumptions: list[Assumption] = []
    for label in _order(blocks):
        share = sum(edge.share for edge in edges[label]) or Fraction(1)
        block = Block(_ALWAYS if share == 1 else reduce(or_, [edge.taken for edge in edges[label]]), state, flags)
        for instruction in blocks[label]:
            with _reading(instruction):
                line = operands(instruction, values)
                name, _ = (line.tokens.take(), line.tokens.take()) if line.tokens.peek(1) == "=" else ("", "")
                opcode = line.tokens.take()
                if opcode in ("br", "switch"):
                    branches = _branches(opcode, line)
                    for target, condition in branches:
                        edges[target].append(_Edge(label, both(block.runs, condition), share / len(branches)))
                elif opcode == "ret":
                    returns.append((block.runs, () if line.tokens.accept("void") else line.typed()))
                elif opcode == "unreachable":
                    block.assume(const(not line.marks, i1))
                else:
                    values[name] = (
                        _phi(line, edges[label]) if opcode == "phi" else read_instruction(opcode, line, block)
                    )
        state = block.memory
        assumptions += block.assumptions
    if not returns:
        raise UnsupportedError("it never returns")
    return _merge(returns), state, assumptions
