"""Decides which loops and blocks to pack: it ranks their plans, selects the best, and compares with LLVM."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from math import ceil, inf
from operator import sub, truediv
from statistics import geometric_mean
from typing import NamedTuple

from eqsel.rules.vectorise import estimate
from eqsel.rules.vectorise.iteration import Iteration
from eqsel.rules.vectorise.plans import Plan, plans
from eqsel.rules.vectorise.speculation import with_narrow_invariants
from eqsel.terms import UnsupportedError
from eqsel.terms.access import LOAD
from eqsel.terms.term import CONST, walk
from eqsel.terms.vector import SHUFFLE, SPLAT

from ..ir.module import Definition, Module
from ..llvm_baseline.listing import Load
from .baseline import Baseline, Optimiser, baselines
from .bodies import Body, selected
from .building import can_write
from .candidates import refusal
from .cutting import Cut
from .features import Machine, with_room_for_assembly
from .report import Refusal, Row, source_of
from .selecting import Selector
from .versioning import Choice, Version, check_writable, versioned

_LEAST_GAIN = {"loop": 1.15, "block": 1.3}  # A smaller mean gain is within the models' error.
_LEAST_ON_EACH = 1.05
_LEAST_CYCLES = 0.001  # This gives a ratio even to code that LLVM removes.
_WORTH_A_GUESS = 1.2  # A loop gets another version, which rests on a guess, only for this further gain.
_TRIPS = 256  # A loop of unknown length is taken to run this often.

# Selection takes most of the time, so these decide which plans get it. Sizes are in estimated instructions.
# Up to these sizes a plan is quick to select, fits the registers, and is worth selecting at all.
_SMALL, _ROOMY, _LARGEST = 55, 110, 320
# An instruction is taken to cost this many cycles. Only a plan that is quick to select gets the hopeful rate.
_HOPEFUL, _USUAL = 0.19, 0.3
# One cut gets this many selections, of this total size once there is a second.
_MOST_SELECTIONS, _MOST_SELECTED = 3, 90
_NEAR = 1.2  # An estimate was good if the code is at most this many times as long.
_FAR_OFF = 4  # Code this many times as long shows that the target lacks an operation, which the other plans have too.
_CLOSE = 1.4  # A plan is selected only if its estimate is within this factor of the best.
_CLOSE_TO_A_WINNER = 1.12  # This holds instead once a plan has won, unless it has accumulators, which estimates miss.


class _Subject(NamedTuple):
    cut: Cut
    iteration: Iteration
    baseline: Baseline


class _Bar(NamedTuple):
    """What one iteration of a packed body must beat."""

    cycles: Sequence[float]  # LLVM's code takes this long on each model.
    most_ops: float


def _bar(subject: _Subject, machine: Machine) -> _Bar:
    """RISC-V's processors differ widely on the strided accesses in LLVM's loops, so there instructions count too."""
    cut, iteration, (costs, factor) = subject
    chain = estimate.recurrence(iteration.states) if factor == 1 else 0
    cycles = [max(cost.cycles, chain, _LEAST_CYCLES) * cut.trips for cost in costs]
    return _Bar(cycles, costs[0].ops * cut.trips if machine.toolchain.triple.startswith("riscv") else inf)


def _estimate(plan: Plan) -> float:
    """Estimates the instructions for each iteration, with the loop's own counting and with spills."""
    own = 0 if plan.iteration.repeats is None else 2
    spills = max(plan.instructions - _ROOMY, 0) * 0.25
    slowness = 1 + max(plan.instructions - 40, 0) / 600  # Of two equally good plans, the smaller is quicker to select.
    return max(plan.instructions + own + spills, 3 * estimate.recurrence(plan.carried)) * slowness / plan.count


def _cycles(body: Body, machine: Machine) -> list[float]:
    """Returns the cycles for each iteration on each model, with its share of what is spent once."""
    plan, repetitions = body.plan, body.plan.iteration.repetitions.value
    trips = _TRIPS if repetitions is None else repetitions + 1
    return [body.cost(model).cycles / plan.count + body.overhead() / trips for model in machine.models]


