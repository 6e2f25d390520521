"""What a selection needs of its process: a pause in garbage collection, and no fork while it runs."""

import gc
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_MOST_UNEXAMINED = 500_000  # Once selections have left this many objects, the collector examines the whole heap.


def _age_every_object() -> None:
    """Moves every object to the oldest generation, without the two traversals that would otherwise take it there."""
    if not gc.get_freeze_count():  # What the program itself has frozen must stay so.
        gc.freeze()
        gc.unfreeze()


class _Selections:
    """Counts the threads that are selecting. A fork waits for them, as its child would inherit the locks they hold."""

    def __init__(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._depths: dict[int, int] = {}  # Each thread is this many calls deep.
        self._forking: set[int] = set()
        self._resumes_collector = False
        self._unexamined = 0

    def enter(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: thread in self._depths or not self._forking)
            if not self._depths:
                self._resumes_collector = gc.isenabled()
                gc.disable()
            self._depths[thread] = self._depths.get(thread, 0) + 1

    def leave(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            self._depths[thread] -= 1
            if not self._depths[thread]:
                del self._depths[thread]
            if not self._depths and self._resumes_collector:
                self._unexamined += gc.get_count()[0]
                _age_every_object()
                gc.enable()
            self._changed.notify_all()
        # A program may have asked for rarer collections. A finaliser may select, so the lock is not held.
        if self._unexamined > max(_MOST_UNEXAMINED, gc.get_threshold()[0]):
            self._unexamined = 0
            gc.collect()

    def before_fork(self) -> None:
        """Two threads that both fork while they select do not wait for each other."""
        with self._changed:
            self._forking.add(threading.get_ident())
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._depths.keys() <= self._forking)

    def after_fork_in_parent(self) -> None:
        with self._changed:
            self._forking.discard(threading.get_ident())
            self._changed.notify_all()

    def after_fork_in_child(self) -> None:
        thread, was_selecting = threading.get_ident(), bool(self._depths)
        self._changed, self._forking = threading.Condition(threading.Lock()), set()
        self._depths = {thread: self._depths[thread]} if thread in self._depths else {}
        if was_selecting and not self._depths and self._resumes_collector:
            gc.enable()


_SELECTIONS = _Selections()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_SELECTIONS.before_fork,
        after_in_parent=_SELECTIONS.after_fork_in_parent,
        after_in_child=_SELECTIONS.after_fork_in_child,
    )


@contextmanager
def collector_paused() -> Iterator[None]:
    """Selection makes many small objects, which die young or stay in caches, so to trace them is a waste."""
    _SELECTIONS.enter()
    try:
        yield
    finally:
        _SELECTIONS.leave()
