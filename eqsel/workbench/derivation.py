"""The rewrites that lead from the input to the chosen code, as equations."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from eqsel.extract.execution import execute
from eqsel.pipeline import Result
from eqsel.rules.egraph.graph import Rewrite
from eqsel.rules.egraph.history import rewrites_behind
from eqsel.terms.pictures import caption
from eqsel.terms.term import CONST, VAR, Term, substitute, var, walk
from eqsel.terms.text import inline
from eqsel.terms.vector import SHUFFLE

_LONGEST = 200


class Step(NamedTuple):
    stage: str
    rule: str
    type: str
    equation: str


def one_line(*terms: Term, operands: Iterable[Term] = ()) -> list[str]:
    """With a letter for each of the operands that is not itself a name or a number."""
    named = [each for each in dict.fromkeys(operands) if each.op not in (VAR, CONST)]
    taken = {term.name for term in walk(terms) if term.op is VAR}
    letters = (
        name for name in (*"abcdefgh", *(f"a{each}" for each in range(len(named) + len(taken)))) if name not in taken
    )
    names = {each: var(next(letters), each.type) for each in named}
    texts = map(inline, substitute(terms, names))
    return [text if len(text) <= _LONGEST else text[:_LONGEST] + "..." for text in texts]


def top(term: Term, depth: int) -> str:
    """The outermost levels of a term."""
    if term.op is CONST:
        return caption(term, str)
    level, cut = [term], []
    for _ in range(depth):
        operands = [arg for each in level for arg in each.args]
        cut += [each for each in operands if each.op is SHUFFLE]  # its mask would fill the line
        level = [each for each in operands if each.op is not SHUFFLE]
    return one_line(term, operands=[*cut, *level])[0]


def _equation(rewrite: Rewrite) -> str:
    operands = rewrite.match[1].values() if rewrite.match else rewrite.before.args
    before, after = one_line(rewrite.before, rewrite.after, operands=operands)
    return f"{before}, part by part" if rewrite.rule in ("split", "scalarise") else f"{before} = {after}"


def derivation(result: Result) -> tuple[Step, ...]:
    (first, second), chosen = result.phases, execute(result.code).outputs
    stages: dict[str, Sequence[Rewrite]]
    if first.graph is second.graph:
        stages = {"rules": rewrites_behind(first.graph, result.roots, chosen)}
    else:
        stages = {
            "rules at the source's types": rewrites_behind(first.graph, result.roots, result.promising),
            "legalising types": result.retyped,
            "rules at the target's types": rewrites_behind(second.graph, result.goals, chosen),
        }
    steps = (
        Step(stage, each.rule, str(each.before.type), _equation(each))
        for stage, rewrites in stages.items()
        for each in rewrites
    )
    return tuple(dict.fromkeys(steps))
