"""Small identities found by a search of the instructions' meanings. `python -m eqsel.discovery` writes the table."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.resources import files

from eqsel.terms.operations import OPERATIONS

from ..language import Rule
from ..prelude import *

TABLE = files(__package__).joinpath("discovered.tsv")


def constants(type_: Type) -> dict[str, int]:
    """A row may name these."""
    extremes = {"least": type_.min_signed, "most": type_.max_signed}
    return {"zero": 0, "one": 1, "ones": -1, "last": type_.bits - 1, **extremes}


def _equation(left: str, right: str, x: Int, y: Int) -> Equation:
    named = (f"{name} = const({value}, T)" for name, value in constants(x.type).items())
    return equal(*from_text("; ".join([f"T = {x.type}", f"x: {x.type}", f"y: {y.type}", *named, left, right])))


@dataclass(frozen=True, eq=False, repr=False)
class Discovered(Rule):
    """A row's text shows where it can apply, so the many that never do are never parsed."""

    outermost: tuple[str, ...] = ()  # These name the left side's first two operations.

    @cached_property
    def ops(self) -> tuple[Op, ...]:  # type: ignore[override]
        return (OPERATIONS[self.outermost[0]],)

    def rewrite(self, term: Term, view: View) -> Iterable[Term]:
        if len(self.outermost) > 1 and all(arg.op.name != self.outermost[1] for arg in term.args):
            return ()
        return super().rewrite(term, view)


def rule_of(left: str, right: str) -> Rule:
    name = "_".join(["found", *re.findall(r"[a-z]+", f"{left} is {right}")])
    outermost = tuple(re.findall(r"(\w+)\(", left)[:2])
    return Discovered(name, partial(_equation, left, right), WORDS, once=True, outermost=outermost)


RULES = RuleSet.of([rule_of(*row.split("\t")) for row in TABLE.read_text().splitlines()])
