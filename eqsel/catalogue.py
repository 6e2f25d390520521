"""Every rule that eqsel ships, wherever it is defined."""

from functools import cache

from eqsel.rules.language import RuleSet
from eqsel.rules.library import RULES
from eqsel.rules.proof import Verdict, prove
from eqsel.targets import PROFILES, find_target


@cache
def every_rule() -> RuleSet:
    return RuleSet.of(
        RULES, *(rules for target in map(find_target, PROFILES) for rules in (target.rules, target.lowerings))
    )


def prove_by_name(name: str) -> Verdict:
    """For worker processes, to which a name is all that can be sent."""
    return prove(next(each for each in every_rule() if each.name == name))
