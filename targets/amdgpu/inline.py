"""AMDGPU as inline assembly. It is one statement, as a lane mask means nothing once control flow has moved it."""

import re
from collections.abc import Iterable, Sequence
from types import MappingProxyType

from eqsel.terms import Type, i32
from eqsel.terms.function import Traits

from ..dialect import Dialect, Language
from ..machine_code import MachineInstruction, machine_code
from ..operands import Bank, OperandClass, Register
from .generations import GENERATIONS
from .peephole import peephole
from .registers import VECTOR, VGPR

_REGISTER = re.compile(r"\b(?:([vs])(?:(\d+)|\[(\d+):(\d+)\])|(vcc|exec))")


def registers_in(text: str) -> set[str]:
    """Names each register that some assembly mentions, which may be LLVM's."""
    names: set[str] = set()
    for bank, only, first, last, named in _REGISTER.findall(text):
        names.update([named] if named else (f"{bank}{at}" for at in range(int(only or first), int(only or last) + 1)))
    return names


class Inline(Dialect):
    tokens = re.compile(r"\b(v\d+\b|v\[\d+:\d+\])")
    cuts = "never"
    comment = ";"
    cost_aliases = MappingProxyType({r"^(\w+)_e(32|64)\b": r"\1", r"^s_(delay_alu|clause|nop).*": "s_waitcnt"})
    most_operands = 1 << 16
    qualifiers = "static inline __attribute__((always_inline)) EQSEL_DEVICE"
    preamble = "#ifdef __HIP__\n#define EQSEL_DEVICE __attribute__((device))\n#else\n#define EQSEL_DEVICE\n#endif\n"

    def form(self, type_: Type) -> OperandClass:
        return VGPR

    def registers(self, token: str) -> Sequence[Register]:
        return [Register(VECTOR, each[1:]) for each in sorted(registers_in(token))]

    def container(self, bank: Bank, span: int, tokens: Iterable[str], is_scalable: bool) -> Type:
        return i32

    def constraint(self, bank: Bank, language: Language) -> str:
        return "v"

    def modifier(self, token: str, container: Type) -> str | None:
        """An operand cannot be one register of a run."""
        return None if "[" in token else ""

    def clobbers(self, kept: Iterable[Register], lines: Sequence[str], language: Language) -> list[str]:
        scalars = {each for line in lines for each in registers_in(line) if each.startswith(("s", "vcc"))}
        return [*(f"v{each.name}" for each in kept if each.bank is VECTOR), *sorted(scalars), "scc"]

    def required(self) -> str:
        assert self.target.toolchain
        return f"defined(__{self.target.toolchain.cpu}__) || (defined(__HIP__) && !defined(__HIP_DEVICE_COMPILE__))"

    def peephole(self, code: Sequence[MachineInstruction], traits: Traits) -> Sequence[MachineInstruction]:
        """Adds the waits that a return would need, and no dual issue, which depends on registers' numbers."""
        assert self.target.toolchain
        gpu = GENERATIONS[self.target.toolchain.cpu]
        *body, _ = peephole(gpu, [*code, MachineInstruction("s_setpc_b64")], traits, pairs=False)
        # The compiler does not know that the first line may read the result of a transcendental instruction.
        return [*machine_code("s_waitcnt_depctr 0xfff"), *body] if gpu.is_rdna else body
