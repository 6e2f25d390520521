"""A user's own rule is proved before it may fire. Proofs are kept on disk, under a digest of what they say."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path

from eqsel import terms
from eqsel.terms import Term, eq, mem, sle, to_text, ule, var
from eqsel.terms.meaning import definition, placeholders
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, substitute, walk

from ..analysis.facts import unknown
from ..equation import Equation, RuleError
from ..language import Computed, Rule
from ..matching import View
from ..refinement import Refinement
from ..ruleset import AnyRule, RuleSet
from .decide import Verdict
from .equivalence import EVERY_VSCALE, prove_equivalent
from .nans import up_to_nans
from .rules import failure, prove, prove_equation

SECONDS = 30
"""Each choice of types gets the counted work of this many seconds."""
_SECONDS_A_USE = 2


@cache
def _prover() -> bytes:
    """Returns the source of the operations and the prover, as a proof on record holds only for that source."""
    folders = Path(terms.__file__).parent, Path(__file__).parent
    return b"".join(path.read_bytes() for folder in folders for path in sorted(folder.glob("*.py")))


def _statement(equations: Iterable[Equation]) -> Iterator[str]:
    """Yields the text of some equations and of their operations' definitions, as a user may define their own."""
    pending: list[Term] = []
    for equation in equations:
        yield to_text(equation.left, equation.right, *equation.premises)
        pending += equation.terms
    seen = set()
    for term in pending:
        if isinstance(term.op, LaneOp) and (template := term.with_args(placeholders(term))) not in seen:
            seen.add(template)
            if (body := definition(template)) is not None:
                yield to_text(template, body)
                pending += walk([body])


def _remembered(claim: str, equations: Iterable[Equation], proof: Callable[[], Verdict]) -> Verdict:
    """Returns the verdict of a proof, unless it is on record. Nothing but a success is recorded."""
    from platformdirs import user_cache_dir

    digest = hashlib.sha256(_prover() + "\n".join([claim, *_statement(equations)]).encode()).hexdigest()
    record = Path(os.environ.get("EQSEL_CACHE") or user_cache_dir("eqsel")) / "proofs" / digest
    with suppress(OSError, TypeError, ValueError):  # A missing or damaged record only costs the proof again.
        reason, is_one_way, seal = json.loads(record.read_bytes())
        if seal == digest:
            return Verdict("proved", reason, is_one_way=is_one_way)
    verdict = proof()
    with suppress(OSError):
        if verdict:
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_text(json.dumps([verdict.reason, verdict.is_one_way, digest]))
    return verdict


@lru_cache(maxsize=1024)
def verdict_on(rule: AnyRule, seconds: float = SECONDS) -> Verdict:
    """Proves a rule, unless a proof of the same equations is on record."""
    try:
        if not isinstance(rule, Rule):
            return prove(rule, seconds=seconds)
        equations = rule.equations
    except RuleError:
        raise
    except Exception as error:  # The user's function raised it.
        raise RuleError(f"the rule {rule.name} cannot be built: {error}") from error
    return _remembered("a rule", equations, partial(prove, rule, seconds=seconds))


@lru_cache(maxsize=4096)
def _is_proved_here(name: str, is_one_way: bool, equation: Equation) -> bool:
    """A rule about whole vectors is proved again for the very types that it meets, and at every vscale."""
    equation = up_to_nans(equation) if is_one_way else equation
    verdict = _remembered("a use", [equation], partial(prove_equation, equation, SECONDS, EVERY_VSCALE))
    if verdict.status == "refuted":
        raise RuleError(f"the rule {name} is {failure(equation, verdict)}")
    return bool(verdict)


def _known(values: Iterable[Term], view: View) -> Iterator[Term]:
    """Yields what the caller has promised, and the analyses have found, of some values."""
    for x in values:
        if x.type.is_int and x.op is not CONST and (facts := view.facts(x)) != unknown(x.type.element):
            bits = eq(x & (facts.zeros | facts.ones), facts.ones)
            yield bits & ule(facts.umin, x) & ule(x, facts.umax) & sle(facts.smin, x) & sle(x, facts.smax)


def _holds_whatever_is_shared(term: Term, result: Term, view: View) -> bool:
    """Tries a far smaller proof of a use, with variables for the terms that both sides have. It mostly succeeds."""
    shared = {part for part in walk([result]) if part.op is not CONST and part.type is not mem} & {*walk(term.args)}
    outermost = dict.fromkeys(arg for part in walk([term, result], shared) for arg in part.args if arg in shared)
    names = {part: var(f"shared{place}", part.type) for place, part in enumerate(outermost)}
    left, right, *known = substitute([term, result, *_known(names, view)], names)
    return bool(prove_equivalent([left], [right], assumptions=known, seconds=_SECONDS_A_USE))


def _proved_uses(rule: Computed, term: Term, view: View) -> Iterator[Term]:
    for result in rule.rewrite(term, view):
        if not isinstance(result, Term) or result.type is not term.type:
            raise RuleError(f"the rule {rule.name} gave {result!r} for {term}, whose type is {term.type}")
        if _holds_whatever_is_shared(term, result, view):
            yield result
            continue
        known = list(_known(walk(term.args), view))
        verdict = prove_equivalent([term], [result], assumptions=known, seconds=_SECONDS_A_USE)
        if verdict.status == "refuted":
            reason = f"{term} = {result}: {verdict.reason}"
            raise RuleError(f"the rule {rule.name} is {replace(verdict, reason=reason)}")
        if verdict:
            yield result


@lru_cache(maxsize=1024)
def _admit(rule: AnyRule) -> AnyRule:
    """Returns a user's rule in the form in which it may run, or raises RuleError."""
    verdict = verdict_on(rule)
    if isinstance(rule, Computed) and verdict.status == "sampled":
        return replace(rule, function=partial(_proved_uses, rule))
    if not verdict:
        advice = "; `eqsel prove --seconds` can give it longer, once" if "not enough" in verdict.reason else ""
        raise RuleError(f"the rule {rule.name} is {verdict}{advice}")
    if isinstance(rule, Rule) and not all(pattern.example.is_lanewise for pattern in rule.patterns):
        rule = rule.allowing(partial(_is_proved_here, rule.name, verdict.is_one_way))
    return Refinement(rule.name, rule) if isinstance(rule, Rule) and verdict.is_one_way else rule


@lru_cache(maxsize=64)
def admitted(rules: RuleSet, trusted: RuleSet) -> RuleSet:
    """Returns the rules as they may run. What cannot be proved ahead is proved at each use."""
    proved = set(trusted)
    return RuleSet.of([rule if rule in proved else _admit(rule) for rule in rules])


def admitted_lowerings(rules: RuleSet, trusted: RuleSet) -> RuleSet:
    allowed = admitted(rules, trusted)
    if allowed.refinements:
        raise RuleError(f"the lowering {allowed.refinements[0].name} must give the very NaN that its left side does")
    return allowed
