"""Covers an e-graph with instructions: one cover for each class and form that is needed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Literal

from eqsel.rules.egraph import EClass, EGraph
from eqsel.rules.legalise.legaliser import refusal
from eqsel.targets.convention import Port
from eqsel.targets.costs import DISPATCH
from eqsel.targets.covers import Cover
from eqsel.targets.forms import MEMORY, Form, Immediate
from eqsel.targets.instruction import Instruction
from eqsel.targets.target import Target
from eqsel.terms import UnsupportedError, high_half, mem, mul
from eqsel.terms.term import CONST, VAR, Term, walk

from .choice import Choice, Goal, Option, Problem, cheapest_alone, feasible, improved, needed, sharers_of
from .invariance import hoisted_price
from .operation import Applied, Operation, Read, Value
from .ports import Ports
from .rows import Rows

Objective = Literal["throughput", "latency", "size"]
_Item = tuple[Term, Form]
_Work = Port | tuple[Instruction, tuple[Term, ...]]
_UNIT = 1000
_FINALISTS = 2  # that are allocated, as only then are their copies known


def _ages(graph: EGraph) -> dict[EClass, int]:
    """How many stores must come before each class's value. Empty if there are none."""
    ages: dict[EClass, int] = {}
    settled = not any(term.type is mem and term.args for term in graph.terms)
    while not settled:
        settled = True
        for term in graph.terms:
            age = max([ages[graph.find(arg)] + (term.type is arg.type is mem) for arg in term.args], default=0)
            if age < ages.get(graph.find(term), age + 1):
                ages[graph.find(term)], settled = age, False
    return ages


def _split_products(graph: EGraph) -> dict[Term, int]:
    """Each half of one is as cheap by itself, so neither would be the first to take it from the whole."""
    wholes = (graph.leader(each.args[0]) for each in graph.terms if each.op is high_half)
    return {each: 2 for each in wholes if any(spelling.op is mul for spelling in graph.spellings(each))}


def _longest(costs: Iterable[int]) -> int:
    return max(costs, default=0)


def _changes_width(instruction: Instruction | None) -> bool:
    if instruction is None or not instruction.syntax:
        return False
    types = [instruction.outputs[0].type, *(each.variable.type for each in instruction.operands)]
    return mem not in types and len({each.bits for each in types if each.lanes} - {1}) > 1


