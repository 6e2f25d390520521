"""Shortens lane-wise work to the length that its users read, so that it runs under the same setting as they do."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise, takewhile
from typing import NamedTuple

from .configuration import LANE_WISE, LONGEST, ON_MASKS, TIMES_VSCALE, configured, destination, is_register, vtype_of
from .registers import SCRATCH

RESULTS = "ret # "  # and then the vector registers that hold them
_VECTOR = re.compile(r"\bv(\d+)\b")
_READS_A_PREFIX = re.compile(r"v([ls]s?e\d|[ls][uo]xei|f?w?red|cpop|first)")
_READS_ITS_FIRST = re.compile(r"v(s(s?e\d|[uo]xei)|f?w?n?m(acc|sac|add|sub)|f?w?red|cpop\.m|first)")
_COPY = re.compile(r"vmv(\d)r\.v v(\d+), v(\d+)")
_WIDENS = re.compile(r"v[sz]ext.*|vf?w(add|sub|mul|cvt)[^w]*")
_GIVES_A_MASK = re.compile(r"vm([sf][elng]|adc)")


class _Lanes(NamedTuple):
    """The start of a register group."""

    length: str
    bits: int
    ratio: Fraction

    def registers(self, first: int) -> range:
        return range(first, first + max(int(self.bits / self.ratio), 1))


_Demands = dict[int, _Lanes | None]  # of each live register; None is all of it
_LABEL_OR_BRANCH = re.compile(r"\S+:|b(eq|ne|[lg][et])|j")
_FURTHEST = 64


def _width(name: str, place: int, register: int, bits: int) -> int:
    """Of the lanes of an instruction's vector operand."""
    if not register or ON_MASKS.match(name) or (not place and _GIVES_A_MASK.match(name)):
        return 1
    if place and (found := re.search(r"xei(\d+)|ext\.vf(\d)", name)):
        return int(found[1]) if found[1] else bits // int(found[2])
    is_wide = name.startswith(("vw", "vfw")) if not place else place == 1 and ".w" in name
    return bits << is_wide


def _whole(name: str, first: int) -> range:
    """The registers that an operand may take, where nothing more is known of the instruction."""
    most = int(found[1]) if (found := re.match(r"v(?:mv|l|s)(\d)r", name)) else 8
    return range(first, first + max(min(most, first & -first), 1))


def _shorter(own: _Lanes, first: int, demands: _Demands) -> str:
    wanted, *others = {demands[each] for each in own.registers(first) if each in demands} or {None}
    if others or wanted is None or wanted[1:] != own[1:] or is_register(own.length):
        return own.length
    if wanted.length.isdigit() and own.length.isdigit():
        return min(own.length, wanted.length, key=int)
    is_shorter = is_register(wanted.length) or (own.length == LONGEST and not wanted.length.isdigit())
    return wanted.length if is_shorter else own.length


def _shortened(lines: Sequence[str]) -> Iterator[str]:
    """Last line first."""
    demands: _Demands = dict.fromkeys(range(32))

    def read(registers: range, demand: _Lanes | None) -> None:
        demands.update({each: demand if demands.get(each, demand) == demand else None for each in registers})

    for line in reversed(lines):
        text, _, note = line.partition(" # ")
        name, operands = text.partition(" ")[0], [int(each) for each in _VECTOR.findall(text)]
        if line.startswith(RESULTS):
            demands, note = dict.fromkeys(map(int, _VECTOR.findall(note))), ""
        elif note and (LANE_WISE.match(name) or _READS_A_PREFIX.match(name)):
            (bits, lmul), (vtype, length, *needs) = vtype_of(note), note.split()
            used = [_Lanes(length, _width(name, *each, bits), bits / lmul) for each in enumerate(operands)]
            if LANE_WISE.match(name) and "tu" not in needs:
                whole = LONGEST if length.endswith(TIMES_VSCALE) else length  # which takes nothing to compute
                length = _shorter(used[0]._replace(length=whole), operands[0], demands)
                note = " ".join((vtype, length, *needs))
            overwrites = not ({"tu", "mu"} & {*needs} or _READS_ITS_FIRST.match(name))
            for each in used[0].registers(operands[0]) if overwrites else ():
                demands.pop(each, None)
            for first, lanes in list(zip(operands, used, strict=True))[overwrites:]:
                read(lanes.registers(first), lanes._replace(length=length))
        else:
            for each in operands:
                read(_whole(name, each), None)
        changed = destination(text)
        demands.update({each: None for each, demand in demands.items() if demand and demand.length == changed})
        yield f"{text} # {note}" if note else text


