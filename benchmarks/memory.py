"""The peak memory of one process that compiles every function under some folders, for each profile that it suits.

Run it as `python benchmarks/memory.py [FOLDER...]`.
"""

import resource
import sys
from contextlib import suppress
from pathlib import Path

from suites import KERNELS, PROFILES, files_for

from eqsel import UnsupportedError, optimize, read_llvm
from eqsel.targets import find_target

if __name__ == "__main__":
    compiled = 0
    for profile in PROFILES:
        for path in files_for(profile, list(map(Path, sys.argv[1:])) or [KERNELS]):
            module = read_llvm(path.read_text())
            for name in module:
                with suppress(UnsupportedError):
                    compiled += bool(optimize(module[name], profile).assembly())
        find_target(profile).clear_caches()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{compiled:,} functions, up to {profile}: {peak} MB", flush=True)
