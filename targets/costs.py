"""What a line of assembly costs on one processor."""

import csv
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import NamedTuple

DISPATCH = "dispatch"


class Usage(NamedTuple):
    ops: float
    latency: float
    pressure: tuple[tuple[str, float], ...]  # the cycles that it adds to each set of ports, and to dispatch


def total(usages: Iterable[Usage]) -> Usage:
    """Of lines that run one after another."""
    ops = latency = 0.0
    pressure: dict[str, float] = {}
    for usage in usages:
        ops, latency = ops + usage.ops, latency + usage.latency
        for resource, cycles in usage.pressure:
            pressure[resource] = pressure.get(resource, 0) + cycles
    return Usage(ops, latency, tuple(pressure.items()))


@dataclass(frozen=True, eq=False)
class CostTable:
    """Rows of a file in a target's folder, which `python -m eqsel.targets.measure` writes from llvm-mca."""

    package: str
    cpu: str
    signature: Callable[[str], str]  # a line with each register and constant replaced by its kind
    mca_options: tuple[str, ...]
    lines: Callable[[], Iterable[str]]  # to measure beside the instruction families', such as moves

    @cached_property
    def _rows(self) -> dict[str, list[str]]:
        text = files(self.package).joinpath(f"{self.cpu}.tsv").read_text()
        return {row[0]: row[1:] for row in csv.reader(text.splitlines()[1:], delimiter="\t")}

    def measurable(self, line: str) -> list[str]:
        """The line as llvm-mca takes it, after any that set the scene for it. None if it is no instruction."""
        return [line]

    def __call__(self, line: str) -> Usage:
        ops, latency, pressure = self._rows[self.signature(line)]
        shares = (each.split("=") for each in pressure.split())
        return Usage(float(ops), float(latency), tuple((resource, float(cycles)) for resource, cycles in shares))
