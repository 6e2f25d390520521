"""Functions, their constant pools and variables, as the assemblers for ELF targets take them."""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from eqsel.terms import UnsupportedError
from eqsel.terms.function import Function, Linkage, Symbol, Variable
from eqsel.terms.types import power_of_two_above

from .operands import Data

_PLAIN = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_BINDINGS: dict[Linkage, str] = {"global": ".globl", "weak": ".weak", "local": ".local"}


def _is_quotable(name: str) -> bool:
    return name.isprintable() and '"' not in name and "\\" not in name


def symbol(name: str) -> str:
    if not name or name.startswith(".") or not _is_quotable(name):
        raise UnsupportedError(f"an assembler cannot take {name!r} as the name of a symbol")
    return name if _PLAIN.fullmatch(name) else f'"{name}"'


def label(name: str, index: int) -> str:
    return f".L{name if _PLAIN.fullmatch(name) else '.' + hashlib.sha256(name.encode()).hexdigest()[:16]}.{index}"


def alignment(data: Data) -> int:
    return min(power_of_two_above(len(data.content)), 64)


def _bytes(content: bytes) -> list[str]:
    return [f"\t.byte {', '.join(map(str, content[at : at + 16]))}" for at in range(0, len(content), 16)]


def _section(name: str, own: Symbol, usual: str, flags: str) -> str:
    """A member of a comdat needs a section to itself."""
    if not own.section and not own.comdat:
        return "\t.text" if usual == ".text" else f"\t.section {usual}"
    section = own.section or f"{usual}.{name}"
    if not _is_quotable(section):
        raise UnsupportedError(f"an assembler cannot take {section!r} as the name of a section")
    kind = "@nobits" if section == ".bss" or section.startswith(".bss.") else "@progbits"
    if own.comdat:
        return f'\t.section "{section}","{flags}G",{kind},{symbol(own.comdat)},comdat'
    return f'\t.section "{section}","{flags}",{kind}'


def _declared(name: str, own: Symbol, kind: str) -> list[str]:
    lines = [f"\t{_BINDINGS[own.linkage]} {symbol(name)}"]
    if own.visibility != "default":
        lines.append(f"\t.{own.visibility} {symbol(name)}")
    return [*lines, f"\t.type {symbol(name)},@{kind}"]


def names_of(name: str, source: Function) -> list[str]:
    """Lists the symbols of a definition. Under a new name, a function has no aliases."""
    return [name, *(alias for alias, _ in source.aliases if name == source.name)]


def function(
    name: str,
    source: Function,
    lines: Sequence[object],
    pool: Mapping[str, Data],
    *,
    align: int = 16,
    unwinds: bool = True,
    pool_follows: bool = False,
) -> str:
    """Prints a function with its aliases. Its constant pool is read-only data, unless it must follow the code."""
    own, quoted = source.symbol if name == source.name else replace(source.symbol, comdat=""), symbol(name)
    text = [_section(name, own, ".text", "ax"), *_declared(name, own, "function")]
    text += [f"\t.balign {max(align, own.alignment)}", f"{quoted}:"]
    text += (f"\t{line}" for line in ([".cfi_startproc", *lines, ".cfi_endproc"] if unwinds else lines))
    text.append(f"\t.size {quoted}, .-{quoted}")
    for alias in names_of(name, source)[1:]:
        text += [*_declared(alias, dict(source.aliases)[alias], "function"), f"\t.set {symbol(alias)}, {quoted}"]
    if pool and not pool_follows:
        text.append("\t.section .rodata")
    for entry, data in pool.items():
        text += [f"\t.balign {alignment(data)}", f"{entry}:", *_bytes(data.content)]
    return "\n".join(text) + "\n"


def variable(defined: Variable) -> str:
    name, own, size, content, is_constant, space, is_external = defined
    if space == "shared":
        raise UnsupportedError("only a GPU has shared memory")
    if is_external:
        return ""
    usual = ".rodata" if is_constant else ".data" if content else ".bss"
    text = [_section(name, own, usual, "a" if is_constant else "aw"), *_declared(name, own, "object")]
    text += [f"\t.balign {own.alignment}", f"{symbol(name)}:", *_bytes(content)]
    if len(content) < size:
        text.append(f"\t.zero {size - len(content)}")
    return "\n".join([*text, f"\t.size {symbol(name)}, {size}\n"])


def notes(kind: int, protections: Collection[str], known: Sequence[str] = ("branch", "return")) -> list[str]:
    """Tells the linker that the stack need not be executable, and which protections of control flow the code has."""
    lines = ['\t.section .note.GNU-stack,"",@progbits\n']
    if bits := sum(1 << at for at, protection in enumerate(known) if protection in protections):
        header = '\t.section .note.gnu.property,"a",@note\n\t.balign 8\n\t.long 4, 16, 5\n\t.asciz "GNU"'
        lines.append(f"{header}\n\t.long {kind:#x}, 4, {bits}, 0\n")
    return lines
