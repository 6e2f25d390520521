"""AMDGPU as inline assembly. It is one statement, as a lane mask means nothing once control flow has moved it."""

import re
from collections.abc import Iterable, Sequence
from types import MappingProxyType

from eqsel.terms import Type, i32

from ..dialect import Dialect, Language
from ..forms import Bank, Form, Register
from .dual_issue import registers_in
from .generations import GENERATIONS
from .listing import finished
from .registers import VECTOR, VGPR


class Inline(Dialect):
    tokens = re.compile(r"\b(v\d+\b|v\[\d+:\d+\])")
    cuts = "never"
    comment = ";"
    respellings = MappingProxyType({r"^(\w+)_e(32|64)\b": r"\1", r"^s_(delay_alu|clause|nop).*": "s_waitcnt"})
    most_operands = 1 << 16
    qualifiers = "static inline __attribute__((always_inline)) EQSEL_DEVICE"
    preamble = "#ifdef __HIP__\n#define EQSEL_DEVICE __attribute__((device))\n#else\n#define EQSEL_DEVICE\n#endif\n"

    def form(self, type_: Type) -> Form:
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

    def finish(self, lines: Sequence[str]) -> Sequence[str]:
        """With the waits that a return would need, and without dual issue, which depends on registers' numbers."""
        assert self.target.toolchain
        gpu = GENERATIONS[self.target.toolchain.cpu]
        # The compiler does not know that the first line may read the result of a transcendental instruction.
        start = ["s_waitcnt_depctr 0xfff"] * gpu.is_rdna
        return [*start, *finished(gpu, ["", *lines, "s_setpc"], pairs=False)[1:-1]]
