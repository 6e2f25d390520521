"""Times `optimize` and `assembly` on functions that the process has not seen, beside one `llc -O3` process on each.

Run it as `python benchmarks/speed.py [PROFILE...]`.
"""

import sys
import time
from collections.abc import Callable, Iterator
from statistics import median

from suites import PROFILES, modules

from eqsel import optimize, read_llvm

CLAMP = """define i32 @clamp(i32 %x{0}) {{
  %floor = call i32 @llvm.smax.i32(i32 %x{0}, i32 0)
  %both = call i32 @llvm.smin.i32(i32 %floor, i32 255)
  ret i32 %both
}}"""


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def timings(profile: str, module: str) -> tuple[float, float]:
    (function,) = read_llvm(module).values()
    ours = milliseconds(lambda: optimize(function, profile).assembly())
    return ours, milliseconds(lambda: PROFILES[profile].llc(module))


def report(profile: str, name: str, texts: Iterator[str]) -> None:
    rows = [timings(profile, text) for text in texts]
    ours, theirs = zip(*rows, strict=True)
    ratios = [a / b for a, b in rows]
    figures = f"{median(ours):.1f} | {median(theirs):.1f} | {median(ratios):.2f} | {max(ratios):.1f}"
    print(f"| `{profile}` | {name} | {len(rows)} | {figures} |", flush=True)


if __name__ == "__main__":
    print("| Profile | Functions | Count | eqsel, ms | llc, ms | Median ratio | Worst ratio |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for each in sys.argv[1:] or PROFILES:
        timings(each, CLAMP.format(""))  # loads egglog and the target
        report(each, "the clamp", (CLAMP.format(count) for count in range(30)))
        for suite in PROFILES[each].suites:
            report(each, suite, modules(suite))
