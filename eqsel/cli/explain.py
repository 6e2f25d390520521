"""`eqsel explain`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial

from eqsel.terms import Function

from .console import DONE, REFUSED, add_json, show, show_json
from .each import add_each, answers
from .files import add_input, read_functions
from .selecting import Optimizer, add_selection, check_invariants, optimizer


def add_options(parser: ArgumentParser) -> None:
    add_input(parser)
    add_selection(parser)
    about = "say instead why a rule had no part in the code"
    parser.add_argument("--why-not", action="append", default=[], metavar="RULE", help=about)
    parser.add_argument("--growth", action="store_true", help="show instead each rule's matches, growth and time")
    add_json(parser)
    add_each(parser)


def _explained(optimize: Optimizer, rules: Sequence[str], growth: bool, function: Function) -> dict[str, object]:
    bench = optimize(function).workbench
    parts: dict[str, object] = {}
    if rules:
        parts["why_not"] = list(map(bench.why_not, rules))
    if growth:
        parts["growth"] = bench.growth()
    return parts or {"why": bench.why()}


def _text(parts: dict[str, object]) -> str:
    return "\n".join(str(item) for part in parts.values() for item in (part if isinstance(part, list) else [part]))


def run(options: Namespace) -> int:
    optimize, functions = optimizer(options), read_functions(options)
    check_invariants(options, functions)
    explanations = answers(options, functions, partial(_explained, optimize, options.why_not, options.growth))
    if explanations is None:
        return REFUSED
    if options.json:
        show_json(explanations)
    else:
        texts = (
            f"@{name}\n{_text(parts)}" if len(functions) > 1 else _text(parts) for name, parts in explanations.items()
        )
        show("\n\n".join(texts))
    return REFUSED if len(explanations) < len(functions) else DONE
