"""Proves a rule on one lane, at every element type that it may fire at. That covers every lane count."""

from collections.abc import Sequence
from dataclasses import replace

from eqsel.terms.access import LOAD, MASKED_LOAD, MASKED_STORE
from eqsel.terms.errors import EvaluationError
from eqsel.terms.evaluator import evaluate
from eqsel.terms.meaning import scalarise
from eqsel.terms.op import Lanes
from eqsel.terms.primitives import DIVISIONS, mul, sext, trunc, zext
from eqsel.terms.term import Term, fold, substitute, walk
from eqsel.terms.types import mem

from ..conditions import half
from ..language import AnyRule, Computed, Equation, Listed
from .decide import Verdict
from .equivalence import prove_equivalent
from .shrinking import smallest

_SAMPLED_USES = 12


def _has_vectors(equation: Equation) -> bool:
    return any(each.type.lanes for each in equation.inputs)


def _failure(equation: Equation, verdict: Verdict) -> Verdict:
    types = ", ".join(f"{each.name}: {each.type}" for each in equation.inputs)
    if verdict.status == "refuted" and not _has_vectors(equation):
        verdict = smallest(equation, verdict)
        if verdict.reason.endswith("differs"):
            try:
                sides = evaluate((equation.left, equation.right), **verdict.counterexample)
                verdict = replace(verdict, reason="the left side is {} and the right is {}".format(*sides))
            except EvaluationError:
                verdict = replace(verdict, reason="it traps where the source does not")
    return replace(verdict, reason=f"{equation} for {types}: {verdict.reason}")


def _narrowed(equation: Equation) -> dict[Term, Term]:
    """Each variable that the condition confines to its low half, as the extension of it. Solvers miss this step."""
    found: dict[Term, Term] = {}
    for variable in equation.tested if equation.when is not None else ():
        for extension in (zext, sext) if variable.type.is_int and variable.type.bits >= 16 else ():
            extended = extension(trunc(variable, half(variable.type)), variable.type)
            if variable not in found and prove_equivalent([variable], [extended], given=equation.when, seconds=1):
                found[variable] = extended
    return found


def _reads(root: Term) -> list[Term]:
    """Each reads all its lanes that are on, though only some may reach the result."""
    return [each for each in walk([root]) if each.type.lanes and each.args and each.args[0].type is mem]


def _by_lanes(root: Term, vscale: int) -> tuple[Lanes, set[Term]]:
    """A term's lanes and all its loads, less each access to a lane that is plainly off."""

    def step(term: Term, args: list[Term]) -> Term:
        return args[0] if term.op is MASKED_STORE and args[3].value == 0 else term.with_args(args)

    result, *reads = scalarise([root, *_reads(root)], vscale)
    loads = (each for each in walk(lane for read in reads for lane in read) if each.op in (LOAD, MASKED_LOAD))
    return fold(result, step), {each for each in loads if each.op is LOAD or each.args[2].value != 0}


def _prove_in_vectors(equation: Equation, seconds: float) -> Verdict:
    """Where both sides are the very same accesses in the same order, no solver is needed."""
    left, right = equation.left, equation.right
    for vscale in (1, 2) if any(each.type.scalable for each in equation.inputs) else (1,):
        if _by_lanes(left, vscale) != _by_lanes(right, vscale):
            target = right, *_reads(right)
            if not (verdict := prove_equivalent([left], target, given=equation.when, vscale=vscale, seconds=seconds)):
                return verdict
    return Verdict("proved", "lane by lane")


def _prove(equation: Equation, seconds: float) -> Verdict:
    sides: Sequence[Term] = equation.left, equation.right
    if _has_vectors(equation):
        return _prove_in_vectors(equation, seconds)
    if any(term.op is mul or term.op in DIVISIONS for term in walk(sides)):
        sides = substitute(sides, _narrowed(equation))
    return prove_equivalent(sides[:1], sides[1:], given=equation.when, seconds=seconds)


def _prove_uses(rule: Computed, seconds: float) -> Verdict:
    """A function cannot be proved for every input, so some of its uses are, and the verdict says only that."""
    from ..testing import uses

    verdicts = [(use, prove_equivalent(use[:1], use[1:], seconds=2)) for use in uses(rule, _SAMPLED_USES)]
    if all(verdict.status == "unknown" for _, verdict in verdicts):
        verdicts[:1] = [(use, prove_equivalent(use[:1], use[1:], seconds=seconds)) for use, _ in verdicts[:1]]
    for (before, after), verdict in verdicts:
        if verdict.status == "refuted":
            return replace(verdict, reason=f"{before} = {after}: {verdict.reason}")
    if proved := sum(bool(verdict) for _, verdict in verdicts):
        return Verdict(
            "sampled", f"it is computed; {proved} of {len(verdicts)} sample uses were proved, and none refuted"
        )
    return Verdict("unknown", f"none of {len(verdicts)} sample uses was proved")


def prove(rule: AnyRule, *, seconds: float = 120) -> Verdict:
    """The time is for each type. Types go narrowest first, so a counterexample is at the smallest that has one."""
    if isinstance(rule, Computed) and not isinstance(rule, Listed):
        return _prove_uses(rule, seconds)
    equations = rule.equations
    for equation in equations:
        verdict = _prove(equation, seconds)
        if not verdict:
            return _failure(equation, verdict)
    return Verdict("proved", f"at {len(equations)} choice{'s' * (len(equations) != 1)} of types")
