"""Turns a plan into a function for the selector, and says what the selected body costs."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from eqsel.rules.matching import PlainView
from eqsel.rules.vectorise import estimate
from eqsel.rules.vectorise.overlap import safety
from eqsel.rules.vectorise.plans import Plan
from eqsel.rules.vectorise.sums import low_bits, narrowest
from eqsel.targets import Target
from eqsel.targets.costs import DISPATCH, total
from eqsel.terms import Function, Parameter, Term, from_bits, i8, i16, memory, ule, var
from eqsel.terms.integers import resize
from eqsel.terms.term import CONST, VAR, substitute, variables, walk

from ..llvm_baseline.listing import Load
from .building import is_plain
from .features import Machine
from .selecting import Selected, Selector
from .staging import Staged, extra_ops, masks_and_values, staged

_INSTRUCTIONS_A_CYCLE = 3  # The scalar code around a body is taken to run at this rate.


class Part(NamedTuple):
    """Code that is selected as one function."""

    arguments: Sequence[Term]  # The code's inputs are terms of the plan's variables.
    code: Selected


class Body(NamedTuple):
    """The selected code of a plan.

    The main part gives the plan's outputs, its carried variables, and the mask and the value of each staged store.
    """

    plan: Plan
    main: Part
    loads: Sequence[tuple[Staged, Part]]  # Each staged load comes with the part that gives its mask.
    stores: Sequence[Staged]

    @property
    def parts(self) -> list[Part]:
        return [*(part for _, part in self.loads), self.main]

    @property
    def advanced(self) -> set[Term]:
        """Returns the pointers and counters that the body uses."""
        addresses = (access.address for access in (*self.stores, *(load for load, _ in self.loads)))
        used = variables([*addresses, *(argument for part in self.parts for argument in part.arguments)])
        return {*self.plan.iteration.streams, *self.plan.iteration.inductions}.intersection(used)

    def cost(self, model: Target) -> Load:
        """Returns the cost of one run, with the loop's own counting."""
        usage = total(part.code.usage(model) for part in self.parts)
        if self.plan.iteration.repeats is None:
            return Load(usage.ops, usage.cycles)
        ops = usage.ops + 1 + len(self.advanced) + extra_ops([load for load, _ in self.loads], self.stores)
        dispatch = dict(usage.pressure).get(DISPATCH, 0) * ops / max(usage.ops, 1)
        return Load(ops, max(usage.cycles, dispatch, estimate.recurrence(self.plan.carried)))

    def overhead(self) -> float:
        """Estimates the cycles that are spent once: on checks, on invariants and on the final reductions."""
        plan, iteration = self.plan, self.plan.iteration
        once = [*safety(iteration, plan.count), iteration.repetitions, *plan.results.values()]
        once += [carried.start for carried in plan.carried]
        weights = (4 if any(operand.type.lanes for operand in term.args) else 1 for term in walk(once) if term.args)
        return (sum(weights) + sum(len(part.code.hoisted) for part in self.parts)) / _INSTRUCTIONS_A_CYCLE


class _Input(NamedTuple):
    """A term that is passed to selected code in the narrowest type that holds it, since selection gains from that."""

    parameter: Term
    argument: Term
    stand_in: Term  # The parameter, extended again, replaces the term.
    bound: Term | None  # The parameter meets this condition, which its type does not show.

    @staticmethod
    def of(term: Term, name: str) -> "_Input":
        type_, extension = narrowest(term, PlainView(), (i8, i16))
        parameter = var(name, type_)
        stand_in, most = resize(parameter, term.type, extension), PlainView().facts(term).umax
        is_bounded = type_ in (i8, i16) and most < type_.max_unsigned
        bound = ule(parameter, from_bits(most, type_)) if is_bounded else None
        return _Input(parameter, low_bits(term, type_), stand_in, bound)


def _part(roots: Sequence[Term], varying: Set[Term], target: Target, select: Selector, *, repeats: bool = True) -> Part:
    """Selects code for the roots, and leaves the invariant scalars among their operands for LLVM to compute.

    The parameters are named by their order, so that equal work is found in the cache.
    """
    given: set[Term] = set()
    terms = walk(roots)
    for term in terms:
        is_invariant = term.op is VAR and term not in varying and term is not memory
        if is_invariant or term.op is CONST or (not term.type.lanes and is_plain(term) and given.issuperset(term.args)):
            given.add(term)
    used = [operand for term in terms if term not in given for operand in term.args]
    passed = [
        term for term in dict.fromkeys([*used, *roots]) if (term in given or term in varying) and term.op is not CONST
    ]
    inputs = {term: _Input.of(term, f"p{number}") for number, term in enumerate(passed)}
    results = substitute(roots, {term: input_.stand_in for term, input_ in inputs.items()})
    function = Function(
        "body",
        tuple(Parameter(input_.parameter) for input_ in inputs.values()),
        tuple(result for result in results if result is not memory),
        assumptions=tuple(input_.bound for input_ in inputs.values() if input_.bound is not None),
    )
    invariant = [input_.parameter for term, input_ in inputs.items() if term in given]
    code = select(function, target, invariant if repeats else None)
    return Part([input_.argument for input_ in inputs.values()], code)


def selected(plan: Plan, machine: Machine, select: Selector) -> Body:
    if plan.iteration.repeats is None:
        return Body(plan, _part(plan.roots, plan.varying, machine.target, select, repeats=False), [], [])
    (*values, final), loads, stores = staged(plan, machine)
    varying = plan.varying | {load.value.args[1] for load in loads}
    masks = [(load, _part([load.mask], varying, machine.target, select)) for load in loads]
    return Body(
        plan, _part([*values, *masks_and_values(stores), final], varying, machine.target, select), masks, stores
    )
