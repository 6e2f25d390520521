"""Compares each benchmark function's modelled cycles with the recorded table, or records the table anew.

Run it as `python benchmarks/baseline.py [--record] [PROFILE...]`. The tests fail if a suite's mean rises by 1%.
"""

from argparse import ArgumentParser
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean

from suites import PROFILES, files

from eqsel import UnsupportedError, optimize, read_llvm

TABLES = Path(__file__).parents[1] / "tests" / "quality" / "baseline"
_LEAST_CYCLES = 0.25  # A function without instructions must not make a ratio infinite.

Cycles = Mapping[str, float]


def suites_of(profile: str) -> list[str]:
    return [suite for suite in (*PROFILES[profile].suites, "experts", "reports") if files(suite, profile)]


def measured(profile: str, suite: str) -> Cycles:
    """The cycles that today's code takes, for each function that is not refused."""
    cycles = {}
    for path in files(suite, profile):
        for name, function in read_llvm(path.read_text()).items():
            with suppress(UnsupportedError):  # x86-64-v2 has no fused multiply-add.
                cycles[name] = round(max(optimize(function, profile).cost.cycles, _LEAST_CYCLES), 2)
    return cycles


def recorded(profile: str, suite: str) -> Cycles:
    rows = (line.split("\t") for line in (TABLES / f"{profile}.tsv").read_text().splitlines())
    return {name: float(cycles) for row_suite, name, cycles in rows if row_suite == suite}


def mean_ratio(now: Cycles, before: Cycles) -> float:
    return geometric_mean(now[name] / before[name] for name in before)


def changes(now: Cycles, before: Cycles) -> str:
    """The functions whose cycles differ, with the worst first."""
    changed = sorted((name for name in before if now[name] != before[name]), key=lambda name: before[name] / now[name])
    return ", ".join(f"{name} {before[name]:g} -> {now[name]:g}" for name in changed)


def record(profile: str) -> None:
    rows = [(suite, *each) for suite in suites_of(profile) for each in measured(profile, suite).items()]
    (TABLES / f"{profile}.tsv").write_text("".join(f"{suite}\t{name}\t{cycles:g}\n" for suite, name, cycles in rows))


def compare(profile: str) -> None:
    for suite in suites_of(profile):
        now, before = measured(profile, suite), recorded(profile, suite)
        print(f"{profile} {suite}: {mean_ratio(now, before):.3f} {changes(now, before)}", flush=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("profiles", nargs="*", default=list(PROFILES))
    parser.add_argument("--record", action="store_true", help="write the table in place of comparing with it")
    options = parser.parse_args()
    for name in options.profiles:
        (record if options.record else compare)(name)
