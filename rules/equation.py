"""An equation between terms with variables: when it applies to a match, and what it makes of one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from eqsel.terms.access import LOOKUP
from eqsel.terms.errors import EqselError
from eqsel.terms.evaluator import evaluate_bits
from eqsel.terms.numbers import folded
from eqsel.terms.op import LaneOp, as_term
from eqsel.terms.primitives import ult
from eqsel.terms.term import CONST, VAR, Operand, Term, fold, from_bits, variables, walk
from eqsel.terms.text import inline
from eqsel.terms.types import Type, i1
from eqsel.terms.vector import SHUFFLE, SPLAT, VARIABLE_SHUFFLE, VSCALE, shuffle

from .analysis.lanes import assemble, lanes_of
from .analysis.transfer import transfer
from .matching import Bindings, View, holds, instantiate


class RuleError(EqselError):
    """A rule is badly formed, or wrong."""


@dataclass(frozen=True, eq=False)
class Equation:
    """A rule at one choice of types. Some variables match only `constants`, and the `varying` ones match none."""

    left: Term
    right: Term
    when: Term | None = None
    constants: frozenset[Term] = frozenset()
    varying: frozenset[Term] = frozenset()

    @cached_property
    def inputs(self) -> tuple[Term, ...]:
        return tuple(variables([self.left]))

    @cached_property
    def tested(self) -> tuple[Term, ...]:
        """Returns the variables of the condition."""
        return tuple(variables([] if self.when is None else [self.when]))

    @cached_property
    def premises(self) -> tuple[Term, ...]:
        """Returns the condition, and that each entry of a mask on the left is the index of a lane."""
        premises = [] if self.when is None else [self.when]
        for term in walk([self.left]):
            if term.op is VARIABLE_SHUFFLE:
                premises.append(ult(term.args[-1], sum(source.type.count for source in term.args[:-1])))
        return tuple(premises)

    @cached_property
    def is_scalable(self) -> bool:
        return any(term.type.scalable or term.op is VSCALE for term in self.terms)

    @cached_property
    def terms(self) -> list[Term]:
        return walk([self.left, self.right] if self.when is None else [self.left, self.right, self.when])

    @cached_property
    def is_lanewise(self) -> bool:
        """A lane-wise equation is stated for one lane, and holds in each lane of any vector."""
        return all(
            not term.type.lanes and (isinstance(term.op, LaneOp) or term.op in (VAR, CONST)) for term in self.terms
        )

    @cached_property
    def _steps(self) -> list[Term]:
        return walk([self.right])

    def is_met(self, bound: Bindings, view: View) -> bool:
        """Tells whether the analyses show that the condition is true of a match, in every lane."""
        if self.varying and any(bound[variable].op is CONST for variable in self.varying):
            return False
        if self.when is None:
            return True
        operands = [bound[variable] for variable in self.tested]
        if self.is_lanewise:
            return holds(self.when, self.tested, operands, view)
        known = {operand: view.facts(operand) for operand in operands}
        return fold(fold([self.when], _built, bound), transfer, known)[0].umin == 1

    def result(self, bound: Bindings, shape: Type) -> Term:
        """Returns the right side for a match, with its operations on constants computed."""
        if self.is_lanewise:
            return instantiate(self._steps, bound, shape)
        return fold([self.right], _built, bound)[0]

    def matched(self, bound: Bindings, shape: Type) -> Term:
        """Returns the left side for a match."""
        return Equation(self.left, self.left).result(bound, shape)

    def __str__(self) -> str:
        condition = "" if self.when is None else f" when {inline(self.when)}"
        return f"{inline(self.left)} = {inline(self.right)}{condition}"


def _built(pattern: Term, args: list[Term]) -> Term:
    """Builds one operation of an equation about whole vectors on matched terms, with shuffles and constants folded."""
    if pattern.op is VARIABLE_SHUFFLE:
        term = shuffle(*args[:-1], mask=args[-1])
    else:
        term = folded(pattern.op, pattern.type, tuple(args), pattern.attrs)
    if term.op is SPLAT and args[0].op is CONST:
        return from_bits(args[0].attrs, term.type)
    if term.op is SHUFFLE:
        return assemble(lanes_of(term), term.type)
    is_known = term.op is not LOOKUP and all(arg.op is CONST and not arg.type.scalable for arg in term.args)
    if term.args and is_known and not term.type.scalable:
        return from_bits(list(evaluate_bits([term], {})[0]), term.type)
    return term


def equal(left: Term, right: Operand, *, when: Term | None = None) -> Equation:
    """The left side may be replaced by the right, wherever the analyses show that `when` is true."""
    if not isinstance(left, Term) or not left.args:
        raise RuleError(f"the left side of a rule is an operation, not {left!r}")
    if when is not None:
        when = as_term("when=", when, when.type.with_bits(1) if isinstance(when, Term) else i1)
    return Equation(left, as_term("the right side of `equal`", right, left.type), when)
