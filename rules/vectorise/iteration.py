"""Analyses one iteration: which values advance by a fixed step, and which stream of memory each access is in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from math import gcd

from eqsel import terms as t
from eqsel.terms import Term, UnsupportedError, from_bits, i1, i64, mem, memory, var
from eqsel.terms.access import (
    CONTIGUOUS,
    LOAD,
    LOOKUP,
    MASKED_LOAD,
    MASKED_STORE,
    STORE,
    accessed_type,
    advance,
    base_and_offset,
)
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.primitives import DIVISIONS
from eqsel.terms.term import CONST, UNDEF, VAR, node, walk

from ..matching import PlainView
from .clamps import with_clamp
from .forwarding import forwarded
from .loop import Access, Carried, Loop, Origin, Stream, comparison, refusing_depth, repetitions, replaced
from .scans import with_unwrapped_totals
from .sums import Sum, as_sum, low_bits, refolded, simplified
from .tables import as_permutations
from .unsinking import with_accesses_unsunk
from .unswitching import unswitched

_MOST_STREAMS = 24
_LONGEST_EXTENDED = 1 << 31  # In this many iterations a 32-bit step cannot overflow 64 bits.
_ZERO = from_bits(0, i64)


@dataclass(frozen=True)
class Iteration:
    """The loop's terms, with each address as a stream's pointer plus a constant."""

    memory: Term
    outputs: Sequence[Term]
    repeats: Term | None
    inductions: Mapping[Term, tuple[Term, Term]]  # Each induction variable has its start and its step.
    states: Sequence[Carried]  # These are the other carried variables.
    streams: Mapping[Term, Stream]  # The keys are their pointers.
    accesses: Sequence[Access]  # These are in the source's order.
    hoisted: Mapping[Term, Term]  # Each new invariant variable stands for this load.
    cells: Mapping[Term, Term]  # Each of these carried variables is left at this fixed address.
    repetitions: Term  # The back edge is taken at least this often.
    assumed: Sequence[Term]  # Without these conditions, even the hoisted loads may fault.
    conditions: Sequence[Term]  # Where these hold, the addresses are as the streams say.
    has_provenance: bool
    is_in_bounds: bool


def _is_field(term: Term) -> bool:
    """LLVM takes bits from a loaded byte before it extends them, but vectors are cheaper to work on once extended."""
    return term.op in (t.lshr, t.and_) and term.args[0].op is LOAD and term.args[1].op is CONST


def _with_extension(term: Term, operands: list[Term]) -> Term:
    """Reads two shifts as an extension, which is how LLVM writes a narrow value that was stored and loaded again."""
    if term.op is t.ashr and operands[0].op is t.shl and operands[0].args[1] is operands[1]:
        kept = term.type.bits - (operands[1].value or 0)
        if kept in (8, 16, 32) and kept < term.type.bits:
            return t.sext(t.trunc(operands[0].args[0], t.integer(kept)), term.type)
    return term.with_args(operands)


class _Analysis:
    """Rewrites a loop's terms so that each address is a stream's pointer plus a constant.

    A cell is a fixed place that the loop stores to. It is named by a load of it, and is carried as a variable.
    """

    def __init__(self, loop: Loop, cells: Sequence[Term]) -> None:
        self._loop = loop
        self.cells = {cell: var(f"cell{number}", cell.type) for number, cell in enumerate(cells)}
        self.contents = {memory: dict(self.cells)}  # The cells hold these values in each state of memory.
        self.varying = {*(carried.variable for carried in loop.carried), *self.cells.values()}
        self.inductions: dict[Term, tuple[Term, Term]] = {}
        self.streams: dict[tuple[frozenset[object], ...], Stream] = {}
        self.accesses: dict[Term, Access] = {}
        self.order: dict[Term, float] = {}  # This numbers the accesses as the source has them.
        self.hoisted: dict[Term, Term] = {}
        self.loads: dict[Term, Term] = {}
        # Each extended index comes with the start and the step that it has if it does not wrap.
        self.extensions: list[tuple[Term, Term, Term]] = []
        self.assumed: list[Term] = []
        self.rewritten: dict[Term, Term] = {}
        self._view = PlainView()
        self._times = {memory: 0}
        self._affine: dict[Term, tuple[Term, Term]] = {}

    def find_inductions(self) -> None:
        """Finds the variables that advance by an invariant step.

        A step may be a load that is not yet hoisted, so this runs again whenever an address needs it.
        """
        for variable, start, following in self._loop.carried:
            if variable in self.inductions or not variable.type.is_int or variable.type is i1:
                continue
            weights, constant = as_sum(following)
            others = {self._invariant_form(atom): weight for atom, weight in weights.items() if atom is not variable}
            if weights.get(variable) == 1 and None not in others and len(others) == len(weights) - 1:
                step = Sum({atom: weight for atom, weight in others.items() if atom is not None}, constant)
                self.inductions[variable] = start, step.term(variable.type)

    def _find_follower(self, variable: Term) -> None:
        """LLVM often keeps a second pointer that trails an induction. It advances alike, if it starts in step."""
        carried = next((state for state in self._loop.carried if state.variable is variable), None)
        if carried is None or variable in self.inductions or not variable.type.is_int:
            return
        weights, distance = as_sum(carried.next)
        leader = next(iter(weights), None)
        if leader in self.inductions and weights == {leader: 1} and self.inductions[leader][1].op is CONST:
            start, step = self.inductions[leader]
            self.assumed.append(t.eq(simplified(start + from_bits(distance, step.type) - step - carried.start), 0))
            self.inductions[variable] = carried.start, step

    def _invariant_form(self, term: Term) -> Term | None:
        """Returns a term as it is before the loop, or None if it varies."""
        if term in self.rewritten:
            return None if self.rewritten[term] in self.varying else self.rewritten[term]
        return None if any(below in self.varying or below is memory for below in walk([term])) else term

    def affine(self, term: Term) -> tuple[Term, Term]:
        """Returns a value in the first iteration, and what each iteration adds to it."""
        if term not in self._affine:
            self._affine[term] = self._affine_form(term)
        return self._affine[term]

    def _affine_form(self, term: Term) -> tuple[Term, Term]:
        op, zero = term.op, from_bits(0, term.type)
        if op in (t.sext, t.zext) and term.args[0].type.bits == 32 and as_sum(term.args[0]).constant:
            return self._extended(term)
        if term not in self.varying:
            if op not in (t.add, t.sub, t.mul, t.shl):
                return term, zero
        elif op is VAR:
            self.find_inductions()
            self._find_follower(term)
            if term in self.inductions:
                return self.inductions[term]
        elif op in (t.sext, t.zext) and term.args[0].type.bits == 32:
            return self._extended(term)
        if op in (t.add, t.sub, t.mul, t.shl, t.trunc):
            starts, steps = (list(side) for side in zip(*map(self.affine, term.args), strict=True))
            if op in (t.mul, t.shl) and steps[1].value == 0:
                steps[1] = starts[1]
            elif op is t.mul and steps[0].value == 0:
                steps[0] = starts[0]
            elif op in (t.mul, t.shl):
                raise UnsupportedError("an address or its counter does not advance by a fixed step")
            is_still = term not in self.varying
            return refolded(term, starts), zero if is_still else simplified(refolded(term, steps))
        raise UnsupportedError("an address or its counter does not advance by a fixed step")

    def _extended(self, term: Term) -> tuple[Term, Term]:
        """Takes a narrow index not to wrap, which is checked at run time."""
        start, step = self.affine(term.args[0])
        weights, constant = as_sum(start)
        wide_start = refolded(term, [Sum(weights, 0).term(start.type)]) + from_bits(constant, term.type)
        wide_step = replaced(resize(step, term.type, t.sext), {})
        self.extensions.append((term, wide_start, wide_step))
        return wide_start, wide_step

    def _stream(self, address: Term) -> tuple[Stream, int]:
        """Returns the stream that an address is in, and the address's offset there."""
        start, step = map(as_sum, self.affine(address))
        key = frozenset(start.weights.items()), frozenset((*step.weights.items(), step.constant))
        if key not in self.streams:
            if len(self.streams) == _MOST_STREAMS:
                raise UnsupportedError("it accesses memory through too many pointers")
            roots = [atom for atom in start.weights if atom in self._loop.pointers]
            is_plain = len(roots) == 1 and start.weights[roots[0]] == 1
            origin: tuple[Term | None, Origin] = (None, "unknown")
            if is_plain:
                origin = roots[0], self._loop.pointers[roots[0]]
            pointer = var(f"pointer{len(self.streams)}", i64)
            self.streams[key] = Stream(pointer, Sum(start.weights, 0).term(i64), step.term(i64), origin)
        return self.streams[key], start.constant

    def _access(self, term: Term, operands: list[Term]) -> Term:
        state, address, *rest = operands
        stream, offset = self._stream(address)
        type_, is_store, time = accessed_type(term), term.type is mem, self._times[term.args[0]]
        self.accesses[term] = Access(stream, offset, type_.bits // 8, is_store)
        self.order[term] = time + 0.5 if is_store else time  # A store comes after the loads of the memory before it.
        if is_store:
            self._times[term], self.contents[term] = time + 1, self.contents[term.args[0]]
        if self._loop.repeats is None or stream.step is not _ZERO:
            while not is_store and state is not memory and base_and_offset(state.args[1])[0] is not stream.pointer:
                state = state.args[0]  # A check at run time shows that other streams do not change what is loaded.
            return node(term.op, term.type, (state, advance(stream.pointer, offset), *rest), (1,))
        if time and any(below in self.hoisted.values() for below in walk([address])):
            raise UnsupportedError("it follows a pointer that a store may have changed")
        loaded = t.load(memory, advance(stream.start, offset), type_)
        if term.op is MASKED_STORE or (term.op is MASKED_LOAD and loaded not in self.hoisted):
            raise UnsupportedError("it accesses a fixed address, but only on a condition")
        first = self.hoisted.setdefault(loaded, var(f"loaded{len(self.hoisted)}", type_))
        # It is loaded before any check, so its address must not rest on an index not wrapping.
        self.loads.setdefault(first, loaded if address in self.varying else t.load(memory, address, type_))
        if is_store:
            self.contents[term] = self.contents[term] | {loaded: rest[0]}
            return state
        return self.contents[term.args[0]].get(loaded, first)

    def _as_byte(self, factor: Term) -> Term:
        """Shows a factor to be an extended byte where its range allows, as a dot product needs it."""
        facts = self._view.facts(factor)
        if factor.op in (t.zext, t.sext) or not (facts.umax <= 255 or -128 <= facts.smin <= facts.smax <= 127):
            return factor
        extended = (t.zext if facts.umax <= 255 else t.sext)(low_bits(factor, t.i8), factor.type)
        self.varying.add(extended)
        return extended

    def rewrite(self, term: Term) -> None:
        operands = [self.rewritten[operand] for operand in term.args]
        if term.type.lanes or (term.type.bits not in (1, 8, 16, 32, 64) and term.type is not mem):
            raise UnsupportedError(f"it works on {term.type}")
        if term.op in CONTIGUOUS:
            new = self._access(term, operands)
        elif term.op is LOOKUP:
            new = as_permutations(term.with_args(operands))
            for made in walk([new], self.varying):
                if not self.varying.isdisjoint(made.args):
                    self.varying.add(made)
        elif term.op is UNDEF:
            new = from_bits(0, term.type)
        elif term.op in DIVISIONS and term.args[1].op is not CONST:
            raise UnsupportedError("it divides by a variable")
        elif term.op is t.zext and term.type.bits <= 32 and _is_field(operands[0]):
            byte, constant = operands[0].args
            self.varying.add(wide := t.zext(byte, term.type))
            new = node(operands[0].op, term.type, (wide, from_bits(constant.attrs[0], term.type)))
        elif term.op is t.mul and term.type.bits > 8 and all(operand in self.varying for operand in operands):
            new = term.with_args(map(self._as_byte, operands))
        elif term.op in (VAR, CONST) or isinstance(term.op, LaneOp):
            new = refolded(term, operands)
        else:
            raise UnsupportedError(f"it has the operation {term.op}")
        if new.args and (new.args[0].type is mem or not self.varying.isdisjoint(operands)):
            self.varying.add(new)
        self.rewritten[term] = new

    def conditions(self, count: Term) -> list[Term]:
        """Returns the conditions that no extended index wraps. It is enough to test the first and last iterations."""
        conditions = [t.ult(count, _LONGEST_EXTENDED)] if self.extensions else []
        for term, wide_start, wide_step in self.extensions:
            for value in (wide_start, simplified(wide_start + wide_step * resize(count, term.type))):
                conditions.append(t.eq(value, term.with_args([t.trunc(value, term.args[0].type)])))
        return conditions


def _rewritten(loop: Loop, cells: Sequence[Term]) -> _Analysis:
    analysis = _Analysis(loop, cells)
    for term in walk(loop.roots):
        analysis.rewrite(term)
    stored = list(analysis.contents[loop.memory])
    if len(stored) > len(cells):  # The loads before the first store to a cell were taken to be invariant.
        return _rewritten(loop, stored)
    fixed = {access for access in analysis.accesses.values() if access.stream.step is _ZERO}
    for store, other in product(fixed if cells else (), repeat=2):
        is_overlap = store.stream == other.stream and store.overlaps(other.offset, other.size)
        if store.is_store and is_overlap and (store.offset, store.size) != (other.offset, other.size):
            raise UnsupportedError("it accesses part of a value that it has stored")
    if len({(loaded.args[1], loaded.type.bits) for loaded in analysis.hoisted}) < len(analysis.hoisted) and cells:
        raise UnsupportedError("it accesses one address as two types")
    return analysis


def _piece_sizes(accesses: Mapping[Term, Access]) -> dict[Term, int]:
    """Finds the accesses that are too wide to be lanes of their stream, as where LLVM has joined two bytes of three."""
    stored = [access for access in accesses.values() if access.is_store]
    sizes = {}
    for term, access in accesses.items():
        step = access.stream.step.value
        size = gcd(access.size, step or 0, *(store.size for store in stored if store.stream is access.stream))
        if step and size < access.size and term.op in (LOAD, STORE):
            sizes[term] = size
    return sizes


def _in_pieces(sizes: Mapping[Term, int], term: Term, operands: list[Term]) -> Term:
    """Splits an access that is in `sizes` into accesses of that many bytes."""
    if term not in sizes:
        return term.with_args(operands)
    state, address, type_ = operands[0], operands[1], accessed_type(term)
    whole, piece, offsets = t.integer(type_.bits), t.integer(8 * sizes[term]), range(0, type_.bits // 8, sizes[term])
    if term.op is LOAD:
        pieces = (t.zext(t.load(state, advance(address, at), piece), whole) for at in offsets)
        shifted = (value << 8 * at if at else value for value, at in zip(pieces, offsets, strict=True))
        return with_type(reduce(t.or_, shifted), type_)
    value = bits_of(operands[2])
    for at in offsets:
        state = t.store(state, advance(address, at), t.trunc(t.lshr(value, 8 * at) if at else value, piece))
    return state


def _cells(loop: Loop, analysis: _Analysis, states: Sequence[Carried]) -> tuple[list[Carried], dict[Term, Term]]:
    """Returns the variables that cells need, and the address at which each cell's variable is stored.

    A cell that is never read, and that only copies a carried variable, needs none of its own.
    """
    contents, owners = analysis.contents[loop.memory], {state.next: state.variable for state in states}
    read = {*walk([*(analysis.rewritten[root] for root in loop.roots), *contents.values()])}
    own, addresses = [], {}
    for cell, variable in analysis.cells.items():
        if variable not in read and contents[cell] in owners:
            addresses[owners.pop(contents[cell])] = cell.args[1]
        else:
            own.append(Carried(variable, analysis.hoisted[cell], contents[cell]))
            addresses[variable] = cell.args[1]
    return own, addresses


@refusing_depth()
def analysed(loop: Loop) -> Iteration:
    """Finds a loop's counters, streams and number of iterations, or raises UnsupportedError with the reason."""
    loop, assumed = unswitched(
        with_unwrapped_totals(with_accesses_unsunk(loop).rewritten(with_clamp).rewritten(_with_extension))
    )
    analysis = _rewritten(loop, ())
    if sizes := _piece_sizes(analysis.accesses):
        loop = loop.rewritten(partial(_in_pieces, sizes))
        analysis = _rewritten(loop, ())
    starts: dict[Term, Term] = {}
    if not analysis.extensions:  # The starts are loaded before any check that an index does not wrap.
        loop, starts = forwarded(loop, analysis.accesses)
    if starts:
        analysis = _rewritten(loop, ())
    analysis.find_inductions()
    new, count, repeats = analysis.rewritten, _ZERO, None
    if loop.repeats is not None:
        repeats = new[loop.repeats]
        test = comparison(repeats)
        try:
            sides = [analysis.affine(side) for side in test[1:]] if test else []
        except UnsupportedError:
            sides = []
        if test is None or not sides:
            raise UnsupportedError("its number of iterations is not known when it starts")
        count = repetitions(test[0], *sides)
    others = [state for state in loop.carried if state.variable not in analysis.inductions]
    states = [state._replace(next=new[state.next]) for state in others]
    cell_states, cells = _cells(loop, analysis, states)
    return Iteration(
        new[loop.memory],
        [new[output] for output in loop.outputs],
        repeats,
        analysis.inductions,
        [*states, *cell_states],
        {stream.pointer: stream for stream in analysis.streams.values()},
        [analysis.accesses[term] for term in sorted(analysis.order, key=analysis.order.__getitem__)],
        analysis.loads | starts,
        cells,
        count,
        [*assumed, *analysis.assumed],
        analysis.conditions(count),
        loop.has_provenance,
        loop.is_in_bounds,
    )
