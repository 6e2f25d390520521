"""Integer instructions on general registers."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from eqsel import terms as T
from eqsel.rules.combine.carries import with_a_carry
from eqsel.terms import Term, Type, eq, i1, i8, i64, lshr, ne, select, sext, sle, slt, ule, ult, var, zext
from eqsel.terms.fixed_point import sabd, uabd
from eqsel.terms.types import WORDS

from ..instruction import Instruction, Output, operands
from ..operands import NOTHING, SINGLE_BIT, OperandClass, immediate
from ..widths import Extended, width_aliases
from .features import Cpu
from .registers import (
    ADDRESS,
    CARRY,
    FLAGS,
    GPR,
    IMM32,
    MEM,
    SIGN,
    SIGN32,
    ZERO,
    ZERO8,
    ZERO32,
    flagged,
    is_general,
    plain,
    pointer,
    written_form,
)

c = var("c", i1)
ANY = immediate("any", lambda bits, t: t.signed(bits))
UNSIGNED32 = immediate("0..2^32-1", lambda bits, _: bits if bits < 1 << 32 else None)


def conditions(**meanings: Term) -> list[Output]:
    return [Output(f"if_{code}", meaning, CARRY if code == "b" else FLAGS, code) for code, meaning in meanings.items()]


def setting_flags(syntax: str, outputs: Sequence[Output], **options: Any) -> Instruction:
    """Returns an instruction whose only results are conditions."""
    first, *rest = outputs
    assert isinstance(first.meaning, Term)
    return flagged(syntax, first.meaning, d=first.form, pinned={"d": first.register}, also=rest, **options)


def tests_of(result: Term) -> list[Output]:
    return conditions(e=eq(result, 0), ne=ne(result, 0), s=slt(result, 0), ns=slt(-1, result))


def wrapped_amounts(t: Type) -> list[Term]:
    """Lists the ways to spell the low bits of `n`, which are all that a shift or a bit's place is read from."""
    last, narrower = max(t.bits, 32) - 1, [var("n", word) for word in WORDS if word.bits < t.bits]
    return [var("n", t) & last, *(form for n in narrower for form in (zext(n, t) & last, zext(n & last, t)))]


def constants(_: Cpu, t: Type) -> Iterator[Instruction]:
    if is_general(t):
        (k,) = operands(t, "k")
        yield flagged("xor $d:32, $d:32", k, d=ZERO, k=NOTHING)
        yield plain("mov $d:32, $k", k, d=ZERO, k=UNSIGNED32)
        yield plain("mov $d:64, $k", k, d=SIGN, k=IMM32)
        if t is i64:
            yield plain("movabs $d, $k", k, k=ANY)


def at_least_32(t: Type, form: OperandClass) -> OperandClass:
    """No bit lies between a value of 32 bits or more and the 32nd."""
    return GPR if t.bits >= 32 else form


def casts(_: Cpu, t: Type) -> Iterator[Instruction]:
    if not is_general(t):
        return
    (a,) = operands(t, "a")
    if t is i1:
        yield plain("set$a $d:8", a, d=ZERO8, a=FLAGS)
        yield plain("movzx $d, $a:8", a, d=ZERO, a=ZERO8)
        cleared = partial(plain, d=ZERO, a=FLAGS, z=ZERO, given={"z": T.const(0, T.i32)}, tied="z")
        yield cleared("set$a $d:8", a)
        yield cleared("set$a:not $d:8", ~a)
        yield flagged("and $d, 1", a, d=ZERO, tied="a")
        yield flagged("neg $d:64", a, d=SIGN, a=ZERO, tied="a")
        yield flagged("sbb $d:64, $d:64", a, d=SIGN, a=CARRY)
        yield setting_flags("test $a:8, 1", conditions(ne=a, e=~a))
        yield plain("", zext(a, i8), a=ZERO8)
    elif t is not i64:
        yield plain("mov $d, $a" if t.bits == 32 else f"movzx $d, $a:{t.bits}", a, d=ZERO)
        yield plain(f"{'movsxd' if t.bits == 32 else 'movsx'} $d:64, $a:{t.bits}", a, d=SIGN)
    yield from width_aliases(plain, t, {64: Extended(ZERO, SIGN), 32: Extended(ZERO32, SIGN32)})
    if t.bits in (8, 16):
        yield plain(f"movsx $d, $a:{t.bits}", sext(a, T.i32), d=ZERO)
    for bits in (word.bits for word in WORDS if word.bits < t.bits):
        yield plain("mov $d:32, $a:32" if bits == 32 else f"movzx $d:32, $a:{bits}", a & (1 << bits) - 1, d=ZERO)


