"""Instructions that set the flags, and those that read them."""

from collections.abc import Iterator, Mapping
from typing import Any

from eqsel import terms as T
from eqsel.rules.combine.carries import with_a_carry
from eqsel.terms import Term, Type, eq, f16, f32, f64, feq, fle, flt, i1, ne, select, sle, slt, ule, ult, var, zext
from eqsel.terms.fixed_point import sabd, uabd
from eqsel.terms.types import WORDS

from ..instruction import Instruction, Output, operands
from ..operands import NOTHING, OperandClass
from . import immediates as I
from .registers import (
    BORROW,
    CARRY,
    FLAGS,
    GPR,
    OPPOSITES,
    SIGN,
    SIGN32,
    ZERO,
    ZERO32,
    addressing_operand,
    flagged,
    plain,
    width,
    written_form,
)
from .scalars import EXTENSIONS, TWO_ADDENDS, TWO_SUBTRAHENDS, rotated, second_operands, shifted, view

FLOATS = (f16, f32, f64)
c = var("c", i1)
_FORMS = {"hs": CARRY, "lo": BORROW}
# These NZCV bits make a condition hold. With no flag set, the other conditions do.
_MAKE_TRUE = {"eq": 4, "hs": 2, "mi": 8, "vs": 1, "hi": 2, "lt": 8, "le": 4}

Conditions = Mapping[str, Term]


def outputs(*groups: Conditions) -> list[Output]:
    return [
        Output(f"if_{code}{index}", meaning, _FORMS.get(code, FLAGS), code)
        for index, group in enumerate(groups)
        for code, meaning in group.items()
    ]


def setting_flags(syntax: str, *groups: Conditions, **options: Any) -> Instruction:
    """Returns an instruction whose only results are conditions."""
    first, *rest = outputs(*groups)
    assert isinstance(first.meaning, Term)
    return flagged(syntax, first.meaning, d=first.form, pinned={"d": first.register}, also=rest, **options)


def _unsigned(a: Term, b: Term) -> dict[str, Term]:
    return {"eq": eq(a, b), "ne": ne(a, b), "lo": ult(a, b), "hs": ule(b, a), "hi": ult(b, a), "ls": ule(a, b)}


def _orders(a: Term, b: Term) -> dict[str, Term]:
    return _unsigned(a, b) | {"lt": slt(a, b), "ge": sle(b, a), "gt": slt(b, a), "le": sle(a, b)}


def _float_orders(a: Term, b: Term) -> dict[str, Term]:
    ordered = {"eq": feq(a, b), "mi": flt(a, b), "ls": fle(a, b), "gt": flt(b, a), "ge": fle(b, a)}
    ordered["vs"] = T.unordered(a, b)
    return ordered | {OPPOSITES[code]: ~test for code, test in ordered.items()} | {"ne": T.fne(a, b)}


def _tests(result: Term) -> dict[str, Term]:
    zero = {"eq": eq(result, 0), "ne": ne(result, 0)}
    return zero | {"mi": slt(result, 0), "pl": slt(-1, result)} if result.type.bits >= 32 else zero


def _readings(t: Type) -> Iterator[tuple[OperandClass, Conditions, OperandClass]]:
    """Yields how both operands of a comparison may be extended, what it then tells, and how it takes a constant."""
    a, b = operands(t, "ab")
    if t.bits < 32:
        yield ZERO32, _unsigned(a, b), I.ADDEND
    yield SIGN32 if t.bits < 32 else GPR, _orders(a, b), I.SIGNED_ADDEND


_NEGATIVE = I.where("negative addend", I.negated, lambda number: number > 0 and I.is_addend(number))


