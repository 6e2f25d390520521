"""Unrolls an iteration symbolically, into loads of the memory that it starts with and stores to distinct addresses.

Two streams are taken not to overlap, which `overlap` gives the conditions for.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import NamedTuple

from eqsel import terms as t
from eqsel.terms import Term, Type, UnsupportedError, const, from_bits, i1, i64, mem, memory
from eqsel.terms.access import (
    CONTIGUOUS,
    MASKED_LOAD,
    accessed_type,
    advance,
    base_and_offset,
    mask_of,
)
from eqsel.terms.term import CONST, fold, substitute, walk

from .iteration import Iteration
from .loop import Carried, replaced
from .reductions import NO_STATES, States
from .scans import Scan
from .sums import refolded, simplified

ALWAYS = const(1, i1)
Place = tuple[Term, int, int]  # This is a base address, an offset and a size.
_LARGEST_RECORD = 512  # This is in bytes.
_LONGEST_GAP = 8  # A wide load may cross this many unused bytes of an object.
_MOST_ATOMS = 12  # A truth table may have this many.


class Written(NamedTuple):
    value: Term
    guard: Term


Spans = Mapping[Term, Sequence[range]]
"""For each base address, the ranges of offsets that may be read."""


@dataclass(frozen=True)
class Unrolled:
    count: int
    stores: Mapping[tuple[Term, int], Written]  # The keys are base addresses and offsets.
    # Each iteration has a value for each wanted term, then each scan, then each delay.
    values: Sequence[Sequence[Term]]
    counters: Mapping[Term, Term]  # Each of these terms stands for this carried value in some iteration.
    matrices: Mapping[Term, Term]  # The base addresses of one stream, or of one matrix's rows, have the same value.
    readable: Spans
    readable_ahead: Spans  # These may be read if one more iteration follows.


def is_tautology(condition: Term) -> bool:
    """Tells whether a condition is always true, by a truth table in which each comparison is a variable."""
    logic = (t.and_, t.or_, t.xor, t.select)
    terms, pending = {condition: None}, [condition]
    for term in pending:
        if term.op in logic:
            pending += [operand for operand in term.args if operand not in terms]
            terms |= dict.fromkeys(term.args)
    atoms = [term for term in terms if term.op not in logic and term.op is not CONST]
    if len(atoms) > _MOST_ATOMS:
        return False
    ones = (1 << (1 << len(atoms))) - 1
    columns = {atom: ones // ((1 << (1 << place)) + 1) for place, atom in enumerate(atoms)}

    def table(term: Term, operands: list[int]) -> int:
        if term.op is CONST:
            return ones if term.value else 0
        a, b = operands[:2]
        if term.op is t.select:
            return a & b | ~a & operands[2]
        return a & b if term.op is t.and_ else a | b if term.op is t.or_ else a ^ b

    return fold([condition], table, columns)[0] == ones


def _either(guards: Iterable[Term]) -> Term:
    """Returns the condition that at least one guard holds."""
    distinct = list(dict.fromkeys(guards))
    if ALWAYS in distinct:
        return ALWAYS
    joined = reduce(t.or_, distinct)
    return ALWAYS if len(distinct) > 1 and is_tautology(joined) else joined


def _spans(accesses: Iterable[Place], has_provenance: bool) -> Spans:
    """Merges accesses into ranges of readable offsets. Within one object, a short gap is readable too."""
    longest_gap = _LONGEST_GAP if has_provenance else 0
    spans: dict[Term, list[range]] = defaultdict(list)
    for base, offset, size in sorted(accesses, key=lambda access: access[1]):
        own = spans[base]
        if own and offset <= own[-1].stop + longest_gap:
            own[-1] = range(own[-1].start, max(own[-1].stop, offset + size))
        else:
            own.append(range(offset, offset + size))
    return spans


def span_around(spans: Spans, base: Term, start: int, stop: int) -> range | None:
    return next((span for span in spans.get(base, ()) if span.start <= start and stop <= span.stop), None)


def _certain(steps: Sequence[Term]) -> list[Place]:
    """Lists the places that an iteration accesses whichever way it branches."""
    guards = defaultdict(list)
    for term in steps:
        if term.op in CONTIGUOUS:
            guards[*base_and_offset(term.args[1]), accessed_type(term).bits // 8].append(mask_of(term))
    return [place for place, conditions in guards.items() if _either(conditions) is ALWAYS]


class _Memory:
    """The stores so far. A time is a number of them."""

    def __init__(self, readable: Spans) -> None:
        self._readable, self.time, self.iteration_start = readable, 0, 0
        self.history: dict[tuple[Term, int], list[tuple[int, Written]]] = defaultdict(list)
        # This records when each byte was first stored, and how.
        self._owners: dict[tuple[Term, int], tuple[int, int, Type]] = {}

    def _check_shape(self, base: Term, offset: int, type_: Type, time: int) -> None:
        for byte in range(offset, offset + type_.bits // 8):
            owner = self._owners.get((base, byte))
            if owner and owner[0] < time and owner[1:] != (offset, type_):
                raise UnsupportedError("it accesses part of a value that it has stored")

    def store(self, base: Term, offset: int, value: Term, guard: Term) -> None:
        self._check_shape(base, offset, value.type, self.time)
        for byte in range(offset, offset + value.type.bits // 8):
            self._owners.setdefault((base, byte), (self.time, offset, value.type))
        history = self.history[base, offset]
        if history and guard is not ALWAYS:
            earlier = history[-1][1]
            value, guard = t.select(guard, value, earlier.value), _either([earlier.guard, guard])
        history.append((self.time, Written(value, guard)))
        self.time += 1

    def load(self, base: Term, offset: int, type_: Type, guard: Term, time: int) -> Term:
        self._check_shape(base, offset, type_, time)
        earlier = [written for stored, written in self.history.get((base, offset), ()) if stored < time]
        if earlier and self.history[base, offset][0][0] < self.iteration_start:
            raise UnsupportedError("each iteration loads what one just before it has stored")
        if earlier and earlier[-1].guard is ALWAYS:
            return earlier[-1].value
        if span_around(self._readable, base, offset, offset + type_.bits // 8):
            loaded = t.load(memory, advance(base, offset), type_)
        else:
            loaded = t.masked_load(memory, advance(base, offset), guard, from_bits(0, type_))
        return t.select(earlier[-1].guard, earlier[-1].value, loaded) if earlier else loaded


def in_iteration(variable: Term, number: int) -> Term:
    """Returns a variable for what a delay or a scan passes on in one iteration. Packing finds it in a vector."""
    return t.var(f"{variable.name}_in{number}", variable.type)


def _places(iteration: Iteration, count: int) -> list[dict[Term, tuple[Term, int]]]:
    """Gives each pointer in each iteration as a base address and an offset."""
    places = [{pointer: (pointer, 0) for pointer in iteration.streams}]
    for _ in range(count):
        following = {}
        for pointer, (base, offset) in places[-1].items():
            step = iteration.streams[pointer].step
            following[pointer] = (base + step, 0) if step.value is None else (base, offset + i64.signed(step.value))
        places.append(following)
    return places


def _fields_before(iteration: Iteration, steps: Sequence[Term], certain: Sequence[Place]) -> Iterator[Place]:
    """Yields a block's conditional loads that lie between a pointer and a certain access through it, in one object."""
    if iteration.repeats is not None or not iteration.is_in_bounds:
        return
    for term in steps:
        if term.op is MASKED_LOAD:
            pointer, offset = base_and_offset(term.args[1])
            stream, size = iteration.streams[pointer], term.type.bits // 8
            ends = (end for other, end, _ in certain if other is pointer and end <= _LARGEST_RECORD)
            if stream.start is stream.origin[0] and 0 <= offset <= max(ends, default=0) - size:
                yield pointer, offset, size


