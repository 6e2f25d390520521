"""Inline assembly as either language has it: variables that are set once, and statements on them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from eqsel.targets.dialect import Dialect, Language
from eqsel.targets.operands import Data, Register
from eqsel.terms import Function, Type

POOL = "EQSEL_POOL_"  # With a number this is a label, until each language makes it unique in its own way.


class Variable(NamedTuple):
    number: int
    type: Type


class Slice(NamedTuple):
    """Some bytes of a variable. Past its end they are junk."""

    to: Variable
    source: Variable
    offset: int = 0


class Join(NamedTuple):
    to: Variable
    parts: tuple[Variable, ...]


class Literal(NamedTuple):
    to: Variable
    content: bytes


class Operand(NamedTuple):
    register: Register  # This stands for it in the lines.
    is_pinned: bool
    before: Variable | None
    after: Variable | None
    is_restricted: bool = False  # Some instruction can encode only part of its bank.

    @property
    def type(self) -> Type:
        return next(each for each in (self.after, self.before) if each).type

    def constraint(self, dialect: Dialect, language: Language) -> str:
        own = self.is_pinned and dialect.own_constraint(self.register, language)
        if self.is_restricted and not own:
            return dialect.restricted_constraint
        return own or dialect.constraint(self.register.bank, language)


class Statement(NamedTuple):
    lines: Sequence[str]
    operands: Sequence[Operand]  # Those that are written come first.
    kept: Sequence[Register]  # These are as the lines name them.
    pool: Mapping[str, Data]
    is_early: bool  # An output is written before the last input is read.
    reads_memory: bool
    has_effects: bool  # It writes memory or may trap, so it must run just where it stands.

    def clobbers(self, dialect: Dialect, language: Language) -> list[str]:
        registers = dialect.clobbers(self.kept, self.lines, language)
        return [*registers, "memory"] if self.reads_memory else registers


Action = Slice | Join | Literal | Statement


class Plan(NamedTuple):
    function: Function
    dialect: Dialect
    parameters: Sequence[Variable]  # These have the types that they are stored as.
    actions: Sequence[Action]
    results: Sequence[Variable]