class Selector:
    """The ways to cover some goals, each a term and the form that it is wanted in."""

    def __init__(
        self,
        graph: EGraph,
        target: Target,
        inputs: Sequence[Port],
        goals: Sequence[tuple[Term, Form]],
        invariant: Set[Term] | None,
    ) -> None:
        self._invariant = invariant
        self._graph, self._target, self._ages = graph, target, _ages(graph)
        self._stores = max(self._ages.values(), default=0)
        self._inputs = {graph.leader(port.variable): port for port in inputs if port.variable in graph}
        sharers = _split_products(graph) | sharers_of([term for term, _ in goals], graph.leader)
        self._covers: dict[Term, dict[Form, list[tuple[_Work, Sequence[_Item], int]]]] = {}
        self._problem = Problem.explore([(graph.leader(term), form) for term, form in goals], self._options)
        self._sharers = {
            at: sharers[term] for at, (term, form) in enumerate(self._problem.items) if form.bank and term in sharers
        }
        self._prices = [self._price(work) for work in self._problem.works]
        reachable, _ = cheapest_alone(self._problem.options, self._prices)
        self._feasible = feasible(self._problem.options, reachable)
        if any(reachable[root] is None for root in self._problem.roots):
            raise self._refusal([term for term, _ in goals], reachable)

    def _options(self, item: _Item) -> Sequence[tuple[_Work, Sequence[_Item], int]]:
        term, form = item
        if term not in self._covers:
            table = self._covers[term] = {}
            for each in self._inputs[term].form.satisfies if term in self._inputs else ():
                table[each] = [(self._inputs[term], (), 0)]
            for cover in dict.fromkeys(self._target.covers(term, self._graph)):
                instruction, output, operands = cover
                needs = [(operands[place], taken) for place, taken in instruction.computed]
                if not self._ages or self._is_timely(term, cover):
                    for each in instruction.outputs[output].form.satisfies:
                        table.setdefault(each, []).append(((instruction, operands), needs, output))
        return self._covers[term].get(form, ())

    def _is_timely(self, term: Term, cover: Cover) -> bool:
        """No value may wait for a store that it need not, nor may a load inside an instruction wait with it."""
        ages = [0 if each.op is CONST else self._ages[self._graph.find(each)] for each in (term, *cover.operands)]
        if term.type is mem and self._skips_a_read(cover, ages[0]):
            return False
        folded = [
            ages[1 + place]
            for place, form in cover.instruction.computed
            if form.reads_memory and cover.operands[place].op is not CONST
        ]
        bank = cover.instruction.outputs[cover.output].form.bank
        states = [age for age, each in zip(ages[1:], cover.operands, strict=True) if each.type is mem]
        if bank and bank.is_flags and any(age < self._stores for age in (*folded, *states)):
            return False  # lost flags are set again, and by then a store may have changed what was read
        return all(age >= max(ages[1:], default=0) for age in (*folded, *ages[: term.type is not mem]))

    def _skips_a_read(self, cover: Cover, age: int) -> bool:
        """Whether one instruction does several stores, though something reads memory between them."""
        meaning = cover.instruction.outputs[cover.output].meaning
        if not isinstance(meaning, Term) or not meaning.args or meaning.args[0].op is VAR:
            return False
        start = min(self._ages[self._graph.find(each)] for each in cover.operands if each.type is mem)
        reads = (each for each in self._graph.terms if each.type is not mem and each.args and each.args[0].type is mem)
        return any(start < self._ages[self._graph.find(each.args[0])] < age for each in reads)

    def _refusal(self, goals: Sequence[Term], reachable: Choice) -> UnsupportedError:
        covered = {term for (term, _), option in zip(self._problem.items, reachable, strict=True) if option}
        lacking = [term for term in walk(goals) if self._graph.leader(term) not in covered]
        explored = [term for term in lacking if self._graph.leader(term) in self._covers]
        return refusal((explored or lacking or goals)[0], self._target)

    def _price(self, work: _Work) -> int:
        if isinstance(work, Port):
            return 0
        price = round(_UNIT * self._target.price(work[0])) + 1
        return hoisted_price(price) if self._is_hoisted(*work) else price

    def _is_hoisted(self, instruction: Instruction, operands: Sequence[Term]) -> bool:
        if self._invariant is None or (bank := instruction.outputs[0].form.bank) is None or bank.is_flags:
            return False
        return all(each.op is CONST or each in self._invariant for each in operands)

    def _recurring(self, work: _Work) -> Instruction | None:
        return None if isinstance(work, Port) or self._is_hoisted(*work) else work[0]

    def _instructions(self) -> Iterator[Instruction | None]:
        return map(self._recurring, self._problem.works)

    def _start(self, options: Sequence[Sequence[Option]], prices: Sequence[int], *, sharing: bool) -> Choice:
        """A constant in a register is priced as shared by all who could use it, or no one would be the first to.

        An instruction that gives both a wanted value and wanted flags wins ties, so that the two can share it.
        """
        items = self._problem.items
        users: dict[int, set[Term]] = {
            item: set() for item, (term, form) in enumerate(items) if term.op is CONST and form.bank
        }
        for (term, _), row in zip(items, options, strict=True):
            for need in (need for option in row for need in option.needs if need in users):
                users[need].add(term)
        shared, banks = list(prices), defaultdict(set)
        for (_, form), row in zip(items, options, strict=True):
            for option in row if form.bank else ():
                banks[option.work].add(form.bank)
        for work in (work for work, wanted in banks.items() if len(wanted) > 1):
            shared[work] -= 1
        for item, terms in users.items():
            for option in options[item] if terms else ():
                shared[option.work] = prices[option.work] // len(terms)
        return cheapest_alone(options, shared, sharers=self._sharers if sharing else {})[0]

    def _fastest_options(self) -> list[list[Option]]:
        latencies = [round(self._target.usage(each).latency) if each else 0 for each in self._instructions()]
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
        """In cycles of dispatch. An instruction that overwrites a value needs a copy, unless it is the last user."""
        users: dict[Term, set[Term]] = defaultdict(set)
        for item in needed(choice, self._problem.roots) or ():
            term, option = self._problem.items[item][0], choice[item]
            for need in option.needs if option else ():
                if self._problem.items[need][0] is not term:
                    users[self._problem.items[need][0]].add(term)

        def extra(work: _Work) -> float:
            if isinstance(work, Port) or not work[0].tied or self._is_hoisted(*work):
                return 0
            (instruction, operands), usage = work, self._target.usage(work[0])
            tied = next(
                term
                for term, each in zip(operands, instruction.operands, strict=True)
                if each.variable.name == instruction.tied
            )
            one_move = dict(usage.pressure).get(DISPATCH, 0) / (usage.ops or 1)
            is_kept = self._invariant is not None and (tied.op is CONST or tied in self._invariant)
            return one_move * (1 if is_kept else 1 - 1 / (len(users[tied]) or 1))

        return list(map(extra, self._problem.works))

    def _balanced(
        self, first: Choice, prices: Sequence[int], copies: Sequence[float], passes: int, restarts: int
    ) -> list[Choice]:
        """The least strain on the ports that is found from this choice, and afresh at the prices that it sets."""
        options, roots = self._feasible, self._problem.roots
        pressures = [dict(self._target.usage(each).pressure) if each else {} for each in self._instructions()]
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
        return [
            each.choice
            for each in sorted({each.load: each for each in found}.values(), key=lambda each: each.strain)[:_FINALISTS]
        ]

    def selections(self, objective: Objective, passes: int, restarts: int) -> Iterator[tuple[Value, ...]]:
        """The goals' values under a few good choices."""
        roots, prices = self._problem.roots, self._prices
        options = self._fastest_options() if objective == "latency" else self._feasible
        if objective == "size":
            prices = [
                price + 100 * _UNIT * len(each.sample_lines) if each else price
                for price, each in zip(prices, self._instructions(), strict=True)
            ]
        starts = [self._start(options, prices, sharing=each) for each in (False, True)[: 1 + bool(self._sharers)]]
        distinct = [each for place, each in enumerate(starts) if each not in starts[:place]]
        choice = min(
            (improved(options, roots, prices, each, passes) for each in distinct), key=lambda each: each.strain
        ).choice
        copies = self._copies(choice)
        if restarts and objective != "latency" and any(copies):
            prices = [price + round(1.5 * _UNIT * extra) for price, extra in zip(prices, copies, strict=True)]
            choice = improved(options, roots, prices, choice, passes).choice
        finalists = self._balanced(choice, prices, copies, passes, restarts) if objective == "throughput" else [choice]
        if self._target.next_setting and restarts and objective != "latency":
            finalists += self._with_fewer_settings(finalists, passes)
        yield from map(self._values, finalists)

    def _with_fewer_settings(self, finalists: Sequence[Choice], passes: int) -> list[Choice]:
        """A machine with modes needs another for each change of lane width, which no instruction's own cost shows."""
        roots, instructions = self._problem.roots, list(self._instructions())
        chosen = (option for item in needed(finalists[0], roots) or () if (option := finalists[0][item]))
        if not any(_changes_width(instructions[each.work]) for each in chosen):
            return []
        prices = [
            price + 4 * _UNIT * (len(each.sample_lines) + _changes_width(each)) if each else price
            for price, each in zip(self._prices, instructions, strict=True)
        ]
        start = self._start(self._feasible, prices, sharing=True)
        return [improved(self._feasible, roots, prices, start, passes).choice]

    def _values(self, choice: Choice) -> tuple[Value, ...]:
        order = needed(choice, self._problem.roots) or []
        used = {(option.work, option.tag) for item in order if (option := choice[item])}
        outputs_used = Counter(work for work, _ in used)
        values: dict[int, Value] = {}
        made: dict[int, Operation] = {}
        rows = Rows(list(self._inputs.values()))
        for item in order:
            option, form = choice[item], self._problem.items[item][1]
            assert option is not None
            work = self._problem.works[option.work]
            if isinstance(work, Port):
                values[item] = Value(work)
            elif form.bank or form is MEMORY:
                if option.work not in made:
                    operation = self._operation(option, choice, values)
                    assert operation is not None
                    if operation.tied is not None and not option.tag and outputs_used[option.work] == 1:
                        operation = replace(operation, variants=tuple(self._variants(item, operation, choice, values)))
                    if spare := operation.instruction.rows:
                        operation = replace(operation, reads=rows.placed(operation.reads, spare))
                    made[option.work] = operation if self._invariant is not None else self._with_own_constant(operation)
                values[item] = Value(made[option.work], option.tag)
        return tuple(values[root] for root in self._problem.roots)

    def _with_own_constant(self, operation: Operation) -> Operation:
        """Making a constant again, to be overwritten, costs no more than copying it."""
        if operation.tied is None or any(each.tied is None for each in operation.variants):
            return operation
        read = operation.reads[operation.tied]
        source = read.value.source
        is_constant = isinstance(source, Operation) and not source.reads and not source.instruction.clobbers
        if not isinstance(source, Operation) or not is_constant or self._target.usage(source.instruction).ops > 1:
            return operation
        own = read._replace(value=Value(replace(source), read.value.output))
        is_shared = any(each.reads[each.tied or 0].value != read.value for each in operation.variants)
        return (
            operation
            if is_shared
            else Operation(operation.applied, tuple(own if each is read else each for each in operation.reads))
        )

    def _variants(self, item: int, chosen: Operation, choice: Choice, values: dict[int, Value]) -> Iterator[Operation]:
        first, usage = chosen.instruction, self._target.usage
        for option in self._feasible[item]:
            work = self._problem.works[option.work]
            if isinstance(work, Port) or option.tag or option is choice[item] or not work[0].syntax:
                continue
            other = work[0]
            is_no_worse = usage(other).ops <= usage(first).ops and usage(other).latency <= usage(first).latency
            if (
                is_no_worse
                and first.outputs[0].form in other.outputs[0].form.satisfies
                and {*other.clobbers} <= {*first.clobbers}
            ):
                for variant in self._spellings(option, choice, values):
                    if {read.value for read in variant.reads} == {read.value for read in chosen.reads}:
                        yield variant

    def _spellings(self, option: Option, choice: Choice, values: dict[int, Value]) -> Iterator[Operation]:
        """An option as it stands, or with each option for its one piece of syntax."""
        pieces = [need for need in option.needs if not self._problem.items[need][1].bank and need not in values]
        trials = [{pieces[0]: each} for each in self._feasible[pieces[0]]] if len(pieces) == 1 else [{}]
        for trial in trials:
            if (operation := self._operation(option, choice, values, trial)) is not None:
                yield operation

    def _operation(
        self, option: Option, choice: Choice, values: dict[int, Value], instead: Mapping[int, Option] = {}
    ) -> Operation | None:
        """None if it reads a value that is not among those computed so far."""
        reads: list[Read] = []

        def apply(option: Option | None) -> Applied:
            assert option is not None
            work, needs = self._problem.works[option.work], iter(option.needs)
            assert not isinstance(work, Port)
            arguments: list[Term | Applied | int] = []
            for operand, term in zip(work[0].operands, work[1], strict=True):
                if isinstance(operand.form, Immediate):
                    arguments.append(term)
                elif operand.form.bank or operand.form is MEMORY:
                    arguments.append(len(reads))
                    reads.append(Read(values[next(needs)], operand.form, term.type, operand.register))
                else:
                    piece = next(needs)
                    arguments.append(apply(instead.get(piece) or choice[piece]))
            return Applied(work[0], tuple(arguments))

        try:
            applied = apply(option)
        except KeyError:
            return None
        return Operation(applied, tuple(reads))
