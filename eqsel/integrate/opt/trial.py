"""Tries eqsel's code for each region in the whole function, which shows what LLVM would have folded or must now spill.

LLVM compiles the function with the statements of assembly left empty, and their own cost is added to that of the rest.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import lt
from typing import NamedTuple

from eqsel.targets import Target
from eqsel.targets.costs import Usage
from eqsel.terms import UnsupportedError

from ..ir.flow import innermost_loops
from ..ir.instruction import Instruction
from ..ir.module import Block, Definition, Module
from ..llvm_baseline.backend import compiled, each_compiled
from ..llvm_baseline.listing import Load, blocks, least_latency, longest_path
from .arithmetic import Region, Shape
from .features import Machine, with_room_for_assembly
from .reading import function_of
from .selecting import Selected, Selector, split_invariant

# A smaller saving, in cycles or as a share of the candidate's own, is within the model's error.
_LEAST_CYCLES, _LEAST_SHARE = 0.5, 0.15
_SOONER = 0.85  # Where a chain sets the pace, fewer instructions gain nothing unless it is clearly shorter.
_ITERATIONS = 16  # A loop is taken to run this often.
_MOST_ROUNDS = 4


class Candidate(NamedTuple):
    code: Selected
    llvm_cycles: float  # LLVM's code for the region by itself takes this many cycles.


class Replacement(NamedTuple):
    """Some regions of one block, and what that block costs without and with them."""

    regions: Sequence[Region]
    before: Load
    after: Load


def _candidate(select: Selector, machine: Machine, shape: Shape) -> Candidate | None:
    """Returns None unless eqsel beats LLVM's code for the region by itself, on every model."""
    try:
        function = function_of(shape.text)
        invariant = [function.parameters[place].variable for place in shape.invariant or ()]
        code = select(function, machine.target, None if shape.invariant is None else invariant)
        assembly = compiled(Module.parse(shape.text), machine.toolchain, ["region"])["region"]
    except UnsupportedError:
        return None
    paths = [longest_path(blocks(machine.dialect, assembly, model.costs)) for model in machine.models]
    baselines = [Load.of(line.usage for line in path).cycles for path in paths]
    latency = least_latency(machine.dialect, paths[0])
    if shape.is_recurrent and code.latency > latency * (_SOONER if latency > baselines[0] else 1):
        return None
    is_faster = all(
        code.usage(model).cycles < baseline for model, baseline in zip(machine.models, baselines, strict=True)
    )
    return Candidate(code, baselines[0]) if is_faster else None


def _replaced(function: Definition, choices: Iterable[tuple[Region, Selected]]) -> Definition:
    """Puts code in place of regions. Each output keeps its name, and invariant code goes before its loop."""
    prefix, loops = function.fresh_prefix(), innermost_loops(function)
    added, hoisted = defaultdict[tuple[str, int], list[Instruction]](list), defaultdict[str, list[Instruction]](list)
    removed: set[str] = set()
    for number, (region, code) in enumerate(choices):
        instructions, results = code.placed(region.inputs, f"{prefix}{number}.")
        for name, result in zip(region.outputs, results, strict=True):
            type_ = function.type_of(name)
            instructions.append(Instruction(name, f"bitcast {type_} {result} to {type_}"))
        if location := region.members[-1].attachment("!dbg"):
            instructions = [replace(instruction, attachments=(f"!dbg {location}",)) for instruction in instructions]
        entries = loops[region.block].entries if region.block in loops else []
        if [function.blocks[label].instructions[-1].opcode for label in entries] == ["br"]:
            invariant = [region.inputs[place] for place in region.shape.invariant or ()]
            before, instructions = split_invariant(instructions, invariant)
            hoisted[entries[0]] += before
        added[region.block, region.place] += instructions
        removed.update(member.name for member in region.members)

    def instructions_of(block: Block) -> Iterator[Instruction]:
        for place, instruction in enumerate(block.instructions):
            yield from added.get((block.label, place), ())
            if instruction is block.instructions[-1]:
                yield from hoisted[block.label]
            if instruction.name not in removed:
                yield instruction

    return function.with_blocks(
        [Block(block.label, list(instructions_of(block))) for block in function.blocks.values()]
    )


class _Costs(NamedTuple):
    blocks: Mapping[str, Load]  # Each block costs this on the first model.
    totals: Sequence[float]  # The function takes this many cycles on each model.