def _narrow_overflows(t: Type) -> Iterator[Instruction]:
    """The exact result fits a register, where it shows whether the narrow one wraps."""
    (a, b), extension = operands(t, "ab"), EXTENSIONS[t.bits]
    carry = T.uadd_overflow(a, b)
    yield plain(f"add $d, $a, $b, u{extension}; lsr $d, $d, #{t.bits}", carry, d=ZERO, a=ZERO32)
    yield plain(f"add $d, $a, #$b; lsr $d, $d, #{t.bits}", carry, d=ZERO, a=ZERO32, b=I.among(range(1 << 12)))
    for name, result, overflow in (("add", a + b, T.sadd_overflow(a, b)), ("sub", a - b, T.ssub_overflow(a, b))):
        syntax = f"{name} $d, $a, $b, s{extension}; cmp $d, $d, s{extension}"
        yield flagged(syntax, result, a=SIGN32, also=outputs({"ne": overflow, "eq": ~overflow}))


def comparisons(t: Type) -> Iterator[Instruction]:
    a, b = operands(t, "ab")
    if t is i1:
        yield setting_flags("tst $a, #1", {"ne": a, "eq": ~a})
        yield setting_flags("cmp $a, #1", {"hs": a}, a=ZERO32)
        yield setting_flags("cmp wzr, $a", {"lo": a}, a=ZERO32)
        yield plain("cset $d, $a:not", ~a, d=ZERO, a=FLAGS)
        yield plain("csinc $d, $a, wzr, $c:not", a | c, d=ZERO, a=ZERO32, c=FLAGS)
        yield plain("csel $d, $a, wzr, $c", a & c, d=ZERO, a=ZERO32, c=FLAGS)
        yield plain("csel $d, $a, $b, $c", c & a | ~c & b, c=FLAGS)
    if t in FLOATS:
        yield setting_flags("fcmp $a, $b", _float_orders(a, b))
        yield setting_flags("fcmp $a, #0.0", _float_orders(a, b), b=NOTHING)
    if t not in WORDS:
        return
    for form, tests, constant in _readings(t):
        yield setting_flags("cmp $a, #$b", tests, a=form, b=constant)
        if t.bits < 32:
            yield setting_flags("cmp $a, $b", tests, a=form, b=form)
            yield setting_flags(f"cmp $a, $b, {'u' if form is ZERO32 else 's'}{EXTENSIONS[t.bits]}", tests, a=form)
        if form is not ZERO32:
            yield setting_flags("cmn $a, #$b", tests, a=form, b=_NEGATIVE)
    yield setting_flags("tst $a, #$b", _tests(a & b), b=I.EXACT_BITMASK)
    if t.bits < 32:
        yield setting_flags(f"tst $a, #{t.max_unsigned}", _tests(a))
        yield setting_flags(f"tst $a, #{-t.min_signed}", {"ne": slt(a, 0), "eq": slt(-1, a)})
        yield setting_flags("tst $a, $b", _tests(a & b), a=ZERO32)
        yield setting_flags("bics wzr, $a, $b", _tests(a & ~b), a=ZERO32)
        yield setting_flags("bics wzr, $a, $b", {"eq": eq(a & b, a), "ne": ne(a & b, a)}, a=ZERO32)
        yield flagged(f"ands $d, $a, #{t.max_unsigned}", a, d=ZERO, also=outputs(_tests(a)))
        yield from _narrow_overflows(t)
        return
    for first, second, addend in (("sub", "cmp", TWO_ADDENDS), ("add", "cmn", TWO_SUBTRAHENDS)):
        syntax = f"{first} $t, $a, #$b&0xfff000; {second} $t, #$b&0xfff"
        others = [*outputs({"ne": ne(a, b)}), Output("t", t, GPR)]
        yield flagged(syntax, eq(a, b), d=FLAGS, pinned={"d": "eq"}, b=addend, also=others)
    for form in second_operands(t):
        yield setting_flags("cmp $a, $b", _orders(a, b), b=form)
        yield setting_flags("cmn $a, $b", {"eq": eq(a, -b), "ne": ne(a, -b)}, b=form)
    for form in (GPR, shifted(t), rotated(t)):
        yield setting_flags("tst $a, $b", _tests(a & b), b=form)
    yield setting_flags(f"bics {view(t)}zr, $a, $b", _tests(a & ~b))
    yield setting_flags(f"bics {view(t)}zr, $a, $b", {"eq": eq(a & b, a), "ne": ne(a & b, a)})


