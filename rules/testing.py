"""The Hypothesis test that every rule has, made from the rule itself."""

from collections.abc import Callable, Iterable, Sequence
from random import Random

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from pyrsistent import pmap

from eqsel.terms import EvaluationError, Term, const, i1, mem, strategies
from eqsel.terms.evaluator import Bits, evaluate_bits
from eqsel.terms.numbers import compile_lane
from eqsel.terms.term import variables

from .language import AnyRule, Computed, Equation, Rule, RuleError, RuleSet
from .matching import PlainView
from .proof import prove
from .samples import MAPPED, Draws

_TRIES = 400  # at meeting a condition
_PERSISTENCE = 10  # times the examples, for a rule that applied to none of the first


def _settings(examples: int) -> settings:
    return settings(
        max_examples=examples, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
    )


@st.composite
def _samples(draw: st.DrawFn, rule: Computed) -> Term:
    return rule.samples(Draws(draw))


def _results(rule: Computed, term: Term) -> Iterable[Term]:
    return rule.rewrite(term, PlainView()) if term.op in rule.ops or not rule.ops else ()


def _compare(name: str, left: Term, right: Term, inputs: dict[Term, Bits], vscale: int = 1) -> None:
    try:
        (wanted,) = evaluate_bits([left], inputs, vscale)
    except EvaluationError:
        return
    shown = {each.name: bits for each, bits in inputs.items() if each.type is not mem}
    try:
        (got,) = evaluate_bits([right], inputs, vscale)
    except EvaluationError as error:
        raise RuleError(f"{name}: {right} fails where {left} does not, on {shown}: {error}") from None
    if got != wanted or left.type is not right.type:
        raise RuleError(f"{name}: {left} is {wanted}, but {right} is {got}, on {shown}")


def _meeting_the_condition(equation: Equation, lanes: list[int], random: Random) -> Sequence[int] | None:
    """Conditions are seldom met by chance, so lanes are drawn again one at a time, often close to one another."""
    is_met = compile_lane(const(1, i1) if equation.when is None else equation.when, equation.inputs)
    for _ in range(_TRIES):
        if is_met(*lanes):
            return lanes
        place = equation.inputs.index(random.choice(equation.tested))
        type_, other = equation.inputs[place].type, random.choice(lanes)
        small = random.getrandbits(random.randint(0, type_.bits))
        choices = (small, ~small, other + random.randint(-1, 1), type_.bits - other, 1 << (other - 1) % type_.bits)
        a_range_above = other + (1 << random.choice((8, 16, 32))) - 1
        lanes[place] = random.choice((*choices, a_range_above, random.randint(0, type_.bits))) & type_.max_unsigned
    return None


def _check_equations(rule: Rule, examples: int) -> int:
    tried = 0

    @_settings(examples)
    @given(st.data())
    def agrees(data: st.DataObject) -> None:
        nonlocal tried
        equation = data.draw(st.sampled_from(rule.equations))
        drawn = [data.draw(strategies.lane_bits(each.type)) for each in equation.inputs]
        if (lanes := _meeting_the_condition(equation, drawn, Random(data.draw(st.integers())))) is not None:
            tried += 1
            _compare(
                rule.name,
                equation.left,
                equation.right,
                {each: (bits,) for each, bits in zip(equation.inputs, lanes, strict=True)},
            )

    agrees()
    return tried


def _check_computed(rule: Computed, examples: int) -> int:
    tried = 0

    @_settings(examples)
    @given(_samples(rule), st.data())
    def agrees(term: Term, data: st.DataObject) -> None:
        nonlocal tried
        vscale, random = data.draw(st.sampled_from((1, 2))), Random(data.draw(st.integers()))
        inputs: dict[Term, Bits] = {
            each: pmap({at: random.getrandbits(8) for at in MAPPED})
            if each.type is mem
            else data.draw(strategies.bits(each.type, vscale))
            for each in variables([term])
        }
        for result in _results(rule, term):
            tried += 1
            _compare(rule.name, term, result, inputs, vscale)

    agrees()
    return tried


def check(rule: AnyRule, *, examples: int = 100) -> None:
    """Raises RuleError, with a small counterexample, if the sides differ; also if no example made the rule apply."""
    for count in (examples, _PERSISTENCE * examples):
        if _check_computed(rule, count) if isinstance(rule, Computed) else _check_equations(rule, count):
            return
    raise RuleError(f"{rule.name}: it applied to none of {count} examples")


def rule_tests(*sources: object) -> Callable[..., None]:
    """A pytest test with a Hypothesis case and an SMT case for each rule in these modules or collections."""
    import pytest

    def proof(rule: AnyRule) -> None:
        if (verdict := prove(rule)).status not in ("proved", "sampled"):
            raise RuleError(f"the rule {rule.name} is {verdict}")

    if not (rules := RuleSet.of(*sources)):
        raise RuleError(f"there are no rules to test in {sources}")

    @pytest.mark.parametrize("method", [check, proof], ids=["hypothesis", "smt"])
    @pytest.mark.parametrize("rule", rules.rules.tolist(), ids=[each.name for each in rules])
    def test(rule: AnyRule, method: Callable[[AnyRule], None]) -> None:
        method(rule)

    return test


def uses(rule: Computed, count: int) -> list[tuple[Term, Term]]:
    """Some of a computed rule's samples, each with what the rule makes of it."""
    found: dict[tuple[Term, Term], None] = {}

    def collect(term: Term) -> None:
        found.update(dict.fromkeys((term, result) for result in _results(rule, term)))

    for examples in (8 * count, 8 * _PERSISTENCE * count):
        if not found:
            settings(_settings(examples), phases=[Phase.generate])(given(_samples(rule))(collect))()
    return list(found)[:: len(found) // count + 1]
