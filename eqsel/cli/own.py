"""The options that bring in a user's own rules and targets."""

import runpy
import traceback
from argparse import ArgumentParser, Namespace
from functools import cache
from pathlib import Path
from types import ModuleType

from eqsel.catalogue import installed_rules
from eqsel.rules import RULES, RuleError, RuleSet
from eqsel.targets import Target, find_target
from eqsel.terms import EqselError


@cache
def run_file(name: str) -> ModuleType:
    """Returns what a Python file defines. It is run, not imported, so its rules are pickled whole."""
    module, path = ModuleType(name), Path(name)
    if not path.is_file():
        raise EqselError(f"there is no file {name}")
    try:
        vars(module).update(runpy.run_path(name, run_name=f"<{path.stem}>"))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == name]
        place = f"{name}:{lines[-1]}" if lines else name
        raise EqselError(f"{place}: {type(error).__name__}: {error}") from None
    return module


def named_target(name: str) -> Target:
    if not name.endswith(".py"):
        return find_target(name)
    if not isinstance(target := getattr(run_file(name), "TARGET", None), Target):
        raise EqselError(f"{name} does not set TARGET to a target")
    return target


def add_rules(parser: ArgumentParser) -> None:
    parser.add_argument("--rules", action="append", default=[], metavar="FILE.py", help="add the rules of a file")


def own_rules(options: Namespace) -> RuleSet:
    """Returns the rules of installed packages, and of the files that `--rules` names."""
    rules = installed_rules()
    for name in options.rules:
        if not (defined := RuleSet.of(run_file(name)) - RULES):
            raise RuleError(f"{name} defines no rule: mark each with @rule")
        rules += defined
    return rules
