"""Calls a function in a child process, where it may crash or fill memory and do no harm.

The child serves many calls: a fork takes 10 ms, and then slows the parent until it has written to each page again.
"""

import atexit
import faulthandler
import gc
import os
import pickle
import signal
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from ..errors import EqselError

_Job = Callable[[str | bytes], str]


class CrashError(Exception):
    pass


class Allowance(NamedTuple):
    seconds: float
    bytes: int


def _limit(allowance: Allowance) -> None:
    """Where the system does not say how much memory is in use, only time is limited."""
    import resource  # Only systems that can fork have this module.

    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: round(time.process_time() + allowance.seconds)}
    with suppress(OSError):
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        limits[resource.RLIMIT_AS] = used + allowance.bytes
    for kind, most in limits.items():
        with suppress(ValueError):  # The hard limit may be lower already.
            resource.setrlimit(kind, (most, resource.getrlimit(kind)[1]))


def _detach(*kept: int) -> None:
    """A file that the parent closes must not stay open here, and the parent's garbage is not the child's to collect."""
    gc.freeze()
    faulthandler.disable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGXCPU, signal.SIG_DFL)
    for low, high in zip((-1, *sorted(kept)), (*sorted(kept), os.sysconf("SC_OPEN_MAX")), strict=True):
        os.closerange(low + 1, high)


def _serve(job: _Job, questions: int, answers: int) -> NoReturn:
    """Answers the parent's calls until the parent has gone."""
    try:
        _detach(questions, answers)
        with open(questions, "rb") as asked, open(answers, "wb") as told:
            while True:
                argument, allowance = pickle.load(asked)
                _limit(allowance)
                try:
                    pickle.dump(job(argument), told)
                except EqselError as error:
                    pickle.dump(error, told)
                told.flush()
    finally:
        os._exit(0)


class _Child:
    def __init__(self, job: _Job) -> None:
        (asked, asking), (hearing, told) = os.pipe(), os.pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._process = os.fork()
        if not self._process:
            _serve(job, asked, told)
        os.close(asked)
        os.close(told)
        self._asking, self._hearing = os.fdopen(asking, "wb"), os.fdopen(hearing, "rb")

    def is_waiting(self) -> bool:
        """Tells whether the child is alive. In a fork of the parent the answer is no, as it is not the fork's child."""
        with suppress(ChildProcessError):
            return os.waitpid(self._process, os.WNOHANG) == (0, 0)
        return False

    def ask(self, argument: str | bytes, allowance: Allowance) -> str | EqselError:
        try:
            pickle.dump((argument, allowance), self._asking)
            self._asking.flush()
            answer: str | EqselError = pickle.load(self._hearing)
        except (EOFError, pickle.UnpicklingError, BrokenPipeError):
            raise CrashError from None
        return answer

    def end(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):  # The program may reap its children itself.
            if self.is_waiting():
                os.kill(self._process, signal.SIGKILL)
                os.waitpid(self._process, 0)
        for pipe in (self._hearing, self._asking):
            with suppress(BrokenPipeError):
                pipe.close()


class Sandbox:
    def __init__(self, job: _Job) -> None:
        self._job, self._idle = job, list[_Child]()
        atexit.register(self._end)

    def _end(self) -> None:
        while self._idle:
            self._idle.pop().end()

    def _borrowed(self) -> _Child:
        with suppress(IndexError):
            while not (child := self._idle.pop()).is_waiting():
                child.end()
            return child
        return _Child(self._job)

    def call(self, argument: str | bytes, allowance: Allowance) -> str:
        child = self._borrowed()
        try:
            answer = child.ask(argument, allowance)
        except BaseException:
            child.end()
            raise
        self._idle.append(child)
        if isinstance(answer, EqselError):
            raise answer
        return answer
