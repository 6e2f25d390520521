"""`eqsel compile`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from eqsel.program import Program
from eqsel.terms import Function, UnsupportedError

from .console import DONE, REFUSED, add_json, as_json, complain
from .each import add_each, answers
from .files import add_input, add_output, read_functions, write_output
from .selecting import Optimizer, add_seconds, add_selection, check_invariants, optimizer


def add_options(parser: ArgumentParser) -> None:
    add_input(parser)
    add_selection(parser)
    add_output(parser)
    about = "a header or a module of inline assembly, for a compiler to put in place; default: asm"
    parser.add_argument("--emit", choices=("asm", "c", "llvm"), default="asm", help=about)
    about = "prove each function's code, and refuse one that is refuted"
    parser.add_argument("--verify", action="store_true", help=about)
    add_seconds(parser)
    add_json(parser)
    add_each(parser)


class _Writing(NamedTuple):
    optimize: Optimizer
    definition: Callable[[Program], str]
    file: Callable[[Sequence[str]], str]


def _writing(options: Namespace) -> _Writing:
    if options.emit == "asm":
        optimize = optimizer(options)
        return _Writing(optimize, Program.definition, partial(_assembly, optimize))
    from eqsel.integrate import inline_asm as inline

    optimize = replace(optimizer(Namespace(**vars(options) | {"loop": True})), select=inline.select)
    return _Writing(
        optimize, partial(inline.definition, language=options.emit), partial(inline.file, optimize.target, options.emit)
    )


def _assembly(optimize: Optimizer, definitions: Sequence[str]) -> str:
    return optimize.target.convention.file(definitions)


def _compiled(writing: _Writing, options: Namespace, function: Function) -> dict[str, object]:
    program = writing.optimize(function)
    details: dict[str, object] = {}
    if options.json:
        details |= {"instructions": list(map(str, program.instructions)), "cost": program.cost}
    if options.verify:
        details["verdict"] = verdict = program.verify(seconds=options.seconds)
        if verdict.status == "refuted":
            raise UnsupportedError(f"eqsel's code is wrong, which is a fault in eqsel: {verdict}")
    return {**details, "definition": writing.definition(program)}


def run(options: Namespace) -> int:
    writing, functions = _writing(options), read_functions(options)
    check_invariants(options, functions)
    if (compiled := answers(options, functions, partial(_compiled, writing, options))) is None:
        return REFUSED
    for name, each in compiled.items() if options.verify and not options.json else ():
        complain(f"@{name}: {each['verdict']}")
    text = writing.file([str(each["definition"]) for each in compiled.values()])
    if options.json:
        refused = [name for name in functions if name not in compiled]
        text = as_json(
            {"target": writing.optimize.target.name, "functions": compiled, "refused": refused, "file": text}
        )
    write_output(options, text)
    return REFUSED if len(compiled) < len(functions) else DONE
