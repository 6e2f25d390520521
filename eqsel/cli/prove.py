"""`eqsel prove`."""

from argparse import ArgumentParser, Namespace
from collections import Counter

from eqsel.catalogue import proofs

from .console import DONE, REFUSED


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="a rule, or a pattern such as 'clamp_*'; default: all")


def run(options: Namespace) -> int:
    counts: Counter[str] = Counter()
    for name, verdict in proofs(options.names):
        counts[verdict.status] += 1
        if options.names or verdict.status not in ("proved", "sampled"):
            print(f"{name}: {verdict}", flush=True)
    print(", ".join(f"{count} {status}" for status, count in counts.items()))
    return REFUSED if counts["refuted"] or counts["unknown"] else DONE
