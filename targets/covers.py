"""Which instructions can compute a term."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from eqsel.rules.matching import Bindings, PlainView, View, holds, match_node
from eqsel.terms.primitives import reinterpret
from eqsel.terms.term import CONST, VAR, Op, Term, var
from eqsel.terms.types import Type
from eqsel.terms.vector import SPLAT

from .instruction import Instruction
from .operands import MEMORY, UNREAD

CustomSelector = Callable[[Term], Iterable[Instruction]]
"""The instructions that mean just this term, whose operands are constants, or variables named a, b, c and so on.
It is for operations with too many immediates to list, such as shuffles."""

_Users = Sequence[tuple[Instruction, int]]  # Each instruction comes with the output that has the meaning.


class Cover(NamedTuple):
    """An output of an instruction computes a term from these operands."""

    instruction: Instruction
    output: int
    operands: tuple[Term, ...]


def computes(instruction: Instruction, output: int) -> bool:
    """Tells whether an output is a new value that any operands can give, and no conversion, address or folded load."""
    result = instruction.outputs[output]
    if result.form.is_partial:
        return False
    converts = isinstance(result.meaning, Term) and result.meaning.op is VAR and not instruction.immediates
    return bool(result.form.bank or result.form is MEMORY) and not converts and not instruction.folded_loads


def is_partial_addressing(instruction: Instruction, output: int) -> bool:
    return instruction.outputs[output].form.is_partial and not any(
        operand.form.is_partial for operand in instruction.operands
    )


def _may_be_in_memory(term: Term, view: View) -> bool:
    """Tells whether a term is a constant or a load, which an instruction may also broadcast, or read as floats."""
    enodes = view.nodes(term)
    inner = [found for enode in enodes if enode.op in (SPLAT, reinterpret) for found in view.nodes(enode.args[0])]
    return any(each.op is CONST or (each.args and not each.args[0].type.bits) for each in (*enodes, *inner))


def _accepts(instruction: Instruction, bound: Bindings, view: View, in_memory: dict[Term, bool]) -> bool:
    for variable, form in instruction.immediates:
        if form is not UNREAD and (bound[variable].op is not CONST or form.encode(bound[variable]) is None):
            return False
    for variable in instruction.folded_loads:
        if (operand := bound[variable]) not in in_memory:
            in_memory[operand] = _may_be_in_memory(operand, view)
        if not in_memory[operand]:
            return False
    when, tested = instruction.when, instruction.tested
    return when is None or holds(when, tested, [bound[each] for each in tested], view)


@lru_cache(maxsize=1024)
def operand_variables(*types: Type) -> list[Term]:
    """Names the operands of a term that a custom selector is given."""
    return [var("abc"[place] if place < 3 else f"s{place}", type_) for place, type_ in enumerate(types)]


def on_variables(term: Term) -> Term:
    """Returns the term that a custom selector was given, with variables for its constant operands too."""
    return term.with_args(operand_variables(*(arg.type for arg in term.args)))


class Index:
    """Some of a target's instructions, by their meanings. Those about a type are indexed when it first appears."""

    def __init__(
        self,
        instructions: Callable[[Type], Sequence[Instruction]],
        custom_selectors: Mapping[Op, CustomSelector],
        fits: Callable[[Type], bool],
        wanted: Callable[[Instruction, int], bool] = lambda *_: True,
    ) -> None:
        self._instructions, self._custom_selectors = instructions, dict(custom_selectors)
        self._fits, self._wanted = fits, wanted
        self._patterns = lru_cache(1024)(self._index)
        self._candidates = lru_cache(1 << 14)(self._listed)
        self._selected = lru_cache(4096)(self._solve)
        self._of_constant = lru_cache(1024)(lambda constant: list(self._covers(constant, PlainView())))

    def _index(self, type_: Type) -> dict[tuple[Op, Type], dict[Term, list[tuple[Instruction, int]]]]:
        table: dict[tuple[Op, Type], dict[Term, list[tuple[Instruction, int]]]] = {}
        for instruction in self._instructions(type_):
            for index, output in enumerate(instruction.outputs):
                if isinstance(meaning := output.meaning, Term) and self._wanted(instruction, index):
                    users = table.setdefault((meaning.op, meaning.type), {}).setdefault(meaning, [])
                    users.append((instruction, index))
        return table

    def _solve(self, shape: Term) -> _Users:
        return [(each, 0) for each in self._custom_selectors[shape.op](shape) if self._wanted(each, 0)]

    def _listed(self, op: Op, type_: Type, *operands: Type) -> Sequence[tuple[Term, frozenset[Op], _Users]]:
        """Each pattern comes with the operations that its operands must have among their e-nodes."""
        return [
            (pattern, frozenset(arg.op for arg in pattern.args if arg.op is not VAR), users)
            for operand in dict.fromkeys((type_, *operands))
            for pattern, users in self._patterns(operand).get((op, type_), {}).items()
            if tuple(arg.type for arg in pattern.args) == operands
        ]

    def _matches(self, term: Term, view: View) -> Iterator[tuple[Bindings, _Users]]:
        for variable, _, users in self._candidates(VAR, term.type):
            yield {variable: term}, users
        for enode in view.nodes(term):
            if enode.op is VAR:
                continue
            types = [arg.type for arg in enode.args]
            at_hand: set[Op] = set()
            for pattern, needed, users in self._candidates(enode.op, enode.type, *types):
                if needed and not at_hand:
                    at_hand = {inner.op for arg in enode.args for inner in view.nodes(arg)}
                if needed <= at_hand:
                    for bound in match_node(pattern, enode, view):
                        yield bound, users
            if enode.op in self._custom_selectors and all(map(self._fits, (enode.type, *types))):
                named = dict(zip(operand_variables(*types), enode.args, strict=True))
                operands = [arg if arg.op is CONST and not arg.type.lanes else name for name, arg in named.items()]
                yield named, self._selected(enode.with_args(operands))

    def _covers(self, term: Term, view: View) -> Iterator[Cover]:
        in_memory: dict[Term, bool] = {}
        for bound, users in self._matches(term, view):
            for instruction, output in users:
                if _accepts(instruction, bound, view, in_memory):
                    given = [
                        bound[each.variable] if each.given is None else each.given for each in instruction.operands
                    ]
                    yield Cover(instruction, output, tuple(given))

    def __call__(self, term: Term, view: View) -> Iterable[Cover]:
        return self._of_constant(term) if term.op is CONST else self._covers(term, view)
