"""Integer arithmetic on general registers."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

from eqsel import terms as T
from eqsel.rules.conditions import fits, within
from eqsel.terms import Term, Type, ashr, i1, i32, i64, lshr, sext, trunc, ult, var, zext
from eqsel.terms.types import WORDS

from ..instruction import SEPARATOR, Instruction, operands
from ..operands import BELOW_WIDTH, RIGHT_ROTATION, Data, OperandClass, immediate
from ..widths import Extended, width_aliases
from . import immediates as I
from .registers import (
    CLEARED,
    FLAGS,
    GPR,
    SIGN,
    SIGN32,
    SUFFIXES,
    VEC,
    ZERO,
    ZERO32,
    addressing_operand,
    extended,
    is_general,
    plain,
    width,
    written_form,
)

EXTENSIONS = {8: "xtb", 16: "xth", 32: "xtw"}
TWO_ADDENDS, TWO_SUBTRAHENDS = (
    I.where(f"{each.__name__} 24 bits", each, range(1 << 12, 1 << 24).__contains__, "4097")
    for each in (I.signed, I.negated)
)
_SHIFTS = (("lsl", T.shl, GPR), ("lsr", lshr, ZERO32), ("asr", ashr, SIGN32))  # Each needs a narrow value in this form.
_SHORT_SHIFT = I.among(range(1, 5))


def view(t: Type) -> str:
    return "x" if t.bits == 64 else "w"


def shifted(t: Type) -> OperandClass:
    return addressing_operand("shifted register", f"{view(t)}1, lsr #5", is_partial=True)


def second_operands(t: Type) -> tuple[OperandClass, ...]:
    """Returns what an addition, subtraction or comparison may take. A short left shift is the cheapest kind."""
    short = addressing_operand("short shift", f"{view(t)}1, lsl #2", is_partial=True)
    return GPR, short, shifted(t), addressing_operand("extended register", "w1, uxtb", is_partial=True)


def rotated(t: Type) -> OperandClass:
    return addressing_operand("rotated register", f"{view(t)}1, ror #5", is_partial=True)


def constant(term: Term) -> Iterator[Instruction]:
    """This is a custom selector: any integer, by moves or from the pool."""
    t, bits = term.type, term.attrs[0]
    images = {SIGN: t.signed(bits) % (1 << 64), ZERO: bits} if t.bits < 64 else {GPR: bits}
    for form, image in reversed(images.items()):
        lines = I.moves(image, 64 if image >> 32 else 32)
        if len(lines) <= 2:
            yield plain(SEPARATOR.join(lines), term, d=form)
        else:
            yield plain("ldr $d:x, $k", term, d=form, data={"k": Data(image.to_bytes(8, "little"))})


def modifiers(t: Type) -> Iterator[Instruction]:
    if t not in WORDS:
        return
    (a, k), (_, short, any_shift, extension) = operands(t, "ak"), second_operands(t)
    yield plain("$a, lsl #$k", a << k, d=short, k=_SHORT_SHIFT)
    for name, shift, form in _SHIFTS:
        yield plain(f"$a, {name} #$k", shift(a, k), d=any_shift, a=extended(t, form), k=BELOW_WIDTH)
    if t.bits >= 32:
        yield plain("$a, ror #$k", T.rotl(a, k), d=rotated(t), k=RIGHT_ROTATION)
    for narrow in (word for word in WORDS if word.bits < t.bits):
        (b,), name = operands(narrow, "a"), EXTENSIONS[narrow.bits]
        for sign, value in (("u", zext(b, t)), ("s", sext(b, t)), ("u", a & narrow.max_unsigned)):
            yield plain(f"$a:w, {sign}{name}", value, d=extension)
            yield plain(f"$a:w, {sign}{name} #$k", value << k, d=extension, k=_SHORT_SHIFT)


def casts(t: Type) -> Iterator[Instruction]:
    if not is_general(t):
        return
    (a,) = operands(t, "a")
    if t is i1:
        yield plain("cset $d, $a", a, d=ZERO, a=FLAGS)
        yield plain("csetm $d:x, $a", a, d=SIGN, a=FLAGS)
    if t is not i64:
        yield plain("mov $d, $a" if t is i32 else f"and $d, $a, #{t.max_unsigned}", a, d=ZERO)
        yield plain(f"sbfx $d:x, $a:x, #0, #{t.bits}", a, d=SIGN)
    yield from width_aliases(plain, t, {64: Extended(ZERO, SIGN), 32: Extended(ZERO32, SIGN32)})


def _field_number(width: int, place: int, t: Type) -> int | None:
    return place // width if place % width == 0 and place < t.bits else None


def crossings(t: Type) -> Iterator[Instruction]:
    """An integer may also be kept in the lowest lane of a vector register."""
    if t in WORDS:
        (a,), lane, whole = operands(t, "a"), f"$a:v.{SUFFIXES[t.bits]}[0]", SUFFIXES[width(t)]
        yield plain(f"fmov $d:{whole}, $a", a, d=VEC)
        if t.bits >= 32:
            yield plain(f"fmov $d, $a:{whole}", a, d=written_form(t), a=VEC)
            yield plain(f"fmov $d:{whole}, $a", a, d=CLEARED)
        else:
            yield plain(f"umov $d, {lane}", a, d=ZERO, a=VEC)
        if t.bits < 64:
            yield plain(f"smov $d:x, {lane}", a, d=SIGN, a=VEC)
        for narrow in (word for word in WORDS if word.bits < t.bits):
            yield plain("", trunc(a, narrow), d=VEC, a=VEC)
            yield plain("", zext(var("a", narrow), t), d=CLEARED, a=CLEARED)
            place = immediate("field", partial(_field_number, narrow.bits), "1")
            field = trunc(lshr(a, var("k", t)), narrow)
            yield plain(f"umov $d, $a:v.{SUFFIXES[narrow.bits]}[$k]", field, d=ZERO, a=VEC, k=place)


def in_vector_registers(t: Type) -> Iterator[Instruction]:
    """Work on a value that is in a vector register, such as a float's bits, can stay there."""
    if t not in WORDS[1:]:
        return
    (a, b), define = operands(t, "ab"), partial(plain, d=VEC, a=VEC, b=VEC)
    for name, result in (("and", a & b), ("orr", a | b), ("eor", a ^ b), ("bic", a & ~b)):
        yield define(f"{name} $d:v.8b, $a:v.8b, $b:v.8b", result)
    if t is i64:
        yield define("add $d, $a, $b", a + b)
        yield define("sub $d, $a, $b", a - b)


