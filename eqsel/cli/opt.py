"""`eqsel opt`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial

from eqsel.integrate import inline_asm as inline
from eqsel.integrate.opt.improving import improved
from eqsel.integrate.opt.regions import Shape
from eqsel.integrate.opt.replacing import Candidate, candidate
from eqsel.targets.dialect import dialect_of

from .console import DONE, add_json, as_json, progress
from .files import add_module, add_output, only, read_module, write_output
from .selecting import add_selection, optimizer
from .workers import add_jobs, outcomes


def add_options(parser: ArgumentParser) -> None:
    add_module(parser)
    add_selection(parser, loops=False)
    add_output(parser)
    add_json(parser)
    add_jobs(parser)


def run(options: Namespace) -> int:
    """The report goes to standard output, unless the module does."""
    optimize, module = optimizer(options), read_module(options)
    dialect, settings = dialect_of(optimize.target), {"objective": options.objective, "effort": options.effort}
    select = partial(inline.select, target=optimize.target, rules=optimize.rules, **settings)

    def select_all(shapes: Sequence[Shape]) -> list[Candidate | None]:
        return list(
            progress(outcomes(partial(candidate, select, dialect), shapes, options.jobs), len(shapes), "selecting")
        )

    text, report = improved(module.text, set(only(module, options.function)), dialect, select_all)
    write_output(options, text)
    (sys.stderr if options.output == "-" else sys.stdout).write(as_json(report) if options.json else f"{report}\n")
    return DONE
