"""A folder of results by the hash of what they depend on. Its size is bounded, and many processes may share it."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import mkstemp
from typing import NamedTuple

_SHARDS = 16  # A key's first digit picks its folder, and each folder has an equal share of the bound.
_MEGABYTES = 1024


@cache
def _version() -> bytes:
    """Changes whenever a source file or cost table of eqsel does."""
    package = Path(__file__).parent
    siblings = [package.parent / name for name in ("terms", "rules", "targets", "extract")]
    roots = [package] if (package / "terms").is_dir() else [package, *siblings]
    stamps = []
    for root in roots:
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            statuses = {name: os.stat(f"{folder}/{name}") for name in names if name.endswith((".py", ".tsv"))}
            stamps += [(folder, name, status.st_size, status.st_mtime_ns) for name, status in statuses.items()]
    return hashlib.sha256(repr(sorted(stamps)).encode()).digest()


class Cache(NamedTuple):
    """An entry starts with its checksum, so a damaged one is a miss. A folder that cannot be written stays empty."""

    folder: Path
    most_bytes: int

    @staticmethod
    def default() -> "Cache":
        megabytes = os.environ.get("EQSEL_CACHE_MB") or str(_MEGABYTES)
        if not megabytes.isdecimal():
            from eqsel.terms import EqselError  # The launcher seldom needs the terms, which are slow to load.

            raise EqselError(f"EQSEL_CACHE_MB is a whole number of megabytes, not {megabytes!r}")
        if not (root := os.environ.get("EQSEL_CACHE")):
            from platformdirs import user_cache_dir

            root = user_cache_dir("eqsel")
        return Cache(Path(root) / "code", int(megabytes) << 20)

    def key(self, *parts: str) -> str:
        digests = (hashlib.sha256(part.encode(errors="surrogateescape")).digest() for part in parts)
        return hashlib.sha256(b"".join([_version(), *digests])).hexdigest()

    def get(self, key: str) -> bytes | None:
        path = self.folder / key[0] / key
        try:
            entry = path.read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            path.touch()  # The entries in use are then the last to go.
        return entry[32:] if hashlib.sha256(entry[32:]).digest() == entry[:32] else None

    def put(self, key: str, content: bytes) -> None:
        shard = self.folder / key[0]
        with suppress(OSError):
            shard.mkdir(parents=True, exist_ok=True)
            descriptor, draft = mkstemp(dir=shard)
            with open(descriptor, "wb") as file:
                file.write(hashlib.sha256(content).digest() + content)
            os.replace(draft, shard / key)
            self._trim(shard)

    def _trim(self, shard: Path) -> None:
        """Another process may remove a file first. That ends this attempt, and the next `put` makes another."""
        statuses = {entry.path: entry.stat() for entry in os.scandir(shard)}
        excess = sum(status.st_size for status in statuses.values()) - self.most_bytes // _SHARDS
        for path in sorted(statuses, key=lambda path: statuses[path].st_mtime_ns):
            if excess <= 0:
                return
            excess -= statuses[path].st_size
            os.unlink(path)
