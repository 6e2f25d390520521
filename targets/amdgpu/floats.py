"""Float instructions, in IEEE mode. Their meanings keep denormals, as a function does unless it asks otherwise."""

import math
from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules.conditions import within
from eqsel.rules.lower.packed32.floats import power_of_two
from eqsel.terms import Term, Type, f16, f32, f64, fle, flt, fma, i1, i8, i16, i32, lshr, select, unordered, var
from eqsel.terms.floating import bits_of, is_signalling, with_type
from eqsel.terms.op import FLOAT_BINARY, FLOAT_TERNARY, FLOAT_UNARY, composite

from ..instruction import Instruction, Output, operands
from ..operands import Immediate, OperandClass, immediate
from .generations import Generation
from .registers import HIGH, MIXED, MODIFIED, NEGATED, REGISTER, VGPR

ROUNDINGS = {"rndne": T.roundeven, "floor": T.floor, "ceil": T.ceil, "trunc": T.ftrunc}
CONVERSIONS = (("i", T.sitofp, T.fptosi_sat), ("u", T.uitofp, T.fptoui_sat))
_MIRRORED = {"floor": "ceil", "ceil": "floor"}


@composite(FLOAT_BINARY, commutative=True)
def ieee_min(a: Term, b: Term) -> Term:
    """It skips a quiet NaN, but not a signalling one."""
    return select(is_signalling(a) | is_signalling(b), math.nan, T.minimumnum(a, b))


@composite(FLOAT_BINARY, commutative=True)
def ieee_max(a: Term, b: Term) -> Term:
    return select(is_signalling(a) | is_signalling(b), math.nan, T.maximumnum(a, b))


@composite(FLOAT_UNARY)
def quieted(x: Term) -> Term:
    return select(unordered(x, x), math.nan, x)


@composite(FLOAT_TERNARY)
def median(a: Term, b: Term, c: Term) -> Term:
    """Returns the least of them if one is a NaN."""
    greatest, least = ieee_max(ieee_max(a, b), c), ieee_min(ieee_min(a, b), c)
    rest = select(T.feq(greatest, a), ieee_max(b, c), select(T.feq(greatest, b), ieee_max(a, c), ieee_max(a, b)))
    return select(unordered(a, b) | unordered(c, c), least, rest)


@composite(FLOAT_TERNARY)
def dot_of_halves(a: Term, b: Term, total: Term) -> Term:
    """The first two each hold a pair of halves. The hardware only comes close, and flushes denormals."""
    if total.type.element is f32:
        for side in (T.trunc, T.high_half):
            total += T.fmul(*[T.fpext(with_type(side(bits_of(each), i16), f16), f32) for each in (a, b)])
    return total


def clamped(x: Term) -> Term:
    """Returns what the `clamp` bit makes of a result, which is never a signalling NaN."""
    return ieee_min(ieee_max(x, 0), 1)


def basic(t: Type) -> Iterator[tuple[str, Term]]:
    """Yields what every precision has, packed or not: an opcode's middle with its sources, and its meaning."""
    a, b, c = operands(t, "abc")
    for syntax, result in {"add_# $a, $b": a + b, "mul_# $a, $b": a * b, "fma_# $a, $b, $c": fma(a, b, c)}.items():
        yield syntax, result
        yield f"{syntax} clamp", clamped(result)
    yield "min_# $a, $b", ieee_min(a, b)
    yield "max_# $a, $b", ieee_max(a, b)
    yield "max_# $a, $a", quieted(a)
    yield "max_# $a, $a clamp", clamped(quieted(a))


def scalar_only(gpu: Generation, t: Type) -> Iterator[tuple[str, Term]]:
    a, b, c = operands(t, "abc")
    if t is not f64 or gpu.is_rdna:
        yield from ((f"{name}_# $a", rounding(a)) for name, rounding in ROUNDINGS.items())
    if t is f64:
        return
    yield "sub_# $a, $b", a - b
    yield "sub_# $a, $b clamp", clamped(a - b)
    for name, op, other in (("min", ieee_min, ieee_max), ("max", ieee_max, ieee_min)):
        yield f"{name}3_# $a, $b, $c", op(op(a, b), c)
        if gpu.is_rdna:
            yield f"{'minmax' if op is ieee_min else 'maxmin'}_# $a, $b, $c", other(op(a, b), c)


