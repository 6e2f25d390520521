"""Takes vectors apart before any rule runs: where lanes are threads, and where few lanes are used."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from eqsel.terms import Function, Term, Type, mem, reinterpret, select
from eqsel.terms.access import ACCESSES, accessed_type
from eqsel.terms.op import LaneOp
from eqsel.terms.term import fold, walk
from eqsel.terms.vector import REDUCE

from ..analysis.lanes import assemble, lanes_of, moves_lanes
from .demand import used_lanes
from .machine import Machine
from .widths import by_lanes

_MOST_LANES = 16
_FEW_STEPS = 6  # Longer scalar code is slow to select, and wins only against slow vector code.
_STEPS_A_CYCLE = 1.5
_MOST_FOLDED = 2  # Constants and copies seldom shrink the work on the lanes by more than this factor.


def unrolled(roots: Sequence[Term], machine: Machine) -> tuple[Term, ...]:
    """Splits vectors into scalars for a GPU. Work on lanes that can share a register is left whole."""

    def is_list(type_: Type) -> bool:
        is_vector = type_ is not mem and type_.lanes > 0 and not type_.scalable
        packed = type_.with_lanes(min(max(32 // (type_.bits or 1), 2), type_.lanes))
        return is_vector and not (packed.size == 32 and packed.lanes > 1 and machine.holds(packed))

    return _taken_apart(roots, is_list)


def _scalarised(roots: Sequence[Term]) -> tuple[Term, ...]:
    """Does lane-wise work on scalars, for just the lanes that are used. An access of one lane becomes scalar too."""

    def step(term: Term, args: list[Term]) -> Term:
        is_single = term.op in ACCESSES and accessed_type(term).lanes == 1 and not accessed_type(term).scalable
        return by_lanes(term.with_args(args)) if is_single else term.with_args(args)

    return _taken_apart(fold(roots, step), lambda type_: type_.lanes > 0 and not type_.scalable)


def _taken_apart(roots: Sequence[Term], is_list: Callable[[Type], bool]) -> tuple[Term, ...]:
    """Does lane by lane the work on each type for which `is_list` holds."""

    def composed(term: Term, args: Sequence[Term]) -> Term:
        if term.op is select and args[0].value is not None:
            return args[1 if args[0].value else 2]
        term = term.with_args(args)
        return assemble(lanes_of(term, lambda inner: inner in args), term.type) if moves_lanes(term) else term

    def step(original: Term, args: list[Term]) -> Term:
        term = composed(original, args)
        # A mask goes the way of what it is made from or used on.
        values = [part for part in (term, *args) if part.type.bits != 1] or list(filter(moves_lanes, args))
        is_work = term not in args and (isinstance(term.op, LaneOp) or term.op is REDUCE)
        if is_work and any(is_list(value.type) for value in values):
            return fold([by_lanes(term)], composed, {arg: arg for arg in args})[0]
        return term

    return fold(roots, step)


def in_scalars(function: Function, instructions: int, cycles: float) -> Function | None:
    """Gives the function on scalars, if that takes fewer operations than its vector code has instructions."""
    work = [term for term in walk(function.results) if isinstance(term.op, LaneOp) or term.op is REDUCE]
    lanes = [term.args[-1 if term.op is not REDUCE else 0].type.lanes for term in work]
    if not any(lanes) or max(lanes) > _MOST_LANES:
        return None
    most, used = min(instructions - 1, max(_FEW_STEPS, _STEPS_A_CYCLE * cycles)), used_lanes(function.results)
    if sum(len(used[term]) for term in work) > _MOST_LANES + _MOST_FOLDED * most:
        return None
    results = _scalarised(function.results)
    steps = sum(isinstance(term.op, LaneOp) and term.op is not reinterpret for term in walk(results))
    if results == function.results or steps > most:
        return None
    return replace(function, results=results, stand_ins=(), poison=())
