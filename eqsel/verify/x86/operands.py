"""A line of x86 assembly in either syntax, taken apart into Intel's order."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from eqsel.targets.operands import Register
from eqsel.targets.x86.registers import GENERAL, MASK, SUFFIXES, VECTOR, VIEWS, pointer
from eqsel.terms import i1

from ..assembler import SYMBOL, NoEncodingError, UnknownLineError
from ..processor import Layout, View

BITS = {suffix: bits for bits, suffix in SUFFIXES.items()} | {"ps": 32, "pd": 64}
CLEARED = Layout(zeros_to=512)
_ATT_BITS = {**BITS, "l": 32, "x": 128, "y": 256, "z": 512}
_INTEGER = (
    "ad[dc]|sub|sbb|andn?|x?or|not|neg|inc|dec|cmp|test|lea|mov(?:abs|be)?|i?mulx?|i?div|push|pop|ret|nop|xchg|bswap|bt[crs]?"
    "|s[ah][lr]x?|sh[lr]d|ro[lr]x?|[lt]zcnt|popcnt|bs[fr]|repbsf|bls(?:r|i|msk)|bzhi|bextr|pdep|pext|cmov(?:n?(?:[abgl]e?|[eopszc]))"
)
_SUFFIXED = re.compile(rf"({_INTEGER})([bwlq])|(v?cvtu?si2s[sd])([lq])|(v?cvtt?(?:pd|u?qq)2(?:ps|u?dq))([xy])")
_RENAMED = {"cltq": "cdqe", "cwtl": "cwde", "cltd": "cdq", "cqto": "cqo", "cbtw": "cbw", "cwtd": "cwd"}
_NAMES = {
    GENERAL.spell(name, i1, str(bits)): View(Register(GENERAL, name), bits, keeps=bits < 32)
    for name in (*GENERAL.registers, "r16", "r17", "r18")  # The last three are the reader's own.
    for bits in SUFFIXES
}
_NAMES |= {f"{name}h": View(Register(GENERAL, f"r{name}x"), 8, True, 8) for name in "abcd"}
_NAMES |= {f"{view}mm{at}": View(Register(VECTOR, str(at)), bits) for bits, view in VIEWS.items() for at in range(35)}
_NAMES |= {f"k{at}": View(Register(MASK, f"k{at}"), 64) for at in range(9)}
_NAMES["rsp"] = View(Register(GENERAL, "rsp"), 64)
view = _NAMES.get


_OWN = re.compile(r"r1[6-8][bwd]?|[xyz]mm3[2-4]|k8")  # No line may name the reader's own registers.
_NUMBER = r"0[xX][\da-fA-F]{1,16}|0|[1-9]\d{0,19}"
# Intel's syntax takes these words for registers or operators, even where a label has the name.
_RESERVED = re.compile(
    r"(?i)[re]?(?:[a-d]x|[sd]i|[bsi]p|iz)|[a-d][lh]|(?:[sd]i|[bs]p)l|[c-gs]s|(?:[xyzt]?mm|[cd]?r|k|bnd)\d+[bwd]?|st"
    r"|\w*word|t?byte|ptr|offset|flat|short|near|far|and|or|xor|not|mod|sh[lr]|eq|ne|[lg][te]|size|type|length"
)
_FURTHEST = 1 << 24  # An offset from a symbol must leave the sum within the 32 bits of a relocation.


class Place(NamedTuple):
    """An operand in memory."""

    registers: tuple[tuple[str, int], ...]  # Each comes with its scale.
    offset: int
    symbol: str
    bits: int  # If the line does not tell, this is zero until the instruction's encoding does.
    copies: int  # A broadcast makes this many.


class Line(NamedTuple):
    mnemonic: str
    operands: tuple[str | Place, ...]
    mask: str
    zeroes: bool
    size: int  # A suffix names this size.
    prefix: str  # This names the encoding. SSE's leaves the rest of a register alone, and wants its memory aligned.


def is_symbol(name: str, *, is_intel: bool) -> bool:
    return bool(re.fullmatch(SYMBOL, name)) and not (is_intel and _RESERVED.fullmatch(name.strip('"')))


def _register(name: str) -> str:
    if not view(name := name.lower()) or _OWN.fullmatch(name):
        raise UnknownLineError(f"eqsel knows no register {name}")
    return name


def _number(text: str) -> str:
    if not re.fullmatch(rf"-?(?:{_NUMBER})", text):
        raise UnknownLineError(f"eqsel does not understand the operand {text}")
    return str(int(text, 0))


def _is_encodable(registers: Sequence[tuple[str, int]]) -> bool:
    """An address has a base and an index of one size, or a base and a vector of indices."""
    if len(registers) > 2 or any(scale not in (1, 2, 4, 8) for _, scale in registers):
        return False
    if len(registers) == 2 and (registers[0][1] != 1 or "mm" in registers[0][0]):
        return False
    general = [_NAMES[name] for name, _ in registers if "mm" not in name]
    sizes = {found.bits if found.register.bank is GENERAL else 0 for found in general}
    is_indexed = len(registers) == 2 or any(scale > 1 for _, scale in registers)
    if is_indexed and registers[-1][0] == "rsp":
        return False
    return sizes <= {64} or (sizes == {32} and len(general) == len(registers))


def _place(registers: Sequence[tuple[str, int]], terms: Sequence[str], *, is_intel: bool) -> Place:
    """`terms` are the numbers and the symbol of the displacement, each with its sign."""
    offset, symbols = 0, []
    for term in terms:
        if is_symbol(term.removeprefix("+"), is_intel=is_intel):
            symbols.append(term.removeprefix("+"))
        else:
            offset += int(_number(term.removeprefix("+")))
    if [(name.lower(), scale) for name, scale in registers] == [("rip", 1)] and symbols:
        registers = []
    named = tuple((_register(name), scale) for name, scale in registers)
    limit = _FURTHEST if symbols else 1 << 31
    if len(symbols) > 1 or not -limit <= offset < limit or not _is_encodable(named):
        raise UnknownLineError("eqsel knows no encoding of this address")
    return Place(named, offset, "".join(symbols), 0, 0)


def _terms(text: str) -> list[str]:
    """Splits a sum, and leaves each term its sign."""
    text = re.sub(r'("[^"]*")| ?([-+*]) ?', lambda found: found[1] or found[2], text.strip()).replace("+-", "-")
    terms = re.findall(r'[-+]?(?:"[^"]*"|[^-+])+', text)
    if "".join(terms) != text:
        raise UnknownLineError("eqsel knows no encoding of this address")
    return terms


def _att(operand: str) -> str | Place:
    if operand.startswith(("%", "$")):
        return _register(operand[1:]) if operand[0] == "%" else _number(operand[1:])
    found = re.fullmatch(r"([^(]*)(?:\((?=[^)])(?:%(\w+))?(?: ?, ?%(\w+)(?: ?, ?(\d))?)?\))?", operand)
    if not found or not operand or (found[3] or "").lower() in ("rsp", "rip") or "mm" in (found[2] or "").lower():
        raise UnknownLineError("eqsel knows no encoding of this address")
    registers = [(name, int(scale or 1)) for name, scale in ((found[2], 1), (found[3], found[4])) if name]
    return _place(registers, _terms(found[1]), is_intel=False)


def _intel(operand: str) -> str | Place:
    if not (found := re.fullmatch(r"(?i)(?:(\w+ ptr)\b ?)?([^\[]*)\[(.+)\]", operand)):
        return _register(operand) if operand[:1].isalpha() else _number(operand)
    bases, indices, rest = [], [], _terms(found[2])
    for term in _terms(found[3]):
        if scaled := re.fullmatch(r"\+?(?:([a-zA-Z]\w*)\*(\d)|(\d)\*([a-zA-Z]\w*))", term):
            indices.append((scaled[1] or scaled[4], int(scaled[2] or scaled[3])))
        elif view(name := term.removeprefix("+").lower()) or name == "rip":
            bases.append((name, 1))
        else:
            rest.append(term)
    sizes = {pointer(1 << power): 1 << power for power in range(3, 10)}
    has_bad_index = indices[1:] or any(name.lower() in ("rsp", "rip") for name, _ in indices)
    if has_bad_index or (found[1] and found[1].lower() not in sizes):
        raise UnknownLineError("eqsel knows no encoding of this address")
    return _place([*bases, *indices], rest, is_intel=True)._replace(bits=sizes[found[1].lower()] if found[1] else 0)


def _unsuffixed(mnemonic: str, rest: str) -> tuple[str, int, int]:
    """Gives Intel's mnemonic, the size that AT&T's suffix names, and the size of an extension's source."""
    if found := re.fullmatch(r"mov([sz])([bwl])([wlq])", mnemonic):
        return f"mov{found[1]}x{'d' if found[2] == 'l' else ''}", _ATT_BITS[found[3]], _ATT_BITS[found[2]]
    if mnemonic in ("movzx", "movsx", "movsxd") and not rest.startswith("%"):
        raise UnknownLineError("the size of its source needs a suffix")
    found = _SUFFIXED.fullmatch(mnemonic)
    if not found or re.fullmatch(_INTEGER, mnemonic) or (found[1] and re.search(r"(?i)%[xyz]mm", rest)):
        return _RENAMED.get(mnemonic, mnemonic), 0, 0
    stem, suffix = filter(None, found.groups())
    return stem, _ATT_BITS[suffix], 0


