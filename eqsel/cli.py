"""The `eqsel` command."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import get_args

from eqsel.extract.selection import Objective
from eqsel.targets import PROFILES, find_target
from eqsel.terms import EqselError, UnsupportedError, read_llvm

from .catalogue import proofs
from .pipeline import Effort
from .program import optimize

REFUSED, USAGE = 1, 2


def _complain(message: object) -> None:
    print(f"eqsel: {message}", file=sys.stderr)


def _compile(options: argparse.Namespace) -> int:
    target, source = find_target(options.target), Path(options.file)
    if options.output and source.exists() and Path(options.output).exists() and source.samefile(options.output):
        raise EqselError(f"the output would overwrite {source}")
    try:
        module = read_llvm(sys.stdin.buffer.read() if options.file == "-" else source.read_bytes())
    except EqselError as error:
        raise EqselError(f"{source}: {error}") from None
    definitions = []
    for name in module:
        try:
            program = optimize(module[name], target, objective=options.objective, effort=options.effort)
            definitions.append(program.definition())
        except UnsupportedError as error:
            _complain(f"{source}: {error if str(error).startswith('@') else f'@{name}: {error}'}")
            if not options.keep_going:
                return REFUSED
    assembly = target.convention.file(definitions).encode()
    if options.output in (None, "-"):
        sys.stdout.buffer.write(assembly)
    else:
        Path(options.output).write_bytes(assembly)
    return REFUSED if len(definitions) < len(module) else 0


def _prove(options: argparse.Namespace) -> int:
    counts: Counter[str] = Counter()
    for name, verdict in proofs(options.names):
        counts[verdict.status] += 1
        if options.names or verdict.status not in ("proved", "sampled"):
            print(f"{name}: {verdict}", flush=True)
    print(", ".join(f"{count} {status}" for status, count in counts.items()))
    return REFUSED if counts["refuted"] or counts["unknown"] else 0


def _control(text: str) -> list[int | None]:
    return [None if each.strip() == "u" else int(each, 0) for each in text.split(",")]


def _decode(options: argparse.Namespace) -> int:
    from eqsel.targets.x86.decoding import decode

    print(decode(options.mnemonic, options.immediate, control=options.control, width=options.width))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="eqsel", description="An instruction selector built on equality saturation.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    compile_ = commands.add_parser("compile", help="turn LLVM IR into assembly")
    compile_.add_argument("file", help="LLVM IR as text or bitcode, or - for standard input")
    compile_.add_argument("-t", "--target", required=True, help=", ".join(PROFILES))
    compile_.add_argument("-o", "--output", help="default: standard output")
    compile_.add_argument("--keep-going", action="store_true", help="report each refused function and write the rest")
    compile_.add_argument("--objective", choices=get_args(Objective), default="throughput")
    compile_.add_argument("--effort", choices=get_args(Effort), default="normal")
    compile_.set_defaults(run=_compile)
    prove = commands.add_parser("prove", help="prove the rules, and show a counterexample to any that is wrong")
    prove.add_argument("names", nargs="*", metavar="NAME", help="a rule, or a pattern such as 'clamp_*'; default: all")
    prove.set_defaults(run=_prove)
    decode = commands.add_parser("decode", help="show which lanes an x86 shuffle instruction moves")
    decode.add_argument("mnemonic", help="such as pshufd or vperm2i128")
    decode.add_argument("immediate", nargs="?", type=partial(int, base=0))
    decode.add_argument("--control", type=_control, help="a control vector, with u for an undefined lane: 3,u,0,1")
    decode.add_argument("--width", type=int, default=128, help="of its widest register, in bits; default: 128")
    decode.set_defaults(run=_decode)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        status: int = options.run(options)
    except (EqselError, OSError) as error:
        _complain(error)
        return USAGE
    except KeyboardInterrupt:
        return 130
    return status
