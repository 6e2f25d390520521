"""Keeps the output of a command that compiles one file, so that a rebuild needs only clang's front end.

The output depends only on the compiler, its options and the IR that its front end makes. So a command is replayed only
if that IR is the same as before, clang has nothing to say, and each option is known to use no other file.
"""

import hashlib
import os
import re
import subprocess
from pathlib import Path

from eqsel.cache import Cache

from .jobs import Job

_PLAIN_OPTIONS = re.compile(
    r"""-(?:
    cc1 | triple | emit-obj | S | o | x | w | [DUIOW].* | std=.* | pedantic.* | pthread | nostd\w+inc(?:\+\+)?
    | disable-(?:free|llvm-verifier) | clear-ast-before-backend | discard-value-names | main-file-name | resource-dir
    | (?:internal-(?:externc-)?)?i(?:system|quote|dirafter|sysroot|nclude) | dependency-file | M[TP] | sys-header-deps
    | target-(?:cpu|feature|abi) | tune-cpu | pic-(?:level|is-pie) | enable-tlsdesc | vectorize-(?:loops|slp)
    | m(?:relocation-model|frame-pointer=.*|constructor-aliases|cmodel=.*|prefer-vector-width=.*|small-data-limit)
    | debug-info-kind=.* | dwarf-version=.* | debugger-tuning=.* | gkey-instructions | gno-column-info
    | stack-protector(?:-buffer-size)? | relaxed-aliasing | Rpass=.*
    | f(?:no-)?(?:
        addrsig | builtin.* | cf-protection.* | color-diagnostics | common | (?:cxx-)?exceptions | data-sections
        | (?:debug|coverage)-compilation-dir=.* | (?:debug|macro|coverage)-prefix-map=.* | deprecated-macro
        | dwarf2-cfi-asm | error-limit | fp-contract=.* | function-sections | gnuc-version=.* | implicit-modules
        | (?:half-no-)?semantic-interposition | math-errno | message-length=.* | plt | rounding-math | rtti
        | signed-char | skip-odr-check-in-gmf | stack-clash-protection | unroll-loops | unwind-tables=.*
        | visibility.* | wrapv(?:-pointer)?
    ))""",
    re.VERBOSE,
)
_ASSEMBLER_INPUTS = re.compile(r"(?i)\.(?:incbin|include)\b")


def is_replayable(job: Job) -> bool:
    return all(_PLAIN_OPTIONS.fullmatch(word) for word in job.arguments if word.startswith("-"))


def _key(job: Job, cache: Cache) -> str:
    return cache.key("output", job.identity)


def _digest(module: str) -> bytes:
    return hashlib.sha256(os.fsencode(module)).hexdigest().encode()


def record(job: Job, module: str, report: str, cache: Cache) -> None:
    """Keeps the job's output, given the IR that its front end made."""
    if not _ASSEMBLER_INPUTS.search(module):
        entry = b"\0".join([_digest(module), os.fsencode(report), Path(job.output).read_bytes()])
        cache.put(_key(job, cache), entry)


def replayed(job: Job, cache: Cache) -> tuple[str, bytes] | None:
    """Returns the report and the output, if they are known. The front end writes the dependency file as usual."""
    if (entry := cache.get(_key(job, cache))) is None:
        return None
    digest, report, output = entry.split(b"\0", 2)
    front_end = subprocess.run(job.front_end(), stdin=subprocess.DEVNULL, capture_output=True)
    if front_end.returncode or front_end.stderr or _digest(os.fsdecode(front_end.stdout)) != digest:
        return None
    return os.fsdecode(report), output
