"""Every rule that eqsel ships, wherever it is defined, and the proofs of rules."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from functools import cache, lru_cache

from eqsel.rules.language import AnyRule, RuleError, RuleSet
from eqsel.rules.library import RULES
from eqsel.rules.proof import Verdict, prove
from eqsel.targets import PROFILES, find_target


@cache
def every_rule() -> RuleSet:
    targets = [find_target(name) for name in PROFILES]
    return RuleSet.of(RULES, *(each.rules for each in targets), *(each.lowerings for each in targets))


def _prove_by_name(name: str) -> Verdict:
    """A name is all that can be sent to another process."""
    return prove(next(each for each in every_rule() if each.name == name))


def proofs(patterns: Sequence[str]) -> Iterator[tuple[str, Verdict]]:
    """Of the shipped rules whose names match a pattern, or of all, on every core."""
    from concurrent.futures import ProcessPoolExecutor

    names = [each.name for each in every_rule() if not patterns or any(fnmatch(each.name, name) for name in patterns)]
    if not names:
        raise RuleError(f"no rule is named {' or '.join(patterns)}")
    if len(names) == 1:
        yield names[0], _prove_by_name(names[0])
        return
    with ProcessPoolExecutor() as pool:
        yield from zip(names, pool.map(_prove_by_name, names), strict=True)


@lru_cache(maxsize=1024)
def _verdict(rule: AnyRule) -> Verdict:
    return prove(rule)


@lru_cache(maxsize=64)
def admitted(rules: RuleSet) -> RuleSet:
    """A user's own rule is proved before it may fire. The shipped ones are proved before they are released."""
    for rule in rules - RULES:
        if (verdict := _verdict(rule)).status not in ("proved", "sampled"):
            raise RuleError(f"the rule {rule.name} is {verdict}")
    return rules
