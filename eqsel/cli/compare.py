"""`eqsel compare`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from statistics import geometric_mean

from eqsel.integrate.llvm_baseline.comparison import Comparison, Side, best_of_llvm, for_target
from eqsel.integrate.llvm_baseline.listing import Load
from eqsel.targets.dialect import dialect_of
from eqsel.terms import Function, UnsupportedError

from .console import DONE, REFUSED, add_json, complain, show, show_json
from .each import answers
from .files import add_module, input_name, only, read_module
from .selecting import Optimizer, add_selection, optimizer
from .workers import add_jobs


def add_options(parser: ArgumentParser) -> None:
    add_module(parser)
    add_selection(parser, loops=False)
    add_json(parser)
    add_jobs(parser)
    parser.set_defaults(keep_going=True)


def _side(optimize: Optimizer, function: Function) -> Side:
    program = optimize(function)
    lines = [instruction.text.partition(" # ")[0] for instruction in program.instructions]
    return Side(lines, Load(program.cost.ops, program.cost.cycles))


def _summary(comparisons: Sequence[Comparison], mean: float) -> str:
    wins = sum(comparison.gain > 1 for comparison in comparisons)
    losses = sum(comparison.gain < 1 for comparison in comparisons)
    counts = f"{wins} better, {len(comparisons) - wins - losses} the same, {losses} worse"
    summary = f"In all: {mean:.2f}x, by the geometric mean of LLVM's cycles over eqsel's; {counts}"
    if any(comparison.estimated for comparison in comparisons):
        summary += "\n~ costed as the instruction most like it"
    return summary


def run(options: Namespace) -> int:
    optimize, module = optimizer(options), read_module(options)
    target, functions = dialect_of(optimize.target).target, only(module, options.function)
    ours, comparisons = answers(options, functions, partial(_side, optimize)) or {}, []
    for name, theirs in zip(ours, best_of_llvm(for_target(module.text, target), target, list(ours)), strict=True):
        if isinstance(theirs, UnsupportedError):
            complain(f"{input_name(options)}: @{name}: {theirs}")
        else:
            comparisons.append(Comparison.of(name, ours[name], theirs))
    comparisons.sort(key=lambda comparison: -comparison.gain)
    mean = round(geometric_mean(comparison.gain for comparison in comparisons), 3) if comparisons else None
    if options.json:
        refused = sorted(functions.keys() - {comparison.function for comparison in comparisons})
        show_json({"target": target.name, "gain": mean, "functions": comparisons, "refused": refused})
    elif mean:
        show("\n\n".join([*map(str, comparisons), _summary(comparisons, mean)]))
    return REFUSED if len(comparisons) < len(functions) else DONE
