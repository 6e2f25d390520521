"""What each shape of term costs on a machine, and how it is best lowered.

Choices are made with placeholders for the operands, and are kept for the next term of that shape.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from eqsel.terms import Term, Type, i32, mem, pair, slt, var
from eqsel.terms.memos import remembered
from eqsel.terms.op import LaneOp
from eqsel.terms.term import VAR, part_of, walk
from eqsel.terms.vector import SHUFFLE

from ..analysis.facts import Facts, between, meet
from ..analysis.lanes import join, moves_lanes
from ..conditions import half
from ..matching import PlainView, View
from .legaliser import Legaliser, Plan
from .machine import Machine
from .shapes import Shape, like, shape_of
from .splitting import Layout, contiguous, layouts_of_a_shuffle, split
from .widths import by_lanes

_MOST_LANES_SCALARISED = 4  # A longer vector is scalarised only if it has no other lowering.
_DEEPEST = 24
_MOST_PLANS = 8000


@dataclass
class _Search:
    """The state of Tarjan's algorithm, which finds the groups of shapes whose lowerings lead to one another.

    A plan within such a group depends on where the search entered it. So only the plan of the group's first shape is
    kept, and it is reused only by a search that is not inside the group.
    """

    open: dict[Shape, tuple[int, Plan | None]] = field(default_factory=dict)  # A shape has an index and a plan so far.
    depth: int = 0
    low_link: float = math.inf  # This is the least index that the current shape has led back to.

    def revisit(self, shape: Shape) -> Plan | None:
        index, plan = self.open.get(shape, (0, None))
        self.low_link = min(self.low_link, index)
        return plan

    def visit(self, shape: Shape, find: Callable[[], Plan | None]) -> tuple[Plan | None, frozenset[Shape]]:
        """Returns the plan that `find` gives, and the shape's group if the shape is the first of it."""
        index, outer_link = len(self.open), self.low_link
        self.open[shape], self.low_link = (index, None), math.inf
        self.depth += 1
        plan = find()
        self.depth -= 1
        self.open[shape] = index, plan
        if self.low_link < index:
            self.low_link = min(outer_link, self.low_link)
            return plan, frozenset()
        self.low_link = outer_link
        return plan, frozenset(self.open.popitem()[0] for _ in range(len(self.open) - index))


def _most_lanes(term: Term) -> int:
    return max(part.type.count for part in (term, *term.args))


def _has_fixed_lanes(term: Term) -> bool:
    types = [part.type for part in (term, *term.args)]
    return any(type_.lanes for type_ in types) and not any(type_.scalable for type_ in types) and not moves_lanes(term)


def _is_work(term: Term) -> bool:
    """Tells whether a term is lane-wise, and no mere change of type that may take no instruction."""
    if not isinstance(term.op, LaneOp):
        return False
    is_resized = term.type.lanes and 1 != term.args[0].type.bits != term.type.bits
    return not term.op.signature.converts or bool(is_resized)


