"""Selection makes millions of small objects that die young and in no cycles, so tracing them meanwhile is a waste."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Of several threads, the first to end resumes it, which costs the others only time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
