"""`eqsel draw`."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from eqsel.terms import EqselError, Function
from eqsel.terms.pictures import draw
from eqsel.workbench.page import page

from .console import DONE, REFUSED
from .each import add_each, answers
from .files import add_input, add_output, read_functions, write_output
from .selecting import Optimizer, add_selection, check_invariants, optimizer

_FORMATS = ("html", "svg", "dot")


def add_options(parser: ArgumentParser) -> None:
    add_input(parser)
    add_selection(parser)
    add_output(parser)
    parser.add_argument("--format", choices=_FORMATS, help="default: by the output's suffix, or else html")
    subjects = ("egraph", "source-egraph", "input", "chosen")
    parser.add_argument("--show", choices=subjects, default="egraph", help="in SVG or DOT; a page shows them all")
    add_each(parser)


def _drawn(optimize: Optimizer, format_: str, subject: str, function: Function) -> str:
    if format_ == "html":
        return optimize(function).workbench.section()
    if subject.endswith("egraph"):
        picture = optimize(function).workbench.egraph(legal=subject == "egraph")
    else:
        picture = draw(function.results if subject == "input" else optimize(function).term)
    return picture.svg if format_ == "svg" else picture.dot


def run(options: Namespace) -> int:
    optimize, functions = optimizer(options), read_functions(options)
    check_invariants(options, functions)
    format_ = options.format or Path(options.output).suffix.removeprefix(".").lower() or "html"
    if format_ not in _FORMATS:
        raise EqselError(f"{options.output} is not one of {', '.join(_FORMATS)}: choose with --format")
    if format_ == "svg" and len(functions) != 1:
        raise EqselError(f"an SVG file holds one function, not {len(functions)}: choose with --function")
    if (drawings := answers(options, functions, partial(_drawn, optimize, format_, options.show))) is None:
        return REFUSED
    write_output(options, page(drawings.values()) if format_ == "html" else "".join(drawings.values()))
    return REFUSED if len(drawings) < len(functions) else DONE
