"""Finds what LLVM's own code costs for each cut, after LLVM has optimised and perhaps vectorised the whole function.

Each cut's instructions get a line number of their own. LLVM keeps it, and its vectoriser and unroller add a
discriminator that says how many iterations an instruction stands for. Both can be read off the assembly.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from eqsel.targets.costs import Usage
from eqsel.terms import UnsupportedError

from ..ir.module import Block, Definition, Module
from ..llvm_baseline.backend import each_compiled, with_only
from ..llvm_baseline.listing import Line, Load, blocks
from .cutting import Cut
from .features import Machine

_FIRST_NODE = 1 << 30  # This is above the numbers of the module's own metadata.
_DEBUG_NOTES = ("!dbg ", "!llvm.loop ", "!DIAssignID ")  # These attachments refer to the source's own lines.
_RARE = 0.25  # This share of iterations is taken to leave the shortest path, as a predictable branch is cheap.

Optimiser = Callable[[str], str]
"""Runs the passes that will follow eqsel on a module's text. Without one, they are taken to be all of `-O3`."""


class Baseline(NamedTuple):
    costs: Sequence[Load]  # One iteration costs this on each of the machine's models.
    factor: int  # LLVM does this many iterations at once.


def _shortest_path(cut: Cut) -> Sequence[str]:
    """Lists the blocks on the way through a cut that has the fewest instructions."""
    paths = {cut.labels[0]: (0, [cut.labels[0]])}
    for label in cut.labels[:-1]:
        block, (length, labels) = cut.function.blocks[label], paths[label]
        for successor in block.successors:
            path = length + len(block.instructions), [*labels, successor]
            paths[successor] = min(paths.get(successor, path), path)
    return paths[cut.labels[-1]][1]


def _line_numbers(cuts: Sequence[Cut]) -> dict[int, int]:
    """Maps each instruction of the nth cut, by its identity, to line 2n, or to 2n + 1 off the shortest path."""
    lines: dict[int, int] = {}
    for number, cut in enumerate(cuts, 1):
        lines |= dict.fromkeys(map(id, cut.members), 2 * number)
        for label in set(cut.labels).difference(_shortest_path(cut)):
            lines |= dict.fromkeys(map(id, cut.function.blocks[label].instructions), 2 * number + 1)
    return lines


def _numbered_function(function: Definition, cuts: Sequence[Cut], scope: str) -> Definition:
    """Replaces a function's debug information. An instruction outside all cuts is on line 1."""
    lines, body = _line_numbers(cuts), []
    for label, instructions in function.blocks.values():
        numbered = []
        for instruction in instructions:
            kept = [note for note in instruction.attachments if not note.startswith(_DEBUG_NOTES)]
            location = f"!dbg !DILocation(line: {lines.get(id(instruction), 1)}, scope: {scope})"
            numbered.append(replace(instruction, attachments=(*kept, location), records=()))
        body += str(Block(label, numbered)).split("\n")
    without_metadata = function.header.end.removesuffix(" {").partition(" !")[0]
    return Definition(function.header._replace(end=f"{without_metadata} !dbg {scope} {{"), body)


def _numbered(module: Module, cuts: Mapping[str, Sequence[Cut]]) -> Module:
    """Numbers the lines of the named functions, and adds the least debug information that LLVM takes."""
    version, unit, file, signature = (f"!{_FIRST_NODE + number}" for number in range(4))
    added = [
        f"!llvm.dbg.cu = !{{{unit}}}",
        f"{unit} = distinct !DICompileUnit(language: DW_LANG_C, file: {file}, emissionKind: LineTablesOnly, "
        "debugInfoForProfiling: true)",
        f'{file} = !DIFile(filename: "cuts", directory: "")',
        f"{signature} = !DISubroutineType(types: !{{}})",
    ]
    if not any('!"Debug Info Version"' in text for text in module.entries.values()):
        added += [f"!llvm.module.flags = !{{{version}}}", f'{version} = !{{i32 2, !"Debug Info Version", i32 3}}']
    scopes = {name: f"!{number}" for number, name in enumerate(cuts, _FIRST_NODE + 4)}
    subprogram = f"distinct !DISubprogram(unit: {unit}, file: {file}, type: {signature}, isDefinition: true)"
    added += [f"{scope} = {subprogram}" for scope in scopes.values()]
    functions = [_numbered_function(module.definitions[name], cuts[name], scope) for name, scope in scopes.items()]
    return module.changed(functions, added)


