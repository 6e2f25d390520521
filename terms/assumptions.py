"""What a caller promises of a function's arguments. A condition is an i1 term that is true in every lane."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .errors import TermTypeError
from .floating import bits_of
from .integers import ule
from .primitives import eq, feq
from .term import Term, const, from_bits
from .types import i64, ptr
from .vector import UNDEF_LANE, shuffle


@dataclass(frozen=True)
class Dereferenceable:
    address: Term
    size: int

    def __repr__(self) -> str:
        return f"dereferenceable({self.address}, {self.size})"


Assumption = Term | Dereferenceable


def subject(assumption: Assumption) -> Term:
    """Returns the term that an assumption is about: the condition itself, or the address that may be read."""
    return assumption if isinstance(assumption, Term) else assumption.address


def restated(
    assumptions: Sequence[Assumption], rewrite: Callable[[Sequence[Term]], Sequence[Term]]
) -> tuple[Assumption, ...]:
    """Returns the assumptions with their terms rewritten."""
    terms = rewrite([subject(assumption) for assumption in assumptions])
    return tuple(
        term if isinstance(assumption, Term) else Dereferenceable(term, assumption.size)
        for assumption, term in zip(assumptions, terms, strict=True)
    )


def by_kind(assumptions: Sequence[Assumption]) -> tuple[list[Term], list[Dereferenceable]]:
    """Separates the conditions from the ranges of memory that may be read."""
    conditions = [assumption for assumption in assumptions if isinstance(assumption, Term)]
    return conditions, [assumption for assumption in assumptions if not isinstance(assumption, Term)]


def dereferenceable(pointer: Term, size: int) -> Dereferenceable:
    """Promises that `size` bytes from the pointer on may be read, whether or not the function reads them."""
    if not isinstance(pointer, Term) or pointer.type not in (ptr, i64) or not isinstance(size, int) or size < 1:
        raise TermTypeError(f"dereferenceable takes a pointer and a number of bytes, not {pointer!r} and {size!r}")
    return Dereferenceable(bits_of(pointer), min(size, i64.max_signed))


def in_range(x: Term, least: int, most: int) -> Term:
    """Promises that `least <= x <= most`. The lanes are signed if `least` is negative, and otherwise unsigned."""
    const(least, x.type), const(most, x.type)  # This checks that each is a value of the type.
    if not x.type.is_int or not least <= most <= (x.type.max_signed if least < 0 else x.type.max_unsigned):
        raise TermTypeError(f"{least}..{most} is not a range of {x.type}")
    return ule(x - least if least else x, from_bits(most - least, x.type))


def has_bits(x: Term, *, zeros: int = 0, ones: int = 0) -> Term:
    """Promises that the bits of `zeros` are clear, and that the bits of `ones` are set."""
    if zeros & ones:
        raise TermTypeError(f"the bits {zeros & ones:#x} cannot be both clear and set")
    return eq(bits_of(x) & (zeros | ones), ones)


def aligned(x: Term, alignment: int) -> Term:
    """Promises that a pointer or an integer is a multiple of a power of two."""
    if not isinstance(alignment, int) or alignment < 1 or alignment.bit_count() != 1:
        raise TermTypeError(f"an alignment is a power of two, not {alignment!r}")
    return has_bits(x, zeros=alignment - 1)


def not_nan(x: Term) -> Term:
    return feq(x, x)


def only_lanes(vector: Term, lanes: Iterable[int]) -> Term:
    """Returns a result whose other lanes may hold anything."""
    wanted, places = set(lanes), range(vector.type.lanes)
    if not places or not wanted <= set(places):
        raise TermTypeError(f"only_lanes: {vector.type} does not have the lanes {sorted(wanted)}")
    return shuffle(vector, mask=[place if place in wanted else UNDEF_LANE for place in places])
