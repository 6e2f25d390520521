"""Reads a function of LLVM's assembly into blocks, and costs its lines as eqsel's own are."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from eqsel.targets.costs import DISPATCH, CostTable, Usage, total
from eqsel.targets.dialect import Dialect
from eqsel.targets.operands import Register

_LABEL = re.compile(r"\S*BB\d+_\d+:|\S+ %bb\.\d+:")
_CALL = re.compile(r"(call|bl|blr|jalr?|tail|s_swappc)\b|(jmp|b) [^.]")
_JUMP = re.compile(r"(jmp|j|b|bra|bra\.uni|s_branch|ret|s_setpc_b64)( |$)")
_STORE = re.compile(r"st|f?s[bhwd] |vs\w+\.v ")
_WRITES_ONLY = re.compile(r"v|mov|pmov|lea|pshuf[dhl]|pabs|cvt|set|[lt]zcnt|popcnt|rorx|s[ah][lr]x")
_FREE, _PLAIN = total([]), Usage(1, 1, ((DISPATCH, 1),))

Costs = Callable[[str], Usage]


class Line(NamedTuple):
    text: str
    usage: Usage
    is_estimated: bool  # The model has no such instruction, so the most similar one stands for it.
    source_line: int = 0  # This and the discriminator come from the debug information.
    discriminator: int = 0


class Block(NamedTuple):
    label: str
    source: int | None  # This is the place of its block in the IR.
    depth: int  # It is inside this many loops.
    lines: Sequence[Line]


class Load(NamedTuple):
    """The load that some code puts on the processor: its micro-operations, and the cycles of its busiest resource."""

    ops: float
    cycles: float

    @staticmethod
    def of(usages: Iterable[Usage]) -> "Load":
        whole = total(usages)
        return Load(whole.ops, whole.cycles)

    def __str__(self) -> str:
        return f"ops {self.ops:g}, cycles {self.cycles:g}"


@lru_cache(maxsize=1 << 16)
def costed(costs: Costs, line: str) -> tuple[Usage, bool]:
    """Returns a line's usage, and whether that is only an estimate."""
    try:
        return costs(line), False
    except (KeyError, ValueError):
        if isinstance(costs, CostTable) and not _CALL.match(line):
            return costs.nearest(line), True
        return _PLAIN, True


class _Listing(NamedTuple):
    heads: Sequence[str]  # Each block has a label with comments, and so many instructions.
    counts: Sequence[int]
    lines: Sequence[Line]  # They have no costs yet.
    respelled: Sequence[str]


@lru_cache(maxsize=1)  # One function is costed on each model in turn.
def _listing(dialect: Dialect, assembly: str) -> _Listing:
    comment = re.compile(rf"{dialect.comment}(?!\w)|\s{dialect.comment}")
    heads, counts, lines = [""], [0], []
    location = 0, 0
    for line in assembly.split("\n"):
        code = " ".join(comment.split(line, 1)[0].split()).rstrip(";")
        if _LABEL.match(line):
            heads.append(line)
            counts.append(0)
        elif line.startswith("\t") and re.match(r"[a-z@]|\{.", code):
            lines.append(Line(code, _FREE, False, *location))
            counts[-1] += 1
        elif code.startswith(".loc "):
            words = code.split()
            if words[2] != "0":  # An instruction that LLVM has made from several belongs with the one before.
                location = int(words[2]), int(words[-1]) if words[-2] == "discriminator" else 0
        elif not counts[-1]:
            heads[-1] += line
    return _Listing(heads, counts, lines, list(dialect.respelled(line.text for line in lines)))


def blocks(dialect: Dialect, assembly: str, costs: Costs | None = None, first_source_line: int = 0) -> list[Block]:
    """Reads a function's assembly and costs it, by default for the dialect's target. Earlier source lines are free."""

    def with_cost(line: Line, respelled: str) -> Line:
        is_free = line.source_line < first_source_line or not respelled or line.text == "vzeroupper"
        if is_free or dialect.target.convention.is_free(respelled):
            return line
        usage, is_estimated = costed(costs or dialect.target.costs, respelled)
        return Line(line.text, usage, is_estimated, line.source_line, line.discriminator)

    heads, counts, plain, respelled = _listing(dialect, assembly)
    lines = list(map(with_cost, plain, respelled))
    function = []
    for head, (start, end) in zip(heads, pairwise(accumulate(counts, initial=0)), strict=True):
        source, depth = re.search(r"eqsel_block(\d+)_", head), re.search(r"Header[:=]\S* Depth=(\d+)", head)
        label = head.partition(":")[0]
        function.append(
            Block(label, int(source[1]) if source else None, int(depth[1]) if depth else 0, lines[start:end])
        )
    return function


def longest_path(function: Sequence[Block]) -> list[Line]:
    """Lists the instructions on the longest way through a function, with any loop taken once."""
    paths: dict[str, list[Line]] = {}
    path: list[Line] = []
    for block in reversed(function):
        for line in reversed(block.lines):
            falling_through = [] if _JUMP.match(line.text) else path
            branching = paths.get(line.text.rpartition(" ")[2], [])
            path = [line, *max(falling_through, branching, key=len)]
        paths[block.label] = path
    return [line for line in path if line.usage.ops]


def calls(lines: Iterable[Line]) -> bool:
    return any(_CALL.match(line.text) and "LBB" not in line.text for line in lines)


def least_latency(dialect: Dialect, lines: Iterable[Line]) -> float:
    """Returns the cycles of the longest chain of registers. One through flags or memory may be longer."""
    ready: dict[Register, float] = {}
    longest = 0.0
    for text, usage, *_ in lines:
        registers = [register for token in dialect.tokens.finditer(text) for register in dialect.registers(token[1])]
        is_tied = dialect.cuts == "always" and text.count(",") < 2 and not _WRITES_ONLY.match(text)
        if registers and not _STORE.match(text):
            sources = registers if is_tied else registers[1:]
            start = max((ready.get(register, 0) for register in sources), default=0)
            latency = usage.latency
            if "LCPI" in text:  # A constant is fetched ahead of the chain that needs it.
                latency = min(latency, 1) if start else 0
            ready[registers[0]] = start + latency if sources else 0
            longest = max(longest, ready[registers[0]])
    return longest
