"""A target: its instructions, rules, calling convention and costs."""

from __future__ import annotations

import gc
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

from pyrsistent import pmap

from eqsel.rules.legalise import Offer, Planner
from eqsel.rules.matching import View
from eqsel.rules.pickling import Shared
from eqsel.rules.ruleset import RuleSet
from eqsel.terms.function import Traits
from eqsel.terms.term import Op, Term
from eqsel.terms.types import FLOATS, INTEGERS, Type, i1, i8, mem

from .convention import Convention
from .costs import DISPATCH, Usage, total
from .covers import Cover, CustomSelector, Index, computes, is_partial_addressing
from .instruction import Instruction
from .machine_code import MachineInstruction
from .toolchain import Toolchain

__all__ = ["CustomSelector", "Family", "Target"]

Family = Callable[[Type], Iterable[Instruction]]
"""The instructions about one type, which is that of their result or of an operand of their outermost operation."""
Peephole = Callable[[Sequence[MachineInstruction], Traits], Sequence[MachineInstruction]]
Fallback = Callable[["Target", Sequence[Term], Callable[[], Sequence[Term]]], "Target | None"]
"""From the goals and what the chosen code computes, it names a stricter target if that code may trap."""
Setting = Callable[[Hashable, str], tuple[Hashable, bool]]
"""From a mode, at first None, and an instruction's syntax: the mode after it, and whether it began by changing it."""


@dataclass(frozen=True, eq=False, repr=False)
class Target(Shared):
    name: str
    holds: Callable[[Type], bool]
    families: Sequence[Family]
    convention: Convention
    costs: Callable[[str], Usage]
    lowerings: RuleSet
    late: RuleSet = field(default_factory=RuleSet.of)  # These optional rules run once types are legal.
    early: RuleSet = field(default_factory=RuleSet.of)  # These optional rules run from the start.
    disabled: RuleSet = field(default_factory=RuleSet.of)  # These general rules mislead the search here.
    custom_selectors: Mapping[Op, CustomSelector] = field(default_factory=pmap)
    undefined_behaviour: Mapping[Op, Callable[[Term], Term]] = field(default_factory=pmap)
    has_mask_registers: bool = True
    leaves_off_lanes_open: bool = False
    needs_alignment: bool = False
    block_bits: int = 0
    fuses_casts: bool = False
    unrolls_vectors: bool = False
    pairs_accesses: bool = False
    issues_pairs: bool = False  # its peephole pass joins instructions, if their registers allow
    only_moves: Callable[[Type], bool] = lambda _: False
    next_setting: Setting | None = None  # for a machine whose instructions depend on a mode that takes one to set
    prepare: Callable[[Sequence[Term]], Sequence[Term]] = tuple  # the first pass, while accesses have their alignment
    peephole: Peephole = lambda code, _: code  # the last pass over a function's instructions
    fallback: Fallback = lambda *_: None
    features: Mapping[str, bool] = field(default_factory=pmap)  # that its name can switch, and whether each is on
    toolchain: Toolchain | None = None
    made_by: Callable[[], Target] | None = None  # the call that gave a user's own target

    def recipe(self) -> Callable[[], Target]:
        from . import find_target  # which needs this class

        return self.made_by or partial(find_target, self.name)

    def __repr__(self) -> str:
        return f"<target {self.name}>"

    def vector_bits(self, most: int = 256) -> int:
        """Returns the length of the vectors that scalars are packed into, which is zero where lanes are threads."""
        lengths = (bits for bits in (512, 256, 128) if bits <= most and self.holds(i8.with_lanes(bits // 8)))
        return 0 if self.unrolls_vectors else next(lengths, 0)

    def forget(self) -> None:
        """Frees what it has worked out. That changes no answer."""
        for name in ("planner", "instructions", "usage", "price", "covers", "_computing", "_addressing"):
            vars(self).pop(name, None)
        gc.collect()  # they refer to one another

    @cached_property
    def planner(self) -> Planner:
        return Planner(self)

    @cached_property
    def instructions(self) -> Callable[[Type], Sequence[Instruction]]:
        """The families are generated for a type when it first appears."""

        def instructions(type_: Type) -> Sequence[Instruction]:
            families = self.families if type_ is not mem and self.holds(type_) else ()
            return [each for family in families for each in family(type_)]

        return lru_cache(1024)(instructions)

    def all_instructions(self) -> Iterator[Instruction]:
        """Those of the families, at scalars and at vectors of each power of two."""
        for element in (i1, *INTEGERS, *FLOATS):
            yield from self.instructions(element)
            for scalable in (False, True):
                for power in range(10):
                    yield from self.instructions(element.with_lanes(1 << power, scalable))

    @cached_property
    def usage(self) -> Callable[[Instruction], Usage]:
        return lru_cache(1 << 15)(lambda instruction: total(map(self.costs, instruction.sample_lines)))

    @cached_property
    def price(self) -> Callable[[Instruction], float]:
        """One figure: its share of dispatch and of its scarcest ports. A tie may need a copy; immediates are long."""

        def price(instruction: Instruction) -> float:
            pressure = dict(self.usage(instruction).pressure)
            nudge = 0.05 * bool(instruction.tied) + 0.002 * len(instruction.immediates) * bool(pressure)
            nudge += 0.08 * len(instruction.folded_loads)  # so that a value which two use is loaded once
            return pressure.pop(DISPATCH, 0) + max(pressure.values(), default=0) / 2 + nudge

        return lru_cache(1 << 15)(price)

    @cached_property
    def helpful(self) -> Callable[[RuleSet], RuleSet]:
        """The same set each time, as the engine compiles each set once."""
        return lru_cache(16)(lambda rules: rules - self.disabled + self.early)

    @cached_property
    def fits(self) -> Callable[[Type], bool]:
        return lru_cache(4096)(lambda type_: type_ is mem or self.holds(type_))

    @cached_property
    def covers(self) -> Index:
        """Every way to compute a term with one instruction, those that only change its form among them."""
        return Index(self.instructions, self.custom_selectors, self.fits)

    @cached_property
    def _computing(self) -> Index:
        return Index(self.instructions, self.custom_selectors, self.fits, computes)

    @cached_property
    def _addressing(self) -> Index:
        return Index(self.instructions, self.custom_selectors, self.fits, is_partial_addressing)

    def _needs(self, cover: Cover, view: View) -> list[Term] | None:
        """The values that an instruction takes, through its addressing operands. None if one cannot be had."""
        needs: list[Term] = []
        for place, form in cover.instruction.computed:
            if form.is_partial:
                covers = self._addressing(cover.operands[place], view)
                inner = next((each for each in covers if each.instruction.outputs[each.output].form is form), None)
                if inner is None:
                    return None
                needs += self._needs(inner, view) or ()
            elif cover.instruction.operands[place].given is None:
                needs.append(cover.operands[place])
        return needs

    def offers(self, term: Term, view: View) -> Iterator[Offer]:
        for cover in self._computing(term, view):
            if (needs := self._needs(cover, view)) is not None:
                yield Offer(self.price(cover.instruction), needs)
