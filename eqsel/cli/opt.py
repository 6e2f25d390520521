"""`eqsel opt`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import Any

from eqsel.cache import Cache
from eqsel.integrate.opt.features import architecture
from eqsel.integrate.opt.improving import improved
from eqsel.integrate.opt.selecting import Selector

from .console import DONE, add_json, as_json, progress
from .files import add_module, add_output, only, read_module, write_output
from .own import named_target, own_rules
from .selecting import add_selection, chosen_rules
from .workers import add_jobs, outcomes


def add_options(parser: ArgumentParser) -> None:
    add_module(parser)
    about = "use no feature beyond this target's; default: each function's own features"
    parser.add_argument("-t", "--target", help=about)
    add_selection(parser, loops=False, target=False)
    add_output(parser)
    add_json(parser)
    add_jobs(parser)


def run(options: Namespace) -> int:
    """The report goes to standard output, unless the module does."""
    bound = named_target(options.target) if options.target else None
    settings = {"objective": options.objective, "effort": options.effort}
    is_stock = not (own_rules(options) or options.without or (bound and bound.is_custom))
    if not is_stock:
        settings["rules"] = chosen_rules(options)

    def in_workers(work: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        return list(progress(outcomes(work, tasks, options.jobs), len(tasks), "selecting"))

    module, select = read_module(options), Selector(settings, Cache.default() if is_stock else None, in_workers)
    architecture(module.traits().triple, bound)
    text, report = improved(module.text, set(only(module, options.function)), bound, select)
    write_output(options, text)
    (sys.stderr if options.output == "-" else sys.stdout).write(as_json(report) if options.json else f"{report}\n")
    return DONE
