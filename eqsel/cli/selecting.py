"""The options that say how to select, for each command that calls `optimize`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import get_args

from eqsel.extract.selection import Objective
from eqsel.pipeline import Effort
from eqsel.program import Program, optimize
from eqsel.targets import PROFILES, find_target
from eqsel.terms import Function


def add_target(parser: ArgumentParser) -> None:
    parser.add_argument("-t", "--target", required=True, help=", ".join(PROFILES))


def add_selection(parser: ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument("--objective", choices=get_args(Objective), default="throughput")
    parser.add_argument("--effort", choices=get_args(Effort), default="normal")


def optimizer(options: Namespace) -> Callable[[Function], Program]:
    """`optimize` as the options set it."""
    return partial(optimize, target=find_target(options.target), objective=options.objective, effort=options.effort)
