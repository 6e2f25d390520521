"""The options that name a command's input and output, where `-` is the standard stream."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path

from eqsel.terms import EqselError, Function, read_llvm


def add_input(parser: ArgumentParser) -> None:
    parser.add_argument("file", help="LLVM IR as text or bitcode, or - for standard input")


def add_output(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", default="-", help="default: standard output")


def read_bytes(name: str) -> bytes:
    return sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()


def read_functions(options: Namespace) -> Mapping[str, Function]:
    """Looking up one that is out of reach raises UnsupportedError."""
    source, output = Path(options.file), Path(getattr(options, "output", "-"))
    if source.exists() and output.exists() and source.samefile(output):
        raise EqselError(f"the output would overwrite {source}")
    try:
        return read_llvm(read_bytes(options.file))
    except EqselError as error:
        raise EqselError(f"{source}: {error}") from None


def write_output(options: Namespace, text: str) -> None:
    if options.output == "-":
        sys.stdout.buffer.write(text.encode())
    else:
        Path(options.output).write_bytes(text.encode())
