"""A loop as terms: what it carries from one iteration to the next, and how many iterations it has."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from eqsel.terms import (
    Term,
    UnsupportedError,
    from_bits,
    i64,
    memory,
    ne,
    ptr,
    reinterpret,
    select,
    sle,
    slt,
    udiv,
    ule,
    ult,
    xor,
)
from eqsel.terms import eq as equal
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.term import fold, node, walk

from .sums import refolded, simplified

FEWEST_LANES = 4
# Packing is tried on a block with this many stores, or with a sum of this many addends.
FEWEST_STORES, FEWEST_ADDENDS = 4, 8

Origin = Literal["private", "argument", "global", "constant", "unknown"]
"""What a pointer points into. A private object is one that no argument or global can also point into."""


class Carried(NamedTuple):
    variable: Term
    start: Term
    next: Term


class Stream(NamedTuple):
    """The accesses whose addresses are a constant distance from one pointer."""

    pointer: Term  # This variable is the address in the current iteration.
    start: Term
    step: Term
    origin: tuple[Term | None, Origin]  # Its start is an offset from this pointer, if from just one.

    @property
    def matrix(self) -> Term:
        """Returns a key that the rows of one matrix share. In a block, the rows are streams from one pointer."""
        root, _ = self.origin
        return root if self.step.value == 0 and root is not None else self.pointer


class Access(NamedTuple):
    stream: Stream
    offset: int
    size: int
    is_store: bool

    def overlaps(self, offset: int, size: int) -> bool:
        """Tells whether the access touches any of `size` bytes at an offset in its own stream."""
        return self.offset < offset + size and offset < self.offset + self.size


@dataclass(frozen=True)
class Loop:
    """One iteration of a loop, as scalar terms with integers for pointers. A variable not carried is invariant."""

    memory: Term = memory  # This is as the iteration leaves it.
    outputs: Sequence[Term] = ()  # The code after the loop uses these values of the last iteration.
    carried: Sequence[Carried] = ()
    repeats: Term | None = None  # Another iteration follows if this holds. A block has no such condition.
    pointers: Mapping[Term, Origin] = field(default_factory=dict)
    has_provenance: bool = False  # Accesses through one pointer are in one object, and so is any gap between them.
    is_in_bounds: bool = False  # The pointer itself is in that object too.

    @property
    def roots(self) -> list[Term]:
        ending = [] if self.repeats is None else [self.repeats]
        return [self.memory, *(state.next for state in self.carried), *ending, *self.outputs]

    def rewritten(self, step: Callable[[Term, list[Term]], Term], known: Mapping[Term, Term] = {}) -> "Loop":
        """Rebuilds each term from its new operands, as `fold` does."""
        new = dict(zip(self.roots, fold(self.roots, step, known), strict=True))
        return replace(
            self,
            memory=new[self.memory],
            outputs=[new[output] for output in self.outputs],
            carried=[state._replace(next=new[state.next]) for state in self.carried],
            repeats=None if self.repeats is None else new[self.repeats],
        )


@contextmanager
def refusing_depth() -> Iterator[None]:
    """Analysis and packing recurse through operands, so a very long chain of them is refused."""
    try:
        yield
    except RecursionError:
        raise UnsupportedError("its work is one long chain") from None


def with_integers(roots: Sequence[Term]) -> tuple[Term, ...]:
    """Makes every pointer an integer."""

    def step(term: Term, operands: list[Term]) -> Term:
        if term.op is reinterpret and ptr in (term.type, term.args[0].type):
            return operands[0]
        if term.type.element is not ptr:
            return term.with_args(operands)
        if term.type.lanes:
            raise UnsupportedError("it has a vector of pointers")
        return node(term.op, i64, tuple(operands), term.attrs)

    return fold(roots, step)


def depends_on(root: Term, terms: Collection[Term]) -> bool:
    return any(part in terms for part in walk([root]))


def replaced(root: Term, replacements: Mapping[Term, Term]) -> Term:
    """Substitutes, and computes what becomes constant."""
    return fold([root], refolded, replacements)[0]


def comparison(condition: Term) -> tuple[LaneOp, Term, Term] | None:
    """Reads a comparison of integers, also through a negation."""
    opposites = {equal: ne, ne: equal, ult: ule, ule: ult, slt: sle, sle: slt}
    if condition.op is xor and condition.args[1].value == 1 and (inner := comparison(condition.args[0])):
        return opposites[inner[0]], inner[2], inner[1]
    if isinstance(condition.op, LaneOp) and condition.op in opposites:
        return condition.op, condition.args[0], condition.args[1]
    return None


def repetitions(op: LaneOp, left: tuple[Term, Term], right: tuple[Term, Term]) -> Term:
    """Counts the iterations in which `op` surely holds of two values, each given as a start and a step.

    The count may be too low where a value wraps, since the source's own test decides whether the loop goes on.
    """
    (low, low_step), (high, high_step) = left, right
    type_ = low.type
    if op is equal or None in (low_step.value, high_step.value) or (low_step.value == 0) == (high_step.value == 0):
        raise UnsupportedError("its number of iterations is not known when it starts")
    closing = type_.signed(low_step.attrs[0]) - type_.signed(high_step.attrs[0])
    if op is ne and closing < 0:
        low, high, closing = high, low, -closing
    if closing < 0:
        raise UnsupportedError("its counter moves away from its limit")
    gap = simplified(high - low - (1 if op in (ult, slt) else 0))
    steps = resize(udiv(gap, from_bits(closing, type_)) if closing > 1 else gap, i64)
    return replaced(steps if op is ne else select(op(low, high), steps + 1, 0), {})
