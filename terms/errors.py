"""Everything that eqsel refuses is an EqselError."""

from collections.abc import Iterable


class EqselError(Exception):
    """eqsel cannot do what was asked; the message says why."""


class TermTypeError(EqselError, TypeError):
    """An operation was given operands that it does not take."""


class ReadError(EqselError, ValueError):
    """Text or bitcode is not well formed."""


class UnsupportedError(EqselError):
    """The input is well formed, but out of reach of eqsel or of the target."""


class EvaluationError(EqselError):
    """A term has no value on these inputs: one is missing, a division traps, or an access is to unmapped memory."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Returns what to add to a complaint about a name that may be misspelt."""
    from difflib import get_close_matches

    return "".join(f" (did you mean {match}?)" for match in get_close_matches(name, list(known), 1))
