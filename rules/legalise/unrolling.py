"""Takes vectors apart before any rule runs, for a machine whose lanes are threads: there a vector is only a list."""

from collections.abc import Sequence

from eqsel.terms import Term, Type, mem
from eqsel.terms.op import LaneOp
from eqsel.terms.term import fold
from eqsel.terms.vector import REDUCE

from ..analysis.lanes import assemble, lanes_of, moves_lanes
from .machine import Machine
from .widths import by_lanes


def unrolled(roots: Sequence[Term], machine: Machine) -> tuple[Term, ...]:
    """Work on lanes that can share a register is left whole."""

    def is_list(type_: Type) -> bool:
        is_vector = type_ is not mem and type_.lanes > 0 and not type_.scalable
        packed = type_.with_lanes(min(max(32 // (type_.bits or 1), 2), type_.lanes))
        return is_vector and not (packed.size == 32 and packed.lanes > 1 and machine.holds(packed))

    def composed(term: Term, args: Sequence[Term]) -> Term:
        term = term.with_args(args)
        return assemble(lanes_of(term, lambda each: each in args), term.type) if moves_lanes(term) else term

    def step(term: Term, args: list[Term]) -> Term:
        term = composed(term, args)
        # A mask goes the way of what it is made from or used on.
        values = [each for each in (term, *args) if each.type.bits != 1] or list(filter(moves_lanes, args))
        if (isinstance(term.op, LaneOp) or term.op is REDUCE) and any(is_list(each.type) for each in values):
            return fold([by_lanes(term)], composed, {arg: arg for arg in args})[0]
        return term

    return fold(roots, step)
