"""`eqsel verify`."""

from argparse import ArgumentParser, Namespace
from functools import partial

from eqsel.reading import read_marked
from eqsel.rules import Verdict
from eqsel.terms import EqselError
from eqsel.verify.listing import Listing, decoded

from .console import DONE, REFUSED, add_json, progress, show, show_json
from .files import add_function, naming, only, read_bytes
from .own import named_target
from .selecting import add_seconds, add_target
from .workers import add_jobs, outcomes


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="FILE.ll", help="LLVM IR, as text or bitcode")
    parser.add_argument("assembly", metavar="FILE.s", help="straight-line code for its functions, whoever wrote it")
    add_target(parser)
    add_function(parser)
    add_seconds(parser)
    add_jobs(parser)
    add_json(parser)


def run(options: Namespace) -> int:
    target = named_target(options.target)
    with naming(options.source):
        functions = read_marked(read_bytes(options.source))
    with naming(options.assembly):
        assembly = decoded(read_bytes(options.assembly))
    listing = Listing(functions, assembly, target)
    if not (names := list(only(listing.functions, options.function))):
        raise EqselError(f"{options.source} defines no function")
    by_name: dict[str, Verdict] = {}
    verdicts = outcomes(partial(listing.verify, seconds=options.seconds), names, options.jobs)
    for name, verdict in zip(names, progress(verdicts, len(names), "proving"), strict=True):
        by_name[name] = verdict
        if not options.json:
            show(f"{name}: {verdict}")
    if options.json:
        show_json(by_name)
    return DONE if all(by_name.values()) else REFUSED
