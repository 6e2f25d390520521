"""The rule language. A rule is a function from typed variables to an equation, so the same object is proved,
tested, printed and run. A computed rule is a function from a term to equal terms."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from itertools import chain, islice, product
from typing import Any, TypedDict, Union, Unpack, get_args, get_origin, overload

from eqsel.terms.errors import TermTypeError
from eqsel.terms.memos import remembered
from eqsel.terms.operations import operation
from eqsel.terms.term import VAR, Op, Term, var
from eqsel.terms.types import Type
from eqsel.terms.vector import BY_LENGTH, SHUFFLE

from .equation import Equation, RuleError
from .matching import Bindings, View
from .parameters import Parameter
from .pattern import Pattern, Signature, bindings
from .ruleset import AnyRule, RuleSet
from .samples import Samples

LANES = (1, 2, 3, 4, 8)
"""A rule about whole vectors is proved for these numbers of lanes, and for the first three of them times vscale."""

Definition = Callable[..., Equation | None]
Suits = Callable[[Type], bool]


def anywhere(_: Type) -> bool:
    return True


def vectors(type_: Type) -> bool:
    return type_.lanes > 0


def scalars(type_: Type) -> bool:
    return not type_.lanes


def fixed_vectors(type_: Type) -> bool:
    return type_.lanes > 0 and not type_.scalable


def scalable_vectors(type_: Type) -> bool:
    return type_.scalable


def _has_lanes(signature: Signature) -> bool:
    return any(parameter.has_lanes for _, parameter in signature)


@dataclass(frozen=True, eq=False, repr=False)
class Rule(AnyRule):
    """Its function gives an equation for each choice of its parameters, or None where it has none."""

    name: str
    function: Definition
    types: Sequence[Type] | None = None  # These replace the element types that the first parameter ranges over.
    on: Suits = anywhere  # This says where the rule is worth trying, by the type that the first parameter matched.
    lanes: Sequence[int] = LANES
    once: bool = False  # Such a rule is tried only on the input, and not on what other rules add.
    allows: Callable[[Equation], bool] = lambda _: True  # Each equation of a user's rule is proved before its use.
    _made: dict[object, Equation | None] = field(default_factory=dict, init=False)

    @cached_property
    def signatures(self) -> list[Signature]:
        """An annotation such as `Gather | Scatter` gives a signature for each of its members."""
        choices = []
        for name, declared in inspect.signature(self.function, eval_str=True).parameters.items():
            annotation = declared.annotation
            members = get_args(annotation) if get_origin(annotation) is Union else [annotation]
            parameters = [getattr(member, "__metadata__", [None])[0] for member in members]
            if not all(isinstance(parameter, Parameter) for parameter in parameters):
                raise RuleError(f"{self.name}: annotate {name} with what it ranges over, such as Int or Const")
            choices.append([(name, parameter) for parameter in parameters])
        if not choices:
            raise RuleError(f"{self.name}: a rule needs a parameter")
        return list(product(*choices))

    def recipe(self) -> Callable[[], Rule]:
        return partial(_remade, self.signatures, self.name, self.function, self.types, self.on, self.lanes, self.once)

    def allowing(self, allows: Callable[[Equation], bool]) -> Rule:
        return _remade(self.signatures, self.name, self.function, self.types, self.on, self.lanes, self.once, allows)

    # Equations

    def elements(self, signature: Signature) -> Sequence[Type]:
        return self.types or signature[0][1].bases

    def _shapes(self, signature: Signature) -> list[list[Type]]:
        """Returns the base types for each number of lanes, fixed and then scalable. The smallest come first."""
        elements = self.elements(signature)
        if not _has_lanes(signature):
            return [list(elements)]
        shapes = [*product(self.lanes, [False]), *product(self.lanes[:3], [True])]
        return [[base for element in elements if self.on(base := element.with_lanes(*shape))] for shape in shapes]

    def _equation(self, signature: Signature, arguments: tuple[Any, ...]) -> Equation | None:
        key = signature, arguments
        if key not in self._made:
            try:
                self._made[key] = self._call(signature, arguments)
            except TermTypeError:
                if not any(parameter.has_lanes or parameter.read for _, parameter in signature):
                    raise
                self._made[key] = None  # Few rules about vectors are well typed at every length.
        return self._made[key]

    def _call(self, signature: Signature, arguments: tuple[Any, ...]) -> Equation | None:
        values, kinds = [], []
        for (name, parameter), argument in zip(signature, arguments, strict=True):
            values.append(var(name, argument) if parameter.is_variable else argument)
            kinds.append(parameter.kind)
        equation = self.function(*values)
        if equation is None:
            return None
        if not isinstance(equation, Equation):
            raise RuleError(f"{self.name}: return equal(left, right), not {equation!r}")
        constants = frozenset(value for value, kind in zip(values, kinds, strict=True) if kind == "constant")
        varying = frozenset(value for value, kind in zip(values, kinds, strict=True) if kind == "varying")
        equation = Equation(equation.left, equation.right, equation.when, constants, varying)
        for term in equation.terms:
            if term.op is VAR and term not in equation.inputs:
                raise RuleError(f"{self.name}: {term.name} is not on the left side")
        return equation

    def _choices(self, signature: Signature, base: Type) -> Iterator[tuple[Any, ...]]:
        return product(*[parameter.choices(base) for _, parameter in signature])

    def _covers(self, signature: Signature, base: Type) -> bool:
        """Tells whether a signature ranges over a base type."""
        return base.element in self.elements(signature) and _has_lanes(signature) == bool(base.lanes)

    def equations_at(self, base: Type) -> Iterator[Equation]:
        for signature in self.signatures:
            if self._covers(signature, base):
                yield from filter(
                    None, (self._equation(signature, arguments) for arguments in self._choices(signature, base))
                )

    @property
    def bases(self) -> list[Type]:
        """Returns the base types that the rule is proved at."""
        shapes = (shape for signature in self.signatures for shape in self._shapes(signature))
        return list(dict.fromkeys(chain.from_iterable(shapes)))

    @property
    def equations(self) -> list[Equation]:
        """Returns the equations that the prover is given."""
        return [equation for base in self.bases for equation in self.equations_at(base)] or [self.example]

    # Matching

    def _pattern(self, signature: Signature, bases: Sequence[Type]) -> Pattern | None:
        """Returns a pattern from the first equation that some base type has, trying the widest types first.

        Constants that depend on the type are least likely to coincide there.
        """
        if signature[0][1].kind == "access":
            # There are hundreds of accesses to try at each type, and rules about conversions have none at the widest.
            bases = sorted(bases, key=lambda base: base.bits == 32)
        for base in reversed(bases):
            for arguments in self._choices(signature, base):
                if (equation := self._equation(signature, arguments)) is not None:
                    return Pattern(signature, equation, dict(zip(dict(signature), arguments, strict=True)))
        return None

    def _patterns(self, signature: Signature, *, of_floats: bool) -> Iterator[Pattern]:
        for bases in reversed(self._shapes(signature)):
            if pattern := self._pattern(signature, [base for base in bases if base.is_float == of_floats]):
                yield pattern

    def _series(self) -> list[Iterator[Pattern]]:
        """Lists the patterns lazily, in one series for each signature on floats and one for it on other types."""
        return [self._patterns(signature, of_floats=kind) for signature in self.signatures for kind in (True, False)]

    @cached_property
    def patterns(self) -> list[Pattern]:
        """Returns a pattern for each outline that the left side can have.

        There may be several, since `reverse` is a shuffle only on a fixed vector, and `+` may be `fadd`.
        """
        distinct: dict[object, Pattern] = {}
        for pattern in chain.from_iterable(self._series()):
            distinct.setdefault((pattern.signature, pattern.outline), pattern)
        if not distinct:
            raise RuleError(f"{self.name} has an equation at no type{self._type_error()}")
        return list(distinct.values())

    def _type_error(self) -> str:
        """Explains why a rule with no equation is badly typed, if it is."""
        for base in self.bases:
            for arguments in self._choices(self.signatures[0], base):
                try:
                    self._call(self.signatures[0], arguments)
                except TermTypeError as error:
                    advice = ". A rule for one length of vector must name it, as in @rule(lanes=(16,))"
                    return f": {error}{advice if _has_lanes(self.signatures[0]) else ''}"
        return ""

    @property
    def example(self) -> Equation:
        return self.patterns[0].example

    @cached_property
    def ops(self) -> tuple[Op, ...]:  # type: ignore[override]
        """Returns the operations at the root of the left side."""
        home = self._home()
        return remembered(("roots", home, self.name), self._roots) if home else self._roots()

    def _home(self) -> tuple[str, str] | None:
        """Returns a module of eqsel's and a name in it, if the rule is there, alone or in a family."""
        function = self.function.func if isinstance(self.function, partial) else self.function
        module, name = getattr(function, "__module__", None) or "", getattr(function, "__name__", "")
        held = getattr(sys.modules.get(module), name, None)
        is_there = held is self or (isinstance(held, RuleSet) and self in held.rules)
        return (module, name) if is_there and module.startswith("eqsel.") else None

    def _roots(self) -> tuple[Op, ...]:
        """Every rule is asked at start-up, so only one pattern of each series is built where that is enough."""
        patterns = [pattern for series in self._series() for pattern in islice(series, 1)]
        if not patterns or any(pattern.example.left.op in (SHUFFLE, *BY_LENGTH) for pattern in patterns):
            patterns = self.patterns
        return tuple(dict.fromkeys(pattern.operation(pattern.example.left) for pattern in patterns))

    def matches(self, pattern: Pattern, occurrence: Term) -> Iterator[tuple[Equation, Bindings]]:
        """Yields the equations whose left side is an occurrence of a pattern. Their conditions are not yet checked."""
        signature, base = pattern.signature, pattern.base_of(occurrence)
        if not self._covers(signature, base):
            return
        if self.on(occurrence.type.with_element(base) if pattern.example.is_lanewise else base):
            for arguments in pattern.choices(base, occurrence):
                equation = self._equation(signature, arguments)
                if equation and (bound := bindings(equation, occurrence)) is not None and self.allows(equation):
                    yield equation, bound

    def rewrite(self, term: Term, view: View) -> Iterable[Term]:
        results: dict[Equation, Term] = {}
        for pattern in self.patterns:
            for occurrence in pattern.occurrences(term, view):
                for equation, bound in self.matches(pattern, occurrence):
                    if equation not in results and equation.is_met(bound, view):
                        results[equation] = equation.result(bound, term.type)
        return results.values()


