"""Writes a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(name: str | Path) -> Iterator[Path]:
    """Gives a draft to write, which replaces the file if no error is raised. A link to the file stays a link."""
    output = Path(os.path.realpath(name))
    draft = output.with_name(f".eqsel-{os.getpid()}.tmp")
    try:
        yield draft
        draft.replace(output)
    finally:
        draft.unlink(missing_ok=True)
