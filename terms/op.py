"""The two kinds of operation, and how a lane-wise one is typed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from .errors import TermTypeError
from .term import Op, Operand, Term, const, node
from .types import Kind, Type, i1, mem

Lanes = Sequence[Term]
Sign = Literal["signed", "unsigned", "either"]
Signs = tuple[Sign, ...]
SIGNED: Signs = ("signed", "signed")
UNSIGNED: Signs = ("unsigned", "unsigned")
SIGNED_SHIFT: Signs = ("signed", "unsigned")


@dataclass(frozen=True)
class Signature:
    """A lane-wise operation's operands all have one type, apart from a leading condition."""

    arity: int
    kind: Kind | None  # None takes any value.
    compares: bool = False
    conditional: bool = False
    # A conversion takes its result type as a last argument. This tells whether the operands' type converts to that.
    converts: Callable[[Type, Type], bool] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class LaneOp(Op):
    """An operation on each lane alone. Calling it builds a term; numbers take the type of the other operands."""

    signature: Signature
    commutative: bool = False
    definition: Callable[..., Term] | None = None  # A primitive has none.
    reads: Signs = ()  # These say how the first operands are read as numbers, where that matters.

    def __call__(self, *operands: Operand | Type) -> Term:
        signature = self.signature
        wanted = signature.arity if signature.converts is None else signature.arity + 1
        if len(operands) != wanted:
            raise TermTypeError(f"{self} takes {wanted} arguments, not {len(operands)}")
        values = self._alike(operands[1 if signature.conditional else 0 : signature.arity])
        type_ = values[0].type
        if signature.conditional:
            return node(self, type_, (self._condition(operands[0], type_), *values))
        if signature.converts is None:
            return node(self, type_.with_bits(1) if signature.compares else type_, values)
        to = operands[-1]
        in_shape = isinstance(to, Type) and to in (to.element, type_.with_element(to))
        if not isinstance(to, Type) or not in_shape or not signature.converts(type_, to):
            raise TermTypeError(f"{self} does not convert {type_} to {to}")
        return node(self, type_.with_element(to), values)

    def _alike(self, operands: Sequence[object]) -> tuple[Term, ...]:
        """Checks that the operands have one type, and turns the numbers among them into constants of that type."""
        types = [operand.type for operand in operands if isinstance(operand, Term)]
        if not types:
            raise TermTypeError(f"{self} needs a term to take its type from: give a number one with const")
        type_, kind = types[0], self.signature.kind
        for other in types:
            if other is not type_:
                raise TermTypeError(f"{self} takes operands of one type, not {type_} and {other}")
        if type_ is mem or kind not in (None, type_.kind):
            raise TermTypeError(f"{self} takes {kind.value if kind else 'a value'}, not {type_}")
        values = tuple([as_term(self, operand, type_) for operand in operands])
        for operand, sign in zip(operands, self.reads, strict=False):
            if isinstance(operand, int) and type_.bits > 1:
                self._check_range(operand, sign, type_.element)
        return values

    def _check_range(self, number: int, sign: Sign, type_: Type) -> None:
        least = 0 if sign == "unsigned" else type_.min_signed
        most = type_.max_signed if sign == "signed" else type_.max_unsigned
        if not least <= number <= most:
            raise TermTypeError(
                f"{self} reads {type_} as {sign}, from {least} to {most}, and {number} is outside that: "
                f"use a wider type, or const({number}, {type_}) for those bits"
            )

    def _condition(self, condition: object, type_: Type) -> Term:
        if isinstance(condition, Term) and condition.type is i1 and type_.lanes:
            return node(SPLAT, type_.with_bits(1), (condition,))
        return as_term(self, condition, type_.with_bits(1))

    def define(self, term: Term) -> Term:
        """Returns the term in more primitive operations."""
        assert self.definition is not None
        return self.definition(*term.args, term.type) if self.signature.converts else self.definition(*term.args)


@dataclass(frozen=True, eq=False, repr=False)
class StructuralOp(Op):
    """An operation that moves lanes or touches memory. The function of the same name builds its terms."""

    # It takes the term, its operands' lanes and a vscale, and gives scalar terms.
    by_lanes: Callable[[Term, Sequence[Lanes], int], Lanes] | None = None
    # This is its definition, which for a scalar access is in accesses to single bytes.
    by_bytes: Callable[[Term], Term] | None = None
    attributes: tuple[str, ...] = ()  # These are the function's keywords.
    takes_type: bool = False  # If so, the function takes the result's type after the operands.
    remark: Callable[[Term], str] | None = None  # The text form says this of a term's attributes, in a comment.


SPLAT = StructuralOp("splat", lambda term, args, vscale: [*args[0]] * term.type.count_at(vscale), takes_type=True)


def as_term(op: Op | str, operand: object, type_: Type) -> Term:
    """Checks that an operand has a type. A number becomes a constant of that type."""
    if isinstance(operand, Term):
        if operand.type is not type_:
            raise TermTypeError(f"{op} needs {type_} here, not {operand.type}")
        return operand
    if isinstance(operand, bool):
        raise TermTypeError(
            f"{op} was given Python's {operand}: `==` and `!=` only say whether two terms are the same term, "
            "so compare values with eq or ne, and write a constant condition as 1 or 0"
        )
    if not isinstance(operand, int | float):
        raise TermTypeError(f"{op} takes terms and numbers, not {operand!r}")
    try:
        return const(operand, type_)
    except TermTypeError as error:
        raise TermTypeError(f"{op}: {error}") from None


def composite(
    signature: Signature, *, commutative: bool = False, reads: Signs = ()
) -> Callable[[Callable[..., Term]], LaneOp]:
    """Makes an operation from the function that defines it by simpler ones."""

    def operation(definition: Callable[..., Term]) -> LaneOp:
        return LaneOp(definition.__name__, signature, commutative, definition, reads)

    return operation


def is_commutative(op: Op) -> bool:
    """Tells whether the first two operands may change places."""
    return isinstance(op, LaneOp) and op.commutative


def operand_orders(term: Term) -> tuple[tuple[Term, ...], ...]:
    """Returns the operands as they stand, and then with the first two exchanged if that gives another equal term."""
    args = term.args
    if is_commutative(term.op) and args[0] is not args[1]:
        return args, (args[1], args[0], *args[2:])
    return (args,)


def conversion(source: Kind, result: Kind, widths: Callable[[int, int], bool] = lambda *_: True) -> Signature:
    return Signature(1, source, converts=lambda old, new: new.kind is result and widths(old.bits, new.bits))


UNARY, BINARY, TERNARY = (Signature(arity, Kind.INT) for arity in (1, 2, 3))
FLOAT_UNARY, FLOAT_BINARY, FLOAT_TERNARY = (Signature(arity, Kind.FLOAT) for arity in (1, 2, 3))
COMPARISON = Signature(2, Kind.INT, compares=True)
FLOAT_COMPARISON = Signature(2, Kind.FLOAT, compares=True)
WIDENING = conversion(Kind.INT, Kind.INT, int.__lt__)
NARROWING = conversion(Kind.INT, Kind.INT, int.__gt__)
FLOAT_TO_INT = conversion(Kind.FLOAT, Kind.INT)
INT_TO_FLOAT = conversion(Kind.INT, Kind.FLOAT)
