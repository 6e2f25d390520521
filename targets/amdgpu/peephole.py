"""The last pass for AMDGPU: it encodes modifiers, switches the denormal mode, pairs instructions and adds waits."""

from collections.abc import Sequence
from itertools import groupby

from eqsel.terms import UnsupportedError, f32, f64
from eqsel.terms.function import Traits

from ..machine_code import MachineInstruction, MachineOperand, Use, machine_code
from ..threads import IDLE
from .dual_issue import paired
from .generations import Generation
from .guards import with_guards_lowered
from .memory import DESCRIPTOR
from .registers import KEPT_BY_FUNCTIONS
from .renaming import within_scalar_limits, without_gaps
from .sequences import DENORMALS
from .waits import with_waits

_SPANNING_MEMORY = machine_code("s_mov_b64 s[4:5], 0", "s_mov_b32 s6, 0", "s_mov_b32 s7, 0xf000")
_HALVES = ("l", "h")


def _selector(name: str, bits: Sequence[bool], default: bool = False) -> str:
    return f" {name}:[{','.join(str(int(bit)) for bit in bits)}]" if set(bits) != {default} else ""


def _has_view(source: MachineOperand, *views: str) -> bool:
    return any(use.view in views for use in source.uses)


def _is_negated(source: MachineOperand) -> bool:
    return bool(source.uses) and "-" in source.tokens


def _whole(source: MachineOperand) -> MachineOperand:
    tokens = (
        each._replace(view="") if isinstance(each, Use) and each.view in _HALVES else each for each in source.tokens
    )
    return MachineOperand.of(*tokens)


def _with_selectors(opcode: str, sources: Sequence[MachineOperand]) -> tuple[list[MachineOperand], str]:
    """Packed and mixed instructions name halves and signs in lists at the end, not in their sources."""
    if opcode.startswith("v_fma_mix"):
        lists = _selector("op_sel", [_has_view(source, "h") for source in sources])
        lists += _selector("op_sel_hi", [_has_view(source, *_HALVES) for source in sources])
        return list(map(_whole, sources)), lists
    lows, highs = zip(*(source.cut("~") for source in sources), strict=True)
    lists = _selector("op_sel", [_has_view(low, "h") for low in lows])
    # A literal, which has no second part, fills both halves.
    lists += _selector("op_sel_hi", [_has_view(high, "h") or not high.text for high in highs], default=True)
    lists += _selector("neg_lo", list(map(_is_negated, lows))) + _selector("neg_hi", list(map(_is_negated, highs)))
    return [_whole(MachineOperand.of(*low.uses) if low.uses else low) for low in lows], lists


def _with_scalar_base_last(line: MachineInstruction) -> MachineInstruction:
    """The scalar part of an address is an operand of its own, which comes after any data."""
    for place, operand in enumerate(line.operands):
        vector, scalar = operand.cut("~")
        if scalar.tokens:
            before, after = line.operands[:place], line.operands[place + 1 :]
            return line._replace(operands=(*before, vector, *after, MachineOperand.of(*scalar.tokens[1:])))
    return line


def _encoded(line: MachineInstruction) -> MachineInstruction:
    """Moves every modifier to the end, such as the offset of an address."""
    if line.opcode.startswith(("global_", "scratch_")):
        line = _with_scalar_base_last(line)
    has_selectors = line.opcode.startswith(("v_pk_", "v_fma_mix"))
    if not has_selectors and not any(" " in operand.tokens for operand in line.operands[:-1]):
        return line
    (result, *sources), modifiers = zip(*(operand.cut(" ") for operand in line.operands), strict=True)
    lists = ""
    if has_selectors:
        sources, lists = _with_selectors(line.opcode, sources)
    ordered = sorted(modifiers, key=lambda modifier: not modifier.text.startswith(" offset"))
    last = MachineOperand.of(*sources[-1].tokens, lists, *(token for modifier in ordered for token in modifier.tokens))
    return line._replace(operands=(_whole(result), *sources[:-1], last))


def _denormal_mode(gpu: Generation, traits: Traits, keeps_singles: bool) -> list[MachineInstruction]:
    singles, others = 3 if keeps_singles else 0, 0 if f64 in traits.flushed else 3
    if {f32, f64} & traits.maybe_flushed:
        raise UnsupportedError("a division or a root must switch the denormal mode, which this function leaves open")
    if gpu.is_rdna:
        return machine_code(f"s_denorm_mode {others << 2 | singles}")
    return machine_code(f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), {singles}")


def _with_denormals(gpu: Generation, code: Sequence[MachineInstruction], traits: Traits) -> list[MachineInstruction]:
    """In a function that flushes denormals, they are switched on around the instructions that need them."""
    result = []
    for needs_them, run in groupby(code, lambda line: DENORMALS in line.note):
        lines = list(run)
        if needs_them and f32 in traits.flushed:
            lines = [*_denormal_mode(gpu, traits, True), *lines, *_denormal_mode(gpu, traits, False)]
        result += lines
    return result


def peephole(
    gpu: Generation, code: Sequence[MachineInstruction], traits: Traits, *, pairs: bool = True
) -> list[MachineInstruction]:
    start = 1 if code and code[0].opcode == "s_waitcnt" else 0  # The wait for the caller's loads stays first.
    body, is_kernel = list(code[start:]), traits.launch is not None
    if traits.uses_threads:
        body = [line for line in body if line.opcode != IDLE]
        body = within_scalar_limits(without_gaps(body) if is_kernel else body, is_kernel=is_kernel)
        masks = [register for register in gpu.masks.all if is_kernel or register not in KEPT_BY_FUNCTIONS]
        body = with_guards_lowered(body, masks)
    body = _with_denormals(gpu, list(map(_encoded, body)), traits)
    if not gpu.is_rdna and any(operand.text == DESCRIPTOR for line in body for operand in line.operands):
        body = [*_SPANNING_MEMORY, *body]
    return [*code[:start], *with_waits(gpu, paired(body) if gpu.is_rdna and pairs else body, is_kernel=is_kernel)]
