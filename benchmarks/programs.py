"""Times whole programs as clang builds them, with and without `eqsel opt`.

Run it as `python benchmarks/programs.py [PROFILE [SOURCE...]]`, with an x86 profile that the processor can run.
"""

import re
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from suites import output

PROGRAMS = Path(__file__).parents[1] / "examples" / "programs"
ROUNDS = 11


def run(executable: Path) -> tuple[float, str]:
    """The processor's time, and what it prints."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = output([str(executable)], "")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, printed


def report(profile: str, source: Path, folder: Path) -> None:
    """The third build shows what comes of merely optimising the module again."""
    clang = ["clang++-22" if source.suffix == ".cpp" else "clang-22", "-O2", f"-march={profile}"]
    module, started = output([*clang, "-S", "-emit-llvm", str(source), "-o-"], ""), time.perf_counter()
    changes = output([sys.executable, "-m", "eqsel", "opt", "-t", profile, "-o", str(folder / "ours.ll")], module)
    seconds = time.perf_counter() - started
    (folder / "again.ll").write_text(module)
    executables = [folder / each for each in ("plain", "again", "ours")]
    for executable, built in zip(executables, (source, folder / "again.ll", folder / "ours.ll"), strict=True):
        output([*clang, str(built), "-lm", "-o", str(executable)], "")
    rounds = [list(map(run, executables)) for _ in range(ROUNDS)]
    assert len({printed for each in rounds for _, printed in each}) == 1, f"{source.name} prints something else"
    *theirs, ours = (1000 * min(taken for taken, _ in each) for each in zip(*rounds, strict=True))
    replaced = re.findall(r"\d+ of \d+", changes)[0]
    figures = f"{min(theirs):.0f} | {ours:.0f} | {min(theirs) / ours:.2f}"
    print(f"| `{source.name}` | `{profile}` | {replaced} | {seconds:.1f} | {figures} |", flush=True)


if __name__ == "__main__":
    print("| Program | Profile | Regions replaced | `eqsel opt`, s | clang, ms | With eqsel, ms | Speed-up |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    with TemporaryDirectory() as scratch:
        for path in list(map(Path, sys.argv[2:])) or sorted(PROGRAMS.iterdir()):
            report(sys.argv[1] if sys.argv[1:] else "native", path, Path(scratch))
