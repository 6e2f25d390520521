"""The vector unit's state. Each vector instruction notes after a `#` what it needs, and a last pass sets that up
with as few writes as the order of the instructions allows."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache, reduce
from typing import NamedTuple

from eqsel.terms import Type

from ..instruction import SEPARATOR
from .registers import SCRATCH, fills_its_group, multiplier, odd_part

LONGEST, ANY_LENGTH = "max", "any"  # any but zero
_TIMES_VSCALE = "v"
_ROUNDING_MODES = {"rnu": 0, "rdn": 2}


def _spelled(bits: int, lmul: Fraction) -> str:
    return f"e{bits},m{lmul if lmul >= 1 else f'f{1 / lmul}'}"


def under(t: Type, length: object = None, *needs: str) -> str:
    """The note for an instruction on a type.

    Its other needs are "tu" and "mu" to leave the tail or the off lanes undisturbed, "ratio" if any element width
    with the same number of lanes will do, "width" if any LMUL will, "valid" if anything will, and a rounding mode.
    """
    lanes = LONGEST if fills_its_group(t) else f"{t.lanes}{_TIMES_VSCALE * t.scalable}"
    return " ".join((" #", _spelled(max(t.bits, 8), multiplier(t)), str(lanes if length is None else length), *needs))


class State(NamedTuple):
    """What is set or needed. None is for anything."""

    bits: int | None
    ratio: Fraction | None
    length: str | None  # a number, one times vscale, a register or LONGEST
    undisturbed: frozenset[str]

    def joined(self, other: State) -> State | None:
        """The state that serves both, if there is one."""
        pairs = list(zip(self[:3], other[:3], strict=True))
        if any(a is not None and b is not None and a != b for a, b in pairs):
            return None
        bits, ratio, length = (b if a is None else a for a, b in pairs)
        both = State(bits, ratio, length, self.undisturbed | other.undisturbed)  # type: ignore[arg-type]
        is_legal = both.bits is None or both.ratio is None or both.bits <= 8 * both.ratio
        may_be_empty = ANY_LENGTH in both.undisturbed and both.length is not None and _is_register(both.length)
        return both if is_legal and not may_be_empty else None


def _is_register(length: str) -> bool:
    return not length[0].isdigit() and length != LONGEST


def _need(note: str) -> State:
    vtype, length, *needs = note.split()
    bits, lmul = int(vtype[1:].split(",")[0]), Fraction(vtype.split(",m")[1].replace("f", "1/"))
    return State(
        None if {"ratio", "valid"} & {*needs} else bits,
        None if {"width", "valid"} & {*needs} else bits / lmul,
        None if length == ANY_LENGTH or "valid" in needs else length,
        frozenset({"tu", "mu", ANY_LENGTH} & {length, *needs}),
    )


def lane_count(to: str, lanes: int) -> list[str]:
    """Computes how many lanes so many at vscale 1 come to."""
    odd = odd_part(lanes)
    shift = (lanes // odd).bit_length() - 4
    scaling = [f"s{'l' if shift > 0 else 'r'}li {to}, {to}, {abs(shift)}"] * bool(shift)
    return [f"csrr {to}, vlenb", *scaling, *[f"sh{odd.bit_length() - 1}add {to}, {to}, {to}"] * (odd > 1)]


def _setting(wanted: State, before: State | None) -> tuple[State, list[str]]:
    bits = wanted.bits or 8
    ratio = wanted.ratio or (before.ratio if before and before.ratio and bits <= 8 * before.ratio else Fraction(bits))
    state = State(bits, ratio, wanted.length or "1", wanted.undisturbed)
    policy = ("tu" if "tu" in state.undisturbed else "ta", "mu" if "mu" in state.undisturbed else "ma")
    vtype, length = ", ".join((*_spelled(bits, bits / ratio).split(","), *policy)), str(state.length)
    if before and before[1:3] == state[1:3]:
        return state, [f"vsetvli zero, zero, {vtype}"]
    if length == LONGEST:
        return state, [f"vsetvli {SCRATCH}, zero, {vtype}"]
    if _is_register(length):
        return state, [f"vsetvli zero, {length}, {vtype}"]
    if length.endswith(_TIMES_VSCALE):
        return state, [*lane_count(SCRATCH, int(length[:-1])), f"vsetvli zero, {SCRATCH}, {vtype}"]
    if int(length) < 32:
        return state, [f"vsetivli zero, {length}, {vtype}"]
    return state, [f"li {SCRATCH}, {length}", f"vsetvli zero, {SCRATCH}, {vtype}"]


@lru_cache(1 << 12)
def next_setting(state: Hashable, syntax: str) -> tuple[Hashable, bool]:
    """The state after an instruction, and whether it cannot start under the state before."""
    needs = [_need(note) for line in syntax.split(SEPARATOR) if (note := line.partition(" # ")[2])]
    if not needs:
        return state, False
    both = state.joined(needs[0]) if isinstance(state, State) else None
    return reduce(lambda before, need: before.joined(need) or need, needs[1:], both or needs[0]), both is None


def _destination(line: str) -> str:
    """The first operand. Taking a store's or a branch's for its destination only costs a setting."""
    return line.partition(" ")[2].partition(",")[0]


def _runs(lines: Sequence[str]) -> dict[int, State]:
    """Where each longest run of instructions that one state can serve starts, with that state."""
    runs: dict[int, State] = {}
    start: int | None = None
    written: set[str] = set()
    for place, line in enumerate(lines):
        if note := line.partition(" # ")[2]:
            need = _need(note)
            both = None if start is None or need.length in written else runs[start].joined(need)
            if start is None or both is None:
                start, written = place, set()
            runs[start] = both or need
        written.add(_destination(line))
    return runs


def configured(lines: Sequence[str]) -> list[str]:
    """Of each note, only the element width and LMUL stay, as the cost depends on them."""

    def each_line() -> Iterator[str]:
        runs, state, rounding = _runs(lines), None, ""
        for place, line in enumerate(lines):
            text, _, note = line.partition(" # ")
            if place in runs:
                state, setting = _setting(runs[place], state)
                yield from setting
            if (mode := next((each for each in note.split() if each in _ROUNDING_MODES), rounding)) != rounding:
                yield f"csrwi vxrm, {_ROUNDING_MODES[(rounding := mode)]}"
            yield f"{text} # {note.split()[0]}" if note else text
            if state and _destination(text) == state.length:
                state = state._replace(length=None)

    return list(each_line())