def arithmetic(t: Type) -> Iterator[Instruction]:
    if t not in WORDS:
        return
    (a, b, c), out = operands(t, "abc"), written_form(t)
    for form in second_operands(t):
        yield plain("add $d, $a, $b", a + b, d=out, b=form)
        yield plain("sub $d, $a, $b", a - b, d=out, b=form)
    yield from (plain("neg $d, $b", -b, d=out, b=form) for form in second_operands(t)[:3])
    yield plain("add $d, $a, #$b", a + b, d=out, b=I.ADDEND)
    yield plain("sub $d, $a, #$b", a + b, d=out, b=I.SUBTRAHEND)
    if t.bits > 8:
        for name, addend in (("add", TWO_ADDENDS), ("sub", TWO_SUBTRAHENDS)):
            yield plain(f"{name} $d, $a, #$b&0xfff000; {name} $d, $d, #$b&0xfff", a + b, d=out, b=addend)
    if t.bits >= 32:
        yield plain(f"bic $d, $a, $a, asr #{t.bits - 1}", T.smax(a, 0), d=out)
        yield plain(f"and $d, $a, $a, asr #{t.bits - 1}", T.smin(a, 0), d=out)
    yield plain("mul $d, $a, $b", a * b, d=out)
    yield plain("madd $d, $a, $b, $c", c + a * b, d=out)
    yield plain("msub $d, $a, $b, $c", c - a * b, d=out)
    yield plain("mneg $d, $a, $b", -(a * b), d=out)
    yield plain("udiv $d, $a, $b", T.udiv(a, b), d=ZERO, a=extended(t, ZERO32), b=extended(t, ZERO32))
    yield plain("sdiv $d, $a, $b", T.sdiv(a, b), d=out, a=extended(t, SIGN32), b=extended(t, SIGN32))
    if t is i64:
        yield plain("umulh $d, $a, $b", T.umulh(a, b))
        yield plain("smulh $d, $a, $b", T.smulh(a, b))
        yield from _long_products(t)
    if t is i32:
        yield plain("umull $d:x, $a, $b; lsr $d:x, $d:x, #32", T.umulh(a, b), d=ZERO)
        yield plain("smull $d:x, $a, $b; asr $d:x, $d:x, #32", T.smulh(a, b), d=SIGN)


