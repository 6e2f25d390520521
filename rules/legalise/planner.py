"""What each shape of term costs on a machine, and how it is best lowered.

Choices are made with placeholders for the operands, and are kept for the next term of that shape.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from eqsel.terms import Term, Type, i32, mem, pair, slt, var
from eqsel.terms.op import LaneOp
from eqsel.terms.term import VAR, part_of, walk
from eqsel.terms.vector import SHUFFLE

from ..analysis.facts import Facts, between, meet
from ..analysis.lanes import join, moves_lanes
from ..conditions import half
from ..matching import PlainView, View
from .legaliser import STEP, Legaliser
from .machine import Machine
from .shapes import Shape, like, shape_of
from .splitting import Layout, contiguous, layouts_of_a_shuffle, split
from .widths import by_lanes

_LEAST_FOR_A_LANE = 0.75  # of work done one lane at a time
_CROSSINGS = 1.2  # moves between lanes and scalars crowd one port, which their prices do not show
_RIVALRY = 1.4
_FUSING = 0.8
_DEEPEST = 24
_MOST_PLANS = 8000


class Plan(NamedTuple):
    cost: float
    rule: str
    replacement: Term
    rivals: tuple[Plan, ...] = ()  # nearly as cheap by themselves, and so perhaps cheaper among other code


@dataclass
class Search:
    """Lowerings lead round in circles, so this is Tarjan's search for the groups of shapes that reach one another."""

    open: dict[Shape, tuple[int, Plan | None]] = field(default_factory=dict)  # in order of entry, until the group ends
    depth: int = 0
    circled: float = math.inf  # the earliest open shape that the current one has led back to


def _most_lanes(term: Term) -> int:
    return max(each.type.count for each in (term, *term.args))


def _has_fixed_lanes(term: Term) -> bool:
    types = [each.type for each in (term, *term.args)]
    return any(each.lanes for each in types) and not any(each.scalable for each in types) and not moves_lanes(term)


def _is_work(term: Term) -> bool:
    """Whether it is lane-wise, and no mere change of type that may take no instruction."""
    if not isinstance(term.op, LaneOp):
        return False
    is_resized = term.type.lanes and 1 != term.args[0].type.bits != term.type.bits
    return not term.op.signature.converts or bool(is_resized)


def _best(plans: Sequence[Plan]) -> Plan | None:
    if not (possible := [each for each in plans if each.cost < math.inf]):
        return None
    best, *others = sorted(possible, key=lambda each: each.cost)
    return best._replace(rivals=tuple(each for each in others[:2] if each.cost <= _RIVALRY * best.cost))


