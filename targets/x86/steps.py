"""The steps that carry out a map of bytes, each of which is one instruction."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from eqsel.terms import Term

from ..byte_maps import ANY, STRIDE, ZERO, ByteMap

BLOCK = 16  # Most instructions move bytes only within this many.


def register_size(reach: int) -> int:
    return 16 if reach <= 16 else 32 if reach <= 32 else 64


@lru_cache(maxsize=256)
def working_size(wanted: ByteMap) -> int:
    """Returns the size of the narrowest register that holds the result and each byte that it takes."""
    return register_size(max([len(wanted), *[byte % STRIDE + 1 for byte in wanted if byte >= 0]]))


@lru_cache(maxsize=256)
def crosses_blocks(wanted: ByteMap) -> bool:
    return any(byte >= 0 and byte % STRIDE // BLOCK != place // BLOCK for place, byte in enumerate(wanted))


class Encoding(NamedTuple):
    """An instruction on operands named a, b and c."""

    syntax: str
    tied: str = ""
    folds: str = ""  # This operand may be in memory.


@dataclass(frozen=True, eq=False, slots=True)
class Step:
    encodings: tuple[Encoding, ...]  # These all do the same.
    picks: ByteMap  # Each byte of the destination comes from this byte of the operands.
    unit: int  # The listing shows lanes of this many bytes.
    operands: tuple[Plan, ...]
    needs: tuple[Step | Term, ...] = field(init=False)  # These are the steps and constants under it, once each.

    def __post_init__(self) -> None:
        needs: list[Step | Term] = []
        for operand in self.operands:
            if isinstance(operand, Step):
                needs += operand.needs
            if not isinstance(operand, int):
                needs.append(operand)
        object.__setattr__(self, "needs", tuple(dict.fromkeys(needs)))

    @property
    def parts(self) -> tuple[Step | Term, ...]:
        return (*self.needs, self)


Plan = Step | Term | int
"""A term is a constant of bytes, and a number is one of the shuffle's sources."""


def plugged(plan: Plan, sources: Mapping[int, Plan]) -> Plan:
    """Returns the plan with other plans in place of some sources."""
    made: dict[Plan, Plan] = {number: source for number, source in sources.items() if source != number}
    if not made:
        return plan
    if isinstance(plan, Step):
        for step in plan.parts:
            if isinstance(step, Step):
                operands = tuple([made.get(operand, operand) for operand in step.operands])
                made[step] = (
                    step if operands == step.operands else Step(step.encodings, step.picks, step.unit, operands)
                )
    return made.get(plan, plan)


def origin(plan: Plan, place: int) -> int:
    """Returns where a byte of a plan's result comes from."""
    while isinstance(plan, Step):
        if (pick := plan.picks[place] if place < len(plan.picks) else ANY) < 0:
            return pick
        plan, place = plan.operands[pick // STRIDE], pick % STRIDE
    if isinstance(plan, int):
        return plan * STRIDE + place
    return ZERO if plan.value == 0 and place < plan.type.lanes else ANY
