"""A target: its instructions, rules, calling convention and costs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache, partial

from pyrsistent import pmap

from eqsel.rules.combine.dot_runs import Dot
from eqsel.rules.cost_model import CostModel
from eqsel.rules.legalise import Offer, Planner
from eqsel.rules.matching import View
from eqsel.rules.ruleset import RuleSet
from eqsel.terms.errors import UnsupportedError
from eqsel.terms.function import Traits
from eqsel.terms.pickling import Shared
from eqsel.terms.term import Op, Term
from eqsel.terms.types import FLOATS, INTEGERS, Type, i1, i8, mem

from .convention import Convention
from .costs import DISPATCH, Usage, total
from .covers import Cover, CustomSelector, Index, computes, is_partial_addressing
from .instruction import Instruction, mnemonic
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
    """A machine. `Machine` explains the fields that legalisation reads. Each cache here has a limit on its size."""

    name: str
    holds: Callable[[Type], bool]
    families: Sequence[Family]
    convention: Convention
    costs: Callable[[str], Usage]
    lowerings: RuleSet
    late: RuleSet = field(default_factory=RuleSet.of)  # These optional rules run once types are legal.
    early: RuleSet = field(default_factory=RuleSet.of)  # These optional rules run from the start.
    disabled: RuleSet = field(default_factory=RuleSet.of)  # These general rules mislead the search here.
    dots: Sequence[Dot] = ()  # These add up neighbouring products, and the best comes first.
    custom_selectors: Mapping[Op, CustomSelector] = field(default_factory=pmap)
    undefined_behaviour: Mapping[Op, Callable[[Term], Term]] = field(default_factory=pmap)
    cost_model: CostModel = field(default_factory=CostModel)
    has_mask_registers: bool = True
    leaves_off_lanes_open: bool = False
    needs_alignment: bool = False
    block_bits: int = 0
    extra_iterations: int = 0  # Its late rules need this many more, as they build on one another.
    fuses_casts: bool = False
    moves_structures: bool = False
    unrolls_vectors: bool = False
    pairs_accesses: bool = False
    issues_pairs: bool = False  # Its peephole pass joins instructions, if their registers allow.
    only_moves: Callable[[Type], bool] = lambda _: False
    next_setting: Setting | None = None  # A machine has this if its instructions depend on a mode.
    prepare: Callable[[Sequence[Term]], Sequence[Term]] = tuple  # This runs first, while accesses have alignments.
    peephole: Peephole = lambda code, _: code  # This is the last pass over a function's instructions.
    fallback: Fallback = lambda *_: None
    features: Mapping[str, bool] = field(default_factory=pmap)  # Its name can switch these on and off.
    toolchain: Toolchain | None = None
    for_threads: Callable[[bool], Target] | None = None  # A GPU has variants for kernels, and for other threaded code.
    is_custom: bool = False  # A user made it, so its name says nothing of its instructions.
    made_by: Callable[[], Target] | None = None  # Another process makes the same target by this call.

    def recipe(self) -> Callable[[], Target] | None:
        return self.made_by

    @cached_property
    def identity(self) -> Hashable | None:
        """Tells this target from every other, in any process. Only those that eqsel ships have one, while unchanged."""
        recipe = self.made_by
        if self.is_custom or not isinstance(recipe, partial) or recipe() is not self:
            return None
        arguments = tuple(given.identity if isinstance(given, Target) else given for given in recipe.args)
        host = repr(self.toolchain), getattr(self.costs, "cpu", "")  # These differ between machines for `native`.
        return None if None in arguments else (recipe.func.__module__, recipe.func.__name__, arguments, host)

    def __repr__(self) -> str:
        return f"<target {self.name}>"

    def for_function(self, traits: Traits) -> Target:
        """Returns the variant of this target that can run a function."""
        if not traits.uses_threads:
            return self
        architecture = traits.triple.partition("-")[0]
        if (
            self.is_custom
            or not self.for_threads
            or not (self.toolchain and self.toolchain.triple.startswith(architecture))
        ):
            raise UnsupportedError(
                f"it uses the threads of {architecture}, which eqsel does not compile for {self.name}"
            )
        return self.for_threads(traits.launch is not None)

    def vector_bits(self, most: int = 256) -> int:
        """Returns the length of the vectors that scalars are packed into, which is zero where lanes are threads."""
        lengths = (bits for bits in (512, 256, 128) if bits <= most and self.holds(i8.with_lanes(bits // 8)))
        return 0 if self.unrolls_vectors else next(lengths, 0)

    def clear_caches(self) -> None:
        """Frees the instructions, prices and plans that have been worked out so far. That changes no answer."""
        for name in vars(self).keys() - {declared.name for declared in fields(self)}:
            del vars(self)[name]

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
        """Yields the families' instructions at scalars and at vectors of each power of two."""
        for element in (i1, *INTEGERS, *FLOATS):
            yield from self.instructions(element)
            for scalable in (False, True):
                for power in range(10):
                    yield from self.instructions(element.with_lanes(1 << power, scalable))

    @cached_property
    def usage(self) -> Callable[[Instruction], Usage]:
        return lru_cache(1 << 15)(lambda instruction: total(map(self.costs, instruction.sample_lines)))

    def ranked_costs(self, line: str) -> Usage:
        """Returns what a line counts as when code is compared. That is its cost, unless the policy prefers it."""
        usage = self.costs(line)
        if self.cost_model.prefers(mnemonic(line)):
            return Usage(1, usage.latency / usage.cycles, ((DISPATCH, 1),))
        return usage

    @cached_property
    def ranked_usage(self) -> Callable[[Instruction], Usage]:
        if not self.cost_model.preferred:
            return self.usage
        return lru_cache(1 << 15)(lambda instruction: total(map(self.ranked_costs, instruction.sample_lines)))

    @cached_property
    def price(self) -> Callable[[Instruction], float]:
        """Sums up an instruction as one figure, in cycles."""

        def price(instruction: Instruction) -> float:
            model, pressure = self.cost_model, dict(self.ranked_usage(instruction).pressure)
            extra = model.tied_operand if instruction.tied else 0
            if pressure:
                extra += model.immediate * len(instruction.immediates)
            return model.price(pressure) + (extra + model.folded_load * len(instruction.folded_loads))

        return lru_cache(1 << 15)(price)

    @cached_property
    def helpful(self) -> Callable[[RuleSet], RuleSet]:
        """Adapts a rule set to this target. It gives the same object each time, which the engine compiles once."""
        return lru_cache(16)(lambda rules: rules - self.disabled + self.early)

    @cached_property
    def fits(self) -> Callable[[Type], bool]:
        return lru_cache(4096)(lambda type_: type_ is mem or self.holds(type_))

    @cached_property
    def covers(self) -> Index:
        """Returns every way to compute a term with one instruction, including changes of operand class."""
        return Index(self.instructions, self.custom_selectors, self.fits)

    @cached_property
    def _computing(self) -> Index:
        return Index(self.instructions, self.custom_selectors, self.fits, computes)

    @cached_property
    def _addressing(self) -> Index:
        return Index(self.instructions, self.custom_selectors, self.fits, is_partial_addressing)

    def _needs(self, cover: Cover, view: View) -> list[Term] | None:
        """Lists the values that a cover reads, also through addressing operands. Returns None if one has no cover."""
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
