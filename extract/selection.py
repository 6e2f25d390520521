"""Selection: chooses an instruction for each value that is needed, and allocates the few best choices.

The first choice has the least total price. Some costs depend on the whole choice, so no price can show them: copies,
the pressure on the ports and changes of mode. Each has a method that searches again with that cost in view.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence, Set
from functools import cached_property
from operator import itemgetter

from eqsel.rules.cost_model import DISPATCH, ticks
from eqsel.rules.egraph.graph import EGraph
from eqsel.rules.legalise.legaliser import refusal
from eqsel.targets.convention import Interface, Port
from eqsel.targets.costs import Usage, total
from eqsel.targets.instruction import Instruction
from eqsel.targets.target import Target
from eqsel.terms import UnsupportedError, high_half, mem, mul
from eqsel.terms.term import CONST, Term, walk

from .building import Builder
from .choice import Choice, Goal, Option, Options, cheapest_alone, chosen, feasible, improved, sharers_of
from .code import Code, Cost, Objective
from .invariance import invariant_classes
from .options import Candidate, covering
from .ports import Ports

_FINALISTS = 2  # This many choices are allocated, as only then are their copies known.
_MOST_NEEDS_RESTARTED = 5000  # In longer code the ports are not balanced.
_MOST_STEPS_RETRIED = 16  # In longer code one copy matters little.


def _split_products(graph: EGraph) -> dict[Term, int]:
    """Counts two sharers for each wide product, or neither half would be the first to be taken from it."""
    wholes = (graph.representative(term.args[0]) for term in graph.terms if term.op is high_half)
    return {whole: 2 for whole in wholes if any(enode.op is mul for enode in graph.nodes(whole))}


def _changes_width(instruction: Instruction | None) -> bool:
    if instruction is None or not instruction.syntax:
        return False
    types = [instruction.outputs[0].type, *(operand.variable.type for operand in instruction.operands)]
    return mem not in types and len({type_.bits for type_ in types if type_.lanes} - {1}) > 1


def _fixed_outputs(instruction: Instruction | None) -> int:
    """Counts the results that must go to a register of the instruction's choosing."""
    if instruction is None or instruction.rows:
        return 0
    return sum(bool(each.register and each.form.bank and not each.form.bank.is_flags) for each in instruction.outputs)


