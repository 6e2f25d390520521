"""Finds what LLVM's own code costs for each cut, after LLVM has optimised and perhaps vectorised the whole function.

Each cut's instructions get a line number of their own. LLVM keeps it, and its vectoriser and unroller add a
discriminator that says how many iterations an instruction stands for. Both can be read off the assembly.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from eqsel.targets.costs import Usage
from eqsel.terms import UnsupportedError

from ..ir.module import Block, Definition, Module
from ..llvm_baseline.backend import each_compiled
from ..llvm_baseline.listing import Line, Load, blocks
from .cutting import Cut
from .features import Machine

_FIRST_NODE = 1 << 30  # above the numbers of the module's own metadata
_RARE = 0.25  # the share of iterations that are taken to leave the shortest path, as a predictable branch is cheap


class Baseline(NamedTuple):
    loads: Sequence[Load]  # of one iteration, on each model
    factor: int  # the iterations that LLVM does at once


def _shortest_path(cut: Cut) -> Sequence[str]:
    paths = {cut.labels[0]: (0, [cut.labels[0]])}
    for label in cut.labels[:-1]:
        block = cut.function.blocks[label]
        for successor in block.successors:
            way = paths[label][0] + len(block.instructions), [*paths[label][1], successor]
            paths[successor] = min(paths.get(successor, way), way)
    return paths[cut.labels[-1]][1]


def _line_numbers(cuts: Sequence[Cut]) -> dict[int, int]:
    """Maps each member, by its identity, to an even line, or to the next if it is off the shortest path."""
    lines: dict[int, int] = {}
    for number, cut in enumerate(cuts, 1):
        lines |= dict.fromkeys(map(id, cut.members), 2 * number)
        for label in set(cut.labels).difference(_shortest_path(cut)):
            lines |= dict.fromkeys(map(id, cut.function.blocks[label].instructions), 2 * number + 1)
    return lines


def _numbered(module: Module, cuts: Mapping[str, Sequence[Cut]]) -> Module:
    unit, file, signature = (f"!{_FIRST_NODE + number}" for number in range(3))
    added = [
        f"!llvm.dbg.cu = !{{{unit}}}",
        f"{unit} = distinct !DICompileUnit(language: DW_LANG_C, file: {file}, emissionKind: LineTablesOnly, "
        "debugInfoForProfiling: true)",
        f'{file} = !DIFile(filename: "cuts", directory: "")',
        f"{signature} = !DISubroutineType(types: !{{}})",
    ]
    if not any('!"Debug Info Version"' in text for text in module.entries.values()):
        added += [
            f"!llvm.module.flags = !{{!{_FIRST_NODE - 1}}}",
            f'!{_FIRST_NODE - 1} = !{{i32 2, !"Debug Info Version", i32 3}}',
        ]
    functions = []
    for number, name in enumerate(cuts, _FIRST_NODE + 3):
        function, lines = module.definitions[name], _line_numbers(cuts[name])
        added.append(
            f"!{number} = distinct !DISubprogram(unit: {unit}, file: {file}, type: {signature}, isDefinition: true)"
        )
        body = []
        for label, instructions in function.blocks.values():
            own = []
            for one in instructions:
                notes = [
                    note for note in one.attachments if not note.startswith(("!dbg ", "!llvm.loop ", "!DIAssignID "))
                ]
                location = f"!dbg !DILocation(line: {lines.get(id(one), 1)}, scope: !{number})"
                own.append(replace(one, attachments=(*notes, location), records=()))
            body += str(Block(label, own)).split("\n")
        end = f"{function.header.end.removesuffix(' {').partition(' !')[0]} !dbg !{number} {{"
        functions.append(Definition(function.header._replace(end=end), body))
    return module.changed(functions, added)


def _duplication_factor(discriminator: int) -> int:
    """Decodes the second of the three numbers that LLVM packs into a discriminator."""
    rest = discriminator >> (1 if discriminator & 1 else 14 if discriminator & 0x40 else 7)
    if rest & 1:
        return 1
    rest >>= 1
    return (rest >> 1 & 0xFE0 | rest & 0x1F if rest & 0x20 else rest & 0x1F) or 1


def _load(lines: Sequence[tuple[int, Line]], is_loop: bool, vscale: int) -> tuple[Load, int]:
    """Takes the widest version of a cut, and of a scalar loop only what is inside it. Each line has its loop depth."""
    factors = [_duplication_factor(line.location[1]) for _, line in lines]
    factor = max(factors)
    widest = [pair for pair, own in zip(lines, factors, strict=True) if own == factor]
    deepest = max(depth for depth, _ in widest)
    usages = []
    for depth, (_, usage, _, (number, _)) in widest:
        if depth == deepest or not is_loop:
            share = _RARE if number % 2 and factor == 1 else 1
            usages.append(Usage(usage.ops * share, 0, tuple((unit, load * share) for unit, load in usage.pressure)))
    if factor > 1 and any(line.text.startswith("v") for _, line in widest):
        factor *= vscale
    whole = Load.of(usages)
    return Load(whole.ops / factor, whole.cycles / factor), factor


def baselines(
    module: Module, machine: Machine, cuts: Sequence[Cut]
) -> Iterator[tuple[Cut, Baseline | UnsupportedError]]:
    by_function = defaultdict(list)
    for cut in cuts:
        by_function[cut.function.name].append(cut)
    listings = each_compiled(_numbered(module, by_function), machine.toolchain, list(by_function), optimises=True)
    for name, assembly in listings.items():
        found: dict[int, list[tuple[Load, int]]] = defaultdict(list)
        for model in machine.models if isinstance(assembly, str) else ():
            lines = defaultdict(list)
            for block in blocks(machine.dialect, str(assembly), model.costs):
                for line in block.lines:
                    lines[line.location[0] // 2].append((block.depth, line))
            for number, cut in enumerate(by_function[name], 1):
                if lines[number]:
                    found[number].append(_load(lines[number], cut.is_loop, machine.vscale))
        failure = assembly if isinstance(assembly, UnsupportedError) else UnsupportedError("LLVM removes it")
        for number, cut in enumerate(by_function[name], 1):
            yield cut, Baseline([load for load, _ in found[number]], found[number][0][1]) if found[number] else failure
