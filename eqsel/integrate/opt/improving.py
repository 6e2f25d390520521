"""From a module to a better one, and a report of what changed."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from eqsel.targets.dialect import Dialect
from eqsel.terms import UnsupportedError
from eqsel.workbench.tables import columns

from ..llvm_baseline.editing import NAME, Attributes
from ..llvm_baseline.listing import Load
from .features import needed, triple_of
from .regions import Shape, regions
from .replacing import Candidate
from .source import Body, bodies
from .trial import Offer, Replacement, Trial, regions_of


class Row(NamedTuple):
    function: str
    block: str
    in_loop: bool
    regions: int  # of one shape
    instructions: int  # of IR, in each
    values: Sequence[str]  # that they computed
    llvm: Load  # of the whole block
    eqsel: Load


@dataclass(frozen=True)
class Report:
    regions: int  # that were considered
    replacements: Sequence[Row]
    skipped: Mapping[str, str]  # functions, with the reason

    def __str__(self) -> str:
        rows = [
            (
                f"@{each.function}",
                each.block + " (loop)" * each.in_loop,
                f"{each.regions} of {each.instructions} instructions",
                f"{each.llvm.cycles:g} -> {each.eqsel.cycles:g}",
                f"{each.llvm.ops:g} -> {each.eqsel.ops:g}",
            )
            for each in self.replacements
        ]
        table = columns([("function", "block", "regions", "cycles", "ops"), *rows]) if rows else []
        count = sum(each.regions for each in self.replacements)
        skipped = (f"left @{name} alone, as {reason}" for name, reason in self.skipped.items())
        return "\n".join([f"replaced {count} of {self.regions} regions", *table, *skipped])


def _rows(body: Body, replacements: Iterable[Replacement]) -> Iterator[Row]:
    for group, before, after in sorted(replacements, key=lambda each: each.regions[0].line):
        block, values = body.blocks[group[0].block], [value for each in group for value in each.outputs]
        yield Row(body.name, block.label, bool(block.loop), len(group), len(group[0].members), values, before, after)


def improved(
    module: str,
    names: Container[str],
    dialect: Dialect,
    select_all: Callable[[Sequence[Shape]], Iterable[Candidate | None]],
) -> tuple[str, Report]:
    """Only the named functions may change."""
    assert dialect.target.toolchain
    toolchain = dialect.target.toolchain._replace(triple=triple_of(module, dialect))
    attributes, type_names = Attributes(module), set(re.findall(rf"(?m)^(%{NAME}) = type", module))
    offers: dict[str, Offer] = {}
    skipped = {}
    for body in bodies(module, names):
        try:
            offers[body.name] = Offer(body, needed(body, attributes, dialect), regions(body, type_names))
        except UnsupportedError as error:
            skipped[body.name] = str(error)
    shapes = [region.shape for each in offers.values() for region in each.regions]
    distinct = list(dict.fromkeys(shapes))
    candidates = {shape: each for shape, each in zip(distinct, select_all(distinct), strict=True) if each}
    offers = {
        name: offer._replace(regions=promising)
        for name, offer in offers.items()
        if (promising := [each for each in offer.regions if each.shape in candidates])
    }
    trial = Trial(module, dialect, toolchain, offers, candidates)
    winners = trial.winners()
    rows = [row for name, each in winners.items() for row in _rows(offers[name].body, each)]
    return trial.text({name: regions_of(each) for name, each in winners.items()}), Report(len(shapes), rows, skipped)
