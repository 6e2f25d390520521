"""Compiles a rule's pattern to an egglog query.

One query serves every type: it finds the outline, and reports what tells which equation, if any, applies.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, VAR, Op, Term, node
from eqsel.terms.types import Type
from eqsel.terms.vector import REDUCE

from ..equation import Equation, RuleError
from ..language import Rule
from ..matching import Bindings
from ..pattern import Path, Pattern

ZERO, ALL_ONES, OTHER = range(3)
Link = tuple[Op, Op | None]
"""An operation, and that of an e-node among its operands. None stands for any."""


def constant_class(constant: Term) -> int:
    """Two constants are so common in patterns that egglog itself tells them from the rest."""
    return ZERO if constant.value == 0 else ALL_ONES if constant.value == constant.type.max_unsigned else OTHER


def opcode_key(op: Op, attrs: tuple[Any, ...]) -> Hashable:
    """egglog takes reductions by different operations for different operations."""
    return (op, attrs) if op is REDUCE else op


@dataclass(frozen=True)
class _Instance:
    """A lane-wise equation, with the columns of its variables and of its literals."""

    equation: Equation
    variables: tuple[tuple[int, Term], ...]
    literals: tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Query:
    rule: Rule
    pattern: Pattern
    _by_elements: dict[Type, dict[tuple[Type, ...], list[_Instance]]] = field(default_factory=dict)
    _by_types: dict[tuple[Type, ...], Sequence[_Instance]] = field(default_factory=dict)

    @cached_property
    def links(self) -> frozenset[Link]:
        operation, operands = self.pattern.operation, self.pattern.operands
        pairs = ((operation(part), operation(arg)) for part in self.pattern.parts.values() for arg in operands(part))
        return frozenset((op, None if inner is VAR else inner) for op, inner in pairs)

    @cached_property
    def triggers(self) -> frozenset[Link]:
        """Every new match has one of these links, newly made.

        Where a variable is repeated, a union can also make a match. It counts as a link to `VAR`.
        """
        parts = self.pattern.parts
        inner = {link for link in self.links if link[1] is not None}
        uses = Counter(part for part in parts.values() if self.pattern.operation(part) is VAR)
        joining = {(self.pattern.operation(parts[path[:-1]]), VAR) for path, part in parts.items() if uses[part] > 1}
        return frozenset((inner or self.links) | joining)

    @cached_property
    def _first_uses(self) -> Mapping[Term, Path]:
        return {part: path for path, part in reversed(list(self.pattern.parts.items()))}

    @cached_property
    def columns(self) -> tuple[Path, ...]:
        """Returns the parts whose classes a match reports, with the root first. A lane-wise rule needs only a few."""
        if not self.pattern.example.is_lanewise:
            return tuple(self.pattern.parts)
        columns: list[Path] = []
        for path, part in self.pattern.parts.items():
            has_its_operands_type = isinstance(part.op, LaneOp) and part.op.signature.converts is None
            is_repeated = part.op is VAR and self._first_uses[part] != path
            if not path or not (has_its_operands_type or is_repeated):
                columns.append(path)
        return tuple(columns)

    @cached_property
    def attributed(self) -> tuple[Path, ...]:
        """Returns the parts whose attributes a match reports."""
        operation = self.pattern.operation
        return tuple(path for path, part in self.pattern.parts.items() if getattr(operation(part), "attributes", None))

    def text(self, opcodes: Mapping[Hashable, int]) -> tuple[str, str]:
        """Returns the query, and the variables that it reports."""
        parts = self.pattern.parts
        number = {path: place for place, path in enumerate(parts)}
        name = {path: f"v{number[self._first_uses[part] if part.op is VAR else path]}" for path, part in parts.items()}
        facts = []
        for path, part in parts.items():
            op = self.pattern.operation(part)
            if op is CONST:
                is_told = part.op is CONST and constant_class(part) != OTHER
                facts.append(f"(Constant {name[path]} {constant_class(part) if is_told else f'k{number[path]}'})")
            elif op is not VAR:
                operands = [name[*path, place] for place in range(len(self.pattern.operands(part)))]
                row = f"Node{len(operands)} {opcodes[opcode_key(op, part.attrs)]} t{number[path]} {' '.join(operands)}"
                facts.append(f"(= {name[path]} ({row}))")
                # An e-node that is its own operand, as x + 0 becomes, would let patterns match without end.
                facts += [f"(!= {name[path]} {operand})" for operand in reversed(operands)]
        reported = [*(name[path] for path in self.columns), *(f"t{number[path]}" for path in self.attributed)]
        return " ".join(facts), " ".join(reported)

    def equations(
        self, classes: Sequence[Term], attributes: Iterable[tuple[Any, ...]]
    ) -> Iterable[tuple[Equation, Bindings]]:
        """Returns the equations that fit a match, which has a representative for each column.

        Lane-wise matches are by far the most common, so their equations are looked up by their types.
        """
        types = tuple([term.type for term in classes])
        if (instances := self._by_types.get(types)) is None:
            if not self.pattern.example.is_lanewise:
                return self._whole_equations(classes, attributes)
            instances = self._by_types[types] = self._instances(types)
        found = []
        for instance in instances:
            for column, bits in instance.literals:
                if classes[column].value != bits:
                    break
            else:
                bound = {variable: classes[column] for column, variable in instance.variables}
                found.append((instance.equation, bound))
        return found

    def _whole_equations(
        self, classes: Sequence[Term], attributes: Iterable[tuple[Any, ...]]
    ) -> Iterable[tuple[Equation, Bindings]]:
        found = dict(zip(self.columns, classes, strict=True))
        attrs = dict(zip(self.attributed, attributes, strict=True))
        for path, op, operands in self._operations:
            found[path] = node(op, found[path].type, tuple([found[each] for each in operands]), attrs.get(path, ()))
        return self.rule.matches(self.pattern, found[()])

    @cached_property
    def _operations(self) -> list[tuple[Path, Op, list[Path]]]:
        """Lists the pattern's operations from the leaves up, each with the paths of its operands."""
        pattern = self.pattern
        return [
            (path, op, [(*path, place) for place in range(len(pattern.operands(part)))])
            for path, part in reversed(list(pattern.parts.items()))
            if (op := pattern.operation(part)) not in (VAR, CONST)
        ]

    def _instances(self, types: tuple[Type, ...]) -> Sequence[_Instance]:
        base = types[self.columns.index(self.pattern.element_site)]
        if not self.rule.on(base):
            return ()
        if base.element not in self._by_elements:
            self._by_elements[base.element] = self._index(base.element)
        return self._by_elements[base.element].get(tuple(type_.element for type_ in types), ())

    def _index(self, base: Type) -> dict[tuple[Type, ...], list[_Instance]]:
        table: dict[tuple[Type, ...], list[_Instance]] = {}
        for equation in self.rule.equations_at(base):
            typed = Pattern(self.pattern.signature, equation, {})
            if typed.outline != self.pattern.outline:
                raise RuleError(f"{self.rule.name}: the left side must have the same operations at every type")
            reported = [typed.parts[path] for path in self.columns]
            variables = tuple((column, term) for column, term in enumerate(reported) if term.op is VAR)
            literals = tuple((column, term.attrs[0]) for column, term in enumerate(reported) if term.op is CONST)
            table.setdefault(tuple(term.type for term in reported), []).append(_Instance(equation, variables, literals))
        return table


@lru_cache(maxsize=4096)
def queries_of(rule: Rule) -> list[Query]:
    return [Query(rule, pattern) for pattern in rule.patterns]
