"""PTX as inline assembly: one block with registers of its own, which ptxas allocates along with the rest."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType

from eqsel.terms import Type, integer

from ..dialect import Dialect, Language
from ..operands import Bank, Data, OperandClass, Register
from .convention import tables
from .registers import BANKS, PREFIXES, form_of

_BY_PREFIX = {PREFIXES[bank.name]: bank for bank in BANKS.values()}
_FIRST_STAND_IN = 10**7  # Any number is a register here, but no function has so many.


class Inline(Dialect):
    tokens = re.compile(r"(%(?:rs|rd|r|p)\d+)\b")
    cuts = "never"
    comment = "//"
    cost_aliases = MappingProxyType({r"^\{\s*(\.reg[^;]*; *)*|;.*": "", r"^bra.*": "@", r"^cvta\.to\.global.*": ""})
    most_operands = 1 << 16
    has_vector_types = False
    qualifiers = "static __device__ __forceinline__"

    def form(self, type_: Type) -> OperandClass:
        return form_of(type_)

    def registers(self, token: str) -> Sequence[Register]:
        prefix = token[1:].rstrip("0123456789")
        return [Register(_BY_PREFIX[prefix], token[1 + len(prefix) :])]

    def respelled(self, lines: Iterable[str]) -> Iterator[str]:
        """A sum folds into the wide product that it reads, whoever wrote it."""
        products = set[str]()
        for line in super().respelled(lines):
            registers = self.tokens.findall(line)
            if line.startswith("mul.wide"):
                products.add(registers[0])
            yield line if products.isdisjoint(registers[1:]) else line.replace("add.s64", "add.u64")

    def container(self, bank: Bank, span: int, tokens: Iterable[str], is_scalable: bool) -> Type:
        return integer(next(bits for bits, each in BANKS.items() if each is bank))

    def constraint(self, bank: Bank, language: Language) -> str:
        return {"b16": "h", "b32": "r", "b64": "l"}[bank.name]

    def modifier(self, token: str, container: Type) -> str | None:
        return "" if int(self.registers(token)[0].name) >= _FIRST_STAND_IN else None

    def stand_in(self, bank: Bank, number: int) -> Register:
        return Register(bank, str(_FIRST_STAND_IN + number))

    def clobbers(self, kept: Iterable[Register], lines: Sequence[str], language: Language) -> list[str]:
        return []

    def required(self) -> str:
        return "defined(__CUDACC__)"

    def pool(self, entries: Mapping[str, Data]) -> list[str]:
        return tables(entries)

    def label(self, index: int, unique: str) -> str:
        return f"eqsel_table{index}"

    def spelled(self, lines: Sequence[str], language: Language) -> Sequence[str | tuple[str, str]]:
        """The block's registers are renamed, or they would hide those that the compiler gives for the operands."""
        own: dict[Bank, dict[str, str]] = {}

        def renamed(found: re.Match[str]) -> str:
            (register,) = self.registers(found[1])
            if int(register.name) >= _FIRST_STAND_IN:
                return found[1]
            names = own.setdefault(register.bank, {})
            return names.setdefault(register.name, f"own_{PREFIXES[register.bank.name]}{len(names)}")

        body = [self.tokens.sub(renamed, line) for line in sorted(lines, key=lambda line: not line.startswith("."))]
        declared = [f".reg .{bank.name} own_{PREFIXES[bank.name]}<{len(names)}>" for bank, names in own.items()]
        return ["{", *(f"{line};" for line in (*declared, *body)), "}"]
