"""Float instructions. Each names its rounding: without one, `mul` and `add` may be fused."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules.lower.packed32.vectors import word_of
from eqsel.terms import (
    Term,
    Type,
    bf16,
    f16,
    f32,
    f64,
    fle,
    flt,
    from_bits,
    i1,
    i8,
    i16,
    i32,
    i64,
    select,
    unordered,
    var,
)
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.op import FLOAT_TO_INT, LaneOp, composite

from ..instruction import Instruction, Output, operands
from ..operands import OperandClass
from .moves import on
from .registers import FLOAT_SOURCE, LOOSE, PREDICATE, define, extended, register_bits

_ROUNDINGS = {"rni": T.roundeven, "rmi": T.floor, "rpi": T.ceil, "rzi": T.ftrunc}


@composite(FLOAT_TO_INT)
def fptosi_marking_nan(x: Term, to: Type) -> Term:
    """This is what `cvt` does when either type has 64 bits."""
    return select(unordered(x, x), to.min_signed, T.fptosi_sat(x, to))


@composite(FLOAT_TO_INT)
def fptoui_marking_nan(x: Term, to: Type) -> Term:
    return select(unordered(x, x), to.min_signed, T.fptoui_sat(x, to))


MARKING_NAN = {T.fptosi_sat: fptosi_marking_nan, T.fptoui_sat: fptoui_marking_nan}


def converted(saturating: LaneOp, x: Term, to: Type) -> Term:
    return (MARKING_NAN[saturating] if 64 in (x.type.bits, to.bits) else saturating)(x, to)


def _name(t: Type) -> str:
    return f"{t.element}{'x2' if t.lanes else ''}"


def _is_native(capability: int, t: Type) -> bool:
    return t.is_float and (t.element is not bf16 or capability >= 90)


def _number(t: Type) -> OperandClass:
    return FLOAT_SOURCE[register_bits(t)]


def _computing(syntax: str, result: Term, t: Type) -> Instruction:
    return define(syntax, result, a=_number(t), b=_number(t), c=_number(t))


def arithmetic(capability: int, t: Type) -> Iterator[Instruction]:
    if not t.is_float:
        return
    (a, b, c), name = operands(t, "abc"), _name(t)
    results = {"add.rn": a + b, "sub.rn": a - b, "mul.rn": a * b} if _is_native(capability, t) else {}
    if t.bits > 16:
        results |= {"div.rn": a / b, "sqrt.rn": T.sqrt(a)}
        yield define(f"rcp.rn.{t} $d, $a", 1 / a, a=_number(t))
        yield define(f"copysign.{t} $d, $b, $a", T.copysign(a, b))
    if t.bits > 16 or capability >= 80:
        results |= {"min": T.minimumnum(a, b), "max": T.maximumnum(a, b)}
    if t is not f64 and capability >= 80:
        results |= {"min.NaN": T.minimum(a, b), "max.NaN": T.maximum(a, b)}
    if t.element is not bf16 or capability >= 80:
        results["fma.rn"] = T.fma(a, b, c)
        loose = LOOSE[register_bits(t)]
        yield define(f"neg.{name} $d, $a", -a, a=loose, d=loose)
        yield define(f"abs.{name} $d, $a", abs(a), a=loose, d=loose)
    for opcode, result in results.items():
        sources = ", ".join(f"${arg.name}" for arg in result.args)
        yield _computing(f"{opcode}.{name} $d, {sources}", result, t)
        if opcode.startswith(("add", "sub", "mul", "fma")) and t.element in (f16, f32):
            yield _computing(f"{opcode}.sat.{name} $d, {sources}", _saturated(result), t)
    if t.bits == 16 and capability >= 80:
        yield _computing(f"fma.rn.relu.{name} $d, $a, $b, $c", T.maximum(T.fma(a, b, c), 0), t)
    if t in (f16, f32):
        yield _computing(f"cvt.sat.{t}.{t} $d, $a", _saturated(a), t)
    if _is_native(capability, t) and not t.lanes:
        for mode, rounding in _ROUNDINGS.items():
            yield define(f"cvt.{mode}.{t}.{t} $d, $a", rounding(a), a=LOOSE[t.bits])


def signs(t: Type) -> Iterator[Instruction]:
    """These work by logic, which keeps a NaN's bits."""
    if t.is_float:
        (a, b), bits = operands(t, "ab"), register_bits(t)
        sign = word_of(from_bits(t.min_signed, t))
        yield define(f"xor.b{bits} $d, $a, {sign:#x}", -a)
        yield define(f"and.b{bits} $d, $a, {~sign % (1 << bits):#x}", abs(a))
        if t.lanes:
            yield define(f"lop3.b32 $d, {sign:#x}, $b, $a, 0xca", T.copysign(a, b))


