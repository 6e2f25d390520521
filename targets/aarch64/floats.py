"""Float instructions on scalars and NEON vectors. A scalar is the lowest lane of a vector register."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.terms import Term, Type, f16, f32, f64, fle, flt, fma, fneg, i32, i64, ieee
from eqsel.terms.floating import bits_of, with_type

from ..instruction import Instruction, operands
from ..operands import NOTHING, Immediate, immediate
from .conditions import FLOATS
from .operations import fmaxnm, fminnm
from .registers import GPR, MASKS, VEC, is_neon, plain, written_form
from .vectors import by_element, high_half_of, lanes_view

BINARY = {
    "fadd": T.fadd,
    "fsub": T.fsub,
    "fmul": T.fmul,
    "fdiv": T.fdiv,
    "fmin": T.minimum,
    "fmax": T.maximum,
    "fminnm": fminnm,
    "fmaxnm": fmaxnm,
}
ROUNDINGS = {"n": T.roundeven, "m": T.floor, "p": T.ceil, "z": T.ftrunc, "a": T.round_}
UNARY = {"fneg": fneg, "fabs": T.fabs, "fsqrt": T.sqrt, **{f"frint{mode}": op for mode, op in ROUNDINGS.items()}}
CONVERSIONS = (("s", T.sitofp, T.fptosi_sat), ("u", T.uitofp, T.fptoui_sat))


def distance(a: Term, b: Term) -> Term:
    return T.fabs(a - b)


def _is_fixed_floats(t: Type) -> bool:
    return t.element in FLOATS and not t.scalable


def arithmetic(t: Type) -> Iterator[Instruction]:
    if not _is_fixed_floats(t):
        return
    a, b, c = operands(t, "abc")
    yield from (plain(f"{name} $d, $a, $b", op(a, b)) for name, op in BINARY.items())
    yield from (plain(f"{name} $d, $a", op(a)) for name, op in UNARY.items())
    yield plain("fabd $d, $a, $b", distance(a, b))
    if t.lanes:
        for form in (VEC, *by_element(t)):
            yield plain("fmla $d, $a, $b", fma(a, b, c), b=form, tied="c")
            yield plain("fmls $d, $a, $b", fma(fneg(a), b, c), b=form, tied="c")
        for form in by_element(t):
            yield plain("fmls $d, $a, $b", fma(a, fneg(b), c), b=form, tied="c")
            yield plain("fmul $d, $a, $b", a * b, b=form)
        return
    yield plain("fnmul $d, $a, $b", fneg(a * b))
    signs = {"fmadd": (a, c), "fmsub": (fneg(a), c), "fnmsub": (a, fneg(c)), "fnmadd": (fneg(a), fneg(c))}
    yield from (plain(f"{name} $d, $a, $b, $c", fma(factor, b, addend)) for name, (factor, addend) in signs.items())


def signs(t: Type) -> Iterator[Instruction]:
    if t.is_float and not t.scalable:
        (a, b), (bits,) = operands(t, "ab"), operands(t.with_bits(t.bits), "a")
        yield plain("", with_type(bits, t), a=VEC)
        yield plain("", bits_of(a), d=VEC)
        magnitude = {"k": T.from_bits(t.max_signed, bits.type.with_lanes(128 // t.bits))}
        yield plain("bif $d:v.16b, $b:v.16b, $k:v.16b", T.copysign(a, b), given=magnitude, tied="a")
        yield plain("bit $d:v.16b, $a:v.16b, $k:v.16b", T.copysign(a, b), given=magnitude, tied="b")


def comparisons(t: Type) -> Iterator[Instruction]:
    if not (_is_fixed_floats(t) and t.lanes):
        return
    (a, b), d, mask = operands(t, "ab"), f"$d:{lanes_view(t)}", MASKS[t.bits]
    for name, test in (("eq", T.feq(a, b)), ("gt", flt(b, a)), ("ge", fle(b, a)), ("lt", flt(a, b)), ("le", fle(a, b))):
        yield plain(f"fcm{name} {d}, $a, #0.0", test, d=mask, b=NOTHING)
        if name[0] != "l":
            yield plain(f"fcm{name} {d}, $a, $b", test, d=mask)
    yield plain(f"facgt {d}, $a, $b", flt(abs(b), abs(a)), d=mask)
    yield plain(f"facge {d}, $a, $b", fle(abs(b), abs(a)), d=mask)


def fraction_bits(sign: int, most: int) -> Immediate:
    """Returns a power of two that a conversion can scale by."""

    def power(bits: int, t: Type) -> int | None:
        return next((n for n in range(1, most + 1) if ieee.decode(t, bits) == 2.0 ** (sign * n)), None)

    return immediate(f"2^({sign}..{sign * most})", power)


def integer_conversions(t: Type) -> Iterator[Instruction]:
    """A scalar converts to and from a general register, or within a vector register at its own width."""
    if not _is_fixed_floats(t):
        return
    a, k = operands(t, "ak")
    for whole, form in [(t.with_bits(t.bits), VEC), *([] if t.lanes else [(i32, GPR), (i64, GPR)])]:
        (n,), out = operands(whole, "a"), written_form(whole) if form is GPR else VEC
        for sign, to_float, to_integer in CONVERSIONS:
            yield plain(f"{sign}cvtf $d, $a", to_float(n, t), a=form)
            yield plain(f"fcvtz{sign} $d, $a", to_integer(a, whole), d=out)
            for mode, rounding in ROUNDINGS.items():
                yield plain(f"fcvt{mode}{sign} $d, $a", to_integer(rounding(a), whole), d=out)
            if t.element is not f16:  # A half overflows and underflows too soon for the scaling to be exact.
                yield plain(f"fcvtz{sign} $d, $a, #$k", to_integer(a * k, whole), d=out, k=fraction_bits(1, whole.bits))
                yield plain(f"{sign}cvtf $d, $a, #$k", to_float(n, t) * k, a=form, k=fraction_bits(-1, whole.bits))


def width_conversions(t: Type) -> Iterator[Instruction]:
    if t.element not in (f32, f64) or t.scalable:
        return
    (wide,) = operands(t, "b")
    for narrow in (each for each in FLOATS if each.bits < t.bits and (not t.lanes or 2 * each.bits == t.bits)):
        (a,) = operands(t.with_element(narrow), "a")
        if not is_neon(t):
            yield plain("fcvt $d, $a", T.fpext(a, t))
            yield plain("fcvt $d, $b", T.fptrunc(wide, narrow))
            continue
        whole, half = lanes_view(t, 128), lanes_view(a.type, 64)
        yield plain(f"fcvtl $d:{whole}, $a:{half}", T.fpext(a, t))
        yield plain(f"fcvtn $d:{half}, $b:{whole}", T.fptrunc(wide, narrow))
        if t.size == 128:
            yield plain("fcvtl2 $d, $a", T.fpext(high_half_of(a), t))


def narrowing_into_high_half(t: Type) -> Iterator[Instruction]:
    if t.element in (f16, f32) and t.size == 128 and not t.scalable:
        (a,), (b,) = operands(t.with_lanes(t.lanes // 2), "a"), operands(_wider(t).with_lanes(t.lanes // 2), "b")
        yield plain("fcvtn2 $d, $b", T.concat(a, T.fptrunc(b, t.element)), tied="a")


def _wider(t: Type) -> Type:
    return f32 if t.element is f16 else f64
