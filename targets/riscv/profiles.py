"""The RISC-V processor that eqsel knows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from pyrsistent import pmap

from eqsel.terms.access import LOOKUP
from eqsel.terms.term import CONST, Op
from eqsel.terms.types import WORDS
from eqsel.terms.vector import BITCAST, EXTRACT_SUBVECTOR, INSERT_SUBVECTOR, SHUFFLE, SPLICE

from ..costs import CostTable, Usage, total
from ..target import CustomSelector, Target
from ..toolchain import Toolchain
from . import (
    combine,
    constants,
    extensions,
    floats,
    lower,
    memory,
    moves,
    reductions,
    scalars,
    shuffles,
    undefined_behaviour,
    vectors,
    widening,
)
from .alignment import fallback, with_masked_accesses_aligned
from .configuration import next_setting, under
from .convention import LP64D
from .peephole import peephole
from .registers import holds


def _signature(line: str) -> str:
    """Returns the mnemonic, and for a vector instruction its element width and LMUL."""
    return " ".join((line.split()[0], *line.partition(" # ")[2].split()[: line.startswith("v")]))


@dataclass(frozen=True, eq=False)
class _Costs(CostTable):
    def __call__(self, line: str) -> Usage:
        count = constants.li_length(int(line.rpartition(" ")[2])) if line.startswith("li ") else 1
        return total([super().__call__(line)] * count)

    def measurable(self, line: str) -> list[str]:
        text, _, note = line.partition(" # ")
        text = re.sub(r"%pcrel_\w+\(\w+\)|\b2f$", "0", re.sub(r"^(li \w+,) .*", r"\1 1", text))
        return [] if line.endswith(":") else [*(f"vsetvli t0, zero, {word}, ta, ma" for word in note.split()[:1]), text]


def _other_lines() -> Iterator[str]:
    """Yields what the convention, the last pass and the custom selectors may give, and what the extensions add."""
    for instruction in profile("+".join(("riscv64", *extensions.FAMILIES))).all_instructions():
        yield from instruction.sample_lines
    yield from ("vsetvli t0, zero, e8, m1, ta, ma", "vsetivli zero, 1, e8, m1, ta, ma", "csrwi vxrm, 0", "mv a0, a1")
    yield "not a0, a1"
    yield from (f"b{test} a0, a1, 0" for test in ("eq", "ne", "lt", "ge", "ltu", "geu"))
    yield from (f"b{test}z a0, 0" for test in ("eq", "ne", "lt", "ge", "gt", "le"))
    yield from (f"v{verb}{size}r.v v8, (a0)" for verb in "ls" for size in (1, 2, 4, 8))
    for t in (each for word in WORDS for power in range(8) if holds(each := word.with_lanes(1 << power))):
        lines = [
            f"{name}.v{kind} v8, v16, {by}"
            for name in ("vslidedown", "vslideup", "vrgather")
            for kind, by in (("i", 1), ("x", "a0"))
        ]
        lines += [
            f"v{f}slide1{way}.v{x} v8, v16, {f}a0"
            for way in ("up", "down")
            for f, x in (("", "x"), ("f", "f"))
            if t.bits >= 16 or not f
        ]
        yield from (line + under(t) for line in lines)
        yield from (f"vmv{size}r.v v8, v16{under(t)}" for size in (1, 2, 4, 8))
        if holds(t.with_lanes(3 * t.lanes)):
            for instruction in memory.segments(t.with_lanes(3 * t.lanes)):
                yield from instruction.sample_lines
        yield moves.copy("v8", "v16", t.with_bits(1))


P670 = _Costs(__package__, "sifive-p670", _signature, ("-mtriple=riscv64", "-mattr=+zicond,+zvbb,+zvfh"), _other_lines)
FAMILIES = (
    *(constants.constants, scalars.casts, scalars.logic, scalars.arithmetic, scalars.vector_length, scalars.shifts),
    *(scalars.bits, scalars.comparisons, scalars.selects, floats.arithmetic, floats.roundings, floats.conversions),
    *(memory.scalar_accesses, memory.vector_accesses, vectors.moves, vectors.arithmetic, vectors.shifts),
    *(
        vectors.float_arithmetic,
        vectors.roundings,
        vectors.comparisons,
        vectors.masks,
        vectors.mask_extensions,
        vectors.uniform_selects,
    ),
    *(widening.extensions, widening.widening, widening.narrowing, widening.float_conversions, widening.float_widening),
    *(memory.packed_accesses, memory.segments, memory.scalable_segments),
    *(
        reductions.reductions,
        reductions.mask_counts,
        moves.lanes,
        moves.splices_within,
        moves.scalable_halves,
        moves.scalable_parts,
        moves.lookups,
        moves.reversals,
    ),
)
CUSTOM_SELECTORS: dict[Op, CustomSelector] = {
    SHUFFLE: shuffles.shuffles,
    CONST: lambda term: (shuffles.constants if term.type.lanes else constants.from_another)(term),
    SPLICE: moves.splices,
    INSERT_SUBVECTOR: moves.fixed_parts,
    EXTRACT_SUBVECTOR: moves.fixed_parts,
    BITCAST: moves.bitcasts,
    LOOKUP: memory.table_reads,
}


@cache
def profile(name: str) -> Target:
    switched_on = sorted(set(name.split("+")[1:]))
    held = extensions.holds_halves_too if "zvfh" in switched_on else holds
    features = tuple(f"+{each}" for each in ("m", "a", "f", "d", "c", "v", "zba", "zbb", "zbs", *switched_on))
    return Target(
        name,
        held,
        (*FAMILIES, *(family for each in switched_on for family in extensions.FAMILIES[each])),
        LP64D(held, switched_on),
        P670,
        extra_iterations=1,
        lowerings=lower.LOWERINGS,
        early=combine.EARLY,
        late=combine.LATE,
        fuses_casts=True,
        custom_selectors=pmap(CUSTOM_SELECTORS),
        undefined_behaviour=pmap(
            undefined_behaviour.UNDEFINED_BEHAVIOUR
            | ({} if "zvbb" in switched_on else undefined_behaviour.COUNTS_BY_EXPONENT)
        ),
        leaves_off_lanes_open=True,
        next_setting=next_setting,
        peephole=peephole,
        prepare=tuple if "zicclsm" in switched_on else with_masked_accesses_aligned,
        fallback=(lambda *_: None) if "zicclsm" in switched_on else fallback,
        features=pmap({family: family in switched_on for family in extensions.FAMILIES}),
        toolchain=Toolchain("riscv64-linux-gnu", "generic-rv64", features, "lp64d", P670.cpu),
        made_by=partial(profile, name),
    )