def _may_surprise(plan: Plan) -> bool:
    """Selection seldom beats the estimate for a block, or for a loop whose lanes never move or change their width."""
    vectors = [term for term in walk(plan.roots) if term.type.lanes]
    widths = {term.type.bits for term in vectors} - {1}
    is_lane_wise = len(widths) == 1 and all(term.op is not SHUFFLE for term in vectors)
    return plan.iteration.repeats is not None and not is_lane_wise


def _only_copies(plan: Plan) -> bool:
    """Tells whether a body stores only invariants and what it loads, as they are. The stores then set its pace."""
    vectors = [term for term in walk(plan.roots) if term.type.lanes]
    return not plan.carried and all(term.op in (LOAD, SPLAT, CONST) for term in vectors)


def _promising(ranked: Sequence[Plan], to_beat: float, machine: Machine, select: Selector) -> Iterator[Body]:
    """Selects code for each plan in turn, so long as it may beat the cycles `to_beat` and the plans before it."""
    tried: list[Plan] = []
    fewest = 1  # Fewer iterations at once are seldom faster, unless more have spilled.
    closeness = _CLOSE
    for plan in ranked:
        rate = _HOPEFUL if plan.instructions < _SMALL and _may_surprise(plan) else _USUAL
        is_hopeless = _estimate(plan) * rate > to_beat or _estimate(plan) > closeness * _estimate(ranked[0])
        if is_hopeless or len(tried) == _MOST_SELECTIONS:
            return
        spent = sum(other.instructions for other in (*tried, plan))
        is_new = all((other.count, other.instructions) != (plan.count, plan.instructions) for other in tried)
        is_affordable = spent <= (_MOST_SELECTED if tried else _LARGEST)
        if is_new and is_affordable and plan.count >= fewest:
            tried.append(plan)
            body = selected(plan, machine, select)
            cycles = geometric_mean(_cycles(body, machine))
            if cycles <= to_beat and not plan.carried:
                closeness = _CLOSE_TO_A_WINNER
            to_beat = min(to_beat, cycles / _LEAST_ON_EACH)
            if not body.main.code.spills:
                fewest = plan.count
            yield body
            ops = body.cost(machine.target).ops
            is_as_estimated = ops <= _NEAR * plan.instructions and not plan.carried  # Then the ranking can be trusted.
            if is_as_estimated or ops > _FAR_OFF * plan.instructions + _SMALL:
                return


def _winner(
    candidates: Iterable[Plan], bar: _Bar, margin: float, machine: Machine, select: Selector
) -> tuple[float, Body] | None:
    """Returns the greatest gain over LLVM's cycles on each model that reaches the margin, with its body."""
    winners = []
    for body in _promising(sorted(candidates, key=_estimate), geometric_mean(bar.cycles) / margin, machine, select):
        gains = list(map(truediv, bar.cycles, _cycles(body, machine)))
        is_short = body.cost(machine.target).ops / body.plan.count <= bar.most_ops
        if is_short and min(gains) >= _LEAST_ON_EACH and (gain := geometric_mean(gains)) >= margin:
            winners.append((gain, body))
    return max(winners, key=lambda winner: winner[0], default=None)


def _guessed_plans(iteration: Iteration, plain: Sequence[Plan], machine: Machine) -> list[Plan]:
    """Lists the plans that take the invariants to be small.

    A small one must promise about as much as the best plain one, and a large one much more.
    """
    guessed = with_narrow_invariants(iteration)
    if not plain or guessed is None or not all(map(can_write, guessed.conditions)):
        return []
    best = min(map(_estimate, plain))
    with suppress(UnsupportedError):
        guessing = plans(guessed, machine.register, machine.target.dots)
        for_small, for_large = best * _CLOSE_TO_A_WINNER, best / _WORTH_A_GUESS
        return [plan for plan in guessing if _estimate(plan) < (for_small if plan.instructions < _SMALL else for_large)]
    return []