def _duplication_factor(discriminator: int) -> int:
    """Decodes the second of the three numbers that LLVM packs into a discriminator, from the low bits up.

    A set bit stands for zero. Any other number has a clear bit, five bits of value, and a flag for seven more.
    """
    is_zero, is_long = discriminator & 1, discriminator & 0x40
    first_width = 1 if is_zero else 14 if is_long else 7
    second = discriminator >> first_width
    if second & 1:
        return 1
    low = second >> 1 & 0x1F
    high = second >> 7 & 0x7F if second & 0x40 else 0
    return (high << 5 | low) or 1


def _cost(lines: Sequence[tuple[int, Line]], is_loop: bool, vscale: int) -> tuple[Load, int]:
    """Returns the cost of one iteration of a cut, and the iterations done at once. Each line comes with its loop depth.

    If LLVM has made several versions of the loop, the widest counts. What it has moved out of the loop does not count.
    """
    factor = max(_duplication_factor(line.discriminator) for _, line in lines)
    widest = [(depth, line) for depth, line in lines if _duplication_factor(line.discriminator) == factor]
    deepest = max(depth for depth, _ in widest)
    usages = []
    for depth, line in widest:
        if depth == deepest or not is_loop:
            is_branched_around = line.source_line % 2 == 1 and factor == 1
            share = _RARE if is_branched_around else 1
            pressure = tuple((unit, load * share) for unit, load in line.usage.pressure)
            usages.append(Usage(line.usage.ops * share, 0, pressure))
    if factor > 1 and any(line.text.startswith("v") for _, line in widest):
        factor *= vscale  # On RISC-V, the discriminator counts the lanes of each 64 bits.
    whole = Load.of(usages)
    return Load(whole.ops / factor, whole.cycles / factor), factor


def _of_function(machine: Machine, assembly: str, cuts: Sequence[Cut]) -> Iterator[Baseline | UnsupportedError]:
    by_model = []
    for model in machine.models:
        lines_by_cut = defaultdict(list)
        for block in blocks(machine.dialect, assembly, model.costs, first_source_line=2):
            for line in block.lines:
                lines_by_cut[line.source_line // 2].append((block.depth, line))
        by_model.append(lines_by_cut)
    for number, cut in enumerate(cuts, 1):
        if by_model[0][number]:
            costs, factors = zip(
                *(_cost(lines[number], cut.is_loop, machine.vscale) for lines in by_model), strict=True
            )
            yield Baseline(costs, factors[0])
        else:
            yield UnsupportedError("LLVM removes it")


def baselines(
    module: Module, machine: Machine, cuts: Sequence[Cut], optimiser: Optimiser | None
) -> Iterator[tuple[Cut, Baseline | UnsupportedError]]:
    """Yields each cut with what LLVM's code for it costs, or with the reason why that is not known."""
    by_function = defaultdict(list)
    for cut in cuts:
        by_function[cut.function.name].append(cut)
    numbered = _numbered(module, by_function)
    if optimiser:
        numbered = Module.parse(optimiser(with_only(numbered, by_function)))
    listings = each_compiled(numbered, machine.toolchain, list(by_function), optimises=optimiser is None)
    for name, assembly in listings.items():
        own = by_function[name]
        if isinstance(assembly, UnsupportedError):
            yield from ((cut, assembly) for cut in own)
        else:
            yield from zip(own, _of_function(machine, assembly, own), strict=True)
