"""Proves that some terms may stand for others: the same values and memory, and no new trap, read or write."""

import time
from collections.abc import Iterator, Sequence
from functools import reduce

from eqsel.terms import primitives as p
from eqsel.terms.assumptions import Assumption, Dereferenceable, by_kind
from eqsel.terms.floating import bits_of
from eqsel.terms.meaning import expand, scalarise, touches, traps
from eqsel.terms.term import VAR, Term, const, fold, node, part_of, var, walk
from eqsel.terms.types import i1, i8, i64, mem

from .decide import Verdict, counterexample, decide

_ADDRESS = part_of(var("memory", mem), "address", i64)


def _differs(a: Term, b: Term) -> Term:
    if a.type is mem:
        a, b = (node(p.READ_BYTE, i8, (state, _ADDRESS, const(1, i1))) for state in (a, b))
    return ~p.eq(bits_of(a), bits_of(b))


def _faults(
    source: Sequence[Term],
    target: Sequence[Term],
    conditions: Sequence[Term],
    readable: Sequence[Dereferenceable],
    vscale: int,
) -> Iterator[tuple[str, Term]]:
    before, after = scalarise(source, vscale), scalarise(target, vscale)
    old, new = ([lane for lanes in side for lane in lanes] for side in (before, after))
    defined = ~traps(old)
    for index, (root, left, right) in enumerate(zip(source, before, after, strict=False)):
        result = "memory" if root.type is mem else f"result {index}" if len(source) > 1 else "the result"
        for lane, (a, b) in enumerate(zip(left, right, strict=True)):
            yield (
                f"lane {lane} of {result} differs" if root.type.lanes else f"{result} differs",
                defined & _differs(a, b),
            )
    for holds in (lane for lanes in scalarise(conditions, vscale) for lane in lanes):
        yield "an instruction is used where its condition fails", defined & ~holds
    yield "it traps where the source does not", defined & traps(new)
    if any(term.type is mem for term in walk(new)):
        sides = expand(old), expand(new)
        for verb, writing in (("writes", True), ("reads", False)):
            allowed, made = (touches(side, _ADDRESS, writing=writing) for side in sides)
            for span in () if writing else readable:
                allowed |= p.ult(_ADDRESS - scalarise([span.address], vscale)[0][0], span.size)
            yield f"it {verb} a byte that the source does not", defined & made & ~allowed


def up_to_renaming(fault: Term) -> Term:
    """The lanes of a vector mostly pose one question, with other names."""
    names: dict[Term, Term] = {}

    def step(term: Term, args: list[Term]) -> Term:
        return names.setdefault(term, var(str(len(names)), term.type)) if term.op is VAR else term.with_args(args)

    return fold([fault], step)[0]


def prove_equivalent(
    source: Sequence[Term],
    target: Sequence[Term],
    *,
    given: Term | None = None,
    assumptions: Sequence[Assumption] = (),
    conditions: Sequence[Term] = (),
    vscale: int = 1,
    seconds: float = 10,
) -> Verdict:
    """`given` and the `assumptions` are taken as true in every lane, and the `conditions` must be shown to be.

    Terms of the target past the source's number are computed and thrown away, so only their effects count.
    """
    deadline, methods, settled = time.monotonic() + seconds, set(), set()
    premises, readable = by_kind(assumptions if given is None else [given, *assumptions])
    assumed = [lane for lanes in scalarise(premises, vscale) for lane in lanes]
    for what, fault in _faults(source, target, conditions, readable, vscale):
        fault = reduce(p.and_, assumed, fault)
        if (question := up_to_renaming(fault)) in settled:
            continue
        outcome = decide(fault, max(deadline - time.monotonic(), 0))
        if outcome.answer == "unknown":
            return Verdict("unknown", f"{seconds:g} s were not enough to rule out that {what}")
        if outcome.answer != "unsat":
            return Verdict("refuted", what, counterexample(outcome.answer))
        settled.add(question)
        methods.add(outcome.method)
    return Verdict("proved", "by " + " and ".join(sorted(methods - {"identity"}) or ["identity"]))
