"""A file of assembly, as its statements, its labels and its constants."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from eqsel.terms import f32, f64, ieee

SYMBOL = r'"[^"]*"|[A-Za-z_.][\w.$]*'
_LABEL = re.compile(rf"\s*({SYMBOL}|\$[\w$]+|\d+):(?!:)")
_SIZES = {"byte": 1, "short": 2, "hword": 2, "half": 2, "value": 2, "long": 4, "int": 4, "quad": 8, "xword": 8}
_SIZES |= {"dword": 8, "2byte": 2, "4byte": 4, "8byte": 8, "octa": 16}
_HARMLESS = re.compile(
    r"\.(cfi_\w+|loc|file|p2align|balign|align|type|size|globl|global|local|weak|hidden|protected|variant_\w+|reg"
    r"|attribute|option|arch|pragma|ident|addrsig\w*)\b"
)
_REWRITING = re.compile(r"\.(macro|if\w*|include|irpc?|rept|req)\b")


class Statement(NamedTuple):
    line: int
    text: str
    is_intel: bool


@dataclass(frozen=True)
class Assembly:
    statements: Sequence[Statement]
    labels: Mapping[str, Sequence[int]]  # the place of the statement that follows each; a number may be used again
    constants: Mapping[str, bytes]
    rewriting: Statement | None  # a directive that may change what any other statement means

    def body(self, name: str) -> range:
        """Up to the next label that is not local."""
        start = self.labels[name][0]
        later = (at for each, places in self.labels.items() if each[0] not in ".$0123456789" for at in places)
        return range(start, min((at for at in later if at > start), default=len(self.statements)))

    def place_of(self, label: str, here: int) -> int | None:
        """`1f` is the next label `1`, and `1b` the last."""
        if not re.fullmatch(r"\d+[fb]", label):
            return next(iter(self.labels.get(label, ())), None)
        places = [at for at in self.labels.get(label[:-1], ()) if (at > here) == (label[-1] == "f")]
        return min(places, key=lambda at: abs(at - here), default=None)


def _data(directive: str, operands: str, word: int) -> bytes | None:
    """None unless it gives plain numbers."""
    values, size = operands.split(","), word if directive == "word" else _SIZES.get(directive)
    try:
        if size:
            return b"".join((int(each, 0) % 256**size).to_bytes(size, "little") for each in values)
        if type_ := {"float": f32, "single": f32, "double": f64}.get(directive):
            return b"".join(ieee.encode(type_, float(each)).to_bytes(type_.bits // 8, "little") for each in values)
        if directive in ("zero", "space", "skip") and int(values[0], 0) <= 1 << 20:
            return bytes([int(values[1], 0) % 256 if values[1:] else 0]) * int(values[0], 0)
        if directive in ("ascii", "asciz", "string") and re.fullmatch(r'"([^"\\]|\\[0-7bfnrt"\\])*"', operands):
            return operands[1:-1].encode().decode("unicode_escape").encode("latin-1") + b"\0" * (directive != "ascii")
    except ValueError:
        pass
    return None


def parse(text: str, *, comment: str, word: int = 4) -> Assembly:
    """`word` is the size of the directive `.word`."""
    token = re.compile(rf'"(?:[^"\\\n]|\\.)*+"|/\*(?s:.*?)(?:\*/|\Z)|(?:{comment}).*|;')
    statements: list[Statement] = []
    labels: dict[str, list[int]] = {}
    constants: dict[str, bytearray] = {}
    filling: bytearray | None = None
    is_intel, is_writable, rewriting = False, False, None

    def cleaned(found: re.Match[str]) -> str:
        is_separator = found[0] == ";" != comment
        return "\v" if is_separator else found[0] if found[0][0] == '"' else " " + "\n" * found[0].count("\n")

    for number, line in enumerate(token.sub(cleaned, text.removeprefix("\ufeff")).split("\n"), 1):
        for rest in line.split("\v"):
            at = 0
            while label := _LABEL.match(rest, at):
                name, at = label[1].strip('"'), label.end()
                labels.setdefault(name, []).append(len(statements))
                filling = None if is_writable else constants.setdefault(name, bytearray())
            if not (statement := Statement(number, " ".join(rest[at:].split()), is_intel)).text:
                continue
            name, _, operands = statement.text.partition(" ")
            data = _data(name[1:], rest[at:].strip()[len(name) :].strip(), word) if name[0] == "." else None
            if filling is not None and data is not None:
                filling += data
            else:
                filling = None
            if name in (".intel_syntax", ".att_syntax"):
                is_intel = name == ".intel_syntax"
            elif not _HARMLESS.match(name):
                statements.append(statement)
            if name in (".section", ".pushsection", ".popsection", ".previous", ".data", ".bss", ".text"):
                is_writable = not (name == ".text" or operands.strip('"').startswith((".rodata", ".text")))
            rewriting = rewriting or (statement if _REWRITING.search(statement.text) else None)
    return Assembly(statements, labels, {name: bytes(each) for name, each in constants.items() if each}, rewriting)
