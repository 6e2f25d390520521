"""What a command says beside its output: complaints and its exit status."""

import sys

DONE, REFUSED, USAGE, INTERRUPTED = 0, 1, 2, 130


def complain(message: object) -> None:
    print(f"eqsel: {message}", file=sys.stderr)
