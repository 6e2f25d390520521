"""The NVIDIA architectures that eqsel knows."""

import re
from functools import cache, lru_cache

from pyrsistent import pmap

from eqsel.rules.lowering import LOWERINGS
from eqsel.terms.access import LOOKUP
from eqsel.terms.term import Op

from ..costs import DISPATCH, Usage
from ..target import Solver, Target
from . import floats, integers, memory, rules
from .convention import DeviceFunctions
from .registers import holds

_MACHINE_INSTRUCTIONS = {  # estimates of what ptxas makes of each; the first match counts
    r"(div|rem)\.[su]64": 70,
    r"(div|rem|sqrt)": 20,
    r"mul\.hi\.[su]64": 8,
    r"(mul|mad)\.lo\.s64|(min|max|abs)\.[su]64": 4,
    r"cvt\.sat|.*\.f64": 1,
    r"(?!ld|st|@).*64": 2,
    r"": 1,
}
_LATENCY = 4


@lru_cache(maxsize=1024)
def _opcode_usage(opcode: str) -> Usage:
    count = next(count for pattern, count in _MACHINE_INSTRUCTIONS.items() if re.match(pattern, opcode))
    return Usage(1, _LATENCY * count, ((DISPATCH, count),))


FAMILIES = (
    *(integers.sources, integers.predicates, integers.arithmetic, integers.shifts, integers.bits, integers.conversions),
    *(floats.arithmetic, floats.comparisons, floats.conversions, memory.accesses),
)
SOLVERS: dict[Op, Solver] = {LOOKUP: memory.table_reads}


@cache
def profile(name: str) -> Target:
    return Target(
        name,
        holds,
        FAMILIES,
        DeviceFunctions(name),
        lambda line: _opcode_usage(line.partition(" ")[0]),
        lowerings=rules.LOWERINGS + LOWERINGS,
        solvers=pmap(SOLVERS),
        commitments=pmap(rules.COMMITMENTS),
        needs_alignment=True,
    )
