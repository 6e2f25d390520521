"""Asks clang's driver what a command would run, so that eqsel need not understand its options."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_CLANG = 22  # The passes and the text of the IR are those of this version.
WITH_LINES = "-Rpass=^$"
"""This asks for no remark, but makes clang keep source lines in its IR. The object gets no debug information."""
_LANGUAGES = ("c", "c++", "cpp-output", "c++-cpp-output")
_OBSTACLES = {  # An option that starts in one of these ways stops the compiler from being run in two parts.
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


class LeftAlone(Exception):
    """The compiler does the work alone, for the reason in the message."""


class Job(NamedTuple):
    """One command that clang's driver would run. A compilation ends with `-x`, a language and the source."""

    arguments: Sequence[str]

    @property
    def is_compilation(self) -> bool:
        return self.arguments[1:2] == ["-cc1"]

    @property
    def source(self) -> str:
        return self.arguments[-1]

    def values(self, option: str) -> list[str]:
        """Lists the word after each use of an option."""
        return [value for name, value in zip(self.arguments, self.arguments[1:], strict=False) if name == option]

    @property
    def output(self) -> str:
        return "".join(self.values("-o")[-1:])

    def _described(self, *left_out: str) -> str:
        compiler = os.stat(self.arguments[0])
        options = [argument for argument in self.arguments if argument not in left_out]
        return repr((options, compiler.st_size, compiler.st_mtime_ns))

    @property
    def identity(self) -> str:
        """Describes the compiler and its options, apart from the name of the output."""
        return self._described(self.output)

    @property
    def settings(self) -> str:
        """Describes what the files of one build have in common, which leaves out all their names."""
        names = (name for option in ("-main-file-name", "-dependency-file", "-MT") for name in self.values(option))
        return self._described(self.output, self.source, *names)

    def obstacle(self) -> str:
        """Says why a compilation must be left as clang does it, or returns "" if it need not."""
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

    def with_lines(self) -> "Job":
        return Job([*self.arguments[:-3], WITH_LINES, *self.arguments[-3:]]) if self.is_compilation else self

    def front_end(self) -> list[str]:
        """Returns the same compilation, cut short to print the IR that the optimiser would be given."""
        options = ["-emit-llvm", "-disable-llvm-passes", "-mllvm", "-preserve-ll-uselistorder", "-o", "-"]
        return [*self.arguments[:-3], *options, *self.arguments[-3:]]

    def on_ir(self, module: Path, output: Path, *options: str) -> list[str]:
        """Returns the same compilation, of a module of IR. It does not write the dependencies or messages again."""
        arguments = list(self.arguments[:-3])
        files = {"-o": str(output), "-dependency-file": os.devnull, "-serialize-diagnostic-file": os.devnull}
        for option, value in files.items():
            if option in arguments:
                arguments[arguments.index(option) + 1] = value
        return [*arguments, *options, "-w", "-x", "ir", str(module)]


def _words(line: str) -> list[str]:
    """Splits a command as the driver prints it, with each word in quotes and a backslash for escapes."""
    word = r' "((?:[^"\\]|\\.)*)"'
    if not re.fullmatch(f"(?:{word})*", line):
        raise LeftAlone("an argument has a line break")
    return [re.sub(r"\\(.)", r"\1", escaped) for escaped in re.findall(word, line)]


def jobs(command: Sequence[str], temporary: Path) -> tuple[list[Job], bool]:
    """Returns the jobs, and whether the driver has no warning. The files between jobs are in the temporary folder."""
    environment = os.environ | {"TMPDIR": str(temporary)}
    asked = subprocess.run([*command, "-###"], env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    answer = os.fsdecode(asked.stderr)
    if f"clang version {_CLANG}." not in answer:
        raise LeftAlone(f"{command[0]} is not clang {_CLANG}")
    if asked.returncode:
        raise LeftAlone("clang does not take the command")
    return [Job(_words(line)) for line in answer.split("\n") if line.startswith(' "')], "warning:" not in answer
