"""Turns a function's blocks into straight-line terms: branches become guards, and merges become selects."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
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
from .regions import Regions, without_idle_steps
from .values import Operands, Value, choose, flatten

_LABEL = re.compile(r'("[^"]*"|[-\w.$]+):')
_TARGET = re.compile(r'label (%"[^"]*"|%[-\w.$]+)')
_ALWAYS = const(1, i1)


@dataclass(frozen=True)
class _Edge:
    source: str
    taken: Term
    share: Fraction  # The flow splits evenly at each branch, so a block that gets all of it always runs.


def _blocks(entry: str, lines: Sequence[str]) -> dict[str, list[str]]:
    """Maps each label to its instructions. An instruction that LLVM prints on several lines is joined into one."""
    blocks: dict[str, list[str]] = defaultdict(list)
    label = entry
    for line in lines:
        if match := _LABEL.match(line):
            label = "%" + match[1]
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


def _sources(blocks: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Maps each block that the entry can reach to those that branch to it."""
    sources: dict[str, list[str]] = {next(iter(blocks)): []}
    pending = list(sources)
    for label in pending:
        for target in _TARGET.findall(blocks[label][-1]):
            if target not in sources:
                pending.append(target)
            sources.setdefault(target, []).append(label)
    return sources


def _order(blocks: Mapping[str, Sequence[str]], sources: Mapping[str, Sequence[str]]) -> list[str]:
    """Puts each block after those that branch to it."""
    try:
        return list(TopologicalSorter(sources).static_order())
    except CycleError as cycle:
        with _reading(blocks[cycle.args[1][-2]][-1]):
            raise UnsupportedError(
                "this branch closes a loop, and loops stay with your compiler, so try `eqsel opt`"
            ) from None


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
    """Returns the value of the first choice whose condition holds, or else the last value."""
    return reduce(lambda rest, choice: choose(choice[0], choice[1], rest), reversed(choices[:-1]), choices[-1][1])


def _phi(line: Operands, edges: Sequence[_Edge], carried: Callable[[str, Value], Value]) -> Value:
    line.flags()
    type_, tokens, incoming = line.type(), line.tokens, {}
    while tokens.accept("["):
        # A value from a block that never runs was never read.
        value = tokens.take() if tokens.peek()[0] == "%" and tokens.peek() not in line.locals else line.value(type_)
        _, source, _ = tokens.take(), tokens.take(), tokens.take()
        incoming[source] = value
        tokens.accept(",")
    arrived = [(edge, value) for edge in edges if not isinstance(value := incoming[edge.source], str)]
    return _merge([(edge.taken, carried(edge.source, value)) for edge, value in arrived])


class _Body:
    """Reads the blocks of one function, and gathers the edges between them."""

    def __init__(
        self,
        blocks: Mapping[str, Sequence[str]],
        arguments: Mapping[str, Value],
        operands: Callable[[str, Mapping[str, Value]], Operands],
    ) -> None:
        self.blocks, self._values, self._operands = blocks, dict(arguments), operands
        self.edges: dict[str, list[_Edge]] = defaultdict(list)
        self.returns: list[tuple[_Edge, Value]] = []

    def share(self, label: str) -> Fraction:
        """Returns the fraction of the function's flow that reaches a block. It is 1 if the block always runs."""
        return sum(edge.share for edge in self.edges[label]) or Fraction(1)

    def arrives(self, label: str) -> Term:
        return reduce(or_, [edge.taken for edge in self.edges[label]])

    def read(self, label: str, block: Block, carried: Callable[[str, Value], Value] = lambda _, value: value) -> None:
        for instruction in self.blocks[label]:
            with _reading(instruction):
                line = self._operands(instruction, self._values)
                name = ""
                if line.tokens.peek(1) == "=":
                    name = line.tokens.take()
                    line.tokens.expect("=")
                opcode = line.tokens.take()
                if opcode in ("br", "switch"):
                    self._branch(label, block, _branches(opcode, line))
                elif opcode == "ret":
                    value = () if line.tokens.accept("void") else line.typed()
                    self.returns.append((_Edge(label, block.runs, self.share(label)), value))
                elif opcode == "unreachable":
                    block.assume(const(not line.marks, i1))
                elif opcode == "phi":
                    self._values[name] = _phi(line, self.edges[label], carried)
                else:
                    self._values[name] = read_instruction(opcode, line, block)

    def _branch(self, label: str, block: Block, branches: Sequence[tuple[str, Term]]) -> None:
        """On a GPU a dead end gets no share, or the blocks after a switch that has one would need a guard."""
        live = [target for target, _ in branches if not block.thread or self.blocks[target] != ["unreachable"]]
        for target, condition in branches:
            share = self.share(label) / len(live) if target in live else Fraction(0)
            self.edges[target].append(_Edge(label, both(block.runs, condition), share))

    def result(self) -> Value:
        if not self.returns:
            raise UnsupportedError("it never returns")
        return _merge([(edge.taken, value) for edge, value in self.returns])


def read_body(
    entry: str,
    lines: Sequence[str],
    arguments: Mapping[str, Value],
    operands: Callable[[str, Mapping[str, Value]], Operands],
    flags: Flags,
) -> tuple[Value, Term, list[Assumption]]:
    """Returns what the function returns, the memory that it leaves, and what it assumes."""
    body, state, assumptions = _Body(_blocks(entry, lines), arguments, operands), memory, list[Assumption]()
    for label in _order(body.blocks, _sources(body.blocks)):
        block = Block(_ALWAYS if body.share(label) == 1 else body.arrives(label), state, flags)
        body.read(label, block)
        state = block.memory
        assumptions += block.assumptions
    return body.result(), state, assumptions


def read_guarded_body(
    entry: str,
    lines: Sequence[str],
    arguments: Mapping[str, Value],
    operands: Callable[[str, Mapping[str, Value]], Operands],
    start: Block,
) -> tuple[tuple[Term, ...], list[Assumption]]:
    """Reads a function for a GPU's threads, whose branches become guards on the memory chain after `start`.

    Returns its results, of which the last is the memory, and what all of its threads assume.
    """
    body, state, assumptions = _Body(_blocks(entry, lines), arguments, operands), start.memory, list[Assumption]()
    sources = _sources(body.blocks)
    regions = Regions(sources, _order(body.blocks, sources))
    for label in regions.order:
        condition = _ALWAYS
        if dominator := regions.dominators.get(label):
            state = regions.return_to(dominator, state)
            edges = body.edges[label]
            edges[:] = [replace(edge, taken=regions.reached(edge.source, edge.taken)) for edge in edges]
            if sum(edge.share for edge in edges) != body.share(dominator):
                condition = body.arrives(label)
        block = replace(start, memory=regions.begin(label, state, condition), assumptions=[], confine=regions.confined)
        body.read(label, block, regions.carried)
        state = block.memory
        if not regions.is_guarded:
            assumptions += block.assumptions
    state = regions.return_to(regions.order[0], state)
    body.returns = [
        (replace(edge, taken=regions.reached(edge.source, _ALWAYS)), regions.carried(edge.source, value))
        for edge, value in body.returns
    ]
    return without_idle_steps([*flatten(body.result()), state]), assumptions