class Planner:
    """What shapes cost on one machine, and how each is best lowered. Answers do not depend on earlier questions."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._plans: dict[Shape, tuple[Plan | None, frozenset[Shape]]] = {}  # each with the rest of its group
        self._estimates: dict[Shape, float] = {}

    def estimate(self, term: Term, view: View, leaves: Sequence[Term] = ()) -> float:
        """Roughly what a term's shape costs, whatever its types. Infinite if the machine cannot do it."""
        shape = shape_of(term, view, leaves=leaves)
        return self._estimate(shape) if term.type.lanes < 2 else self._estimate_by_likeness(shape)

    def _estimate_by_likeness(self, shape: Shape) -> float:
        if (cost := self._estimates.get(shape)) is None:
            typical, copies = like(shape, self.machine)
            cost = self._estimates[shape] = copies * self._estimate(typical)
        return cost

    def _estimate(self, shape: Shape) -> float:
        if (cost := self._estimates.get(shape)) is None:
            ways = layouts_of_a_shuffle(shape.term, self.machine) if shape.term.op is SHUFFLE else [contiguous]
            cost = self._estimates[shape] = min(
                self._cost(shape.term, shape, self._new_search(), each) for each in ways
            )
        return cost

    def _new_search(self) -> Search:
        if len(self._estimates) + len(self._plans) > _MOST_PLANS:
            self._estimates, self._plans = {}, {}
        return Search()

    def price(self, term: Term) -> float:
        """Of one operation on variables."""
        return self.estimate(term, PlainView())

    def plan(self, shape: Shape, search: Search | None) -> Plan | None:
        """A plan is kept only if its search started the group, and used only from outside the group."""
        search = search or self._new_search()
        if shape in search.open or search.depth > _DEEPEST:
            entered, plan = search.open.get(shape, (0, None))
            search.circled = min(search.circled, entered)
            return plan
        if (known := self._plans.get(shape)) and known[1].isdisjoint(search.open):
            return known[0]
        entered, outer, search.circled = len(search.open), search.circled, math.inf
        search.open[shape], search.depth = (entered, None), search.depth + 1
        plans, least = list[Plan](), math.inf
        for floor, rule, replacement in sorted(self._with_floors(shape), key=lambda each: each[0]):
            if floor <= _RIVALRY * least:
                plans.append(self._priced(rule, replacement, shape, search))
                least = min(least, plans[-1].cost)
        if _has_fixed_lanes(shape.term) and (
            least == math.inf or _most_lanes(shape.term) <= min(least / _LEAST_FOR_A_LANE, 4)
        ):
            by_scalars = self._priced("scalarise", by_lanes(shape.term), shape, search)
            plans += [by_scalars] * (by_scalars.cost * (1 if _most_lanes(shape.term) % 2 else _CROSSINGS) < least)
        best = _best(plans)
        search.open[shape], search.depth = (entered, best), search.depth - 1
        if search.circled >= entered:
            self._plans[shape] = best, frozenset(search.open.popitem()[0] for _ in range(len(search.open) - entered))
        search.circled = min(outer, search.circled if search.circled < entered else math.inf)
        return best

    def _priced(self, rule: str, replacement: Term, shape: Shape, search: Search) -> Plan:
        return Plan(self._cost(replacement, shape, search) + STEP, rule, replacement)

    def _with_floors(self, shape: Shape) -> Iterator[tuple[float, str, Term]]:
        """Each lowering, with a cost that it hardly gets below. Pricing those that cannot win takes the most time."""
        for rule, replacement in self._candidates(shape):
            working = (each for each in walk([replacement]) if _is_work(each))
            yield self._least_price * sum(self._registers(each.args[-1].type) for each in working), rule, replacement

    @cached_property
    def _least_price(self) -> float:
        """Of an operation, when one instruction may do two."""
        x, y = var("x", i32), var("y", i32)
        return min((each.price for each in self.machine.offers(x ^ y, PlainView())), default=0) * _FUSING

    def _registers(self, type_: Type) -> int:
        count = 1
        while type_.lanes > count and not self.machine.holds(type_.with_lanes(type_.lanes // count, type_.scalable)):
            count *= 2
        return count

    def _candidates(self, shape: Shape) -> Iterator[tuple[str, Term]]:
        term, lowerings = shape.term, self.machine.lowerings
        view = PlainView({arg: facts for arg, facts in zip(term.args, shape.facts, strict=True) if facts})
        is_cast = isinstance(term.op, LaneOp) and term.op.signature.converts is not None
        if is_cast and term.type.lanes > 1:
            yield "split", split(term)
        for rule in lowerings.by_op.get(term.op, ()):
            yield from ((rule.name, result) for result in rule.rewrite(term, view) if result is not term)
        if isinstance(term.op, LaneOp) and term.op.definition:
            yield "by_definition", term.op.define(term)

    def _in_registers(self, variable: Term, facts: Facts | None, assumed: dict[Term, Facts]) -> Term:
        type_ = variable.type
        if type_ is mem or self.machine.holds(type_) or not (type_.lanes or type_.is_int):
            assumed.update({variable: facts} if facts else {})
            return variable
        if not type_.lanes and type_.bits <= 8:  # No register holds it, so whatever needs it has no plan.
            return variable
        if not type_.lanes:
            return pair(
                *[self._in_registers(part_of(variable, side, half(type_)), None, assumed) for side in (0, 1)], type_
            )
        if type_.scalable and type_.lanes == 1:
            return variable
        parts = (
            [type_.with_lanes(len(each), type_.scalable) for each in contiguous(type_.lanes)]
            if type_.lanes > 1
            else [type_.element]
        )
        return join(
            [self._in_registers(part_of(variable, place, part), facts, assumed) for place, part in enumerate(parts)]
        )

    def _cost(self, replacement: Term, shape: Shape, search: Search, layout: Layout = contiguous) -> float:
        assumed: dict[Term, Facts] = {}
        given = {}
        for arg, facts, bits in zip(shape.operands, shape.facts, shape.mask_widths, strict=True):
            if arg.op is VAR and bits and not self.machine.has_mask_registers:
                lanes = part_of(arg, "lanes", arg.type.with_bits(bits))
                given[arg] = slt(self._in_registers(lanes, meet(lanes.type, between(-1, 0, lanes.type)), assumed), 0)
            elif arg.op is VAR:
                given[arg] = self._in_registers(arg, facts, assumed)
        legaliser = Legaliser(self, PlainView(assumed), layout, search)
        return legaliser.cost(replacement, shape.term, given)
