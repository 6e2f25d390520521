"""The options that say how to select, for each command that calls `optimize`."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from eqsel.catalogue import admitted
from eqsel.extract.code import Objective
from eqsel.pipeline import Effort
from eqsel.program import Program, optimize
from eqsel.rules import RULES, RuleSet
from eqsel.targets import PROCESSORS, PROFILES, Target
from eqsel.terms import EqselError, Function, UnsupportedError

from .own import add_rules, named_target, own_rules


def add_target(parser: ArgumentParser) -> None:
    about = f"{', '.join([*PROFILES, *PROCESSORS])}, a family, an LLVM triple, or a FILE.py that defines TARGET"
    parser.add_argument("-t", "--target", required=True, help=about)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d*)?|\.\d+", text):
        raise ArgumentTypeError(f"{text!r} is not a number of seconds")
    return float(text)


def add_seconds(parser: ArgumentParser) -> None:
    parser.add_argument("--seconds", type=_seconds, default=10, help="for the proof of each function; default: 10")


def add_without(parser: ArgumentParser) -> None:
    about = "leave out a rule, or those that match a pattern"
    parser.add_argument("--without", action="append", default=[], metavar="RULE", help=about)


def add_selection(parser: ArgumentParser, *, loops: bool = True, target: bool = True) -> None:
    if target:
        add_target(parser)
    parser.add_argument("--objective", choices=get_args(Objective), default="throughput")
    parser.add_argument("--effort", choices=get_args(Effort), default="normal")
    add_rules(parser)
    add_without(parser)
    if not loops:
        parser.set_defaults(loop=False, invariant=[])
        return
    parser.add_argument("--loop", action="store_true", help="as a loop's body, where what never changes costs nothing")
    parser.add_argument(
        "--invariant", action="append", default=[], metavar="NAME", help="a parameter that no iteration changes"
    )


@dataclass(frozen=True)
class Optimizer:
    """`optimize` as the options set it."""

    options: Namespace
    target: Target
    rules: RuleSet
    select: Callable[..., Program] = optimize

    def __call__(self, function: Function) -> Program:
        options, invariant = self.options, _invariant(self.options, function)
        settings = {name: getattr(options, name) for name in ("objective", "effort", "loop")}
        return self.select(function, self.target, rules=self.rules, invariant=invariant, **settings)


def optimizer(options: Namespace) -> Optimizer:
    """The user's rules are proved here, before any work starts."""
    if options.invariant and not options.loop:
        raise EqselError("--invariant needs --loop")
    return Optimizer(options, named_target(options.target), chosen_rules(options))


def chosen_rules(options: Namespace) -> RuleSet:
    rules = RULES + own_rules(options)
    rules -= rules.named(*options.without)
    admitted(rules)
    return rules


def _invariant_names(options: Namespace) -> set[str]:
    return {name.removeprefix("%") for name in options.invariant}


def _invariant(options: Namespace, function: Function) -> set[str]:
    return _invariant_names(options) & {parameter.variable.name for parameter in function.parameters}


def check_invariants(options: Namespace, functions: Mapping[str, Function]) -> None:
    """Refuses an `--invariant` that names a parameter of no function. It need not name one of every function."""
    missing = _invariant_names(options)
    if not missing:
        return
    for name in functions:
        with suppress(UnsupportedError):
            missing -= _invariant(options, functions[name])
    if missing:
        raise EqselError(f"--invariant: no function has a parameter named {min(missing)}")
