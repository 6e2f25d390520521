"""Why this code: the rules behind it, what it costs and where, and what came second."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from eqsel.extract.code import Code, Cost, Line
from eqsel.pipeline import Request, Result, run
from eqsel.rules.egraph.saturation import Stop
from eqsel.targets import Target
from eqsel.targets.costs import DISPATCH, total
from eqsel.targets.extending import extend
from eqsel.targets.instruction import mnemonic
from eqsel.terms import UnsupportedError

from .derivation import Step, derivation
from .tables import columns

_LONGEST_LISTING = 16
_TRIALS = 3  # Selection is repeated without each of this many rules, and of this many instructions.
_LONGEST_TRIED_OFTEN = 64  # Code with more instructions gets one trial of each kind, as each is a whole selection.


class Priced(NamedTuple):
    text: str
    ops: float
    latency: float
    cycles: float  # It adds these to the bottleneck.


class RunnerUp(NamedTuple):
    origin: str
    instructions: tuple[str, ...]
    cost: Cost
    is_tie: bool


@dataclass(frozen=True, repr=False)
class Explanation:
    steps: tuple[Step, ...]
    instructions: tuple[Priced, ...]
    cost: Cost
    bottleneck: str
    runner_up: RunnerUp | None
    stops: tuple[str, ...]  # These say why each saturation ended.
    preferred: tuple[str, ...]  # These mnemonics were chosen by the target's policy, whatever they cost.

    def _difference(self, other: RunnerUp) -> list[str]:
        if len(other.instructions) <= _LONGEST_LISTING:
            return [f"  {instruction}" for instruction in other.instructions]
        ours = Counter(mnemonic(instruction.text) for instruction in self.instructions)
        theirs = Counter(map(mnemonic, other.instructions))
        changes = ((name, theirs[name] - ours[name]) for name in sorted(ours | theirs))
        return ["  " + ", ".join(f"{count:+} {name}" for name, count in changes if count)]

    def __repr__(self) -> str:
        lines = []
        for stage, steps in groupby(self.steps, key=lambda each: each.stage):
            lines += [f"{stage}:", *(f"  {step.rule} at {step.type}: {step.equation}" for step in steps)]
        heading = "", "ops", "latency", f"cycles of {self.bottleneck}"
        lines += ["instructions:", *columns([heading, *self.instructions])]
        lines += [f"cost: {self.cost}", f"bottleneck: {self.bottleneck}"]
        lines += [f"policy: {name} is preferred, and counts as one cycle in selection" for name in self.preferred]
        if other := self.runner_up:
            title = "runner-up and a tie" if other.is_tie else "runner-up"
            lines += [f"{title}, {other.origin}: {other.cost}", *self._difference(other)]
        else:
            lines += ["runner-up: no other code was found"]
        return "\n".join([*lines, *dict.fromkeys(f"saturation stopped: {stop}" for stop in self.stops)])


def priced(target: Target, lines: Sequence[Line]) -> tuple[str, tuple[Priced, ...]]:
    """Finds the busiest set of ports, and each line's share of it. A line that is hoisted from a loop has none."""
    usages = [total([] if line.is_invariant else [target.costs(line.text)]) for line in lines]
    pressure = dict(total(usages).pressure)
    busiest = max(pressure, key=lambda each: (round(pressure[each], 2), each == DISPATCH), default=DISPATCH)
    return busiest, tuple(
        Priced(line.text, usage.ops, usage.latency, dict(usage.pressure).get(busiest, 0.0))
        for line, usage in zip(lines, usages, strict=True)
    )


def mnemonics(code: Code) -> Counter[str]:
    """Codes that differ only in their registers or their order are the same to a reader."""
    return Counter(line.mnemonic for line in code.lines)


def _alternatives(request: Request, result: Result, steps: Iterable[Step]) -> Iterator[tuple[str, Code]]:
    yield from (("another candidate", alternative) for alternative in result.alternatives)
    request = replace(request, to_beat=None)  # Each trial gets the whole search, however far behind it is.
    optional = {rule.name: rule for rule in request.rules}
    rules = [name for name in dict.fromkeys(step.rule for step in steps) if name in optional][::-1]
    dearest = sorted(result.code.lines, key=lambda each: -request.target.costs(each.text).latency)
    count = _TRIALS if len(dearest) <= _LONGEST_TRIED_OFTEN else 1
    trials = {name: replace(request, rules=request.rules - optional[name]) for name in rules[:count]}
    for name in list(dict.fromkeys(each.mnemonic for each in dearest))[:count]:
        trials[name] = replace(request, target=extend(request.target, request.target.name, without=[name]))
    for name, trial in trials.items():
        with suppress(UnsupportedError):
            yield f"without {name}", run(trial).code


def explanation(request: Request, result: Result) -> Explanation:
    code, steps = result.code, derivation(result)
    others = [each for each in _alternatives(request, result, steps) if mnemonics(each[1]) != mnemonics(code)]
    runner_up = None
    if others:
        origin, second = min(others, key=lambda each: each[1].rank(request.objective))
        is_tie = second.rank(request.objective) == code.rank(request.objective) and second.cost == code.cost
        runner_up = RunnerUp(origin, tuple(line.text for line in second.lines), second.cost, is_tie)
    bottleneck, instructions = priced(request.target, code.lines)
    stops = tuple(phase.stop.value for phase in result.phases if phase.stop is not Stop.SKIPPED)
    preferred = tuple(filter(request.target.cost_model.prefers, mnemonics(code)))
    return Explanation(steps, instructions, code.cost, bottleneck, runner_up, stops, preferred)
