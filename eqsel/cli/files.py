"""The options that name a command's input and output, where `-` is the standard stream."""

import os
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from eqsel.drafts import replacing
from eqsel.reading import read_llvm
from eqsel.terms import EqselError, Function, from_text
from eqsel.terms.errors import suggestion
from eqsel.terms.limits import MAX_FILE_BYTES
from eqsel.terms.llvm import Module

from .console import standard_output

_MOST_LINKS = 40  # Linux follows this many in one path.


def add_function(parser: ArgumentParser) -> None:
    parser.add_argument("-f", "--function", action="append", default=[], metavar="NAME", help="only this function")


def add_module(parser: ArgumentParser, *, or_term: bool = False) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("file", nargs="?", help="LLVM IR as text or bitcode; default: standard input")
    if or_term:
        about = "a term instead, as in 'x: i32; smin(x, 255) + 1'"
        source.add_argument("-e", "--expression", metavar="TERM", help=about)
    add_function(parser)


def add_input(parser: ArgumentParser) -> None:
    add_module(parser, or_term=True)


def add_output(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", default="-", help="default: standard output")


def input_name(options: Namespace) -> str:
    return "-e" if getattr(options, "expression", None) is not None else getattr(options, "file", None) or "-"


def read_bytes(name: str) -> bytes:
    """Reads a file, but no more of it than shows that it is over the limit."""
    if name == "-" and sys.stdin is None:
        raise EqselError("standard input is closed")
    with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def check_output(options: Namespace) -> None:
    """Refuses an output that is a file which the command reads: its input, a file of rules, or a target."""
    if (output := getattr(options, "output", "-")) == "-" or not os.path.isfile(output):
        return
    target = getattr(options, "target", None) or ""
    sources = list(getattr(options, "rules", ()))
    if target.endswith(".py"):
        sources.append(target)
    if getattr(options, "expression", None) is None:
        sources.append("/dev/stdin" if input_name(options) == "-" else input_name(options))
    for source in sources:
        if os.path.exists(source) and os.path.samefile(source, output):
            raise EqselError(f"the output would overwrite {source}")


def read_input(options: Namespace) -> bytes:
    if options.file is None and sys.stdin is not None and sys.stdin.isatty():
        raise EqselError("there is no input: name a file, or pipe one in")
    return read_bytes(options.file or "-")


@dataclass(frozen=True)
class _Subset(Mapping[str, Function]):
    """Some of a module's functions, each of which is still read only when it is looked up."""

    functions: Mapping[str, Function]
    names: Sequence[str]

    def __getitem__(self, name: str) -> Function:
        return self.functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def only(functions: Mapping[str, Function], wanted: Sequence[str]) -> Mapping[str, Function]:
    """Narrows the functions to those that `--function` names, if it names any."""
    names = dict.fromkeys(name if name in functions else name.removeprefix("@") for name in wanted)
    for name in names:
        if name not in functions:
            raise EqselError(f"no function is named {name}{suggestion(name, functions)}")
    return _Subset(functions, list(names)) if names else functions


def _from_expression(text: str, name: str = "f") -> Mapping[str, Function]:
    if not (terms := from_text(text.strip())):
        raise EqselError("there is no term, only declarations")
    return {name: Function.of(terms, name)}


@contextmanager
def naming(file: str) -> Iterator[None]:
    """Puts a file's name before any error about its content."""
    try:
        yield
    except EqselError as error:
        raise EqselError(f"{file}: {error}") from None


def read_module(options: Namespace) -> Module:
    source = read_input(options)
    with naming(input_name(options)):
        return read_llvm(source)


def read_functions(options: Namespace, module: Module | None = None) -> Mapping[str, Function]:
    """Returns the input's functions. Looking up one that eqsel cannot read raises UnsupportedError.

    With `-e` there is one function, and `--function` gives it its name.
    """
    if module is None and options.expression is None:
        module = read_module(options)
    with naming(input_name(options)):
        functions = _from_expression(options.expression, *options.function[:1]) if module is None else module
        return only(functions, options.function)


def _replace(path: Path, content: bytes) -> None:
    """Writes a file whole or not at all. A device or a pipe cannot be replaced, so it is written directly."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    try:
        with replacing(path) as draft:
            draft.write_bytes(content)
            if path.exists():
                shutil.copymode(path, draft)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _descriptor(name: str) -> int | None:
    """Gives the open file that a name such as `/dev/stdout` or `/dev/fd/3` stands for, through any links."""
    path = Path(name)
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def write_output(options: Namespace, text: str) -> None:
    """A file that is already open is written where it stands, so that `>> log` appends."""
    if options.output == "-":
        stream = standard_output()
        stream.buffer.write(text.encode())
        stream.flush()
    elif (descriptor := _descriptor(options.output)) is not None:
        with open(descriptor, "wb", closefd=False) as file:
            file.write(text.encode())
    else:
        _replace(Path(options.output), text.encode())
