"""Keeps the selector's memos in the cache, so that a process profits from what earlier ones have worked out."""

import atexit
import functools
import marshal
import sys

from eqsel.terms.memos import Memos

from .cache import Cache

_MOST_BYTES = 4 << 20  # Each process that selects code reads them all, which must take much less than it saves.


class CachedMemos(Memos):
    def __init__(self, cache: Cache) -> None:
        super().__init__(self._stored, _MOST_BYTES)
        self._cache = cache

    @property
    def _key(self) -> str:
        return self._cache.key("memos", sys.version)

    def _stored(self) -> dict[bytes, bytes]:
        entry = self._cache.get(self._key)
        answers: dict[bytes, bytes] = {} if entry is None else marshal.loads(entry)
        return answers

    def save(self) -> None:
        """Adds to what is there by now, as other processes write too. The answers that were used last are kept."""
        if not self.has_news:
            return
        kept, size = {}, 0
        for key, answer in (self.used | self._stored()).items():
            size += len(key) + len(answer)
            if size > _MOST_BYTES:
                break
            kept[key] = answer
        self._cache.put(self._key, marshal.dumps(kept))
        self.has_news = False


@functools.cache
def process_memos() -> CachedMemos:
    """Returns the memos in the default cache. They are saved when the process ends."""
    memos = CachedMemos(Cache.default())
    atexit.register(memos.save)
    return memos
