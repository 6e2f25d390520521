"""Does one compiler command. clang runs it first, so its messages, its status and its other files are just its own."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from eqsel.terms.errors import EqselError, UnsupportedError

from ..cache import Cache
from . import stages
from .jobs import Job, jobs

Reporter = Callable[[str], None]


def _improved(job: Job, module: str, cache: Cache, scratch: Path) -> tuple[str, bytes]:
    """Returns the report and the new bitcode, which is empty if nothing gains."""
    compiler = Path(job.arguments[0]).stat()
    options = [argument for argument in job.arguments if argument != job.output]
    key = cache.key(repr((options, compiler.st_size, compiler.st_mtime_ns)), module)
    if (entry := cache.get(key)) is not None:
        report, _, bitcode = entry.partition(b"\n")
        return json.loads(report), bitcode
    from ..opt.improving import improved  # only now, so that a file that is in the cache does not wait for it
    from ..opt.selecting import FAILED, Selector

    changed, found = improved(module, None, None, Selector(cache=cache))
    for refusal in found.loops_left:
        if refusal.reason.startswith(FAILED):
            _warn(f"a loop of {refusal.function}", EqselError(refusal.reason))
    bitcode = stages.late_passes(job, changed, scratch) if found.replacements else b""
    cache.put(key, json.dumps(str(found)).encode() + b"\n" + bitcode)
    return str(found), bitcode


def _warn(subject: str, error: Exception) -> None:
    cause = str(error) if isinstance(error, EqselError) else f"{type(error).__name__}: {error}"
    print(f"eqsel: warning: {subject} has only clang's code, as eqsel failed: {cause}", file=sys.stderr)


def _improve(job: Job, scratch: Path, report: Reporter) -> bool:
    """Tells whether the job's output has been written with eqsel's code."""
    try:
        if reason := job.obstacle():
            raise UnsupportedError(reason)
        text, bitcode = _improved(job, stages.dumped(scratch / "modules", job), Cache.default(), scratch)
        if bitcode:
            stages.generate_code(job, bitcode, scratch)
    except UnsupportedError as error:
        report(f"{job.source}: left to the compiler, as {error}")
        return False
    except Exception as error:  # whatever goes wrong, clang's own output is there and is right
        _warn(job.source, error)
        return False
    report(f"{job.source}: {text}")
    return bool(bitcode)


def _status(command: Sequence[str]) -> int:
    """Runs a command with the launcher's own open files, among which make passes its job server."""
    status = subprocess.run(command, close_fds=False).returncode
    return status if status >= 0 else 128 - status


def launch(command: Sequence[str], report: Reporter) -> int:
    """Returns the command's exit status."""
    with TemporaryDirectory(prefix="eqsel-") as folder:
        scratch = Path(folder)
        try:
            planned = jobs(command, scratch)
        except UnsupportedError as error:
            report(f"left the command to the compiler, as {error}")
            return _status(command)
        compilations = [job for job in planned if job.is_compilation]
        is_wanted = any(not job.obstacle() for job in compilations) and "--" not in command and "-###" not in command
        if status := _status([*command, *stages.dumping(scratch / "modules")] if is_wanted else command):
            return status
        improved = [job for job in compilations if _improve(job, scratch, report)]
        if not improved or len(compilations) == len(planned):
            return 0
        try:  # the assembler or the linker must run again, and clang has removed the files that it gave them
            for job in planned:
                if job not in improved and (not job.is_compilation or Path(job.output).is_relative_to(scratch)):
                    stages.run(job.arguments)
        except (EqselError, OSError) as error:
            _warn(planned[-1].output, error)
            return _status(command)
        return 0
