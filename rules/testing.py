"""The property test that every rule has, made from the rule itself."""

from collections.abc import Callable, Sequence
from inspect import ismodule
from random import Random
from types import ModuleType

from hypothesis import given
from hypothesis import strategies as st

from eqsel.terms import Term

from .equation import Equation, RuleError
from .language import Computed, Rule
from .proof import prove
from .ruleset import AnyRule, RuleSet
from .trials import try_equation
from .uses import LANE_COUNTS, PERSISTENCE, repeatably, samples_of, uses_of, with_lanes

_EXAMPLES = 100


def _check_computed(rule: Computed, examples: int) -> int:
    met = 0

    @repeatably(examples)
    @given(samples_of(rule), st.sampled_from(LANE_COUNTS), st.integers())
    def agrees(sample: Term, lanes: int, seed: int) -> None:
        nonlocal met
        for term in dict.fromkeys([sample, with_lanes(sample, lanes)]):
            for use in uses_of(rule, term):
                met += try_equation(rule.name, Equation(*use), 1, Random(seed))

    agrees()
    return met


def check_equations(name: str, equations: Sequence[Equation], examples: int = _EXAMPLES) -> int:
    """Raises RuleError if an equation fails, and otherwise counts the inputs that met its condition."""
    met = 0

    @repeatably(examples)
    @given(st.sampled_from(equations), st.integers())
    def agrees(equation: Equation, seed: int) -> None:
        nonlocal met
        met += try_equation(name, equation, 12 if equation.is_lanewise else 2, Random(seed))

    agrees()
    return met


def check(rule: AnyRule | RuleSet, *, examples: int = _EXAMPLES) -> None:
    """Raises RuleError, with a counterexample, if the sides differ or if no example made the rule apply."""
    if isinstance(rule, RuleSet):
        for member in rule:
            check(member, examples=examples)
        return
    for count in (examples, PERSISTENCE * examples):
        if isinstance(rule, Computed) and _check_computed(rule, count):
            return
        if isinstance(rule, Rule) and check_equations(rule.name, rule.equations, count):
            return
    raise RuleError(f"{rule.name}: it applied to none of {count} examples")


def _defined_in(module: ModuleType) -> list[AnyRule]:
    """Returns a module's own rules, without those that it imports."""

    def home(rule: AnyRule) -> str:
        function = getattr(rule, "function", None)
        return str(getattr(function, "func", function).__module__)

    return [rule for rule in RuleSet.of(module) if home(rule) == module.__name__]


def rule_tests(*sources: object) -> Callable[..., None]:
    """Returns a pytest test, with a property case and a proof for each rule of some modules or sets."""
    import pytest

    def proof(rule: AnyRule) -> None:
        if (verdict := prove(rule)).status not in ("proved", "sampled"):
            raise RuleError(f"the rule {rule.name} is {verdict}")

    rules = RuleSet.of(*[_defined_in(source) if ismodule(source) else source for source in sources])
    if not rules:
        raise RuleError(f"there are no rules to test in {sources}")

    @pytest.mark.parametrize("method", [check, proof], ids=["hypothesis", "smt"])
    @pytest.mark.parametrize("rule", rules.rules.tolist(), ids=[rule.name for rule in rules])
    def test(rule: AnyRule, method: Callable[[AnyRule], None]) -> None:
        method(rule)

    return test
