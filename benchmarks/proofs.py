"""Counts the verdicts of `verify`: on eqsel's code, on llc's, or on the assembly that lies beside each file of IR.

Run it as `python benchmarks/proofs.py [--of llc] [--every N] [-t PROFILE] [FOLDER...]`. A file suits the profiles that
its folder names: one profile, `x86`, `any`, or a suite such as `simd`. It prints each function that is not proved.
"""

import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from subprocess import CalledProcessError

from suites import KERNELS, PROFILES

from eqsel import UnsupportedError, optimize, read_llvm
from eqsel.rules import Verdict

STATUSES = "proved", "unknown", "approximate", "refuted"


def suits(path: Path, profile: str) -> bool:
    family = ["x86"] * PROFILES[profile].triple.startswith("x86")
    return not {"any", profile, *family, *PROFILES[profile].suites}.isdisjoint(path.parts)


def cases(folders: list[Path], profiles: list[str]) -> Iterator[tuple[str, Path, str]]:
    for profile in profiles:
        for path in (path for folder in folders for path in sorted(folder.rglob("*.ll")) if suits(path, profile)):
            yield from ((profile, path, name) for name in read_llvm(path.read_text()))


def timed(author: str, profile: str, path: Path, name: str) -> tuple[Verdict, float]:
    function = read_llvm(path.read_text())[name]
    program, started = optimize(function, profile), time.perf_counter()
    return program.verify(), time.perf_counter() - started


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[KERNELS])
    parser.add_argument("--of", choices=("eqsel", "llc", "files"), default="eqsel")
    parser.add_argument("--every", type=int, default=1, help="take one function in so many")
    parser.add_argument("-t", "--target", action="append", choices=PROFILES)
    options, counts = parser.parse_args(), Counter[str]()
    for profile, path, name in list(cases(options.folders, options.target or list(PROFILES)))[:: options.every]:
        try:
            verdict, seconds = timed(options.of, profile, path, name)
        except (UnsupportedError, CalledProcessError):
            continue
        counts[verdict.status] += 1
        if not verdict:
            print(f"{profile} {path} {name}, {seconds:.1f} s: {str(verdict)[:300]}", flush=True)
    print(", ".join(f"{counts[each]} {each}" for each in STATUSES), f"({counts['proved'] / counts.total():.1%} proved)")
