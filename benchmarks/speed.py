"""Times `optimize` and `assembly` on functions that the process has not seen, beside one `llc -O3` process on each.

Run it as `python benchmarks/speed.py [--effort EFFORT] [--folder FOLDER] [PROFILE...]`.
"""

import os
import resource
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from subprocess import CalledProcessError
from tempfile import TemporaryDirectory
from typing import get_args

from suites import PROFILES, files_for, modules, modules_in

from eqsel import EqselError, i32, optimize, read_llvm, smax, smin, var
from eqsel.pipeline import Effort


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def timings(profile: str, module: str, effort: Effort) -> tuple[float, float]:
    (function,) = read_llvm(module).values()
    ours = milliseconds(lambda: optimize(function, profile, effort=effort).assembly())
    return ours, milliseconds(partial(PROFILES[profile].llc, module))


def row(profile: str, texts: Iterable[str], effort: Effort) -> str:
    optimize(smin(smax(var("x", i32), 0), 255), profile)  # This loads egglog and the target.
    rows = []
    for text in texts:
        with suppress(EqselError, CalledProcessError):
            rows.append(timings(profile, text, effort))
    (ours, theirs), ratios = zip(*rows, strict=True), [a / b for a, b in rows]
    figures = f"{median(ours):.1f} | {median(theirs):.1f} | {median(ratios):.2f} | {max(ratios):.0f}"
    return f"| `{profile}` | {effort} | {len(rows)} | {figures} |"


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("profiles", nargs="*", default=list(PROFILES))
    parser.add_argument("--effort", choices=get_args(Effort), default="normal")
    parser.add_argument("--folder", type=Path, help="of IR files to take in place of the kernels")
    options = parser.parse_args()
    empty = TemporaryDirectory()  # An earlier run would have left estimates for these very functions.
    os.environ["EQSEL_CACHE"] = empty.name
    print("| Profile | Effort | Functions | eqsel, ms | llc, ms | Median ratio | Worst ratio |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name in options.profiles:
        if options.folder:
            texts = modules_in(files_for(name, [options.folder]) or sorted(options.folder.glob("*.ll")))
        else:
            texts = (module for suite in PROFILES[name].suites for module in modules(suite))
        print(row(name, texts, options.effort), flush=True)
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")
