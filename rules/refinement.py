"""Rules that hold in one direction only.

`x * 1.0` may give any NaN, so `x` may stand for it, but not the other way round. A class of an e-graph holds only equal
values, so such a rule is applied to the input before saturation, wherever it matches.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from eqsel.terms.term import Op, Term, fold

from .language import Rule
from .legalise.prepare import Change
from .matching import PlainView, View
from .ruleset import AnyRule, RuleSet

_MOST_ROUNDS = 8
"""Two such rules could undo one another for ever."""


@dataclass(frozen=True, eq=False, repr=False)
class Refinement(AnyRule):
    """A rule that holds in one direction only. Its `ops` are empty, so saturation never tries it."""

    name: str
    rule: Rule
    ops: tuple[Op, ...] = ()
    once: bool = False
    is_refinement = True

    def rewrite(self, term: Term, view: View) -> Iterable[Term]:
        return self.rule.rewrite(term, view)


def _applied(rule: AnyRule, roots: Sequence[Term]) -> tuple[Term, ...]:
    view = PlainView()

    def step(term: Term, args: list[Term]) -> Term:
        term = term.with_args(args)
        return next(iter(rule.rewrite(term, view)), term)

    return fold(roots, step)


def refining(roots: Sequence[Term], rules: RuleSet) -> tuple[Change, ...]:
    """Applies each refinement of a set in turn, and returns the changes that they made."""
    current, changes = tuple(roots), list[Change]()
    for rule in rules.refinements * _MOST_ROUNDS:
        if (after := _applied(rule, current)) != current:
            changes.append(Change(rule.name, current, after))
            current = after
    return tuple(changes)
