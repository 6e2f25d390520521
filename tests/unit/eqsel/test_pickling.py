"""`optimize` on other processes."""

from __future__ import annotations

import pickle
import runpy
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from eqsel import i64, optimize, udiv, var
from eqsel.catalogue import every_rule
from eqsel.rules import RULES, Int, equal, rule
from eqsel.targets import PROFILES, find_target

from support.paths import ROOT

EXAMPLES = ROOT / "examples"
a, b = var("a", i64), var("b", i64)


def test_shipped_rules_and_targets_come_back_as_themselves():
    for each in (RULES, *RULES, *map(find_target, [*PROFILES, "x86-64-v3+gfni"])):
        assert pickle.loads(pickle.dumps(each)) is each
    assert [each.name for each in pickle.loads(pickle.dumps(every_rule()))] == [each.name for each in every_rule()]


def test_optimize_maps_over_processes_that_share_nothing():
    @rule
    def local(x: Int, y: Int):
        return equal((x ^ y) + ((x & y) << 1), x + y)

    own = [runpy.run_path(str(EXAMPLES / f"own_{name}.py"))["TARGET"] for name in ("instruction", "target")]
    terms = [(a ^ b) + ((a & b) << 1), b << 32 | a & 0xFFFFFFFF, udiv(a + b, 10)]
    targets, select = [find_target("x86-64-v3"), *own], partial(optimize, rules=RULES + local)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        programs = list(pool.map(select, terms, targets))
    for program, here in zip(programs, map(select, terms, targets), strict=True):
        assert (program.assembly(), program.cost, program.term) == (here.assembly(), here.cost, here.term)
        assert program.evaluate(a=77, b=5) == here.evaluate(a=77, b=5)
        assert "_result" not in vars(program)  # none of that selected again
        assert pickle.loads(pickle.dumps(program)).assembly("other") == here.assembly("other")
        assert program.verify()
    assert "local" in programs[0].explain()
