"""Proves that some terms may stand for others: the same values and memory, and no new trap, access or alignment."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

from eqsel.terms import primitives as p
from eqsel.terms.access import CONTIGUOUS, MASKED_LOAD, MASKED_STORE, mask_of
from eqsel.terms.assumptions import Assumption, Dereferenceable, by_kind
from eqsel.terms.floating import bits_of
from eqsel.terms.meaning import OPEN, expand, scalarise, touches, traps
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, UNDEF, VAR, Term, const, fold, from_bits, node, part_of, var, variables, walk
from eqsel.terms.types import MAX_VSCALE, i1, i8, i64, mem
from eqsel.terms.vector import PERMUTE, SHUFFLE, SPLAT, UNDEF_LANE, VARIABLE_SHUFFLE, VSCALE

from .clocks import Clock, WorkClock
from .decide import Outcome, Verdict, decide, refuted
from .nans import nan_faults
from .normal_form import with_chains_compared

EVERY_VSCALE = (1, 2, 3, *(1 << power for power in range(2, MAX_VSCALE.bit_length())))
"""A machine's vscale is a power of two. The value 3 catches a proof that would rely on that."""
_MOST_SCALARS = 300_000
_MOST_SPLIT_LANES = 2
_ADDRESS = part_of(var("memory", mem), "address", i64)
_NEVER = const(0, i1)


def open_part(roots: Sequence[Term], known: Sequence[Term] = ()) -> Term | None:
    """Returns a term under the roots, and not among the known ones, that has several right values on some input."""
    for term in walk(roots, set(walk(known))):
        if term.op in (*OPEN, UNDEF) or (term.op is SHUFFLE and UNDEF_LANE in term.attrs[0]):
            return term
    return None


def _differs(a: Term, b: Term) -> Term:
    if a.type is mem:
        a, b = (node(p.READ_BYTE, i8, (state, _ADDRESS, const(1, i1))) for state in (a, b))
    return ~p.eq(bits_of(a), bits_of(b))


def _accesses(scalars: Sequence[Term]) -> list[Term]:
    return [term for term in walk(scalars) if term.op in CONTIGUOUS]


def misaligned(scalars: Sequence[Term]) -> Term:
    """Tells whether some access under these scalar terms is made at an address that lacks its alignment."""
    faults = []
    for access in _accesses(scalars):
        if access.attrs[0] > 1:
            fault = ~p.eq(access.args[1] & access.attrs[0] - 1, 0)
            if access.op in (MASKED_LOAD, MASKED_STORE):
                fault &= mask_of(access)
            faults.append(fault)
    return reduce(p.or_, faults, _NEVER)


def _memory_faults(
    old: Sequence[Term], new: Sequence[Term], readable: Sequence[Dereferenceable], vscale: int
) -> Iterator[tuple[str, Term]]:
    if set(_accesses(new)) <= set(_accesses(old)):
        return
    aligned = ~misaligned(old)
    yield "it claims an alignment that the source does not", aligned & misaligned(new)
    sides = expand(old), expand(new)
    for verb, writing in (("writes", True), ("reads", False)):
        allowed, made = (touches(side, _ADDRESS, writing=writing) for side in sides)
        if not writing:
            for span in readable:
                allowed |= p.ult(_ADDRESS - scalarise([span.address], vscale)[0][0], span.size)
        yield f"it {verb} a byte that the source does not", aligned & made & ~allowed


def whole_reads(roots: Sequence[Term]) -> list[Term]:
    """Returns the vector accesses under the roots. Each reads all its lanes that are on, even those that are unused."""
    return [term for term in walk(roots) if term.type.lanes and term.args and term.args[0].type is mem]


def _faults(
    source: Sequence[Term], target: Sequence[Term], readable: Sequence[Dereferenceable], vscale: int
) -> Iterator[tuple[str, Term]]:
    """Yields each way in which the target may differ from the source: in words, and as a condition on the inputs."""
    before, after = (scalarise([*side, *whole_reads(side)], vscale) for side in (source, target))
    old, new = ([lane for lanes in side for lane in lanes] for side in (before, after))
    defined = ~traps(old)
    for index, (root, left, right) in enumerate(zip(source, before, after, strict=False)):
        result = "memory" if root.type is mem else f"result {index}" if len(source) > 1 else "the result"
        for lane, (a, b) in enumerate(zip(left, right, strict=True)):
            if a is not b:
                what = f"lane {lane} of {result}" if root.type.lanes else result
                yield f"{what} differs", defined & _differs(a, b)
    for left, right in zip(before[: len(source)], after, strict=False):
        for fault in nan_faults(left, right):
            yield "it depends on the bits of a NaN, which arithmetic leaves open", defined & fault
    yield "it traps where the source does not", defined & traps(new)
    for what, fault in _memory_faults(old, new, readable, vscale):
        yield what, defined & fault


def up_to_renaming(fault: Term) -> Term:
    """Numbers the variables of a fault, since the lanes of a vector mostly pose one question under other names."""
    names: dict[Term, Term] = {}

    def step(term: Term, args: list[Term]) -> Term:
        return names.setdefault(term, var(str(len(names)), term.type)) if term.op is VAR else term.with_args(args)

    return fold([fault], step)[0]


def _premises_by_variable(premises: Sequence[Term]) -> Mapping[Term | None, list[Term]]:
    table = defaultdict(list)
    for premise in premises:
        inputs: Sequence[Term | None] = variables([premise]) or [None]
        for variable in inputs:
            table[variable].append(premise)
    return table