def _saturated(x: Term) -> Term:
    return T.minimumnum(T.maximumnum(x, 0), 1)


def _tests(a: Term, b: Term) -> dict[str, Term]:
    ordered = {"eq": T.feq(a, b), "lt": flt(a, b), "le": fle(a, b), "ne": flt(a, b) | flt(b, a), "nan": unordered(a, b)}
    opposites = {"geu": "lt", "gtu": "le", "equ": "ne", "num": "nan"}
    return ordered | {"neu": T.fne(a, b)} | {name: ~ordered[other] for name, other in opposites.items()}


def comparisons(capability: int, t: Type) -> Iterator[Instruction]:
    """They are all listed with predicates, as some are logic on others."""
    if t is i1:
        for each in (f16, bf16, f32, f64):
            if _is_native(capability, each):
                yield from _comparisons(each)


def _comparisons(t: Type) -> Iterator[Instruction]:
    for name, test in _tests(*operands(t, "ab")).items():
        yield _computing(f"setp.{name}.{t} $d, $a, $b", test, t)
        if t is f32 and test.args[0].type is t:
            for logic, op in (("and", T.and_), ("or", T.or_)):
                yield _computing(f"setp.{name}.{logic}.{t} $d, $a, $b, $on", op(test, on), t)
    if t.bits == 16:
        lows, highs = (
            _tests(*[with_type(side(word, i16), t) for word in operands(i32, "ab")]) for side in (T.trunc, T.high_half)
        )
        for name in ("eq", "lt", "le", "nan", "neu"):
            yield define(f"setp.{name}.{t}x2 $d|$e, $a, $b", lows[name], also=[Output("e", highs[name], PREDICATE)])


def conversions(capability: int, t: Type) -> Iterator[Instruction]:
    if t is i32 and capability >= 80:
        for narrow in (f16, bf16):
            for relu in ("", ".relu"):
                halves = [T.fptrunc(T.maximum(each, 0) if relu else each, narrow) for each in operands(f32, "ab")]
                yield _computing(f"cvt.rn{relu}.{narrow}x2.f32 $d, $b, $a", T.pair(*map(bits_of, halves), t), f32)
    if not t.is_float or t.lanes:
        return
    (a,), loose = operands(t, "a"), LOOSE[t.bits]
    if t is bf16 and capability == 80:
        yield _computing("cvt.rn.bf16.f32 $d, $a", T.fptrunc(var("a", f32), t), f32)
    if not _is_native(capability, t):
        return
    for wide in (each for each in (f32, f64) if each.bits > t.bits):
        yield define(f"cvt.{wide}.{t} $d, $a", T.fpext(a, wide), a=loose)
        yield define(f"cvt.rn.{t}.{wide} $d, $a", T.fptrunc(var("a", wide), t), a=LOOSE[wide.bits])
    for whole in (i32, i64) if t is bf16 else (i8, i16, i32, i64):
        for sign, to_float, to_int in (("s", T.sitofp, T.fptosi_sat), ("u", T.uitofp, T.fptoui_sat)):
            yield define(f"cvt.rn.{t}.{sign}{whole.bits} $d, $a", to_float(var("a", whole), t))
            if whole is not i8:
                for mode, rounding in _ROUNDINGS.items():
                    result = converted(to_int, a if mode == "rzi" else rounding(a), whole)
                    yield define(f"cvt.{mode}.{sign}{whole.bits}.{t} $d, $a", result, a=loose, d=extended(whole, sign))
