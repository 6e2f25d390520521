"""Improvements that depend on which registers were allocated: paired accesses, and `movprfx`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_SIZES = {"w": 4, "x": 8, "s": 4, "d": 8, "q": 16}
_ACCESS = re.compile(r"(ldr|str) ([wxsdq])(\d+|zr), \[(x\d+|sp)(?:, #(-?\d+))?\]")
_REGISTER = re.compile(r"\b([wxbhsdqvz])(\d+)\b")
_COPY = re.compile(r"mov (z\d+)\.d, (z\d+)\.d")
_DESTRUCTIVE = re.compile(r"\w+ (z\d+)\.\w, (?:p\d/m, \1\.\w|\1\.\w(?=, #))(.*)")
_ACCUMULATING = re.compile(r"(?:f?n?(?:ml[as]|mad|msb)|[su](?:ml[as]l[bt]|dot|aba|r?sra)) (z\d+)\.\w(.*)")
_NOT_DESTRUCTIVE = re.compile(r"(?:ls[lr]|asr|[su]shll[bt]|s[lr]i) z\d+\.\w, z|\w+n[bt] ")
_REACH = 12  # how many lines an access may move past


class _Access(NamedTuple):
    name: str
    view: str
    number: str
    base: str
    offset: int


def _access(lines: Sequence[str], at: int) -> _Access | None:
    """One that a branch skips cannot be paired."""
    found = None if at and lines[at - 1].endswith(".+8") else _ACCESS.fullmatch(lines[at])
    return found and _Access(found[1], found[2], found[3], found[4], int(found[5] or 0))


def _registers(text: str) -> set[tuple[bool, str]]:
    return {(view in "wx", number) for view, number in _REGISTER.findall(text)}


def _pair(first: _Access, second: _Access) -> str | None:
    low, high = sorted((first, second), key=lambda each: each.offset)
    size = _SIZES[low.view]
    adjoin = (low.name, low.view, low.base, low.offset + size) == (high.name, high.view, high.base, high.offset)
    if not adjoin or low.offset not in range(-64 * size, 64 * size, size):
        return None
    overwritten = _registers(first.view + first.number) & _registers(f"{second.base} {second.view}{second.number}")
    if low.name == "ldr" and overwritten:
        return None
    return f"{low.name[:2]}p {low.view}{low.number}, {high.view}{high.number}, [{low.base}, #{low.offset}]"


def _may_pass(access: _Access, between: Sequence[str]) -> bool:
    """Whether a load may move up, or a store down, past some lines. To be safe, they must not name its registers."""
    own, barriers = (
        _registers(f"{access.view}{access.number} {access.base}"),
        ("st",) if access.name == "ldr" else ("st", "ld"),
    )
    for line in between:
        reads_only_the_base = line.startswith("ld") and not own & _registers(line.partition("[")[0])
        if line.startswith(barriers) or line.endswith(".+8") or " sp," in line:
            return False
        if own & _registers(line) and not reads_only_the_base:
            return False
    return True


def _paired(lines: Sequence[str]) -> list[str]:
    result, at = list(lines), 0
    while at < len(result):
        first = _access(result, at)
        for later in range(at + 1, min(at + _REACH, len(result))) if first else ():
            second = _access(result, later)
            if first and second and (pair := _pair(first, second)):
                loads = first.name == "ldr"
                if _may_pass(second if loads else first, result[at + 1 : later]):
                    result[at if loads else later] = pair
                    del result[later if loads else at]
                    at -= 1
                    break
        at += 1
    return result


def _prefixed(line: str, following: str) -> str:
    """A copy that a destructive instruction overwrites at once becomes its prefix, which a processor fuses with it."""
    copy, user = _COPY.fullmatch(line), _DESTRUCTIVE.fullmatch(following) or _ACCUMULATING.fullmatch(following)
    if not (copy and user and user[1] == copy[1]) or _NOT_DESTRUCTIVE.match(following):
        return line
    is_only_destination = ", " in user[2] and not re.search(rf"\b{copy[1]}\b", user[2])
    return f"movprfx {copy[1]}, {copy[2]}" if is_only_destination else line


def finish(lines: Sequence[str]) -> list[str]:
    paired = _paired(lines)
    return list(map(_prefixed, paired, [*paired[1:], ""]))


SAMPLE_LINES = [f"{name} {view}0, {view}1, [x2]" for name in ("ldp", "stp") for view in _SIZES]