def taken_apart(text: str, *, is_intel: bool) -> Line:
    """Reads a line as it is written, whether or not its instruction has such operands."""
    forced = re.match(r"\{(e?vex)\} ", text)
    mnemonic, _, rest = re.sub(r"^\{e?vex\} |(?<=^rep) (?=bsf)", "", text).partition(" ")
    if text.lower().startswith("repbsf"):
        raise UnknownLineError
    mnemonic, size, source_bits = (mnemonic.lower(), 0, 0) if is_intel else _unsuffixed(mnemonic.lower(), rest)
    words = re.findall(r'(?:"[^"]*"|\([^)]*\)|[^,])+', rest)
    if ",".join(words) != rest:
        raise NoEncodingError
    words = [word.strip() for word in (words if is_intel else reversed(words))]
    guard = re.fullmatch(rf"(.*?) ?\{{{'' if is_intel else '%'}(k[1-7])\}}( ?\{{z\}})?", words[0]) if words else None
    if guard:
        words[0] = guard[1]
    operands = []
    for word in words:
        broadcast = re.fullmatch(r"(.*[\])])\{1to(2|4|8|16)\}", word)
        operand = (_intel if is_intel else _att)(broadcast[1] if broadcast else word)
        if isinstance(operand, Place):
            operand = operand._replace(bits=operand.bits or source_bits, copies=int(broadcast[2]) if broadcast else 0)
        operands.append(operand)
    if source_bits and (source := view(str(operands[-1]) if operands else "")) and source.bits != source_bits:
        raise NoEncodingError
    mask, zeroes = (guard[2], bool(guard[3])) if guard else ("", False)
    return Line(mnemonic, tuple(operands), mask, zeroes, size, forced[1] if forced else "")
