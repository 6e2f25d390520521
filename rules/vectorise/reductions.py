"""Recognises what a loop accumulates, so that its iterations can contribute to separate lanes."""

from collections.abc import Sequence
from typing import NamedTuple

from eqsel import terms as t
from eqsel.terms import Term, Type, UnsupportedError, const, memory
from eqsel.terms.op import LaneOp
from eqsel.terms.predication import NEUTRAL
from eqsel.terms.term import CONST, walk
from eqsel.terms.vector import REORDERABLE

from .delays import Delay, as_delays
from .iteration import Iteration
from .loop import Carried, comparison, depends_on, refusing_depth
from .scans import Scan
from .sums import Sum, as_sum

_EXTREMES = {t.ult: (t.umin, t.umax), t.ule: (t.umin, t.umax), t.slt: (t.smin, t.smax), t.sle: (t.smin, t.smax)}
_SERIAL = "each iteration needs the result of the one before"


class Reduction(NamedTuple):
    """The variable becomes `op(variable * multiplier, contribution)`."""

    variable: Term
    op: LaneOp
    contribution: Term
    multiplier: int = 1


class LastChoice(NamedTuple):
    """The variable takes a value, which depends only on counters, in the iterations where a condition holds."""

    variable: Term
    condition: Term
    value: Term
    extreme: Reduction | None  # The condition says that this iteration has a new value for this extreme.


class States(NamedTuple):
    reductions: Sequence[Reduction]
    choices: Sequence[LastChoice]
    delays: Sequence[Delay]  # Each comes after those that it needs.
    scans: Sequence[Scan]
    toggles: Sequence[Carried]  # Each has its first value again in every second iteration.


NO_STATES = States((), (), (), (), ())


def identity(op: LaneOp, type_: Type) -> Term:
    return const(NEUTRAL[t.add if op is t.uadd_sat else op](type_), type_)


def _dependents(root: Term, variable: Term) -> set[Term]:
    """Returns the variable, and the terms under the root that depend on it."""
    dependent = {variable}
    for term in walk([root]):
        if not dependent.isdisjoint(term.args):
            dependent.add(term)
    return dependent


def _as_extreme(term: Term) -> Term:
    """Reads a select between the two values that it compares as their minimum or maximum."""
    test = comparison(term.args[0]) if term.op is t.select else None
    if test and test[0] in _EXTREMES and {*test[1:]} == {*term.args[1:]}:
        least, most = _EXTREMES[test[0]]
        return (least if test[1] is term.args[1] else most)(*term.args[1:])
    return term


def _contribution(term: Term, variable: Term, op: LaneOp, dependent: set[Term]) -> Term | None:
    """Returns what `term` combines with the variable by `op`, if that is all that it does with it."""
    if term is variable:
        return identity(op, term.type)
    extreme = _as_extreme(term)
    inner = [operand for operand in extreme.args if operand in dependent]
    if extreme.op is t.select and term.args[0] not in dependent and len(inner) == 2:
        first, second = (_contribution(arm, variable, op, dependent) for arm in inner)
        return None if first is None or second is None else t.select(term.args[0], first, second)
    is_difference = op is t.add and extreme.op is t.sub and inner == [term.args[0]]
    if len(inner) != 1 or not (extreme.op is op or is_difference):
        return None
    other = next(operand for operand in extreme.args if operand not in dependent)
    other = -other if is_difference else other
    if inner[0] is variable:
        return other
    rest = _contribution(inner[0], variable, op, dependent)
    return None if rest is None else op(rest, other)


def _reduction(variable: Term, following: Term) -> Reduction | None:
    if not variable.type.is_int:
        return None
    dependent = _dependents(following, variable)
    for op in (*REORDERABLE, t.uadd_sat):
        if (contribution := _contribution(following, variable, op, dependent)) is not None:
            return Reduction(variable, op, contribution)
    weights, constant = as_sum(following)
    others = {atom: weight for atom, weight in weights.items() if atom is not variable}
    if variable in weights and dependent.isdisjoint(others):
        return Reduction(variable, t.add, Sum(others, constant).term(variable.type), weights[variable])
    return None


def choice_in(term: Term, variable: Term) -> tuple[Term, Term] | None:
    """Returns the condition under which nested selects give something other than the variable, and what they give."""
    if term.op is not t.select or variable not in term.args[1:]:
        return None
    condition, other = (~term.args[0], term.args[2]) if term.args[1] is variable else term.args[:2]
    inner = choice_in(other, variable)
    return (condition & inner[0], inner[1]) if inner else (condition, other)


def _beaten(condition: Term, reductions: Sequence[Reduction]) -> Reduction | None:
    """Finds the minimum or maximum that the condition compares with its own contribution."""
    test = comparison(condition)
    if test is None or test[0] not in _EXTREMES:
        return None
    (least, most), (_, lesser, greater) = _EXTREMES[test[0]], test
    for reduction in reductions:
        compared = reduction.op, reduction.contribution, reduction.variable
        if compared in ((least, lesser, greater), (most, greater, lesser)):
            return reduction
    return None


def _is_only_summed(variable: Term, iteration: Iteration, reductions: Sequence[Reduction]) -> bool:
    """Tells whether a running total is used only as an addend of other sums."""
    others = [iteration.memory]
    for _, op, contribution, _ in reductions:
        others += as_sum(contribution).weights.keys() - {variable} if op is t.add else [contribution]
    return variable not in walk(others)


def _is_toggle(state: Carried) -> bool:
    """Tells whether a variable alternates between two values, as `x ^ c` and `c - x` do."""
    operands = [operand for operand in state.next.args if operand.op is not CONST]
    is_reflection = state.next.op is t.sub and state.next.args[0].op is CONST
    return operands == [state.variable] and (state.next.op is t.xor or is_reflection)


@refusing_depth()
def classified(iteration: Iteration) -> States:
    """Sorts the carried variables by what they do. Raises UnsupportedError if one is a true recurrence."""
    delays: list[Carried] = []
    toggles = list(filter(_is_toggle, iteration.states))
    rest = [state for state in iteration.states if state not in toggles]
    while ready := [state for state in rest if not depends_on(state.next, {other.variable for other in rest})]:
        delays, rest = delays + ready, [state for state in rest if state not in ready]
    reductions = [reduction for state in rest if (reduction := _reduction(state.variable, state.next))]
    choices = []
    for variable, _, following in rest:
        if any(reduction.variable is variable for reduction in reductions):
            continue
        if (choice := choice_in(following, variable)) is None:
            raise UnsupportedError(_SERIAL)
        if depends_on(choice[1], {memory, *(state.variable for state in iteration.states)}):
            raise UnsupportedError("it keeps the last of some values that it loads")
        choices.append(LastChoice(variable, *choice, _beaten(choice[0], reductions)))
    used = [iteration.memory, *(reduction.contribution for reduction in reductions)]
    used += [choice.condition for choice in choices if choice.extreme is None]
    running = {state.variable for state in rest}.intersection(walk(used))
    scans = []
    for variable, op, contribution, multiplier in reductions:
        if variable in running and op is t.add and multiplier == 1 and not depends_on(contribution, running):
            scans.append(Scan(variable, contribution, _is_only_summed(variable, iteration, reductions)))
    if len(scans) < len(running):
        raise UnsupportedError(_SERIAL)
    reductions = [reduction for reduction in reductions if reduction.variable not in running]
    return States(reductions, choices, as_delays(delays), scans, toggles)
