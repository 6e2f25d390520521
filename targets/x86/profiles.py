"""The x86 processors that eqsel knows."""

import re
from functools import cache

from pyrsistent import pmap

from eqsel.rules.lowering import LOWERINGS
from eqsel.terms.access import LOOKUP
from eqsel.terms.term import Op
from eqsel.terms.vector import BITCAST, SHUFFLE

from ..costs import CostTable
from ..target import Solver, Target
from . import convention, floats, memory, rules, scalars, shuffles, vectors
from .registers import holds

_KINDS = {
    "m": r"(?:\w+ ptr )?\[.*\]",
    "r8": r"\b(?:[abd]l|cl|[sd]il|bpl|r\d+b)\b",
    "r16": r"\b(?:[a-d]x|[sd]i|bp|r\d+w)\b",
    "r32": r"\b(?:e[a-d]x|e[sd]i|ebp|r\d+d)\b",
    "r64": r"\b(?:r[a-d]x|r[sd]i|r[bs]p|r\d+)\b",
    "xmm": r"\bxmm\d+",
    "ymm": r"\bymm\d+",
    "imm": r"(?<= )-?\d+\b",
    "cmovcc": r"^cmov\w+",
    "setcc": r"^set\w+",
}
_OPERAND = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))


def _signature(line: str) -> str:
    return _OPERAND.sub(lambda found: str(found.lastgroup), line)


HASWELL = CostTable(
    __package__,
    "haswell",
    _signature,
    ("-mtriple=x86_64", "-x86-asm-syntax=intel"),
    lambda: [*convention.SAMPLE_LINES, *shuffles.SAMPLE_LINES],
)
FAMILIES = (
    *(scalars.constants, scalars.casts, scalars.truths, scalars.arithmetic, scalars.comparisons, scalars.products),
    *(scalars.shifts, scalars.bits, memory.addresses, memory.accesses, memory.guarded_accesses),
    *(vectors.constants, vectors.arithmetic, vectors.comparisons, vectors.selects, vectors.masks, vectors.extensions),
    *(vectors.packs, shuffles.lanes),
    *(floats.arithmetic, floats.signs, floats.comparisons, floats.scalar_masks, floats.conversions),
)
SOLVERS: dict[Op, Solver] = {SHUFFLE: shuffles.shuffles, BITCAST: shuffles.bitcasts, LOOKUP: memory.table_reads}


@cache
def profile(name: str) -> Target:
    return Target(
        name,
        holds,
        FAMILIES,
        convention.SystemV(),
        HASWELL,
        lowerings=rules.LOWERINGS + LOWERINGS,
        rules=rules.RULES,
        solvers=pmap(SOLVERS),
        commitments=pmap(rules.COMMITMENTS),
        has_mask_registers=False,
        block_bits=128,
    )
