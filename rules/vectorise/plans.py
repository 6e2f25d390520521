"""Offers ways to pack a loop: a few numbers of iterations at once, each in a few orders and with a few accumulators."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from functools import reduce as fold_left
from itertools import accumulate, chain
from typing import get_args

from eqsel import terms as t
from eqsel.terms import Term, UnsupportedError, i16, i32, i64, var
from eqsel.terms.op import LaneOp
from eqsel.terms.term import substitute, variables, walk, walk_while

from ..combine.dot_runs import Dot
from ..matching import PlainView
from . import estimate
from .accumulators import Accumulated, Claim, addends, combined, last_chosen, summed
from .checking import are_equal, reads_within, store_claims
from .delays import Delay
from .iteration import Iteration
from .likeness import Likeness
from .loop import FEWEST_ADDENDS, FEWEST_LANES, Carried, refusing_depth
from .packing import Order, Packer, grouped
from .reductions import LastChoice, Reduction, States, classified
from .scans import Scan
from .stores import packed_stores
from .sums import as_sum, narrowest, scaled
from .unrolling import Unrolled, in_iteration, unrolled

_MOST_TERMS = 3000  # An unrolled body may have this many.
_IDEMPOTENT = (t.smin, t.smax, t.umin, t.umax, t.and_, t.or_)
# Each shape is the width of an accumulator's lanes, and the number of neighbours that a lane adds.
_SUM_SHAPES = ((8, 1), (64, 8), (16, 2), (32, 4), (32, 2))


@dataclass(frozen=True)
class Plan:
    """A packed body for `count` iterations. Its variables are the iteration's, as they are when the body starts."""

    iteration: Iteration
    count: int
    register: int  # This is in bits.
    memory: Term
    outputs: Sequence[Term]  # Only a block has these.
    carried: Sequence[Carried]  # These go from each body to the next, starting from the scalar variables.
    # This gives each scalar variable after some bodies, from the carried ones and the scalars before.
    results: Mapping[Term, Term]
    most_bodies: int | None  # After this many, the results must be taken and the carried variables started afresh.
    unrolled: Unrolled
    claims: Sequence[Claim]
    lanes: Mapping[Term, Term]  # Some of the body's variables stand for these scalars.
    sketch: Sequence[Term] = ()  # These are the roots before their sums are folded, which one instruction often does.
    summing: float = 0  # Folding the sums is taken to cost this many instructions.

    @cached_property
    def roots(self) -> list[Term]:
        return [*self.outputs, *(carried.next for carried in self.carried), self.memory]

    @cached_property
    def varying(self) -> set[Term]:
        return {*self.iteration.streams, *self.iteration.inductions, *(carried.variable for carried in self.carried)}

    @cached_property
    def reads_ahead(self) -> bool:
        """Tells whether the body reads bytes that only the next iteration shows to be there."""
        return not reads_within(self.roots, self.unrolled.readable)

    @cached_property
    def instructions(self) -> float:
        """Estimates the instructions of the whole body."""
        roots = self.sketch or self.roots
        varying = variables(roots) if self.iteration.repeats is None else self.varying
        return estimate.instructions(roots, varying, self.register) + self.summing

    def is_right(self) -> bool:
        """Checks the body against its scalar iterations."""
        stores = store_claims(self.memory, self.unrolled.stores)
        if stores is None or not reads_within(self.roots, self.unrolled.readable_ahead):
            return False
        claims = [*stores, *self.claims]
        packed = substitute([vector for vector, _ in claims], self.lanes)
        scalars = [substitute(lanes, self.lanes) for _, lanes in claims]
        return are_equal(list(zip(packed, scalars, strict=True)))


