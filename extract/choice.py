"""Extraction: chooses one option for each need, so that the total price is low. Shared work is paid for once.

A need is a value that may have to be computed. An option meets it with a candidate, such as an instruction, and has
needs of its own. Needs and candidates are numbered. Finding the best choice is NP-hard, so this starts from the best
option for each need alone, and keeps every change that lowers the true total. Ties go to the earlier option, so the
answer depends only on the order given.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from itertools import compress, count
from operator import add
from typing import Generic, NamedTuple, TypeVar, cast

from eqsel.terms.term import Term, walk

Need = TypeVar("Need", bound=Hashable)
Candidate = TypeVar("Candidate", bound=Hashable)

_MOST_NEEDS_REORDERED = 1500  # In larger code, a change is not worth sorting the needs again.


class Option(NamedTuple):
    candidate: int
    needs: tuple[int, ...]
    output: int  # This output of the candidate meets the need.


class Options:
    """Each need has a row of options. They are searched many times at different prices, so they are indexed once."""

    def __init__(self, rows: Sequence[Sequence[Option]]) -> None:
        self.rows = rows
        self.numbered: list[tuple[int, int, int]] = []  # Each option has its need, its place in the row, its candidate.
        self.operand_counts: list[int] = []
        self.users: list[list[int]] = [[] for _ in rows]  # These are the numbers of the options that need each.
        for need, row in enumerate(rows):
            for place, (candidate, operands, _) in enumerate(row):
                for operand in operands:
                    self.users[operand].append(len(self.numbered))
                self.numbered.append((need, place, candidate))
                self.operand_counts.append(len(operands))


Choice = list[Option | None]
"""The chosen option of each need, or None where the need cannot be met."""


@dataclass(frozen=True)
class Problem(Generic[Need, Candidate]):
    needs: Sequence[Need]
    candidates: Sequence[Candidate]
    options: Options
    roots: Sequence[int]

    @staticmethod
    def explore(
        roots: Sequence[Need], options: Callable[[Need], Iterable[tuple[Candidate, Sequence[Need], int]]]
    ) -> Problem[Need, Candidate]:
        """Numbers every need and candidate that can be reached from the roots."""
        numbers = {root: number for number, root in enumerate(dict.fromkeys(roots))}
        needs, table = list(numbers), []
        candidates: dict[Candidate, int] = {}
        for need in needs:
            row = []
            for candidate, operands, output in options(need):
                for operand in operands:
                    if operand not in numbers:
                        numbers[operand] = len(needs)
                        needs.append(operand)
                number = candidates.setdefault(candidate, len(candidates))
                row.append(Option(number, tuple([numbers[operand] for operand in operands]), output))
            table.append(row)
        return Problem(needs, list(candidates), Options(table), [numbers[root] for root in roots])


def cheapest_alone(
    options: Options,
    prices: Sequence[int],
    paid: Sequence[int] = (),
    combine: Callable[[int, int], int] = add,
    sharers: Mapping[int, int] = {},
) -> tuple[Choice, list[int]]:
    """Returns each need's best option and cost if nothing is shared but the `paid` needs. The choice has no cycles.

    This is Knuth's generalisation of Dijkstra's algorithm. A need's cost is divided among its expected `sharers`.
    """
    choice: Choice = [None] * len(options.rows)
    costs, settled = [0] * len(choice), [False] * len(choice)
    numbered, users = options.numbered, options.users
    waiting = list(options.operand_counts)  # Each option has this many operands that are not yet settled.
    below = [0] * len(numbered)  # Its settled operands cost this much.
    for need in paid:
        settled[need] = True
        for number in users[need]:
            waiting[number] -= 1
    ready = [
        (prices[candidate] // sharers.get(need, 1), place, need)
        for (need, place, candidate), unsettled in zip(numbered, waiting, strict=True)
        if not unsettled and not settled[need]
    ]
    heapify(ready)
    while ready:
        cost, place, need = heappop(ready)
        if settled[need]:
            continue
        settled[need], costs[need], choice[need] = True, cost, options.rows[need][place]
        for number in users[need]:
            user, place, candidate = numbered[number]
            if not settled[user]:
                below[number] = combine(below[number], cost)
                waiting[number] -= 1
                if not waiting[number]:
                    heappush(ready, ((prices[candidate] + below[number]) // sharers.get(user, 1), place, user))
    return choice, costs


def needed(choice: Sequence[Option | None], roots: Sequence[int]) -> list[int] | None:
    """Lists the needs that the roots lead to, operands first. Returns None if the choice has a cycle."""
    finished: dict[int, bool] = {}
    order: list[int] = []
    path: list[int] = []
    pending = [iter(roots)]  # Each need on the path has these operands left.
    while pending:
        for need in pending[-1]:
            if need not in finished:
                finished[need], option = False, choice[need]
                assert option is not None
                path.append(need)
                pending.append(iter(option.needs))
                break
            if not finished[need]:
                return None
        else:
            pending.pop()
            if path:
                finished[path[-1]] = True
                order.append(path.pop())
    return order


def chosen(choice: Choice, roots: Sequence[int]) -> dict[int, Option]:
    """Maps each need that the roots lead to, operands first, to its option."""
    order = needed(choice, roots)
    assert order is not None
    return {need: option for need in order if (option := choice[need])}


class Goal(NamedTuple):
    """The search adds up the `loads` of the candidates in use, and minimises the `pressure` of that sum."""

    loads: Sequence[int]
    pressure: Callable[[int], float]


class Outcome(NamedTuple):
    pressure: float
    load: int
    choice: Choice


class _Search:
    """A choice with reference counts, so that the effect of a change takes only local work to find.

    Unused needs have a chosen option too, and the choice never has a cycle.
    """

    def __init__(
        self, options: Options, roots: Sequence[int], prices: Sequence[int], choice: Choice, goal: Goal
    ) -> None:
        self.options, self.roots, self.prices = options, roots, prices
        self.choice = cast(list[Option], list(choice))  # Feasible options lead to no need that lacks a choice.
        self.loads, self.pressure = goal
        self.need_uses, self.candidate_uses = [0] * len(choice), [0] * len(prices)
        self.rank: dict[int, int] = {}  # No need in use has a lower rank than its operands.
        self.total = sum(self._count_need(root, 1) for root in roots)
        self.best = self.pressure(self.total)

    def _count(self, option: Option, step: int) -> int:
        """Adds or removes one use of an option. Returns the load of the candidates that come into or go out of use."""
        change, pending, threshold = 0, [option], 1 if step > 0 else 0
        need_uses, candidate_uses = self.need_uses, self.candidate_uses
        for candidate, operands, _ in pending:
            candidate_uses[candidate] += step
            if candidate_uses[candidate] == threshold:
                change += self.loads[candidate]
            for need in operands:
                need_uses[need] += step
                if need_uses[need] == threshold:
                    pending.append(self.choice[need])
        return change

    def _count_need(self, need: int, step: int) -> int:
        self.need_uses[need] += step
        has_changed = self.need_uses[need] == (1 if step > 0 else 0)
        return self._count(self.choice[need], step) if has_changed else 0

    def _swap(self, old: Option, new: Option) -> int:
        """Moves one use from an option to another, and returns the change in the total load."""
        return self._count(new, 1) - self._count(old, -1)

    def _reach(self, option: Option) -> list[int]:
        """Lists the unused needs that an option would bring in, and the used ones where that stops."""
        reached, seen = list(option.needs), set(option.needs)
        for need in reached:
            if not self.need_uses[need]:
                for operand in self.choice[need].needs:
                    if operand not in seen:
                        seen.add(operand)
                        reached.append(operand)
        return reached

    def _sort(self) -> list[int] | None:
        order = needed(self.choice, self.roots)
        if order is not None:
            self.rank = dict(zip(order, count(), strict=False))
        return order

    def _is_in_order(self, need: int, reached: Sequence[int]) -> bool:
        rank = self.rank.get(need, 0)
        return all(self.rank.get(other, math.inf) < rank for other in reached if self.need_uses[other])

    def _try(self, need: int, option: Option, reached: Sequence[int]) -> bool:
        """Takes an option if that lowers the pressure and makes no cycle."""
        # An option that makes a cycle may seem to free all that lies beneath, which is slow to count in long code.
        if len(self.rank) > _MOST_NEEDS_REORDERED and not self._is_in_order(need, reached):
            return False
        current = self.choice[need]
        total = self.total + self._swap(current, option)
        self._swap(option, current)
        if total == self.total or (pressure := self.pressure(total)) >= self.best:
            return False
        self.choice[need] = option
        if self._is_in_order(need, reached):
            rank = self.rank.get(need, 0)
            self.rank.update({other: rank for other in reached if not self.need_uses[other]})
        elif self._sort() is None:
            self.choice[need] = current
            return False
        self._swap(current, option)
        self.total, self.best = total, pressure
        return True

    def _try_around(self, need: int, option: Option) -> bool:
        """Tries an option whose operand is now computed from this very need, with each other way to that operand."""
        if len(option.needs) != 1 or self.need_uses[operand := option.needs[0]]:
            return False
        spare = self.choice[operand]
        for other in self.options.rows[operand]:
            if need not in (reached := self._reach(other)) and operand not in reached:
                self.choice[operand] = other
                if self._try(need, option, [operand, *reached]):
                    return True
                self.choice[operand] = spare
        return False

    def _saving(self, need: int, option: Option) -> float:
        total = self.total + self._swap(self.choice[need], option)
        self._swap(option, self.choice[need])
        return max(self.best - self.pressure(total), 0)

    def _hold(self, need: int, step: int) -> None:
        """Adds or removes a use from outside, so that the need's users do not pay for it."""
        self.total += step * self._count_need(need, step)
        self.best = self.pressure(self.total)

    def _try_sharing(self, shared: int, users: Sequence[tuple[int, Option]]) -> bool:
        """Computes an unused need and offers it to all its users at once, since it may not pay for any one alone."""
        total, best, changes = self.total, self.best, []
        barred = {shared, *(need for need, _ in users)}
        ways = (self.choice[shared], *self.options.rows[shared])
        way = next((way for way in ways if way and barred.isdisjoint(self._reach(way))), None)
        if way is None:
            return False
        self.choice[shared] = way
        users = [(need, option) for need, option in users if self.need_uses[need] and need not in self._reach(option)]
        self._hold(shared, 1)
        savings = [self._saving(need, option) for need, option in users]
        if sum(savings) > self.best - best:
            for need, option in compress(users, savings):
                before, reached = self.choice[need], self._reach(option)
                if self.need_uses[need] and need not in reached and self._try(need, option, reached):
                    changes.append((need, before, option))
        self._hold(shared, -1)
        is_better = self.best < best
        if not is_better:
            for need, before, option in reversed(changes):
                self._swap(option, before)
                self.choice[need] = before
            self.total, self.best = total, best
        if changes:
            self._sort()
        return is_better

    def share(self) -> bool:
        """Tries each unused need that several needs could use. Tells whether that helped."""
        order = self._sort() or []
        if len(order) > _MOST_NEEDS_REORDERED:
            return False
        users: dict[int, list[tuple[int, Option]]] = defaultdict(list)
        for need in order:
            for option in self.options.rows[need]:
                for operand in option.needs:
                    if not self.need_uses[operand]:
                        users[operand].append((need, option))
        improved = False
        for shared, options in users.items():
            if not self.need_uses[shared] and len({need for need, _ in options}) > 1:
                improved |= self._try_sharing(shared, options)
        return improved

    def improve(self) -> bool:
        """Tries each other option of each need in use. Tells whether that helped."""
        order = self._sort() or []
        spare, _ = cheapest_alone(self.options, self.prices, order)
        self.choice = [old if new is None else new for old, new in zip(self.choice, spare, strict=True)]
        improved = False
        for need in order:
            if not self.need_uses[need]:
                continue
            for option in self.options.rows[need]:
                if option is not self.choice[need]:
                    reached = self._reach(option)
                    improved |= self._try_around(need, option) if need in reached else self._try(need, option, reached)
        return improved


def feasible(options: Options, choice: Choice) -> Options:
    """Keeps only the options whose needs can all be met."""
    unmet = {need for need, option in enumerate(choice) if option is None}
    if not unmet:
        return options
    return Options([[option for option in row if unmet.isdisjoint(option.needs)] for row in options.rows])


def improved(
    options: Options, roots: Sequence[int], prices: Sequence[int], choice: Choice, passes: int, goal: Goal | None = None
) -> Outcome:
    """Improves a choice among feasible options by local search. Without a goal, it minimises the total price."""
    search = _Search(options, roots, prices, choice, goal or Goal(prices, int))
    for _ in range(passes):
        has_improved = search.improve()
        if passes > 1:
            has_improved |= search.share()
        if not has_improved:
            break
    return Outcome(search.best, search.total, list(search.choice))


def sharers_of(roots: Sequence[Term], representative: Callable[[Term], Term]) -> dict[Term, int]:
    """Counts the users of each class that these terms use more than once."""
    uses = Counter(operand for term in walk(roots) for operand in set(map(representative, term.args)))
    uses.update(map(representative, roots))
    return {term: count for term, count in uses.items() if count > 1 and term.args}
