"""Float instructions. A scalar is the lowest lane of a vector register."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.terms import Term, Type, f32, f64, fle, flt, fneg, from_bits, i1, i32, i64, select, unordered
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.op import FLOAT_TO_INT, composite

from ..instruction import Instruction, operands
from .registers import MASKS, SIGN, VEC, plain, pointer, pooled, register_bits, view_of, written_form
from .scalars import conditions, setting_flags
from .vectors import with_memory

_ROUNDINGS = {T.roundeven: 8, T.floor: 9, T.ceil: 10, T.ftrunc: 11}  # each with the inexact exception off


@composite(FLOAT_TO_INT)
def fptosi_or_least(x: Term, to: Type) -> Term:
    """x86's conversion: a NaN, or a number out of range, gives the least integer."""
    return select(flt(x, -float(to.min_signed)), T.fptosi_sat(x, to), to.min_signed)


def _suffix(t: Type) -> str:
    return ("p" if t.lanes else "s") + ("s" if t.bits == 32 else "d")


def _unary(t: Type) -> str:
    """A scalar instruction copies its result's other lanes from a second source."""
    return "$d, $a" if t.lanes else "$d, $a, $a"


def arithmetic(t: Type) -> Iterator[Instruction]:
    if t.element not in (f32, f64):
        return
    (a, b, c), suffix = operands(t, "abc"), _suffix(t)
    binary = {
        "add": a + b,
        "sub": a - b,
        "mul": a * b,
        "div": a / b,
        "min": select(flt(a, b), a, b),
        "max": select(flt(b, a), a, b),
    }
    for name, result in binary.items():
        yield from with_memory(f"v{name}{suffix} $d, $a, $b", result, b)
    yield plain(f"vsqrt{suffix} {_unary(t)}", T.sqrt(a))
    for rounding, mode in _ROUNDINGS.items():
        yield plain(f"vround{suffix} {_unary(t)}, {mode}", rounding(a))
    for name, factor, addend in (
        ("madd", a, c),
        ("msub", a, fneg(c)),
        ("nmadd", fneg(a), c),
        ("nmsub", fneg(a), fneg(c)),
    ):
        yield plain(f"vf{name}213{suffix} $d, $b, $c", T.fma(factor, b, addend), tied="a")
        yield plain(f"vf{name}231{suffix} $d, $a, $b", T.fma(factor, b, addend), tied="c")


def signs(t: Type) -> Iterator[Instruction]:
    if t.is_float:
        (a,), whole = operands(t, "a"), t.with_bits(t.bits).with_lanes(register_bits(t) // t.bits)
        for name, result, bits in (
            ("vxorps", fneg(a), t.min_signed),
            ("vandps", T.fabs(a), t.max_signed),
            ("vorps", fneg(T.fabs(a)), t.min_signed),
        ):
            yield plain(f"{name} $d, $a, {pointer(whole.size)} [rip + $k]", result, data=pooled(from_bits(bits, whole)))


def comparisons(t: Type) -> Iterator[Instruction]:
    if t.element not in (f32, f64):
        return
    a, b = operands(t, "ab")
    tests = {"eq": T.feq(a, b), "lt": flt(a, b), "le": fle(a, b), "unord": unordered(a, b), "neq": T.fne(a, b)}
    tests |= {"nlt": ~flt(a, b), "nle": ~fle(a, b), "ord": ~unordered(a, b), "neq_oq": flt(a, b) | flt(b, a)}
    for name, result in tests.items():
        yield from with_memory(f"vcmp{name}{_suffix(t)} $d:{view_of(t)}, $a, $b", result, b, d=MASKS[t.bits])
    if not t.lanes:
        flags = conditions(
            a=flt(b, a), be=~flt(b, a), ae=fle(b, a), b=~fle(b, a), p=unordered(a, b), np=~unordered(a, b)
        )
        yield setting_flags(f"vucomi{_suffix(t)} $a, $b", flags)


def scalar_masks(t: Type) -> Iterator[Instruction]:
    if t is i1:
        (a,) = operands(t, "a")
        for form in (MASKS[32], MASKS[64]):
            yield plain("vmovd $d, $a", a, a=form)
            yield plain("vmovq $d, $a:64", a, d=form, a=SIGN)


def conversions(t: Type) -> Iterator[Instruction]:
    if not t.is_float:
        return
    (a,), (bits,) = operands(t, "a"), operands(t.with_bits(t.bits), "a")
    move = "" if t.lanes else "vmovq $d, $a" if t is f64 else "vmovd $d, $a"
    yield plain(move, with_type(bits, t))
    yield plain(move, bits_of(a), d=VEC if t.lanes else written_form(t))
    if t.element not in (f32, f64):
        return
    suffix = _suffix(t)
    if t.element is f64:
        (narrow,) = operands(t.with_element(f32), "a")
        yield plain(f"vcvt{_suffix(narrow.type)}2{suffix} {_unary(t)}", T.fpext(narrow, t))
        yield plain(f"vcvt{suffix}2{_suffix(narrow.type)} {_unary(t)}", T.fptrunc(a, f32))
    for whole in (t.with_element(each) for each in ([i32] if t.lanes else [i32, i64])):
        (n,) = operands(whole, "a")
        if t.lanes:
            yield plain(f"vcvtdq2{suffix} $d, $a", T.sitofp(n, t))
            yield plain(f"vcvtt{suffix}2dq $d, $a", fptosi_or_least(a, whole))
        else:  # clearing the register ends the wait for its old contents
            yield plain(f"vpxor $d, $d, $d; vcvtsi2{suffix} $d, $d, $a", T.sitofp(n, t))
            yield plain(f"vcvtt{suffix}2si $d, $a", fptosi_or_least(a, whole), d=written_form(whole))