def _widened_in_place(lines: Sequence[str]) -> Sequence[str]:
    """A widened result may not overlap its source. To make way for it, the source takes fewer copies than it does."""
    copied = len(lines) > 2 and lines[-1].startswith(RESULTS) and _COPY.match(lines[-2])
    text, _, note = lines[-3].partition(" # ") if copied else ("", "", "")
    name, operands = text.partition(" ")[0], [int(each) for each in _VECTOR.findall(text)]
    if not copied or not _WIDENS.fullmatch(name) or {"tu", "mu"} & {*note.split()} or operands[0] != int(copied[3]):
        return lines
    (bits, lmul), result, spare = vtype_of(note), int(copied[2]), operands[0]
    in_the_way = {each for each in operands[1:] if each in range(result, result + int(copied[1]))}
    is_whole = len(_Lanes("", _width(name, 0, spare, bits), bits / lmul).registers(spare)) == int(copied[1])
    if in_the_way != {result} or not is_whole or f"v{spare} " in lines[-1] + " ":
        return lines
    size = len(_Lanes("", _width(name, 1, result, bits), bits / lmul).registers(result))
    exchanged = {f"v{result}": f"v{spare}", f"v{spare}": f"v{result}"}
    swapped = _VECTOR.sub(lambda found: exchanged.get(found[0], found[0]), text)
    return [
        *lines[:-3],
        f"vmv{size}r.v v{spare}, v{result} # {note.split()[0]} max valid",
        f"{swapped} # {note}",
        lines[-1],
    ]


def _is_straight(line: str) -> bool:
    return not _LABEL_OR_BRANCH.match(line)


def _holder(lines: Sequence[str], place: int, length: str) -> int | None:
    """A line that loads the same number: before, into a register that keeps it, or after, into one that is free."""
    for way in (range(place - 1, -1, -1), range(place + 2, len(lines))):
        barred = set() if way.step < 0 else {SCRATCH}
        for at in takewhile(lambda at: _is_straight(lines[at]), way[:_FURTHEST]):
            if lines[at] == f"li {destination(lines[at])}, {length}" and destination(lines[at]) not in barred:
                return at
            barred.update([destination(lines[at])] if way.step < 0 else re.findall(r"\w+", lines[at]))
    return None


def _with_lengths_shared(configured_lines: Sequence[str]) -> list[str]:
    """A length too long for an immediate is loaded only if no other register has that number."""
    lines = list(configured_lines)
    for place, (line, setting) in enumerate(pairwise(configured_lines)):
        is_length = line.startswith(f"li {SCRATCH}, ") and setting.startswith(f"vsetvli zero, {SCRATCH},")
        if is_length and (at := _holder(lines, place, line.rpartition(" ")[2])) is not None:
            lines[place + 1] = setting.replace(SCRATCH, destination(lines[at]))
            lines[place], lines[at] = (lines[at], "") if at > place else ("", lines[at])
    return list(filter(None, lines))


def finished(lines: Sequence[str]) -> list[str]:
    lines = _widened_in_place(lines)
    plain = [line.partition(" # ")[0] if line.startswith(RESULTS) else line for line in lines]
    settings = configured(plain)
    if sum(line.startswith(("vset", "csrr")) for line in settings) > 1:
        settings = min(settings, configured([*_shortened(lines)][::-1]), key=len)
    return _with_lengths_shared(settings)
