"""`eqsel simplify`."""

from argparse import ArgumentParser, Namespace
from functools import partial

from eqsel.equalities import simplify
from eqsel.rules import RuleSet
from eqsel.terms import Function
from eqsel.terms.llvm.writer import definition_of, module_of

from .console import DONE, REFUSED
from .each import add_each, answers
from .files import add_input, add_output, read_functions, write_output
from .own import add_rules
from .selecting import add_without, chosen_rules


def add_options(parser: ArgumentParser) -> None:
    add_input(parser)
    add_rules(parser)
    add_without(parser)
    add_output(parser)
    add_each(parser)


def _simplified(rules: RuleSet, function: Function) -> tuple[str, list[str]]:
    return definition_of(simplify(function, rules=rules))


def run(options: Namespace) -> int:
    functions = read_functions(options)
    if (definitions := answers(options, functions, partial(_simplified, chosen_rules(options)))) is None:
        return REFUSED
    write_output(options, module_of(list(definitions.values())))
    return REFUSED if len(definitions) < len(functions) else DONE
