"""RDNA3's 16-bit instructions: on either half of a register, or on both at once."""

from collections.abc import Iterator, Mapping
from functools import cache

from eqsel import terms as T
from eqsel.terms import Term, Type, f16, f32, i1, i8, i16, i32, pair, select, ult, var
from eqsel.terms.floating import bits_of, with_type

from ..instruction import Instruction, operands
from ..operands import OperandClass, immediate
from . import floats
from .generations import Generation
from .moves import on
from .registers import ANY_WORD, LITERAL, LOW, MIXED, PACKED, SELECTED, VGPR
from .scalars import EXTREMES, SHIFTS, fused, medians

_SATURATING = {"add_u": T.uadd_sat, "sub_u": T.usub_sat, "add_i": T.sadd_sat, "sub_i": T.ssub_sat}
_LOW_NIBBLES = immediate("low nibbles", lambda bits, _: 0 if bits == 15 else None)


def _into_either_half(
    gpu: Generation,
    opcode: str,
    sources: str,
    result: Term,
    forms: Mapping[str, OperandClass] = {},
    when: Term | None = None,
) -> Iterator[Instruction]:
    """Writing the high half keeps the low one, which makes a pair for nothing."""
    is_mix = opcode == "v_fma_mix"
    low, high = (f"{opcode}lo_f16 $d", f"{opcode}hi_f16 $d") if is_mix else (f"{opcode} $d:l", f"{opcode} $d:h")
    yield from gpu.alu(f"{low}, {sources}", result, forms, when=when)
    both = pair(var("low", i16), bits_of(result), i32)
    yield from gpu.alu(f"{high}, {sources}", both, {**forms, "low": VGPR}, when=when, tied="low")


def _integer_arithmetic(t: Type) -> Iterator[tuple[str, str, Term]]:
    """Yields what both kinds have: the opcode in packed form, its sources, and its meaning."""
    a, b, c = operands(t, "abc")
    yield from (("add_u", "$a, $b", a + b), ("sub_u", "$a, $b", a - b), ("mul_lo_u", "$a, $b", a * b))
    yield "mad_u", "$a, $b, $c", a * b + c
    yield from ((name, "$a, $b clamp", op(a, b)) for name, op in _SATURATING.items())
    for sign, (lesser, greater) in EXTREMES.items():
        yield from ((f"min_{sign}", "$a, $b", lesser(a, b)), (f"max_{sign}", "$a, $b", greater(a, b)))


def _integers(gpu: Generation) -> Iterator[Instruction]:
    a, b, c = operands(i16, "abc")
    for name, sources, result in _integer_arithmetic(i16):
        opcode = f"v_{name[:3]}_nc{name[3:]}16" if name.startswith(("add", "sub")) else f"v_{name}16"
        yield from _into_either_half(gpu, opcode, sources, result)
    for name, result in {"and": a & b, "or": a | b, "xor": a ^ b}.items():
        yield from _into_either_half(gpu, f"v_{name}_b16", "$a, $b", result)
    for name, shift in SHIFTS.items():
        yield from _into_either_half(gpu, f"v_{name}16", "$b, $a", shift(a, b), {"b": LOW[4]}, ult(b, 16))
    for sign, (lesser, greater) in EXTREMES.items():
        threes = [("min3", lesser(lesser(a, b), c), None), ("max3", greater(greater(a, b), c), None)]
        for name, result, when in (*threes, *(("med3", *median) for median in medians(lesser, greater, a, b, c))):
            yield from _into_either_half(gpu, f"v_{name}_{sign}16", "$a, $b, $c", result, when=when)
    whole = dict.fromkeys("abc", VGPR)
    for name, result in fused(a, b, c).items():
        for literal in ({}, {"b": ANY_WORD}, {"c": ANY_WORD}):
            yield gpu.define(f"v_{name}32 $d, $a, $b, $c", result, whole | literal)
    low, high = operands(i8, "ab")
    yield gpu.define("v_perm_b32 $d, $b, $a, 0x400", pair(low, high, i16))
    word = var("a", i32)
    saturated = [T.truncate_ssat_u(side(word, i16), i8) for side in (T.trunc, T.high_half)]
    yield gpu.define("v_sat_pk_u8_i16 $d:l, $a", pair(*saturated, i16))
    yield gpu.define("v_sat_pk_u8_i16 $d:l, $a", T.truncate_ssat_u(a, i8))


