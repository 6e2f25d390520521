"""Selects code for a region, and puts it in the region's place."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from eqsel.extract.allocation import Placed
from eqsel.program import Program
from eqsel.targets.costs import Usage, total
from eqsel.targets.dialect import Dialect
from eqsel.terms import UnsupportedError

from ..inline_asm.llvm import instructions
from ..inline_asm.planning import plan
from ..llvm_baseline.backend import compiled
from ..llvm_baseline.listing import Load, blocks, least_latency, longest_path
from .regions import Region, Shape
from .source import LOCAL, Body

_OWN = "own."
_SOONER = 0.85  # where a chain sets the pace, fewer instructions gain nothing unless it is clearly shorter


class Candidate(NamedTuple):
    """Its lines name the inputs `%input.0` and so on."""

    lines: Sequence[str]
    results: Sequence[str]
    usage: Usage  # of each run, apart from the copies that LLVM decides on
    rival: float  # the cycles of LLVM's code for the region by itself


def _usage(program: Program, dialect: Dialect) -> Usage:
    code = program._code
    if dialect.cuts != "always":
        return total(code.target.costs(each.text) for each in program.instructions if not each.is_invariant)
    steps = (each for each in code.steps[code.hoisted :] if isinstance(each, Placed))
    return total(code.target.costs(line) for step in steps for line in code.lines_of(step, lambda _: ""))


def candidate(select: Callable[..., Program], dialect: Dialect, shape: Shape) -> Candidate | None:
    """None unless it beats LLVM's code for the region by itself. Only those are worth trying in place."""
    assert dialect.target.toolchain
    try:
        function = shape.function
        invariant = [function.parameters[at].variable for at in shape.invariant or ()]
        program = select(function, loop=shape.invariant is not None, invariant=invariant)
        theirs = longest_path(blocks(dialect, compiled(shape.text, dialect.target.toolchain, ["region"])["region"]))
        usage, rival = _usage(program, dialect), Load.of(each.usage for each in theirs).cycles
        latency = least_latency(dialect, theirs)
        waits_longer = shape.is_recurrent and program.cost.latency > latency * (_SOONER if latency > rival else 1)
        if waits_longer or Load.of([usage]).cycles >= rival:
            return None
        arguments = [f"%input.{at}" for at in range(len(function.parameters))]
        return Candidate(*instructions(plan(program._code), arguments, _OWN), usage, rival)
    except UnsupportedError:
        return None


def _renamed(line: str, names: Mapping[str, str]) -> str:
    return LOCAL.sub(lambda found: names.get(found[0], found[0]), line)


def _placed(body: Body, region: Region, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """What is the same in each iteration goes before the loop, as LLVM moves no assembly out of a branch."""
    before_loop = body.blocks[region.block].before_loop
    invariant = {region.inputs[at] for at in region.shape.invariant or ()}
    source = re.search(r", !dbg !\d+", region.members[-1].text)
    for line in lines:
        name, *operands = [each for each in LOCAL.findall(line) if each[0] == "%"] or [""]
        if before_loop is not None and " sideeffect " not in line and invariant.issuperset(operands):
            invariant.add(name)
        at = before_loop if before_loop is not None and name in invariant else region.line
        yield at, f"  {line}{source[0] if source else ''}"


def replaced(body: Body, choices: Iterable[tuple[Region, Candidate]]) -> str:
    """The function's text. Numbered values must come in order, so each output takes a new name."""
    prefix = "%eqsel."
    while any(each.startswith(prefix) for each in body.types):
        prefix += "."
    hoisted, added = defaultdict[int, list[str]](list), defaultdict[int, list[str]](list)
    outputs: dict[str, str] = {}
    removed: dict[int, str] = {}
    for number, (region, (lines, results, *_)) in enumerate(choices):
        new = {each: f"{prefix}{number}.out{at}" for at, each in enumerate(region.outputs)}
        copies = [
            f"{name} = bitcast {body.types[each]} {result} to {body.types[each]}"
            for (each, name), result in zip(new.items(), results, strict=True)
        ]
        names = {f"%input.{at}": each for at, each in enumerate(region.inputs)}
        names |= {f"%{_OWN}{at}": f"{prefix}{number}.{at}" for at in range(len(lines))}
        for at, line in _placed(body, region, (_renamed(each, names) for each in (*lines, *copies))):
            (added if at == region.line else hoisted)[at].append(line)
        outputs |= new
        removed |= {each.line: each.name for each in region.members}
    for_debugger = dict.fromkeys(removed.values(), "poison") | outputs
    kept = (
        line for at, own in enumerate(body.lines) for line in (*added[at], *hoisted[at], *[own] * (at not in removed))
    )
    return "\n".join(_renamed(line, for_debugger if line.startswith("    #dbg") else outputs) for line in kept)
