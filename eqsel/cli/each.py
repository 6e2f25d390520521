"""Does a command's work for each function of its input, and reports those that are refused."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import TypeVar

from eqsel.terms import Function, UnsupportedError

from .console import complain, progress
from .files import input_name
from .workers import add_jobs, outcomes

Answer = TypeVar("Answer")


def add_each(parser: ArgumentParser) -> None:
    parser.add_argument("--keep-going", action="store_true", help="report each refused function and write the rest")
    add_jobs(parser)


def _attempt(
    work: Callable[[Function], Answer], functions: Mapping[str, Function], name: str
) -> Answer | UnsupportedError:
    try:
        return work(functions[name])
    except UnsupportedError as error:
        return UnsupportedError(str(error) if str(error).startswith("@") else f"@{name}: {error}")


def answers(
    options: Namespace, functions: Mapping[str, Function], work: Callable[[Function], Answer]
) -> dict[str, Answer] | None:
    """Does the work for each function, in order. A refusal gives None, unless the options say to keep going."""
    answered = {}
    with closing(outcomes(partial(_attempt, work, functions), list(functions), options.jobs)) as results:
        for name, result in zip(functions, progress(results, len(functions), "selecting"), strict=True):
            if not isinstance(result, UnsupportedError):
                answered[name] = result
                continue
            complain(f"{input_name(options)}: {result}")
            if not options.keep_going:
                return None
    return answered