def _version(body: Body, llvm_cycles: Sequence[float], machine: Machine) -> Version:
    """Checks a body, and works out how many iterations it needs to repay what it spends once."""
    if not body.plan.is_right():
        raise UnsupportedError("its packed form could not be shown to be the same")
    cycles = [body.cost(model).cycles / body.plan.count for model in machine.models]
    return Version(body, ceil(body.overhead() / min(map(sub, llvm_cycles, cycles))))


def _best(select: Selector, machine: Machine, subject: _Subject) -> list[Version]:
    """Returns the versions that beat LLVM's code, the fastest first, or raises UnsupportedError."""
    cut, iteration, baseline = subject
    bar = _bar(subject, machine)
    margin = _LEAST_GAIN["block" if iteration.repeats is None else "loop"]
    # Assembly in a block would stop LLVM from vectorising the loop around it.
    plain_plans = plans(iteration, machine.register, machine.target.dots) if cut.is_loop or baseline.factor == 1 else []
    if baseline.factor > 1:
        plain_plans = [plan for plan in plain_plans if plan.count > baseline.factor or not _only_copies(plan)]
    guessing = _winner(_guessed_plans(iteration, plain_plans, machine), bar, margin, machine, select)
    if guessing and min(plain_plans, key=_estimate).instructions > _MOST_SELECTED:
        plain_plans = []  # The plain version will seldom run, so it is not worth a long selection.
    plain = _winner(plain_plans, bar, margin, machine, select)
    if plain and guessing and guessing[0] < plain[0] * _WORTH_A_GUESS:
        guessing = None
    if not plain and not guessing:
        raise UnsupportedError(f"LLVM's code is about as fast, at {bar.cycles[0] / cut.trips:.2f} cycles")
    return [_version(body, bar.cycles, machine) for _, body in filter(None, (guessing, plain))]


def _rounded(cost: Load, iterations: int = 1) -> Load:
    return Load(round(cost.ops / iterations, 2), round(cost.cycles / iterations, 2))


def _row(module: Module, machine: Machine, choice: Choice, baseline: Baseline) -> Row:
    cut, body = choice.cut, choice.versions[0].body
    count, is_loop = body.plan.count * cut.trips, cut.is_loop
    theirs, ours = _rounded(baseline.costs[0]), _rounded(body.cost(machine.target), count)
    how = f"vectorised the loop, {count} at a time" if is_loop else "packed a block"
    source = source_of(module, cut.members[-1])
    return Row(cut.function.name, cut.labels[0], is_loop, 1, len(cut.members), cut.outputs, theirs, ours, source, how)


def vectorised(
    module: Module, machine: Machine, iterations: Mapping[Cut, Iteration], select: Selector, optimiser: Optimiser | None
) -> tuple[list[Definition], list[Row], list[Refusal]]:
    """Returns the functions that gain, what was packed in them, and why the other loops were left."""
    subjects, refusals = [], []
    for cut, baseline in baselines(module, machine, list(iterations), optimiser):
        if isinstance(baseline, Baseline):
            subjects.append(_Subject(cut, iterations[cut], baseline))
        elif cut.is_loop:
            refusals.append(refusal(module, cut.function, cut.labels, str(baseline)))
    # In each function, the choices so far have removed some values and read others. No value may be among both.
    removed: dict[str, set[str]] = defaultdict(set)
    needed: dict[str, set[str]] = defaultdict(set)
    choices, rows = defaultdict[str, list[Choice]](list), []
    for subject in subjects:
        cut, _, baseline = subject
        try:
            choice, name = Choice(cut, _best(select, machine, subject)), cut.function.name
            removes = {member.name for member in cut.members}.difference(cut.outputs)
            needs = {value for _, value in cut.inputs.values()} - removes
            if removes & needed[name] or needs & removed[name]:
                raise UnsupportedError("it shares values with other code that was packed")
            check_writable(choice)
        except UnsupportedError as error:
            if cut.is_loop:
                refusals.append(refusal(module, cut.function, cut.labels, str(error)))
            continue
        removed[name] |= removes
        needed[name] |= needs
        choices[name].append(choice)
        rows.append(_row(module, machine, choice, baseline))
    changed = [
        with_room_for_assembly(module, versioned(module.definitions[name], own)) for name, own in choices.items()
    ]
    return changed, rows, refusals