def negations(gpu: Generation, t: Type) -> Iterator[tuple[str, Term, dict[str, OperandClass]]]:
    """Yields a negated result, by negating sources. Sums are not among them: they would give zeros the wrong sign."""
    a, b = operands(t, "ab")
    yield "mul_# $a, $b", -(a * b), {"b": NEGATED}
    for name, op in (("max", ieee_min), ("min", ieee_max)):
        yield f"{name}_# $a, $b", -op(a, b), {"a": NEGATED, "b": NEGATED}
    if t is not f64 or gpu.is_rdna:
        for name, rounding in ROUNDINGS.items():
            yield f"{_MIRRORED.get(name, name)}_# $a", -rounding(a), {"a": NEGATED}


def _exponent(name: str, sign: int, allowed: range) -> Immediate:
    def encode(bits: int, t: Type) -> int | None:
        fraction, exponent = math.frexp(T.ieee.decode(t, bits))
        return exponent - 1 if fraction == sign / 2 and exponent - 1 in allowed else None

    return immediate(name, encode)


_EXPONENTS = {sign: _exponent(f"exponent of {sign}", sign, range(-16, 65)) for sign in (1, -1)}
_LONG_EXPONENTS = {sign: _exponent(f"literal exponent of {sign}", sign, range(-126, 128)) for sign in (1, -1)}


def _selected_scales(gpu: Generation, t: Type) -> Iterator[Instruction]:
    """Of two powers of two, the exponents are shorter."""
    (a, x, y), scratch = operands(t, "axy"), [Output("t", i32, VGPR)]
    for sign, source in ((1, MODIFIED), (-1, NEGATED)):
        short, long = _EXPONENTS[sign], (_LONG_EXPONENTS if gpu.is_rdna else _EXPONENTS)[sign]
        for first, second in dict.fromkeys(((short, long), (long, short))):
            syntax = f"v_cndmask_b32 $t, $y, $x, $on; v_ldexp_{t} $d, $a, $t"
            scaled = a * select(var("on", i1), x, y)
            yield gpu.define(syntax, scaled, {"a": source, "x": first, "y": second}, also=scratch)


def arithmetic(gpu: Generation, t: Type) -> Iterator[Instruction]:
    if t not in (f32, f64):
        return
    (a, b), n = operands(t, "ab"), var("n", i32)
    for syntax, result in (*basic(t), *scalar_only(gpu, t)):
        yield from gpu.alu("v_" + syntax.replace("#", f"{t} $d,"), result)
    for syntax, result, forms in negations(gpu, t):
        yield from gpu.alu("v_" + syntax.replace("#", f"{t} $d,"), result, forms)
    yield from _selected_scales(gpu, t)
    if t is f64:
        yield from gpu.alu("v_add_f64 $d, $a, $b", a - b, {"b": NEGATED})
        return
    yield from gpu.alu("v_ldexp_f32 $d, $a, $n", a * power_of_two(n), when=within(n, -126, 127))
    (c,) = operands(t, "c")
    yield from gpu.alu("v_med3_f32 $d, $a, $b, $c", median(a, b, c))
    if not gpu.is_rdna:
        # Below a bound of zero, it would not tell one zero from the other.
        yield from gpu.alu("v_med3_f32 $d, $a, $b, $c", ieee_min(ieee_max(a, b), c), when=flt(b, c) & T.fne(c, 0))
        yield gpu.define("v_ldexp_f32 $d, $a, $b", a * b, {"a": MODIFIED, "b": _EXPONENTS[1]})
        for name, sides in (("min", (a, b)), ("max", (b, a))):
            syntax = f"v_{name}_legacy_f32 $d, $a, $b"
            yield from gpu.alu(syntax, select(flt(*sides), a, b))
            for number in sides:  # Equal numbers are the same, unless they are zeros.
                yield from gpu.alu(syntax, select(fle(*sides), a, b), when=T.fne(number, 0))
        return
    signed = T.copysign(a, with_type(T.zext(var("b", i16), i32) << 16, t))
    yield gpu.define("v_bfi_b32 $d, 0x7fffffff, $a, $b", signed, {"b": HIGH})
    yield gpu.define("v_dot2_f32_f16 $d, $a, $b, $c", dot_of_halves(a, b, c))
    for sources, result in mixed_sums():
        yield from gpu.alu(f"v_fma_mix_f32 $d, {sources}", result, dict.fromkeys("abc", MIXED))


