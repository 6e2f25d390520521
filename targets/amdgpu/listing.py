"""Finishes a listing: spells out modifiers, pairs instructions for dual issue, and adds waits."""

import re
from collections.abc import Iterator, Sequence

from .dual_issue import paired, registers_in
from .generations import Generation
from .memory import DESCRIPTOR
from .registers import RESULT_ADDRESS

_ACCESS = re.compile(r"(flat|global|scratch|buffer)_(load|store)")
_TRANSCENDENTAL = re.compile(r"v_(rcp|rsq|sqrt|exp|log)_")
_HALF = re.compile(r"(?<=\d)\.([lh])")
_SPANNING_MEMORY = ("s_mov_b64 s[4:5], 0", "s_mov_b32 s6, 0", "s_mov_b32 s7, 0xf000")


def _bits(name: str, values: Sequence[bool], default: bool = False) -> list[str]:
    return [f"{name}:[{','.join(str(int(each)) for each in values)}]"] * any(each != default for each in values)


def _with_selectors(line: str) -> str:
    """Packed and mixed instructions name halves and signs in lists at the end, not in their sources."""
    opcode, _, rest = line.removesuffix(" clamp").partition(" ")
    result, *sources = rest.split(", ")
    if opcode.startswith("v_fma_mix"):
        lists = _bits("op_sel", [".h" in each for each in sources])
        lists += _bits("op_sel_hi", [bool(_HALF.search(each)) for each in sources])
    else:
        lows = [each.partition("~")[0] for each in sources]
        highs = [each.partition("~")[2] or ".h" for each in sources]  # a literal fills both
        lists = _bits("op_sel", [".h" in each for each in lows])
        lists += _bits("op_sel_hi", [".h" in each for each in highs], default=True)
        lists += _bits("neg_lo", [each.startswith("-v") for each in lows])
        lists += _bits("neg_hi", [each.startswith("-v") for each in highs])
        sources = [each.replace("-v", "v") for each in lows]
    operands = ", ".join([result, *(_HALF.sub("", each) for each in sources)])
    return " ".join([opcode, operands, *lists, *["clamp"] * line.endswith(" clamp")])


def _spelled(line: str) -> str:
    if line.startswith(("v_pk_", "v_fma_mix")):
        return _with_selectors(line)
    return re.sub(r"( offset:\d+)(, .*)", r"\2\1", line)


def _with_waits(gpu: Generation, lines: Sequence[str]) -> Iterator[str]:
    """A register that is being loaded must not be touched, nor may RDNA3 read a transcendental result too soon."""
    loading: set[str] = set()
    computing: set[str] = set()
    counters = "vmcnt(0) lgkmcnt(0)" if gpu.is_rdna else "vmcnt(0)"
    is_busy = False
    for line in lines:
        touched = registers_in(line)
        if touched & loading or (is_busy and line.startswith("s_setpc")):
            yield f"s_waitcnt {counters}"
            loading, is_busy = set(), False
        if computing and (touched & computing or line.startswith("s_setpc")):
            yield "s_waitcnt_depctr 0xfff"
            computing = set()
        yield line
        written = registers_in(line.partition(",")[0])
        if access := _ACCESS.match(line):
            is_busy, loading = True, loading | written if access[2] == "load" else loading
            yield from ["s_waitcnt expcnt(0)"] * (access[0] == "buffer_store")  # until then it reads its data
        elif gpu.is_rdna and _TRANSCENDENTAL.match(line):
            computing |= written


def finished(gpu: Generation, lines: Sequence[str], pairs: bool = True) -> list[str]:
    first, *body = map(_spelled, lines)
    if any(RESULT_ADDRESS in line for line in body):
        body.insert(0, f"v_mov_b32 {RESULT_ADDRESS}, v0")
    if any(DESCRIPTOR in line for line in body):
        body[:0] = _SPANNING_MEMORY
    return [first, *_with_waits(gpu, paired(body) if gpu.is_rdna and pairs else body)]
