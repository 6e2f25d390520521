"""RDNA3 issues two simple vector instructions as one, if they are independent and their registers' banks differ."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_WINDOW = 16
_EITHER = {"mov_b32", "cndmask_b32", "add_f32", "sub_f32", "subrev_f32", "mul_f32", "min_f32", "max_f32", "fmac_f32"}
_SECOND_ONLY = {"add_nc_u32", "and_b32", "lshlrev_b32"}
_COMMUTATIVE = {"add_f32", "mul_f32", "min_f32", "max_f32", "fmac_f32", "add_nc_u32", "and_b32"}
_REGISTER = re.compile(r"\b(?:([vs])(?:(\d+)|\[(\d+):(\d+)\])|(vcc|exec))")
_PLAIN_SOURCE = re.compile(r"v\d+|-?[\d.]+|0x\w+")
_ACCESS = re.compile(r"\w+_(load|store)_")
_TWO_RESULTS = re.compile(r"v_(\w+_co_|div_scale|mad_[ui]64)")


@lru_cache(maxsize=4096)
def registers_in(text: str) -> frozenset[str]:
    return frozenset(
        each
        for bank, only, first, last, named in _REGISTER.findall(text)
        for each in ([named] if named else [f"{bank}{at}" for at in range(int(only or first), int(only or last) + 1)])
    )


def can_pair(opcode: str) -> bool:
    return opcode.removeprefix("v_") in _EITHER | _SECOND_ONLY


class _Half(NamedTuple):
    name: str
    result: str
    sources: tuple[str, ...]

    def __str__(self) -> str:
        return f"v_dual_{self.name} {', '.join((self.result, *self.sources))}"


@lru_cache(maxsize=4096)
def _halves(line: str) -> list[_Half]:
    """The ways to write a line as half of a pair. Its second source must be a register."""
    opcode, _, rest = line.partition(" ")
    name, (result, *sources) = opcode.removeprefix("v_"), rest.split(", ")
    if (name, sources[2:]) in (("fma_f32", [result]), ("cndmask_b32", ["vcc_lo"])):
        name, sources = name.replace("fma", "fmac"), sources[:2]
    if not can_pair(name) or len(sources) > 2 or not all(map(_PLAIN_SOURCE.fullmatch, sources)):
        return []
    orders = (sources, sources[::-1]) if name in _COMMUTATIVE else (sources,)
    halves = [_Half(name, result, tuple(each)) for each in orders]
    halves += [_Half("subrev_f32", result, tuple(sources[::-1]))] * (name == "sub_f32")
    return [each for each in halves if len(each.sources) == 1 or each.sources[1].startswith("v")]


def _are_compatible(first: _Half, second: _Half) -> bool:
    def clash(a: str, b: str, banks: int) -> bool:
        return a[0] == b[0] == "v" and int(a[1:]) % banks == int(b[1:]) % banks

    literals = {each for each in (*first.sources, *second.sources) if each.startswith("0x") and int(each, 16) > 64}
    scalars = len(literals) + [first.name, second.name].count("cndmask_b32")
    banks_clash = any(clash(a, b, 4) for a, b in zip(first.sources, second.sources, strict=False))
    is_roomy = len(literals) < 2 and scalars <= 2
    return first.name in _EITHER and is_roomy and not banks_clash and not clash(first.result, second.result, 2)


@lru_cache(maxsize=4096)
def _written(line: str) -> frozenset[str]:
    count = 2 if _TWO_RESULTS.match(line) else 1
    return registers_in(" ".join(result for half in line.split(" :: ") for result in half.split(", ")[:count]))


def _is_barrier(line: str) -> bool:
    """These read or write what their text does not name."""
    return "exec" in line or line.startswith(("s_setpc", "s_getpc", "v_div_fmas"))


def _must_follow(line: str, earlier: str) -> bool:
    both_access = all(_ACCESS.match(each) for each in (line, earlier))
    return both_access or bool(_written(line) & registers_in(earlier) or _written(earlier) & registers_in(line))


def _with_a_partner(lines: Sequence[str]) -> list[str] | None:
    """The same lines with the first paired. Those in between go after the pair if they must, and else before it."""
    first, before, after = lines[0], list[str](), list[str]()
    for end, line in enumerate(lines[1:], 1):
        if _is_barrier(line):
            break
        waits = any(_must_follow(line, each) for each in after)
        if not waits and _written(first).isdisjoint(registers_in(line)):
            orders = (each for a in _halves(first) for b in _halves(line) for each in ((a, b), (b, a)))
            if pair := next((each for each in orders if _are_compatible(*each)), None):
                return [*before, "{} :: {}".format(*pair), *after, *lines[end + 1 :]]
        (after if waits or _must_follow(line, first) else before).append(line)
    return None


def paired(lines: Sequence[str]) -> list[str]:
    result, at = list(lines), 0
    while at < len(result):
        if _halves(result[at]) and (shorter := _with_a_partner(result[at : at + _WINDOW])):
            result[at : at + _WINDOW] = shorter
        else:
            at += 1
    return result
