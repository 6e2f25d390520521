"""A function and its constant pool, as the assemblers for ELF targets take them."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from eqsel.terms import UnsupportedError
from eqsel.terms.function import Linkage
from eqsel.terms.types import power_of_two_above

from .forms import Data

_PLAIN = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_BINDINGS: dict[Linkage, str] = {"global": ".globl", "weak": ".weak", "local": ".local"}
NO_EXECUTABLE_STACK = '\t.section .note.GNU-stack,"",@progbits\n'


def symbol(name: str) -> str:
    if not name or name.startswith(".") or not name.isprintable() or re.search(r'["\\]', name):
        raise UnsupportedError(f"an assembler cannot take {name!r} as the name of a function")
    return name if _PLAIN.fullmatch(name) else f'"{name}"'


def label(name: str, index: int) -> str:
    return f".L{name if _PLAIN.fullmatch(name) else '.' + hashlib.sha256(name.encode()).hexdigest()[:16]}.{index}"


def alignment(data: Data) -> int:
    return min(power_of_two_above(len(data.content)), 64)


def _entry(name: str, data: Data) -> list[str]:
    rows = [data.content[at : at + 16] for at in range(0, len(data.content), 16)]
    return [f"\t.balign {alignment(data)}", f"{name}:", *(f"\t.byte {', '.join(map(str, row))}" for row in rows)]


def function(
    name: str,
    linkage: Linkage,
    lines: Sequence[str],
    pool: Mapping[str, Data],
    align: int = 16,
    section: str = ".rodata",
) -> str:
    quoted = symbol(name)
    text = ["\t.text", f"\t{_BINDINGS[linkage]} {quoted}", f"\t.balign {align}", f"\t.type {quoted},@function"]
    text += [f"{quoted}:", *(f"\t{line}" for line in lines), f"\t.size {quoted}, .-{quoted}"]
    text += [f"\t.section {section}"] * bool(pool) + [line for each in pool.items() for line in _entry(*each)]
    return "\n".join(text) + "\n"