def _long_products(t: Type) -> Iterator[Instruction]:
    a, b, c = operands(t, "abc")
    for sign, extension in (("u", zext), ("s", sext)):
        half = addressing_operand(f"{extension} of a word", "w1", is_partial=True)
        yield plain("$a", extension(operands(i32, "a")[0], t), d=half)
        yield plain("$a:w", a, d=half, when=fits(i32, extension, a))
        if extension is zext:
            yield plain("$a:w", a & i32.max_unsigned, d=half)
        yield plain(f"{sign}mull $d, $a, $b", a * b, a=half, b=half)
        yield plain(f"{sign}maddl $d, $a, $b, $c", c + a * b, a=half, b=half)
        yield plain(f"{sign}msubl $d, $a, $b, $c", c - a * b, a=half, b=half)
        yield plain(f"{sign}mull $d, $a:w, $b:w", a * b, when=fits(i32, extension, a, b))


def logic(t: Type) -> Iterator[Instruction]:
    if not is_general(t):
        return
    (a, b), out = operands(t, "ab"), written_form(t)
    forms = [GPR] if t is i1 else [GPR, shifted(t)]
    if t.bits >= 32:
        forms.append(rotated(t))
    for name, inverting, op in (("and", "bic", T.and_), ("orr", "orn", T.or_), ("eor", "eon", T.xor)):
        for form in forms:
            yield plain(f"{name} $d, $a, $b", op(a, b), d=out, b=form)
            yield plain(f"{inverting} $d, $a, $b", op(a, ~b), d=out, b=form)
        yield plain(f"{name} $d, $a, #$b", op(a, b), d=out, b=I.BITMASK)
        if t.bits < 32:
            yield plain(f"{name} $d, $a, $b", op(a, b), d=ZERO, a=ZERO32, b=ZERO32)
            yield plain(f"{name} $d, $a, #$b", op(a, b), d=ZERO, a=GPR if op is T.and_ else ZERO32, b=I.EXACT_BITMASK)
    for form in forms:
        yield plain("mvn $d, $b", ~b, d=out, b=form)
        yield plain("eon $d, $a, $b", ~(a ^ b), d=out, b=form)


