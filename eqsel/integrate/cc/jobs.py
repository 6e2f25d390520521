"""Asks clang's driver what a command would run, so that eqsel need not understand its options."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from eqsel.terms.errors import UnsupportedError

_LANGUAGES = ("c", "c++", "cpp-output", "c++-cpp-output")
_OBSTACLES = {  # the start of an option of the compiler proper, and why it cannot be run in two parts
    "-flto": "link-time optimisation makes the code later",
    "-ffat-lto": "link-time optimisation makes the code later",
    "-fpass-plugin": "a plugin adds passes",
    "-load": "a plugin is loaded",
    "-fsanitize=": "it is built with a sanitizer",
    "-fsanitize-coverage": "it is built with a sanitizer",
    "-fprofile-instrument": "it is built for or with a profile",
    "-fprofile-sample-use": "it is built for or with a profile",
    "-fembed-bitcode": "it embeds its bitcode",
    "-fcuda": "it has code for a GPU",
    "-fopenmp-targets": "it has code for a GPU",
    "-fveclib": "it uses a library of vector functions",
    "-opt-record-file": "it records LLVM's remarks",
    "-no-integrated-as": "it uses another assembler",
    "-disable-llvm-passes": "LLVM's passes are switched off",
}


class Job(NamedTuple):
    arguments: Sequence[str]

    @property
    def is_compilation(self) -> bool:
        return self.arguments[1:2] == ["-cc1"]

    @property
    def source(self) -> str:
        return self.arguments[-1]

    def values(self, option: str) -> list[str]:
        return [value for name, value in zip(self.arguments, self.arguments[1:], strict=False) if name == option]

    @property
    def output(self) -> str:
        return "".join(self.values("-o")[-1:])

    def obstacle(self) -> str:
        """Says why a compilation must be left as clang does it. Otherwise it is empty."""
        for start, reason in _OBSTACLES.items():
            if any(argument.startswith(start) for argument in self.arguments):
                return reason
        if self.arguments[-3] != "-x" or self.arguments[-2] not in _LANGUAGES:
            return "it is not C or C++"
        if {"-emit-obj", "-S"}.isdisjoint(self.arguments):
            return "it makes no machine code"
        if self.source == "-" or self.output == "-" or Path(self.output).resolve().is_relative_to("/dev"):
            return "it reads or writes a stream"
        if "-vectorize-loops" not in self.arguments or {"-O2", "-O3", "-Ofast"}.isdisjoint(self.arguments):
            return "it is not built to be vectorised: build it with -O2 or -O3"
        return ""

    def on_ir(self, module: Path, output: Path, *options: str) -> list[str]:
        """Returns the same compilation, of a module of IR. It does not write the dependencies or messages again."""
        arguments = list(self.arguments[:-3])
        files = {"-o": str(output), "-dependency-file": os.devnull, "-serialize-diagnostic-file": os.devnull}
        for option, value in files.items():
            if option in arguments:
                arguments[arguments.index(option) + 1] = value
        return [*arguments, *options, "-w", "-x", "ir", str(module)]


def jobs(command: Sequence[str], temporary: Path) -> list[Job]:
    """The files between the jobs are in the temporary folder. Raises UnsupportedError for another compiler."""
    environment = os.environ | {"TMPDIR": str(temporary)}
    asked = subprocess.run([*command, "-###"], env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    lines = os.fsdecode(asked.stderr).split("\n")
    if not any("clang version" in line for line in lines):
        raise UnsupportedError(f"{command[0]} is not clang")
    if asked.returncode:
        raise UnsupportedError("clang does not take the command")
    try:
        # The driver escapes a dollar sign as a shell wants it, which shlex does not undo inside quotes.
        return [Job(shlex.split(_with_bare_dollars(line))) for line in lines if line.startswith(' "')]
    except ValueError:
        raise UnsupportedError("an argument has a line break") from None


def _with_bare_dollars(line: str) -> str:
    return "\\\\".join(part.replace("\\$", "$") for part in line.split("\\\\"))
