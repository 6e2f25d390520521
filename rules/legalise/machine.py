"""What legalisation needs to know of a target."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from eqsel.terms.term import Op, Term
from eqsel.terms.types import Type

from ..cost_model import CostModel
from ..matching import View
from ..ruleset import RuleSet


class Offer(NamedTuple):
    """An instruction can compute a term from these terms under it."""

    price: float
    operands: Sequence[Term]


class Machine(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> Hashable | None:
        """Tells the machine from every other, in any process, if anything does."""

    @property
    def holds(self) -> Callable[[Type], bool]:
        """Tells whether a value of this type fits one register."""

    @property
    def fits(self) -> Callable[[Type], bool]:
        """Tells what `holds` does, except that memory fits too."""

    @property
    def only_moves(self) -> Callable[[Type], bool]:
        """Tells whether a vector that it holds is only ever loaded, stored, put together and taken apart."""

    @property
    def cost_model(self) -> CostModel: ...

    @property
    def prepare(self) -> Callable[[Sequence[Term]], Sequence[Term]]:
        """Returns the machine's own preparation pass, which runs while accesses still have their alignments."""

    @property
    def lowerings(self) -> RuleSet: ...

    @property
    def undefined_behaviour(self) -> Mapping[Op, Callable[[Term], Term]]:
        """Gives, for an operation with open results, the total term that the machine computes most cheaply."""

    @property
    def has_mask_registers(self) -> bool:
        """Tells whether masks have registers. Otherwise a mask is a vector, with each lane all ones or all zeros."""

    @property
    def leaves_off_lanes_open(self) -> bool:
        """Tells whether a masked read is cheaper if its off lanes may hold anything.

        No analysis says what those lanes do hold.
        """

    @property
    def needs_alignment(self) -> bool: ...

    @property
    def block_bits(self) -> int:
        """Returns the width of the blocks that widening and narrowing work within, or 0 for a whole register."""

    @property
    def fuses_casts(self) -> bool:
        """Tells whether many vector instructions also widen their operands or narrow their results."""

    @property
    def moves_structures(self) -> bool:
        """Tells whether a load can take an array of structures apart into its fields, and a store put one together."""

    @property
    def unrolls_vectors(self) -> bool:
        """Tells whether its lanes are threads, so that a vector is only a list."""

    def offers(self, term: Term, view: View) -> Iterable[Offer]: ...
