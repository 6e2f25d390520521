"""The ways to cover an e-graph with instructions: for each class and form that may be needed, its options."""

from collections.abc import Sequence

from eqsel.rules.egraph.graph import EClass, EGraph
from eqsel.targets.convention import Port
from eqsel.targets.covers import Cover
from eqsel.targets.instruction import Instruction
from eqsel.targets.operands import OperandClass
from eqsel.targets.target import Target
from eqsel.terms import mem
from eqsel.terms.term import CONST, VAR, Term

from .choice import Problem

Item = tuple[Term, OperandClass]
Work = Port | tuple[Instruction, tuple[Term, ...]]
Covering = Problem[Item, Work]
_Option = tuple[Work, Sequence[Item], int]  # with the output that is meant


def _ages(graph: EGraph) -> dict[EClass, int]:
    """How many stores must come before each class's value. Empty if there are none."""
    ages: dict[EClass, int] = {}
    settled = not any(term.type is mem and term.args for term in graph.terms)
    while not settled:
        settled = True
        for term in graph.terms:
            age = max([ages[graph.find(arg)] + (term.type is arg.type is mem) for arg in term.args], default=0)
            if age < ages.get(graph.find(term), age + 1):
                ages[graph.find(term)], settled = age, False
    return ages


class _Options:
    def __init__(self, graph: EGraph, target: Target, inputs: Sequence[Port]) -> None:
        self._graph, self._target, self._ages = graph, target, _ages(graph)
        self._stores = max(self._ages.values(), default=0)
        self._inputs = {graph.representative(port.variable): port for port in inputs if port.variable in graph}
        self._covers: dict[Term, dict[OperandClass, list[_Option]]] = {}

    def __call__(self, item: Item) -> Sequence[_Option]:
        term, form = item
        if term not in self._covers:
            table = self._covers[term] = {}
            for each in self._inputs[term].form.satisfies if term in self._inputs else ():
                table[each] = [(self._inputs[term], (), 0)]
            for cover in dict.fromkeys(self._target.covers(term, self._graph)):
                instruction, output, operands = cover
                needs = [(operands[place], taken) for place, taken in instruction.computed]
                if not self._ages or self._is_timely(term, cover):
                    for each in instruction.outputs[output].form.satisfies:
                        table.setdefault(each, []).append(((instruction, operands), needs, output))
        return self._covers[term].get(form, ())

    def _is_timely(self, term: Term, cover: Cover) -> bool:
        """No value may wait for a store that it need not, nor may a load inside an instruction wait with it."""
        ages = [0 if each.op is CONST else self._ages[self._graph.find(each)] for each in (term, *cover.operands)]
        if term.type is mem and self._skips_a_read(cover, ages[0]):
            return False
        folded = [
            ages[1 + place]
            for place, form in cover.instruction.computed
            if form.reads_memory and cover.operands[place].op is not CONST
        ]
        bank = cover.instruction.outputs[cover.output].form.bank
        states = [age for age, each in zip(ages[1:], cover.operands, strict=True) if each.type is mem]
        if bank and bank.is_flags and any(age < self._stores for age in (*folded, *states)):
            return False  # lost flags are set again, and by then a store may have changed what was read
        return all(age >= max(ages[1:], default=0) for age in (*folded, *ages[: term.type is not mem]))

    def _skips_a_read(self, cover: Cover, age: int) -> bool:
        """Whether one instruction does several stores, though something reads memory between them."""
        meaning = cover.instruction.outputs[cover.output].meaning
        if not isinstance(meaning, Term) or not meaning.args or meaning.args[0].op is VAR:
            return False
        start = min(self._ages[self._graph.find(each)] for each in cover.operands if each.type is mem)
        reads = (each for each in self._graph.terms if each.type is not mem and each.args and each.args[0].type is mem)
        return any(start < self._ages[self._graph.find(each.args[0])] < age for each in reads)


def covering(graph: EGraph, target: Target, inputs: Sequence[Port], goals: Sequence[Item]) -> Covering:
    return Problem.explore(
        [(graph.representative(term), form) for term, form in goals], _Options(graph, target, inputs)
    )