class _Trial(NamedTuple):
    module: Module
    machine: Machine
    candidates: Mapping[Shape, Candidate]

    def changed(self, chosen: Mapping[str, Sequence[Region]]) -> list[Definition]:
        choices = {name: [(region, self.candidates[region.shape].code) for region in chosen[name]] for name in chosen}
        functions = (_replaced(self.module.definitions[name], pairs) for name, pairs in choices.items() if pairs)
        return [with_room_for_assembly(self.module, function) for function in functions]

    def _costed(
        self, model: Target, name: str, assembly: str, regions: Sequence[Region]
    ) -> tuple[dict[str, Load], float]:
        """Returns the cost of each block with the regions' own code, and their total with loops weighted by depth."""
        labels = list(self.module.definitions[name].blocks)
        usages: dict[str, list[Usage]] = defaultdict(list)
        depths: dict[str, int] = {}
        for block in blocks(self.machine.dialect, assembly, model.costs):
            label = "" if block.source is None else labels[block.source]
            usages[label] += (line.usage for line in block.lines)
            depths[label] = block.depth if label else 0
        for region in regions:
            if region.block in usages:
                usages[region.block].append(self.candidates[region.shape].code.usage(model))
        costs = {label: Load.of(own) for label, own in usages.items()}
        return costs, sum(cost.cycles * _ITERATIONS ** depths[label] for label, cost in costs.items())

    def costs(self, chosen: Mapping[str, Sequence[Region]]) -> Iterator[tuple[str, _Costs | UnsupportedError]]:
        module = self.module.changed(self.changed(chosen))
        for name, assembly in each_compiled(module, self.machine.toolchain, list(chosen)).items():
            if isinstance(assembly, str):
                costed = (self._costed(model, name, assembly, chosen[name]) for model in self.machine.models)
                by_block, totals = zip(*costed, strict=True)
                yield name, _Costs(by_block[0], totals)
            else:
                yield name, assembly

    def pays(self, regions: Sequence[Region], before: Load | None, after: Load | None) -> bool:
        """Tells whether a block gains. A saving far beyond the regions' cost means that LLVM moved code elsewhere."""
        if before is None or after is None:  # LLVM has made the block part of another.
            return False
        most = 2 * sum(self.candidates[region.shape].llvm_cycles for region in regions)
        own = Load.of(self.candidates[region.shape].code.usage(self.machine.target) for region in regions)
        return max(_LEAST_CYCLES, _LEAST_SHARE * own.cycles) <= before.cycles - after.cycles <= most


def _regions_of(replacements: Iterable[Replacement]) -> list[Region]:
    return [region for replacement in replacements for region in replacement.regions]


def _rounds(regions: Iterable[Region]) -> list[list[list[Region]]]:
    """Each round tries one more shape in every block, the largest first. The last round takes all that are left."""
    by_block: dict[str, dict[Shape, list[Region]]] = defaultdict(lambda: defaultdict(list))
    for region in sorted(regions, key=lambda region: -len(region.members)):
        by_block[region.block][region.shape].append(region)
    rounds: list[list[list[Region]]] = [[] for _ in range(_MOST_ROUNDS)]
    for groups in (list(shapes.values()) for shapes in by_block.values()):
        rest = [region for group in groups[_MOST_ROUNDS - 1 :] for region in group]
        for tried, group in zip(rounds, filter(None, [*groups[: _MOST_ROUNDS - 1], rest]), strict=False):
            tried.append(group)
    return [tried for tried in rounds if tried]


def winners(
    module: Module, machine: Machine, offers: Mapping[str, Sequence[Region]], select: Selector
) -> tuple[list[Definition], dict[str, list[Replacement]], dict[str, str]]:
    """Returns the functions that gain, the replacements in each, and why LLVM could not compile some others."""
    shapes = list(dict.fromkeys(region.shape for regions in offers.values() for region in regions))
    selected = zip(shapes, select.map(partial(_candidate, select, machine), shapes), strict=True)
    trial = _Trial(module, machine, {shape: candidate for shape, candidate in selected if candidate})
    rounds = {name: _rounds(region for region in offers[name] if region.shape in trial.candidates) for name in offers}
    untouched = dict(trial.costs({name: () for name in offers if rounds[name]}))
    original = {name: costs for name, costs in untouched.items() if isinstance(costs, _Costs)}
    current = {name: dict(costs.blocks) for name, costs in original.items()}
    kept: dict[str, list[Replacement]] = {name: [] for name in original}

    def in_order(name: str, regions: Iterable[Region]) -> list[Region]:
        chosen = set(map(id, regions))
        return [region for region in offers[name] if id(region) in chosen]

    for number in range(_MOST_ROUNDS):
        tried = {name: rounds[name][number] for name in original if number < len(rounds[name])}
        chosen = {
            name: in_order(name, [*_regions_of(kept[name]), *(region for group in groups for region in group)])
            for name, groups in tried.items()
        }
        for name, costs in trial.costs(chosen):
            for group in tried[name]:
                label = group[0].block
                if isinstance(costs, _Costs) and trial.pays(group, current[name].get(label), costs.blocks.get(label)):
                    kept[name].append(Replacement(group, current[name][label], costs.blocks[label]))
                    current[name][label] = costs.blocks[label]
    final = {name: in_order(name, _regions_of(kept[name])) for name in kept if kept[name]}
    gaining = [
        name
        for name, costs in trial.costs(final)
        if isinstance(costs, _Costs) and all(map(lt, costs.totals, original[name].totals))
    ]
    failures = {name: str(error) for name, error in untouched.items() if name not in original}
    return trial.changed({name: final[name] for name in gaining}), {name: kept[name] for name in gaining}, failures
