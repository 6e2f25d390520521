"""Rules out faults that are too large for a solver whole, by cutting them where the two sides agree.

What both sides share becomes a fresh variable. Values that agree on every trial are proved equal, from the inputs up,
and then are shared too. No cut is trusted: a fault is ruled out only by proofs, and found only by an input that has it.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Literal, NamedTuple

from eqsel.rules.proof.decide import Outcome, by_normal_form, decide
from eqsel.rules.proof.equivalence import up_to_renaming
from eqsel.terms import primitives as p
from eqsel.terms.access import memory
from eqsel.terms.term import CONST, VAR, Term, fold, part_of, var, variables, walk
from eqsel.terms.types import i1, mem

from .behaviour import FALSE, TRUE
from .deadline import check_time
from .fields import sliced
from .simplifying import Simplifier
from .simulation import Simulation, Values, Witness

Finding = Witness | Literal["unsat", "unknown"]
Sides = tuple[Sequence[Term], Sequence[Term]]  # These are the source's terms in a fault, and the code's.

_BUDGETS = 0.3, 1.5  # Each question gets this many seconds in the passes before the last.
_GLANCE = 18  # This many trials spare the solver most cuts that are too shallow.
_LARGE = 60  # For a question with this many terms, a normal form is tried first.
_DEPTHS = 0, 2, 5  # Each attempt in turn keeps this many levels of shared operations under a cut.
_CUT = var("cut", mem)


class Claim(NamedTuple):
    """The claim that no input makes `fault` true."""

    what: str
    fault: Term
    sides: Sides
    excuse: Term = FALSE  # Where this holds the source leaves a choice, so the fault refutes nothing.
    is_of_values: bool = False  # If set, each side is a single value, and the fault is that they differ.


def _tells_a_range(term: Term) -> bool:
    """Tells whether an operation bounds its result, which a cut above it would hide from the solver."""
    is_field = term.op in (p.lshr, p.ashr, p.and_) and term.args[1].op is CONST
    return is_field or term.op in (p.zext, p.sext, p.trunc, p.reinterpret)


def _frontier(fault: Term, shared: set[Term], depth: int) -> list[Term]:
    """Returns the shared values that lie so many operations below the highest shared ones."""
    left, frontier = {fault: depth}, []
    for term in reversed(walk([fault])):
        if term not in left or not term.args:
            continue
        is_counted = term in shared and not _tells_a_range(term)
        if term.op is p.READ_BYTE or (is_counted and left[term] <= 0):
            frontier.append(term)
        else:
            below = left[term] - 1 if is_counted else left[term]
            left.update((arg, max(left.get(arg, 0), below)) for arg in term.args)
    return frontier


def _decide(question: Term, seconds: float) -> Outcome:
    """Asks the solver, unless a few trial inputs already satisfy the question."""
    return Outcome("", {}) if 1 in Simulation(_GLANCE, 0)(question) else decide(question, seconds)


class Prover:
    def __init__(self, simple: Simplifier, premises: Sequence[Term], simulation: Simulation, deadline: float) -> None:
        self._simple, self._premises, self.simulation, self.deadline = simple, premises, simulation, deadline
        self._merged: dict[Term, Term] = {}  # Each pair is proved equal wherever the premises hold.
        self._current: dict[Term, Term] = {}
        # Each question and method has an answer, and the seconds that the solver was allowed for it.
        self._answers: dict[tuple[Term, object], tuple[str, float]] = {}
        self.methods: set[str] = set()
        self.cuts = 0

    @cached_property
    def premise(self) -> Term:
        return reduce(p.and_, self._premises, TRUE)

    @cached_property
    def _valid(self) -> list[int]:
        return [trial for trial, holds in enumerate(self.simulation(self.premise)) if holds]

    def signature(self, term: Term) -> Values:
        """Returns a term's values on the trial inputs that meet the premises."""
        values = self.simulation(term)
        return values if len(self._valid) == len(values) else tuple([values[trial] for trial in self._valid])

    def current(self, root: Term) -> Term:
        """Rewrites a term with the cuts made so far."""
        current = self._current
        if not self._merged:
            return current.get(root, root)
        for term in walk([root], current):
            args = tuple([current[arg] for arg in term.args])
            made = term if args == term.args else self._simple.make(term.with_args(args))
            current[term] = self._merged.get(made, made)
        return current.get(root, root)

    def _ask(self, question: Term, seconds: float, method: Callable[[Term, float], Outcome] = _decide) -> str:
        key, seconds = up_to_renaming(question), min(seconds, self.deadline - time.monotonic())
        answer, given = self._answers.get((key, method), ("unknown", 0))
        if answer == "unknown" and seconds > given:
            outcome = method(key, seconds)
            answer = outcome.answer if isinstance(outcome.answer, str) else "sat"
            self._answers[key, method] = answer, seconds
            if answer == "unsat":
                self.methods.add(outcome.method)
        return answer

    def _cut(self, fault: Term, frontier: Sequence[Term]) -> Term:
        """Makes a variable of each term of the frontier. Returns the fault with the premises about its inputs alone.

        Leaving out a premise can only make a proof harder.
        """
        check_time()
        fresh = {term: part_of(_CUT, place, term.type) for place, term in enumerate(frontier)}
        cut, *premises = fold([fault, *map(self.current, self._premises)], Term.with_args, fresh)
        inputs = set(variables([cut])) if premises else set()
        return reduce(p.and_, [premise for premise in premises if inputs.issuperset(variables([premise]))], cut)

    def _questions(self, fault: Term, sides: Sides) -> Iterator[Term]:
        """Yields the fault cut at greater and greater depths, and at last with only the reads of memory cut."""
        left, right = (set(walk(map(self.current, side))) for side in sides)
        for depth in _DEPTHS:
            yield self._cut(fault, _frontier(fault, left & right, depth))
        yield self._cut(fault, _frontier(fault, set(), 0))

    def _locally(self, fault: Term, sides: Sides, seconds: float) -> str:
        """Tries to rule out a fault by its cut forms. With no time, it only looks up the answers for other lanes."""
        if fault is FALSE:
            return "unsat"
        for question in self._questions(fault, sides):
            answer = self._ask(question, 0)
            if answer == "unknown" and len(walk([question])) > _LARGE and self._is_normal(fault, seconds):
                return "unsat"
            if answer != "sat" and (answer := self._ask(question, seconds)) != "sat":
                return answer
        return "sat"

    def _is_normal(self, fault: Term, seconds: float) -> bool:
        """Long sums and extremes are equal by their normal forms, which need the ranges that a cut hides."""
        return self._ask(self._cut(fault, _frontier(fault, set(), 0)), seconds, by_normal_form) == "unsat"

    def _pairs(self, sides: Sides) -> Iterator[tuple[Term, Term]]:
        """Yields a value of one side, and a term of the other that may stand for it."""
        left, right = (dict.fromkeys(walk(map(self.current, side))) for side in sides)
        index: dict[tuple[int, Values], list[Term]] = defaultdict(list)
        for term in right:
            if term.args and term not in left and self._varies(term):
                index[term.type.bits, self.signature(term)].append(term)
        widths = sorted({bits for bits, _ in index}, reverse=True)
        for term in left:
            if not term.args or not self._varies(term):
                continue
            for bits in widths if term.type.is_int else [term.type.bits]:
                for narrow in self._views(term, bits):
                    for other in index.pop((bits, self.signature(narrow)), ()):
                        if other.type is narrow.type:
                            yield from self._substitutions(term, narrow, other, is_shared=term in right)

    def _views(self, term: Term, bits: int) -> list[Term]:
        """Returns a value as the code might hold it in so many bits: extended, cut down, or word by word."""
        if bits == term.type.bits:
            return [term]
        if bits < 8:
            return []
        if bits > term.type.bits:
            return [self._simple(extension, term.type.with_bits(bits), term) for extension in (p.zext, p.sext)]
        starts = range(0, term.type.bits - bits + 1, bits) if bits >= 32 else [0]
        return [self._simple.built(sliced(self._simple.fields(term), start, bits)) for start in starts]

    def _substitutions(self, term: Term, narrow: Term, other: Term, *, is_shared: bool) -> Iterator[tuple[Term, Term]]:
        """A value that the code holds in fewer bits is best seen as their extension."""
        if other.type.bits < term.type.bits and not is_shared:
            for extension in (p.zext, p.sext):
                if self.signature(extended := extension(other, term.type)) == self.signature(term):
                    yield term, extended
                    break
        yield other, narrow

    def _varies(self, term: Term) -> bool:
        """Tells whether a term is far enough from constant over the trials for its signature to mean something."""
        values = self.signature(term)
        return bool(values) and max(values.count(values[0]), values.count(values[-1])) <= len(values) - 2

    def _sweep(self, sides: Sides, seconds: float) -> None:
        """Proves equal the values that agree on every trial, and merges them."""
        for pair in self._pairs(sides):
            if time.monotonic() > self.deadline:
                return
            old, new = map(self.current, pair)
            if old.op in (VAR, CONST) or old in walk([new]):
                continue
            if self._locally(differ(self._simple, old, new), ([old], [new]), seconds) == "unsat":
                self._merged[old], self.cuts = new, self.cuts + 1
                self._current.clear()

    def exactly(self, fault: Term, seconds: float) -> Finding:
        """Decides a fault without any cut, with every premise and with memory as it is."""
        whole = fault & self.premise
        reads = {part_of(_CUT, at, term.type): term for at, term in enumerate(walk([whole])) if term.op is p.READ_BYTE}
        outcome = decide(reduce(p.and_, map(p.eq, reads, reads.values()), whole), seconds)
        if outcome.answer == "unsat":
            self.methods.add(outcome.method)
        if isinstance(outcome.answer, str):
            return outcome.answer
        model: Mapping[Term, int] = outcome.answer
        return {reads.get(term, term): bits for term, bits in model.items() if term is not memory}

    def shows(self, claims: Iterable[Claim]) -> bool:
        return all(self.rule_out(claim, wants_witness=False) == "unsat" for claim in claims)

    def rule_out(self, claim: Claim, *, wants_witness: bool = True) -> Finding:
        """Returns "unsat" if the claim is proved, an input if that has the fault, and otherwise "unknown"."""
        fault, sides = claim.fault, claim.sides
        if self._locally(self.current(fault), sides, 0) == "unsat":
            return "unsat"
        if 1 in (values := self.signature(fault)):
            return self.simulation.witness(self._valid[values.index(1)])
        answer = "unknown"
        for seconds in _BUDGETS:
            if (answer := self._locally(self.current(fault), sides, seconds)) == "unknown":
                self._sweep(sides, seconds)
                answer = self._locally(self.current(fault), sides, seconds)
            if answer != "unknown":
                break
        if answer == "unknown":
            answer = self._locally(self.current(fault), sides, self.deadline - time.monotonic())
        if answer == "sat" and wants_witness:
            return self.exactly(fault, max(self.deadline - time.monotonic(), 0))
        return "unsat" if answer == "unsat" else "unknown"


def differ(simple: Simplifier, a: Term, b: Term) -> Term:
    """Builds the condition that two values have different bits."""
    bits = [value if value.type.is_int else simple.built(simple.fields(value)) for value in (a, b)]
    return simple(p.xor, i1, simple(p.eq, i1, *bits), TRUE)
