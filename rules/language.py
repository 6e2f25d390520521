"""The rule language. A rule is a function from typed variables to an equation, so the same object is proved,
tested, printed and run."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import Annotated, Literal, overload

from pyrsistent import PVector, pvector

from eqsel.terms.errors import EqselError, suggestion
from eqsel.terms.op import LaneOp, as_term
from eqsel.terms.term import CONST, VAR, Op, Operand, Term, var, variables, walk
from eqsel.terms.text import inline
from eqsel.terms.types import FLOATS, INTEGERS, Type, i1

from .matching import Bindings, View, holds, instantiate, match_node
from .pickling import Shared
from .samples import Samples

BITS = (i1, *INTEGERS)
WORDS = INTEGERS[:-1]


class RuleError(EqselError):
    """A rule is badly formed, or wrong."""


# What a rule's parameters range over. The first parameter's type is the rule's base type.

_Choices = Callable[[Type], Sequence[Type]]


@dataclass(frozen=True)
class _Parameter:
    choices: _Choices  # of the base type
    kind: Literal["value", "constant", "varying", "type"] = "value"
    bases: Sequence[Type] = INTEGERS


def _base(base: Type) -> Sequence[Type]:
    return (base,)


def _wider(base: Type) -> Sequence[Type]:
    return [each for each in INTEGERS if each.bits > base.bits]


def _narrower(base: Type) -> Sequence[Type]:
    return [each for each in INTEGERS if each.bits < base.bits]


def _any_integer(_: Type) -> Sequence[Type]:
    return BITS


Int = Annotated[Term, _Parameter(_base)]
Bits = Annotated[Term, _Parameter(_base, bases=BITS)]  # i1 too
Float = Annotated[Term, _Parameter(_base, bases=FLOATS)]
Value = Annotated[Term, _Parameter(_base, bases=(*BITS, *FLOATS))]
Const = Annotated[Term, _Parameter(_base, "constant")]
Varying = Annotated[Term, _Parameter(_base, "varying")]  # anything but a constant
Bool = Annotated[Term, _Parameter(lambda _: (i1,), bases=(i1,))]
Wider = Annotated[Type, _Parameter(_wider, "type")]
Narrower = Annotated[Type, _Parameter(_narrower, "type")]
AnyInt = Annotated[Type, _Parameter(_any_integer, "type")]
AnyFloat = Annotated[Type, _Parameter(lambda _: FLOATS, "type")]


@dataclass(frozen=True, eq=False)
class Equation:
    """A rule at one choice of element types."""

    left: Term
    right: Term
    when: Term | None = None
    constants: frozenset[Term] = frozenset()
    varying: frozenset[Term] = frozenset()

    @cached_property
    def inputs(self) -> tuple[Term, ...]:
        return tuple(variables([self.left]))

    @cached_property
    def _steps(self) -> list[Term]:
        return walk([self.right])

    @cached_property
    def tested(self) -> tuple[Term, ...]:
        return tuple(variables([] if self.when is None else [self.when]))

    def is_met(self, bound: Bindings, view: View) -> bool:
        if self.varying and any(bound[each].op is CONST for each in self.varying):
            return False
        return self.when is None or holds(self.when, self.tested, [bound[each] for each in self.tested], view)

    def result(self, bound: Bindings, shape: Type) -> Term:
        return instantiate(self._steps, bound, shape)

    def __str__(self) -> str:
        condition = "" if self.when is None else f" when {inline(self.when)}"
        return f"{inline(self.left)} = {inline(self.right)}{condition}"


def equal(left: Term, right: Operand, *, when: Term | None = None) -> Equation:
    """The left side may be replaced by the right, wherever the analyses show that `when` is true."""
    if not isinstance(left, Term) or not left.args:
        raise RuleError(f"the left side of a rule is an operation, not {left!r}")
    return Equation(left, as_term(left.op, right, left.type), None if when is None else as_term(left.op, when, i1))


Suits = Callable[[Type], bool]


def anywhere(_: Type) -> bool:
    return True


def vectors(type_: Type) -> bool:
    return type_.lanes > 0


def scalars(type_: Type) -> bool:
    return not type_.lanes


@dataclass(frozen=True, eq=False)
class Rule(Shared):
    """A lane-wise rule. Its function gives an equation for each choice of types, or None where it has none."""

    name: str
    function: Callable[..., Equation | None]
    types: Sequence[Type] | None = None  # in place of the base types that the first parameter ranges over
    on: Suits = anywhere  # where it is worth trying, by the type that the first parameter matched
    _made: dict[Type, tuple[Equation, ...]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def _parameters(self) -> dict[str, _Parameter]:
        found = {}
        for name, parameter in inspect.signature(self.function, eval_str=True).parameters.items():
            found[name] = getattr(parameter.annotation, "__metadata__", [None])[0]
            if not isinstance(found[name], _Parameter):
                raise RuleError(f"{self.name}: annotate {name} with what it ranges over, such as Int or Const")
        return found

    def recipe(self) -> Callable[[], Rule]:
        return partial(_remade, self.name, self.function, self.types, self.on, self._parameters)

    def __repr__(self) -> str:
        return f"<rule {self.name}>"

    @property
    def base_variable(self) -> str:
        return next(iter(self._parameters))

    @property
    def bases(self) -> Sequence[Type]:
        return self.types or self._parameters[self.base_variable].bases

    def equations_at(self, base: Type) -> tuple[Equation, ...]:
        if base not in self._made:
            self._made[base] = tuple(self._instances(base)) if base in self.bases else ()
        return self._made[base]

    @property
    def equations(self) -> list[Equation]:
        """At every type that the rule may fire at."""
        return [equation for base in self.bases for equation in self.equations_at(base)] or [self.example]

    @cached_property
    def example(self) -> Equation:
        """At the widest types, where constants that depend on the type are least likely to coincide."""
        for base in reversed(self.bases):
            for equation in self._instances(base):
                return equation
        raise RuleError(f"{self.name} has an equation at no type")

    @property
    def ops(self) -> tuple[Op, ...]:
        return (self.example.left.op,)

    def _instances(self, base: Type) -> Iterator[Equation]:
        kinds = {name: each.kind for name, each in self._parameters.items()}
        for types in product(*[each.choices(base) for each in self._parameters.values()]):
            typed = dict(zip(kinds, types, strict=True))
            equation = self.function(
                *[type_ if kinds[name] == "type" else var(name, type_) for name, type_ in typed.items()]
            )
            if not isinstance(equation, Equation | None):
                raise RuleError(f"{self.name}: return equal(left, right), not {equation!r}")
            if equation is not None:
                constants, varying = (
                    frozenset(var(name, typed[name]) for name in kinds if kinds[name] == kind)
                    for kind in ("constant", "varying")
                )
                yield self._checked(Equation(equation.left, equation.right, equation.when, constants, varying))

    def _checked(self, equation: Equation) -> Equation:
        if self.base_variable not in [each.name for each in equation.inputs]:
            raise RuleError(f"{self.name}: the left side does not use the first parameter")
        for term in walk([equation.left, equation.right, *([] if equation.when is None else [equation.when])]):
            if term.op is VAR and term not in equation.inputs:
                raise RuleError(f"{self.name}: {term.name} is not on the left side")
            if term.type.lanes or not (isinstance(term.op, LaneOp) or term.op in (VAR, CONST)):
                raise RuleError(f"{self.name}: {term.op} is not lane-wise, so this must be a computed rule")
        return equation

    @cached_property
    def _by_types(self) -> dict[tuple[Type, Type], list[tuple[Type, Equation]]]:
        table: dict[tuple[Type, Type], list[tuple[Type, Equation]]] = {}
        for base in self.bases:
            for equation in self.equations_at(base):
                table.setdefault((equation.left.type, equation.left.args[-1].type), []).append((base, equation))
        return table

    def rewrite(self, term: Term, view: View) -> Iterator[Term]:
        """What the rule makes of one term. Saturation has egglog find the matches instead."""
        for base, equation in self._by_types.get((term.type.element, term.args[-1].type.element), ()):
            for bound in match_node(equation.left, term, view) if self.on(term.type.with_element(base)) else ():
                if all(bound[each].op is CONST for each in equation.constants) and equation.is_met(bound, view):
                    yield equation.result(bound, term.type)
                    break


_Definition = Callable[..., Equation | None]


def _remade(name: str, function: _Definition, types: Sequence[Type] | None, on: Suits, parameters: object) -> Rule:
    """A pickled function leaves behind the globals that only its annotations name."""
    made = Rule(name, function, types, on)
    vars(made)["_parameters"] = parameters
    return made


@overload
def rule(function: _Definition, /) -> Rule: ...
@overload
def rule(
    *, name: str = "", types: Sequence[Type] | None = None, on: Suits = anywhere
) -> Callable[[_Definition], Rule]: ...
def rule(
    function: _Definition | None = None, /, *, name: str = "", types: Sequence[Type] | None = None, on: Suits = anywhere
) -> Rule | Callable[[_Definition], Rule]:
    """Makes a rule of a function. One that a loop makes for several operations needs a `name` for each."""

    def make(function: _Definition) -> Rule:
        return Rule(name or function.__name__, function, types, on)

    return make(function) if function else make


@dataclass(frozen=True, eq=False)
class Computed(Shared):
    """A rule that must compute its right side. It is tested on its `samples`, and proved on some of them."""

    name: str
    ops: tuple[Op, ...]
    rewrite: Callable[[Term, View], Iterable[Term]]
    samples: Samples

    def recipe(self) -> Callable[[], Computed]:
        return partial(type(self), *(getattr(self, each.name) for each in fields(self)))

    def __repr__(self) -> str:
        return f"<rule {self.name}>"


def computed(*ops: Op, samples: Samples) -> Callable[[Callable[[Term, View], Iterable[Term]]], Computed]:
    """Makes a rule of a function that is given each term with one of these operations, and yields equal terms.

    A lowering that names none is given every term.
    """
    return lambda function: Computed(function.__name__, ops, function, samples)


class Listed(Computed):
    """A computed rule that only applies equations which can be listed, and so proved."""

    @property
    def equations(self) -> Sequence[Equation]:
        raise NotImplementedError


AnyRule = Rule | Computed


@dataclass(frozen=True, eq=False)
class RuleSet(Shared):
    """An immutable collection of rules, in order. Sets add and subtract."""

    rules: PVector[AnyRule]

    @staticmethod
    def of(*sources: object) -> RuleSet:
        """The rules among these, which may be rules, collections of them, or modules that define them."""
        found: dict[str, AnyRule] = {}
        for source in sources:
            if not isinstance(source, AnyRule | Iterable) and not inspect.ismodule(source):
                raise RuleError(f"expected rules, not {source!r}")
            for member in vars(source).values() if inspect.ismodule(source) else [source]:
                for each in member if isinstance(member, RuleSet | list | tuple) else [member]:
                    if isinstance(each, AnyRule) and found.setdefault(each.name, each) is not each:
                        raise RuleError(f"two rules are named {each.name}")
        return _set_of(*found.values())

    def __iter__(self) -> Iterator[AnyRule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def __add__(self, other: RuleSet | AnyRule) -> RuleSet:
        return RuleSet.of(self, other)

    def __sub__(self, other: RuleSet | AnyRule) -> RuleSet:
        removed = set(RuleSet.of(other))
        return _set_of(*(each for each in self if each not in removed))

    def named(self, *patterns: str) -> RuleSet:
        """The rules with these names, in which `*` stands for anything."""
        for pattern in patterns:
            if not any(fnmatchcase(each.name, pattern) for each in self):
                raise RuleError(f"no rule is named {pattern}{suggestion(pattern, (each.name for each in self))}")
        return _set_of(*(each for each in self if any(fnmatchcase(each.name, pattern) for pattern in patterns)))

    def recipe(self) -> Callable[[], RuleSet]:
        return partial(_set_of, *self)

    def __repr__(self) -> str:
        return f"<{len(self)} rules: {', '.join(each.name for each in self.rules[:4])}{', ...' * (len(self) > 4)}>"

    @cached_property
    def by_op(self) -> dict[Op, list[AnyRule]]:
        """The rules whose left side has each operation at its root."""
        table: dict[Op, list[AnyRule]] = {}
        for each in self:
            for op in each.ops:
                table.setdefault(op, []).append(each)
        return table

    @cached_property
    def for_any_op(self) -> list[AnyRule]:
        return [each for each in self if not each.ops]


@lru_cache(maxsize=256)
def _set_of(*rules: AnyRule) -> RuleSet:
    """The same rules make the same set, so `RULES + mine` is admitted and compiled once however often it is written."""
    return RuleSet(pvector(rules))
