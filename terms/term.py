"""Terms: immutable, hash-consed, typed DAGs. Equal terms are the same object."""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from typing import Any, NoReturn, TypeVar
from weakref import WeakValueDictionary

from . import ieee
from .errors import TermTypeError, UnsupportedError
from .pickling import Shared
from .types import Kind, Type, mem

T = TypeVar("T")
METHODS: dict[str, Callable[..., Any]] = {}
"""The functions behind a term's operators and its printing. They need `Term`, so the package binds them afterwards."""


@dataclass(frozen=True, eq=False, repr=False)
class Op(Shared):
    """What a term does. `LaneOp` and `StructuralOp` say how it is typed and what it means."""

    name: str

    def recipe(self) -> Callable[[], Op]:
        return partial(type(self), *(getattr(self, field.name) for field in fields(self)))

    def __repr__(self) -> str:
        return self.name


VAR = Op("var")  # Its attributes are a name, and then a path to a part of the named value.
CONST = Op("const")  # Its attributes are the lanes' bits, or one lane's if all are alike.
UNDEF = Op("undef")


def _operator(on_ints: str, on_floats: str = "", *, reflected: bool = False) -> Callable[[Term, Operand], Term]:
    def method(self: Term, other: Operand) -> Term:
        op = METHODS[on_floats if on_floats and self.type.is_float else on_ints]
        result: Term = op(other, self) if reflected else op(self, other)
        return result

    return method


