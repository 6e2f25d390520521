"""Scalar float instructions."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.terms import Term, Type, f16, f32, f64, fle, flt, fneg, i32, i64, select, unordered, var
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.op import FLOAT_TO_INT, composite

from ..instruction import Instruction, Output, operands
from .registers import FLOATS, FPR, GPR, SCRATCH, SIGN, ZERO, define, whole

ROUNDINGS = {T.roundeven: "rne", T.ftrunc: "rtz", T.floor: "rdn", T.ceil: "rup", T.round_: "rmm"}
_SUFFIXES = {f32: "s", f64: "d"}


@composite(FLOAT_TO_INT)
def fptosi_nan_is_most(x: Term, to: Type) -> Term:
    """This is RISC-V's conversion: it saturates, and takes a NaN for the largest number."""
    return select(unordered(x, x), to.max_signed, T.fptosi_sat(x, to))


@composite(FLOAT_TO_INT)
def fptoui_nan_is_most(x: Term, to: Type) -> Term:
    return select(unordered(x, x), -1, T.fptoui_sat(x, to))


SATURATING = {T.fptosi_sat: fptosi_nan_is_most, T.fptoui_sat: fptoui_nan_is_most}


def fused(a: Term, b: Term, c: Term) -> dict[str, Term]:
    """Returns the fused products, by the stems of their mnemonics."""
    adding = {"madd": T.fma(a, b, c), "msub": T.fma(a, b, fneg(c))}
    return adding | {"nmsub": T.fma(fneg(a), b, c), "nmadd": T.fma(fneg(a), b, fneg(c))}


def arithmetic(t: Type) -> Iterator[Instruction]:
    if t not in FLOATS:
        return
    (a, b, c), s = operands(t, "abc"), _SUFFIXES[t]
    binary = {"fadd": a + b, "fsub": a - b, "fmul": a * b, "fdiv": a / b}
    binary |= {"fmin": T.minimumnum(a, b), "fmax": T.maximumnum(a, b)}
    binary |= {"fsgnj": T.copysign(a, b), "fsgnjn": T.copysign(a, fneg(b))}
    for name, result in binary.items():
        yield define(f"{name}.{s} $d, $a, $b", result)
    for name, result in (("fsqrt", T.sqrt(a)), ("fneg", fneg(a)), ("fabs", T.fabs(a))):
        yield define(f"{name}.{s} $d, $a", result)
    for name, result in fused(a, b, c).items():
        yield define(f"f{name}.{s} $d, $a, $b, $c", result)
    for name, result in (("feq", T.feq(a, b)), ("flt", flt(a, b)), ("fle", fle(a, b))):
        yield define(f"{name}.{s} $d, $a, $b", result, d=ZERO)


def whole_from(t: Type) -> float:
    """Every float from this size up is a whole number."""
    return 2.0 ** (t.precision - 1)


def roundings(t: Type) -> Iterator[Instruction]:
    """These go through an integer and back, unless the number is too large to have a fraction."""
    if t not in FLOATS:
        return
    (a,), s, n = operands(t, "a"), _SUFFIXES[t], "w" if t is f32 else "l"
    limit = f"li {SCRATCH}, {T.const(whole_from(t), t).value}; fmv.{'w' if t is f32 else 'd'}.x $t, {SCRATCH}"
    test = f"fabs.{s} $u, $d; flt.{s} {SCRATCH}, $u, $t; beqz {SCRATCH}, 2f"
    for rounding, mode in ROUNDINGS.items():
        there_and_back = f"fcvt.{n}.{s} {SCRATCH}, $d, {mode}; fcvt.{s}.{n} $t, {SCRATCH}; fsgnj.{s} $d, $t, $d"
        scratch = [Output(name, t, FPR) for name in "tu"]
        yield define(f"{limit}; {test}; {there_and_back}; 2:", rounding(a), tied="a", also=scratch)


def conversions(t: Type) -> Iterator[Instruction]:
    if t.lanes or not t.is_float:
        return
    (a,), bits, width = operands(t, "a"), var("a", t.with_bits(t.bits)), "d" if t is f64 else "w"
    yield define(f"fmv.x.{width} $d, $a", bits_of(a), d=SIGN if t is f32 else GPR)
    if t is f16:  # A narrow float is kept with ones above it.
        yield define(f"lui {SCRATCH}, 0xffff0; or {SCRATCH}, {SCRATCH}, $a; fmv.w.x $d, {SCRATCH}", with_type(bits, t))
        return
    yield define(f"fmv.{width}.x $d, $a", with_type(bits, t))
    yield define("fcvt.d.s $d, $a", T.fpext(a, f64)) if t is f32 else define("fcvt.s.d $d, $a", T.fptrunc(a, f32))
    s = _SUFFIXES[t]
    for integer, n in ((i32, "w"), (i64, "l")):
        for u, to_float, to_int in (("", T.sitofp, fptosi_nan_is_most), ("u", T.uitofp, fptoui_nan_is_most)):
            yield define(f"fcvt.{s}.{n}{u} $d, $a", to_float(var("a", integer), t))
            for rounded, mode in ((a, "rtz"), *((rounding(a), mode) for rounding, mode in ROUNDINGS.items())):
                yield define(f"fcvt.{n}{u}.{s} $d, $a, {mode}", to_int(rounded, integer), d=whole(integer, SIGN))
