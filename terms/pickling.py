"""Pickling for operations, rules, targets and their parts, which hold functions and are told apart by identity."""

import os
import pickle
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from importlib import import_module
from typing import Any, SupportsIndex
from weakref import WeakValueDictionary

_Place = tuple[str, str, tuple[Hashable, ...]]  # These are a module, a name in it, and keys into its value.
_DEEPEST = 2


class Shared:
    """An object that is pickled by reference to the module that holds it, or else by a recipe for making it again."""

    def recipe(self) -> Callable[[], object] | None:
        """Returns a call that makes the same thing. None if it is only ever a part of something that has a recipe."""
        return None

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if place := _places(len(sys.modules)).get(self):
            return _fetch, place
        if (recipe := self.recipe()) is None:
            return super().__reduce_ex__(protocol)
        import cloudpickle

        token = vars(self).setdefault("_token", os.urandom(16))
        _TRAVELLED[token] = self
        return _follow, (token, cloudpickle.dumps(recipe))


_TRAVELLED: WeakValueDictionary[bytes, Shared] = WeakValueDictionary()
"""The objects pickled by recipe, by their tokens. A copy that comes back from a worker unpickles as its original."""


def _inside(value: Any) -> Mapping[Any, object]:
    """Returns the members of a dictionary or a sequence by their keys. Any other value has none."""
    kind = type(value)  # isinstance would wake another library's lazy objects.
    is_sequence = kind in (list, tuple) or (issubclass(kind, Shared) and issubclass(kind, Iterable))
    return value if kind is dict else dict(enumerate(value)) if is_sequence else {}


def _search(value: Any, keys: tuple[Hashable, ...] = ()) -> Iterator[tuple[Shared, tuple[Hashable, ...]]]:
    if issubclass(type(value), Shared):
        yield value, keys
    if len(keys) < _DEEPEST:
        for key, member in list(_inside(value).items()):
            if type(key) in (int, str, tuple):
                yield from _search(member, (*keys, key))


@lru_cache(maxsize=1)
def _places(_modules_loaded: int) -> dict[Shared, _Place]:
    """Finds where each shared object is kept. The argument only renews the cache once more modules are loaded.

    eqsel's own modules come first, as every worker has them. No worker has this process's `__main__`.
    """
    skipped = {*sys.stdlib_module_names, "__main__", "__mp_main__"}
    modules = [name for name in list(sys.modules) if name.partition(".")[0] not in skipped]
    places: dict[Shared, _Place] = {}
    for module in sorted(modules, key=lambda name: not name.startswith("eqsel.")):
        for name, value in list(getattr(sys.modules.get(module), "__dict__", {}).items()):
            if not name.startswith("__"):
                for shared, keys in _search(value):
                    places.setdefault(shared, (module, name, keys))
    return places


def _fetch(module: str, name: str, keys: tuple[Hashable, ...]) -> object:
    value = getattr(import_module(module), name)
    for key in keys:
        value = _inside(value)[key]
    return value


@lru_cache(maxsize=256)
def _follow(token: bytes, recipe: bytes) -> Shared:
    """The cache keeps a target or a rule alive in a worker, so that what it has worked out serves the next task."""
    if (shared := _TRAVELLED.get(token)) is None:
        _TRAVELLED[token] = shared = pickle.loads(recipe)()
        vars(shared).setdefault("_token", token)
    return shared
