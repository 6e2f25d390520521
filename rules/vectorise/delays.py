"""Passes a value from each iteration to the next in a vector: a body takes the last lane of the one before."""

from collections.abc import Sequence
from typing import NamedTuple

from eqsel.terms import Term, eq, extract_element, i1, i8, i16, i32, sext, slt, splat, var
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp

from ..matching import PlainView
from .loop import Carried, replaced
from .sums import low_bits, narrowest


class Delay(NamedTuple):
    """A carried variable that does not depend on itself. It is kept as narrow as the value that it passes on."""

    state: Carried
    core: Term  # This variable stands for the narrow value.
    value: Term  # The core takes this value.
    extension: LaneOp

    def extended(self, core: Term) -> Term:
        return resize(core, self.state.variable.type, self.extension)

    def narrowed(self, whole: Term) -> Term:
        return whole if whole.type is self.core.type else replaced(resize(whole, self.core.type), {})

    @property
    def conditions(self) -> list[Term]:
        """Returns the condition, if any is needed, that the variable's first value is as narrow as the later ones."""
        start = self.state.start
        return [] if start.type is self.core.type else [eq(self.extended(self.narrowed(start)), start)]

    def held(self, count: int) -> tuple[Term, Term]:
        """Returns the vector variable that is carried, and the core's values in it. Conditions are carried as bytes."""
        element = i8 if self.core.type is i1 else self.core.type
        vector = var(f"{self.core.name}_lanes", element.with_lanes(count))
        return vector, slt(vector, 0) if self.core.type is i1 else vector

    def carried(self, values: Term) -> tuple[Carried, Term]:
        """Returns what the body carries, given the core's values in it, and the variable's value after it."""
        vector, lanes = self.held(values.type.lanes)
        start = splat(self.narrowed(self.state.variable), values.type)
        if self.core.type is i1:
            start, values = sext(start, i8), sext(values, i8)
        return Carried(vector, start, values), self.extended(extract_element(lanes, values.type.lanes - 1))


def as_delays(states: Sequence[Carried]) -> list[Delay]:
    """Makes a delay of each state. A state must come after those that it needs, whose ranges are then known."""
    delays: list[Delay] = []
    for state in states:
        view = PlainView({delay.state.variable: PlainView().facts(delay.extended(delay.core)) for delay in delays})
        type_, extension = narrowest(state.next, view, (i1, i8, i16, i32))
        core = var(f"{state.variable.name}_core", type_)
        delays.append(Delay(state, core, low_bits(state.next, type_), extension))
    return delays