def _counts(iteration: Iteration, register: int, size: int) -> list[int]:
    """Offers numbers of iterations for a body: the one at which the slowest stream fills a register, and fewer."""
    rates = []
    for stream, _, size_of_access, _ in iteration.accesses:
        step = size_of_access if stream.step.value is None else abs(i64.signed(stream.step.value))
        if step:
            rates.append(step & -step)
    rate = min(rates, default=4)
    most, widest = max(register // 8 // rate, 1), max([4, *(access.size for access in iteration.accesses)])
    trips = None if iteration.repetitions.value is None else iteration.repetitions.value + 1
    while size * most < _MOST_TERMS // 10 and most * rate < 64:
        most *= 2  # A short body needs more work to hide the loop's own.
    counts = [most >> halvings for halvings in range(most.bit_length())]
    if most < FEWEST_LANES:  # The rows of a transform fill the lanes only if they are transposed.
        counts = list(dict.fromkeys([max(register // 8 // widest, most), *counts]))
    counts = [count for count in counts if count * size <= _MOST_TERMS and count <= (trips or count)]
    if trips is not None and trips < 8 * most:
        counts = [count for count in counts if not trips % count and count > 1] or counts
    return counts[:3]


def _packers(
    iteration: Iteration, body: Unrolled, roots: Sequence[Term], homes: Mapping[Term, tuple[Term, int]] = {}
) -> Iterator[Packer]:
    """Yields a packer of the body for each order of lanes."""
    stored = [term for written in body.stores.values() for term in written]
    varying = {*iteration.streams, *iteration.inductions, *(state.variable for state in iteration.states), t.memory}
    varying |= set(body.counters)
    varying |= {Scan.running_total(state.variable) for state in iteration.states}
    likeness = Likeness([*stored, *roots], body, varying)
    further = body.readable if iteration.repetitions.value is not None else body.readable_ahead
    for order in get_args(Order):
        yield Packer(likeness, order, body.readable, further, homes)


def _operands(root: Term) -> list[Term]:
    """Lists the leaves of a tree of one operation."""
    terms = walk_while(root, lambda term: term.op is root.op)
    return [operand for term in terms for operand in term.args if operand.op is not root.op]


def _reduced(packer: Packer, term: Term, claims: list[Claim]) -> Term | None:
    """Packs a long sum, or a tree of minima, maxima or logic, into reductions of vectors."""
    op, totals = term.op, []
    if term.type.is_int and len(as_sum(term).weights) >= FEWEST_ADDENDS:
        for part, factor in addends(packer, term, claims):
            total = t.reduce(part, by=t.add) if part.type.lanes else part
            totals.append(total if factor is None else total * factor)
        return fold_left(t.add, totals)
    if not isinstance(op, LaneOp) or op not in _IDEMPOTENT or len(leaves := _operands(term)) < FEWEST_ADDENDS:
        return None
    for group in grouped(packer.likeness.in_load_order(dict.fromkeys(leaves)), packer.likeness.form):
        claims.append((packed := packer.pack_group(group), group))
        totals.append(t.reduce(packed, by=op) if len(group) > 1 else packed)
    return fold_left(op, totals)


def _with_reductions(packer: Packer, output: Term, claims: list[Claim]) -> Term:
    """Returns a block's result as scalar work on reductions of vectors."""
    reductions: dict[Term, Term] = {}
    pending, seen = [output], {output, *packer.homes}
    for term in pending:
        if (reduction := _reduced(packer, term, claims)) is not None:
            reductions[term] = reduction
        else:
            pending += [operand for operand in term.args if operand not in seen]
            seen.update(term.args)
    stand_ins = {term: var(f"reduced{number}", term.type) for number, term in enumerate(reductions)}
    (outline,) = substitute([output], stand_ins)
    claims.append((scalar := packer.scalar(outline), [outline]))
    return substitute([scalar], {stand_ins[term]: reduction for term, reduction in reductions.items()})[0]


def _of_block(iteration: Iteration, register: int) -> Iterator[Plan]:
    body = unrolled(iteration, 1, iteration.outputs)
    scalars = [value for (value,) in body.values]
    for packer in _packers(iteration, body, scalars):
        with suppress(UnsupportedError):
            claims: list[Claim] = []
            reduced = cache(partial(_with_reductions, packer, claims=claims))
            final = packed_stores(packer, body, reduced)
            outputs = list(map(reduced, scalars))
            yield Plan(iteration, 1, register, final, outputs, (), {}, None, body, claims, {})


def _delayed(
    packer: Packer, delay: Delay, lanes: Sequence[Term], claims: list[Claim], held: dict[Term, Term]
) -> Accumulated:
    """Packs the values that a delay takes, and tells the packer where those of the iterations before are."""
    count = len(lanes)
    claims.append((values := packer.pack(tuple(lanes)), lanes))
    _, last_values = delay.held(count)
    shifted = t.shuffle(last_values, values, mask=range(count - 1, 2 * count - 1))
    passed = [in_iteration(delay.core, number) for number in range(count)]
    packer.homes |= {variable: (shifted, number) for number, variable in enumerate(passed)}
    held |= dict(zip(passed, [delay.core, *substitute(lanes[:-1], held)], strict=True))
    held[last_values] = t.insert_element(t.from_bits(0, values.type), delay.core, count - 1)
    carried, result = delay.carried(values)
    return Accumulated([carried], result)


def _scanned(
    packer: Packer, scan: Scan, lanes: Sequence[Term], claims: list[Claim], held: dict[Term, Term]
) -> Accumulated:
    """Packs a scan's contributions, and tells the packer where its totals are."""
    running = Scan.running_total(scan.variable)
    claims.append((contributions := packer.pack(tuple(lanes)), lanes))
    if scan.is_only_summed:
        return Accumulated([Carried(running, scan.variable, running + t.reduce(contributions, by=t.add))], running)
    totals, carried, result = scan.packed(contributions)
    _, *scalars = accumulate(substitute(lanes, held), t.add, initial=running)
    claims.append((carried.next, [scalars[-1]] * len(lanes)))
    packer.homes |= {in_iteration(scan.after, number): (totals, number) for number in range(len(lanes))}
    held |= {in_iteration(scan.after, number): total for number, total in enumerate(scalars)}
    held[carried.variable] = t.splat(running, totals.type)
    return Accumulated([carried], result)


def _longest_run(parts: Sequence[Term], dots: Sequence[Dot]) -> int:
    """Returns how many neighbours a lane of an accumulator may add.

    Products of more than bytes are added in pairs, unless the machine can square the distances of four bytes.
    """
    factors = [factor for part in parts if part.op is t.mul for factor in part.args]
    are_bytes = all(narrowest(factor, PlainView(), [t.i8])[0].bits == 8 for factor in factors)
    return 8 if are_bytes or any(dot.fields == 4 and dot.signed == (False, False) for dot in dots) else 2


def _accumulating(
    packer: Packer, iteration: Iteration, states: States, body: Unrolled, register: int, dots: Sequence[Dot]
) -> Iterator[Plan]:
    """Yields a plan for each shape that the sums' accumulators can have."""
    count, claims = body.count, list[Claim]()
    fixed = {toggle.variable: Accumulated([], toggle.variable) for toggle in states.toggles}
    held: dict[Term, Term] = {}
    passed_on = body.values[len(states.reductions) + len(states.choices) :]
    for delay, lanes in zip(states.delays, passed_on[len(states.scans) :], strict=True):
        fixed[delay.state.variable] = _delayed(packer, delay, lanes, claims, held)
    for scan, lanes in zip(states.scans, passed_on, strict=False):
        fixed[scan.variable] = _scanned(packer, scan, lanes, claims, held)
    final = packed_stores(packer, body, packer.scalar)
    size = min((access.size for access in iteration.accesses if access.stream.step.value != 0), default=4)
    sums = {}
    accumulating: list[Reduction | LastChoice] = [*states.reductions, *states.choices]
    for state, lanes in zip(accumulating, body.values, strict=False):
        if isinstance(state, Reduction) and state.op is t.add:
            powers = [pow(state.multiplier, later, 1 << state.variable.type.bits) for later in reversed(range(count))]
            sums[state] = addends(packer, fold_left(t.add, map(scaled, lanes, powers)), claims)
        elif count == 1:
            return
        else:
            claims.append((vector := packer.pack(tuple(lanes)), lanes))
            if isinstance(state, Reduction):
                fixed[state.variable] = combined(state, vector)
            else:
                fixed[state.variable] = last_chosen(state, vector, i16 if size <= 2 else i32, iteration.inductions)
    shapes = [(bits, group) for bits, group in _SUM_SHAPES if sums and bits >= 8 * size * min(group, 2)]
    longest = {state: _longest_run([part for part, _ in parts], dots) for state, parts in sums.items()}
    sketch = [final, *(vector_state.next for accumulated in fixed.values() for vector_state in accumulated.carried)]
    sketch += [term for parts in sums.values() for pair in parts for term in pair if term is not None]
    for rank, shape in enumerate([*shapes, None]):
        made, summing = dict(fixed), rank / 10
        for state, parts in sums.items():
            fitted = (32, 2) if shape and shape[1] > longest[state] else shape
            own = summed(state, parts, count, *fitted, register) if fitted else None
            bits, group = fitted if own and fitted else (state.variable.type.bits, 1)
            own = own or summed(state, parts, count, bits, group, register)
            assert own is not None
            made[state.variable] = own
            registers = sum(max(part.type.count * bits / group / register, 1) for part, _ in parts)
            summing += registers * (1 if bits == 8 * size else 1.6 if group > 1 else 2)
        carried = [vector_state for accumulated in made.values() for vector_state in accumulated.carried]
        results = {variable: accumulated.result for variable, accumulated in made.items()}
        most = min(filter(None, (accumulated.most_bodies for accumulated in made.values())), default=None)
        yield Plan(iteration, count, register, final, (), carried, results, most, body, claims, held, sketch, summing)
        if sums and all(made[state.variable].carried[0].variable.type.bits == 8 for state in sums):
            return  # Nothing is better than counting in bytes.


def _twins(by_order: Sequence[Sequence[Plan]]) -> dict[int, int]:
    """Maps each order that gave the same plans as an earlier one to that order."""
    bodies = [[plan.roots for plan in own] for own in by_order]
    return {order: bodies.index(own) for order, own in enumerate(bodies) if own and bodies.index(own) < order}


def _across_iterations(iteration: Iteration, register: int, dots: Sequence[Dot]) -> list[Plan]:
    """Plans bodies in which each iteration has lanes of its own. Raises UnsupportedError if every way fails."""
    states, offered, failure = classified(iteration), list[Plan](), None
    narrow = [condition for delay in states.delays for condition in delay.conditions]
    iteration = replace(iteration, conditions=[*iteration.conditions, *narrow])
    wanted = [reduction.contribution for reduction in states.reductions]
    wanted += [choice.condition if choice.extreme is None else choice.extreme.contribution for choice in states.choices]
    size = len(walk([iteration.memory, *(state.next for state in iteration.states)]))
    twins: dict[int, int] = {}  # An order that packs a short body just as another does is not tried on longer ones.
    for count in reversed(_counts(iteration, register, size)):
        if count == 1 and (states.delays or states.scans or states.toggles):
            continue
        body = unrolled(iteration, count, wanted, states)
        by_order: list[list[Plan]] = []
        for order, packer in enumerate(_packers(iteration, body, list(chain(*body.values)))):
            by_order.append(by_order[twins[order]] if order in twins else [])
            try:
                if order not in twins:
                    by_order[order] += _accumulating(packer, iteration, states, body, register, dots)
            except UnsupportedError as error:
                failure = failure or error
        if count >= FEWEST_LANES:
            twins = _twins(by_order)
        offered = [*chain(*by_order), *offered]
    if failure and not offered:
        raise failure
    return offered


def _across_states(iteration: Iteration, register: int) -> Iterator[Plan]:
    """Plans a body in which the carried variables are the lanes of one vector, and which does one iteration."""
    states = iteration.states
    if len(states) < FEWEST_LANES or len({state.variable.type for state in states}) > 1:
        return
    body = unrolled(iteration, 1, [state.next for state in states])
    nexts = {state.variable: value for state, (value,) in zip(states, body.values, strict=True)}
    vector = var("states", states[0].variable.type.with_lanes(len(states)))
    likeness = next(_packers(iteration, body, list(nexts.values()))).likeness

    def position(variable: Term) -> tuple[int, int]:
        """Returns the position of the first load under the deepest part of a variable's next value."""
        atoms = as_sum(nexts[variable]).weights if variable.type.is_int else [nexts[variable]]
        return likeness.position[max(atoms, key=likeness.depth.__getitem__, default=nexts[variable])]

    order = sorted(nexts, key=position)
    homes = {variable: (vector, place) for place, variable in enumerate(order)}
    lanes = [nexts[variable] for variable in order]
    packer = next(_packers(iteration, body, lanes, homes))
    following, start = packer.pack(tuple(lanes)), t.concat(*order)
    final = packed_stores(packer, body, packer.scalar)
    results = {variable: t.extract_element(*home) for variable, home in homes.items()}
    carried = [Carried(vector, start, following)]
    if set(order).isdisjoint(walk([following, final])):
        yield Plan(
            iteration, 1, register, final, (), carried, results, None, body, [(following, lanes)], {vector: start}
        )


def _has_vectors(plan: Plan) -> bool:
    return any(term.type.lanes >= FEWEST_LANES or term.type.size >= 128 for term in walk(plan.roots))


@refusing_depth()
def plans(iteration: Iteration, register: int, dots: Sequence[Dot] = ()) -> list[Plan]:
    """Lists the distinct plans for registers of so many bits, or raises UnsupportedError with the reason."""
    offered, reason = list[Plan](), "too little of its work is alike"
    if iteration.repeats is None:
        offered += _of_block(iteration, register)
    else:
        with suppress(UnsupportedError):
            offered += _across_states(iteration, register)
        try:
            offered += _across_iterations(iteration, register, dots)
        except UnsupportedError as error:
            reason = str(error)
    distinct = {tuple(plan.roots): plan for plan in reversed(offered) if _has_vectors(plan)}
    if not distinct:
        raise UnsupportedError(reason)
    return list(distinct.values())
