"""Tries each candidate in its place. Only there does it show what LLVM would have folded, and what it must now spill.

LLVM compiles the function with the statements of assembly left empty, and their own cost is added to that of the rest.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from eqsel.targets.costs import Usage
from eqsel.targets.dialect import Dialect
from eqsel.targets.toolchain import Toolchain

from ..llvm_baseline.backend import each_compiled
from ..llvm_baseline.editing import Attributes, edited
from ..llvm_baseline.listing import Load, blocks
from .regions import Region, Shape
from .replacing import Candidate, replaced
from .source import Body

_LEAST_CYCLES, _LEAST_SHARE = 0.5, 0.15  # to be saved, and of the candidate's own: less is within the model's error
_ITERATIONS = 16  # that a loop is taken to run
_LEGAL_WIDTH = "min-legal-vector-width"  # without which LLVM may refuse x86's widest registers
_WIDEST = re.compile(r" asm .*\$\{\d+:g\}")


class Offer(NamedTuple):
    """A function, and the regions of it that have a candidate."""

    body: Body
    settings: Mapping[str, str]  # that its attributes need
    regions: Sequence[Region]


class Replacement(NamedTuple):
    """Some regions of one shape in one block, and what that block costs without and with them."""

    regions: Sequence[Region]
    before: Load
    after: Load


class _Costs(NamedTuple):
    blocks: Mapping[int | None, Load]  # by their places in the IR
    whole: float


class Trial(NamedTuple):
    module: str
    dialect: Dialect
    toolchain: Toolchain
    offers: Mapping[str, Offer]
    candidates: Mapping[Shape, Candidate]

    def text(self, chosen: Mapping[str, Sequence[Region]]) -> str:
        """The module with these regions of these functions replaced."""
        attributes = Attributes(self.module)

        def edit(name: str, header: str, text: str) -> tuple[str, str]:
            if name not in chosen:
                return header, text
            body, settings, regions = self.offers[name]
            choices = [(each, self.candidates[each.shape]) for each in regions if each in chosen[name]]
            is_wide = any(_WIDEST.search(line) for _, each in choices for line in each.lines)
            widened = {_LEGAL_WIDTH: "512"} if is_wide and _LEGAL_WIDTH in attributes.settings(header) else {}
            return attributes.changed(header, {**settings, **widened}), replaced(body, choices)

        return edited(self.module, edit)

    def _costs(self, chosen: Mapping[str, Sequence[Region]]) -> Iterator[tuple[str, _Costs]]:
        """Of each function that LLVM can compile so."""
        for name, assembly in each_compiled(self.text(chosen), self.toolchain, list(chosen)).items():
            if not isinstance(assembly, str):
                continue
            usages: dict[int | None, list[Usage]] = defaultdict(list)
            depths: dict[int | None, int] = {}
            for block in blocks(self.dialect, assembly):
                usages[block.source] += (each.usage for each in block.lines)
                depths[block.source] = block.depth * (block.source is not None)
            for region in (each for each in chosen[name] if each.block in usages):
                usages[region.block].append(self.candidates[region.shape].usage)
            loads = {place: Load.of(each) for place, each in usages.items()}
            yield name, _Costs(loads, sum(each.cycles * _ITERATIONS ** depths[place] for place, each in loads.items()))

    def _pays(self, regions: Sequence[Region], before: Load | None, after: Load | None) -> bool:
        """A saving far beyond all that the regions cost means that LLVM has moved code to another block."""
        most = 2 * sum(self.candidates[each.shape].rival for each in regions)
        own = Load.of(self.candidates[each.shape].usage for each in regions)
        if before is None or after is None:  # LLVM has made the block part of another
            return False
        return max(_LEAST_CYCLES, _LEAST_SHARE * own.cycles) <= before.cycles - after.cycles <= most

    def winners(self) -> dict[str, list[Replacement]]:
        """Each round tries one more shape in every block."""
        kept: dict[str, list[Replacement]] = {name: [] for name in self.offers}
        first = dict(self._costs(dict.fromkeys(self.offers, ())))
        current = {name: dict(each.blocks) for name, each in first.items()}
        rounds = {name: _rounds(self.offers[name].regions) for name in first}
        for number in range(max(map(len, rounds.values()), default=0)):
            tried = {name: each[number] for name, each in rounds.items() if number < len(each)}
            chosen = {
                name: [*regions_of(kept[name]), *(each for group in groups for each in group)]
                for name, groups in tried.items()
            }
            for name, costs in self._costs(chosen):
                for group in tried[name]:
                    place = group[0].block
                    if self._pays(group, current[name].get(place), costs.blocks.get(place)):
                        kept[name].append(Replacement(group, current[name][place], costs.blocks[place]))
                        current[name][place] = costs.blocks[place]
        last = self._costs({name: regions_of(each) for name, each in kept.items() if each})
        return {name: kept[name] for name, costs in last if costs.whole < first[name].whole}


def regions_of(replacements: Iterable[Replacement]) -> list[Region]:
    return [region for each in replacements for region in each.regions]


def _rounds(regions: Iterable[Region]) -> list[list[list[Region]]]:
    """An unrolled loop has one shape several times, and those stand or fall together. The largest come first."""
    by_block: dict[int, dict[Shape, list[Region]]] = defaultdict(lambda: defaultdict(list))
    for each in sorted(regions, key=lambda each: -len(each.members)):
        by_block[each.block][each.shape].append(each)
    queues = [list(each.values()) for each in by_block.values()]
    return [[each[number] for each in queues if number < len(each)] for number in range(max(map(len, queues)))]
