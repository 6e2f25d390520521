"""Float instructions. A scalar is the lowest lane of a vector register."""

from collections.abc import Callable, Iterator
from itertools import product

from eqsel import terms as T
from eqsel.terms import Term, Type, f16, f32, f64, fle, flt, fneg, from_bits, i1, i16, i32, i64, select, unordered, var
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.op import LaneOp
from eqsel.terms.types import FLOATS

from ..instruction import Instruction, operands
from ..operands import Data
from .encodings import every_encoding, maskings, with_masking, with_memory
from .features import Cpu
from .masks import has_vector_mask
from .operations import fptosi_or_least, fptoui_or_most
from .opmasks import compared_types, comparing
from .registers import (
    MASKS,
    SIGN,
    SUFFIXES,
    VEC,
    in_pool,
    plain,
    pointer,
    pooled,
    register_bits,
    view_of,
    written_form,
)
from .scalars import conditions, setting_flags
from .vectors import LOGIC

NATIVE = (f32, f64)
BINARY: dict[str, Callable[[Term, Term], Term]] = {
    "add": T.fadd,
    "sub": T.fsub,
    "mul": T.fmul,
    "div": T.fdiv,
    "min": lambda a, b: select(flt(a, b), a, b),
    "max": lambda a, b: select(flt(b, a), a, b),
}
ROUNDINGS = {T.roundeven: 8, T.floor: 9, T.ceil: 10, T.ftrunc: 11}  # Each has the inexact exception off.


def float_suffix(t: Type) -> str:
    return ("p" if t.lanes else "s") + ("s" if t.bits == 32 else "d")


def _unary(t: Type) -> str:
    """A scalar instruction copies its result's other lanes from a second source."""
    return "$d, $a" if t.lanes else "$d, $a, $a"


