"""Answers that one process hands on to the next, such as what a shape of term costs on a target.

A question and its answer are pickled. An answer must follow from its question and eqsel's source alone.
"""

import hashlib
import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from .op import LaneOp, StructuralOp
from .operations import operation
from .term import Op

Answer = TypeVar("Answer")


class Memos:
    """Pickled answers, by the digests of their questions. Those from earlier processes are read when first needed."""

    def __init__(self, read: Callable[[], dict[bytes, bytes]], most_bytes: int) -> None:
        self._read, self._room = read, most_bytes
        self._earlier: dict[bytes, bytes] | None = None
        self.used: dict[bytes, bytes] = {}
        self.has_news = False

    def answer(self, question: object, find: Callable[[], Answer]) -> Answer:
        try:
            key = _digest(question)
        except pickle.PicklingError:
            return find()
        if self._earlier is None:
            self._earlier = self._read()
        if (pickled := self._earlier.get(key)) is not None:
            self.used[key] = pickled
            known: Answer = pickle.loads(pickled)
            return known
        found = find()
        if self._room > 0:
            self.used[key] = pickled = pickle.dumps(found)
            self._room, self.has_news = self._room - len(key) - len(pickled), True
        return found


def _by_name(op: Op) -> tuple[type[str], tuple[str]]:
    if operation(op.name) is not op:
        raise pickle.PicklingError(f"{op} is a user's operation, and its name may mean another in the next process")
    return str, (op.name,)


_REDUCERS = dict.fromkeys((Op, LaneOp, StructuralOp), _by_name)
_IN_USE: ContextVar[Memos | None] = ContextVar("memos", default=None)


def _digest(question: object) -> bytes:
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream)
    pickler.fast = True  # Equal questions then give the same bytes, whichever of their parts are one object.
    pickler.dispatch_table = _REDUCERS
    pickler.dump(question)
    return hashlib.blake2b(stream.getvalue(), digest_size=16).digest()


@contextmanager
def using(memos: Memos) -> Iterator[None]:
    token = _IN_USE.set(memos)
    try:
        yield
    finally:
        _IN_USE.reset(token)


def remembered(question: object, find: Callable[[], Answer]) -> Answer:
    """Returns what `find` does, unless the memos in use already have the answer."""
    memos = _IN_USE.get()
    return find() if memos is None else memos.answer(question, find)
