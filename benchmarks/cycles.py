"""Compares eqsel's code with that of `llc -O3`, by the cycles that llvm-mca gives each when many runs overlap.

Run it as `python benchmarks/cycles.py [PROFILE...]`.
"""

import json
import re
import sys
from contextlib import suppress
from statistics import geometric_mean

from suites import PROFILES, Profile, modules, output

from eqsel import UnsupportedError, optimize, read_llvm


def cycles(profile: Profile, assembly: str) -> float:
    """Of every instruction but the return, so both arms of a branch count."""
    command = ["llvm-mca-22", f"-mtriple={profile.triple}", f"-mcpu={profile.model}", "--iterations=1", "--json"]
    report = json.loads(output(command, re.sub(r"(?m)^\s*(ret|vzeroupper).*", "", assembly)))
    return float(report["CodeRegions"][0]["SummaryView"]["BlockRThroughput"])


def ratio(name: str, module: str) -> tuple[float, str]:
    (function,), profile = read_llvm(module).values(), PROFILES[name]
    ours, theirs = optimize(function, name).assembly(), profile.llc(module)
    return cycles(profile, ours) / cycles(profile, theirs), function.name


def report(name: str, suite: str) -> None:
    kernels, rows = list(modules(suite)), []
    for module in kernels:
        with suppress(UnsupportedError):
            rows.append(ratio(name, module))
    rows.sort(reverse=True)
    mean, losses = geometric_mean(each for each, _ in rows), [row for row in rows if row[0] > 1.05]
    listed = ", ".join(f"{function} {each:.2f}" for each, function in losses)
    print(f"| `{name}` | {suite} | {len(rows)} of {len(kernels)} | {mean:.2f} | {listed} |", flush=True)


if __name__ == "__main__":
    print("| Profile | Kernels | Compiled | Cycles over LLVM's | Over 1.05 |\n| --- | --- | --- | --- | --- |")
    for name in sys.argv[1:] or [name for name, profile in PROFILES.items() if profile.model]:
        for suite in PROFILES[name].suites:
            report(name, suite)
