"""Spreads a command's work over the cores, once it has turned out to be enough to be worth starting workers for."""

import os
import signal
import sys
import threading
import time
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeVar

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_WARM_UP = 0.5  # So many seconds of work in this process fill the caches that forked workers inherit.
_WORTH_A_WORKER = 1.0  # Each worker must have this many seconds of work.
_work: list[Callable[[Any], Any]] = []  # A worker keeps its function here, so that it is not sent with each task.


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a number of processes")
    return int(text)


def add_jobs(parser: ArgumentParser) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    default = os.environ.get("EQSEL_JOBS") or cores
    parser.add_argument(
        "-j", "--jobs", type=_count, default=default, help="the most processes; default: EQSEL_JOBS, or one a core"
    )


def _end_with_parent() -> None:
    """Ends a worker as soon as the command ends, even if that is by SIGKILL."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _start(work: Callable[[Any], Any]) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, and quietly.
    _work.append(work)


def _do(task: object) -> Any:
    return _work[0](task)


def _in_workers(work: Callable[[Task], Outcome], tasks: Sequence[Task], workers: int) -> Iterator[Outcome]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import active_children, get_context

    others, context = active_children(), get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(workers, context, _start, (work,)) as pool:
        try:
            yield from pool.map(_do, tasks)
        except BaseException:  # Nobody waits for the rest.
            for worker in set(active_children()) - set(others):
                worker.terminate()
            raise


def outcomes(work: Callable[[Task], Outcome], tasks: Sequence[Task], jobs: int) -> Generator[Outcome, None, None]:
    """Yields the outcomes as `map` would. It times the first tasks to decide whether the rest need workers."""
    times: list[float] = []
    for done, task in enumerate(tasks):
        if sum(times) > _WARM_UP and done > 1:
            left = len(tasks) - done
            seconds_left = left * sum(times[1:]) / (done - 1)  # The first task also paid for starting up.
            workers = min(jobs, left, int(seconds_left / _WORTH_A_WORKER))
            if workers > 1:
                yield from _in_workers(work, tasks[done:], workers)
                return
        start = time.perf_counter()
        outcome = work(task)
        times.append(time.perf_counter() - start)
        yield outcome
