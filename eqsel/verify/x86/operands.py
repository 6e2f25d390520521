"""A line of x86 assembly in either syntax, taken apart into Intel's order and AVX's three operands."""

import re
from typing import NamedTuple

from eqsel.targets.forms import Register
from eqsel.targets.x86.registers import GENERAL, MASK, SUFFIXES, VECTOR, VIEWS, pointer
from eqsel.terms import i1

from ..assembly import SYMBOL
from ..processor import UnknownLineError, View

BITS = {suffix: bits for bits, suffix in SUFFIXES.items()}
_ATT_BITS = {**BITS, "l": 32, "x": 128, "y": 256, "z": 512}
_INTEGER = (
    "ad[dc]|sub|sbb|andn?|x?or|not|neg|inc|dec|cmp|test|lea|mov(?:abs|be)?|i?mulx?|i?div|push|pop|xchg|bswap|bt[crs]?"
    "|s[ah][lr]x?|sh[lr]d|ro[lr]x?|[lt]zcnt|popcnt|bs[fr]|repbsf|bls(?:r|i|msk)|bzhi|bextr|pdep|pext|cmov(?:n?(?:[abgl]e?|[eopszc]))"
)
_SUFFIXED = re.compile(rf"({_INTEGER})([bwlq])|(v?cvtu?si2s[sd])([lq])|(v?cvtt?(?:pd|u?qq)2(?:ps|u?dq))([xy])")
_RENAMED = {"cltq": "cdqe", "cwtl": "cwde", "cltd": "cdq", "cqto": "cqo", "cbtw": "cbw", "cwtd": "cwd"}
_NO_SECOND_SOURCE = re.compile(
    r"mov(?!s[sd]|[lh])|pmov|pabs|ptest|u?comi|phminpos|pshuf(d|lw|hw)|pextr|extractps|(round|sqrt)p|lddqu"
    r"|cvtt?(dq|p[sd]|s[sd]2si)"
)
_NAMES = {
    GENERAL.spell(name, i1, str(bits)): View(Register(GENERAL, name), bits, keeps=bits < 32)
    for name in (*GENERAL.registers, "r16", "r17", "r18")  # the last are the reader's own
    for bits in SUFFIXES
}
_NAMES |= {f"{name}h": View(Register(GENERAL, f"r{name}x"), 8, True, 8) for name in "abcd"}
_NAMES |= {f"{view}mm{at}": View(Register(VECTOR, str(at)), bits) for bits, view in VIEWS.items() for at in range(35)}
_NAMES |= {f"k{at}": View(Register(MASK, f"k{at}"), 64) for at in range(9)}
_NAMES["rsp"] = View(Register(GENERAL, "rsp"), 64)
view = _NAMES.get


class Place(NamedTuple):
    """An operand in memory."""

    registers: tuple[tuple[str, int], ...]  # each with its scale
    offset: int
    symbol: str
    bits: int  # or none, if only the instruction tells
    copies: int  # of a broadcast


class Line(NamedTuple):
    mnemonic: str
    operands: tuple[str | Place, ...]
    mask: str
    zeroes: bool
    is_legacy: bool  # SSE, which leaves the rest of a register alone and wants its memory aligned


def _place(terms: str, bits: int, copies: int) -> Place:
    """From a sum, as Intel's syntax has it."""
    registers, offset, symbol = [], 0, ""
    for sign, term in re.findall(r'([-+]?)((?:"[^"]*"|[^-+])+)', re.sub(r'("[^"]*")| ', r"\1", terms)):
        *scale, name = sorted(term.lower().split("*"), key=lambda each: not each.isdigit())
        if term[0].isdigit() and not scale:
            offset += int(sign + term, 0)
        elif sign != "-" and (view(name) or name == "rip"):
            registers += [(name, int(*scale or "1"))] * (name != "rip")
        elif sign != "-" and not symbol and re.fullmatch(SYMBOL, term):
            symbol = term
        else:
            raise UnknownLineError
    return Place(tuple(registers), offset, symbol, bits, copies)


def _att(operand: str, bits: int, copies: int) -> str | Place:
    if re.fullmatch(r"%\w+|\$-?\w+", operand):
        return operand[1:].lower() if operand[0] == "%" else str(int(operand[1:], 0))
    if not (found := re.fullmatch(r"([^(%$*]*)(?:\((?:%(\w+))? ?(?:, ?%(\w+) ?(?:, ?(\d))?)?\))?", operand)):
        raise UnknownLineError
    before, base, index, scale = found.groups()
    return _place(
        "+".join(filter(None, (base, index and f"{index}*{scale or 1}", before))).replace("+-", "-"), bits, copies
    )


def _intel(operand: str, copies: int) -> str | Place:
    if not (found := re.fullmatch(r"(?i)(\w+ ptr ?)?([^\[]*)\[(.*)\]", operand)):
        return operand.lower() if view(operand.lower()) else str(int(operand, 0))
    sizes = {pointer(1 << power): 1 << power for power in range(3, 10)}
    return _place(f"{found[3]}+{found[2]}", sizes[found[1].lower().strip()] if found[1] else 0, copies)


def _unsuffixed(mnemonic: str, rest: str) -> tuple[str, int]:
    """With the size that the suffix gives to an operand in memory."""
    if found := re.fullmatch(r"mov([sz])([bwl])[wlq]", mnemonic):
        return f"mov{found[1]}x{'d' * (found[2] == 'l')}", _ATT_BITS[found[2]]
    if not (found := _SUFFIXED.fullmatch(mnemonic)) or re.fullmatch(_INTEGER, mnemonic) or (found[1] and "mm" in rest):
        return _RENAMED.get(mnemonic, mnemonic), 0
    stem, suffix = filter(None, found.groups())
    return stem, _ATT_BITS[suffix]


def taken_apart(text: str, *, is_intel: bool) -> Line:
    mnemonic, _, rest = re.sub(r"^\{e?vex\} |(?<=^rep) (?=bsf)", "", text).partition(" ")
    mnemonic, bits = (mnemonic.lower(), 0) if is_intel else _unsuffixed(mnemonic.lower(), rest)
    mask, copies = re.search(r"\{%?(k[1-7])\}", rest), re.search(r"\{1to(\d\d?)\}", rest)
    words = re.findall(r'(?:"[^"]*"|\([^)]*\)|[^,])+', re.sub(r"\{(%?k[1-7]|z|1to\d\d?)\}", "", rest))
    count = int(copies[1]) if copies else 0
    operands = [_intel(each.strip(), count) if is_intel else _att(each.strip(), bits, count) for each in words]
    operands = operands if is_intel else operands[::-1]
    is_legacy = mnemonic[0] != "v" and any(isinstance(each, str) and "mm" in each for each in operands)
    if is_legacy:
        is_a_move = mnemonic in ("movss", "movsd") and any(isinstance(each, Place) for each in operands)
        overwrites = not (is_a_move or _NO_SECOND_SOURCE.match(mnemonic) or isinstance(operands[0], Place))
        operands = [*operands[:overwrites], *operands, *["xmm0"] * ("blendv" in mnemonic and len(operands) < 3)]
    return Line("v" * is_legacy + mnemonic, tuple(operands), mask[1] if mask else "", "{z}" in rest, is_legacy)
