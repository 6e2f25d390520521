"""Finds the loops and blocks of a function that can be packed at all, whatever the target."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from eqsel.rules.vectorise.flattening import flattened
from eqsel.rules.vectorise.iteration import Iteration, analysed
from eqsel.rules.vectorise.loop import FEWEST_LANES
from eqsel.rules.vectorise.reductions import classified
from eqsel.terms import UnsupportedError

from ..ir import flow
from ..ir.module import Definition, Module
from .cutting import Cut, block_cuts, loop_cut
from .report import Refusal, source_of


def refusal(module: Module, function: Definition, labels: Sequence[str], reason: str) -> Refusal:
    return Refusal(function.name, labels[0], source_of(module, function.blocks[labels[-1]].instructions[-1]), reason)


def _analysed_loop(cut: Cut) -> tuple[Cut, Iteration]:
    """Analyses a loop. A short one that cannot be packed as a loop is unrolled whole, and analysed as a block."""
    try:
        iteration = analysed(cut.terms)
        if len(iteration.states) < FEWEST_LANES:
            classified(iteration)
    except UnsupportedError:
        if "ptr" not in map(cut.function.type_of, cut.outputs):
            with suppress(UnsupportedError):
                block, trips = flattened(cut.terms)
                return replace(cut, terms=block, trips=trips), analysed(block)
        raise
    return cut, iteration


def candidates(module: Module, function: Definition) -> tuple[dict[Cut, Iteration], list[Refusal]]:
    """Returns the innermost loops that may be packed and the runs of other blocks, and why the rest cannot."""
    iterations, refusals = {}, []
    taken: set[str] = set()
    longest = 0  # A block outside the loops that is shorter than one iteration takes too little time to matter.
    for loop in flow.loops(function):
        if not loop.is_innermost:
            continue
        try:
            cut, iteration = _analysed_loop(loop_cut(module, function, loop))
        except UnsupportedError as error:
            refusals.append(refusal(module, function, loop.labels, str(error)))
        else:
            taken.update(loop.labels)
            longest = max(longest, len(cut.members))
            iterations[cut] = iteration
    around = flow.innermost_loops(function)
    for label in flow.reverse_postorder(function):
        is_minor = label not in around and len(function.blocks[label].instructions) < longest
        if label not in taken and not is_minor:
            for cut in block_cuts(module, function, function.blocks[label]):
                with suppress(UnsupportedError):
                    iterations[cut] = analysed(cut.terms)
    return iterations, refusals
