"""Chooses one cover for each class and form that is needed, for the objective, and finishes the few best choices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from functools import cached_property

from eqsel.rules.egraph.graph import EGraph
from eqsel.rules.legalise.legaliser import refusal
from eqsel.targets.convention import Interface, Port
from eqsel.targets.costs import DISPATCH
from eqsel.targets.instruction import Instruction
from eqsel.targets.target import Target
from eqsel.terms import UnsupportedError, high_half, mem, mul
from eqsel.terms.term import CONST, Term, walk

from .building import Builder
from .choice import Choice, Goal, Option, cheapest_alone, chosen_works, feasible, improved, needed, sharers_of
from .code import Code, Objective
from .invariance import hoisted_price, invariant_classes
from .options import Work, covering
from .ports import Ports
from .register_file import Move

_UNIT = 1000
_FINALISTS = 2  # that are allocated, as only then are their copies known
_MOST_WORKS_RESTARTED = 5000  # in longer code the ports are balanced from the first choice alone
_MOST_STEPS_RETRIED = 16  # in longer code one copy matters little


def _split_products(graph: EGraph) -> dict[Term, int]:
    """Each half of one is as cheap by itself, so neither would be the first to take it from the whole."""
    wholes = (graph.representative(each.args[0]) for each in graph.terms if each.op is high_half)
    return {each: 2 for each in wholes if any(enode.op is mul for enode in graph.nodes(each))}


def _longest(costs: Iterable[int]) -> int:
    return max(costs, default=0)


def _changes_width(instruction: Instruction | None) -> bool:
    if instruction is None or not instruction.syntax:
        return False
    types = [instruction.outputs[0].type, *(each.variable.type for each in instruction.operands)]
    return mem not in types and len({each.bits for each in types if each.lanes} - {1}) > 1


class Selector:
    """For the interface's outputs. A loop's body comes with the inputs that are the same in each iteration."""

    def __init__(
        self, graph: EGraph, target: Target, interface: Interface, goals: Sequence[Term], unchanging: Set[Term] | None
    ) -> None:
        self._target, self._interface, self._unchanging = target, interface, unchanging
        self._invariant = invariant_classes(graph, unchanging)
        self._inputs = [port for port in interface.inputs if port.variable in graph]
        wanted = [(goal, port.form) for goal, port in zip(goals, interface.outputs, strict=True)]
        self._problem = problem = covering(graph, target, self._inputs, wanted)
        sharers = _split_products(graph) | sharers_of(goals, graph.representative)
        self._sharers = {
            at: sharers[term] for at, (term, form) in enumerate(problem.items) if form.bank and term in sharers
        }
        self._prices = list(map(self._price, problem.works))
        reachable, _ = cheapest_alone(problem.options, self._prices)
        self._feasible = feasible(problem.options, reachable) if None in reachable else problem.options
        if any(reachable[root] is None for root in problem.roots):
            raise self._refusal(graph, goals, reachable)

    def _refusal(self, graph: EGraph, goals: Sequence[Term], reachable: Choice) -> UnsupportedError:
        covered = {term for (term, _), option in zip(self._problem.items, reachable, strict=True) if option}
        lacking, explored = (
            [term for term in walk(goals) if graph.representative(term) not in covered],
            dict(self._problem.items),
        )
        return refusal(
            ([term for term in lacking if graph.representative(term) in explored] or lacking or goals)[0], self._target
        )

    def _price(self, work: Work) -> int:
        if isinstance(work, Port):
            return 0
        price = round(_UNIT * self._target.price(work[0])) + 1
        return hoisted_price(price) if self._is_hoisted(*work) else price

    def _is_hoisted(self, instruction: Instruction, operands: Sequence[Term]) -> bool:
        if self._invariant is None or (bank := instruction.outputs[0].form.bank) is None or bank.is_flags:
            return False
        return all(each.op is CONST or each in self._invariant for each in operands)

    @cached_property
    def _instructions(self) -> list[Instruction | None]:
        """Of each work that recurs."""
        return [None if isinstance(work, Port) or self._is_hoisted(*work) else work[0] for work in self._problem.works]

    @cached_property
    def _discounts(self) -> tuple[dict[int, int], list[int]]:
        """The works that load a constant, with how many classes could use it; and those that fill several banks."""
        items, options = self._problem.items, self._feasible
        users: dict[int, set[Term]] = {
            at: set() for at, (term, form) in enumerate(items) if term.op is CONST and form.bank
        }
        banks: dict[int, object] = {}
        several = []
        for (term, form), row in zip(items, options, strict=True):
            for work, needs, _ in row:
                if form.bank and banks.setdefault(work, form.bank) is not form.bank:
                    several.append(work)
                for need in needs:
                    if need in users:
                        users[need].add(term)
        return {option.work: len(terms) for item, terms in users.items() if terms for option in options[item]}, several

    def _start(self, options: Sequence[Sequence[Option]], prices: Sequence[int], *, sharing: bool) -> Choice:
        """A constant in a register is priced as shared by all who could use it, or no one would be the first to.

        An instruction that gives both a wanted value and wanted flags wins ties, so that the two can share it.
        """
        shared, (constants, several) = list(prices), self._discounts
        for work in several:
            shared[work] = prices[work] - 1
        for work, users in constants.items():
            shared[work] = prices[work] // users
        return cheapest_alone(options, shared, sharers=self._sharers if sharing else {})[0]

    def _fastest_options(self) -> list[list[Option]]:
        latencies = [round(self._target.usage(each).latency) if each else 0 for each in self._instructions]
        for item, (term, _) in enumerate(self._problem.items):
            for option in self._feasible[item] if term.op is CONST else ():
                latencies[option.work] = 0  # a constant waits for nothing
        _, arrivals = cheapest_alone(self._feasible, latencies, combine=_longest)
        return [
            [
                each
                for each in row
                if latencies[each.work] + _longest(arrivals[need] for need in each.needs) <= arrivals[item]
            ]
            for item, row in enumerate(self._feasible)
        ]

    def _copies(self, choice: Choice) -> list[float]:
        """In cycles of dispatch. What overwrites a value, or needs it in a row, may have to copy it for others."""
        users: dict[Term, set[Term]] = defaultdict(set)
        for item in needed(choice, self._problem.roots) or ():
            term, option = self._problem.items[item][0], choice[item]
            for need in option.needs if option else ():
                if self._problem.items[need][0] is not term:
                    users[self._problem.items[need][0]].add(term)

        def extra(work: Work) -> float:
            if isinstance(work, Port) or not (work[0].tied or work[0].rows) or self._is_hoisted(*work):
                return 0
            (instruction, operands), usage = work, self._target.usage(work[0])
            bound = [
                term
                for term, each in zip(operands, instruction.operands, strict=True)
                if each.variable.name == instruction.tied or (instruction.rows and each.register)
            ]
            return sum(map(chance, bound)) * dict(usage.pressure).get(DISPATCH, 0) / (usage.ops or 1)

        def chance(term: Term) -> float:
            is_kept = self._invariant is not None and (term.op is CONST or term in self._invariant)
            return 1 if is_kept else 1 - 1 / (len(users[term]) or 1)

        return list(map(extra, self._problem.works))

    def _balanced(
        self, first: Choice, prices: Sequence[int], copies: Sequence[float], passes: int, restarts: int
    ) -> list[Choice]:
        """The least strain on the ports that is found from this choice, and afresh at the prices that it sets."""
        options, roots = self._feasible, self._problem.roots
        pressures = [dict(self._target.usage(each).pressure) if each else {} for each in self._instructions]
        for pressure, extra in zip(pressures, copies, strict=True):
            if extra:
                pressure[DISPATCH] += extra
        ports = Ports(prices, pressures)
        goal = Goal(ports.loads, ports.strain)
        found = [improved(options, roots, prices, first, 0, goal)]
        for attempt in range(restarts):
            guide = ports.prices_at(sum(each.load for each in found))
            start = self._start(options, guide, sharing=attempt % 2 == 1) if attempt else first
            found.append(improved(options, roots, guide, start, passes, goal))
            if attempt and len({each.load for each in found}) == 1:  # the prices would only come out the same again
                break
        ranked = sorted({each.load: each for each in found}.values(), key=lambda each: each.strain)
        fastest = min(ranked, key=lambda each: ports.cycles_and_price(each.load))
        return [each.choice for place, each in enumerate(ranked) if place < _FINALISTS or each is fastest]

    def codes(self, objective: Objective, passes: int, restarts: int) -> list[Code]:
        """Those of a few good choices."""
        roots, prices = self._problem.roots, self._prices
        options = self._fastest_options() if objective == "latency" else self._feasible
        if objective == "size":
            prices = [
                price + 100 * _UNIT * len(each.sample_lines) if each else price
                for price, each in zip(prices, self._instructions, strict=True)
            ]
        sharings = (False, True) if restarts and self._sharers else (True,)
        starts = [self._start(options, prices, sharing=each) for each in sharings]
        distinct = [each for place, each in enumerate(starts) if each not in starts[:place]]
        choice = min(
            (improved(options, roots, prices, each, passes) for each in distinct), key=lambda each: each.strain
        ).choice
        if not restarts or objective == "latency":
            return [self._code(choice)]
        if len(self._chosen(choice)) > _MOST_WORKS_RESTARTED:
            restarts = 0
        if any(copies := self._copies(choice)):
            prices = [price + round(1.5 * _UNIT * extra) for price, extra in zip(prices, copies, strict=True)]
            choice = improved(options, roots, prices, choice, passes).choice
        finalists = self._balanced(choice, prices, copies, passes, restarts) if objective == "throughput" else [choice]
        finalists += self._with_fewer_settings(finalists, passes) if self._target.next_setting else []
        codes = list(map(self._code, finalists))
        best = min(range(len(codes)), key=lambda at: codes[at].rank(objective))
        if len(codes[best].steps) <= _MOST_STEPS_RETRIED and any(isinstance(each, Move) for each in codes[best].steps):
            codes += map(self._code, self._with_other_ties(finalists[best], prices, passes))
        return codes

    def _code(self, choice: Choice) -> Code:
        builder = Builder(self._target, self._problem, self._feasible, choice, is_loop=self._invariant is not None)
        return Code.of(self._target, self._interface, builder.goals(self._inputs), self._unchanging)

    def _chosen(self, choice: Choice) -> list[int]:
        return chosen_works(choice, self._problem.roots)

    def _with_other_ties(self, choice: Choice, prices: Sequence[int], passes: int) -> list[Choice]:
        """A copy that allocation has shown to be needed is blamed on the instructions that overwrite an operand."""
        blamed = {work for work in self._chosen(choice) if (each := self._instructions[work]) and each.tied}
        prices = [price + _UNIT // 2 * (work in blamed) for work, price in enumerate(prices)]
        starts = (choice, self._start(self._feasible, prices, sharing=True)) if blamed else ()
        others = [improved(self._feasible, self._problem.roots, prices, each, passes).choice for each in starts]
        distinct = {tuple(self._chosen(each)): each for each in (choice, *others)}
        return list(distinct.values())[1:]

    def _with_fewer_settings(self, finalists: Sequence[Choice], passes: int) -> list[Choice]:
        """A machine with modes needs another for each change of lane width, which no instruction's own cost shows."""
        roots, instructions = self._problem.roots, self._instructions
        if not any(_changes_width(instructions[work]) for work in self._chosen(finalists[0])):
            return []
        prices = [
            price + 4 * _UNIT * (len(each.sample_lines) + _changes_width(each)) if each else price
            for price, each in zip(self._prices, instructions, strict=True)
        ]
        start = self._start(self._feasible, prices, sharing=True)
        return [improved(self._feasible, roots, prices, start, passes).choice]
