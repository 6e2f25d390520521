"""Keeps the selector's memos in the cache, so that a file profits from what the files before it have worked out."""

import marshal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from eqsel.terms.memos import Memos, using

from ..cache import Cache

_MOST_BYTES = 4 << 20  # Each process that selects code reads them all, which must take much less than it saves.


def _key(cache: Cache) -> str:
    return cache.key("memos", str(marshal.version))


def _read(cache: Cache) -> dict[bytes, bytes]:
    entry = cache.get(_key(cache))
    answers: dict[bytes, bytes] = {} if entry is None else marshal.loads(entry)
    return answers


def _write(cache: Cache, used: dict[bytes, bytes]) -> None:
    """Adds to what is there by now, as other processes write too. The answers that were used last are kept."""
    kept, size = {}, 0
    for key, answer in (used | _read(cache)).items():
        size += len(key) + len(answer)
        if size > _MOST_BYTES:
            break
        kept[key] = answer
    cache.put(_key(cache), marshal.dumps(kept))


@contextmanager
def remembering(cache: Cache) -> Iterator[None]:
    memos = Memos(partial(_read, cache))
    with using(memos):
        yield
    if memos.has_news:
        _write(cache, memos.used)
