"""The `eqsel` command. A build starts it for every file, so it imports nothing until it knows what is needed."""

import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper


def _prepare_streams() -> None:
    """A closed stream's number must not go to a file that is opened later, and any text must be printable."""
    for descriptor in range(3):
        try:
            os.fstat(descriptor)
        except OSError:
            os.open(os.devnull, os.O_RDONLY)
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _run(arguments: Sequence[str]) -> int:
    if len(arguments) > 1 and arguments[0] == "cc" and not arguments[1].startswith("-"):
        from .cc import launched

        return launched(arguments[1:], os.environ.get("EQSEL_REPORT"))
    from .parser import parsed

    options = parsed(arguments)
    status: int = options.run(options)
    return status


def _leave(status: int) -> None:
    """Ends the process at once. Python would first free every term that is cached, one by one."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Without `arguments` it is the whole process, which the launcher then ends itself."""
    _prepare_streams()
    try:
        status = _run(sys.argv[1:] if arguments is None else arguments)
        if arguments is None and sys.argv[1] == "cc":
            _leave(status)
        return status
    except (Exception, KeyboardInterrupt) as error:
        from .console import exit_status

        return exit_status(error)
