"""Float instructions. Each names its rounding: without one, `mul` and `add` may be fused."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.terms import Term, Type, f32, f64, fle, flt, i16, i32, i64, select, unordered, var
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.op import FLOAT_TO_INT, LaneOp, composite

from ..instruction import Instruction, operands
from .registers import SOURCE, define


@composite(FLOAT_TO_INT)
def fptosi_marking_nan(x: Term, to: Type) -> Term:
    """What `cvt` does when either type has 64 bits."""
    return select(unordered(x, x), to.min_signed, T.fptosi_sat(x, to))


@composite(FLOAT_TO_INT)
def fptoui_marking_nan(x: Term, to: Type) -> Term:
    return select(unordered(x, x), to.min_signed, T.fptoui_sat(x, to))


MARKING_NAN = {T.fptosi_sat: fptosi_marking_nan, T.fptoui_sat: fptoui_marking_nan}


def converted(saturating: LaneOp, x: Term, to: Type) -> Term:
    return (MARKING_NAN[saturating] if 64 in (x.type.bits, to.bits) else saturating)(x, to)


_ROUNDINGS = {"rni": T.roundeven, "rmi": T.floor, "rpi": T.ceil, "rzi": T.ftrunc}


def arithmetic(t: Type) -> Iterator[Instruction]:
    """`neg` and `abs` may change a NaN's bits, so those operations are left to their definitions."""
    if not t.is_float:
        return
    a, b, c = operands(t, "abc")
    binary = {"add.rn": a + b, "sub.rn": a - b, "mul.rn": a * b, "min": T.minimumnum(a, b), "max": T.maximumnum(a, b)}
    binary |= {"div.rn": a / b} if t.bits > 16 else {}
    binary |= {"min.NaN": T.minimum(a, b), "max.NaN": T.maximum(a, b)} if t is not f64 else {}
    for name, result in binary.items():
        yield define(f"{name}.{t} $d, $a, $b", result, a=SOURCE, b=SOURCE)
    yield define(f"fma.rn.{t} $d, $a, $b, $c", T.fma(a, b, c), b=SOURCE, c=SOURCE)
    if t.bits > 16:
        yield define(f"sqrt.rn.{t} $d, $a", T.sqrt(a))
    for mode, rounding in _ROUNDINGS.items():
        yield define(f"cvt.{mode}.{t}.{t} $d, $a", rounding(a))


def comparisons(t: Type) -> Iterator[Instruction]:
    if t.is_float:
        a, b = operands(t, "ab")
        ordered = {
            "eq": T.feq(a, b),
            "lt": flt(a, b),
            "le": fle(a, b),
            "ne": flt(a, b) | flt(b, a),
            "nan": unordered(a, b),
        }
        opposites = {
            "neu": T.fne(a, b),
            "geu": ~flt(a, b),
            "gtu": ~fle(a, b),
            "equ": ~ordered["ne"],
            "num": ~ordered["nan"],
        }
        for name, result in (ordered | opposites).items():
            yield define(f"setp.{name}.{t} $d, $a, $b", result, a=SOURCE, b=SOURCE)


def conversions(t: Type) -> Iterator[Instruction]:
    if not t.is_float:
        return
    (a,) = operands(t, "a")
    yield define("", with_type(var("a", t.with_bits(t.bits)), t))
    yield define("", bits_of(a))
    for wide in (each for each in (f32, f64) if each.bits > t.bits):
        yield define(f"cvt.{wide}.{t} $d, $a", T.fpext(a, wide))
        yield define(f"cvt.rn.{t}.{wide} $d, $a", T.fptrunc(*operands(wide, "a"), t))
    for whole in (i16, i32, i64):
        for sign, to_float, to_int in (("s", T.sitofp, T.fptosi_sat), ("u", T.uitofp, T.fptoui_sat)):
            yield define(f"cvt.rn.{t}.{sign}{whole.bits} $d, $a", to_float(*operands(whole, "a"), t))
            yield define(f"cvt.rzi.{sign}{whole.bits}.{t} $d, $a", converted(to_int, a, whole))
