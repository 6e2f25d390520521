"""What a user needs to extend a target, or to define one with one register file from a list of instructions."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from string import Template
from typing import Any

from eqsel.rules.lower import LOWERINGS
from eqsel.rules.lower.packed32.pairs import ON_32_BITS
from eqsel.rules.proof.admission import admitted_lowerings
from eqsel.rules.ruleset import RuleSet
from eqsel.terms import EqselError, Function, Term, Type, UnsupportedError, i32, i64, mem, pair, ptr, trunc, var
from eqsel.terms.function import Variable
from eqsel.terms.term import walk
from eqsel.terms.types import INTEGERS

from . import elf
from .convention import Carrier, Frame, Interface, connect
from .costs import Usage
from .extending import Timing, extend, family_of
from .instruction import Definer, Instruction, mnemonic, operands
from .machine_code import MachineInstruction, assembled
from .operands import BELOW_WIDTH, UNREAD, Bank, Data, Location, OperandClass, Register, Slot, immediate, signed_between
from .target import Target
from .variants import for_narrower_values

__all__ = ["BELOW_WIDTH", "Registers", "Timing", "address", "extend", "immediate", "operands", "signed_between"]
__all__ += ["small_target"]

_HIGH_HALF = var("high_half_of_the_address", i32)


@dataclass(frozen=True)
class Registers:
    """A register file whose every register a function may overwrite, and the syntax that moves its values."""

    names: Sequence[str]
    arguments: Sequence[str]  # The same registers carry the results.
    move: str  # The syntax of a move has $to and $source.
    ret: str
    # The syntax of a spill has $source and $offset, which is the slot's distance in bytes below the stack pointer.
    spill: str = ""
    reload: str = ""  # The syntax of a reload has $to and $offset.

    def __post_init__(self) -> None:
        if unknown := set(self.arguments) - set(self.names):
            raise EqselError(f"the argument register {min(unknown)} is not among the names")

    @cached_property
    def bank(self) -> Bank:
        return Bank("registers", lambda name, *_: name, tuple(self.names))

    @cached_property
    def form(self) -> OperandClass:
        return OperandClass("register", self.bank)

    def define(self, syntax: str, meaning: Term, /, **options: Any) -> Instruction:
        """Defines an instruction whose operands are in these registers, unless a keyword gives an immediate."""
        options[_HIGH_HALF.name] = UNREAD
        return Definer(lambda _: self.form)(syntax, meaning, **options)


def address(word: Term) -> Term:
    """Returns the address that a 32-bit machine forms from a word.

    eqsel's addresses have 64 bits. All of this machine's memory has the same high half, so that is never computed.
    """
    return pair(word, _HIGH_HALF, i64)


def _word(held: Collection[Type]) -> Type | None:
    """Returns the widest scalar integer among the types."""
    return max((type_ for type_ in held if type_.is_int and not type_.lanes), key=lambda t: t.bits, default=None)


def _for_narrow_types(registers: Registers, listed: Sequence[Instruction], word: Type) -> Iterator[Instruction]:
    """A narrow type is held if some instruction mentions it. Truncating to one takes no instruction."""
    meanings = [output.meaning for given in listed for output in given.outputs if isinstance(output.meaning, Term)]
    mentioned = {term.type for term in walk(meanings)}
    types = [type_ for type_ in INTEGERS if type_ in mentioned and type_.bits <= word.bits]
    for narrow, wide in combinations(types, 2):
        yield registers.define("", trunc(var("a", wide), narrow))
    for narrow in types[:-1]:
        for given in listed:
            yield from for_narrower_values(given, word, narrow)


@dataclass(frozen=True)
class _InRegisters:
    """The convention of a small target, which passes every argument and result in registers."""

    registers: Registers
    held: frozenset[Type]

    def _parts(self, type_: Type) -> list[Type]:
        if type_ in self.held:
            return [type_]
        if type_.lanes and not type_.scalable:
            return self._parts(type_.element) * type_.lanes
        word = _word(self.held)
        if word is not None and type_ is ptr:
            return [word]
        if word is None or type_.is_float or type_.scalable or type_.bits % word.bits:
            raise UnsupportedError(f"no instruction of this target gives {type_}")
        return [word] * (type_.bits // word.bits)

    def _carriers(self, types: Iterable[Type]) -> Iterator[list[Carrier]]:
        free = list(self.registers.arguments)
        for parts in map(self._parts, types):
            if len(parts) > len(free):
                raise UnsupportedError(f"the arguments or results do not fit {', '.join(self.registers.arguments)}")
            yield [Carrier(part, self.registers.form, Register(self.registers.bank, free.pop(0))) for part in parts]

    def interface(self, function: Function) -> Interface:
        parameters = self._carriers(parameter.variable.type for parameter in function.parameters)
        results = self._carriers(result.type for result in function.results if result.type is not mem)
        return connect(function, list(parameters), list(results))

    def move(self, type_: Type, to: Location, source: Location, frame: Frame) -> Sequence[MachineInstruction]:
        registers, ends = self.registers, {"to": to, "source": source}
        syntax = registers.spill if isinstance(to, Slot) else registers.reload
        slots = [end for end in ends.values() if isinstance(end, Slot)]
        if slots and not syntax:
            raise UnsupportedError("there are too few registers, and the target gives no way to spill and reload one")
        names = {role: end.name for role, end in ends.items() if isinstance(end, Register)}
        offset = frame.spill_bytes - sum(slot.offset for slot in slots)
        return assembled([Template(syntax if slots else registers.move).safe_substitute(names, offset=offset)])

    def is_free(self, line: str) -> bool:
        return line == self.registers.ret

    def enter(self, frame: Frame) -> Sequence[MachineInstruction]:
        return ()

    def leave(self, frame: Frame) -> Sequence[MachineInstruction]:
        return assembled([self.registers.ret])

    def label(self, name: str, index: int) -> str:
        return elf.label(name, index)

    def function(
        self,
        name: str,
        interface: Interface,
        frame: Frame,
        code: Sequence[MachineInstruction],
        pool: Mapping[str, Data],
    ) -> str:
        return elf.function(name, interface.function, code, pool, align=4, unwinds=False)

    def variable(self, variable: Variable) -> str:
        return elf.variable(variable)

    def file(self, functions: Sequence[str], protections: Collection[str] = ()) -> str:
        return "\n".join(functions)


def _usage(costs: Mapping[str, Timing], line: str) -> Usage:
    return costs.get(mnemonic(line), Timing()).usage(mnemonic(line), 1)


def small_target(
    name: str,
    registers: Registers,
    instructions: Iterable[Instruction],
    *,
    costs: Mapping[str, Timing] = {},
    lowerings: object = (),
) -> Target:
    """Defines a target that holds the types which its instructions give, and issues one instruction a cycle."""
    listed, costs, own = tuple(instructions), dict(costs), RuleSet.of(lowerings)
    family_of(listed)  # This raises an error for any mistake in the instructions.
    word = _word({output.type for given in listed for output in given.outputs})
    every = [*listed, *(_for_narrow_types(registers, listed, word) if word else ())]
    held = frozenset(output.type for given in every for output in given.outputs) - {mem}
    general = LOWERINGS + ON_32_BITS if word is i32 else LOWERINGS
    return Target(
        name,
        held.__contains__,
        [family_of(every)],
        _InRegisters(registers, held),
        partial(_usage, costs),
        lowerings=admitted_lowerings(own, general) + general,
        is_custom=True,
        made_by=partial(small_target, name, registers, listed, costs=costs, lowerings=own),
    )
