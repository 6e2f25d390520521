"""The outline of a rule's left side, which serves every type, and the rule's arguments for a term that fits it.

Matching has two steps. First the outline finds an occurrence: a term with the right operations, whatever its types
and attributes. egglog does that during saturation, and `occurrences` does it at one term. Then the occurrence says
which equation of the rule is meant, and `bindings` checks that equation's left side exactly.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from eqsel.terms import Term, Type, from_bits, mem
from eqsel.terms.op import operand_orders
from eqsel.terms.term import CONST, VAR, Op
from eqsel.terms.vector import SHUFFLE, SPLAT, VARIABLE_SHUFFLE

from .equation import Equation, RuleError
from .matching import Bindings, View
from .parameters import Parameter

Path = tuple[int, ...]
"""The operands to follow, from a term down to a part of it."""
Signature = tuple[tuple[str, Parameter], ...]


def _at(term: Term, path: Path) -> Term:
    for place in path:
        term = term.args[place]
    return term


@dataclass(frozen=True, eq=False)
class Pattern:
    """The left side of one of a rule's equations, which stands for all that have the same operations."""

    signature: Signature
    example: Equation
    arguments: Mapping[str, Any]  # These gave the example, with a type for each variable.

    def operation(self, part: Term) -> Op:
        """Returns the operation that a part of the left side matches. It is `VAR` where any term will do."""
        if part in self.example.constants or (part.op is SPLAT and part.args[0] in self.example.constants):
            return CONST
        return SHUFFLE if part.op is VARIABLE_SHUFFLE else part.op

    def operands(self, part: Term) -> tuple[Term, ...]:
        """Returns the operands that must be matched.

        A mask is an attribute of the shuffle that it matches, and a constant's splat is itself a constant.
        """
        if part.op is VARIABLE_SHUFFLE:
            return part.args[:-1]
        return () if self.operation(part) is CONST else part.args

    @cached_property
    def parts(self) -> Mapping[Path, Term]:
        """Maps each path in the left side to the term there. An operation comes before its operands."""
        parts: dict[Path, Term] = {}
        pending: list[tuple[Path, Term]] = [((), self.example.left)]
        while pending:
            path, part = pending.pop()
            parts[path] = part
            pending += reversed([((*path, place), arg) for place, arg in enumerate(self.operands(part))])
        return parts

    @cached_property
    def outline(self) -> tuple[object, ...]:
        return tuple(part.name if part.op is VAR else (part.op, len(part.args)) for part in self.parts.values())

    def _site(self, name: str, parameter: Parameter) -> Path:
        """Returns the path to the part of the left side that shows a parameter's value."""
        for path, part in self.parts.items():
            if parameter.is_variable:
                hidden = part.args[len(self.operands(part)) :]
                if any(term.op is VAR and term.name == name for term in (part, *hidden)):
                    return path
            elif part.op in parameter.at or (parameter.kind == "type" and part.type is self.arguments[name]):
                return path
        raise RuleError(f"the left side does not use the parameter {name}")

    def _typed_site(self, name: str, parameter: Parameter) -> Path:
        """Returns the path to the part that shows a parameter's type. For a store, that is the stored value."""
        path = self._site(name, parameter)
        return (*path, 2) if parameter.kind == "access" and self.parts[path].type is mem else path

    @cached_property
    def element_site(self) -> Path:
        return self._typed_site(*self.signature[0])

    @cached_property
    def _lanes_site(self) -> Path | None:
        return next((self._typed_site(name, kind) for name, kind in self.signature if kind.has_lanes), None)

    @cached_property
    def _read_sites(self) -> Mapping[str, Path]:
        return {name: self._site(name, parameter) for name, parameter in self.signature if parameter.read}

    def base_of(self, occurrence: Term) -> Type:
        element = _at(occurrence, self.element_site).type.element
        return element if self._lanes_site is None else _at(occurrence, self._lanes_site).type.with_element(element)

    def choices(self, base: Type, occurrence: Term) -> Iterable[tuple[Any, ...]]:
        """Returns the arguments that might give an equation for an occurrence."""
        choices = []
        for name, parameter in self.signature:
            if parameter.read:
                choices.append(parameter.read(_at(occurrence, self._read_sites[name])))
            else:
                choices.append(parameter.choices(base))
        return product(*choices)

    def occurrences(self, term: Term, view: View) -> Iterator[Term]:
        """Yields each way in which a term fits the outline, over the orders of operands and the e-nodes of classes."""
        return self._in_node(self.example.left, term, view)

    def _in_node(self, part: Term, term: Term, view: View) -> Iterator[Term]:
        parts = self.operands(part)
        if term.op is self.operation(part) and len(term.args) == len(parts):
            for args in operand_orders(term):
                choices = [list(self._in_class(inner, arg, view)) for inner, arg in zip(parts, args, strict=True)]
                yield from map(term.with_args, product(*choices))

    def _in_class(self, part: Term, term: Term, view: View) -> Iterator[Term]:
        if self.operation(part) is VAR or (part.op is SPLAT and term.op is CONST):
            yield term
            return
        for candidate in view.nodes(term):
            yield from self._in_node(part, candidate, view)


def bindings(equation: Equation, occurrence: Term) -> Bindings | None:
    """Returns the term for each variable, if the left side has the occurrence's types, attributes and constants."""
    bound: dict[Term, Term] = {}
    pending = [(equation.left, occurrence)]
    while pending:
        part, term = pending.pop()
        if part.type is not (term.type.element if equation.is_lanewise else term.type):
            return None
        if part.op is VAR:
            if bound.setdefault(part, term) is not term or (part in equation.constants and term.op is not CONST):
                return None
        elif part.op is SPLAT and term.value is not None:
            pending.append((part.args[0], from_bits(term.value, term.type.element)))
        elif len(part.args) == len(term.args) and (part.op, part.attrs) == (term.op, term.attrs):
            pending += zip(part.args, term.args, strict=True)
        elif part.op is VARIABLE_SHUFFLE and term.op is SHUFFLE and min(term.attrs[0]) >= 0:
            pending += zip(part.args, (*term.args, from_bits(term.attrs[0], part.args[-1].type)), strict=True)
        else:
            return None
    return bound
