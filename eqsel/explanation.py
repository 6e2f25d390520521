"""Says which rules and instructions led to a program."""

from collections.abc import Iterator, Sequence

from eqsel.extract.execution import execute
from eqsel.rules.egraph import Rewrite
from eqsel.rules.history import rewrites_behind
from eqsel.terms.term import CONST, VAR, Term, substitute, var, walk

from .pipeline import Request, run

_LONGEST = 200


def _equation(rewrite: Rewrite) -> str:
    """With a letter for each operand that is not itself a name or a number."""
    operands = rewrite.match[1].values() if rewrite.match else rewrite.before.args
    taken = {term.name for term in walk([rewrite.before]) if term.op is VAR}
    letters = (name for name in (*"abcdefgh", *(f"a{each}" for each in range(len(operands)))) if name not in taken)
    names: dict[Term, Term] = {each: var(next(letters), each.type) for each in operands if each.op not in (VAR, CONST)}
    text = "{} = {}".format(*substitute([rewrite.before, rewrite.after], names)).replace("\n", "; ")
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "..."


def _section(title: str, rewrites: Sequence[Rewrite]) -> Iterator[str]:
    lines = dict.fromkeys(f"  {each.rule} at {each.before.type}: {_equation(each)}" for each in rewrites)
    yield from [title, *lines] if lines else []


def explain(request: Request) -> str:
    """Selection is deterministic, so it is run again, and a program need not keep its e-graphs."""
    result = run(request)
    (first, second), code = result.phases, result.code
    chosen = execute(code).outputs
    if first.graph is second.graph:
        lines = [*_section("rules:", rewrites_behind(first.graph, result.roots, chosen))]
    else:
        lines = [
            *_section("rules at the source's types:", rewrites_behind(first.graph, result.roots, result.promising)),
            *_section("legalising types:", result.retyped),
            *_section("rules at the target's types:", rewrites_behind(second.graph, result.goals, chosen)),
        ]
    lines += ["instructions:", *(f"  {line}" for line in code.lines), f"cost: {code.cost}"]
    return "\n".join([*lines, *dict.fromkeys(f"saturation stopped: {phase.stop.value}" for phase in result.phases)])