def _remade(signatures: list[Signature], *parts: Any) -> Rule:
    """Builds a rule with known signatures. An unpickled function lacks the globals that only its annotations name."""
    made = Rule(*parts)
    vars(made)["signatures"] = signatures
    return made


class _Options(TypedDict, total=False):
    name: str
    types: Sequence[Type] | None
    on: Suits
    lanes: Sequence[int]


@dataclass(frozen=True)
class _RuleDecorator:
    """The type of `rule`. Calling it with options alone gives another decorator, which has those options."""

    name: str = ""
    types: Sequence[Type] | None = None
    on: Suits = anywhere
    lanes: Sequence[int] = LANES

    @overload
    def __call__(self, function: Definition, /) -> Rule: ...
    @overload
    def __call__(
        self, /, *, for_each: Iterable[object], **options: Unpack[_Options]
    ) -> Callable[[Definition], RuleSet]: ...
    @overload
    def __call__(self, /, **options: Unpack[_Options]) -> _RuleDecorator: ...
    def __call__(
        self,
        function: Definition | None = None,
        /,
        for_each: Iterable[object] | None = None,
        **options: Unpack[_Options],
    ) -> Any:
        if function is not None:
            return Rule(self.name or function.__name__, function, self.types, self.on, self.lanes)
        decorator = replace(self, **options)
        return decorator if for_each is None else partial(decorator._family, for_each)

    def _family(self, members: Iterable[object], function: Definition) -> RuleSet:
        rules = []
        for member in members:
            given = member if isinstance(member, tuple) else (member,)
            labels = [getattr(value, "__name__", str(value)).rstrip("_") for value in given]
            name = self.name.format(**dict(zip(function.__code__.co_varnames, labels, strict=False)))
            name = name or "_".join([function.__name__, *labels])
            rules.append(Rule(name, partial(function, *given), self.types, self.on, self.lanes))
        return RuleSet.of(rules)