def _chained(name: str, source: str, tests: Conditions, **forms: OperandClass) -> Iterator[Instruction]:
    """Yields a comparison that runs only if a condition holds, and otherwise sets the flags to a constant."""
    for code, test in tests.items():
        true, false = _MAKE_TRUE.get(code, 0), _MAKE_TRUE.get(OPPOSITES[code], 0)
        yield setting_flags(f"{name} $a, {source}, #{false}, $c", {code: c & test}, c=FLAGS, **forms)
        yield setting_flags(f"{name} $a, {source}, #{true}, $c:not", {code: c | test}, c=FLAGS, **forms)


def conditional_comparisons(t: Type) -> Iterator[Instruction]:
    if t is not i1:
        return
    for word in WORDS:
        for form, tests, _ in _readings(word):
            yield from _chained("ccmp", "$b", tests, a=form, b=form)
            yield from _chained("ccmp", "#$b", tests, a=form, b=I.among(range(32)))
            if word.bits >= 32:
                yield from _chained("ccmn", "#$b", tests, b=I.among(range(1, 32), I.negated))
    for float_ in FLOATS:
        yield from _chained("fccmp", "$b", _float_orders(*operands(float_, "ab")))


def carries(t: Type) -> Iterator[Instruction]:
    if t not in WORDS[2:]:
        return
    (a, b), out, bit, zero = operands(t, "ab"), written_form(t), zext(c, t), f"{view(t)}zr"
    carry, overflow = T.uadd_overflow(a, b), T.sadd_overflow(a, b)
    sums = outputs({"hs": carry, "lo": ~carry, "vs": overflow, "vc": ~overflow}, _tests(a + b))
    differences = outputs(_orders(a, b), {"vs": T.ssub_overflow(a, b), "mi": slt(a - b, 0), "pl": slt(-1, a - b)})
    for source, form in (("$b", GPR), ("#$b", I.ADDEND)):
        yield flagged(f"adds $d, $a, {source}", a + b, d=out, b=form, also=sums)
        yield flagged(f"subs $d, $a, {source}", a - b, d=out, b=form, also=differences)
    yield flagged("subs $d, $a, #$b", a + b, d=out, b=_NEGATIVE, also=sums)
    for source, form in (("$b", GPR), ("$b", shifted(t)), ("#$b", I.EXACT_BITMASK)):
        yield flagged(f"ands $d, $a, {source}", a & b, d=out, b=form, also=outputs(_tests(a & b)))
    yield flagged("bics $d, $a, $b", a & ~b, d=out, also=outputs(_tests(a & ~b)))
    for name, op, form, flags in (
        ("adc", T.add, CARRY, outputs({"hs": T.carry_out(a, b, bit)})),
        ("sbc", T.sub, BORROW, outputs({"lo": T.borrow_out(a, b, bit)})),
    ):
        for result in with_a_carry(op, a, b, bit).values():
            yield plain(f"{name} $d, $a, $b", result, d=out, c=form)
            yield flagged(f"{name}s $d, $a, $b", result, d=out, c=form, also=flags)
    yield flagged(f"adcs $d, $a, {zero}", a + bit, d=out, c=CARRY, also=outputs({"hs": T.uadd_overflow(a, bit)}))
    yield plain(f"sbc $d, $a, {zero}", a - bit, d=out, c=BORROW)


