"""Machine instructions after register allocation, which the peephole passes rewrite before they are printed."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from eqsel.terms.types import Type

from .instruction import SEPARATOR, parts_of
from .operands import Register

_NOTE = " # "
_PUNCTUATION = re.compile(rf"({SEPARATOR}|{_NOTE}|, |[ ~\[\](){{}}])")
_NESTING: dict[object, int] = {**dict.fromkeys("[({", 1), **dict.fromkeys("])}", -1)}


class Use(NamedTuple):
    """A register as an operand names it."""

    register: Register
    type: Type
    view: str = ""

    def __str__(self) -> str:
        return self.register.bank.text(self.register.name, self.type, self.view)


Token = Use | str
"""A register, or else a word or a mark of an instruction's syntax."""


class MachineOperand(NamedTuple):
    text: str
    tokens: tuple[Token, ...]

    @staticmethod
    def of(*tokens: Token) -> "MachineOperand":
        return MachineOperand("".join(map(str, tokens)), tokens)

    @property
    def uses(self) -> list[Use]:
        return [token for token in self.tokens if isinstance(token, Use)]

    def cut(self, mark: str) -> tuple["MachineOperand", "MachineOperand"]:
        """Returns the part before a mark, and the part from the mark on."""
        at = self.tokens.index(mark) if mark in self.tokens else len(self.tokens)
        return MachineOperand.of(*self.tokens[:at]), MachineOperand.of(*self.tokens[at:])


class MachineInstruction(NamedTuple):
    """One line of assembly, which may also be a label or a directive."""

    opcode: str
    operands: tuple[MachineOperand, ...] = ()
    note: tuple[str, ...] = ()  # These words follow a `#` in its syntax, and may name the mode that it needs.
    implicit: tuple[Use, ...] = ()  # It reads these without naming them, as a return reads the results.

    @property
    def uses(self) -> list[Use]:
        return [token for operand in self.operands for token in operand.tokens if isinstance(token, Use)]

    @property
    def is_directive(self) -> bool:
        return self.opcode.startswith(".")

    def names(self, word: str) -> bool:
        """Tells whether its syntax has this word, which may be a register that is never allocated."""
        return any(word in operand.tokens for operand in self.operands)

    def __str__(self) -> str:
        text = f"{self.opcode} {', '.join(operand.text for operand in self.operands)}" if self.operands else self.opcode
        return text + _NOTE + " ".join(self.note) if self.note else text


@lru_cache(maxsize=1 << 12)
def _words(syntax: str) -> list[str]:
    return [word for word in _PUNCTUATION.split(syntax) if word]


def _instruction(tokens: list[Token]) -> MachineInstruction:
    end = tokens.index(_NOTE) if _NOTE in tokens else len(tokens)
    start = tokens.index(" ", 0, end) if " " in tokens[:end] else end
    operands: list[list[Token]] = [[]]
    depth = 0
    for token in tokens[start + 1 : end]:
        depth += _NESTING.get(token, 0)
        if token == ", " and not depth:
            operands.append([])
        else:
            operands[-1].append(token)
    return MachineInstruction(
        "".join(map(str, tokens[:start])),
        tuple(MachineOperand.of(*operand) for operand in operands if operand),
        tuple("".join(map(str, tokens[end + 1 :])).split()),
    )


def assembled(parts: Iterable[Token]) -> list[MachineInstruction]:
    """Builds instructions from registers and the stretches of syntax between them."""
    lines: list[list[Token]] = [[]]
    for part in parts:
        for token in _words(part) if isinstance(part, str) else [part]:
            if token == SEPARATOR:
                lines.append([])
            else:
                lines[-1].append(token)
    return [_instruction(tokens) for tokens in lines if tokens]


def machine_code(*syntaxes: str, **operands: Token) -> list[MachineInstruction]:
    """Builds instructions that no table lists. Each `$name` in their syntax is one of the operands."""
    return assembled(parts_of(SEPARATOR.join(syntaxes), lambda name, _: [operands[name]]))
