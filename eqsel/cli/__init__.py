"""The `eqsel` command. Each subcommand is a module with `add_options` and `run`, imported only when it is named."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module

from eqsel.terms import EqselError

from .console import INTERRUPTED, USAGE, complain

COMMANDS = {
    "compile": "turn LLVM IR into assembly",
    "prove": "prove the rules, and show a counterexample to any that is wrong",
    "decode": "show which lanes an x86 shuffle instruction moves",
}


def _parser(named: str | None) -> ArgumentParser:
    parser = ArgumentParser(prog="eqsel", description="An instruction selector built on equality saturation.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == named:
            module = import_module(f"{__name__}.{name}")
            module.add_options(command)
            command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    options = _parser(next(iter(arguments), None)).parse_args(arguments)
    try:
        status: int = options.run(options)
    except (EqselError, OSError) as error:
        complain(error)
        return USAGE
    except KeyboardInterrupt:
        return INTERRUPTED
    return status