def _toggled(toggle: Carried, number: int) -> Term:
    """Returns a toggle's value in one iteration of a body. A body always starts at an even iteration of the loop."""
    return replaced(toggle.next, {toggle.variable: toggle.start}) if number % 2 else toggle.start


def unrolled(iteration: Iteration, count: int, wanted: Sequence[Term], states: States = NO_STATES) -> Unrolled:
    """Runs `count` iterations, and gives their stores and the values of the `wanted` terms.

    Only delays, scans and toggles advance. So a wanted term may use another state only if `count` is 1.
    """
    delays, scans = states.delays, states.scans
    wanted = [*wanted, *(scan.contribution for scan in scans), *(delay.value for delay in delays)]
    nexts = {state.variable: state.next for state in iteration.states}
    made = {scan.variable: scan.after - scan.contribution for scan in scans if not scan.is_only_summed}
    made |= {nexts[scan.variable]: scan.after for scan in scans if not scan.is_only_summed}
    final, *wanted = substitute([iteration.memory, *wanted], made)
    steps = walk([final, *wanted])
    places, certain = _places(iteration, count), _certain(steps)
    certain += list(_fields_before(iteration, steps, certain))
    for pointer, stream in iteration.streams.items():
        # Without a certain access, nothing keeps the stream's extent from wrapping around the address space.
        if stream.step.value is None and all(place[0] is not pointer for place in certain):
            raise UnsupportedError("it has a stride that is not constant, and uses it only on a condition")
    touched = [[(at[pointer][0], at[pointer][1] + offset, size) for pointer, offset, size in certain] for at in places]
    readable = _spans(chain(*touched[:-1]), iteration.has_provenance)
    state, counters = _Memory(readable), dict[Term, Term]()
    current = {scan.variable: Scan.running_total(scan.variable) for scan in scans}
    rows = []
    for number, place in enumerate(places[:-1]):
        state.iteration_start = state.time
        current |= {scan.after: in_iteration(scan.after, number) for scan in scans}
        current |= {delay.state.variable: delay.extended(in_iteration(delay.core, number)) for delay in delays}
        current |= {toggle.variable: _toggled(toggle, number) for toggle in states.toggles}
        for passed in (*(scan.after for scan in scans), *(delay.core for delay in delays)):
            counters[in_iteration(passed, number)] = passed
        values, times = dict(current), {memory: state.time}
        for term in steps:
            induction = term.args[0] if term.op is t.trunc else term
            if induction in iteration.inductions:
                distance = iteration.inductions[induction][1] * from_bits(number, induction.type)
                if term is not induction:
                    distance = refolded(term, [simplified(distance)])
                values[term] = term + simplified(distance)
                counters[values[term]] = term
            elif term.args and term.args[0].type is mem:
                pointer, offset = base_and_offset(term.args[1])
                base, offset = place[pointer][0], place[pointer][1] + offset
                guard = values.get(mask_of(term), ALWAYS)
                if term.type is mem:
                    state.store(base, offset, values[term.args[2]], guard)
                    times[term] = state.time
                else:
                    values[term] = state.load(base, offset, term.type, guard, times[term.args[0]])
            elif term not in current:
                values[term] = refolded(term, [values[operand] for operand in term.args])
        rows.append([values[term] for term in wanted])
        current |= {scan.variable: values[scan.variable] + values[scan.contribution] for scan in scans}
    return Unrolled(
        count,
        {address: history[-1][1] for address, history in state.history.items()},
        list(zip(*rows, strict=True)),
        counters,
        {base: iteration.streams[pointer].matrix for place in places for pointer, (base, _) in place.items()},
        readable,
        _spans(chain(*touched), iteration.has_provenance),
    )
