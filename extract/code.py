"""Finished code: its text and its cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

from eqsel.targets.convention import Frame, Interface
from eqsel.targets.costs import total
from eqsel.targets.forms import Data, Location, Register
from eqsel.targets.instruction import SEPARATOR
from eqsel.targets.target import Target
from eqsel.terms.types import Type

from .allocation import Move, Placed, Step, allocate
from .operation import Value
from .scheduling import grouped_by_setting, schedule
from .selection import Objective


class Line(NamedTuple):
    """One machine instruction."""

    text: str

    @property
    def mnemonic(self) -> str:
        return next(word for word in self.text.split() if not word.startswith("@"))  # a guard comes first

    def __str__(self) -> str:
        return self.text


class Cost(NamedTuple):
    ops: float  # micro-operations
    cycles: float  # for each run, when many overlap: the load on the busiest ports
    latency: float  # of the longest chain of instructions

    def __str__(self) -> str:
        return f"ops {self.ops:g}, cycles {self.cycles:g}, latency {self.latency:g}"


def _spell(location: Location | None, type_: Type, view: str) -> str:
    assert isinstance(location, Register)
    return location.bank.spell(location.name, type_, view)


@dataclass(frozen=True, eq=False)
class Code:
    target: Target
    interface: Interface
    steps: tuple[Step, ...]
    frame: Frame

    @staticmethod
    def of(target: Target, interface: Interface, goals: Sequence[Value]) -> "Code":
        orders = [tuple(schedule(goals))]
        if target.next_setting:
            orders.append(tuple(grouped_by_setting(orders[0], target.next_setting)))
        codes = [Code(target, interface, *allocate(order, interface, goals)) for order in dict.fromkeys(orders)]
        return min(codes, key=lambda each: each.rank("throughput")) if len(codes) > 1 else codes[0]

    def _text(self, step: Step, pool: Callable[[Data], str]) -> list[str]:
        if isinstance(step, Move):
            return self.target.convention.move(step.type, step.to, step.source, self.frame).split(SEPARATOR)
        operation = step.operation
        outputs = zip(operation.instruction.outputs, step.destinations, strict=True)
        text = operation.applied.spelled(
            lambda place, view: _spell(step.sources[place], operation.reads[place].type, view),
            {output.name: partial(_spell, location, output.type) for output, location in outputs},
            pool,
        )
        return text.split(SEPARATOR) if text else []

    def _listing(self, name: str) -> tuple[list[list[str]], dict[str, Data]]:
        labels: dict[Data, str] = {}
        texts = [
            self._text(step, lambda data: labels.setdefault(data, self.target.convention.label(name, len(labels))))
            for step in self.steps
        ]
        return texts, {label: data for data, label in labels.items()}

    def _framed(self, texts: Sequence[Sequence[str]]) -> Sequence[str]:
        convention, body = self.target.convention, (line for text in texts for line in text)
        return self.target.finish([*convention.enter(self.frame), *body, *convention.leave(self.frame)])

    @cached_property
    def _own_listing(self) -> tuple[list[list[str]], dict[str, Data]]:
        return self._listing(self.interface.function.name)

    def function(self, name: str) -> str:
        texts, pool = self._own_listing if name == self.interface.function.name else self._listing(name)
        return self.target.convention.function(name, self.interface, self.frame, self._framed(texts), pool)

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        return tuple(
            Line(each) for each in self._framed(self._own_listing[0]) if not self.target.convention.is_free(each)
        )

    @cached_property
    def cost(self) -> Cost:
        usage, is_free = cache(self.target.costs), self.target.convention.is_free
        whole = total(usage(line.text) for line in self.lines)
        ready: dict[Location | None, float] = {}
        latency = 0.0
        for step, text in zip(self.steps, self._own_listing[0], strict=True):
            sources, destinations = (
                (step.sources, step.destinations) if isinstance(step, Placed) else ([step.source], [step.to])
            )
            done = max([ready.get(each, 0) for each in sources], default=0)
            done += (
                sum(usage(line).latency for line in text if not is_free(line)) if sources else 0
            )  # a constant waits for nothing
            ready.update(dict.fromkeys(destinations, done))
            latency = max(latency, done)
        return Cost(whole.ops, round(max((cycles for _, cycles in whole.pressure), default=0), 2), latency)

    def rank(self, objective: Objective) -> tuple[float, ...]:
        """Lower is better."""
        ops, cycles, latency = self.cost
        ranks = {
            "throughput": (cycles, ops, latency),
            "latency": (latency, cycles, ops),
            "size": (len(self.lines), ops, cycles),
        }
        return ranks[objective]
