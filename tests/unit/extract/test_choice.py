"""Extraction, against trying every choice."""

from itertools import product
from random import Random

import pytest

from eqsel.extract.choice import Goal, Option, Options, cheapest_alone, feasible, improved
from eqsel.extract.ports import Ports
from eqsel.rules.cost_model import CostModel


def random_problem(seed):
    """It has sharing, cycles, candidates that meet two needs, and needs that cannot be met."""
    random, size = Random(seed), 6

    def option(need):
        pool = range(size) if random.random() < 0.25 else range(need + 1, size)
        operands = random.sample(pool, min(len(pool), random.choice((0, 1, 2, 2))))
        return Option(random.randrange(24), tuple(operands), 0)

    options = [[option(need) for _ in range(random.randint(1, 3))] for need in range(size)]
    return Options(options), [random.randint(1, 20) for _ in range(24)]


def candidates_under(choice, need, path=()):
    """Lists the candidates of the tree under a need, with repeats. Returns None if it has a cycle."""
    if need in path:
        return None
    below = [candidates_under(choice, operand, (*path, need)) for operand in choice[need].needs]
    return None if None in below else [choice[need].candidate, *(found for part in below for found in part)]


def every_tree(options):
    return [tree for choice in product(*options.rows) if (tree := candidates_under(choice, 0)) is not None]


def test_the_start_is_the_cheapest_tree():
    for options, prices in map(random_problem, range(300)):
        choice, costs = cheapest_alone(options, prices)
        trees = [sum(prices[candidate] for candidate in tree) for tree in every_tree(options)]
        assert (None if choice[0] is None else costs[0]) == min(trees, default=None)


def test_local_search_is_honest_and_nearly_always_finds_the_optimum():
    ratios = []
    for options, prices in map(random_problem, range(600)):
        start, _ = cheapest_alone(options, prices)
        if start[0] is None:
            continue

        def total(tree, prices=prices):
            return sum(prices[candidate] for candidate in set(tree))

        outcome = improved(feasible(options, start), [0], prices, start, passes=4)
        assert outcome.load == total(candidates_under(outcome.choice, 0)) <= total(candidates_under(start, 0))
        ratios.append(outcome.load / min(map(total, every_tree(options))))
    assert min(ratios) == 1
    assert ratios.count(1) > 0.95 * len(ratios)


@pytest.mark.parametrize(("users", "expected"), [(2, 8), (3, 10), (4, 11)])
def test_a_value_that_pays_only_if_several_share_it_is_found(users, expected):
    rows = [[Option(2 * user, (), 0), Option(2 * user + 1, (users,), 0)] for user in range(users)]
    options = Options([*rows, [Option(2 * users, (), 0)]])
    prices = [4, 1] * users + [7]
    assert improved(options, range(users), prices, cheapest_alone(options, prices)[0], passes=2).load == expected


def test_work_moves_off_the_busiest_port():
    options = Options([[Option(2 * need, (), 0), Option(2 * need + 1, (), 0)] for need in range(4)])
    prices = [1000, 1100] * 4
    ports = Ports(CostModel(), prices, [(("first", 1),), (("second", 1),)] * 4)
    start, _ = cheapest_alone(options, prices)
    outcome = improved(options, range(4), prices, start, 2, Goal(ports.loads, ports.pressure))
    chosen = [option.candidate for option in outcome.choice]
    assert sorted(candidate % 2 for candidate in chosen) == [0, 0, 1, 1]
