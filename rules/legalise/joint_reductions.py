"""Reductions that are combined by their own operation become one, before any rule reads them apart."""

from collections.abc import Sequence
from functools import reduce

from eqsel.terms import Term
from eqsel.terms.op import LaneOp
from eqsel.terms.term import fold, use_counts, walk
from eqsel.terms.vector import REDUCE, REORDERABLE


def with_reductions_joined(roots: Sequence[Term]) -> tuple[Term, ...]:
    if sum(term.op is REDUCE for term in walk(roots)) < 2:
        return tuple(roots)
    users = use_counts(roots)
    # This splits a term with one user into a reduction, and any other value that the reduction is combined with.
    parts: dict[Term, tuple[Term, Term | None]] = {}

    def step(term: Term, args: list[Term]) -> Term:
        by, rebuilt = term.op, term.with_args(args)
        if by is REDUCE and len(args) == 1 and users[term] == 1:
            parts[term] = rebuilt, None
        joinable = [parts[arg] for arg in term.args if arg in parts and parts[arg][0].attrs == (by,)]
        if (
            by not in REORDERABLE
            or not isinstance(by, LaneOp)
            or len({reduction.args[0].type for reduction, _ in joinable}) != 1
        ):
            return rebuilt
        others = [new for arg, new in zip(term.args, args, strict=True) if parts.get(arg) not in joinable]
        others += [rest for _, rest in joinable if rest is not None]
        joint = joinable[0][0].with_args([reduce(by, [reduction.args[0] for reduction, _ in joinable])])
        rest = reduce(by, others) if others else None
        if users[term] == 1:
            parts[term] = joint, rest
        if len(joinable) == 1:
            return rebuilt
        return joint if rest is None else by(joint, rest)

    return fold(roots, step)
