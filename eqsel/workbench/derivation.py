"""The passes and rewrites that lead from the input to the chosen code."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from eqsel.extract.execution import execute
from eqsel.pipeline import Result
from eqsel.rules.egraph.graph import Rewrite
from eqsel.rules.egraph.history import rewrites_behind
from eqsel.rules.legalise.prepare import Change
from eqsel.terms import reinterpret
from eqsel.terms.pictures import caption
from eqsel.terms.term import CONST, VAR, Term, substitute, var, variables, walk
from eqsel.terms.text import inline
from eqsel.terms.types import Kind, mem
from eqsel.terms.vector import SHUFFLE

_LONGEST = 200
_DEEPEST = 6


class Step(NamedTuple):
    stage: str
    rule: str
    type: str
    equation: str


def top(term: Term, depth: int) -> str:
    """Writes the outermost levels of a term, as many as fit a line, with `...` for what is left out."""
    if term.op is CONST:
        return caption(term, str)
    level, cut = [term], []
    for _ in range(depth):
        operands = list(dict.fromkeys(arg for inner in level for arg in inner.args))
        cut += [operand for operand in operands if operand.op is SHUFFLE]  # Its mask would fill the line.
        level = [operand for operand in operands if operand.op is not SHUFFLE]
    text = inline(substitute([term], {inner: var("...", inner.type) for inner in (*cut, *level) if inner.args})[0])
    if len(text) <= _LONGEST:
        return text
    return top(term, depth - 1) if depth > 1 else text[:_LONGEST] + "..."


def one_line(term: Term) -> str:
    text = inline(term)
    return text if len(text) <= _LONGEST else top(term, _DEEPEST)


def _described(template: str, before: Term, after: Term, operands: Iterable[Term]) -> str:
    """Fills in a template with two terms. Each compound operand gets a letter, which is defined after `where`."""
    taken = {term.name for term in walk([before, after]) if term.op is VAR}
    letters = (name for number in count() for letter in "abcdefgh" if (name := f"{letter}{number or ''}") not in taken)
    names = {operand: var(next(letters), operand.type) for operand in dict.fromkeys(operands) if operand.args}
    sides = substitute([before, after], names)
    used = set(walk(sides))
    definitions = ", ".join(f"{name} = {top(operand, 1)}" for operand, name in names.items() if name in used)
    text = template.format(*map(one_line, sides))
    return f"{text} where {definitions}" if definitions else text


def _rewrite_steps(stage: str, rewrites: Iterable[Rewrite]) -> Iterator[Step]:
    for rewrite in rewrites:
        before = rewrite.before
        if rewrite.rule in ("split", "scalarise"):
            text = f"{top(before, 1)}, part by part"
        else:
            operands = rewrite.match[1].values() if rewrite.match else before.args
            text = _described("{} = {}", before, rewrite.after, operands)
        yield Step(stage, rewrite.rule, str(before.type), text)


def _without_cast(term: Term) -> Term:
    """Looks through a cast to or from a pointer, which vanishes when pointers become integers."""
    is_cast = term.op is reinterpret and Kind.POINTER in (term.type.kind, term.args[0].type.kind)
    return _without_cast(term.args[0]) if is_cast else term


def _corresponds(old: Term, new: Term) -> bool:
    """Tells whether two terms do the same to operands that correspond. Alignment and pointer types do not count."""
    has_same_type = old.type is new.type or old.type.kind is Kind.POINTER
    has_same_attributes = old.attrs == new.attrs or any(arg.type is mem for arg in old.args)
    if old.op is not new.op or len(old.args) != len(new.args) or not has_same_type or not has_same_attributes:
        return False
    # A pass that regroups operands, as in a sum, moves a variable from one of them to another.
    changed = [pair for pair in zip(old.args, new.args, strict=True) if pair[0] is not pair[1]]
    return len(changed) < 2 or all(_names(after) <= _names(before) for before, after in changed)


def _names(term: Term) -> set[str]:
    return {variable.name for variable in variables([term])}


def _differences(before: Sequence[Term], after: Sequence[Term]) -> Iterator[tuple[Term, Term]]:
    """Yields the outermost places where some terms differ from others."""
    pairs = list(zip(before, after, strict=True))
    seen = set(pairs)
    for pair in pairs:
        old, new = map(_without_cast, pair)
        if old is new:
            continue
        if _corresponds(old, new):
            operands = [inner for inner in zip(old.args, new.args, strict=True) if inner not in seen]
            pairs += operands
            seen.update(operands)
        else:
            yield old, new


def _pass_steps(changes: Iterable[Change]) -> Iterator[Step]:
    for name, before, after in changes:
        for old, new in _differences(before, after):
            kept = set(walk([new]))
            operands = [term for term in walk([old]) if term in kept and term is not old and term is not new]
            yield Step("preparation", name, str(old.type), _described("{} becomes {}", old, new, operands))


def derivation(result: Result) -> tuple[Step, ...]:
    (first, second), winner, chosen = result.phases, result.winner, execute(result.code).outputs
    steps = list(_pass_steps(result.changes))
    is_in_one_graph = first.graph is second.graph and not winner.changes and not winner.legaliser.retyped
    if is_in_one_graph:
        steps += _rewrite_steps("rules", rewrites_behind(first.graph, result.roots, chosen))
    else:
        steps += _rewrite_steps(
            "rules at the source's types", rewrites_behind(first.graph, result.roots, winner.promising)
        )
        steps += _pass_steps(winner.changes)
        steps += _rewrite_steps("legalising types", winner.legaliser.retyped)
        steps += _rewrite_steps("rules at the target's types", rewrites_behind(second.graph, winner.goals, chosen))
    return tuple(dict.fromkeys(steps))
