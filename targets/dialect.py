"""How other compilers write an instruction set, and take it inline. Each folder's `inline.py` has one such class."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import cache
from importlib import import_module
from typing import ClassVar, Literal

from eqsel.terms import Type, UnsupportedError, i8
from eqsel.terms.function import Traits

from . import ALIASES, PROFILES
from .elf import alignment
from .machine_code import MachineInstruction
from .operands import Bank, Data, OperandClass, Register
from .target import Family, Target

Language = Literal["c", "llvm"]
STAND_IN = 900  # Registers from this number on do not exist, so they are free to stand for operands.


class Dialect:
    """A token is one register as a line spells it. An operand's container is the type of its variable in C or IR."""

    tokens: ClassVar[re.Pattern[str]]
    # This says where the code is cut into separate statements of assembly.
    cuts: ClassVar[Literal["always", "outside the body", "never"]]
    most_operands: ClassVar[int] = 28  # gcc takes 30, and counts twice one that is both read and written.
    has_vector_types: ClassVar[bool] = True  # C has vector types for this instruction set.
    qualifiers: ClassVar[str] = "static inline __attribute__((always_inline))"
    preamble: ClassVar[str] = ""  # A header starts with this.
    keyword: ClassVar[str] = ""  # LLVM needs this to read the syntax.
    restricted_constraint: ClassVar[str]  # This is for an operand class that has only some registers of its bank.
    least_options: ClassVar[str] = ""  # With these, clang gives a function the features that eqsel needs.
    comment: ClassVar[str]  # This starts a comment in LLVM's listings.
    cost_aliases: ClassVar[Mapping[str, str]] = {}  # This maps LLVM's lines to those of eqsel's that cost the same.

    def __init__(self, target: Target) -> None:
        self.target = target

    def usable(self, family: Family) -> Family:
        """Leaves out of a family the instructions that do not suit inline assembly."""
        return family

    def form(self, type_: Type) -> OperandClass:
        """Returns the operand class in which a value enters and leaves."""
        raise NotImplementedError

    def registers(self, token: str) -> Sequence[Register]:
        raise NotImplementedError

    def container(self, bank: Bank, span: int, tokens: Iterable[str], is_scalable: bool) -> Type:
        """Returns a type that is wide enough for all that these tokens name."""
        raise NotImplementedError

    def constraint(self, bank: Bank, language: Language) -> str:
        raise NotImplementedError

    def modifier(self, token: str, container: Type) -> str | None:
        """Returns the modifier that makes an operand print as the token does.

        Without one, the register is not the compiler's to choose.
        """
        return ""

    def in_llvm(self, type_: Type) -> Type:
        """Returns the type that an operand needs in LLVM IR, so as to lie in its register as eqsel expects."""
        return type_

    def own_constraint(self, register: Register, language: Language) -> str | None:
        """Returns the constraint that asks for this very register."""
        return None

    def clobbers(self, kept: Iterable[Register], lines: Sequence[str], language: Language) -> list[str]:
        """Returns the registers that are not operands, and whatever else the lines may change."""
        raise NotImplementedError

    def required(self) -> str:
        """Returns the condition, for C's preprocessor, under which the instructions may be used."""
        raise NotImplementedError

    def features(self) -> Sequence[str]:
        """Returns LLVM's names for the features that a function needs in order to hold the instructions."""
        assert self.target.toolchain
        return [feature[1:] for feature in self.target.toolchain.features if feature[0] == "+"]

    def clashes(self) -> Sequence[str]:
        """Returns LLVM's names for the features that such a function must not have."""
        return ()

    def implied(self, cpu: str) -> Sequence[str]:
        """Lists the features that a function has through its processor's name, if eqsel knows that name."""
        return self.features() if self.target.toolchain and self.target.toolchain.cpu == cpu else ()

    def name_for(self, features: Set[str], tuning: str) -> str:
        """Names the target that makes the most of these features of LLVM's, with the costs of the processor."""
        return self.target.name

    def other_models(self, tuning: str) -> Sequence[str]:
        """Names the targets whose costs matter too, where the code is not tuned for one processor."""
        return ()

    def takes_vscale(self, least: int) -> bool:
        """Tells whether operands lie in registers as eqsel expects, in a function that is promised this vscale."""
        return True

    def respelled(self, lines: Iterable[str]) -> Iterator[str]:
        """Returns each line of LLVM's, as the cost model would have it."""
        patterns = [(re.compile(pattern), text) for pattern, text in self.cost_aliases.items()]

        @cache
        def respell(line: str) -> str:
            for pattern, text in patterns:
                line = pattern.sub(text, line)
            return line

        return map(respell, lines)

    def stand_in(self, bank: Bank, number: int) -> Register:
        """Makes a register that does not exist, to stand for the operand with this number."""
        prefix = bank.registers[0].rstrip("0123456789") if bank.registers else ""
        return Register(bank, f"{prefix}{STAND_IN + 8 * number}")

    def peephole(self, code: Sequence[MachineInstruction], traits: Traits) -> Sequence[MachineInstruction]:
        """Runs the target's last pass over one statement."""
        return self.target.peephole(code, traits)

    def pool(self, entries: Mapping[str, Data]) -> list[str]:
        return [".pushsection .rodata", *data_lines(entries), ".popsection"]

    def label(self, index: int, unique: str) -> str:
        return f".Leqsel{unique}_{index}"

    def spelled(self, lines: Sequence[str], language: Language) -> Sequence[str | tuple[str, str]]:
        """Returns the lines for a language. A pair has a line in each syntax that a C compiler may be writing."""
        return lines

    def c_type(self, scalable: Type) -> str:
        raise UnsupportedError(f"C has no type for {scalable}")


def data_lines(entries: Mapping[str, Data]) -> list[str]:
    return [
        line
        for label, data in entries.items()
        for line in (f".balign {alignment(data)}", f"{label}:", f".byte {', '.join(map(str, data.content))}")
    ]


def bytes_type(count: int, is_scalable: bool = False) -> Type:
    return i8.with_lanes(count, is_scalable)


def dialect_of(target: Target) -> Dialect:
    if target.toolchain is None:
        raise UnsupportedError(f"no compiler is known for {target.name}")
    architecture = target.toolchain.triple.partition("-")[0]
    folder = PROFILES[ALIASES.get(architecture, architecture)]
    dialect: Dialect = import_module(f"{__package__}.{folder}.inline").Inline(target)
    return dialect
