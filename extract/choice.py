"""Chooses one option for each needed item, so that the total price is low. Work that is shared is paid for once.

Finding the best choice is NP-hard. This starts from the best choice for each item alone, and then keeps every change
that lowers the true total: of one item, or of several that can share another. Ties go to the earlier option, so the
answer depends on nothing but the order given.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from itertools import compress
from typing import Generic, NamedTuple, TypeVar

from eqsel.terms.term import Term, walk

Item = TypeVar("Item", bound=Hashable)
Work = TypeVar("Work", bound=Hashable)

_MOST_ITEMS_REORDERED = 1500  # past this, a change that needs the order worked out again is not worth its time


class Option(NamedTuple):
    work: int
    needs: tuple[int, ...]
    tag: int  # the caller's own


Choice = list[Option | None]  # for each item


@dataclass(frozen=True)
class Problem(Generic[Item, Work]):
    items: Sequence[Item]
    works: Sequence[Work]
    options: Sequence[Sequence[Option]]
    roots: Sequence[int]

    @staticmethod
    def explore(
        roots: Sequence[Item], options: Callable[[Item], Iterable[tuple[Work, Sequence[Item], int]]]
    ) -> Problem[Item, Work]:
        numbers = {root: number for number, root in enumerate(dict.fromkeys(roots))}
        items, table = list(numbers), []
        works: dict[Work, int] = {}
        for item in items:
            row = []
            for work, needs, tag in options(item):
                for need in needs:
                    if need not in numbers:
                        numbers[need] = len(items)
                        items.append(need)
                row.append(Option(works.setdefault(work, len(works)), tuple([numbers[need] for need in needs]), tag))
            table.append(row)
        return Problem(items, list(works), table, [numbers[root] for root in roots])


def cheapest_alone(
    options: Sequence[Sequence[Option]],
    prices: Sequence[int],
    paid: Sequence[int] = (),
    combine: Callable[[Iterable[int]], int] = sum,
    sharers: Mapping[int, int] = {},
) -> tuple[Choice, list[int]]:
    """For each item, the option and cost that are best if nothing is shared but the `paid` items. It has no cycles.

    An item's cost is divided among as many `sharers` as it is expected to have.
    """
    choice: Choice = [None] * len(options)
    costs, settled = [0] * len(options), [False] * len(options)
    for item in paid:
        settled[item] = True
    users: list[list[list[int]]] = [[] for _ in options]
    ready = []
    for item, row in enumerate(options):
        for index, option in enumerate(() if settled[item] else row):
            waiting = [0, item, index]
            for need in option.needs:
                if not settled[need]:
                    waiting[0] += 1
                    users[need].append(waiting)
            if not waiting[0]:
                ready.append((prices[option.work] // sharers.get(item, 1), index, item))
    heapify(ready)
    while ready:
        cost, index, item = heappop(ready)
        if settled[item]:
            continue
        settled[item], costs[item], choice[item] = True, cost, options[item][index]
        for waiting in users[item]:
            waiting[0] -= 1
            if not waiting[0] and not settled[waiting[1]]:
                option = options[waiting[1]][waiting[2]]
                cost = prices[option.work] + combine([costs[need] for need in option.needs])
                heappush(ready, (cost // sharers.get(waiting[1], 1), waiting[2], waiting[1]))
    return choice, costs


def needed(choice: Choice, roots: Sequence[int]) -> list[int] | None:
    """The items that the roots need, each after those that it needs itself; None if they go round in a circle."""
    finished: dict[int, bool] = {}
    order, stack = [], [(root, False) for root in reversed(roots)]
    while stack:
        item, entered = stack.pop()
        if entered:
            finished[item] = True
            order.append(item)
        elif item not in finished:
            finished[item], option = False, choice[item]
            assert option is not None
            stack.append((item, True))
            stack += [(need, False) for need in reversed(option.needs)]
        elif not finished[item]:
            return None
    return order


def chosen_works(choice: Choice, roots: Sequence[int]) -> list[int]:
    """One for each needed item."""
    return [option.work for item in needed(choice, roots) or () if (option := choice[item])]


class Goal(NamedTuple):
    """Each work has a load, and it is the strain of their sum that should be low."""

    loads: Sequence[int]
    strain: Callable[[int], float]


class Outcome(NamedTuple):
    strain: float
    load: int
    choice: Choice


class _Search:
    """A choice, with counts of who uses what, so that the effect of a change takes only local work to find.

    Unused items have a choice too, and no choices ever form a circle.
    """

    def __init__(
        self,
        options: Sequence[Sequence[Option]],
        roots: Sequence[int],
        prices: Sequence[int],
        choice: Choice,
        goal: Goal,
    ) -> None:
        self.options, self.roots, self.guide, self.choice = options, roots, prices, list(choice)
        self.prices, self.strain = goal
        self.item_uses, self.work_uses = [0] * len(options), [0] * len(prices)
        self.rank: dict[int, int] = {}  # no used item has a lower one than what it needs
        self.total = self._count_items(roots, 1)
        self.best = self.strain(self.total)

    def _needs(self, item: int) -> tuple[int, ...]:
        return self.choice[item].needs  # type: ignore[union-attr]

    def _count_items(self, items: Sequence[int], step: int) -> int:
        """Adds or removes one use of each, and gives the price of the work that this starts or stops."""
        change, pending, threshold = 0, list(items), int(step > 0)
        item_uses, work_uses, choice = self.item_uses, self.work_uses, self.choice
        for item in pending:
            item_uses[item] += step
            if item_uses[item] == threshold:
                work, needs, _ = choice[item]  # type: ignore[misc]
                work_uses[work] += step
                if work_uses[work] == threshold:
                    change += self.prices[work]
                pending += needs
        return change

    def _count(self, option: Option, step: int) -> int:
        self.work_uses[option.work] += step
        own = self.prices[option.work] if self.work_uses[option.work] == int(step > 0) else 0
        return own + self._count_items(option.needs, step)

    def _reach(self, option: Option) -> list[int]:
        """The unused items that an option would bring in, and the used ones that it and they need."""
        reached, seen = list(option.needs), set(option.needs)
        for item in reached:
            if not self.item_uses[item]:
                reached += [need for need in self._needs(item) if need not in seen]
                seen.update(self._needs(item))
        return reached

    def order(self) -> list[int] | None:
        order = needed(self.choice, self.roots)
        if order is not None:
            self.rank = {item: rank for rank, item in enumerate(order)}
        return order

    def _try(self, item: int, option: Option, reached: Sequence[int]) -> bool:
        current, fresh = self.choice[item], [each for each in reached if not self.item_uses[each]]
        assert current is not None
        rank = self.rank.get(item, 0)
        is_in_order = all(self.rank.get(each, math.inf) < rank for each in reached if self.item_uses[each])
        if not is_in_order and len(self.rank) > _MOST_ITEMS_REORDERED:
            return False
        total = self.total + self._count(option, 1) - self._count(current, -1)
        if total != self.total and (strain := self.strain(total)) < self.best:
            self.choice[item] = option
            if is_in_order:
                self.rank.update(dict.fromkeys(fresh, rank))
            if is_in_order or self.order() is not None:
                self.total, self.best = total, strain
                return True
            self.choice[item] = current
        self._count(current, 1)
        self._count(option, -1)
        return False

    def _try_around(self, item: int, option: Option) -> bool:
        """The cheapest way to an unused item is often from the very item that is to be replaced, so try its others."""
        if len(option.needs) != 1 or self.item_uses[need := option.needs[0]]:
            return False
        spare = self.choice[need]
        for other in self.options[need]:
            if item not in (reached := self._reach(other)) and need not in reached:
                self.choice[need] = other
                if self._try(item, option, [need, *reached]):
                    return True
                self.choice[need] = spare
        return False

    def _saving(self, item: int, option: Option) -> float:
        current = self.choice[item]
        assert current is not None
        total = self.total + self._count(option, 1) - self._count(current, -1)
        self._count(current, 1)
        self._count(option, -1)
        return self.best - self.strain(total)

    def _hold(self, item: int, step: int) -> None:
        self.total += step * self._count_items([item], step)
        self.best = self.strain(self.total)

    def _try_sharing(self, shared: int, takers: Sequence[tuple[int, Option]]) -> bool:
        """An unused item may pay only if several take it up at once."""
        total, best, undone = self.total, self.best, []
        barred = {shared, *(item for item, _ in takers)}
        ways = (
            each
            for each in (self.choice[shared], *self.options[shared])
            if each and barred.isdisjoint(self._reach(each))
        )
        if (way := next(ways, None)) is None:
            return False
        self.choice[shared] = way
        takers = [(item, option) for item, option in takers if self.item_uses[item] and item not in self._reach(option)]
        self._hold(shared, 1)
        savings = [max(self._saving(*each), 0) for each in takers]
        for item, option in compress(takers, savings) if sum(savings) > self.best - best else ():
            before, reached = self.choice[item], self._reach(option)
            if before and self.item_uses[item] and item not in reached and self._try(item, option, reached):
                undone.append((item, before, option))
        self._hold(shared, -1)
        is_better = self.best < best
        for item, before, option in () if is_better else reversed(undone):
            self._count(before, 1)
            self._count(option, -1)
            self.choice[item] = before
        if not is_better:
            self.total, self.best = total, best
        if undone:
            self.order()
        return is_better

    def share(self) -> bool:
        takers: dict[int, list[tuple[int, Option]]] = defaultdict(list)
        for item in (order := self.order() or []):
            for option in self.options[item]:
                for need in option.needs:
                    if not self.item_uses[need]:
                        takers[need].append((item, option))
        wanted = [each for each in takers.items() if each[1][0][0] != each[1][-1][0]]
        improved = False
        for shared, options in wanted if len(order) <= _MOST_ITEMS_REORDERED else ():
            improved |= not self.item_uses[shared] and self._try_sharing(shared, options)
        return improved

    def improve(self) -> bool:
        order = self.order()
        assert order is not None
        spare, _ = cheapest_alone(self.options, self.guide, order)
        self.choice = [old if new is None else new for old, new in zip(self.choice, spare, strict=True)]
        improved = False
        for item in order:
            for option in self.options[item] if self.item_uses[item] else ():
                if option is not self.choice[item]:
                    reached = self._reach(option)
                    improved |= self._try_around(item, option) if item in reached else self._try(item, option, reached)
        return improved


def feasible(options: Sequence[Sequence[Option]], choice: Choice) -> list[list[Option]]:
    """Only the options whose needs can all be met."""
    return [[each for each in row if all(choice[need] is not None for need in each.needs)] for row in options]


def improved(
    options: Sequence[Sequence[Option]],
    roots: Sequence[int],
    prices: Sequence[int],
    choice: Choice,
    passes: int,
    goal: Goal | None = None,
) -> Outcome:
    """The options must be feasible. Without a goal, it is the total price that should be low."""
    search = _Search(options, roots, prices, choice, goal or Goal(prices, int))
    for _ in range(passes):
        if not search.improve() | (passes > 1 and search.share()):
            break
    return Outcome(search.best, search.total, search.choice)


def sharers_of(roots: Sequence[Term], leader: Callable[[Term], Term]) -> dict[Term, int]:
    """The classes that these terms use more than once, and how often."""
    uses = Counter(each for term in walk(roots) for each in {*map(leader, term.args)})
    uses.update(map(leader, roots))
    return {each: count for each, count in uses.items() if count > 1 and each.args}
