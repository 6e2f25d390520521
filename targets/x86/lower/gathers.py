"""Brings gathers and scatters to the shapes that x86's instructions have."""

from collections.abc import Iterator
from functools import partial

from eqsel.rules import samples
from eqsel.rules.lower import gathers
from eqsel.rules.prelude import *
from eqsel.terms.converting import INDEXED_GATHER, INDEXED_SCATTER, Access

from ..features import Cpu

_RESHAPINGS = (gathers.promote_index, gathers.scale_unfolds, gathers.split_access)


def _accesses(writes: bool, draw: Draws) -> Term:
    value, on, index = (var(name, element.with_lanes(4)) for name, element in (("x", i32), ("on", i1), ("i", i8)))
    return Access(writes, memory, samples.ADDRESS, value, on, i32, index=index & 7, scale=draw.one_of((4, 16))).term


def _reshaped(term: Term, view: View) -> Iterator[Term]:
    """`an indexed access = the same with a wider index, with its scale in the index, or in two halves`.

    It reshapes only the accesses that an instruction could then do. The others go lane by lane as they are.
    """
    access = Access.of(term)
    if access.element.bits >= 32 and not access.converts:
        for reshaping in _RESHAPINGS:
            yield from reshaping.rewrite(term, view)


reshape_gather = Computed("reshape_indexed_gather", (INDEXED_GATHER,), _reshaped, partial(_accesses, False))
reshape_scatter = Computed("reshape_indexed_scatter", (INDEXED_SCATTER,), _reshaped, partial(_accesses, True))


def lowerings(cpu: Cpu) -> RuleSet:
    return RuleSet.of(
        *(gathers.truncation_unfolds, gathers.extension_unfolds, gathers.pass_through_by_select),
        reshape_gather if "avx2" in cpu else (),
        reshape_scatter if "avx512" in cpu else (),
    )