def shifts(t: Type) -> Iterator[Instruction]:
    """The hardware takes an amount modulo 32, or modulo 64."""
    if t not in WORDS:
        return
    (a, b, n), out, period = operands(t, "abn"), written_form(t), width(t)
    for name, shift, form in _SHIFTS:
        source, result = extended(t, form), ZERO if shift is lshr else out
        yield plain(f"{name} $d, $a, $n", shift(a, n), d=result, a=source, when=ult(n, period))
        yield plain(f"{name} $d, $a, $n", shift(a, n & period - 1), d=result, a=source)
    yield plain("lsl $d, $a, #$n", a << n, d=out, n=BELOW_WIDTH)
    to_the_top = immediate(
        "field to the top", lambda bits, t: f"{bits}, #{t.bits - bits}" if bits < t.bits else None, "1, #1"
    )
    yield plain("ubfx $d, $a, #$n", lshr(a, n), d=ZERO, n=to_the_top)
    yield plain("sbfx $d:x, $a:x, #$n", a >> n, d=SIGN, n=to_the_top)
    if t.bits >= 32:
        yield plain("asr $d, $a, #$n", a >> n, d=out, n=BELOW_WIDTH)
        yield plain("ror $d, $a, #$n", T.rotl(a, n), d=out, n=RIGHT_ROTATION)
        yield plain("ror $d, $a, $n", T.rotl(a, -n), d=out)
        yield plain("ror $d, $a, $n", T.fshr(a, a, n), d=out)
        yield plain("neg $d, $n; ror $d, $a, $d", T.rotl(a, n), d=out, early=True)
        yield plain("extr $d, $a, $b, #$n", T.fshl(a, b, n), d=out, n=RIGHT_ROTATION, when=within(n, 1, t.bits - 1))
        yield plain("extr $d, $a, $b, #$n", T.fshr(a, b, n), d=out, n=BELOW_WIDTH)


def amounts(t: Type) -> Iterator[Instruction]:
    """Only the low bits of an amount are read, so what changes only the others can be left out."""
    if t not in WORDS[2:]:
        return
    (a, n, k), out, last = operands(t, "ank"), written_form(t), t.bits - 1
    for name, shift, _ in _SHIFTS:
        for narrow, extension in product(WORDS[: WORDS.index(t)], (zext, sext)):
            (short,) = operands(narrow, "n")
            for amount in (extension(short, t) & last, zext(short & last, t)):
                yield plain(f"{name} $d, $a, $n:{view(t)}", shift(a, amount), d=out)
        yield plain(f"{name} $d, $a, $n", shift(a, n + k & last), d=out, k=_ANY, when=T.eq(k & last, 0))


def _run(bits: int) -> tuple[int, int] | None:
    """Returns the place and length of a single run of ones."""
    place = (bits & -bits).bit_length() - 1
    return (place, bits.bit_count()) if bits and (bits >> place) + 1 == 1 << bits.bit_count() else None


def _spelled_run(bits: int, _: Type) -> str | None:
    return (run := _run(bits)) and f"{run[0]}, #{run[1]}"


_FIELD = immediate("field", _spelled_run, "1, #1")
_LOW_FIELD = immediate("low field", lambda bits, _: bits.bit_count() if bits and not bits & bits + 1 else None, "1")
_HOLE = immediate("all but a field", lambda bits, t: _spelled_run(bits ^ t.max_unsigned, t), "1, #1")
_LOW_HOLE = immediate("all but a low field", lambda bits, t: _LOW_FIELD.encode(T.from_bits(~bits, t)), "1")
_ANY = immediate("any", lambda bits, _: bits)


