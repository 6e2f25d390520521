"""What a line of assembly costs on one processor."""

import csv
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from importlib.resources import files
from typing import NamedTuple

from eqsel.rules.cost_model import DISPATCH
from eqsel.terms.memos import remembered

__all__ = ["DISPATCH", "CostTable", "Usage", "total"]


class Usage(NamedTuple):
    ops: float
    latency: float
    pressure: tuple[tuple[str, float], ...]  # It adds these cycles to dispatch and to each set of ports.

    @property
    def cycles(self) -> float:
        """Returns the cycles on the busiest set of ports."""
        return round(max((cycles for _, cycles in self.pressure), default=0), 2)


def total(usages: Iterable[Usage]) -> Usage:
    """Adds up the usage of lines that run one after another."""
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
    signature: Callable[[str], str]  # This replaces each register and constant of a line by its kind.
    mca_options: tuple[str, ...]
    lines: Callable[[], Iterable[str]]  # These lines, such as moves, are measured beside the families'.
    other: "CostTable | None" = None  # This table serves for the instructions that the processor lacks.

    @cached_property
    def _rows(self) -> dict[str, list[str]]:
        text = files(self.package).joinpath(f"{self.cpu}.tsv").read_text()
        rows = {row[0]: row[1:] for row in csv.reader(text.splitlines()[1:], delimiter="\t")}
        return self.other._rows | rows if self.other else rows

    def measurable(self, line: str) -> list[str]:
        """Returns the lines that llvm-mca needs to measure this one, which comes last. A label needs none."""
        return [] if line.endswith(":") else [line.replace(" 2f", " elsewhere")]

    def __call__(self, line: str) -> Usage:
        return total([]) if line.endswith(":") else _cached_usage(self, self.signature(line))

    def nearest(self, line: str) -> Usage:
        """Costs another compiler's instruction that has no row, by the row whose text is most like it."""
        return _cached_usage(self, _most_like(self, self.signature(line)))

    def _usage(self, signature: str) -> Usage:
        ops, latency, pressure = self._rows[signature]
        shares = (word.split("=") for word in pressure.split())
        return Usage(float(ops), float(latency), tuple((resource, float(cycles)) for resource, cycles in shares))


@lru_cache(maxsize=1 << 13)
def _cached_usage(table: CostTable, signature: str) -> Usage:
    return table._usage(signature)


@lru_cache(maxsize=1 << 10)
def _most_like(table: CostTable, signature: str) -> str:
    question = "nearest row", table.package, table.cpu, table.other and table.other.cpu, signature
    return remembered(question, partial(_closest_row, table, signature))


def _closest_row(table: CostTable, signature: str) -> str:
    from difflib import get_close_matches

    (name,) = get_close_matches(signature.split()[0], {row.split()[0] for row in table._rows}, 1, 0)
    return get_close_matches(signature, [row for row in table._rows if row.split()[0] == name], 1, 0)[0]
