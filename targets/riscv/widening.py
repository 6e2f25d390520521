"""Vector instructions that change the element width. Each is set up for its narrower type."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from eqsel import terms as T
from eqsel.rules.conditions import fits, half
from eqsel.terms import Term, Type, f32, f64, lshr, sext, trunc, ult, var, zext
from eqsel.terms import fixed_point as F
from eqsel.terms.op import LaneOp

from ..instruction import Instruction, operands
from ..operands import immediate
from .configuration import under
from .floats import ROUNDINGS, fptosi_nan_is_most, fptoui_nan_is_most
from .predicates import predicates
from .registers import SECOND_SCRATCH, UIMM5, X_SPLAT, define, group_size, holds, is_apart
from .vectors import is_integers, rounding_as, sources

_SIGNS = {"u": zext, "": sext}
ANY_CONSTANT = immediate("any", lambda bits, _: bits)


def extensions(t: Type) -> Iterator[Instruction]:
    """A wider result may not overlap its source."""
    if not is_integers(t):
        return
    for factor in (each for each in (2, 4, 8) if t.bits // each >= 8):
        (a,) = operands(t.with_bits(t.bits // factor), "a")
        for name, extension in (("vzext", zext), ("vsext", sext)):
            yield define(f"{name}.vf{factor} $d, $a{under(t)}", extension(a, t), early=True)


def _second_sources(t: Type, extension: LaneOp) -> Iterator[tuple[str, Term, dict[str, Any]]]:
    """Yields an extended vector, an extended scalar, or a wide scalar whose low half says it all."""
    for kind, form in sources("vx"):
        yield kind, extension(var("b", half(t)), t), {"b": form}
    yield "x", var("b", t), {"b": X_SPLAT, "when": fits(half(t), extension, var("b", t))}


def widening(t: Type) -> Iterator[Instruction]:
    if not is_integers(t) or t.bits == 8:
        return
    narrow, c, note = var("a", half(t)), var("c", t), under(half(t))
    for u, extension in _SIGNS.items():
        a = extension(narrow, t)
        for kind, b, options in _second_sources(t, extension):
            variants = [(f"vw{op}{u}.v{kind} $d, $a, $b", op(a, b), "") for op in (T.add, T.sub, T.mul)]
            variants += [(f"vw{op}{u}.w{kind} $d, $d, $b", op(c, b), "c") for op in (T.add, T.sub) if b.args]
            variants += [(f"vwmacc{u}.v{kind} $d, $b, $a", c + a * b, "c")]
            if u:
                variants += [(f"vwmulsu.v{kind} $d, $a, $b", sext(narrow, t) * b, "")]
            else:
                variants += [(f"vwmaccsu.v{kind} $d, $b, $a", c + zext(narrow, t) * b, "c")]
            for syntax, result, tied in variants:
                yield define(syntax + note, result, tied=tied, early=True, **options)
        for each, (kind, form) in product(predicates(t), sources("vx")):
            b, ending = extension(var("b", half(t)), t), each.ending(half(t), merges=True)
            sums = {f"vwadd{u}.w{kind} $d, $d, $b": c + b, f"vwmacc{u}.v{kind} $d, $b, $a": c + a * b}
            for syntax, result in sums.items():
                merged = T.select(each.on, result, c)
                yield define(syntax + ending, merged, b=form, tied="c", early=True, **each.operands)
        yield define(f"vwadd{u}.vv $d, $a, $a{note}", a << 1, early=True)
        syntax = f"bseti {SECOND_SCRATCH}, zero, $c; vwmul{u or 'su'}.vx $d, $a, {SECOND_SCRATCH}{note}"
        yield define(syntax, a << c, c=UIMM5, when=ult(c, narrow.type.bits), early=True)


def narrowing(t: Type) -> Iterator[Instruction]:
    """A narrower result may overlap only the first register of its source."""
    if not is_integers(t) or t.bits == 64 or not holds(wide := t.with_bits(2 * t.bits)):
        return
    (a, b), early = operands(wide, "ab"), group_size(wide) > 1
    variants = [
        ("vnsrl", lshr, trunc, None),
        ("vnsra", T.ashr, trunc, None),
        ("vnclip", T.ashr, T.truncate_ssat_s, sext),
        ("vnclipu", lshr, T.truncate_usat_u, zext),
    ]
    for name, shift, narrow, reads in variants:
        yield define(f"{name}.wi $d, $a, 0{under(t)}", narrow(a, t), early=early)
        note = under(t, None, "rdn") if reads else under(t)
        for kind, form in sources("xu"):
            syntax = f"{name}.w{kind} $d, $a, $b{note}"
            yield define(syntax, narrow(shift(a, b), t), b=form, when=ult(b, wide.bits), early=early)
        if reads:
            syntax = f"{name}.wi $d, $a, $b{under(t, None, 'rnu')}"
            for result, when in _rounding_clips(t, shift, narrow, reads):
                yield define(syntax, result, b=UIMM5, k=ANY_CONSTANT, when=when, early=early)


def _rounding_clips(t: Type, shift: LaneOp, narrow: LaneOp, reads: LaneOp) -> Iterator[tuple[Term, Term]]:
    """Yields each meaning of a clip that rounds to nearest, with its condition."""
    wide = t.with_bits(2 * t.bits)
    a, b, k = operands(wide, "abk")

    def has_room_for(addend: Term) -> Term:
        return T.ule(a, ~addend) if reads is zext else T.sle(a, wide.max_signed - addend)

    in_range, half_up = ult(b - 1, wide.bits - 1), 1 << b - 1
    rounded = (F.lshr_round if reads is zext else F.ashr_round)(a, b)
    yield narrow(shift(a + k, b), t), in_range & T.eq(k, half_up) & has_room_for(k)
    yield narrow(rounded, t), in_range
    fits_either_way = in_range & fits(t, reads, shift(a, b), shift(a, b) + 1)
    yield trunc(rounded, t), fits_either_way | in_range & has_room_for(half_up) & fits(t, reads, shift(a + half_up, b))


def _converting(name: str, kinds: str) -> str:
    return f"{name}.{kinds}.{'w' if name == 'vfncvt' else 'v'} $d, $a"


def float_conversions(t: Type) -> Iterator[Instruction]:
    if not t.lanes or not t.is_float:
        return
    (a,) = operands(t, "a")
    for bits in (t.bits // 2, t.bits, 2 * t.bits):
        if not holds(whole := t.with_bits(bits)):
            continue
        note = under(whole if bits < t.bits else t)
        into, out_of = (
            ("vfwcvt", "vfncvt") if bits < t.bits else ("vfcvt", "vfcvt") if bits == t.bits else ("vfncvt", "vfwcvt")
        )
        for x, to_float, to_int in (("x", T.sitofp, fptosi_nan_is_most), ("xu", T.uitofp, fptoui_nan_is_most)):
            yield define(_converting(into, f"f.{x}") + note, to_float(var("a", whole), t), early=is_apart(t, whole))
            early = is_apart(whole, t)
            for each in (a, T.ftrunc(a)):
                yield define(_converting(out_of, f"rtz.{x}.f") + note, to_int(each, whole), early=early)
            for mode, rounding in enumerate(ROUNDINGS):
                syntax = rounding_as(mode, _converting(out_of, f"{x}.f") + note)
                yield define(syntax, to_int(rounding(a), whole), early=early)


def float_widening(t: Type) -> Iterator[Instruction]:
    if t.lanes and t.element is f64:
        yield from widening_floats(t, f32)


def widening_floats(t: Type, narrow: Type) -> Iterator[Instruction]:
    (x, y), c, note = operands(t.with_element(narrow), "ab"), var("c", t), under(t.with_element(narrow))
    a, b = T.fpext(x, t), T.fpext(y, t)
    yield define(f"vfwcvt.f.f.v $d, $a{note}", a, early=True)
    yield define(f"vfncvt.f.f.w $d, $c{note}", T.fptrunc(c, narrow), early=group_size(t) > 1)
    for kind, form in sources("vf"):
        for name, op in (("vfwadd", T.fadd), ("vfwsub", T.fsub), ("vfwmul", T.fmul)):
            yield define(f"{name}.v{kind} $d, $a, $b{note}", op(a, b), b=form, early=True)
            if op is not T.fmul:
                yield define(f"{name}.w{kind} $d, $d, $b{note}", op(c, b), b=form, tied="c", early=True)
        minus = T.fpext(T.fneg(x), t)
        for name, result in {"macc": T.fma(a, b, c), "msac": T.fma(a, b, T.fneg(c))}.items():
            yield define(f"vfw{name}.v{kind} $d, $b, $a{note}", result, b=form, tied="c", early=True)
        for factor in (minus, T.fneg(a)):
            for name, result in {"nmsac": T.fma(factor, b, c), "nmacc": T.fma(factor, b, T.fneg(c))}.items():
                yield define(f"vfw{name}.v{kind} $d, $b, $a{note}", result, b=form, tied="c", early=True)
