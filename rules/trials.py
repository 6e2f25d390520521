"""Runs both sides of an equation on the inputs that are most likely to tell them apart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from random import Random
from typing import Any

from eqsel.terms import EvaluationError, Term, Type, mem
from eqsel.terms.edges import edges
from eqsel.terms.evaluator import evaluate_bits
from eqsel.terms.meaning import scalarise
from eqsel.terms.numbers import compile_lane
from eqsel.terms.term import CONST, variables, walk

from .equation import Equation, RuleError
from .proof.decide import shown
from .proof.equivalence import misaligned, open_part, whole_reads
from .proof.nans import up_to_nans

_TRIES = 100
"""An input is mutated this many times for each lane of a premise before it is given up."""
_VSCALES = (1, 2, 3, 4)

Inputs = Mapping[Term, int]
"""The bits of each lane of each variable."""


@dataclass(frozen=True)
class _Memory:
    """Every address is mapped, to a byte that looks random. The memory notes which addresses are touched."""

    touched: set[int]
    written: Mapping[int, int] = field(default_factory=dict)

    def __contains__(self, address: int) -> bool:
        self.touched.add(address)
        return True

    def __getitem__(self, address: int) -> int:
        return self.written.get(address, hash((address, 0)) >> 8 & 0xFF)

    def set(self, address: int, byte: int) -> _Memory:
        return _Memory(self.touched, {**self.written, address: byte})


def _lane(type_: Type, others: Sequence[int], random: Random) -> int:
    """Draws mostly an edge of the type, or a value that is related to another in the example."""
    other, anything = random.choice(others), random.getrandbits(type_.bits)
    small = random.getrandbits(random.randint(0, type_.bits))
    choices = [random.choice(edges(type_)), anything, other]
    if type_.is_float:
        choices += [random.choice(edges(type_)), random.choice((0, -type_.min_signed))]
    else:
        choices += random.choices((0, 1, -1, type_.min_signed, type_.max_signed), k=3)
        choices += [small, ~small, random.randint(0, type_.bits), 1 << (other - 1) % type_.bits]
        choices += [other + random.choice((-1, 1)), random.choice((-other, ~other)), type_.bits - other]
        choices.append(other + (1 << random.choice((8, 16, 32))) - 1)
    return random.choice(choices) & type_.max_unsigned


class _Trial:
    """An equation at one vscale, as scalar terms."""

    def __init__(self, equation: Equation, vscale: int) -> None:
        self._type = equation.left.type
        self._count = self._type.count_at(vscale)
        self._sides = [self._scalars(side, vscale) for side in (equation.left, up_to_nans(equation).right)]
        premises = [lane for lanes in scalarise(equation.premises, vscale) for lane in lanes]
        terms = walk([*self._sides[0], *self._sides[1], *premises])
        self._numbers = [0, *(term.attrs[0] for term in terms if term.op is CONST)]
        self._memories = [variable for variable in variables(terms) if variable.type is mem]
        self._lanes = [variable for variable in variables(terms) if variable.type is not mem]
        tested = [tuple(variables([premise])) for premise in premises]
        self._tests = list(zip(tested, map(compile_lane, premises, tested), strict=True))

    @staticmethod
    def _scalars(side: Term, vscale: int) -> list[Term]:
        """Returns the result's lanes, then whatever else is read, and last whether an access is misaligned."""
        scalars = [lane for lanes in scalarise([side, *whole_reads([side])], vscale) for lane in lanes]
        return [*scalars, misaligned(scalars)]

    def _unmet(self, inputs: Inputs) -> tuple[Term, ...] | None:
        """Returns the variables of a premise that these inputs do not meet."""
        return next((lanes for lanes, test in self._tests if not test(*map(inputs.__getitem__, lanes))), None)

    def inputs(self, count: int, random: Random) -> Iterator[Inputs]:
        """Yields random inputs that meet the premises.

        Each input is a mutation of the last good one, so a premise that is seldom true by chance tends to stay true.
        """
        last = dict.fromkeys(self._lanes, 0)
        for _ in range(count):
            inputs = dict(last)
            for lane in self._lanes:
                if random.random() < 0.8:
                    inputs[lane] = _lane(lane.type, [random.choice(self._numbers), *inputs.values()], random)
            for _ in range(_TRIES * len(self._tests)):
                if not (unmet := self._unmet(inputs)):
                    break
                lane = random.choice(unmet)
                inputs[lane] = _lane(lane.type, [random.choice(self._numbers), *inputs.values()], random)
            if self._unmet(inputs) is None:
                yield (last := inputs)

    def _run(self, side: Sequence[Term], inputs: Inputs) -> tuple[Sequence[Any], set[int], bool]:
        """Returns a side's lanes, the addresses that it touches, and whether an access is misaligned."""
        memory = _Memory(set())
        values: dict[Term, Any] = {lane: (bits,) for lane, bits in inputs.items()}
        values.update(dict.fromkeys(self._memories, memory))
        *lanes, is_misaligned = evaluate_bits(side, values)
        return lanes[: self._count], memory.touched, is_misaligned == (1,)

    def fault(self, inputs: Inputs) -> str | None:
        """Returns what the right side does wrong on these inputs."""
        try:
            wanted, allowed, is_undefined = self._run(self._sides[0], inputs)
        except EvaluationError:
            return None
        if is_undefined or self._unmet(inputs) is not None:
            return None
        try:
            got, touched, is_misaligned = self._run(self._sides[1], inputs)
        except EvaluationError:
            return "the right side traps, and the left does not"
        if is_misaligned:
            return "the right side claims an alignment that the address lacks"
        if extra := touched - allowed:
            return f"the right side touches the byte at {min(extra):#x}, which may be unmapped"
        if self._type is mem:
            changed = (address for address in touched | allowed if wanted[0][address] != got[0][address])
            return next((f"the byte at {address:#x} differs" for address in changed), None)
        for lane, ((left,), (right,)) in enumerate(zip(wanted, got, strict=True)):
            if left != right:
                place = f"in lane {lane}, " if self._type.lanes else ""
                return f"{place}the left side is {shown(left, self._type)} and the right is {shown(right, self._type)}"
        return None

    def shrunk(self, inputs: Inputs) -> Inputs:
        for lane in inputs:
            simpler = ({**inputs, lane: bits} for bits in (0, 1, lane.type.max_unsigned))
            inputs = next(filter(self.fault, simpler), inputs)
        return inputs


_trial_of = lru_cache(maxsize=64)(_Trial)


def try_equation(name: str, equation: Equation, trials: int, random: Random) -> int:
    """Raises RuleError if the sides differ on some input. Otherwise it gives how many inputs met the condition."""
    if equation.left.type is not equation.right.type:
        raise RuleError(f"{name}: {equation.left} has type {equation.left.type}, and {equation.right} has not")
    if (part := open_part([equation.right], [equation.left])) is not None:
        raise RuleError(f"{name}: {part.op} has several right values on some inputs, and the left side has one")
    vscale = random.choice(_VSCALES) if equation.is_scalable else 1
    trial, met = _trial_of(equation, vscale), 0
    for inputs in trial.inputs(trials, random):
        met += 1
        if trial.fault(inputs):
            inputs = trial.shrunk(inputs)
            values = [f"{lane.name}: {lane.type} = {shown(bits, lane.type)}" for lane, bits in inputs.items()]
            if equation.is_scalable:
                values.append(f"vscale = {vscale}")
            raise RuleError(f"{name}: {equation}: {trial.fault(inputs)}, on {', '.join(values)}")
    return met
