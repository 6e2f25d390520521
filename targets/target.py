"""A target: its instructions, rules, calling convention and costs, and which instructions can compute a term."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from pyrsistent import pmap

from eqsel.rules.language import RuleSet
from eqsel.rules.legalise import Offer, Planner
from eqsel.rules.matching import Bindings, View, holds, match_node
from eqsel.terms.term import CONST, VAR, Op, Term, var
from eqsel.terms.types import FLOATS, INTEGERS, Type, i1, mem

from .convention import Convention
from .costs import DISPATCH, Usage, total
from .forms import MEMORY, Immediate
from .instruction import Instruction

Family = Callable[[Type], Iterable[Instruction]]
"""The instructions about one type, which is that of their result or of an operand of their outermost operation."""

Solver = Callable[[Term], Iterable[Instruction]]
"""The instructions that mean just this term, whose operands are constants, or variables named a, b, c and so on.
It is for operations with too many immediates to list, such as shuffles."""

_Patterns = dict[tuple[Op, Type], dict[Term, list[tuple[Instruction, int]]]]


class Cover(NamedTuple):
    """An output of an instruction computes a term from these operands."""

    instruction: Instruction
    output: int
    operands: tuple[Term, ...]


def _operand_name(place: int) -> str:
    return "abc"[place] if place < 3 else f"s{place}"


@dataclass(frozen=True, eq=False, repr=False)
class Target:
    name: str
    holds: Callable[[Type], bool]
    families: Sequence[Family]
    convention: Convention
    costs: Callable[[str], Usage]
    lowerings: RuleSet
    rules: RuleSet = field(default_factory=RuleSet.of)  # optional, and run once types are legal
    solvers: Mapping[Op, Solver] = field(default_factory=pmap)
    commitments: Mapping[Op, Callable[[Term], Term]] = field(default_factory=pmap)
    has_mask_registers: bool = True
    needs_alignment: bool = False
    block_bits: int = 0

    def __repr__(self) -> str:
        return f"<target {self.name}>"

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
        """One figure: an instruction's share of dispatch, of its scarcest ports, and of a copy it may need."""

        def price(instruction: Instruction) -> float:
            pressure = dict(self.usage(instruction).pressure)
            return pressure.pop(DISPATCH, 0) + max(pressure.values(), default=0) / 2 + 0.05 * bool(instruction.tied)

        return lru_cache(1 << 15)(price)

    @cached_property
    def _patterns(self) -> Callable[[Type], _Patterns]:
        def patterns(type_: Type) -> _Patterns:
            table: _Patterns = {}
            for instruction in self.instructions(type_):
                for index, output in enumerate(instruction.outputs):
                    if isinstance(meaning := output.meaning, Term):
                        table.setdefault((meaning.op, meaning.type), {}).setdefault(meaning, []).append(
                            (instruction, index)
                        )
            return table

        return lru_cache(1024)(patterns)

    @cached_property
    def _solved(self) -> Callable[[Term], list[Instruction]]:
        return lru_cache(4096)(lambda shape: list(self.solvers[shape.op](shape)))

    def _matches(self, term: Term, view: View) -> Iterator[tuple[Bindings, Sequence[tuple[Instruction, int]]]]:
        for variable, users in self._patterns(term.type).get((VAR, term.type), {}).items():
            yield {variable: term}, users
        for spelling in view.spellings(term):
            if spelling.op is VAR:
                continue
            for type_ in dict.fromkeys([spelling.type, *[arg.type for arg in spelling.args]]):
                for pattern, users in self._patterns(type_).get((spelling.op, spelling.type), {}).items():
                    for bound in match_node(pattern, spelling, view):
                        yield bound, users
            if spelling.op in self.solvers and all(
                each.type is mem or self.holds(each.type) for each in (spelling, *spelling.args)
            ):
                named = {var(_operand_name(place), arg.type): arg for place, arg in enumerate(spelling.args)}
                shape = spelling.with_args(
                    arg if arg.op is CONST and not arg.type.lanes else name for name, arg in named.items()
                )
                yield named, [(each, 0) for each in self._solved(shape)]

    def covers(self, term: Term, view: View) -> Iterator[Cover]:
        """Every way to compute a term with one instruction, those that only change its form among them."""
        for bound, users in self._matches(term, view):
            for instruction, output in users:
                for operand in instruction.operands:
                    value, form = bound[operand.variable], operand.form
                    if isinstance(form, Immediate) and (value.op is not CONST or form.encode(value) is None):
                        break
                else:
                    when, tested = instruction.when, instruction.tested
                    if when is None or holds(when, tested, [bound[each] for each in tested], view):
                        yield Cover(instruction, output, tuple([bound[each.variable] for each in instruction.operands]))

    def offers(self, term: Term, view: View) -> Iterator[Offer]:
        """The covers that leave a term in a register, as legalisation needs to know them."""
        for instruction, output, operands in self.covers(term, view):
            form, takes = instruction.outputs[output].form, [each.form for each in instruction.operands]
            needs = [value for value, taken in zip(operands, takes, strict=True) if not isinstance(taken, Immediate)]
            if (form.bank or form is MEMORY) and term not in needs and not any(each.reads_memory for each in takes):
                yield Offer(self.price(instruction), needs)
