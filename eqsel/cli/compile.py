"""`eqsel compile`."""

from argparse import ArgumentParser, Namespace

from eqsel.targets import find_target
from eqsel.terms import UnsupportedError

from .console import DONE, REFUSED, complain
from .files import add_input, add_output, read_functions, write_output
from .selecting import add_selection, check_invariants, optimizer


def add_options(parser: ArgumentParser) -> None:
    add_input(parser)
    add_selection(parser)
    add_output(parser)
    parser.add_argument("--keep-going", action="store_true", help="report each refused function and write the rest")


def run(options: Namespace) -> int:
    optimize, functions = optimizer(options), read_functions(options)
    check_invariants(options, functions)
    definitions = []
    for name in functions:
        try:
            definitions.append(optimize(functions[name]).definition())
        except UnsupportedError as error:
            complain(f"{options.file}: {error if str(error).startswith('@') else f'@{name}: {error}'}")
            if not options.keep_going:
                return REFUSED
    write_output(options, find_target(options.target).convention.file(definitions))
    return REFUSED if len(definitions) < len(functions) else DONE
