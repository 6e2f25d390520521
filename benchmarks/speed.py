"""Times `optimize` and `assembly` on functions that the process has not seen, beside one `llc -O3` process on each.

Run it as `python benchmarks/speed.py [PROFILE...]`.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median

from eqsel import UnsupportedError, optimize, read_llvm

LLC = "llc-22"
KERNELS = Path(__file__).with_name("kernels")
PROFILES = {  # with the options that make llc compile for it, and the folders of kernels that suit it
    "x86-64-v3": (("-mtriple=x86_64-linux-gnu", "-mcpu=x86-64-v3"), ("scalar", "simd")),
    "sm_90": (("-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_90"), ("gpu",)),
}
CLAMP = """define i32 @clamp(i32 %x{0}) {{
  %floor = call i32 @llvm.smax.i32(i32 %x{0}, i32 0)
  %both = call i32 @llvm.smin.i32(i32 %floor, i32 255)
  ret i32 %both
}}"""


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def modules(folder: str) -> Iterator[str]:
    """One for each function."""
    for path in sorted((KERNELS / folder).glob("*.ll")):
        yield from ("define " + each.partition("\n}")[0] + "\n}" for each in path.read_text().split("define ")[1:])


def timings(profile: str, module: str) -> tuple[float, float]:
    (function,) = read_llvm(module).values()
    command = [LLC, "-O3", *PROFILES[profile][0]]
    ours = milliseconds(lambda: optimize(function, profile).assembly())
    return ours, milliseconds(lambda: subprocess.run(command, input=module.encode(), capture_output=True, check=True))


def report(profile: str, name: str, texts: Iterator[str]) -> None:
    rows = []
    for text in texts:
        with suppress(UnsupportedError):
            rows.append(timings(profile, text))
    ours, theirs = zip(*rows, strict=True)
    ratios = [a / b for a, b in rows]
    figures = f"{median(ours):.1f} | {median(theirs):.1f} | {median(ratios):.2f} | {max(ratios):.1f}"
    print(f"| {profile} | {name} | {len(rows)} | {figures} |", flush=True)


if __name__ == "__main__":
    if not shutil.which(LLC):
        sys.exit(f"{LLC} is not installed")
    print("| Profile | Functions | Count | eqsel, ms | llc, ms | Median ratio | Worst ratio |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for each in sys.argv[1:] or PROFILES:
        timings(each, CLAMP.format(""))  # loads egglog and the target
        report(each, "the clamp", (CLAMP.format(count) for count in range(30)))
        for suite in PROFILES[each][1]:
            report(each, f"kernels/{suite}", modules(suite))