def _floats(gpu: Generation) -> Iterator[Instruction]:
    a = var("a", f16)
    for syntax, result in (*floats.basic(f16), *floats.scalar_only(gpu, f16), ("sqrt_# $a", T.sqrt(a))):
        name, _, sources = syntax.partition("# ")
        yield from _into_either_half(gpu, f"v_{name}f16", sources, result)
    for syntax, result, forms in floats.negations(gpu, f16):
        yield from gpu.alu("v_" + syntax.replace("#", "f16 $d:l,"), result, forms)
    yield from _into_either_half(gpu, "v_cvt_f16_f32", "$a", T.fptrunc(var("a", f32), f16))
    for sign, to_float, to_integer in floats.CONVERSIONS:
        yield from _into_either_half(gpu, f"v_cvt_f16_{sign}16", "$a", to_float(var("a", i16), f16))
        yield from _into_either_half(gpu, f"v_cvt_{sign}16_f16", "$a", to_integer(a, i16))
    for sources, result in floats.mixed_sums():
        narrowed = floats.clamped(T.fptrunc(result.args[0].args[0], f16)) if "clamp" in sources else None
        meaning = T.fptrunc(result, f16) if narrowed is None else narrowed
        yield from _into_either_half(gpu, "v_fma_mix", sources, meaning, dict.fromkeys("abc", MIXED))


def _selects_into_the_high_half(gpu: Generation) -> Iterator[Instruction]:
    for type_ in (i16, f16):
        chosen = select(on, *operands(type_, "ab"))
        both = _into_either_half(gpu, "v_cndmask_b16", "$b, $a, $on", chosen, dict.fromkeys("ab", SELECTED))
        yield from (each for each in both if each.tied)


def _selects_of_both_halves(gpu: Generation) -> Iterator[Instruction]:
    """The first leaves the high halves alone, so the result may take the register of either source."""
    (a, b), (first, second), k = operands(i32, "ab"), operands(i1, "mn"), var("k", i16)
    sides = ((T.trunc(a, i16), T.trunc(b, i16), first), (T.high_half(a, i16), T.high_half(b, i16), second))
    syntax = "v_cndmask_b16 $d:l, $b:l, $a:l, $m; v_cndmask_b16 $d:h, $b:h, $a:h, $n"
    yield gpu.define(syntax, pair(*(select(test, x, y) for x, y, test in sides), i32))
    syntax = "v_cndmask_b16 $d:l, $a:l, $k, $m; v_cndmask_b16 $d:h, $a:h, $k, $n"
    yield gpu.define(syntax, pair(*(select(test, k, x) for x, _, test in sides), i32), {"k": LITERAL})


def _of_both_halves(gpu: Generation) -> Iterator[Instruction]:
    """These have no packed form, but they too can work in place."""
    word = var("a", i32)
    low, high = (with_type(side(word, i16), f16) for side in (T.trunc, T.high_half))
    for name, op in {**floats.ROUNDINGS, "sqrt": T.sqrt}.items():
        syntax = f"v_{name}_f16 $d:l, $a:l; v_{name}_f16 $d:h, $a:h"
        yield gpu.define(syntax, pair(bits_of(op(low)), bits_of(op(high)), i32))


@cache
def _all(gpu: Generation) -> tuple[Instruction, ...]:
    families = (_integers, _floats, _selects_into_the_high_half, _selects_of_both_halves, _of_both_halves)
    return tuple(instruction for family in families for instruction in family(gpu))


def halves(gpu: Generation, t: Type) -> Iterator[Instruction]:
    if gpu.is_rdna and t in (i8, i16, f16, i32):
        yield from (each for each in _all(gpu) if each.outputs[0].type is t)


def packed(gpu: Generation, t: Type) -> Iterator[Instruction]:
    if t.lanes != 2 or t.bits != 16:
        return
    a, b, k = operands(t, "abk")
    if t.is_float:
        for syntax, result in floats.basic(t):
            yield from gpu.alu("v_pk_" + syntax.replace("#", "f16 $d,"), result)
        yield from gpu.alu("v_pk_mul_f16 $d, $a, -$b:l~-$b:h", -(a * b), {"b": VGPR})
        yield from gpu.alu("v_pk_add_f16 $d, $a, -$b:l~-$b:h", a - b, {"b": VGPR})
        return
    for name, sources, result in _integer_arithmetic(t):
        yield from gpu.alu(f"v_pk_{name}16 $d, {sources}", result)
    for name, shift in SHIFTS.items():
        yield from gpu.alu(f"v_pk_{name}16 $d, $b, $a", shift(a, b), when=ult(var("b", t), 16))
        yield gpu.define(f"v_pk_{name}16 $d, $b, $a", shift(a, b & k), {"a": PACKED, "b": PACKED, "k": _LOW_NIBBLES})
