"""`eqsel cc`. Without options of its own it is started through `launched`, which does not wait for argparse."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from eqsel.integrate.cc.launching import launch

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

_ALLOCATIONS_A_COLLECTION = 10_000_000


def add_options(parser: "ArgumentParser") -> None:
    from argparse import REMAINDER

    about = "add to this file which loops gained and why others did not; - is standard error; default: EQSEL_REPORT"
    parser.add_argument("--report", default=os.environ.get("EQSEL_REPORT"), metavar="FILE", help=about)
    parser.add_argument("command", nargs=REMAINDER, metavar="COMPILER ARGUMENT", help="such as: clang -O2 -c file.c")


def _append(name: str | None, text: str) -> None:
    """One write adds a whole report, so those of a parallel build do not mix."""
    if name == "-":
        print(text, file=sys.stderr)
    elif name:
        with open(name, "ab", buffering=0) as file:
            file.write(os.fsencode(text + "\n"))


def launched(command: Sequence[str], report: str | None) -> int:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Temporary files are then removed.
    # Nearly all that selection leaves behind is cached, so collecting it often is wasted time.
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    return launch(command, partial(_append, report), wants_lines=bool(report))


def run(options: "Namespace") -> int:
    from eqsel.terms.errors import EqselError

    if not options.command:
        raise EqselError("name a compiler and its arguments, as in: eqsel cc clang -O2 -c file.c")
    return launched(options.command, options.report)