def truths(_: Cpu, t: Type) -> Iterator[Instruction]:
    if t is i1:
        a, b = operands(t, "ab")
        yield from (flagged("xor $d:8, 1", ~a, d=form, a=form, tied="a") for form in (GPR, ZERO8))
        yield plain("set$a:not $d:8", ~a, d=ZERO8, a=FLAGS)
        yield plain("cmov$c $d, $a", c & a | ~c & b, c=FLAGS, tied="b")
        for name, result in (("and", a & b), ("or", a | b), ("xor", a ^ b)):
            yield flagged(f"{name} $d, $b", result, tied="a")
            yield flagged(
                f"{name} $d:8, $b:8", result, d=ZERO8, a=ZERO8, b=ZERO8, tied="a", also=conditions(ne=result, e=~result)
            )


def arithmetic(_: Cpu, t: Type) -> Iterator[Instruction]:
    if t not in WORDS:
        return
    (a, b), w, out, size = operands(t, "ab"), t.bits, written_form(t), pointer(t.bits)
    carry = zext(c, t)
    binary = {
        "add": (a + b, conditions(b=T.uadd_overflow(a, b), ae=~T.uadd_overflow(a, b), o=T.sadd_overflow(a, b))),
        "sub": (a - b, conditions(b=ult(a, b), ae=ule(b, a), l=slt(a, b), ge=sle(b, a), o=T.ssub_overflow(a, b))),
        "and": (a & b, []),
        "or": (a | b, []),
        "xor": (a ^ b, []),
    }
    yield plain("not $d", ~a, d=out, tied="a")  # This comes first, so that it wins a tie with `xor`.
    for name, (result, flags) in binary.items():
        if w < 32 and name in ("or", "xor"):
            for form in (ZERO32, UNSIGNED32):
                yield flagged(f"{name} $d, $b", result, d=ZERO, a=ZERO32, b=form, tied="a")
        for source, form in ((f"$b:{w}", GPR), ("$b", IMM32)):
            if w < 32:
                yield flagged(f"{name} $d, $b", result, b=form, tied="a")
            yield flagged(f"{name} $d:{w}, {source}", result, d=out, b=form, tied="a", also=[*flags, *tests_of(result)])
        yield flagged(f"{name} $d:{w}, {size} $b", result, d=out, b=MEM, tied="a", also=flags[:1])
    for name, op, overflows in (("adc", T.add, T.carry_out), ("sbb", T.sub, T.borrow_out)):
        chained = partial(flagged, d=out, c=CARRY, tied="a", also=conditions(b=overflows(a, b, carry)))
        for result in with_a_carry(op, a, b, carry).values():
            for source, form in ((f"$b:{w}", GPR), ("$b", IMM32), (f"{size} $b", MEM)):
                yield chained(f"{name} $d:{w}, {source}", result, b=form)
    yield flagged(f"adc $d:{w}, 0", a + carry, d=out, c=CARRY, tied="a", also=conditions(b=T.uadd_overflow(a, carry)))
    yield flagged(f"cmp $d:{w}, 1; adc $d:{w}, -1", T.usub_sat(a, 1), d=out, tied="a")
    around = a + b + zext(T.uadd_overflow(a, b), t)
    yield flagged(f"add $d:{w}, $b:{w}; adc $d:{w}, 0", around, d=out, tied="a")
    yield flagged(f"sbb $d:{w}, 0", a - carry, d=out, c=CARRY, tied="a")
    yield flagged("and $d:32, $b", a & b, d=ZERO, b=UNSIGNED32, tied="a")
    yield plain("lea $d, [$a]", a, d=out, a=ADDRESS)
    yield flagged("neg $d", -a, d=out, tied="a")
    yield flagged(f"neg $d:{w}", -a, d=out, tied="a", also=conditions(b=ne(a, 0)))
    for distance, code in ((uabd, "ae"), (sabd, "ge")):
        syntax = f"mov $r, $a; sub $r, $d; sub $d:{w}, $a:{w}; cmov{code} $r, $d"
        yield flagged(syntax, b - a, tied="b", also=[Output("r", distance(a, b), out)], early=True)
    if w >= 32:
        yield flagged("mov $d, $a; neg $d; cmovs $d, $a", T.abs_(a), d=out, early=True)
        yield flagged("mov $d, $a; neg $d; cmovns $d, $a", -T.abs_(a), d=out, early=True)
        # Modular arithmetic needs these, and `lea` leaves the carry alone.
        for name, result, wraps in (("add", a + b, T.uadd_overflow(a, b)), ("sub", a - b, ult(a, b))):
            corrected, scratch = select(wraps, result + var("k", t), result), [Output("t", t, GPR)]
            for source, form in (("$k:64", GPR), ("$k", IMM32)):
                syntax = f"{name} $d, $b; lea $t, [$d:64 + {source}]; cmovb $d, $t"
                yield flagged(syntax, corrected, d=out, k=form, tied="a", also=scratch, early=True)
    yield plain("cmov$c $d, $a", select(c, a, b), d=out, c=FLAGS, tied="b")
    yield plain("cmov$c:not $d, $b", select(c, a, b), d=out, c=FLAGS, tied="a")


