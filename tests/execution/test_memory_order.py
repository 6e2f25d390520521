"""Random runs of loads, stores, tests and selects, through pointers that often alias."""

from random import Random

import pytest

from eqsel import add, eq, i32, load, memory, mul, optimize, ptr, ptradd, select, slt, store, sub, ult, var, xor

from support.differential import assert_right


def _random_results(random):
    state, values, tests = memory, [var("x", i32), var("y", i32)], [slt(var("x", i32), 0)]
    for _ in range(14):
        address = ptradd(var(random.choice("pq"), ptr), random.choice((0, 4)))
        a, b = values[-1], random.choice(values)
        match random.choice(("load", "load", "store", "test", "select", "compute")):
            case "load":
                values.append(load(state, address, i32, align=4))
            case "store":
                state = store(state, address, b, align=4)
            case "test":
                tests.append(random.choice((slt, ult, eq))(a, b))
            case "select":
                values.append(select(random.choice(tests), a, b))
            case "compute":
                values.append(random.choice((add, sub, mul, xor))(a, b))
    total = select(tests[-1], sum(values[1::2]), values[-1] * values[len(values) // 2])
    return total, store(state, var("q", ptr), values[-1] ^ values[-2], align=4)


@pytest.mark.parametrize("profile", ["x86-64-v3", "x86-64-v4", "aarch64", "riscv64", "gfx1100"])
def test_each_load_sees_the_stores_before_it_and_no_others(profile):
    random = Random(0)
    assert_right([optimize(_random_results(random), profile) for _ in range(30)], trials=20)
