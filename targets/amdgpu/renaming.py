"""Two changes of registers in code for threads, which are made once allocation is done."""

import re
from collections.abc import Callable, Iterator, Sequence

from eqsel.terms import i32

from ..machine_code import MachineInstruction, MachineOperand, Use, machine_code
from ..operands import Register
from .dual_issue import results_of, vector_numbers
from .registers import SCALAR, VECTOR

_WIDE_SHIFTS = ("v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64")
_LAST_RESULT = 31  # A device function may return a register up to this one without ever naming it.


def _renamed(line: MachineInstruction, rename: Callable[[Use], Use]) -> MachineInstruction:
    tokens = ([rename(token) if isinstance(token, Use) else token for token in each.tokens] for each in line.operands)
    return line._replace(operands=tuple(MachineOperand.of(*operand) for operand in tokens))


def without_gaps(code: Sequence[MachineInstruction]) -> list[MachineInstruction]:
    """Allocation skips the vector registers that a function must keep. A kernel need not, and pays for its highest."""
    numbers = {register: Register(VECTOR, str(number)) for number, register in enumerate(VECTOR.all)}
    return [_renamed(line, lambda use: use._replace(register=numbers.get(use.register, use.register))) for line in code]


def _is_literal(source: MachineOperand) -> bool:
    number = source.cut(" ")[0].cut("~")[0].text
    return bool(re.fullmatch(r"0x\w+|-?\d+", number)) and not -16 <= int(number, 0) <= 64


def _excess(line: MachineInstruction) -> Use | None:
    """A vector instruction can read two scalar registers, masks or literals in all, and a wide shift only one."""
    sources = line.operands[len(results_of(line)) :]
    scalars = {str(use): use for source in sources for use in source.uses if use.register.bank is not VECTOR}
    fixed = {source.text for source in sources if _is_literal(source) or source.text == "vcc_lo"}
    if not line.opcode.startswith("v_") or len(scalars.keys() | fixed) <= (1 if line.opcode in _WIDE_SHIFTS else 2):
        return None
    return min(
        (use for use in scalars.values() if use.register.bank is SCALAR), key=lambda use: len(vector_numbers(use))
    )


def _through(spare: Register, line: MachineInstruction, excess: Use) -> Iterator[MachineInstruction]:
    for at, number in enumerate(vector_numbers(excess)):
        source = Use(Register(SCALAR, str(number)), i32)
        yield from machine_code("v_mov_b32 $to, $source", to=Use(spare.beyond(at), i32), source=source)

    def rename(use: Use) -> Use:
        if str(use) != str(excess):
            return use
        return Use(spare, i32 if use.view.isdigit() else use.type, use.view.strip("0123"))

    yield _renamed(line, rename)


def within_scalar_limits(code: Sequence[MachineInstruction], *, is_kernel: bool) -> list[MachineInstruction]:
    """Where an instruction reads one scalar too many, it goes through a vector register that is otherwise unused."""
    used = [vector_numbers(use).stop for line in code for use in line.uses if use.register.bank is VECTOR]
    first = max([1 if is_kernel else _LAST_RESULT + 1, *used])
    spare = next(number for number in range(first, 256) if is_kernel or number < 39 or number % 16 < 7)
    result: list[MachineInstruction] = []
    for line in code:
        result += _through(Register(VECTOR, str(spare)), line, excess) if (excess := _excess(line)) else [line]
    return result
