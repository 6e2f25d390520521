"""The instruction language. An instruction is data: its syntax, its operands' forms, and its meaning as terms."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from pyrsistent import PMap, pmap

from eqsel.terms.term import Term, var, variables
from eqsel.terms.types import Type, mem

from .operands import MEMORY, Bank, Data, Immediate, OperandClass

# This matches an operand's name, and perhaps a view of its register.
PLACEHOLDER = re.compile(r"\$([a-z]\w*)(?::(\w+))?")
SEPARATOR = "; "


Part = TypeVar("Part")


def parts_of(syntax: str, operand: Callable[[str, str], Iterable[Part]]) -> Iterator[Part | str]:
    """Yields the stretches of some syntax, and between them the parts that `operand` gives for each name and view."""
    done = 0
    for match in PLACEHOLDER.finditer(syntax):
        yield syntax[done : match.start()]
        yield from operand(match[1], match[2] or "")
        done = match.end()
    yield syntax[done:]


def mnemonic(line: str) -> str:
    """Returns the first word after any guard, or the name of what is assigned, as in `r0 = mpyi(r1,r2)`."""
    words = [word for word in line.split() if not word.startswith("@")]
    return words[2].partition("(")[0] if words[1:2] == ["="] and words[2:] else words[0]


@dataclass(frozen=True)
class Operand:
    variable: Term
    form: OperandClass
    register: str = ""  # It must be in this register, if one is named.
    given: Term | None = None  # The syntax needs this constant, such as a full predicate, though the meaning does not.


@dataclass(frozen=True)
class Output:
    """A result, or a scratch register if its meaning is a bare type."""

    name: str
    meaning: Term | Type
    form: OperandClass
    register: str = ""
    copy_of: str = ""  # Scratch that starts as a copy of this operand takes its register, if that is the last use.

    @property
    def type(self) -> Type:
        return self.meaning.type if isinstance(self.meaning, Term) else self.meaning


@dataclass(frozen=True, eq=False)
class Instruction:
    """One instruction, or a short sequence. With no syntax it is an alias: the operand's register, read anew."""

    syntax: str
    outputs: tuple[Output, ...]
    operands: tuple[Operand, ...]
    when: Term | None  # The analyses must show this of the operands for the meanings to hold.
    tied: str  # The first output overwrites this operand's register.
    early: bool  # An output is written before the last operand is read.
    clobbers: tuple[Bank, ...]  # These are banks of flags.
    data: PMap[str, Data]
    # If this is not empty, the pinned registers count from 0 and may start anywhere, such as in this spare range.
    rows: range = range(0)

    @cached_property
    def tested(self) -> tuple[Term, ...]:
        """Returns the variables of the condition `when`."""
        return tuple(variables([] if self.when is None else [self.when]))

    @cached_property
    def immediates(self) -> tuple[tuple[Term, Immediate], ...]:
        return tuple(
            (operand.variable, operand.form) for operand in self.operands if isinstance(operand.form, Immediate)
        )

    @cached_property
    def computed(self) -> tuple[tuple[int, OperandClass], ...]:
        """Returns the place and form of each operand that is not an immediate."""
        return tuple(
            (at, operand.form) for at, operand in enumerate(self.operands) if not isinstance(operand.form, Immediate)
        )

    @cached_property
    def folded_loads(self) -> tuple[Term, ...]:
        return tuple(operand.variable for operand in self.operands if operand.form.reads_memory)

    @cached_property
    def mnemonics(self) -> tuple[str, ...]:
        return tuple(map(mnemonic, self.sample_lines))

    @cached_property
    def sample_lines(self) -> list[str]:
        """Returns its lines with some register or constant for each operand.

        An alias or an addressing operand has none.
        """
        if not self.syntax or (self.outputs[0].form.bank is None and self.outputs[0].form is not MEMORY):
            return []
        named = {
            operand.variable.name: (operand.form, operand.variable.type, operand.register) for operand in self.operands
        }
        named |= {output.name: (output.form, output.type, output.register) for output in self.outputs}

        def sample(name: str, view: str) -> str:
            if name in self.data:
                return "0"
            form, type_, register = named[name]
            if form.bank is None:
                return form.sample
            place = list(named).index(name) % (len(form.bank.registers) or 8)
            register = register or form.sample or (form.bank.registers[place] if form.bank.registers else str(place))
            return form.bank.text(register, type_, view)

        return "".join(parts_of(self.syntax, lambda name, view: [sample(name, view)])).split(SEPARATOR)


@dataclass(frozen=True)
class Definer:
    """Defines a target's instructions. Each name in the syntax is a variable of the meaning, or `d` for the result."""

    default_form: Callable[[Type], OperandClass]
    clobbers: tuple[Bank, ...] = ()

    def __call__(
        self,
        syntax: str,
        meaning: Term,
        /,
        *,
        also: Sequence[Output] = (),
        when: Term | None = None,
        tied: str = "",
        early: bool = False,
        pinned: Mapping[str, str] = {},
        data: Mapping[str, Data] = {},
        given: Mapping[str, Term] = {},
        rows: range = range(0),
        forms: Mapping[str, OperandClass] = {},
        **named: OperandClass,
    ) -> Instruction:
        """The other keywords, or `forms`, give a form to each name whose type's default will not do."""

        def form(name: str, type_: Type) -> OperandClass:
            return named.get(name) or forms.get(name) or (MEMORY if type_ is mem else self.default_form(type_))

        operands = tuple(
            Operand(variable, form(variable.name, variable.type), pinned.get(variable.name, ""))
            for variable in variables([meaning])
        )
        operands += tuple(Operand(var(name, k.type), form(name, k.type), given=k) for name, k in given.items())
        outputs = (Output("d", meaning, form("d", meaning.type), pinned.get("d", "")), *also)
        return Instruction(syntax, outputs, operands, when, tied, early, self.clobbers, pmap(data), rows)


def operands(type_: Type, names: str) -> list[Term]:
    """Returns a variable for each letter."""
    return [var(name, type_) for name in names]