def wide_comparisons(t: Type) -> Iterator[Instruction]:
    """The high halves decide, unless they are equal; then the low halves' borrow does."""
    if t is i1:
        for word in WORDS[2:]:
            a, b = operands(word, "ab")
            tests = {"lo": T.borrow_out(a, b, zext(c, word)), "lt": slt(a, b) | eq(a, b) & c}
            yield setting_flags(
                f"sbcs {view(word)}zr, $a, $b", tests, {OPPOSITES[x]: ~y for x, y in tests.items()}, c=BORROW
            )


def selects(t: Type) -> Iterator[Instruction]:
    a, b, k = operands(t, "abk")
    if t.is_float and not t.lanes:
        whole = "d" if t is f64 else "s"
        yield plain(f"fcsel $d:{whole}, $a:{whole}, $b:{whole}, $c", select(c, a, b), c=FLAGS)
    if t not in WORDS:
        return
    out, sample, zero = written_form(t), f"{view(t)}1", f"{view(t)}zr"
    source = addressing_operand("register or zero", sample)
    yield plain("$a", a, d=source)
    yield plain(zero, k, d=source, k=NOTHING)
    yield plain("csel $d, $a, $b, $c", select(c, a, b), d=out, a=source, b=source, c=FLAGS)
    if t.bits < 32:
        yield plain("csel $d, $a, $b, $c", select(c, a, b), d=ZERO, a=ZERO32, b=ZERO32, c=FLAGS)
        yield plain("csel $d, $a, $b, $c", select(c, a, b), d=SIGN32, a=SIGN32, b=SIGN32, c=FLAGS)
    for name, changed, of_zero in (("csinc", a + 1, 1), ("csinv", ~a, -1), ("csneg", -a, 0)):
        operand = addressing_operand(f"operand of {name}", sample, is_partial=True)
        yield plain("$a", changed, d=operand)
        yield plain(zero, T.const(of_zero, t), d=operand)
        yield plain(f"{name} $d, $a, $b, $c", select(c, a, b), d=out, a=source, b=operand, c=FLAGS)
        yield plain(f"{name} $d, $b, $a, $c:not", select(c, a, b), d=out, a=operand, b=source, c=FLAGS)
    yield plain("cinc $d, $a, $c", a + zext(c, t), d=out, c=FLAGS)
    yield plain("cinv $d, $a, $c", a ^ T.sext(c, t), d=out, c=FLAGS)
    if t.bits < 32:
        for op, form in ((sabd, SIGN32), (uabd, ZERO32)):
            difference = f"subs $d, $a, $b, {op.name[0]}{EXTENSIONS[t.bits]}"
            yield flagged(f"{difference}; cneg $d, $d, mi", op(a, b), d=ZERO, a=form)
            yield flagged("subs $d, $a, $b; cneg $d, $d, mi", op(a, b), d=ZERO, a=form, b=form)
            if op is uabd:
                yield flagged(f"{difference}; csel $d, $d, wzr, hs", T.usub_sat(a, b), d=ZERO, a=form)
    if t.bits == width(t):
        yield flagged("cmp $a, #0; cneg $d, $a, mi", T.abs_(a), d=out)
        yield flagged(f"subs $d, $a, $b; csel $d, $d, {zero}, hs", T.usub_sat(a, b), d=out)
        yield flagged("subs $d, $a, $b; cneg $d, $d, lt", sabd(a, b), d=out)
        yield flagged("subs $d, $a, $b; cneg $d, $d, lo", uabd(a, b), d=out)
        yield flagged("cmp $a, #0; cneg $d, $a, pl", -T.abs_(a), d=out)
        for code, result in (("mi", T.abs_(a - b)), ("pl", -T.abs_(a - b))):
            yield flagged(f"subs $d, $a, $b; cneg $d, $d, {code}", result, d=out)
        for op, order, less in ((T.scmp, "gt", "ge"), (T.ucmp, "hi", "hs")):
            for word in WORDS:
                syntax = f"cmp $a, $b; cset $d:w, {order}; csinv $d:x, $d:x, xzr, {less}"
                yield flagged(syntax, op(a, b, word), d=SIGN)
