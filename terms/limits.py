"""How large an input may be. An input that is over a limit is refused before any real work is done."""

from .errors import UnsupportedError

MAX_FILE_BYTES = 64 << 20
MAX_OPERATIONS = 200_000  # In a function, an operation on a vector counts once for each 128 bits.
MAX_NESTING = 64  # Types and constants may nest this deep.
MAX_MEMBERS = 1 << 18  # A struct or an array that is a value or a constant may have this many, at every depth together.


def check_size(content: str | bytes) -> None:
    if len(content) > MAX_FILE_BYTES:
        raise UnsupportedError(f"the input is over the limit of {MAX_FILE_BYTES >> 20} MiB")


def check_operations(count: int) -> None:
    if count > MAX_OPERATIONS:
        raise UnsupportedError(f"the function is over the limit of {MAX_OPERATIONS:,} operations")


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise UnsupportedError(f"a type or a constant is nested past the limit of {MAX_NESTING} levels")
