"""Compiles a rule's left side to an egglog query.

One query serves every type: it finds the shape, and reports the classes that tell which equation, if any, applies.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, VAR, Op, Term
from eqsel.terms.types import Type

from ..language import Equation, Rule, RuleError
from ..matching import Bindings

ZERO, ALL_ONES, OTHER = range(3)
Link = tuple[Op, Op | None]
"""An operation, and one that spells an operand of it. None is for any."""


def constant_class(constant: Term) -> int:
    """Two constants are so common in patterns that egglog itself tells them from the rest."""
    return ZERO if constant.value == 0 else ALL_ONES if constant.value == constant.type.max_unsigned else OTHER


def _tree(pattern: Term) -> list[Term]:
    """Each operation before its operands, once for each use."""
    order, stack = [], [pattern]
    while stack:
        order.append(stack.pop())
        stack.extend(reversed(order[-1].args))
    return order


def _outline(tree: Sequence[Term]) -> list[object]:
    return [term.name if term.op is VAR else term.op for term in tree]


@dataclass(frozen=True)
class _Instance:
    equation: Equation
    variables: tuple[tuple[int, Term], ...]  # with their columns
    literals: tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Query:
    rule: Rule
    tree: tuple[Term, ...]
    columns: tuple[int, ...]  # the places in the tree that a match reports; the root is first
    base_column: int
    ops: frozenset[Op]
    links: frozenset[Link]
    _instances: dict[Type, dict[tuple[Type, ...], list[_Instance]]] = field(default_factory=dict)

    def text(self, opcode: dict[Op, int]) -> tuple[str, str]:
        """The query, and the variables of its columns."""
        names = [f"v{self.tree.index(term) if term.op is VAR else place}" for place, term in enumerate(self.tree)]
        facts: list[str] = []
        operands: list[str] = []
        for place, term in reversed(list(enumerate(self.tree))):
            if term.args:
                taken = [operands.pop() for _ in term.args]
                args = " ".join(taken)
                # An e-node that is its own operand, as x + 0 becomes, would let patterns match without end.
                facts += [f"(!= {names[place]} {each})" for each in taken]
                facts.append(f"(= {names[place]} (Node{len(term.args)} {opcode[term.op]} t{place} {args}))")
            elif term.op is CONST or term in self.rule.example.constants:
                is_told = term.op is CONST and constant_class(term) != OTHER
                facts.append(f"(Constant {names[place]} {constant_class(term) if is_told else f'k{place}'})")
            operands.append(names[place])
        return " ".join(reversed(facts)), " ".join(names[place] for place in self.columns)

    def _index(self, base: Type) -> dict[tuple[Type, ...], list[_Instance]]:
        table: dict[tuple[Type, ...], list[_Instance]] = {}
        for equation in self.rule.equations_at(base):
            tree = _tree(equation.left)
            if _outline(tree) != _outline(self.tree):
                raise RuleError(f"{self.rule.name}: the left side must have the same operations at every type")
            reported = [tree[place] for place in self.columns]
            variables = tuple((column, term) for column, term in enumerate(reported) if term.op is VAR)
            literals = tuple((column, term.attrs[0]) for column, term in enumerate(reported) if term.op is CONST)
            table.setdefault(tuple(term.type for term in reported), []).append(_Instance(equation, variables, literals))
        return table

    def equations(self, match: Sequence[Term]) -> Iterator[tuple[Equation, Bindings]]:
        """The equations whose types and literals a match has."""
        types = tuple([term.type.element for term in match])
        base = types[self.base_column]
        if base not in self._instances:
            self._instances[base] = self._index(base)
        for instance in self._instances[base].get(types, ()):
            for column, bits in instance.literals:
                if match[column].value != bits:
                    break
            else:
                yield instance.equation, {variable: match[column] for column, variable in instance.variables}


@lru_cache(maxsize=4096)
def compile_rule(rule: Rule) -> Query:
    tree = _tree(rule.example.left)

    def is_reported(place: int, term: Term) -> bool:
        if term.op is VAR:
            return tree.index(term) == place
        return place == 0 or not isinstance(term.op, LaneOp) or term.op.signature.converts is not None

    def spelling(term: Term) -> Op | None:
        return CONST if term in rule.example.constants else None if term.op is VAR else term.op

    columns = tuple(place for place, term in enumerate(tree) if is_reported(place, term))
    base_column = _outline([tree[place] for place in columns]).index(rule.base_variable)
    links = frozenset((term.op, spelling(arg)) for term in tree for arg in term.args)
    ops = frozenset(term.op for term in tree if term.args)
    return Query(rule, tuple(tree), columns, base_column, ops, links)
