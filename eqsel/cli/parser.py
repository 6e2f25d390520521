"""Parses a command line. Each subcommand is a module with `add_options` and `run`, imported only when it is named."""

import re
from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module

from eqsel.terms.errors import EqselError, suggestion

from .files import check_output

COMMANDS = {
    "compile": "turn LLVM IR into assembly",
    "cc": "run a C or C++ compiler command, and vectorise its loops and blocks wherever that beats clang",
    "opt": "put eqsel's code into a whole module of LLVM IR, wherever it beats LLVM's",
    "simplify": "simplify LLVM IR for no particular target, and write it as plain IR",
    "compare": "show eqsel's code beside LLVM's, with what each costs",
    "verify": "prove that straight-line assembly computes its LLVM IR, or show an input where it does not",
    "explain": "say why the code is what it is, why a rule had no part in it, or what blew up",
    "draw": "draw the terms and e-graphs, as HTML, SVG or DOT",
    "rules": "list the rules as equations, with how each is checked",
    "targets": "list the targets, or one's features and instructions",
    "prove": "prove the rules, and show a counterexample to any that is wrong",
    "decode": "show which lanes an x86 shuffle instruction moves",
}


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # It is slow to load.

        print(f"eqsel {version('eqsel')}")
        parser.exit()


def _check_option_names(command: ArgumentParser, arguments: Sequence[str]) -> None:
    """argparse would take a misspelt option's value for the file, and complain of that."""
    known = command._option_string_actions
    for argument in arguments:
        word = argument.partition("=")[0]
        if word == "--":
            break
        if re.fullmatch(r"--[a-z][\w-]*", word) and not any(option.startswith(word) for option in known):
            command.error(f"there is no option {word}{suggestion(word, known)}")


def _parser(named: str, arguments: Sequence[str]) -> ArgumentParser:
    parser = ArgumentParser(prog="eqsel", description="An instruction selector built on equality saturation.")
    parser.add_argument("--version", action=_Version, nargs=0, default=SUPPRESS, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == named:
            module = import_module(f"{__package__}.{name}")
            module.add_options(command)
            if name != "cc":  # The launcher's options are the compiler's.
                _check_option_names(command, arguments)
            command.set_defaults(run=module.run)
    return parser


def parsed(arguments: Sequence[str]) -> Namespace:
    """Returns the options, among which `run` is the subcommand's function."""
    named = next(iter(arguments), "--help")
    if named not in COMMANDS and not named.startswith("-"):
        raise EqselError(f"there is no command {named}{suggestion(named, COMMANDS)}: see eqsel --help")
    options = _parser(named, arguments).parse_args(arguments)
    check_output(options)
    return options