def bitfields(t: Type) -> Iterator[Instruction]:
    if t not in WORDS:
        return
    (a, b, n, m, k), out = operands(t, "abnmk"), written_form(t)
    starts = T.eq(T.cttz(m), n)
    inside = T.ule(n, T.ctlz(m))
    yield plain("ubfx $d, $a, #$n, #$m", lshr(a, n) & m, d=ZERO, n=BELOW_WIDTH, m=_LOW_FIELD, when=inside)
    yield plain("ubfiz $d, $a, #$n, #$m", (a & m) << n, d=ZERO, n=BELOW_WIDTH, m=_LOW_FIELD, when=inside)
    yield plain("ubfiz $d, $a, #$m", a << n & m, d=ZERO, n=_ANY, m=_FIELD, when=starts)
    hole_is = T.eq(k, ~m)
    insert: dict[str, Any] = {"tied": "a", "d": out}
    yield plain("bfi $d, $b, #$m", a & k | b << n & m, n=_ANY, k=_ANY, m=_FIELD, when=starts & hole_is, **insert)
    yield plain("bfxil $d, $b, #0, #$m", a & k | b & m, d=out, k=_ANY, m=_LOW_FIELD, when=hole_is, tied="a")
    low_field = {"n": BELOW_WIDTH, "k": _ANY, "m": _LOW_FIELD, **insert}
    yield plain("bfxil $d, $b, #$n, #$m", a & k | lshr(b, n) & m, when=hole_is & inside, **low_field)
    yield plain("bfxil $d, $b, #0, #$k", a & k | b, d=out, k=_LOW_HOLE, when=T.eq(b & k, 0), tied="a")
    fills_hole = T.eq(T.cttz(~k), n) & T.eq(b << n & k, 0)
    yield plain("bfi $d, $b, #$k", a & k | b << n, d=out, n=_ANY, k=_HOLE, when=fills_hole, tied="a")
    if t.bits >= 32:
        last = immediate("the last bit", lambda bits, t: t.bits - 1 - bits if bits < t.bits else None, "1")
        for name, shift in (("sbfm", ashr), ("ubfm", lshr)):
            # The assembler works out the rotation, which depends on both amounts.
            yield plain(f"{name} $d, $a, #($m+$n+1)%{t.bits}, #$n", shift(a << n, m), d=out, m=BELOW_WIDTH, n=last)
    for narrow in (word for word in WORDS if word.bits < t.bits):
        (x,), fitting = operands(narrow, "a"), I.among(range(t.bits - narrow.bits + 1))
        for name, extension in (("ubfiz", zext), ("sbfiz", sext)):
            yield plain(f"{name} $d, $a:{view(t)}, #$n, #{narrow.bits}", extension(x, t) << n, d=out, n=fitting)
        yield plain(f"sbfx $d, $a, #$n, #{narrow.bits}", sext(trunc(lshr(a, n), narrow), t), d=out, n=fitting)
        yield plain(f"ubfx $d:x, $a:x, #$n, #{narrow.bits}", trunc(lshr(a, n), narrow), d=ZERO, n=fitting)


def bits(t: Type) -> Iterator[Instruction]:
    if t not in WORDS:
        return
    (a,), out = operands(t, "a"), written_form(t)
    if t.bits == 16:
        yield plain("rev16 $d, $a", T.bswap(a))
    if t.bits < 32:
        yield plain(f"rbit $d, $a; lsr $d, $d, #{32 - t.bits}", T.bitreverse(a), d=ZERO)
        yield plain(f"orr $d, $a, #{1 << t.bits}; rbit $d, $d; clz $d, $d", T.cttz(a), d=ZERO)
    else:
        yield plain("clz $d, $a", T.ctlz(a), d=ZERO)
        yield plain("cls $d, $a", T.ctlz((a ^ a >> t.bits - 1) << 1 | 1), d=ZERO)
        yield plain("cls $d, $a", T.ctlz(a ^ a >> t.bits - 1) + -1, d=ZERO)
        yield plain("rbit $d, $a", T.bitreverse(a), d=out)
        yield plain("rev $d, $a", T.bswap(a), d=out)
        yield plain(f"rev{t.bits // 2} $d, $a", T.rotl(T.bswap(a), t.bits // 2), d=out)
        low = I.repeated(0xFF, 16, t.bits)
        yield plain("rev16 $d, $a", lshr(a, 8) & low | a << 8 & low << 8, d=out)
    counted = f"fmov $d:{SUFFIXES[width(t)]}, $a; cnt $d:v.8b, $d:v.8b" + ("; addv $d:b, $d:v.8b" if t.bits > 8 else "")
    yield plain(counted, T.ctpop(a), d=VEC, a=extended(t, ZERO32))
    if t.bits > 8:
        yield plain(counted.rpartition(SEPARATOR)[0], T.ctpop(a), d=VEC, a=extended(t, ZERO32), when=ult(a, 256))
