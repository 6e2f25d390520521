"""Proves a rule at every element type that it may fire at.

A lane-wise rule is proved on one lane, which covers every vector. A rule about whole vectors is proved for some
numbers of lanes, and its verdict says which.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from eqsel.terms import primitives as p
from eqsel.terms.access import LOAD, MASKED_LOAD, MASKED_STORE
from eqsel.terms.errors import EvaluationError
from eqsel.terms.evaluator import evaluate_bits
from eqsel.terms.meaning import scalarise
from eqsel.terms.term import Term, fold, from_bits, substitute, walk
from eqsel.terms.types import mem
from eqsel.terms.vector import reduce

from ..conditions import half
from ..equation import Equation
from ..language import Computed, Rule
from ..ruleset import AnyRule, RuleSet
from .decide import Verdict, shown
from .equivalence import open_part, prove_equivalent, whole_reads
from .nans import up_to_nans
from .shrinking import smallest

VSCALES = (1, 2, 3)
"""A rule about scalable vectors is proved at these."""
_SAMPLED_USES = 12


def _sides_on(equation: Equation, verdict: Verdict) -> str:
    inputs = {variable: (verdict.bits.get(variable, 0),) for variable in equation.inputs}
    try:
        sides = evaluate_bits((equation.left, equation.right), inputs)
    except EvaluationError:
        return "it traps where the source does not"
    left, right = (shown(side[0], equation.left.type) for side in sides)
    if left == right:
        return "the sides are NaNs whose bits may differ"
    return f"the left side is {left} and the right is {right}"


def failure(equation: Equation, verdict: Verdict) -> Verdict:
    """Returns the verdict with the equation that it is about, and with a small counterexample where one can be had."""
    types = ", ".join(f"{variable.name}: {variable.type}" for variable in equation.inputs)
    if verdict.status == "refuted" and equation.is_lanewise:
        verdict = smallest(equation, verdict)
        if verdict.reason.endswith("differs"):
            verdict = replace(verdict, reason=_sides_on(equation, verdict))
    return replace(verdict, reason=f"{equation} for {types}: {verdict.reason}")


def _narrowed(equation: Equation) -> dict[Term, Term]:
    """Maps each variable that the condition confines to its low half to the extension of that half.

    Solvers do not find this step by themselves.
    """
    narrowed: dict[Term, Term] = {}
    for variable in equation.tested:
        if variable.type.is_int and variable.type.bits >= 16:
            for extension in (p.zext, p.sext):
                extended = extension(p.trunc(variable, half(variable.type)), variable.type)
                if prove_equivalent([variable], [extended], given=equation.when, seconds=1):
                    narrowed[variable] = extended
                    break
    return narrowed


def _lanes_and_loads(root: Term, vscale: int) -> list[Term]:
    """Returns a term's lanes and then all its loads, less each access to a lane that is plainly off."""

    def without_off_stores(term: Term, args: list[Term]) -> Term:
        return args[0] if term.op is MASKED_STORE and args[3].value == 0 else term.with_args(args)

    result, *reads = scalarise([root, *whole_reads([root])], vscale)
    loads = [term for term in walk(lane for read in reads for lane in read) if term.op in (LOAD, MASKED_LOAD)]
    return [*fold(result, without_off_stores), *(load for load in loads if load.op is LOAD or load.args[2].value != 0)]


def _differences(equation: Equation, vscale: int) -> list[tuple[Term, Term]] | None:
    """If the sides make the same accesses in the same order, these are the operands in which they differ."""
    left, right = (_lanes_and_loads(side, vscale) for side in (equation.left, equation.right))
    if len(left) != len(right):
        return None
    pairs = list(zip(left, right, strict=True))
    different: dict[tuple[Term, Term], None] = {}
    for a, b in pairs:
        if a is b:
            continue
        if not any(term.type is mem for term in walk([a, b])):
            different[a, b] = None
        elif (a.op, a.type, a.attrs) == (b.op, b.type, b.attrs) and a.args:
            pairs += zip(a.args, b.args, strict=True)
        else:
            return None
    return list(different)


@lru_cache(maxsize=4096)
def _are_equal(pairs: tuple[tuple[Term, Term], ...], premises: tuple[Term, ...], seconds: float) -> bool:
    """Proves that the terms of each pair are equal. A rule about addresses asks the same for every type of value."""
    return bool(prove_equivalent([a for a, _ in pairs], [b for _, b in pairs], assumptions=premises, seconds=seconds))


def _prove_structural(equation: Equation, vscale: int, seconds: float) -> Verdict:
    if any(term.type is mem for term in equation.terms) and (pairs := _differences(equation, vscale)) is not None:
        premises = tuple(lane for lanes in scalarise(equation.premises, vscale) for lane in lanes)
        if _are_equal(tuple(pairs), premises, seconds):
            return Verdict("proved", "lane by lane")
    sides = [equation.left], [equation.right]
    return prove_equivalent(*sides, assumptions=equation.premises, vscale=vscale, seconds=seconds)