def comparisons(_: Cpu, t: Type) -> Iterator[Instruction]:
    """Above and below-or-equal read two flags, which costs their users a micro-operation, so operands swap instead."""
    if t not in WORDS:
        return
    (a, b), w = operands(t, "ab"), t.bits
    orders = conditions(
        e=eq(a, b), ne=ne(a, b), b=ult(a, b), ae=ule(b, a), l=slt(a, b), ge=sle(b, a), g=slt(b, a), le=sle(a, b)
    )
    yield setting_flags(f"test $a:{w}, $a:{w}", [*tests_of(a), *conditions(g=slt(0, a), le=slt(a, 1))])
    for source, form in ((f"$b:{w}", GPR), ("$b", IMM32)):
        yield setting_flags(f"cmp $a:{w}, {source}", orders, b=form)
        yield setting_flags(f"test $a:{w}, {source}", tests_of(a & b), b=form)
        yield setting_flags(f"cmp {pointer(w)} $a, {source}", orders, a=MEM, b=form)
    compared, scratch = f"cmp $a:{w}, $b:{w}", [Output("t", i8, GPR)]
    yield flagged(f"{compared}; setl $t:8; setg $d:8; sub $d:8, $t:8", T.scmp(a, b, i8), also=scratch)
    if w >= 32:
        yield setting_flags("bt $a, $b", conditions(b=ne(a & b, 0), ae=eq(a & b, 0)), b=SINGLE_BIT)
        bit = lshr(a, b) & 1
        yield setting_flags("bt $a, $b", conditions(b=ne(bit, 0), ae=eq(bit, 0)), when=ult(b, w))
        for place in wrapped_amounts(t):
            for bit in (a & 1 << place, lshr(a, place) & 1):
                yield setting_flags(f"bt $a, $n:{w}", conditions(b=ne(bit, 0), ae=eq(bit, 0)))


def products(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if t not in WORDS:
        return
    (a, b), out = operands(t, "ab"), written_form(t)
    overflow = conditions(o=T.smul_overflow(a, b)) if t.bits >= 32 else []
    yield flagged("imul $d, $b", a * b, d=out, tied="a", also=overflow)
    yield flagged("imul $d, $a, $b", a * b, d=out, b=IMM32, also=overflow)
    if t.bits < 32:
        return
    yield flagged(f"imul $d, {pointer(t.bits)} $b", a * b, d=out, b=MEM, tied="a")
    if "bmi2" in cpu:
        yield plain("mulx $d, $low, $b", T.umulh(a, b), d=out, pinned={"a": "rdx"}, also=[Output("low", a * b, out)])
    low, in_pair = Output("low", a * b, out, "rax"), {"a": "rax", "d": "rdx"}
    yield flagged("mul $b", T.umulh(a, b), d=out, pinned=in_pair, also=[low, *conditions(o=T.umul_overflow(a, b))])
    yield flagged("imul $b", T.smulh(a, b), d=out, pinned=in_pair, also=[low])


def divisions(_: Cpu, t: Type) -> Iterator[Instruction]:
    """A division of bytes leaves its remainder in the second byte of its quotient's register."""
    if t not in WORDS:
        return
    (a, b), out = operands(t, "ab"), written_form(t)
    in_place: dict[str, Any] = {"pinned": {"a": "rax", "d": "rax"}, "early": True}
    if t is i8:
        for name, form, quotient, remainder in (("div", ZERO32, T.udiv, T.urem), ("idiv", SIGN32, T.sdiv, T.srem)):
            yield flagged(f"{name} $b:8", quotient(a, b), a=form, **in_place)
            yield flagged(f"{name} $b:8; shr $d, 8", remainder(a, b), a=form, **in_place)
        return
    widen = {16: "cwd", 32: "cdq", 64: "cqo"}[t.bits]
    for syntax, quotient, remainder in (
        (f"xor edx, edx; div $b:{t.bits}", T.udiv, T.urem),
        (f"{widen}; idiv $b:{t.bits}", T.sdiv, T.srem),
    ):
        rest = [Output("rest", remainder(a, b), out, "rdx")]
        yield flagged(syntax, quotient(a, b), d=out, also=rest, **in_place)


def borrows(_: Cpu, t: Type) -> Iterator[Instruction]:
    """Yields the comparison of two pairs of words, given whether their low words borrow."""
    if t is i1:
        for word in WORDS[2:]:
            a, b = operands(word, "ab")
            below, less = (order(a, b) | eq(a, b) & c for order in (ult, slt))
            flags = conditions(b=below, ae=~below, l=less, ge=~less)
            yield setting_flags("mov $t, $a; sbb $t, $b", [*flags, Output("t", word, GPR)], c=CARRY, early=True)
