"""Does one compiler command. clang runs it first, so its messages, its status and its other files are just its own."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from eqsel.cache import Cache
from eqsel.drafts import replacing

from . import replay, stages
from .jobs import WITH_LINES, Job, LeftAlone, jobs

Reporter = Callable[[str], None]


def _improved(job: Job, module: str, cache: Cache, scratch: Path) -> tuple[str, bytes]:
    """Returns the report and the new bitcode, which is empty if nothing gains."""
    if "\ndefine " not in module:
        return "it defines no function", b""
    key = cache.key("module", job.identity, module)
    if (entry := cache.get(key)) is not None:
        report, _, bitcode = entry.partition(b"\0")
        return os.fsdecode(report), bitcode
    from eqsel.remembering import process_memos
    from eqsel.terms.memos import using

    from ..opt.improving import improved  # These are slow to load, and a cached file needs none of them.
    from ..opt.selecting import FAILED, Selector

    late = stages.LatePasses(job, scratch)
    with using(process_memos()):
        changed, outcome = improved(module, None, None, Selector(cache=cache), late.for_costing)
    process_memos().save()  # The launcher ends without running the handlers of `atexit`.
    for refusal in outcome.loops_left:
        if refusal.reason.startswith(FAILED):
            _warn(f"a loop of {refusal.function}", refusal.reason)
    bitcode = late.bitcode(changed) if outcome.replacements else b""
    cache.put(key, os.fsencode(str(outcome)) + b"\0" + bitcode)
    return str(outcome), bitcode


def _warn(subject: str, cause: Exception | str) -> None:
    if not isinstance(cause, str | stages.ToolFailed):
        cause = f"{type(cause).__name__}: {cause}"
    print(f"eqsel: warning: {subject} has only clang's code, as eqsel failed: {cause}", file=sys.stderr)


def _improve(job: Job, scratch: Path, report: Reporter, *, is_recorded: bool) -> bool:
    """Tells whether the job's output has been written with eqsel's code."""
    try:
        if reason := job.obstacle():
            raise LeftAlone(reason)
        cache = Cache.default()
        text, bitcode = _improved(job, stages.dumped(scratch, job, stages.LAST_EARLY_PASS), cache, scratch)
        if bitcode:
            stages.generate_code(job, bitcode, scratch)
    except LeftAlone as error:
        report(f"{job.source}: left to the compiler, as {error}")
        return False
    except Exception as error:  # Whatever goes wrong, clang's own output is there and is right.
        _warn(job.source, error)
        return False
    with suppress(LeftAlone, OSError):  # An output that is not recorded is only made again.
        if is_recorded and not stages.has_messages(scratch):
            replay.record(job, stages.dumped(scratch, job, stages.FIRST_PASS), text, cache)
    report(f"{job.source}: {text}")
    return bool(bitcode)


def _replay(job: Job, report: Reporter) -> bool:
    """Tells whether the job's output has been written from the cache."""
    try:
        if (recorded := replay.replayed(job, Cache.default())) is None:
            return False
        text, output = recorded
        with replacing(job.output) as draft:
            draft.write_bytes(output)
    except Exception:  # The command then runs in full, which meets the same fault and tells of it.
        return False
    report(f"{job.source}: {text}")
    return True


def _status(command: Sequence[str]) -> int:
    """Runs a command with the launcher's own open files, among which make passes its job server."""
    status = subprocess.run(command, close_fds=False).returncode
    return status if status >= 0 else 128 - status


def launch(command: Sequence[str], report: Reporter, *, wants_lines: bool) -> int:
    """Runs a compiler's command, improves what it compiled, and returns its exit status."""
    with TemporaryDirectory(prefix="eqsel-") as folder:
        scratch = Path(folder)
        try:
            planned, is_quiet = jobs(command, scratch)
        except LeftAlone as error:
            report(f"left the command to the compiler, as {error}")
            return _status(command)
        is_possible = any(job.is_compilation and not job.obstacle() for job in planned)
        is_wanted = is_possible and "--" not in command and "-###" not in command
        is_recorded = is_wanted and is_quiet and len(planned) == 1 and replay.is_replayable(planned[0])
        options = stages.dumping(scratch, is_recorded=is_recorded) if is_wanted else []
        has_remarks = any(word.startswith("-Rpass") for job in planned for word in job.arguments)
        if is_wanted and wants_lines and not has_remarks:
            planned, options = [job.with_lines() for job in planned], [*options, "-Xclang", WITH_LINES]
        if is_recorded and _replay(planned[0], report):
            return 0
        compilations = [job for job in planned if job.is_compilation]
        if status := _status([*command, *options]):
            return status
        improved = [job for job in compilations if _improve(job, scratch, report, is_recorded=is_recorded)]
        if not improved or len(compilations) == len(planned):
            return 0
        try:  # The assembler or the linker must run again, and clang has removed the files that it gave them.
            for job in planned:
                if job not in improved and (not job.is_compilation or Path(job.output).is_relative_to(scratch)):
                    stages.run(job.arguments)
        except (stages.ToolFailed, OSError) as error:
            _warn(planned[-1].output, error)
            return _status(command)
        return 0
