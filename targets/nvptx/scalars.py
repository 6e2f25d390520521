"""Integer and predicate instructions."""

from collections.abc import Iterator
from itertools import product

from eqsel import terms as T
from eqsel.rules.conditions import fits
from eqsel.rules.lower.packed32.arithmetic import signed_field
from eqsel.rules.lower.packed32.counts import leading_zeros, trailing_zeros
from eqsel.rules.lower.packed32.dot_products import DOTS, byte_distances
from eqsel.terms import Term, Type, eq, i1, i8, i16, i32, i64, lshr, ule, ult, var, zext
from eqsel.terms.fixed_point import sabd, uabd
from eqsel.terms.integers import doubled, resize
from eqsel.terms.numbers import compile_lane

from ..instruction import Instruction, Output, operands
from ..operands import BELOW_WIDTH, immediate
from .moves import INTEGERS, SIGNS, on
from .registers import BORROW, CARRY, HALF, LITERAL, PREDICATE, WORD, define, extended, form_of, setting_carry, source

_LOGIC = {"and": T.and_, "or": T.or_, "xor": T.xor}
_WRAPPING = {"add.s": T.add, "sub.s": T.sub, "mul.lo.s": T.mul, **{f"{name}.b": op for name, op in _LOGIC.items()}}
_BY_SIGN = {"min": (T.umin, T.smin), "max": (T.umax, T.smax), "div": (T.udiv, T.sdiv), "rem": (T.urem, T.srem)}
_TESTS = {"eq": (eq, eq), "ne": (T.ne, T.ne), "lt": (ult, T.slt), "le": (ule, T.sle)}
_LOW_ONES = immediate("low ones", lambda bits, _: bits.bit_length() if bits & bits + 1 == 0 else None, "5")
_POWER = immediate("power of two", lambda bits, t: 1 << bits if bits < t.bits - 1 else None, "8")
_HALF_POWER = immediate("power of two", lambda bits, t: 1 << bits if bits < t.bits // 2 - 1 else None, "8")


def predicates(t: Type) -> Iterator[Instruction]:
    if t is i1:
        a, b = operands(t, "ab")
        yield define("not.pred $d, $a", ~a)
        for name, form in (("addc", CARRY), ("subc", BORROW)):
            yield define(f"{name}.u32 $t, 0, 0; setp.ne.u32 $d, $t, 0", a, a=form, also=[Output("t", i32, WORD)])
        for name, op in _LOGIC.items():
            yield define(f"{name}.pred $d, $a, $b", op(a, b))


def comparisons(t: Type) -> Iterator[Instruction]:
    a, b = operands(t, "ab")
    if t in INTEGERS:
        for name, tests in _TESTS.items():
            for sign, test in zip("us", tests, strict=True):
                if sign == "u" or t.bits < 32 or test is not tests[0]:
                    suffix, form = f"{sign}{max(t.bits, 32)} $d, $a, $b", source(t, sign)
                    yield define(f"setp.{name}.{suffix}", test(a, b), a=form, b=form)
    a, b = operands(i32, "ab")
    if t is i1:
        for (name, tests), logic in product(_TESTS.items(), ("and", "or")):
            for test, sign in dict(zip(tests, "us", strict=True)).items():
                both = _LOGIC[logic](test(a, b), on)
                yield define(f"setp.{name}.{logic}.{sign}32 $d, $a, $b, $on", both, a=source(i32), b=source(i32))


def arithmetic(t: Type) -> Iterator[Instruction]:
    if t not in INTEGERS:
        return
    (a, b, c), w, any_ = operands(t, "abc"), max(t.bits, 32), source(t)
    for name, op in _WRAPPING.items():
        yield define(f"{name}{w} $d, $a, $b", op(a, b), a=any_, b=any_)
    yield define(f"mad.lo.s{w} $d, $a, $b, $c", a * b + c, b=any_, c=any_)
    yield define(f"mad.lo.s{w} $d, $a, $b, $c", (a << b) + c, b=_POWER, c=any_)
    yield define(f"abs.s{w} $d, $a", T.abs_(a), a=extended(t, "s"), d=extended(t, "u"))
    for name, ops in _BY_SIGN.items():
        for sign, op in zip("us", ops, strict=True):
            form = source(t, sign)
            yield define(f"{name}.{sign}{w} $d, $a, $b", op(a, b), a=form, b=form, d=extended(t, sign))
    if t is i16:
        for name, sign, dividend in product(("div", "rem"), "us", (HALF, LITERAL)):
            yield define(f"{name}.{sign}16 $d, $a, $b", _BY_SIGN[name][sign == "s"](a, b), a=dividend, b=HALF, d=HALF)
        for name, op in _LOGIC.items():
            yield define(f"{name}.b16 $d, $a, $b", op(a, b), a=HALF, b=HALF, d=HALF)
            yield define(f"{name}.b16 $d, $a, $b", op(a, b), a=HALF, b=LITERAL, d=HALF)
    if t.bits < 32:
        yield define("and.b32 $d, $a, $b", a & b, a=any_, b=source(t, "u"), d=extended(t, "u"))
    if t is i32:
        yield define("add.sat.s32 $d, $a, $b", T.sadd_sat(a, b), b=any_)
        yield define("sub.sat.s32 $d, $a, $b", T.ssub_sat(a, b), b=any_)
        for sign, lesser, greater in (("u", T.umin, T.umax), ("s", T.smin, T.smax)):
            yield define(f"sad.{sign}32 $d, $a, $b, 0", greater(a, b) - lesser(a, b))
            yield define(f"sad.{sign}32 $d, $a, $b, $c", greater(a, b) - lesser(a, b) + c, c=any_)


def products(t: Type) -> Iterator[Instruction]:
    if t not in (i32, i64):
        return
    (a, b, c, k), any_ = operands(t, "abck"), source(t)
    for (sign, extension), high in zip(SIGNS.items(), (T.umulh, T.smulh), strict=True):
        yield define(f"mul.hi.{sign}{t.bits} $d, $a, $b", high(a, b), b=any_)
        yield define(f"mad.hi.{sign}{t.bits} $d, $a, $b, $c", high(a, b) + c, b=any_, c=any_)
        if t is i64:
            x, y = (doubled(operand, extension) for operand in operands(i32, "ab"))
            by_constants = (x * k, "$k", fits(i32, extension, k), LITERAL), (x << k, "$k", None, _HALF_POWER)
            for wide, factor, when, form in ((x * y, "$b", None, LITERAL), *by_constants):
                yield define(f"mul.wide.{sign}32 $d, $a, {factor}", wide, when=when, k=form)
                # ptxas makes one instruction of these two, and three of `mad.wide`.
                fused, scratch = f"mul.wide.{sign}32 $t, $a, {factor}; add.u64 $d, $t, $c", [Output("t", t, form_of(t))]
                yield define(fused, wide + c, when=when, also=scratch, k=form, c=any_)
    if t is i32:
        for (left, right), dot in DOTS.items():
            if right.bits == 8:
                name = f"{'dp4a' if left.bits == 8 else 'dp2a.lo'}.{str(left)[0]}32.{str(right)[0]}32"
                yield define(f"{name} $d, $a, $b, $c", dot(a, b, c), a=any_, b=any_, c=any_)
        yield define("vabsdiff4.u32.u32.u32.add $d, $a, $b, $c", byte_distances(a, b, c))


def carries(t: Type) -> Iterator[Instruction]:
    """A borrow is not read as a carry: the manual and the machine disagree about its sense."""
    if t not in (i32, i64):
        return
    (a, b), bit, any_ = operands(t, "ab"), zext(on, t), source(t)
    chains = (
        ("add", CARRY, a + b, T.uadd_overflow(a, b), a + b + bit, T.carry_out(a, b, bit), a + bit),
        ("sub", BORROW, a - b, ult(a, b), a - b - bit, T.borrow_out(a, b, bit), a - bit),
    )
    for name, form, first, first_flag, later, later_flag, last in chains:
        for suffix, result, flag in ((".cc", first, first_flag), ("c.cc", later, later_flag)):
            syntax, also = f"{name}{suffix}.u{t.bits} $d, $a, $b", [Output("flag", flag, form, "cc")]
            yield setting_carry(syntax, result, also=also, a=any_, b=any_, on=form)
        yield define(f"{name}c.u{t.bits} $d, $a, $b", later, a=any_, b=any_, on=form)
        yield define(f"{name}c.u{t.bits} $d, $a, 0", last, a=any_, on=form)
    syntax = f"add.s{t.bits} $d, $a, $b; setp.lt.u{t.bits} $flag, $d, $a"
    yield define(syntax, a + b, b=any_, also=[Output("flag", T.uadd_overflow(a, b), PREDICATE)], early=True)
    yield define(f"addc.u{t.bits} $d, 0, 0", bit, on=CARRY)
    yield define(f"subc.u{t.bits} $d, 0, 0", T.sext(on, t), on=BORROW)


def _three_input_logic(a: Term, b: Term, c: Term) -> Iterator[Term]:
    for inner, outer in product(_LOGIC.values(), repeat=2):
        yield outer(inner(a, b), c)
    yield from (a & b | ~a & c, (b ^ c) & a ^ c, a & b | c & (a | b), a & b | c & (a ^ b), a & b ^ a & c ^ b & c)
    yield from (op(a & ~b, c) for op in (T.or_, T.xor))
    yield (a | ~b) ^ c


def logic(t: Type) -> Iterator[Instruction]:
    if t not in (i8, i16, i32):
        return
    a, b, c, k = operands(t, "abck")

    def table(result: Term) -> str:
        return hex(compile_lane(result, (a, b, c))(0xF0, 0xCC, 0xAA) & 0xFF)

    any_ = source(t)
    for result in _three_input_logic(a, b, c):
        yield define(f"lop3.b32 $d, $a, $b, $c, {table(result)}", result, a=any_, b=any_, c=any_)
    for result in (a & ~b, a | ~b, ~(a & b), ~(a | b), ~(a ^ b)):
        yield define(f"lop3.b32 $d, $a, $b, 0, {table(result)}", result, a=any_, b=any_)
    blend = f"lop3.b32 $d, $a, $b, $c, {table(a & b | ~a & c)}"
    yield define(blend, a & b | k & c, a=LITERAL, k=LITERAL, b=any_, c=any_, when=eq(a, ~k))


def shifts(t: Type) -> Iterator[Instruction]:
    """An amount is always 32 bits, and one past the width shifts everything out."""
    if t not in INTEGERS:
        return
    (a, b), w, n = operands(t, "ab"), max(t.bits, 32), var("n", i32)
    for name, shift, sign in (("shl.b", T.shl, ""), ("shr.u", lshr, "u"), ("shr.s", T.ashr, "s")):
        value, result = source(t, sign), extended(t, sign) if sign else form_of(t)
        yield define(
            f"{name}{w} $d, $a, $b", shift(a, b), a=value, b=BELOW_WIDTH if t is i64 else source(t, "u"), d=result
        )
        if t is i64:
            yield define(f"{name}64 $d, $a, $n", shift(a, zext(n, t)), a=value)
            syntax, scratch = f"cvt.u32.u64 $t, $b; {name}64 $d, $a, $t", [Output("t", i32, WORD)]
            yield define(syntax, shift(a, b), a=value, when=ult(b, 1 << 32), also=scratch)
    if t is i32:
        yield define("shf.l.wrap.b32 $d, $b, $a, $n", T.fshl(a, b, n), n=source(t))
        yield define("shf.r.wrap.b32 $d, $b, $a, $n", T.fshr(a, b, n), n=source(t))
        yield define("shf.l.wrap.b32 $d, $a, $a, $n", T.rotl(a, n), n=source(t))
        yield define("shf.r.wrap.b32 $d, $a, $a, $n", T.rotl(a, -n))
        yield define("prmt.b32.f4e $d, $b, $a, $n", T.fshr(a, b, n << 3))
        yield define("prmt.b32 $d, $a, 0, $n", T.trunc(lshr(a, n << 3), i8), when=ult(n, 4))
        for narrow in (i8, i16):  # The junk above is shifted out.
            raised, far = zext(var("a", narrow), t) << n, ule(32 - narrow.bits, n)
            yield define("shl.b32 $d, $a, $n", raised, n=BELOW_WIDTH, when=far)


def bits(t: Type) -> Iterator[Instruction]:
    if t not in (i32, i64):
        return
    a, n, k = operands(t, "ank")
    yield define(f"brev.b{t.bits} $d, $a", T.bitreverse(a))
    yield define(f"bfe.u{t.bits} $d, $a, $n, $k", lshr(a, n) & k, n=BELOW_WIDTH, k=_LOW_ONES)
    inside = ule(n + k, t.bits) & ult(0, k)
    yield define(f"bfe.s{t.bits} $d, $a, $n, $k", signed_field(a, n, k), n=BELOW_WIDTH, k=BELOW_WIDTH, when=inside)
    for name, count in (("popc", T.ctpop), ("clz", T.ctlz)):
        yield define(f"{name}.b{t.bits} $d, $a", resize(count(a), i32))
        if t is i64:
            yield define(f"{name}.b64 $t, $a; cvt.u64.u32 $d, $t", count(a), also=[Output("t", i32, WORD)])
    if t is i32:
        yield define("bfind.u32 $d, $a", 31 - T.ctlz(a))
        yield define("bfind.shiftamt.u32 $d, $a", leading_zeros(a))
        yield define("brev.b32 $d, $a; bfind.shiftamt.u32 $d, $d", trailing_zeros(a))
        yield define("bfind.shiftamt.u32 $d, $a", T.ctlz(a), when=T.ne(a, 0))
        yield define("bmsk.clamp.b32 $d, 0, $n", (1 << n) + -1)
        yield define("szext.clamp.u32 $d, $a, $n", a & (1 << n) + -1)
        for width in (8, 16):
            kept, placed = (1 << width) - 1, var("b", t.with_bits(width))
            for at in range(0, 32, width):
                inserted = a & ~(kept << at) % (1 << 32) | (zext(placed, t) << at if at else zext(placed, t))
                yield define(f"bfi.b32 $d, $b, $a, {at}, {width}", inserted)


def packed(capability: int, t: Type) -> Iterator[Instruction]:
    """The video instructions are mostly emulated, but by fewer instructions than taking the lanes apart."""
    a, b = operands(t, "ab")
    if capability >= 90 and t in (i32, i16.with_lanes(2)):
        kind = "32" if t is i32 else "16x2"
        yield define(f"min.relu.s{kind} $d, $a, $b", T.smax(T.smin(a, b), 0), b=source(t) if t is i32 else WORD)
        yield define(f"max.relu.s{kind} $d, $a, $b", T.smax(T.smax(a, b), 0))
        if t is i32:
            yield define("min.relu.s32 $d, $a, $b", T.smin(T.smax(a, 0), b), b=source(t), when=T.sle(0, b))
        else:
            yield define("add.s16x2 $d, $a, $b", a + b)
    if t.size != 32 or not t.lanes or not t.is_int:
        return
    for sign, lesser, greater, add, subtract in (
        ("u", T.umin, T.umax, T.uadd_sat, T.usub_sat),
        ("s", T.smin, T.smax, T.sadd_sat, T.ssub_sat),
    ):
        video = {"vmin#": lesser(a, b), "vmax#": greater(a, b), "vadd#.sat": add(a, b), "vsub#.sat": subtract(a, b)}
        video |= {"vabsdiff#": (uabd if sign == "u" else sabd)(a, b)}
        if sign == "u":
            video |= {"vadd#": a + b, "vsub#": a - b}
        if sign == "u" and t.lanes == 2:
            video["vavrg#"] = T.uavg_round(a, b)
        for name, result in video.items():
            yield define(name.replace("#", str(t.lanes) + f".{sign}32" * 3) + " $d, $a, $b, $a", result)
        if capability >= 90 and t.lanes == 2:
            for name, op in (("min", lesser), ("max", greater)):
                yield define(f"{name}.{sign}16x2 $d, $a, $b", op(a, b))
