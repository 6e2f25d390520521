"""A user's own rule is proved before it may fire. Proofs are kept on disk, under a digest of what they say."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial, reduce
from pathlib import Path

from eqsel import terms
from eqsel.terms import Term, and_, const, eq, i1, sle, to_text, ule
from eqsel.terms.meaning import expand, scalarise
from eqsel.terms.term import CONST, walk

from ..analysis.facts import unknown
from ..language import AnyRule, Computed, Listed, Rule, RuleError, RuleSet
from ..matching import View
from .decide import Verdict
from .equivalence import prove_equivalent
from .rules import prove

SECONDS = 30  # for each choice of types
_SECONDS_A_USE = 2


@cache
def _prover() -> bytes:
    """A proof holds only for the meanings and the prover that gave it."""
    folders = Path(terms.__file__).parent, Path(__file__).parent
    return b"".join(path.read_bytes() for folder in folders for path in sorted(folder.glob("*.py")))


def _record(rule: Rule | Listed) -> Path:
    """Operations are spelled out, as a user may define their own."""
    from platformdirs import user_cache_dir

    digest = hashlib.sha256(_prover())
    for equation in rule.equations:
        sides = equation.left, equation.right, const(1, i1) if equation.when is None else equation.when
        digest.update(to_text(*expand([lane for lanes in scalarise(sides) for lane in lanes])).encode())
    return Path(os.environ.get("EQSEL_CACHE") or user_cache_dir("eqsel")) / "proofs" / digest.hexdigest()


@lru_cache(maxsize=1024)
def verdict_on(rule: AnyRule, seconds: float = SECONDS) -> Verdict:
    """`prove`, unless the same equations have been proved before. Nothing but a proof is kept on disk."""
    try:
        record = _record(rule) if isinstance(rule, Rule | Listed) else None
    except RuleError:
        raise
    except Exception as error:  # the user's function raised it
        raise RuleError(f"the rule {rule.name} cannot be built: {error}") from error
    with suppress(OSError):
        if record and (reason := record.read_text()):
            return Verdict("proved", reason)
    verdict = prove(rule, seconds=seconds)
    with suppress(OSError):  # without a cache it is only slower
        if record and verdict:
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_text(verdict.reason)
    return verdict


def _known(term: Term, view: View) -> Iterator[Term]:
    """What the caller has promised, and the analyses have found, of the values under a term."""
    for x in walk(term.args):
        if x.type.is_int and x.op is not CONST and (facts := view.facts(x)) != unknown(x.type.element):
            bits = eq(x & (facts.zeros | facts.ones), facts.ones)
            met = bits & ule(facts.umin, x) & ule(x, facts.umax) & sle(facts.smin, x) & sle(x, facts.smax)
            yield terms.reduce(met, by=and_) if x.type.lanes else met


def _proved_uses(rule: Computed, term: Term, view: View) -> Iterator[Term]:
    for result in rule.rewrite(term, view):
        if not isinstance(result, Term) or result.type is not term.type:
            raise RuleError(f"the rule {rule.name} gave {result!r} for {term}, whose type is {term.type}")
        given = reduce(and_, _known(term, view), const(1, i1))
        verdict = prove_equivalent([term], [result], given=given, seconds=_SECONDS_A_USE)
        if verdict.status == "refuted":
            raise RuleError(
                f"the rule {rule.name} is {replace(verdict, reason=f'{term} = {result}: {verdict.reason}')}"
            )
        if verdict:
            yield result


@lru_cache(maxsize=1024)
def _admit(rule: AnyRule) -> AnyRule:
    verdict = verdict_on(rule)
    if isinstance(rule, Computed) and verdict.status == "sampled":
        return replace(rule, rewrite=partial(_proved_uses, rule))
    if verdict.status == "unknown":
        raise RuleError(f"the rule {rule.name} is {verdict}; `eqsel prove --seconds` can give it longer, once")
    if not verdict:
        raise RuleError(f"the rule {rule.name} is {verdict}")
    return rule


@lru_cache(maxsize=64)
def admitted(rules: RuleSet, trusted: RuleSet) -> RuleSet:
    """The rules as they may run. A computed one cannot be proved ahead, so each of its uses will be."""
    proved = set(trusted)
    return RuleSet.of([each if each in proved else _admit(each) for each in rules])
