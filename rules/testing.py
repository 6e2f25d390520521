"""The property test that every rule has, made from the rule itself."""

from collections.abc import Callable, Iterator
from inspect import ismodule
from random import Random
from types import ModuleType

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from eqsel.terms import Term
from eqsel.terms.access import LOOKUP
from eqsel.terms.term import CONST, fold, node, walk
from eqsel.terms.vector import BITCAST, SHUFFLE, SPLICE

from .equation import Equation, RuleError
from .language import Computed, Rule
from .matching import PlainView
from .proof import prove
from .ruleset import AnyRule, RuleSet
from .samples import Draws
from .trials import try_equation

_PERSISTENCE = 10
"""A rule that applied to none of the first examples gets this many times more."""
_LANE_COUNTS = (1, 3, 4, 5)
_BY_LENGTH = (SHUFFLE, BITCAST, LOOKUP, SPLICE)
"""These have attributes or types that suit only one length."""


def _settings(examples: int) -> settings:
    return settings(
        max_examples=examples,
        phases=[Phase.generate, Phase.shrink],
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def _samples(draw: st.DrawFn, rule: Computed) -> Term:
    return rule.samples(Draws(draw))


def _with_lanes(sample: Term, lanes: int) -> Term:
    """The sample at another length, if all its vectors have one length and nothing in it names a lane."""
    terms = walk([sample])
    names_lanes = any(term.op in _BY_LENGTH or (term.op is CONST and term.value is None) for term in terms)
    if names_lanes or len({term.type.lanes for term in terms} - {0}) != 1:
        return sample

    def step(term: Term, args: list[Term]) -> Term:
        type_ = term.type.with_lanes(lanes, term.type.scalable) if term.type.lanes else term.type
        return node(term.op, type_, tuple(args), term.attrs)

    return fold([sample], step)[0]


def _uses_of(rule: Computed, sample: Term) -> Iterator[tuple[Term, Term]]:
    if sample.op in rule.ops:
        yield from ((sample, result) for result in rule.rewrite(sample, PlainView()))


def _check_computed(rule: Computed, examples: int) -> int:
    met = 0

    @_settings(examples)
    @given(_samples(rule), st.sampled_from(_LANE_COUNTS), st.integers())
    def agrees(sample: Term, lanes: int, seed: int) -> None:
        nonlocal met
        for term in dict.fromkeys([sample, _with_lanes(sample, lanes)]):
            for use in _uses_of(rule, term):
                met += try_equation(rule.name, Equation(*use), 1, Random(seed))

    agrees()
    return met


def _check_equations(rule: Rule, examples: int) -> int:
    met = 0

    @_settings(examples)
    @given(st.sampled_from(rule.equations), st.integers())
    def agrees(equation: Equation, seed: int) -> None:
        nonlocal met
        met += try_equation(rule.name, equation, 12 if equation.is_lanewise else 2, Random(seed))

    agrees()
    return met


def check(rule: AnyRule | RuleSet, *, examples: int = 100) -> None:
    """Raises RuleError, with a counterexample, if the sides differ or if no example made the rule apply."""
    if isinstance(rule, RuleSet):
        for member in rule:
            check(member, examples=examples)
        return
    for count in (examples, _PERSISTENCE * examples):
        if isinstance(rule, Computed) and _check_computed(rule, count):
            return
        if isinstance(rule, Rule) and _check_equations(rule, count):
            return
    raise RuleError(f"{rule.name}: it applied to none of {count} examples")


def _defined_in(module: ModuleType) -> list[AnyRule]:
    """A module's own rules, without those that it imports."""

    def home(rule: AnyRule) -> str:
        function = getattr(rule, "function", None)
        return str(getattr(function, "func", function).__module__)

    return [rule for rule in RuleSet.of(module) if home(rule) == module.__name__]


def rule_tests(*sources: object) -> Callable[..., None]:
    """A pytest test with a property case and a proof for each rule that these modules define or these sets hold."""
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


def uses(rule: Computed, count: int) -> list[tuple[Term, Term]]:
    """Some of a computed rule's samples, each with what the rule makes of it."""
    found: dict[tuple[Term, Term], None] = {}

    def collect(sample: Term, lanes: int) -> None:
        for term in (sample, _with_lanes(sample, lanes)):
            found.update(dict.fromkeys(_uses_of(rule, term)))

    for examples in (8 * count, 8 * _PERSISTENCE * count):
        if not found:
            generating = settings(_settings(examples), phases=[Phase.generate])
            generating(given(_samples(rule), st.sampled_from(_LANE_COUNTS))(collect))()
    return list(found)[:: len(found) // count + 1]