def arithmetic(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if t.element not in NATIVE:
        return
    (a, b, c), suffix = operands(t, "abc"), float_suffix(t)
    for name, op in BINARY.items():
        yield from every_encoding(cpu, f"v{name}{suffix} $d, $a, $b", op(a, b), b)
    yield plain(f"vsqrt{suffix} {_unary(t)}", T.sqrt(a))
    yield from with_masking(cpu, f"vsqrt{suffix} $d, $a", T.sqrt(a))
    for rounding, mode in ROUNDINGS.items():
        yield plain(f"{'vrndscale' if t.size > 256 else 'vround'}{suffix} {_unary(t)}, {mode}", rounding(a))
        yield from with_masking(cpu, f"vrndscale{suffix} $d, $a, {mode}", rounding(a))
    fused = {"madd": (a, c), "msub": (a, fneg(c)), "nmadd": (fneg(a), c), "nmsub": (fneg(a), fneg(c))}
    if "fma" in cpu:
        for name, (factor, addend) in fused.items():
            yield from every_encoding(cpu, f"vf{name}213{suffix} $d, $b, $c", T.fma(factor, b, addend), c, tied="a")
            yield from every_encoding(cpu, f"vf{name}231{suffix} $d, $a, $b", T.fma(factor, b, addend), b, tied="c")


def into_first_lane(result: Term) -> Term:
    """A scalar instruction takes the other lanes of its result from its first source, `a`."""
    a = var("a", result.type.with_lanes(128 // result.type.bits))
    return T.shuffle(result, a, mask=[0, *range(2, a.type.lanes + 1)])


def masked_into_first_lane(cpu: Cpu, syntax: str, result: Term) -> Iterator[Instruction]:
    if "avx512" in cpu:
        for text, lane, options in maskings(syntax, result, {}):
            yield plain(text, into_first_lane(lane), **options)


def in_first_lane(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if t.element not in NATIVE or t.size != 128:
        return
    first, b, suffix = T.extract_element(var("a", t), 0), var("b", t.element), float_suffix(t.element)
    results = {f"v{name}{suffix}": op(first, b) for name, op in BINARY.items()} | {f"vsqrt{suffix}": T.sqrt(b)}
    if t.element is f64:
        results["vcvtss2sd"] = T.fpext(var("b", f32), f64)
    else:
        results["vcvtsd2ss"] = T.fptrunc(var("b", f64), f32)
    for name, result in results.items():
        yield plain(f"{name} $d, $a, $b", into_first_lane(result))
        yield from masked_into_first_lane(cpu, f"{name} $d, $a, $b", result)
    for rounding, mode in ROUNDINGS.items():
        yield plain(f"vround{suffix} $d, $a, $b, {mode}", into_first_lane(rounding(b)))
        yield from masked_into_first_lane(cpu, f"vrndscale{suffix} $d, $a, $b, {mode}", rounding(b))
    for name, test in _tests(cpu, first, b).items():
        yield plain(f"vcmp{name}{suffix} $d, $a, $b", into_first_lane(as_float_mask(test, b)))
    for whole in (i32, i64):
        yield plain(f"vcvtsi2{suffix} $d, $a, $b", into_first_lane(T.sitofp(var("b", whole), t.element)))


def as_float_mask(test: Term, like: Term) -> Term:
    """A comparison sets every bit of a float where it holds."""
    return with_type(T.sext(test, bits_of(like).type), like.type)


def signs(_: Cpu, t: Type) -> Iterator[Instruction]:
    """Yields logic on a float's bits, which stay in its register."""
    if not t.is_float:
        return
    a, whole = var("a", t), t.with_bits(t.bits).with_lanes(register_bits(t) // t.bits)
    constant = f"{pointer(whole.size)} [rip + $k]"
    sign, magnitude = (pooled(from_bits(bits, whole)) for bits in (t.min_signed, t.max_signed))
    yield plain(f"vxorps $d, $a, {constant}", fneg(a), data={"k": sign})
    yield plain(f"vandps $d, $a, {constant}", T.fabs(a), data={"k": magnitude})
    yield plain(f"vorps $d, $a, {constant}", fneg(T.fabs(a)), data={"k": sign})


def scalar_logic(_: Cpu, t: Type) -> Iterator[Instruction]:
    """The bits of a scalar float can be worked on where they are."""
    if t not in (i16, i32, i64):
        return
    (a, b), on = operands(t, "ab"), var("on", i1)
    constant = in_pool(lambda bits: Data.of(bits, 16))
    for name, op in LOGIC.items():
        yield plain(f"vp{name} $d:x, $a:x, $b:x", op(a, b), d=VEC, a=VEC, b=VEC)
        yield plain(f"vp{name} $d:x, $a:x, xmmword ptr [rip + $b]", op(a, b), d=VEC, a=VEC, b=constant)
    yield plain(f"{'vmovq' if t is i64 else 'vmovd'} $d:x, $a", a, d=VEC)
    for each in (each for each in FLOATS if each.bits == t.bits):
        yield plain("", bits_of(var("a", each)), d=VEC)
        yield plain("", with_type(a, each), a=VEC)
    if t is not i16:
        yield plain("", T.sext(on, t), d=VEC, on=MASKS[t.bits])


def _tests(cpu: Cpu, a: Term, b: Term) -> dict[str, Term]:
    tests = {"eq": T.feq(a, b), "lt": flt(a, b), "le": fle(a, b), "unord": unordered(a, b), "neq": T.fne(a, b)}
    if "avx2" in cpu:
        tests |= {"neq_oq": flt(a, b) | flt(b, a), "eq_uq": ~(flt(a, b) | flt(b, a))}
    return tests | {"nlt": ~flt(a, b), "nle": ~fle(a, b), "ord": ~unordered(a, b)}


def comparisons(cpu: Cpu, mask: Type) -> Iterator[Instruction]:
    for t in compared_types(cpu, mask, NATIVE):
        (a, b), suffix = operands(t, "ab"), float_suffix(t)
        for name, result in _tests(cpu, a, b).items():
            if has_vector_mask(cpu, t):
                yield from with_memory(cpu, f"vcmp{name}{suffix} $d:{view_of(t)}, $a, $b", result, b, d=MASKS[t.bits])
            if "avx512" in cpu:
                yield from comparing(cpu, f"vcmp{name}{suffix} $d, $a, $b", result, b)
        if not t.lanes:
            flags = conditions(a=flt(b, a), be=~flt(b, a), ae=fle(b, a), b=~fle(b, a))
            flags += conditions(p=unordered(a, b), np=~unordered(a, b))
            flags += conditions(ne=flt(a, b) | flt(b, a), e=~(flt(a, b) | flt(b, a)))
            yield setting_flags(f"vucomi{suffix} $a, $b", flags)


def scalar_masks(_: Cpu, t: Type) -> Iterator[Instruction]:
    if t is i1:
        a = var("a", t)
        for form in (MASKS[32], MASKS[64]):
            yield plain("vmovd $d, $a", a, a=form)
            yield plain("vmovq $d, $a:64", a, d=form, a=SIGN)


def reinterpretations(_: Cpu, t: Type) -> Iterator[Instruction]:
    if t.is_float:
        a, bits = var("a", t), var("a", t.with_bits(t.bits))
        move = "" if t.lanes else "vmovq $d, $a" if t is f64 else "vmovd $d, $a"
        yield plain(move, with_type(bits, t))
        yield plain(move, bits_of(a), d=VEC if t.lanes else written_form(t))


def resizings(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if t is f64:
        yield plain("vcvtss2sd $d, $a, $a", T.fpext(var("a", f32), t))
        yield plain("vcvtsd2ss $d, $a, $a", T.fptrunc(var("a", t), f32))
    if t.element is f32 and "f16c" in cpu:
        yield plain("vcvtph2ps $d, $a", T.fpext(var("a", t.with_element(f16)), t))
        yield plain("vcvtps2ph $d, $a, 4", T.fptrunc(var("a", t), f16))


def narrowings_with_zeros(_: Cpu, t: Type) -> Iterator[Instruction]:
    """A conversion that fills half a register clears the other half."""
    if t.size != 128:
        return
    doubles = var("a", f64.with_lanes(2))
    halves = {
        "vcvtpd2ps $d, $a": T.fptrunc(doubles, f32),
        "vcvttpd2dq $d, $a": fptosi_or_least(doubles, i32),
        "vcvtpd2dq $d, $a": fptosi_or_least(T.roundeven(doubles), i32),
    }
    for syntax, half in halves.items():
        if t is half.type.with_lanes(2 * half.type.lanes):
            yield plain(syntax, T.shuffle(half, mask=[*range(t.lanes // 2), *[T.ZERO_LANE] * (t.lanes // 2)]))


def _signs_converted(cpu: Cpu) -> list[tuple[str, LaneOp, LaneOp]]:
    """AVX-512 adds the unsigned conversions."""
    signed = ("", T.sitofp, fptosi_or_least)
    return [signed, ("u", T.uitofp, fptoui_or_most)] if "avx512" in cpu else [signed]


def scalar_conversions(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if t not in NATIVE:
        return
    for whole, (sign, to_float, to_integer) in product((i32, i64), _signs_converted(cpu)):
        a, n, suffix = var("a", t), var("a", whole), float_suffix(t)
        name = f"vcvt{sign}si2{suffix}"
        # It waits for the register that fills its other lanes, which is the last one taken or a clear one.
        syntax = f"{name} $d, xmm15, $a" if "avx2" in cpu else f"vpxor $d, $d, $d; {name} $d, $d, $a"
        yield plain(syntax, to_float(n, t))
        if whole is i32 and not sign:
            yield plain(f"vcvtdq2p{suffix[1]} $d, $a:x", to_float(n, t), a=VEC)
        yield plain(f"vcvtt{suffix}2{sign}si $d, $a", to_integer(a, whole), d=written_form(whole))
        yield plain(f"vcvt{suffix}2{sign}si $d, $a", to_integer(T.roundeven(a), whole), d=written_form(whole))


def _conversions_to(cpu: Cpu, t: Type) -> Iterator[tuple[str, Term]]:
    """Only AVX-512 converts vectors of 64-bit integers."""
    integers = (i32, i64) if "avx512" in cpu else (i32,)
    for a in (var("a", t.with_element(element)) for element in (*NATIVE, *integers)):
        source = a.type
        if not cpu.holds(source) or t.element not in (*NATIVE, *integers):
            continue
        if source.is_float and t.is_float and source is not t:
            yield f"vcvt{float_suffix(source)}2{float_suffix(t)}", (T.fpext if t.bits == 64 else T.fptrunc)(a, t)
        for sign, to_float, to_integer in _signs_converted(cpu):
            if source.is_int and t.is_float:
                yield f"vcvt{sign}{SUFFIXES[source.bits]}q2{float_suffix(t)}", to_float(a, t)
            elif source.is_float and t.is_int:
                ending = f"{float_suffix(source)}2{sign}{SUFFIXES[t.bits]}q"
                yield f"vcvtt{ending}", to_integer(a, t)
                yield f"vcvt{ending}", to_integer(T.roundeven(a), t)


def vector_conversions(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if t.lanes:
        for name, result in _conversions_to(cpu, t):
            yield plain(f"{name} $d, $a", result)
            yield from with_masking(cpu, f"{name} $d, $a", result)
