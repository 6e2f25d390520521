"""The last pass for x86."""

from collections.abc import Sequence

from eqsel.terms.function import Traits

from ..machine_code import MachineInstruction, Use
from .registers import VECTOR, view_of


def _is_wide(use: Use) -> bool:
    return use.register.bank is VECTOR and (use.view or view_of(use.type)) != "x"


def peephole(code: Sequence[MachineInstruction], traits: Traits) -> Sequence[MachineInstruction]:
    """Clears the upper halves of the vector registers before a return, as dirty ones slow down a caller's SSE code."""
    if not code or code[-1].opcode != "ret" or any(map(_is_wide, code[-1].implicit)):
        return code
    if not any(_is_wide(use) for line in code for use in line.uses):
        return code
    return [*code[:-1], MachineInstruction("vzeroupper"), code[-1]]