rule = _RuleDecorator()
"""Makes a rule of a function.

With `for_each` it makes a set, with one rule for each member. A member is the function's first argument, or a tuple
of its first few. `name` is then a template such as "trunc_of_{op}", in which those parameters are named.
"""


Rewriter = Callable[[Term, View], Iterable[Term]]
Absorbs = Callable[[Term, View], bool]


def absorbs_nothing(*_: object) -> bool:
    return False


@dataclass(frozen=True, eq=False, repr=False)
class Computed(AnyRule):
    """A rule that must compute its right side. It is tested on its `samples`, and proved on some of them."""

    name: str
    ops: tuple[Op, ...]
    function: Rewriter
    samples: Samples
    once: bool = False
    absorbs: Absorbs = absorbs_nothing

    def recipe(self) -> Callable[[], Computed]:
        return partial(Computed, *(getattr(self, part.name) for part in fields(self)))

    def rewrite(self, term: Term, view: View) -> Iterable[Term]:
        return self.function(term, view)


def _operation(given: object) -> Op:
    """Returns an operation, which a user may name by the function that builds its terms."""
    op = given if isinstance(given, Op) else operation(getattr(given, "__name__", ""))
    if op is None:
        raise RuleError(f"computed takes operations, and no term has {getattr(given, '__name__', given)!r} at its root")
    return op


def computed(
    *ops: Op | Callable[..., Term],
    samples: Samples,
    name: str = "",
    once: bool = False,
    absorbs: Absorbs = absorbs_nothing,
) -> Callable[[Rewriter], Computed]:
    """Makes a rule of a function that is given each term with one of these operations, and yields equal terms.

    With `once`, it is tried only on the input, and not on what other rules add. A rule that reads a whole expression,
    such as a sum, says by `absorbs` which terms take their operands into it. It is then not tried on mere parts.
    """
    if not ops:
        raise RuleError("computed takes the operations that the rule is tried on")
    roots = tuple(map(_operation, ops))
    return lambda function: Computed(name or function.__name__, roots, function, samples, once, absorbs)