class Selector:
    """Selects code for an interface's outputs. In a loop's body, the `unchanging` inputs are the same each time."""

    def __init__(
        self,
        graph: EGraph,
        target: Target,
        interface: Interface,
        goals: Sequence[Term],
        unchanging: Set[Term] | None,
        passes: int,
    ) -> None:
        self._target, self._model, self._passes = target, target.cost_model, passes
        self._interface, self._unchanging = interface, unchanging
        self._invariant = invariant_classes(graph, unchanging)
        self._inputs = [port for port in interface.inputs if port.variable in graph]
        wanted = [(goal, port.form) for goal, port in zip(goals, interface.outputs, strict=True)]
        self._problem = problem = covering(graph, target, self._inputs, wanted)
        sharers = _split_products(graph) | sharers_of(goals, graph.representative)
        self._sharers = {
            need: sharers[term] for need, (term, form) in enumerate(problem.needs) if form.bank and term in sharers
        }
        self._prices = list(map(self._price, problem.candidates))
        reachable, _ = cheapest_alone(problem.options, self._prices)
        self._options = feasible(problem.options, reachable)
        if any(reachable[root] is None for root in problem.roots):
            raise self._refusal(graph, goals, reachable)

    def codes(self, objective: Objective, restarts: int, to_beat: Cost | None = None) -> list[Code]:
        """Returns the code of a few good choices. There is only one without restarts, or if it is far behind."""
        prices = self._prices
        if objective == "size":
            prices = self._raised(lambda instruction: self._model.line_for_size * len(instruction.sample_lines))
        options = self._fastest_options() if objective == "latency" else self._options
        choice = self._cheapest(options, prices, is_quick=not restarts)
        is_hopeless = objective == "throughput" and to_beat is not None and self._is_behind(choice, to_beat)
        if not restarts or objective == "latency" or is_hopeless:
            return [self._code(choice)]
        copies = self._expected_copies(choice)
        if any(copies):
            weight = self._model.expected_copy
            prices = [price + ticks(weight * cycles) for price, cycles in zip(prices, copies, strict=True)]
            choice = self._improved(choice, prices)
        finalists = self._balanced(choice, prices, copies, restarts) if objective == "throughput" else [choice]
        codes = self._allocated(finalists)
        codes |= {self._code(other): other for other in self._with_fewer_mode_changes(finalists[0])}
        best = min(codes, key=lambda code: code.rank(objective))
        if best.has_copies and len(best.steps) <= _MOST_STEPS_RETRIED:
            return [*codes, *map(self._code, self._with_other_ties(codes[best], prices))]
        return list(codes)

    def _allocated(self, finalists: Sequence[Choice]) -> dict[Code, Choice]:
        """Allocates the fastest choice. If that needs no copies, the choices that cannot catch up are left out."""
        (least, fastest), *others = sorted(((self._speed(choice), choice) for choice in finalists), key=itemgetter(0))
        first = self._code(fastest)
        if not first.has_copies:
            others = [(speed, other) for speed, other in others if speed == least or speed[0] < first.cost.cycles]
        return {first: fastest} | {self._code(other): other for _, other in others}

    def _refusal(self, graph: EGraph, goals: Sequence[Term], reachable: Choice) -> UnsupportedError:
        """Blames the innermost term that was needed and has no instruction."""
        explored = {term for term, _ in self._problem.needs}
        covered = {term for (term, _), option in zip(self._problem.needs, reachable, strict=True) if option}
        lacking = [term for term in walk(goals) if graph.representative(term) not in covered]
        needed = [term for term in lacking if graph.representative(term) in explored]
        return refusal((needed or lacking or goals)[0], self._target)

    def _code(self, choice: Choice) -> Code:
        builder = Builder(self._target, self._problem, self._options, choice, is_loop=self._invariant is not None)
        goals = builder.goals(self._inputs, self._interface.outputs)
        return Code.of(self._target, self._interface, goals, self._unchanging)

    def _candidates(self, choice: Choice) -> tuple[int, ...]:
        return tuple(option.candidate for option in chosen(choice, self._problem.roots).values())

    def _usage(self, choice: Choice) -> Usage:
        """Adds up what the chosen instructions take, without the copies that allocation may need."""
        instructions = (self._instructions[candidate] for candidate in dict.fromkeys(self._candidates(choice)))
        return total(map(self._target.ranked_usage, filter(None, instructions)))

    def _speed(self, choice: Choice) -> tuple[float, float]:
        """Returns a choice's cycles on the busiest ports, and then on dispatch."""
        usage = self._usage(choice)
        return usage.cycles, round(dict(usage.pressure).get(DISPATCH, 0), 2)

    def _is_behind(self, choice: Choice, to_beat: Cost) -> bool:
        """Balancing the ports trades micro-operations for cycles, so it cannot help a choice that has more of both."""
        usage = self._usage(choice)
        return usage.cycles > to_beat.cycles and usage.ops > to_beat.ops

    # Prices

    def _price(self, candidate: Candidate) -> int:
        if isinstance(candidate, Port):
            return 0
        price = ticks(self._target.price(candidate[0])) + 1  # Even an alias costs a tick, so no chain of them is free.
        return self._model.hoisted_ticks(price) if self._is_hoisted(*candidate) else price

    def _is_hoisted(self, instruction: Instruction, operands: Sequence[Term]) -> bool:
        if self._invariant is None or (bank := instruction.outputs[0].form.bank) is None or bank.is_flags:
            return False
        return all(operand.op is CONST or operand in self._invariant for operand in operands)

    @cached_property
    def _instructions(self) -> list[Instruction | None]:
        """Lists each candidate's instruction. Inputs have none, nor does work that is hoisted out of the loop."""
        return [
            None if isinstance(candidate, Port) or self._is_hoisted(*candidate) else candidate[0]
            for candidate in self._problem.candidates
        ]

    def _raised(self, extra: Callable[[Instruction], float]) -> list[int]:
        """Returns the prices with some extra cycles for each instruction."""
        pairs = zip(self._prices, self._instructions, strict=True)
        return [price + ticks(extra(instruction)) if instruction else price for price, instruction in pairs]

    @cached_property
    def _constant_users(self) -> dict[int, int]:
        """Returns, for each candidate that puts a constant in a register, the number of classes that could use it."""
        needs = self._problem.needs
        users = {need: set[Term]() for need, (term, form) in enumerate(needs) if term.op is CONST and form.bank}
        for (term, _), row in zip(needs, self._options.rows, strict=True):
            for option in row:
                for need in option.needs:
                    if need in users:
                        users[need].add(term)
        return {
            option.candidate: len(terms)
            for need, terms in users.items()
            if terms
            for option in self._options.rows[need]
        }

    @cached_property
    def _filling_two_banks(self) -> set[int]:
        """Returns the candidates that meet needs in two banks, such as a value and its flags."""
        banks: dict[int, object] = {}
        return {
            option.candidate
            for (_, form), row in zip(self._problem.needs, self._options.rows, strict=True)
            if form.bank
            for option in row
            if banks.setdefault(option.candidate, form.bank) is not form.bank
        }

    @cached_property
    def _making_many(self) -> dict[int, int]:
        """Counts the outputs with which each candidate meets needs, for those that fill a row or have over two."""
        outputs = {(option.candidate, option.output) for row in self._options.rows for option in row if option.output}
        counts = Counter(candidate for candidate, _ in outputs)
        fill_rows = {candidate for candidate in counts if (found := self._instructions[candidate]) and found.rows}
        return {
            candidate: 1 + further for candidate, further in counts.items() if further > 1 or candidate in fill_rows
        }

    # The first choice

    def _start(self, options: Options, prices: Sequence[int], *, sharing: bool) -> Choice:
        """Makes a greedy choice, with discounts for what the local search could not begin to share.

        A constant's price is divided among all that could use it, and an instruction with two wanted outputs wins ties.
        """
        discounted = list(prices)
        for candidate in self._filling_two_banks:
            discounted[candidate] = prices[candidate] - 1
        if sharing:
            for candidate, outputs in self._making_many.items():
                discounted[candidate] = prices[candidate] // outputs
        for candidate, users in self._constant_users.items():
            discounted[candidate] = prices[candidate] // users
        return cheapest_alone(options, discounted, sharers=self._sharers if sharing else {})[0]

    def _improved(self, choice: Choice, prices: Sequence[int]) -> Choice:
        return improved(self._options, self._problem.roots, prices, choice, self._passes).choice

    def _cheapest(self, options: Options, prices: Sequence[int], *, is_quick: bool) -> Choice:
        """Searches from a start that expects the input's sharing to stay, and from one that does not."""
        starts = [self._start(options, prices, sharing=True)]
        if self._sharers and not is_quick and (unshared := self._start(options, prices, sharing=False)) != starts[0]:
            starts.insert(0, unshared)
        outcomes = [improved(options, self._problem.roots, prices, start, self._passes) for start in starts]
        return min(outcomes, key=lambda outcome: outcome.pressure).choice

    def _fastest_options(self) -> Options:
        """Keeps only the options that give their value as early as it can be had."""
        usage = self._target.ranked_usage
        latencies = [round(usage(instruction).latency) if instruction else 0 for instruction in self._instructions]
        for (term, _), row in zip(self._problem.needs, self._options.rows, strict=True):
            if term.op is CONST:  # A constant waits for nothing.
                for option in row:
                    latencies[option.candidate] = 0
        _, arrivals = cheapest_alone(self._options, latencies, combine=max)

        def arrival(option: Option) -> int:
            return latencies[option.candidate] + max((arrivals[need] for need in option.needs), default=0)

        rows = zip(arrivals, self._options.rows, strict=True)
        return Options([[option for option in row if arrival(option) <= earliest] for earliest, row in rows])

    # Costs that depend on the whole choice

    def _expected_copies(self, choice: Choice) -> list[float]:
        """Estimates each candidate's cycles of dispatch for copies of operands that it overwrites or needs in a row."""
        needs, users = self._problem.needs, defaultdict[Term, set[Term]](set)
        for user, option in chosen(choice, self._problem.roots).items():
            for need in option.needs:
                if needs[need][0] is not needs[user][0]:
                    users[needs[need][0]].add(needs[user][0])

        # Where several instructions write the same fixed registers, each must move its results out of the way.
        are_contested = sum(_fixed_outputs(self._instructions[each]) > 0 for each in {*self._candidates(choice)}) > 1

        def chance_of_a_copy(term: Term) -> float:
            outlives_the_iteration = self._invariant is not None and (term.op is CONST or term in self._invariant)
            return 1 if outlives_the_iteration else 1 - 1 / (len(users[term]) or 1)

        def cycles(candidate: Candidate) -> float:
            if isinstance(candidate, Port):
                return 0
            instruction, terms = candidate
            moved = _fixed_outputs(instruction) if are_contested else 0
            if not (instruction.tied or instruction.rows or moved) or self._is_hoisted(instruction, terms):
                return 0
            copies = moved + sum(
                chance_of_a_copy(term)
                for term, operand in zip(terms, instruction.operands, strict=True)
                if operand.variable.name == instruction.tied or (instruction.rows and operand.register)
            )
            usage = self._target.usage(instruction)
            return copies * dict(usage.pressure).get(DISPATCH, 0) / (usage.ops or 1)

        return list(map(cycles, self._problem.candidates))

    def _balanced(self, first: Choice, prices: Sequence[int], copies: Sequence[float], restarts: int) -> list[Choice]:
        """Moves work off the busiest ports. Each restart prices the ports by how busy the earlier results kept them."""
        options, roots, usage = self._options, self._problem.roots, self._target.ranked_usage
        if len(self._candidates(first)) > _MOST_NEEDS_RESTARTED:
            return [first]
        usages = [usage(instruction).pressure if instruction else () for instruction in self._instructions]
        for candidate, cycles in enumerate(copies):
            if cycles:
                usages[candidate] += ((DISPATCH, cycles),)
        ports = Ports(self._model, prices, usages)
        goal = Goal(ports.loads, ports.pressure)
        found = [improved(options, roots, prices, first, 0, goal)]
        for attempt in range(restarts):
            guide = ports.prices_at(sum(outcome.load for outcome in found))
            start = self._start(options, guide, sharing=attempt % 2 == 1) if attempt else first
            found.append(improved(options, roots, guide, start, self._passes, goal))
            if attempt and len({outcome.load for outcome in found}) == 1:  # The prices would come out the same again.
                break
        ranked = sorted({outcome.load: outcome for outcome in found}.values(), key=lambda outcome: outcome.pressure)
        # The smooth maximum spends instructions to relieve a port that is only nearly the busiest.
        fastest = min(ranked, key=lambda outcome: ports.cycles_then_dispatch(outcome.load))
        shortest = improved(options, roots, prices, fastest.choice, 1, Goal(ports.loads, ports.cycles_then_dispatch))
        return list({outcome.load: outcome.choice for outcome in (*ranked[:_FINALISTS], shortest)}.values())

    def _with_fewer_mode_changes(self, choice: Choice) -> list[Choice]:
        """On a machine with modes, each change of lane width takes an instruction that no price shows."""
        instructions = (self._instructions[candidate] for candidate in self._candidates(choice))
        if not self._target.next_setting or not any(map(_changes_width, instructions)):
            return []
        weight = self._model.mode_change
        prices = self._raised(lambda other: weight * (len(other.sample_lines) + _changes_width(other)))
        return [self._improved(self._start(self._options, prices, sharing=True), prices)]

    def _with_other_ties(self, choice: Choice, prices: Sequence[int]) -> list[Choice]:
        """Blames a copy that allocation needed on the chosen instructions that overwrite an operand or a register."""
        candidates, raised = self._candidates(choice), list(prices)
        for candidate in set(candidates):
            if (instruction := self._instructions[candidate]) and (instruction.tied or _fixed_outputs(instruction)):
                raised[candidate] += ticks(self._model.proven_copy)
        if raised == prices:
            return []
        starts = choice, self._start(self._options, raised, sharing=True)
        others = [self._improved(start, raised) for start in starts]
        distinct = {self._candidates(other): other for other in others}
        return [other for used, other in distinct.items() if used != candidates]
