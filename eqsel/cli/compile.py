"""`eqsel compile`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

from eqsel.program import Program
from eqsel.targets import Target
from eqsel.terms import Function, UnsupportedError
from eqsel.terms.llvm import Module

from .console import DONE, REFUSED, add_json, as_json, complain
from .each import add_each, answers
from .files import add_input, add_output, input_name, read_functions, read_module, write_output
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
    """The steps that depend on `--emit`."""

    optimize: Optimizer
    definition: Callable[[Program], str]
    # `file` takes the definitions and their protections of control flow.
    file: Callable[[Sequence[str], Collection[str]], str]


def _writing(options: Namespace) -> _Writing:
    if options.emit == "asm":
        optimize = optimizer(options)
        return _Writing(optimize, Program.definition, optimize.target.convention.file)
    from eqsel.integrate import inline_asm as inline

    optimize = replace(optimizer(Namespace(**vars(options) | {"loop": True})), select=inline.select)
    definition = partial(inline.definition, language=options.emit)
    return _Writing(optimize, definition, lambda texts, _: inline.file(optimize.target, options.emit, texts))


def _variables(options: Namespace, module: Module, target: Target) -> tuple[list[str], list[str]]:
    """Returns the definitions of what a module holds beside its functions, and the names of what is refused."""
    definitions, refused = list[str](), list[str]()
    if options.function:
        return definitions, refused
    for name in module.others():
        if options.emit != "asm":
            complain(f"{input_name(options)}: {name} is left out, as --emit {options.emit} writes only functions")
            continue
        try:
            definitions.append(target.convention.variable(module.variable(name)))
        except UnsupportedError as error:
            complain(f"{input_name(options)}: {name}: {error}")
            refused.append(name.removeprefix("@"))
    return definitions, refused


def _compiled(writing: _Writing, options: Namespace, function: Function) -> dict[str, object]:
    program = writing.optimize(function)
    details: dict[str, object] = {}
    if options.json:
        details |= {"instructions": list(map(str, program.instructions)), "cost": program.cost}
    if options.verify:
        details["verdict"] = verdict = program.verify(seconds=options.seconds, text=options.emit == "asm")
        if verdict.status == "refuted":
            raise UnsupportedError(f"eqsel's code is wrong, which is a fault in eqsel: {verdict}")
    if options.emit != "asm" and function.aliases:
        complain(f"@{function.aliases[0][0]} is left out, as --emit {options.emit} writes no aliases")
    if function.globals:
        details["variables"] = list(map(program.target.convention.variable, function.globals))
    return {**details, "definition": writing.definition(program)}


def run(options: Namespace) -> int:
    writing = _writing(options)
    target = writing.optimize.target
    module = None if options.expression is not None else read_module(options)
    if module is not None and target.toolchain:
        module = module.for_triple(target.toolchain.triple)
    functions = read_functions(options, module)
    check_invariants(options, functions)
    variables, refused = _variables(options, module, target) if module is not None else ([], [])
    if refused and not options.keep_going:
        return REFUSED
    if (compiled := answers(options, functions, partial(_compiled, writing, options))) is None:
        return REFUSED
    if options.verify and not options.json:
        for name, answer in compiled.items():
            complain(f"@{name}: {answer['verdict']}")
    # PTX wants a variable declared before the first function that uses it.
    used = dict.fromkeys(text for answer in compiled.values() for text in cast(list[str], answer.get("variables", [])))
    unused = [text for text in variables if text not in used]
    definitions = list(filter(None, [*used, *(str(answer["definition"]) for answer in compiled.values()), *unused]))
    text = writing.file(definitions, () if module is None else module.traits().protections)
    refused = [*(name for name in functions if name not in compiled), *refused]
    if options.json:
        text = as_json({"target": target.name, "functions": compiled, "refused": refused, "file": text})
    write_output(options, text)
    return REFUSED if refused else DONE