class Term:
    """An operation on operand terms, with attributes that are part of its identity.

    `==` compares terms, not values: `eq(a, b)` builds a comparison. `>>` is the arithmetic shift.
    """

    __slots__ = ("__weakref__", "args", "attrs", "op", "type")
    op: Op
    type: Type
    args: tuple[Term, ...]
    attrs: tuple[Any, ...]

    __add__, __radd__ = _operator("add", "fadd"), _operator("add", "fadd", reflected=True)
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", reflected=True)
    __mul__, __rmul__ = _operator("mul", "fmul"), _operator("mul", "fmul", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", reflected=True)
    __and__, __rand__ = _operator("and_"), _operator("and_", reflected=True)
    __or__, __ror__ = _operator("or_"), _operator("or_", reflected=True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", reflected=True)
    __lshift__, __rlshift__ = _operator("shl"), _operator("shl", reflected=True)
    __rshift__, __rrshift__ = _operator("ashr"), _operator("ashr", reflected=True)

    def __invert__(self) -> Term:
        return self ^ -1

    def __neg__(self) -> Term:
        result: Term = METHODS["fneg"](self) if self.type.is_float else 0 - self
        return result

    def __abs__(self) -> Term:
        op = METHODS["fabs" if self.type.is_float else "abs_"]
        result: Term = op(self)
        return result

    def __bool__(self) -> NoReturn:
        raise TermTypeError("a term has no truth value: combine conditions with & and |, and choose with select")

    def __lt__(self, other: object) -> NoReturn:
        raise TermTypeError("terms have no sign, so name the comparison: slt, ult or flt, and their like")

    __le__ = __gt__ = __ge__ = __lt__

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("terms are immutable")

    __delattr__ = __setattr__

    @property
    def name(self) -> str:
        """Returns a variable's name."""
        return ".".join(map(str, self.attrs))

    @property
    def value(self) -> int | None:
        """Returns the bits in every lane, if this is a constant whose lanes are all alike."""
        return self.attrs[0] if self.op is CONST and len(self.attrs) == 1 else None

    def with_args(self, args: Iterable[Term]) -> Term:
        args = tuple(args)
        return self if args == self.args else node(self.op, self.type, args, self.attrs)

    def __reduce__(self) -> tuple[object, ...]:
        place = {term: index for index, term in enumerate(walk([self]))}
        return _unflatten, ([(part.op, part.type, [place[arg] for arg in part.args], part.attrs) for part in place],)

    def __repr__(self) -> str:
        return str(METHODS["show"](self))

    def _repr_svg_(self) -> str | None:
        """Draws the term for Jupyter, which shows its text instead if it is too large to take in."""
        try:
            return METHODS["draw"](self).svg if len(walk([self])) <= 60 else None
        except UnsupportedError:  # Graphviz is an extra.
            return None


Operand = Term | int | float

_TERMS: WeakValueDictionary[Hashable, Term] = WeakValueDictionary()
_INTERNING = threading.RLock()
if hasattr(os, "register_at_fork"):  # A child must not inherit the lock from a thread that it lacks.
    os.register_at_fork(
        before=_INTERNING.acquire, after_in_parent=_INTERNING.release, after_in_child=_INTERNING.release
    )
_set = object.__setattr__


@lru_cache(maxsize=1 << 14)  # A search builds the same short-lived terms again and again.
def node(op: Op, type_: Type, args: tuple[Term, ...] = (), attrs: tuple[Any, ...] = ()) -> Term:
    """Returns the one term with these parts. Nothing is checked: users call the operations instead."""
    key = op, type_, args, attrs
    term = _TERMS.get(key)
    if term is None:
        term = object.__new__(Term)
        _set(term, "op", op)
        _set(term, "type", type_)
        _set(term, "args", args)
        _set(term, "attrs", attrs)
        with _INTERNING:
            return _TERMS.setdefault(key, term)
    return term


def _unflatten(rows: list[tuple[Op, Type, list[int], tuple[Any, ...]]]) -> Term:
    """Rebuilds a pickled term. It travels as a list of rows, since pickle would recurse through a deep one."""
    terms: list[Term] = []
    for op, type_, args, attrs in rows:
        terms.append(node(op, type_, tuple(terms[index] for index in args), attrs))
    return terms[-1]


def var(name: str, type_: Type) -> Term:
    """Returns an input."""
    if not isinstance(name, str) or not isinstance(type_, Type):
        raise TermTypeError(f"var takes a name and a type, not {name!r} and {type_!r}")
    return node(VAR, type_, (), (name,))


def part_of(variable: Term, label: int | str, type_: Type) -> Term:
    """Returns a variable that stands for a part of another, and cannot collide with one that a user named."""
    return node(VAR, type_, (), (*variable.attrs, label))


def undef(type_: Type) -> Term:
    """Returns an open value, for which any bits will do."""
    return node(UNDEF, type_)


def const(value: int | float | Sequence[int | float], type_: Type) -> Term:
    """Returns a number in every lane, or one number for each lane. Integers may be given signed or unsigned."""
    if not isinstance(type_, Type) or type_ is mem:
        raise TermTypeError(f"const takes a value and a type, not {value!r} and {type_!r}")
    values = value if isinstance(value, Sequence) else [value]
    if values is value and (type_.scalable or len(values) != type_.lanes):
        raise TermTypeError(f"const: {len(values)} lanes do not make a {type_}")
    return from_bits([lane_bits(number, type_) for number in values], type_)


def lane_bits(value: object, type_: Type) -> int:
    """Returns the bits of a Python number in a lane of this type."""
    if type_.kind is Kind.FLOAT and isinstance(value, int | float):
        return ieee.encode(type_, value)
    if isinstance(value, int) and type_.min_signed <= value <= type_.max_unsigned:
        return value & type_.max_unsigned
    raise TermTypeError(f"{value!r} is not a value of {type_.element}")


def from_bits(bits: int | Sequence[int], type_: Type) -> Term:
    """Returns the constant whose lanes have these bits, taken modulo the lane's width."""
    if isinstance(bits, int):
        return node(CONST, type_, (), (bits & type_.max_unsigned,))
    lanes = tuple([lane & type_.max_unsigned for lane in bits])
    return node(CONST, type_, (), lanes[:1] if lanes.count(lanes[0]) == len(lanes) else lanes)


def constant_lanes(constant: Term, vscale: int = 1) -> tuple[int, ...]:
    return constant.attrs * (constant.type.count_at(vscale) // len(constant.attrs))


def walk(roots: Iterable[Term], known: Container[Term] = ()) -> list[Term]:
    """Returns each term under the roots once, operands first. It does not enter the `known` terms."""
    seen: set[Term] = set()
    order: list[Term] = []
    path: list[Term] = []
    pending = [iter(roots)]  # There is an iterator for the roots, and one for the operands of each term on the path.
    while pending:
        for term in pending[-1]:
            if term not in seen and term not in known:
                seen.add(term)
                if term.args:
                    path.append(term)
                    pending.append(iter(term.args))
                    break
                order.append(term)
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order


class _Refused:
    """Holds the terms that fail a test, in the form that `walk` takes."""

    def __init__(self, test: Callable[[Term], bool]) -> None:
        self._test = test

    def __contains__(self, term: Any) -> bool:
        return not self._test(term)


def walk_while(root: Term, enters: Callable[[Term], bool]) -> list[Term]:
    """Walks from the root through the terms that pass a test. A term that fails it is neither listed nor entered."""
    return walk([root], _Refused(enters))


def use_counts(roots: Sequence[Term]) -> Counter[Term]:
    """Counts how often each term under the roots is an operand or a root."""
    return Counter([*roots, *(arg for term in walk(roots) for arg in term.args)])


def fold(roots: Sequence[Term], step: Callable[[Term, list[T]], T], known: Mapping[Term, T] = {}) -> tuple[T, ...]:
    """Computes a value for each term from its operands' values, and gives the roots'."""
    values = dict(known)
    for term in walk(roots, values):
        values[term] = step(term, [values[arg] for arg in term.args])
    return tuple(values[root] for root in roots)


def compiled_fold(
    root: Term,
    inputs: Sequence[Term],
    constant: Callable[[Term], T],
    operation: Callable[[Term], Callable[..., T]],
) -> Callable[..., T]:
    """Returns the root's value as a function of the inputs' values, for a term that is folded too often to walk.

    `constant` gives the value of a constant, and `operation` gives the function that any other term applies.
    """
    terms = walk([root], inputs)
    constants, operations = [term for term in terms if term.op is CONST], [term for term in terms if term.args]
    slot = {term: index for index, term in enumerate([*inputs, *constants, *operations])}
    steps = [(operation(term), [slot[arg] for arg in term.args]) for term in operations]
    fixed, result = [constant(term) for term in constants], slot[root]

    def run(*given: T) -> T:
        values = [*given, *fixed]
        for function, args in steps:
            values.append(function(*[values[arg] for arg in args]))
        return values[result]

    return run


def substitute(roots: Sequence[Term], replacements: Mapping[Term, Term]) -> tuple[Term, ...]:
    return fold(roots, Term.with_args, replacements)


def variables(roots: Iterable[Term]) -> list[Term]:
    return [term for term in walk(roots) if term.op is VAR]