class Planner:
    """Costs and lowers shapes for one machine. Its answers are cached, and do not depend on earlier questions."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self._model = machine, machine.cost_model
        self._plans: dict[Shape, tuple[Plan | None, frozenset[Shape]]] = {}  # Each plan comes with its group.
        self._estimates: dict[Shape, float] = {}

    def estimate(self, term: Term, view: View, leaves: Sequence[Term] = ()) -> float:
        """Estimates the cost of a term's shape, whatever its types. It is infinite if the machine cannot do it."""
        shape = shape_of(term, view, leaves=leaves)
        return self._estimate(shape) if term.type.lanes < 2 else self._estimate_by_likeness(shape)

    def _estimate_by_likeness(self, shape: Shape) -> float:
        """Estimates a shape as a multiple of a commoner one, whose estimate is likelier to be cached."""
        if (cost := self._estimates.get(shape)) is None:
            typical, copies = like(shape, self.machine)
            cost = self._estimates[shape] = copies * self._estimate(typical)
        return cost

    def _estimate(self, shape: Shape) -> float:
        if (cost := self._estimates.get(shape)) is None:
            find, identity = partial(self._least_cost, shape), self.machine.identity
            cost = self._estimates[shape] = remembered(("estimate", identity, shape), find) if identity else find()
        return cost

    def _least_cost(self, shape: Shape) -> float:
        ways = layouts_of_a_shuffle(shape.term, self.machine) if shape.term.op is SHUFFLE else [contiguous]
        return min(self._cost(shape.term, shape, self._new_search(), way) for way in ways)

    def _new_search(self) -> _Search:
        if len(self._estimates) + len(self._plans) > _MOST_PLANS:
            self._estimates, self._plans = {}, {}
        return _Search()

    def price(self, term: Term) -> float:
        """Estimates the cost of one operation on variables. For the operations of a deeper term, there is `total`."""
        return self.estimate(term, PlainView())

    def total(self, terms: Iterable[Term]) -> float:
        """Adds up the estimates of some terms' own operations. One view serves all, or the work would be quadratic."""
        view = PlainView()
        return sum(self.estimate(term, view) for term in terms if term.args)

    def legaliser(self, view: View, layout: Layout = contiguous, search: _Search | None = None) -> Legaliser:
        return Legaliser(self.machine, partial(self._plan, search), self.price, view, layout)

    def _plan(self, search: _Search | None, shape: Shape) -> Plan | None:
        search = search or self._new_search()
        if shape in search.open or search.depth > _DEEPEST:
            return search.revisit(shape)
        if (known := self._plans.get(shape)) and known[1].isdisjoint(search.open):
            return known[0]
        plan, group = search.visit(shape, partial(self._best_plan, shape, search))
        if group:
            self._plans[shape] = plan, group
        return plan

    def _best_plan(self, shape: Shape, search: _Search) -> Plan | None:
        """Prices the lowerings by branch and bound, and keeps up to two that come close to the best."""
        margin, plans, least = self._model.close_lowering, list[Plan](), math.inf
        for floor, rule, replacement in sorted(self._with_floors(shape), key=lambda bounded: bounded[0]):
            if floor <= margin * least:
                plans.append(self._priced(rule, replacement, shape, search))
                least = min(least, plans[-1].cost)
        if scalarised := self._scalarised(shape, search, least):
            plans.append(scalarised)
        elif least == math.inf:
            return None
        best, *others = sorted(plans, key=lambda plan: plan.cost)
        return best._replace(alternatives=tuple(plan for plan in others[:2] if plan.cost <= margin * best.cost))

    def _scalarised(self, shape: Shape, search: _Search, to_beat: float) -> Plan | None:
        """Returns the plan that works on one lane at a time, if it beats the best other plan."""
        lanes = _most_lanes(shape.term)
        may_win = to_beat == math.inf or lanes <= min(to_beat / self._model.least_for_a_lane, _MOST_LANES_SCALARISED)
        if not may_win or not _has_fixed_lanes(shape.term):
            return None
        plan = self._priced("scalarise", by_lanes(shape.term), shape, search)
        penalty = 1 if lanes % 2 else self._model.lane_crossing
        return plan if penalty * plan.cost < to_beat else None

    def _priced(self, rule: str, replacement: Term, shape: Shape, search: _Search) -> Plan:
        return Plan(self._cost(replacement, shape, search) + self._model.lowering_step, rule, replacement)

    def _with_floors(self, shape: Shape) -> Iterator[tuple[float, str, Term]]:
        """Yields each lowering after a rough lower bound, since pricing those that cannot win takes the most time."""
        for rule, replacement in self._candidates(shape):
            working = (term for term in walk([replacement]) if _is_work(term))
            yield self._least_price * sum(map(self._least_instructions, working)), rule, replacement

    def _least_instructions(self, step: Term) -> float:
        """Work on vectors brings constants and moves of lanes with it, which count as a part of it here."""
        registers = max(self._registers(step.type), self._registers(step.args[-1].type))
        is_in_vectors = step.type.lanes and not self.machine.unrolls_vectors
        return registers * self._model.vector_step if is_in_vectors else registers

    @cached_property
    def _least_price(self) -> float:
        """Returns the least that an operation on one register is likely to cost."""
        x, y = var("x", i32), var("y", i32)
        return (
            min((offer.price for offer in self.machine.offers(x ^ y, PlainView())), default=0) * self._model.fused_share
        )

    def _registers(self, type_: Type) -> int:
        """Returns how many registers a value of a type fills."""
        count = 1
        while type_.lanes > count and not self.machine.holds(type_.with_lanes(type_.lanes // count, type_.scalable)):
            count *= 2
        return count

    def _candidates(self, shape: Shape) -> Iterator[tuple[str, Term]]:
        """Yields each way to lower a shape by one step, with the name of its rule."""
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
        """Builds a variable from parts that fit registers, and adds the facts about those to `assumed`."""
        type_ = variable.type
        if type_ is mem or self.machine.holds(type_) or not (type_.lanes or type_.is_int):
            if facts:
                assumed[variable] = facts
            return variable
        if not type_.lanes and type_.bits <= 8:  # No register holds it, so whatever needs it has no plan.
            return variable
        if not type_.lanes:
            low, high = (self._in_registers(part_of(variable, side, half(type_)), None, assumed) for side in (0, 1))
            return pair(low, high, type_)
        if type_.scalable and type_.lanes == 1:
            return variable
        if type_.lanes == 1:
            parts = [type_.element]
        else:
            parts = [type_.with_lanes(len(lanes), type_.scalable) for lanes in contiguous(type_.lanes)]
        return join(
            [self._in_registers(part_of(variable, place, part), facts, assumed) for place, part in enumerate(parts)]
        )

    def _cost(self, replacement: Term, shape: Shape, search: _Search, layout: Layout = contiguous) -> float:
        """Prices a replacement for a shape, given that the shape's operands are already in registers."""
        assumed: dict[Term, Facts] = {}
        given = {}
        for arg, facts, bits in zip(shape.operands, shape.facts, shape.mask_widths, strict=True):
            if arg.op is VAR and bits and not self.machine.has_mask_registers:
                lanes = part_of(arg, "lanes", arg.type.with_bits(bits))
                given[arg] = slt(self._in_registers(lanes, meet(lanes.type, between(-1, 0, lanes.type)), assumed), 0)
            elif arg.op is VAR:
                given[arg] = self._in_registers(arg, facts, assumed)
        return self.legaliser(PlainView(assumed), layout, search).cost(replacement, shape.term, given)
