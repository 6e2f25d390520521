"""Decides whether a fault is possible: by polynomial normal form, the integers, bit-vectors, or exhaustion.

A fault is a scalar i1 term that is true on just the inputs for which a claim fails.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, product
from typing import Literal

from pyrsistent import pmap

from eqsel.terms import primitives as p
from eqsel.terms import smt
from eqsel.terms.errors import UnsupportedError
from eqsel.terms.evaluator import Value, lane_value
from eqsel.terms.floating import bits_of, unordered
from eqsel.terms.meaning import expand
from eqsel.terms.numbers import compile_lane
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, VAR, Term, from_bits, substitute, variables, walk
from eqsel.terms.types import Type

from . import arithmetic, solvers
from .clocks import WALL_CLOCK, Clock
from .normal_form import simplified
from .one_bit import at_one_bit

_MOST_EXHAUSTED_BITS = 16
_STEPS_A_SECOND = 2e6  # The evaluator runs at about this rate.
_LEAST_SECONDS = 0.12  # A method is not worth starting for less.


def shown(bits: int, type_: Type) -> str:
    """Returns a lane for a message. A float comes with its bits, which tell NaNs apart."""
    value = lane_value(bits, type_)
    return f"{value} ({bits:#0{type_.bits // 4 + 2}x})" if type_.is_float else str(value)


@dataclass(frozen=True)
class Verdict:
    status: Literal["proved", "refuted", "unknown", "sampled", "approximate"]  # A computed rule is at most sampled.
    reason: str  # It says how it was proved, what goes wrong, or why it is not known.
    counterexample: Mapping[str, Value] = field(default_factory=pmap)
    trials: int = 0  # An unknown program was right on this many random inputs.
    is_one_way: bool = False  # The right side may stand for the left, whose NaN is open, but they are not equal.
    bits: Mapping[Term, int] = field(default_factory=pmap)  # This is the counterexample exactly, by scalar variable.

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __str__(self) -> str:
        exact = {variable.name: shown(bits, variable.type) for variable, bits in self.bits.items()}
        inputs = [f"{name} = {exact.get(name, value)}" for name, value in sorted(self.counterexample.items())]
        text = f"{self.status}: {self.reason}"
        if inputs:
            text += f", on {', '.join(inputs)}"
        if self.trials:
            text += f"; {self.trials} random inputs passed"
        return text

    __repr__ = __str__


@dataclass(frozen=True)
class Outcome:
    method: str
    answer: solvers.Answer


def _is_lanewise(terms: Sequence[Term]) -> bool:
    return all(isinstance(term.op, LaneOp) for term in terms if term.args)


def by_normal_form(fault: Term, seconds: float, clock: Clock = WALL_CLOCK) -> Outcome:
    return _over_integers(fault, seconds, clock, asks=False)


def _over_integers(fault: Term, seconds: float, clock: Clock, *, asks: bool = True) -> Outcome:
    try:
        query = arithmetic.encode([fault], seconds, clock)
    except TimeoutError:
        return Outcome("integer arithmetic", "unknown")
    if not query.script:
        return Outcome("polynomial normal form", "unsat")
    answer = solvers.z3(query, seconds, clock) if asks else "unknown"
    if not isinstance(answer, str):
        answer = dict.fromkeys(variables([fault]), 0) | dict(answer)  # A model leaves out what the encoding never read.
        inputs = tuple(answer)
        answer = answer if _is_lanewise(walk([fault])) and compile_lane(fault, inputs)(*answer.values()) else "unknown"
    return Outcome("integer arithmetic", answer)


def _over_bits(fault: Term, seconds: float, clock: Clock) -> Outcome:
    try:
        query = smt.encode([fault])
    except UnsupportedError:
        return Outcome("bit-vectors", "unknown")
    has_bfloat = "to_fp 8 8" in query.script  # Bitwuzla has only IEEE's own formats.
    return Outcome("bit-vectors", (solvers.z3 if has_bfloat else solvers.bitwuzla)(query, seconds, clock))


def _exhaustively(fault: Term, seconds: float, clock: Clock) -> Outcome:
    inputs = tuple(variables([fault]))
    steps = len(walk(expand([fault]))) << sum(variable.type.bits for variable in inputs)
    if steps > seconds * _STEPS_A_SECOND:
        return Outcome("exhaustion", "unknown")
    clock.spend(steps / _STEPS_A_SECOND)
    is_fault = compile_lane(fault, inputs)
    for bits in product(*[range(1 << variable.type.bits) for variable in inputs]):
        if is_fault(*bits):
            return Outcome("exhaustion", dict(zip(inputs, bits, strict=True)))
    return Outcome("exhaustion", "unsat")


def _by_cases(fault: Term, seconds: float, clock: Clock, amount: Term) -> Outcome:
    """Decides each value of a condition or of a shift amount in turn, and then all the larger amounts at once."""
    deadline, widest = clock.now() + seconds, max(term.type.bits for term in walk([fault]))
    cases = range(min(widest, amount.type.max_unsigned + 1))
    for distance in cases:
        case = simplified(fault, {amount: from_bits(distance, amount.type)})
        answer = decide(case, deadline - clock.now(), clock).answer
        if answer != "unsat":
            return Outcome("cases", answer if isinstance(answer, str) else {**answer, amount: distance})
    if len(cases) > amount.type.max_unsigned:
        return Outcome("cases", "unsat")
    rest = fault & ~p.ult(amount, len(cases))
    return Outcome("cases", _over_bits(rest, deadline - clock.now(), clock).answer)


def _by_one_bit(fault: Term, seconds: float, clock: Clock) -> Outcome:
    weaker = at_one_bit(fault)
    is_proved = weaker is not None and _over_bits(weaker, seconds, clock).answer == "unsat"
    return Outcome("one bit", "unsat" if is_proved else "unknown")


def _fused_twins(terms: Sequence[Term]) -> Iterator[tuple[Term, Term]]:
    """Yields the pairs of fused multiply-adds that differ only in their addends."""
    fused = [term for term in terms if term.op is p.fma and not term.type.lanes]
    return ((a, b) for a, b in combinations(fused, 2) if a.args[:2] == b.args[:2])


def _by_addends(fault: Term, seconds: float, clock: Clock, twins: tuple[Term, Term]) -> Outcome:
    """Proves twin multiply-adds equal by comparing only their addends, which spares the solver a multiplier."""
    deadline, (a, b) = clock.now() + seconds, (twin.args[2] for twin in twins)
    differ = ~(p.eq(bits_of(a), bits_of(b)) | unordered(a, a) & unordered(b, b))
    for question in (differ, substitute([fault], {twins[1]: twins[0]})[0]):
        if decide(question, deadline - clock.now(), clock).answer != "unsat":
            return Outcome("addends", "unknown")
    return Outcome("addends", "unsat")


def _methods(fault: Term) -> Iterator[tuple[Callable[[Term, float, Clock], Outcome], float]]:
    """Yields each method with its share of the time, most promising first."""
    terms = walk(expand([fault]))
    multiplies = any(term.op is p.mul or term.op in p.DIVISIONS for term in terms)
    shifts = (term for term in terms if term.op in (p.shl, p.lshr, p.ashr))
    amounts = [variable for variable in variables(term.args[1] for term in shifts) if variable.type.is_int]
    conditions = [term.args[0] for term in terms if term.op is p.select and term.args[0].op is VAR]
    if len(set(conditions)) == 1 and (multiplies or any(term.type.is_float for term in terms)):
        yield partial(_by_cases, amount=conditions[0]), 0.5
    if twins := next(_fused_twins(walk([fault])), None):
        yield partial(_by_addends, twins=twins), 0.5
    if multiplies and not amounts:
        yield _over_integers, 0.05
    if len(amounts) > 1:
        yield _by_one_bit, 0.3
    yield _over_bits, 0.05
    if _is_lanewise(terms) and sum(variable.type.bits for variable in variables([fault])) <= _MOST_EXHAUSTED_BITS:
        yield _exhaustively, 1
    if amounts:
        yield partial(_by_cases, amount=amounts[0]), 0.7
    yield _over_integers, 0.3
    yield _over_bits, 1


def decide(fault: Term, seconds: float, clock: Clock = WALL_CLOCK) -> Outcome:
    """Tells whether a scalar i1 term can be true. Running out of time is `unknown`, never a pass."""
    deadline, fault = clock.now() + seconds, simplified(fault)
    if fault.op is CONST:
        return Outcome("identity", {} if fault.value else "unsat")
    for method, share in _methods(fault):
        left = deadline - clock.now()
        if left <= 0:
            break
        outcome = method(fault, max(share * left, min(left, _LEAST_SECONDS)), clock)
        if outcome.answer != "unknown":
            return outcome
    return Outcome(f"no method finished in {seconds:.3g} s", "unknown")


def counterexample(model: Mapping[Term, int]) -> Mapping[str, Value]:
    return pmap({term.name: lane_value(bits, term.type) for term, bits in model.items()})


def refuted(reason: str, model: Mapping[Term, int]) -> Verdict:
    return Verdict("refuted", reason, counterexample(model), bits=pmap(model))
