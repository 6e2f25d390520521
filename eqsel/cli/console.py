"""How a command speaks: text, JSON, complaints, progress and its exit status. Only a terminal gets colour."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from math import isfinite
from typing import Any, TextIO, TypeVar

from eqsel.terms.errors import EqselError

T = TypeVar("T")

DONE, REFUSED, USAGE, INTERRUPTED, BROKEN_PIPE = 0, 1, 2, 130, 141
_STYLES = {
    r"(?m)^\w[^:\n]*:": "bold",
    r"\b(proved|sampled)\b": "green",
    r"^eqsel:|\b(refuted|unknown)\b": "red",
}


def _print(text: str, stream: TextIO) -> None:
    if not stream.isatty():
        print(text, file=stream, flush=True)
        return
    from rich.console import Console
    from rich.text import Text

    styled = Text(text)
    for pattern, style in _STYLES.items():
        styled.highlight_regex(pattern, style)
    Console(file=stream, soft_wrap=True).print(styled)


def standard_output() -> TextIO:
    if sys.stdout is None:
        raise OSError("standard output is closed")
    return sys.stdout


def show(text: object) -> None:
    _print(str(text), standard_output())


def complain(message: object) -> None:
    with suppress(OSError):  # With nowhere to complain, the exit status must do.
        _print(f"eqsel: {message}", sys.stderr)


def exit_status(error: BaseException) -> int:
    """Tells the user what ended a command. An error that is a fault in eqsel is raised again."""
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    if isinstance(error, BrokenPipeError):  # This comes under `| head`. Python would complain again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    if not isinstance(error, EqselError | OSError):
        raise error
    complain(error)
    return USAGE


def progress(items: Iterable[T], count: int, what: str) -> Iterable[T]:
    if count < 2 or not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    # With no thread to refresh it, workers can be forked safely.
    return track(items, what, count, console=Console(stderr=True), transient=True, auto_refresh=False)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="write JSON instead of text")


def _plain(value: Any) -> object:
    """Converts a value to the types that JSON has."""
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, int | str | None) or (isinstance(value, float) and isfinite(value)):
        return value
    return str(value)


def as_json(value: object) -> str:
    """Records become objects, and what JSON has no word for becomes its text."""
    import json

    return json.dumps(_plain(value), indent=2) + "\n"


def show_json(value: object) -> None:
    standard_output().write(as_json(value))
