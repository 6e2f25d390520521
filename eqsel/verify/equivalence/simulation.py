"""Runs flat terms on many inputs at once. It finds most faults before a solver is asked, and suggests cuts."""

from collections.abc import Collection, Mapping
from random import Random

from eqsel.terms import primitives as p
from eqsel.terms.access import memory
from eqsel.terms.edges import edges
from eqsel.terms.numbers import function_of
from eqsel.terms.term import CONST, VAR, Term, walk
from eqsel.terms.types import Type, i8

from .deadline import check_time

Witness = Mapping[Term, int]  # It gives the bits of variables, and of reads of memory.
Values = tuple[int, ...]  # There is one for each trial.
_RANDOM_BITS, _EDGES, _SMALL, _SIGNED = range(4)  # These are the styles in which a lane is drawn.
_STYLES = 6  # In the trials of the other two styles, each lane has a style of its own.


def _lane(random: Random, type_: Type, style: int) -> int:
    if style > _SIGNED:
        style = random.randrange(4)
    if style == _EDGES:
        return random.choice(edges(type_))
    if type_.is_float:
        exponent = (type_.max_signed >> type_.precision) + random.randint(-4, 10) << type_.precision - 1
        usual = exponent | random.getrandbits(type_.precision - 1) | random.getrandbits(1) << type_.bits - 1
        return random.getrandbits(type_.bits) if style == _RANDOM_BITS else usual
    if style == _RANDOM_BITS:
        return random.getrandbits(type_.bits)
    width = random.randint(1, 5 if style == _SMALL else type_.bits)
    bits = random.getrandbits(min(width, type_.bits))
    return -bits & type_.max_unsigned if style == _SIGNED and random.getrandbits(1) else bits


class Simulation:
    def __init__(self, trials: int, seed: int, pointers: Collection[Term] = (), witness: Witness | None = None) -> None:
        """The inputs are random, unless there is a witness. Whatever a witness leaves out is zero."""
        self.trials, self._random, self._pointers, self._witness = trials, Random(seed), pointers, witness
        self._values: dict[Term, Values] = {memory: ()}
        self.memories: list[dict[int, int]] = [{} for _ in range(trials)]
        for term in witness or ():
            if term.op is p.READ_BYTE:
                self(term)  # This puts the witness's byte into memory.

    def _input(self, variable: Term, trial: int) -> int:
        if self._witness is not None:
            return self._witness.get(variable, 0)
        if variable in self._pointers:  # Pointers are aligned, and close enough to overlap at times.
            return 0x10000 + 64 * self._random.randrange(2 if trial % 2 else 1 << 20)
        return _lane(self._random, variable.type, trial % _STYLES)

    def _read(self, term: Term, trial: int, address: int) -> int:
        if address not in self.memories[trial]:
            self.memories[trial][address] = self._input(term, trial) & i8.max_unsigned
        return self.memories[trial][address]

    def _step(self, term: Term) -> Values:
        args = [self._values[arg] for arg in term.args]
        if term.op is CONST:
            return term.attrs * self.trials
        if term.op is VAR:
            return tuple([self._input(term, trial) for trial in range(self.trials)])
        if term.op is p.READ_BYTE:
            return tuple([self._read(term, trial, address) for trial, address in enumerate(args[1])])
        if term.op is p.TABLE_BYTE:
            return tuple([int.from_bytes(term.attrs[0][offset : offset + 1]) for offset in args[0]])
        return tuple(map(function_of(term), *args))

    def __call__(self, root: Term) -> Values:
        for term in walk([root], self._values):
            check_time()
            self._values[term] = self._step(term)
        return self._values[root]

    def witness(self, trial: int) -> Witness:
        inputs = (value for value in self._values if value.op in (VAR, p.READ_BYTE) and value is not memory)
        return {given: self._values[given][trial] for given in inputs}
