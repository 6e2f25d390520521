"""Why a rule had no part in the code: it did not match, its condition failed, or it fired and lost."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from eqsel.extract.code import Code, Cost
from eqsel.pipeline import Request, Result, run
from eqsel.rules.egraph.graph import EGraph, Rewrite
from eqsel.rules.egraph.saturation import Stop
from eqsel.rules.egraph.tracing import Steered
from eqsel.rules.equation import Equation
from eqsel.rules.language import Computed, Rule
from eqsel.rules.matching import Bindings
from eqsel.rules.ruleset import AnyRule
from eqsel.terms import Term, UnsupportedError
from eqsel.terms.term import CONST
from eqsel.terms.text import inline

from .derivation import derivation, top
from .mismatch import Attempt, Matcher, closest
from .why import mnemonics

Outcome = Literal["used", "lost", "not applied", "condition failed", "no match", "not tried"]
_OUTCOMES = ("lost", "not applied", "condition failed", "no match")  # The nearest to success is first.
_MOST_PLACES = 3


class Finding(NamedTuple):
    outcome: Outcome
    at: str  # This is the text of a term.
    reason: str
    cost: Cost | None = None  # If the rule lost, this is the cost of the code that uses it there.
    instructions: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class WhyNot:
    rule: str
    outcome: Outcome
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        lines = [f"{self.rule}: {self.outcome}"]
        for finding in self.findings:
            lines.append(f"  at {finding.at}: {finding.reason}" if finding.at else f"  {finding.reason}")
            lines += [f"    {line}" for line in finding.instructions]
        return "\n".join(lines)


class _Place(NamedTuple):
    outcome: Outcome
    term: Term
    reason: str = ""
    result: Term | None = None  # The rule makes this of the term.
    matched: int = 0


def _facts(variable: Term, term: Term, graph: EGraph) -> str:
    text, facts = f"{variable} = {top(term, 2)}", graph.facts(term)
    if term.op is CONST:
        return text
    places = reversed(range(term.type.bits))
    bits = "".join("0" if facts.zeros >> at & 1 else "1" if facts.ones >> at & 1 else "?" for at in places)
    return f"{text} (unsigned {facts.umin} to {facts.umax}, signed {facts.smin} to {facts.smax}, bits {bits})"


def _made(graph: EGraph, term: Term, result: Term) -> _Place:
    found = graph.look_up(result)
    is_equal = found is not None and graph.find(found) is graph.find(term)
    return _Place("lost", term, result=found) if is_equal else _Place("not applied", term)


def _matched(rule: Rule, equation: Equation, bound: Bindings, graph: EGraph, term: Term) -> _Place:
    pattern = rule.patterns[0]
    base = term.type.with_element(pattern.base_of(equation.left)) if equation.is_lanewise else None
    if base and not rule.on(base):
        return _Place("condition failed", term, f"its `on` leaves out {base}")
    if equation.when is None or equation.is_met(bound, graph):
        return _made(graph, term, equation.result(bound, term.type))
    known = "; ".join(_facts(each, bound[each], graph) for each in equation.tested)
    return _Place("condition failed", term, f"{inline(equation.when)} is not shown by {known}")


def _structural_places(rule: Rule, graph: EGraph, term: Term) -> Iterator[_Place]:
    yield _Place("no match", term, f"it needs the operations of {inline(rule.example.left)}")
    for pattern in rule.patterns:
        for occurrence in pattern.occurrences(term, graph):
            yield _Place("no match", term, "it has no equation for these types, masks and constants", matched=1)
            yield from (_matched(rule, *match, graph, term) for match in rule.matches(pattern, occurrence))


def _places(rule: AnyRule, graph: EGraph) -> Iterator[_Place]:
    nodes = dict.fromkeys(enode for term in graph.terms if term.op in rule.ops for enode in graph.nodes(term))
    for term in (enode for enode in nodes if enode.args and enode.op in rule.ops):
        if isinstance(rule, Computed):
            made = [_made(graph, term, each) for each in rule.rewrite(term, graph)]
            yield from made or [_Place("no match", term, "its function yields nothing")]
            continue
        assert isinstance(rule, Rule)
        if not rule.example.is_lanewise:
            yield from _structural_places(rule, graph, term)
            continue
        if not (equations := [each for each in rule.equations if each.left.type is term.type.element]):
            yield _Place("no match", term, f"it has no equation at {term.type.element}")
        for equation in equations:
            matcher = Matcher(graph, equation.constants, equation.varying)
            for matched, bound, obstacle in closest(list(matcher.at_node(equation.left, term, Attempt(0, {})))):
                miss = _Place("no match", term, obstacle, matched=matched)
                yield miss if obstacle else _matched(rule, equation, bound, graph, term)


def _forced(request: Request, result: Result, term: Term) -> Code | None:
    """Finds the best code that goes through a term, if that is other code. Each try leaves extraction less freedom."""
    for roots in ((), (*result.roots, *result.winner.goals)):
        for runs in (2, 1):  # Once types are legal, a lowering may have to stand in for the term.
            with suppress(UnsupportedError):
                steered = partial(Steered, term=term, roots=roots, runs=iter(range(runs)))
                code = run(replace(request, to_beat=None), steered).code
                if mnemonics(code) != mnemonics(result.code):
                    return code
    return None


def _loss(request: Request, result: Result, at: str, term: Term) -> Finding:
    gave = f"it gave {top(term, 3)}"
    if (code := _forced(request, result, term)) is None:
        return Finding("lost", at, f"{gave}, which leads to the same instructions")
    margins = (f"{name} {a - b:+.3g}" for name, a, b in zip(Cost._fields, code.cost, result.code.cost, strict=True))
    outcome = "is a tie" if code.cost == result.code.cost else f"has {', '.join(margins)}"
    reason = f"{gave}, and the best code with that {outcome}"
    return Finding("lost", at, reason, code.cost, tuple(line.text for line in code.lines))


def _held_back(rule: AnyRule, request: Request, result: Result) -> str:
    if rule.name not in (each.name for each in (*request.rules, *request.target.late)):
        return "it matches, but it is a lowering, and an instruction or a cheaper lowering does this"
    if stop := next((phase.stop for phase in result.phases if phase.stop in (Stop.ITERATIONS, Stop.NODES)), None):
        return f"it matches, but {stop.value}: a higher effort has more"
    return "it matches, but its result does not fit the registers, or the class has too many forms already"


def _fired(rule: AnyRule, rewrites: Sequence[Rewrite]) -> Iterator[_Place]:
    return (_Place("lost", rewrite.before, result=rewrite.after) for rewrite in rewrites if rewrite.rule == rule.name)


def _nowhere(rule: AnyRule, outcome: Outcome, reason: str) -> WhyNot:
    return WhyNot(rule.name, outcome, (Finding(outcome, "", reason),))


def why_not(rule: AnyRule, request: Request, result: Result) -> WhyNot:
    target = request.target
    if used := [Finding("used", "", each.equation) for each in derivation(result) if each.rule == rule.name]:
        return WhyNot(rule.name, "used", tuple(used[:_MOST_PLACES]))
    if rule.name not in (each.name for each in (*target.helpful(request.rules), *target.late, *target.lowerings)):
        if rule in target.disabled:
            return _nowhere(rule, "not tried", f"{target.name} leaves it out")
        return _nowhere(rule, "not tried", f"it is among neither `rules` nor those of {target.name}")
    graphs = dict.fromkeys(phase.graph for phase in result.phases)
    places = [each for graph in graphs for each in (*_places(rule, graph), *_fired(rule, graph.rewrites))]
    if not places:
        return _nowhere(rule, "no match", f"it starts at {' or '.join(map(str, rule.ops))}, and there is none")
    places.sort(key=lambda each: (_OUTCOMES.index(each.outcome), -each.matched))
    nearest = [each for each in places if (each.outcome, each.matched) == (places[0].outcome, places[0].matched)]
    findings: dict[object, Finding] = {}
    for place in list(dict.fromkeys(nearest))[:_MOST_PLACES]:
        at = top(place.term, 3)
        if place.result is not None:
            finding = _loss(request, result, at, place.result)
        else:
            finding = Finding(place.outcome, at, place.reason or _held_back(rule, request, result))
        findings.setdefault((at, finding.cost), finding)
    return WhyNot(rule.name, places[0].outcome, tuple(findings.values()))
