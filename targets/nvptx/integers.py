"""Integer and predicate instructions."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.terms import Type, i1, i8, i16, i32, i64, lshr, select, sext, trunc, ult, var, zext
from eqsel.terms.integers import doubled, resize

from ..forms import BELOW_WIDTH, immediate
from ..instruction import Instruction, Output, operands
from .registers import BIT_PATTERN, FORMS, LITERAL, SOURCE, define

WORDS = (i8, i16, i32, i64)
SIGNS = {"u": zext, "s": sext}
on = var("on", i1)
_WRAPPING = {"add.s": T.add, "sub.s": T.sub, "mul.lo.s": T.mul, "and.b": T.and_, "or.b": T.or_, "xor.b": T.xor}
_EXACT = {
    "min.s": T.smin,
    "max.s": T.smax,
    "min.u": T.umin,
    "max.u": T.umax,
    "mul.hi.s": T.smulh,
    "mul.hi.u": T.umulh,
    "div.s": T.sdiv,
    "div.u": T.udiv,
    "rem.s": T.srem,
    "rem.u": T.urem,
}
_TESTS = {"eq.b": T.eq, "ne.b": T.ne, "lt.s": T.slt, "le.s": T.sle, "lt.u": ult, "le.u": T.ule}
LOW_BITS = immediate("low bits", lambda bits, _: bits.bit_length() if bits & bits + 1 == 0 else None)


def sources(t: Type) -> Iterator[Instruction]:
    (a,) = operands(t, "a")
    yield define("$a", a, d=SOURCE)
    yield define("$a", a, d=SOURCE, a=LITERAL)
    yield define(f"mov.{FORMS[t.bits].name} $d, $a", a, a=BIT_PATTERN)
    if t is not i1:
        b = var("b", t)
        source = SOURCE if t.is_int or t.bits > 16 else FORMS[16]
        kind = f"b{max(t.bits, 16)}" if t.is_int or t.bits == 16 else t
        yield define(f"selp.{kind} $d, $a, $b, $on", select(on, a, b), a=source, b=source)


def predicates(t: Type) -> Iterator[Instruction]:
    if t is i1:
        a, b = operands(t, "ab")
        yield define("not.pred $d, $a", ~a)
        for name, result in (("and", a & b), ("or", a | b), ("xor", a ^ b)):
            yield define(f"{name}.pred $d, $a, $b", result)
        for wide in WORDS:
            yield define(f"selp.b{max(wide.bits, 16)} $d, 1, 0, $a", zext(a, wide))
            yield define(f"selp.b{max(wide.bits, 16)} $d, -1, 0, $a", sext(a, wide))


def arithmetic(t: Type) -> Iterator[Instruction]:
    if t not in WORDS:
        return
    (a, b, c), w = operands(t, "abc"), max(t.bits, 16)
    for name, op in (_WRAPPING if t is i8 else _WRAPPING | _EXACT).items():
        yield define(f"{name}{w} $d, $a, $b", op(a, b), a=SOURCE, b=SOURCE)
    yield define(f"mad.lo.s{w} $d, $a, $b, $c", a * b + c, b=SOURCE, c=SOURCE)
    yield define(f"neg.s{w} $d, $a", -a)
    yield define(f"not.b{w} $d, $a", ~a)
    if t is i8:
        return
    yield define(f"abs.s{w} $d, $a", T.abs_(a))
    for name, test in _TESTS.items():
        yield define(f"setp.{name}{w} $d, $a, $b", test(a, b), a=SOURCE, b=SOURCE)
    if t is i32:
        yield define("add.sat.s32 $d, $a, $b", T.sadd_sat(a, b), b=SOURCE)
        yield define("sub.sat.s32 $d, $a, $b", T.ssub_sat(a, b), b=SOURCE)
    if t is not i16:
        x, y = operands(t.with_bits(w // 2), "ab")
        for sign, extension in SIGNS.items():
            product = doubled(x, extension) * doubled(y, extension)
            yield define(f"mul.wide.{sign}{w // 2} $d, $a, $b", product)
            yield define(f"mad.wide.{sign}{w // 2} $d, $a, $b, $c", product + c, c=SOURCE)


def shifts(t: Type) -> Iterator[Instruction]:
    """An amount is always 32 bits, and one past the width shifts everything out."""
    if t not in WORDS:
        return
    (a, b), w, n = operands(t, "ab"), max(t.bits, 16), var("n", i32)
    for name, shift in (("shl.b", T.shl), ("shr.u", lshr), ("shr.s", T.ashr))[: 1 if t is i8 else 3]:
        yield define(f"{name}{w} $d, $a, $b", shift(a, b), b=BELOW_WIDTH)
        if t.bits >= 32:
            yield define(f"{name}{w} $d, $a, $n", shift(a, resize(n, t)), a=SOURCE)
        if t is not i32:
            narrow = f"cvt.u32.u{t.bits} $t, $b; {name}{w} $d, $a, $t"
            small = ult(b, 1 << 32) if t is i64 else None
            yield define(narrow, shift(a, b), a=SOURCE, when=small, also=[Output("t", i32, FORMS[32])])
    if t is i32:
        yield define("shf.l.wrap.b32 $d, $b, $a, $n", T.fshl(a, b, n), n=SOURCE)
        yield define("shf.r.wrap.b32 $d, $b, $a, $n", T.fshr(a, b, n), n=SOURCE)
        yield define("shf.l.wrap.b32 $d, $a, $a, $n", T.rotl(a, n), n=SOURCE)
        yield define("prmt.b32 $d, $a, 0, 0x123", T.bswap(a))


def bits(t: Type) -> Iterator[Instruction]:
    if t not in (i32, i64):
        return
    a, n, k = operands(t, "ank")
    yield define(f"brev.b{t.bits} $d, $a", T.bitreverse(a))
    yield define(f"bfe.u{t.bits} $d, $a, $n, $k", lshr(a, n) & k, n=BELOW_WIDTH, k=LOW_BITS)
    for name, count in (("popc", T.ctpop), ("clz", T.ctlz)):
        yield define(f"{name}.b{t.bits} $d, $a", resize(count(a), i32))
        if t is i64:
            yield define(f"{name}.b64 $t, $a; cvt.u64.u32 $d, $t", count(a), also=[Output("t", i32, FORMS[32])])


def conversions(t: Type) -> Iterator[Instruction]:
    """`cvt` reads its source by the source type's sign, and fills a wider register by the result type's."""
    if t not in WORDS:
        return
    (a,) = operands(t, "a")
    for narrow in WORDS[: WORDS.index(t)]:
        (b,) = operands(narrow, "a")
        yield define("" if t is i16 else f"cvt.u{max(narrow.bits, 16)}.u{t.bits} $d, $a", trunc(a, narrow))
        for sign, extension in SIGNS.items():
            yield define(f"cvt.{sign}{t.bits}.{sign}{narrow.bits} $d, $a", extension(b, t))
        yield define(f"cvt.s{t.bits}.s{narrow.bits} $d, $a", sext(trunc(a, narrow), t))
    for source in WORDS[1:]:
        (b,) = operands(source, "a")
        for narrow in (each for each in WORDS if each.bits < source.bits and each.bits <= t.bits):
            for saturate, reads, gives in (
                (T.truncate_ssat_s, "s", "s"),
                (T.truncate_ssat_u, "s", "u"),
                (T.truncate_usat_u, "u", "u"),
            ):
                yield define(
                    f"cvt.sat.{gives}{narrow.bits}.{reads}{source.bits} $d, $a",
                    resize(saturate(b, narrow), t, SIGNS[gives]),
                )
