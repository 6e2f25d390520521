"""Keeps the selector's memos in the cache, so that a process profits from what earlier ones have worked out."""

import atexit
import functools
import marshal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from eqsel.terms.memos import Memos, using

from .cache import Cache

_MOST_BYTES = 4 << 20  # Each process that selects code reads them all, which must take much less than it saves.


def _key(cache: Cache) -> str:
    return cache.key("memos", sys.version)


def _read(cache: Cache) -> dict[bytes, bytes]:
    entry = cache.get(_key(cache))
    answers: dict[bytes, bytes] = {} if entry is None else marshal.loads(entry)
    return answers


def _write(cache: Cache, memos: Memos) -> None:
    """Adds to what is there by now, as other processes write too. The answers that were used last are kept."""
    if not memos.has_news:
        return
    kept, size = {}, 0
    for key, answer in (memos.used | _read(cache)).items():
        size += len(key) + len(answer)
        if size > _MOST_BYTES:
            break
        kept[key] = answer
    cache.put(_key(cache), marshal.dumps(kept))


@contextmanager
def remembering(cache: Cache) -> Iterator[None]:
    memos = Memos(partial(_read, cache), _MOST_BYTES)
    with using(memos):
        yield
    _write(cache, memos)


@functools.cache
def process_memos() -> Memos:
    """Returns the memos in the default cache. They are written back when the process ends."""
    cache = Cache.default()
    memos = Memos(partial(_read, cache), _MOST_BYTES)
    atexit.register(_write, cache, memos)
    return memos