def prove_equation(equation: Equation, seconds: float, vscales: Sequence[int] = VSCALES) -> Verdict:
    if (part := open_part([equation.left, equation.right])) is not None:
        reason = f"{part.op} has several right values on some inputs, and is given one of them before any rule runs"
        return Verdict("unknown", reason)
    sides: Sequence[Term] = equation.left, equation.right
    if equation.is_lanewise:
        if any(term.op is p.mul or term.op in p.DIVISIONS for term in walk(sides)):
            sides = substitute(sides, _narrowed(equation))
        return prove_equivalent(sides[:1], sides[1:], given=equation.when, seconds=seconds)
    if not equation.is_scalable:
        return _prove_structural(equation, 1, seconds)
    for vscale in vscales:
        if not (verdict := _prove_structural(equation, vscale, seconds)):
            return replace(verdict, reason=f"at vscale {vscale}, {verdict.reason}")
    return verdict


def _may_hold(equation: Equation, seconds: float) -> bool:
    """Tells whether some input meets the condition, as it may unless the condition is proved false."""
    if equation.when is None:
        return True
    condition = reduce(equation.when, by=p.and_) if equation.when.type.lanes else equation.when
    return not prove_equivalent([condition], [from_bits(0, condition.type)], seconds=seconds)


def _prove_uses(rule: Computed, seconds: float) -> Verdict:
    """A function cannot be proved for every input, so some of its uses are, and the verdict says only that."""
    from ..uses import uses  # Hypothesis is slow to load.

    def prove_use(use: tuple[Term, Term], seconds: float) -> Verdict:
        return prove_equation(Equation(*use), seconds, VSCALES[:2])

    verdicts = [(use, prove_use(use, 2)) for use in uses(rule, _SAMPLED_USES)]
    if all(verdict.status == "unknown" for _, verdict in verdicts):
        verdicts[:1] = [(use, prove_use(use, seconds)) for use, _ in verdicts[:1]]
    for (before, after), verdict in verdicts:
        if verdict.status == "refuted":
            return replace(verdict, reason=f"{before} = {after}: {verdict.reason}")
    if proved := sum(bool(verdict) for _, verdict in verdicts):
        return Verdict(
            "sampled", f"it is computed; {proved} of {len(verdicts)} sample uses were proved, and none refuted"
        )
    return Verdict("unknown", f"none of {len(verdicts)} sample uses was proved")


def _listed(numbers: Iterable[int]) -> str:
    *first, last = map(str, sorted(set(numbers)))
    return f"{', '.join(first)} and {last}" if first else last


def lanes_proved(rule: Rule) -> Iterator[str]:
    """Yields, in words, the vectors that a rule's proof covers. A lane-wise rule covers all, and yields nothing."""
    bases = [base for base in rule.bases if base.lanes and any(rule.equations_at(base))]
    if fixed := [base.lanes for base in bases if not base.scalable]:
        yield f"{_listed(fixed)} lanes"
    if scalable := [base.lanes for base in bases if base.scalable]:
        yield f"{_listed(scalable)} lanes times a vscale of {_listed(VSCALES)}"


def _prove_rule(rule: Rule, seconds: float) -> Verdict:
    equations, is_one_way = rule.equations, False
    for equation in equations:
        verdict = prove_equation(up_to_nans(equation) if is_one_way else equation, seconds)
        if verdict.status == "refuted" and equation.left.type.is_float and not is_one_way:
            is_one_way = bool(prove_equation(up_to_nans(equation), seconds))
            verdict = Verdict("proved", "") if is_one_way else verdict
        if not verdict:
            return failure(equation, verdict)
    if not any(_may_hold(equation, seconds) for equation in reversed(equations)):
        return Verdict("unknown", f"the condition of {rule.example} can never hold, so the rule would never fire")
    choices = "1 choice" if len(equations) == 1 else f"{len(equations)} choices"
    reason = ", for ".join([f"at {choices} of types", *lanes_proved(rule)])
    if is_one_way:
        reason += ", from left to right only, as the sides may give different NaNs"
    return Verdict("proved", reason, is_one_way=is_one_way)


def prove(rule: AnyRule | RuleSet, *, seconds: float = 120) -> Verdict:
    """Proves a rule, or each rule of a set. The narrowest types go first, so a counterexample is at a small one.

    Each choice of types gets the counted work that an idle processor does in so many `seconds`.
    """
    if isinstance(rule, Computed):
        return _prove_uses(rule, seconds)
    if isinstance(rule, Rule):
        return _prove_rule(rule, seconds)
    verdicts = {member.name: prove(member, seconds=seconds) for member in RuleSet.of(rule)}
    if not verdicts:
        return Verdict("unknown", "there is no rule to prove")
    name = min(verdicts, key=lambda name: ("refuted", "unknown", "sampled", "proved").index(verdicts[name].status))
    subject = f"{len(verdicts)} rules, such as {name}" if verdicts[name] else name
    return replace(verdicts[name], reason=f"{subject}: {verdicts[name].reason}")
