"""Finds the encoding of an x86 line. It tells the size of a memory operand, and the features that the line needs."""

import re
from functools import lru_cache

from eqsel.targets.x86.registers import GENERAL, MASK, VIEWS

from ..assembler import Assembler, Mode, NoEncodingError, Statement, UnknownLineError, expanded, require
from .encodings import CONDITIONS, Encoding, encodings
from .operands import Line, Place, is_symbol, taken_apart, view

_IMMEDIATES = {f"i{bits}": range(-(1 << bits - 1), 1 << bits) for bits in (8, 16, 32, 64)}
_IMMEDIATES["s32"] = range(-(1 << 31), 1 << 31)
_JUMPS = frozenset(expanded(f"jmp call j{CONDITIONS}"))


def _registers(line: Line) -> list[str]:
    names = []
    for operand in line.operands:
        names += [name for name, _ in operand.registers] if isinstance(operand, Place) else [operand]
    return [name for name in names if view(name)]


def _memory_bits(place: Place, choices: frozenset[str], encoding: Encoding) -> int | None:
    """Gives the bits that an encoding accesses at a place, or None if it cannot take the place."""
    vector = next((name for name, _ in place.registers if "mm" in name), "")
    if "address" in choices and not vector and not place.copies:
        return 0
    kind = f"v{vector[0]}" if vector else "m"
    bits = next((int(choice[len(kind) :]) for choice in choices if choice.startswith(kind)), None)
    if bits and place.copies:
        bits = encoding.broadcast if encoding.broadcast * place.copies == bits else None
    return bits if place.bits in (0, bits) else None


def _suits(operand: str, choices: frozenset[str]) -> bool:
    if not (found := view(operand)):
        return any(int(operand) in _IMMEDIATES.get(choice, ()) for choice in choices)
    bank = found.register.bank
    kind = f"r{found.bits}" if bank is GENERAL else "k" if bank is MASK else VIEWS[found.bits]
    return kind in choices or operand in choices


def _encoded(line: Line, encoding: Encoding) -> Line | None:
    """Gives the line with its sizes known and with AVX's operands, if it can have this encoding."""
    needs_evex = any("mm" in name and int(name[3:]) >= 16 for name in _registers(line))
    if len(line.operands) != len(encoding.operands) or line.size not in (0, encoding.size):
        return None
    if line.prefix not in ("", encoding.prefix) or (needs_evex and encoding.prefix != "evex"):
        return None
    if line.mask and not encoding.takes_mask:
        return None
    operands: list[str | Place] = []
    for operand, choices in zip(line.operands, encoding.operands, strict=True):
        if isinstance(operand, Place):
            if (bits := _memory_bits(operand, choices, encoding)) is None:
                return None
            operands.append(operand._replace(bits=bits))
        elif _suits(operand, choices):
            operands.append(str(int(operand) % 256) if choices == {"i8"} else operand)
        else:
            return None
    if encoding.prefix != "sse":
        return line._replace(operands=tuple(operands), prefix="")
    if encoding.repeats_destination:
        operands.insert(1, operands[0])
    if "blendv" in line.mnemonic and len(operands) == 3:
        operands.append("xmm0")
    return line._replace(mnemonic=f"v{line.mnemonic}", operands=tuple(operands), prefix="sse")


def _check_registers(line: Line) -> None:
    names = _registers(line)
    is_wide = any(isinstance(operand, str) and re.fullmatch(r"r\w\w?", operand) for operand in line.operands)
    needs_rex = is_wide or any(re.fullmatch(r"r\d.*|[sd]il|bpl", name) for name in names)
    if needs_rex and {"ah", "bh", "ch", "dh"} & {*names}:
        raise NoEncodingError
    if line.zeroes and (isinstance(line.operands[0], Place) or line.operands[0].startswith("k")):
        raise NoEncodingError
    if re.search("gather|scatter", line.mnemonic):
        vectors = [name[1:] for name in names if "mm" in name]
        if line.zeroes or (len(line.operands) == 2 and not line.mask):
            raise NoEncodingError
        if "gather" in line.mnemonic and len(set(vectors)) < len(vectors):
            raise UnknownLineError("a gather's destination, indices and mask must be different registers")


@lru_cache(1 << 12)
def assembled(text: str, mode: Mode) -> Line:
    if not re.match(r"(\{e?vex\} )?[a-zA-Z]", text):
        raise UnknownLineError
    line = taken_apart(text, is_intel="intel" in mode)
    if line.mnemonic not in encodings():
        raise UnknownLineError
    found = [(encoded, encoding) for encoding in encodings()[line.mnemonic] if (encoded := _encoded(line, encoding))]
    if not found:
        raise NoEncodingError
    # An immediate that fits only one size does not choose that size.
    operands = ("1" if str(operand).lstrip("-").isdigit() else operand for operand in line.operands)
    small = line._replace(operands=tuple(operands))
    if len({_encoded(small, encoding) for encoding in encodings()[line.mnemonic]} - {None}) > 1:
        raise UnknownLineError("the size of its operand is ambiguous")
    _check_registers(line)
    require(min((encoding.feature for _, encoding in found), key=lambda names: len({*names.split()} - mode)), mode)
    return found[0][0]


class X86Assembler(Assembler):
    comment, padding = "#", 0x90
    data_sizes = {".word": 2, ".value": 2}  # noqa: RUF012

    def profile_features(self) -> Mode:
        return frozenset(name for name, is_on in self.target.features.items() if is_on)

    def directive(self, text: str, mode: Mode) -> Mode | None:
        if text == ".intel_syntax noprefix":
            return mode | {"intel"}
        return mode - {"intel"} if text in (".att_syntax", ".att_syntax prefix") else None

    def is_register(self, name: str) -> bool:
        return bool(re.fullmatch(r"%(r([a-d]x|[sd]i|[bsi]p|[89]|1[0-5])|xmm(\d|1[0-5]))", name))

    def check(self, statement: Statement, following: Statement | None) -> None:
        mnemonic, _, label = statement.text.partition(" ")
        is_intel = "intel" in statement.mode
        if mnemonic not in _JUMPS and (mnemonic != "callq" or is_intel):
            assembled(statement.text, statement.mode)
        elif not (is_symbol(label.removesuffix("@PLT"), is_intel=is_intel) or re.fullmatch(r"\d+[fb]", label)):
            raise UnknownLineError("this branch leaves the function")
