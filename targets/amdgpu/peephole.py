"""The last pass for AMDGPU: it encodes modifiers, switches the denormal mode, pairs instructions and adds waits."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from eqsel.terms import UnsupportedError, f32, f64
from eqsel.terms.function import Traits

from ..machine_code import MachineInstruction, MachineOperand, Use, machine_code
from .dual_issue import is_access, paired, registers_in
from .generations import Generation
from .memory import DESCRIPTOR
from .sequences import DENORMALS

_TRANSCENDENTALS = ("v_rcp_", "v_rsq_", "v_sqrt_", "v_exp_", "v_log_")
_SPANNING_MEMORY = machine_code("s_mov_b64 s[4:5], 0", "s_mov_b32 s6, 0", "s_mov_b32 s7, 0xf000")
_HALVES = ("l", "h")


def _selector(name: str, bits: Sequence[bool], default: bool = False) -> str:
    return f" {name}:[{','.join(str(int(bit)) for bit in bits)}]" if set(bits) != {default} else ""


def _has_view(source: MachineOperand, *views: str) -> bool:
    return any(use.view in views for use in source.uses)


def _is_negated(source: MachineOperand) -> bool:
    return bool(source.uses) and "-" in source.tokens


def _whole(source: MachineOperand) -> MachineOperand:
    return MachineOperand.of(
        *(
            token._replace(view="") if isinstance(token, Use) and token.view in _HALVES else token
            for token in source.tokens
        )
    )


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


def _encoded(line: MachineInstruction) -> MachineInstruction:
    """Moves every modifier to the end, such as the offset of an address."""
    has_selectors = line.opcode.startswith(("v_pk_", "v_fma_mix"))
    if not has_selectors and not any(" " in operand.tokens for operand in line.operands[:-1]):
        return line
    (result, *sources), modifiers = zip(*(operand.cut(" ") for operand in line.operands), strict=True)
    lists = ""
    if has_selectors:
        sources, lists = _with_selectors(line.opcode, sources)
    last = MachineOperand.of(*sources[-1].tokens, lists + "".join(modifier.text for modifier in modifiers))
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
        lines = [line._replace(note=()) for line in run]
        if needs_them and f32 in traits.flushed:
            lines = [*_denormal_mode(gpu, traits, True), *lines, *_denormal_mode(gpu, traits, False)]
        result += lines
    return result


def _with_waits(gpu: Generation, code: Sequence[MachineInstruction]) -> Iterator[MachineInstruction]:
    """A register that is being loaded must not be touched, nor may RDNA3 read a transcendental result too soon."""
    loading: set[str] = set()
    computing: set[str] = set()
    is_busy = False
    for line in code:
        touched, returns = registers_in(line.operands), line.opcode == "s_setpc_b64"
        if touched & loading or (is_busy and returns):
            yield from machine_code("s_waitcnt vmcnt(0) lgkmcnt(0)" if gpu.is_rdna else "s_waitcnt vmcnt(0)")
            loading, is_busy = set(), False
        if computing and (touched & computing or returns):
            yield from machine_code("s_waitcnt_depctr 0xfff")
            computing = set()
        yield line
        is_busy |= is_access(line)
        if "_load_" in line.opcode:
            loading |= registers_in(line.operands[:1])
        elif line.opcode.startswith("buffer_store"):
            yield from machine_code("s_waitcnt expcnt(0)")  # Until then, the store reads its data.
        elif gpu.is_rdna and line.opcode.startswith(_TRANSCENDENTALS):
            computing |= registers_in(line.operands[:1])


def peephole(
    gpu: Generation, code: Sequence[MachineInstruction], traits: Traits, *, pairs: bool = True
) -> list[MachineInstruction]:
    start = 1 if code and code[0].opcode == "s_waitcnt" else 0  # The wait for the caller's loads stays first.
    body = _with_denormals(gpu, list(map(_encoded, code[start:])), traits)
    if any(operand.text == DESCRIPTOR for line in body for operand in line.operands):
        body = [*_SPANNING_MEMORY, *body]
    return [*code[:start], *_with_waits(gpu, paired(body) if gpu.is_rdna and pairs else body)]
