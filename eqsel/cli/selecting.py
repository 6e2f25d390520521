"""The options that say how to select, for each command that calls `optimize`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import get_args

from eqsel.extract.selection import Objective
from eqsel.pipeline import Effort
from eqsel.program import Program, optimize
from eqsel.targets import PROFILES, find_target
from eqsel.terms import EqselError, Function, UnsupportedError


def add_target(parser: ArgumentParser) -> None:
    parser.add_argument("-t", "--target", required=True, help=", ".join(PROFILES))


def add_selection(parser: ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument("--objective", choices=get_args(Objective), default="throughput")
    parser.add_argument("--effort", choices=get_args(Effort), default="normal")
    parser.add_argument("--loop", action="store_true", help="as a loop's body, where what never changes costs nothing")
    parser.add_argument(
        "--invariant", action="append", default=[], metavar="NAME", help="a parameter that no iteration changes"
    )


def optimizer(options: Namespace) -> Callable[[Function], Program]:
    """`optimize` as the options set it."""
    if options.invariant and not options.loop:
        raise EqselError("--invariant needs --loop")
    chosen = partial(optimize, target=find_target(options.target), objective=options.objective, effort=options.effort)
    return lambda function: chosen(function, loop=options.loop, invariant=_invariant(options, function))


def _invariant(options: Namespace, function: Function) -> set[str]:
    return {each.variable.name for each in function.parameters} & {name.removeprefix("%") for name in options.invariant}


def check_invariants(options: Namespace, functions: Mapping[str, Function]) -> None:
    """Each name need belong to only some of a file's functions, but one that belongs to none is a slip."""
    missing = {name.removeprefix("%") for name in options.invariant}
    for name in functions if missing else ():
        with suppress(UnsupportedError):
            missing -= _invariant(options, functions[name])
    if missing:
        raise EqselError(f"--invariant: no function has a parameter named {min(missing)}")
