"""Runs clang's optimiser in two parts, so that eqsel can work just before LLVM's vectorisers.

The second part has the very passes that clang would have run, so a function that eqsel leaves gets clang's own code.
"""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from eqsel.terms.errors import EqselError, UnsupportedError

from .jobs import Job

_LAST_EARLY_PASS = "recompute-globalsaa"


def run(command: Sequence[str], given: str = "") -> str:
    """Returns what the tool prints. Raises EqselError, with its complaint, if it fails."""
    done = subprocess.run(command, input=os.fsencode(given), capture_output=True)
    if done.returncode:
        complaint = " ".join(os.fsdecode(done.stderr).split())[:400]
        raise EqselError(f"{Path(command[0]).name} ended with status {done.returncode}: {complaint}")
    return os.fsdecode(done.stdout)


def dumping(folder: Path) -> list[str]:
    """Returns the options with which clang also writes each module into a folder, as it is between the two parts."""
    options = (f"-print-after={_LAST_EARLY_PASS}", f"-ir-dump-directory={folder}", "-preserve-ll-uselistorder")
    return [word for option in options for word in ("-Xclang", "-mllvm", "-Xclang", option)]


def dumped(folder: Path, job: Job) -> str:
    """Returns the module that a job wrote."""
    heading = f"; ModuleID = '{job.source}'\n"
    modules = (path.read_text(errors="surrogateescape").partition("\n")[2] for path in folder.glob("*.ll"))
    found = [module for module in modules if module.startswith(heading)]
    if len(found) != 1:
        raise UnsupportedError("clang did not give its IR")
    return found[0]


def optimiser(job: Job) -> Path:
    """Finds the `opt` that belongs to the job's clang."""
    clang = Path(job.arguments[0]).resolve()
    beside = [clang.with_name(name) for name in ("opt", clang.name.replace("clang", "opt"))]
    found = next((path for path in beside if path.name.startswith("opt") and path.exists()), None)
    if found is None:
        raise EqselError(f"LLVM's opt is not installed beside {clang}")
    return found


def late_passes(job: Job, module: str, scratch: Path) -> bytes:
    """Returns the bitcode of a module after the second part."""
    empty, result = scratch / "empty.ll", scratch / "late.bc"
    empty.write_text("")
    pipeline = run(job.on_ir(empty, scratch / "empty.o", "-mllvm", "-print-pipeline-passes")).strip()
    _, found, late = pipeline.partition(f"{_LAST_EARLY_PASS},")
    if not found:
        raise EqselError("clang's passes are not those that eqsel knows")
    # These two switches of the pipeline are not in its text.
    options = [*job.values("-mllvm"), *(["-disable-loop-unrolling"] if "-fno-unroll-loops" in job.arguments else [])]
    run([str(optimiser(job)), f"-passes={late}", *options, "-o", str(result)], module)
    return result.read_bytes()


def generate_code(job: Job, bitcode: bytes, scratch: Path) -> None:
    """Writes the job's output, which keeps its old content unless all goes well."""
    module, output = scratch / "final.bc", Path(job.output).resolve()
    draft = output.with_name(f".eqsel-{os.getpid()}.tmp")
    module.write_bytes(bitcode)
    try:
        run(job.on_ir(module, draft, "-disable-llvm-passes"))
        draft.replace(output)
    finally:
        draft.unlink(missing_ok=True)
