"""`eqsel compile`."""

from argparse import ArgumentParser, Namespace
from functools import partial

from eqsel.terms import Function

from .console import DONE, REFUSED, add_json, as_json
from .each import add_each, answers
from .files import add_input, add_output, read_functions, write_output
from .selecting import Optimizer, add_selection, check_invariants, optimizer


def add_options(parser: ArgumentParser) -> None:
    add_input(parser)
    add_selection(parser)
    add_output(parser)
    add_json(parser)
    add_each(parser)


def _compiled(optimize: Optimizer, is_described: bool, function: Function) -> dict[str, object]:
    program = optimize(function)
    details = {"instructions": list(map(str, program.instructions)), "cost": program.cost} if is_described else {}
    return {**details, "definition": program.definition()}


def run(options: Namespace) -> int:
    optimize, functions = optimizer(options), read_functions(options)
    check_invariants(options, functions)
    if (compiled := answers(options, functions, partial(_compiled, optimize, options.json))) is None:
        return REFUSED
    text = optimize.target.convention.file([str(each["definition"]) for each in compiled.values()])
    if options.json:
        refused = [name for name in functions if name not in compiled]
        text = as_json({"target": optimize.target.name, "functions": compiled, "refused": refused, "file": text})
    write_output(options, text)
    return REFUSED if len(compiled) < len(functions) else DONE
