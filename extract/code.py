"""Finished code: its text and its cost."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Literal, NamedTuple

from eqsel.targets.convention import Frame, Interface
from eqsel.targets.costs import total
from eqsel.targets.forms import Data, Location, Register
from eqsel.targets.instruction import SEPARATOR, mnemonic
from eqsel.targets.target import Target
from eqsel.terms.term import Term
from eqsel.terms.types import Type

from .allocation import Move, Placed, Step, allocate
from .invariance import as_loop
from .operation import Operation, Value
from .pairing import in_pairs
from .scheduling import freeing_first, grouped_by_setting, schedule

Objective = Literal["throughput", "latency", "size"]
_RESTING = 4  # registers


class Line(NamedTuple):
    """One machine instruction."""

    text: str
    is_invariant: bool = False  # it stands outside a loop's body

    @property
    def mnemonic(self) -> str:
        return mnemonic(self.text)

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
    hoisted: int | None = None  # in a loop's body, how many of the steps come before the first iteration

    @staticmethod
    def of(target: Target, interface: Interface, goals: Sequence[Value], invariant: Set[Term] | None) -> "Code":
        """A loop's body comes with the inputs that are the same in each iteration."""

        def allocated(order: Sequence[Operation]) -> Code:
            if invariant is None:
                return Code(target, interface, *allocate(order, interface, goals))
            before, body, kept = as_loop(order, goals, invariant)
            steps, frame = allocate((*before, *body), interface, goals, kept)
            ends = [0, *(at + 1 for at, step in enumerate(steps) if isinstance(step, Placed))]
            return Code(target, interface, steps, frame, ends[len(before)])

        orders = [tuple(schedule(goals))]
        if target.next_setting:
            orders.append(tuple(grouped_by_setting(orders[0], target.next_setting)))
        if target.pairs_accesses and invariant is None:
            orders.append(tuple(in_pairs(orders[0])))
        codes = [allocated(order) for order in dict.fromkeys(orders)]
        for others, tied_last in ((goals, True), (goals[::-1], False)):
            has_copies = all(any(isinstance(step, Move) for step in code.steps) for code in codes)
            if (
                has_copies
                and (tied_last or len(goals) > 1)
                and (order := tuple(schedule(others, tied_last=tied_last))) not in orders
            ):
                orders.append(order)
                codes.append(allocated(order))
        if target.issues_pairs and invariant is None and len(orders[0]) > 2:
            codes.append(Code(target, interface, *allocate(orders[0], interface, goals, resting=_RESTING)))
        if codes[0].frame.spill_bytes:
            codes.append(allocated(freeing_first(orders[bool(target.next_setting)])))
        return min(codes, key=lambda each: each.rank("throughput")) if len(codes) > 1 else codes[0]

    def lines_of(self, step: Step, pool: Callable[[Data], str]) -> list[str]:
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
            self.lines_of(step, lambda data: labels.setdefault(data, self.target.convention.label(name, len(labels))))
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
        lines = self._framed(texts)
        if self.hoisted is not None:
            lines = [*lines[: self._body.start], "/* each iteration: */", *lines[self._body.start :]]
        return self.target.convention.function(name, self.interface, self.frame, lines, pool)

    @cached_property
    def _own_lines(self) -> Sequence[str]:
        return self._framed(self._own_listing[0])

    @cached_property
    def _body(self) -> range:
        """The lines that each run costs. A line that the last pass makes of steps from both sides is among them."""
        lines = self._own_lines
        if self.hoisted is None:
            return range(len(lines))
        convention, texts = self.target.convention, self._own_listing[0][: self.hoisted]
        before = self.target.finish([*convention.enter(self.frame), *(line for text in texts for line in text)])
        start = next((at for at, (a, b) in enumerate(zip(before, lines, strict=False)) if a != b), len(before))
        return range(start, len(lines) - len(convention.leave(self.frame)))

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        is_free = self.target.convention.is_free
        return tuple(Line(each, at not in self._body) for at, each in enumerate(self._own_lines) if not is_free(each))

    @cached_property
    def cost(self) -> Cost:
        usage, is_free = cache(self.target.costs), self.target.convention.is_free
        whole = total(usage(line.text) for line in self.lines if not line.is_invariant)
        ready: dict[Location | None, float] = {}
        latency = 0.0
        for step, text in list(zip(self.steps, self._own_listing[0], strict=True))[self.hoisted :]:
            sources, destinations = (
                (step.sources, step.destinations) if isinstance(step, Placed) else ([step.source], [step.to])
            )
            done = max([ready.get(each, 0) for each in sources], default=0)
            # A constant waits for nothing.
            done += sum(usage(line).latency for line in text if not is_free(line)) if sources else 0
            ready.update(dict.fromkeys(destinations, done))
            latency = max(latency, done)
        return Cost(whole.ops, whole.cycles, latency)

    def rank(self, objective: Objective) -> tuple[float, ...]:
        """Lower is better."""
        ops, cycles, latency = self.cost
        ranks = {
            "throughput": (cycles, ops, latency),
            "latency": (latency, cycles, ops),
            "size": (sum(not each.is_invariant for each in self.lines), ops, cycles),
        }
        return (*ranks[objective], *[len(self.lines)] * (self.hoisted is not None))
