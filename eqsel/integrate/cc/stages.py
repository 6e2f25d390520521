"""Runs clang's optimiser in two parts, so that eqsel can work just before LLVM's vectorisers.

The second part has the very passes that clang would have run, so a function that eqsel leaves gets clang's own code.
"""

import os
import subprocess
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from eqsel.drafts import replacing

from .jobs import Job, LeftAlone

FIRST_PASS, LAST_EARLY_PASS = "memprof-remove-attributes", "recompute-globalsaa"


class ToolFailed(Exception):
    """One of LLVM's programs did not do its part."""


def run(command: Sequence[str], given: str = "") -> str:
    """Returns what the tool prints. Raises ToolFailed, with its complaint, if it fails."""
    done = subprocess.run(command, input=os.fsencode(given), capture_output=True)
    if done.returncode:
        complaint = " ".join(os.fsdecode(done.stderr).split())[:400]
        raise ToolFailed(f"{Path(command[0]).name} ended with status {done.returncode}: {complaint}")
    return os.fsdecode(done.stdout)


def dumping(scratch: Path, *, is_recorded: bool) -> list[str]:
    """Returns the options with which clang also writes each module as it is between the two parts.

    For a job that is to be recorded, clang also writes the module that its front end made, and logs its messages.
    """
    of_llvm = [f"-print-after={LAST_EARLY_PASS}", f"-ir-dump-directory={scratch}", "-preserve-ll-uselistorder"]
    of_clang = []
    if is_recorded:
        of_llvm.append(f"-print-before={FIRST_PASS}")
        of_clang += ["-diagnostic-log-file", str(scratch / "messages")]
    of_clang += [word for option in of_llvm for word in ("-mllvm", option)]
    return [word for option in of_clang for word in ("-Xclang", option)]


def has_messages(scratch: Path) -> bool:
    return bool((scratch / "messages").stat().st_size)


def dumped(scratch: Path, job: Job, beside: str) -> str:
    """Returns the module that a job wrote before the first pass, or after the last early one."""
    heading = f"; ModuleID = '{job.source}'\n"
    paths = scratch.glob("*-before.ll" if beside == FIRST_PASS else "*-after.ll")
    modules = (os.fsdecode(path.read_bytes()).partition("\n")[2] for path in paths)
    matching = [module for module in modules if module.startswith(heading)]
    if len(matching) != 1:
        raise LeftAlone("clang did not give its IR")
    return matching[0]


def optimiser(job: Job) -> Path:
    """Finds the `opt` that belongs to the job's clang."""
    clang = Path(job.arguments[0]).resolve()
    beside = [clang.with_name(name) for name in ("opt", clang.name.replace("clang", "opt"))]
    opt = next((path for path in beside if path.name.startswith("opt") and path.exists()), None)
    if opt is None:
        raise ToolFailed(f"LLVM's opt is not installed beside {clang}")
    return opt


class LatePasses:
    """Runs the second part of a job's optimiser."""

    def __init__(self, job: Job, scratch: Path) -> None:
        self._job, self._scratch = job, scratch

    @cached_property
    def _passes(self) -> str:
        from eqsel.terms.memos import remembered  # The terms are slow to load, and a cached file needs none.

        return remembered(("late passes", self._job.settings), self._printed_passes)

    def _printed_passes(self) -> str:
        empty = self._scratch / "empty.ll"
        empty.write_text("")
        pipeline = run(self._job.on_ir(empty, self._scratch / "empty.o", "-mllvm", "-print-pipeline-passes")).strip()
        _, separator, late = pipeline.partition(f"{LAST_EARLY_PASS},")
        if not separator:
            raise ToolFailed("clang's passes are not those that eqsel knows")
        return f"require<globals-aa>,require<profile-summary>,{late}"  # The first part leaves these analyses behind.

    def _run(self, module: str, passes: str, *options: str) -> str:
        # These two switches of the pipeline are not in its text.
        own = self._job.values("-mllvm")
        if "-fno-unroll-loops" in self._job.arguments:
            own.append("-disable-loop-unrolling")
        return run([str(optimiser(self._job)), f"-passes={passes}", *own, *options], module)

    def bitcode(self, module: str) -> bytes:
        return os.fsencode(self._run(module, self._passes, "-o", "-"))

    def for_costing(self, module: str) -> str:
        """Returns the module's text. Unused functions are kept, and a loop of unknown length is not unrolled."""
        return self._run(module, self._passes.replace(",globaldce", ""), "-S", "-unroll-runtime=false")


def generate_code(job: Job, bitcode: bytes, scratch: Path) -> None:
    module = scratch / "final.bc"
    module.write_bytes(bitcode)
    with replacing(job.output) as draft:
        run(job.on_ir(module, draft, "-disable-llvm-passes"))
