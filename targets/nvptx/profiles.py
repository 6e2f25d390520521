"""The NVIDIA architectures that eqsel knows. Each older one has a subset of the instructions."""

from functools import cache, partial

from pyrsistent import pmap

from eqsel.rules.combine import RULES
from eqsel.rules.lower import LOWERINGS
from eqsel.rules.lower.memory import WIDENING_WITH_OFF_LANES
from eqsel.rules.lower.packed32 import vectors as packed
from eqsel.terms.access import LOOKUP
from eqsel.terms.term import CONST, Op

from ..target import Solver, Target
from ..toolchain import Toolchain
from . import commitments, costs, floats, integers, lowerings, memory, moves, rules
from .convention import DeviceFunctions
from .peephole import peephole
from .registers import holds

FAMILIES = (
    *(moves.parameters, moves.sources, moves.retypings, moves.widths, moves.halves, moves.permutations),
    *(moves.saturations, integers.predicates, integers.comparisons, integers.arithmetic, integers.products),
    *(integers.carries, integers.logic, integers.shifts, integers.bits, floats.signs, memory.accesses),
)
BY_CAPABILITY = (integers.packed, floats.arithmetic, floats.comparisons, floats.conversions)
SOLVERS: dict[Op, Solver] = {LOOKUP: memory.table_reads, CONST: moves.wide_constants}


@cache
def profile(name: str) -> Target:
    capability = int(name.removeprefix("sm_"))
    return Target(
        name,
        holds,
        [*FAMILIES, *(partial(family, capability) for family in BY_CAPABILITY)],
        DeviceFunctions(name),
        costs.usage,
        lowerings=lowerings.LOWERINGS + LOWERINGS - WIDENING_WITH_OFF_LANES,
        rules=rules.RULES,
        unhelpful=packed.DISABLED + RULES.named("add_only_if_*"),  # ptxas fuses a chosen addend into a sum
        solvers=pmap(SOLVERS),
        commitments=pmap(commitments.COMMITMENTS),
        needs_alignment=True,
        unrolls_vectors=True,
        only_moves=packed.is_bundle,
        peephole=peephole,
        toolchain=Toolchain("nvptx64-nvidia-cuda", name, ("+ptx80",)),
    )
