"""Correctly rounded division and square root. Each is a fixed sequence around an estimate from the hardware."""

from collections.abc import Iterator, Sequence

from eqsel.terms import Type, f16, f32, f64, fdiv, i1, sqrt

from ..instruction import SEPARATOR, Instruction, Output, operands
from .generations import Generation
from .registers import REGISTER, SOURCE, VGPR

_ZERO_OR_INFINITE = "0x260"  # These are the classes -0, +0 and +infinity.


DENORMALS = "denormals"


def _with_denormals(*lines: str) -> list[str]:
    """Notes that these need denormals of f32, whatever the function's mode, as their residuals are tiny."""
    return [f"{line} # {DENORMALS}" for line in lines]


def _division(gpu: Generation, t: Type) -> list[str]:
    """Newton's method on operands that `v_div_scale` has moved away from the ends of the range."""
    refine_inverse = ["v_fma_# $e, -$y, $r, 1.0", "v_fma_# $r, $e, $r, $r"]
    refine_quotient = ["v_fma_# $e, -$y, $q, $x", "v_fma_# $q, $e, $r, $q"]
    product, residual = "v_mul_# $q, $x, $r", "v_fma_# $e, -$y, $q, $x"
    refining = [*refine_inverse, *([*refine_inverse, product] if t is f64 else [product, *refine_quotient]), residual]
    # The first generation's v_div_scale_f64 gives a wrong flag, so see which operand it changed.
    mend_flag = ["v_cmp_eq_u32 vcc, $b:1, $y:1", "v_cmp_eq_u32 $m, $a:1, $x:1", "s_xor_b64 vcc, $m, vcc"]
    return [
        "v_div_scale_# $y, null, $b, $b, $a",
        "v_rcp_# $r, $y",
        "v_div_scale_# $x, vcc_lo, $a, $b, $a",
        *(mend_flag if t is f64 and not gpu.is_rdna else ()),
        *(refining if t is f64 else _with_denormals(*refining)),
        "v_div_fmas_# $e, $e, $r, $q",
        "v_div_fixup_# $d, $e, $b, $a",
    ]


# In f32 one refinement leaves under 2**-23 of error, and no quotient of halves is that near a tie without being one.
_HALF_DIVISION = (
    "v_cvt_f32_f16 $r, $b",
    "v_rcp_f32 $r, $r",
    "v_fma_mix_f32 $q, $a, $r, neg(0)",
    "v_fma_mix_f32 $e, -$b, $q, $a",
    "v_fma_mixlo_f16 $q, $e, $r, $q",
    "v_div_fixup_f16 $d:l, $q:l, $b, $a",
)

# The estimate is within 1 ulp, so the sign of the residual at each neighbour says whether that one is nearer.
_FLOAT_ROOT = (
    "v_cmp_gt_f32 vcc_lo, 0x0f800000, $a",
    "v_cndmask_b32 $y, 0, 16, vcc_lo",
    "v_lshlrev_b32 $e, 1, $y",
    "v_ldexp_f32 $x, $a, $e",
    "v_sqrt_f32 $r, $x",
    "v_add_nc_u32 $q, -1, $r",
    *_with_denormals(
        "v_fma_f32 $e, -$q, $r, $x",
        "v_cmp_ge_f32 vcc_lo, 0, $e",
        "v_cndmask_b32 $q, $r, $q, vcc_lo",
        "v_add_nc_u32 $e, 1, $r",
        "v_fma_f32 $x, -$e, $r, $x",
        "v_cmp_lt_f32 vcc_lo, 0, $x",
    ),
    "v_cndmask_b32 $q, $q, $e, vcc_lo",
    "v_sub_nc_u32 $y, 0, $y",
    "v_ldexp_f32 $d, $q, $y",
)

# Goldschmidt's iteration on the root q and half its reciprocal r, and then two corrections by the residual.
_DOUBLE_ROOT = (
    "v_cmp_gt_i32 vcc_lo, 0x10000000, $a:1",
    "v_cndmask_b32 $y:0, 0, 64, vcc_lo",
    "v_lshlrev_b32 $y:1, 2, $y:0",
    "v_ldexp_f64 $x, $a, $y:1",
    "v_rsq_f64 $r, $x",
    "v_mul_f64 $q, $x, $r",
    "v_mul_f64 $r, $r, 0.5",
    "v_fma_f64 $e, -$r, $q, 0.5",
    "v_fma_f64 $q, $q, $e, $q",
    "v_fma_f64 $r, $r, $e, $r",
    *("v_fma_f64 $e, -$q, $q, $x", "v_fma_f64 $q, $e, $r, $q") * 2,
    "v_mul_i32_i24 $y:0, -2, $y:0",
    "v_ldexp_f64 $q, $q, $y:0",
    f"v_mov_b32 $y:1, {_ZERO_OR_INFINITE}",
    "v_cmp_class_f64 vcc_lo, $x, $y:1",
    "v_cndmask_b32 $d:0, $q:0, $x:0, vcc_lo",
    "v_cndmask_b32 $d:1, $q:1, $x:1, vcc_lo",
)


def _scratch(gpu: Generation, lines: Sequence[str], t: Type) -> list[Output]:
    text = SEPARATOR.join(lines)
    found = [Output(name, t, VGPR) for name in "xyrqe" if f"${name}" in text]
    if "$m" in text:
        found.append(Output("m", i1, gpu.mask))
    if gpu.is_rdna and "vcc_lo" in text:
        found.append(Output("vcc", i1, gpu.mask, "vcc_lo"))
    return found


def sequences(gpu: Generation, t: Type) -> Iterator[Instruction]:
    a, b = operands(t, "ab")
    if t in (f32, f64):
        for lines, result in ((_division(gpu, t), a / b), (_FLOAT_ROOT if t is f32 else _DOUBLE_ROOT, sqrt(a))):
            syntax, scratch = SEPARATOR.join(lines).replace("_#", f"_{t}"), _scratch(gpu, lines, t)
            if t is f32 and result.op is fdiv:
                yield from gpu.alu(syntax, result, dict.fromkeys("ab", SOURCE), also=scratch)
            else:
                yield gpu.define(syntax, result, also=scratch)
    if t is f16 and gpu.is_rdna:
        scratch = _scratch(gpu, _HALF_DIVISION, f32)
        yield gpu.define(SEPARATOR.join(_HALF_DIVISION), a / b, dict.fromkeys("ab", REGISTER), also=scratch)
