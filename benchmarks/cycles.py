"""Compares eqsel's code with LLVM's on each suite, as `eqsel compare` does, and lists every loss.

Run it as `python benchmarks/cycles.py [--effort EFFORT] [PROFILE...]`.
"""

import json
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from suites import PROFILES, files


def compared(path: Path, profile: str, effort: str) -> Any:
    command = [sys.executable, "-m", "eqsel", "compare", str(path), "--target", profile, "--effort", effort, "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)


def row(profile: str, suite: str, effort: str) -> str:
    reports = [compared(path, profile, effort) for path in files(suite, profile)]
    ratios = {each["function"]: 1 / each["gain"] for report in reports for each in report["functions"]}
    count = len(ratios) + sum(len(report["refused"]) for report in reports)
    losses = sorted(((ratio, name) for name, ratio in ratios.items() if ratio > 1.01), reverse=True)
    listed = ", ".join(f"{name} {ratio:.2f}" for ratio, name in losses)
    return f"| `{profile}` | {suite} | {len(ratios)} of {count} | {geometric_mean(ratios.values()):.2f} | {listed} |"


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("profiles", nargs="*", default=list(PROFILES))
    parser.add_argument("--effort", default="normal")
    options = parser.parse_args()
    print("| Profile | Suite | Compiled | Cycles over LLVM's | Losses |\n| --- | --- | --- | --- | --- |")
    for name in options.profiles:
        for each in (*PROFILES[name].suites, "experts", "reports"):
            if files(each, name):
                print(row(name, each, options.effort), flush=True)