def mixed_sums() -> Iterator[tuple[str, Term]]:
    """Yields the sources of `v_fma_mix`, any of which may be half a register."""
    a, b, c = operands(f32, "abc")
    yield "$a, $b, $c", fma(a, b, c)
    yield "$a, $b, $c clamp", clamped(fma(a, b, c))
    yield "$a, 1.0, $b", a + b
    yield "$b, -1.0, $a", a - b
    yield "$a, $b, neg(0)", a * b


def comparisons(gpu: Generation, t: Type) -> Iterator[Instruction]:
    """They are all listed with masks, as some are logic on others."""
    if t is not i1:
        return
    for each in (f32, f64, f16) if gpu.is_rdna else (f32, f64):
        a, b = operands(each, "ab")
        tests = {"eq": T.feq(a, b), "lt": flt(a, b), "le": fle(a, b), "lg": flt(a, b) | flt(b, a), "u": unordered(a, b)}
        tests |= {"neq": T.fne(a, b), "o": ~tests["u"]} | {f"n{name}": ~tests[name] for name in ("lt", "le", "lg")}
        for name, result in tests.items():
            yield from gpu.alu(f"v_cmp_{name}_{each} $d, $a, $b", result)


def precisions(gpu: Generation, t: Type) -> Iterator[Instruction]:
    sources = {f16: () if gpu.is_rdna else (f32,), f32: (f16, f64), f64: (f32,)}
    for source in sources.get(t, ()):
        result = (T.fpext if source.bits < t.bits else T.fptrunc)(var("a", source), t)
        yield gpu.define(f"v_cvt_{t}_{source} $d, $a", result, {"a": MODIFIED})
        yield gpu.define(f"v_cvt_{t}_{source} $d, $a", -result, {"a": NEGATED})
        for syntax, signed in (("|$a|", abs(result)), ("-|$a|", -abs(result))):
            yield gpu.define(f"v_cvt_{t}_{source} $d, {syntax}", signed, {"a": REGISTER})


def conversions(gpu: Generation, t: Type) -> Iterator[Instruction]:
    if t not in (f32, f64):
        return
    (a,), word, source = operands(t, "a"), var("a", i32), {"a": MODIFIED}
    for sign, to_float, to_integer in CONVERSIONS:
        yield gpu.define(f"v_cvt_{t}_{sign}32 $d, $a", to_float(word, t))
        yield gpu.define(f"v_cvt_{sign}32_{t} $d, $a", to_integer(a, i32), source)
    if t is f64:
        return
    yield gpu.define("v_cvt_f32_ubyte0 $d, $a", T.uitofp(var("a", i8), t))
    for to_float in (T.sitofp, T.uitofp):
        for place, byte in enumerate((word & 255, lshr(word, 8) & 255, lshr(word, 16) & 255, lshr(word, 24))):
            yield gpu.define(f"v_cvt_f32_ubyte{place} $d, $a", to_float(byte, t))
    for place, (side, form) in enumerate(((T.high_half, VGPR), (T.trunc, HIGH), (T.high_half, HIGH)), 1):
        yield gpu.define(f"v_cvt_f32_ubyte{place} $d, $a", T.uitofp(side(var("a", i16), i8), t), {"a": form})