def _with_premises(fault: Term, premises: Mapping[Term | None, list[Term]]) -> Term:
    """Adds to a fault only the premises that bear on its variables, which keeps one lane's question small."""
    inputs: list[Term | None] = [None, *variables([fault])]
    taken: set[Term] = set()
    for variable in inputs:
        for premise in premises.get(variable, ()):
            if premise not in taken:
                taken.add(premise)
                fault &= premise
                inputs += variables([premise])
    return fault


def _mask_ranges(roots: Sequence[Term]) -> dict[Term, range]:
    """Returns each lane of a variable mask, with the indices of its sources' lanes."""
    ranges = {}
    for term in walk(roots):
        if term.op is VARIABLE_SHUFFLE and term.args[-1].op is VAR:
            total = sum(source.type.count for source in term.args[:-1])
            ranges.update(dict.fromkeys(scalarise([term.args[-1]])[0], range(total)))
    return ranges


def _decide_by_masks(fault: Term, masks: Mapping[Term, range], seconds: float, clock: Clock) -> Outcome:
    """A solver is slow to see through a choice of lanes, so each index of a mask is a case of its own."""
    deadline = clock.now() + seconds
    lanes = [variable for variable in variables([fault]) if variable in masks]
    if not 0 < len(lanes) <= _MOST_SPLIT_LANES:
        return decide(with_chains_compared(fault), seconds, clock)
    for indices in product(*[masks[lane] for lane in lanes]):
        chosen = dict(zip(lanes, indices, strict=True))
        case = with_chains_compared(fault, {lane: from_bits(index, lane.type) for lane, index in chosen.items()})
        answer = decide(case, deadline - clock.now(), clock).answer
        if answer != "unsat":
            return Outcome("cases", answer if isinstance(answer, str) else {**answer, **chosen})
    outside = ~reduce(p.and_, [p.ult(lane, len(masks[lane])) for lane in lanes])
    return decide(fault & outside, deadline - clock.now(), clock)


def _depends_on_vscale(term: Term) -> bool:
    is_scalable = any(part.type.scalable for part in (term, *term.args))
    is_uniform = isinstance(term.op, LaneOp) or term.op in (VAR, CONST, SPLAT)
    return term.op is VSCALE or (is_scalable and not is_uniform)


def _scalars_at(terms: Sequence[Term], vscale: int) -> int:
    """Estimates the number of scalar terms at a vscale. A lane of a permutation chooses among all its source's."""
    choices = (term.args[0].type.count_at(vscale) if term.op is PERMUTE else 1 for term in terms)
    return sum(term.type.count_at(vscale) * count for term, count in zip(terms, choices, strict=True))


def _prove_at(
    source: Sequence[Term], target: Sequence[Term], assumed: Sequence[Assumption], vscale: int, seconds: float
) -> Verdict:
    conditions, readable = by_kind(assumed)
    if _scalars_at(walk([*source, *target, *conditions]), vscale) > _MOST_SCALARS:
        return Verdict("unknown", "the vectors are too long to check")
    premises = _premises_by_variable([lane for lanes in scalarise(conditions, vscale) for lane in lanes])
    clock, masks, methods, settled = WorkClock(), _mask_ranges(source), set(), set()
    for what, bare in _faults(source, target, readable, vscale):
        fault = _with_premises(bare, premises)
        if (question := up_to_renaming(fault)) in settled:
            continue
        outcome = _decide_by_masks(fault, masks, max(seconds - clock.now(), 0), clock)
        if outcome.answer == "unknown":
            return Verdict("unknown", f"the work of {seconds:g} s was not enough to rule out that {what}")
        if outcome.answer != "unsat":
            return refuted(what, outcome.answer)
        settled.add(question)
        methods.add(outcome.method)
    return Verdict("proved", "by " + " and ".join(sorted(methods - {"identity"}) or ["identity"]))


def prove_equivalent(
    source: Sequence[Term],
    target: Sequence[Term],
    *,
    given: Term | None = None,
    assumptions: Sequence[Assumption] = (),
    vscale: int | None = None,
    seconds: float = 10,
) -> Verdict:
    """Proves that each term of the target may stand for that of the source, at one `vscale` or else at every one.

    `given` and the `assumptions` are taken as true in every lane. The limit is on counted work, in the seconds that
    it would take an idle processor, so the verdict is the same on every machine.
    """
    if len(source) != len(target):
        return Verdict("refuted", f"the source has {len(source)} results and the target has {len(target)}")
    for old, new in zip(source, target, strict=True):
        if old.type is not new.type:
            return Verdict("refuted", f"a result of type {old.type} becomes one of type {new.type}")
    if (part := open_part(target, source)) is not None:
        return Verdict("unknown", f"{part.op} has several right values on some inputs, and the source may have one")
    assumed = assumptions if given is None else [given, *assumptions]
    is_scaled = any(map(_depends_on_vscale, walk([*source, *target, *by_kind(assumed)[0]])))
    if vscale is not None or not is_scaled:
        return _prove_at(source, target, assumed, vscale or 1, seconds)
    for scale in EVERY_VSCALE:
        if not (verdict := _prove_at(source, target, assumed, scale, seconds)):
            return replace(verdict, reason=f"at vscale {scale}, {verdict.reason}")
    return replace(verdict, reason=f"{verdict.reason}, at every vscale")
