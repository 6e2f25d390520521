"""Lane-wise SVE2 instructions.

An unpacked vector keeps each lane at the bottom of a wider container. Arithmetic at the lane's own width works on it
as it is, since the junk above a lane is then just more lanes. So a change of width is an alias, as it is for scalars.
"""

from collections.abc import Iterator
from typing import Any

from eqsel import terms as T
from eqsel.rules.conditions import fits, half
from eqsel.terms import Term, Type, ashr, const, i1, lshr, select, sext, trunc, var, zext
from eqsel.terms import fixed_point as F
from eqsel.terms.term import substitute
from eqsel.terms.types import WORDS

from ..instruction import Instruction, operands
from ..operands import BELOW_WIDTH, RIGHT_ROTATION, Immediate, OperandClass, immediate
from . import immediates as I
from .registers import LANES_SIGN, LANES_ZERO, SUFFIXES, VEC, addressing_operand, container, plain
from .scalars import EXTENSIONS
from .vectors import ANY_SPLAT, BELOW_64_BITS, EVERY_WIDTH, LOGIC, RIGHT_SHIFTS, Binary, bit_selects, insertions
from .widening import SIGNS, long_results, narrowings

ALL = {"g": const(1, i1.with_lanes(16, True))}
"""One predicate serves every instruction that is to work on all lanes."""

FORMS = {zext: LANES_ZERO, sext: LANES_SIGN}
_BYTE, _SIGNED_BYTE = I.among(range(256), I.unsigned), I.among(range(-128, 128))
_SHIFTS: dict[str, Binary] = {"lsl": T.shl, "lsr": lshr, "asr": ashr}
_PRODUCTS: dict[str, Binary] = {"mul": T.mul, "umulh": T.umulh, "smulh": T.smulh}
_DIVISIONS: dict[str, Binary] = {"udiv": T.udiv, "sdiv": T.sdiv}
_REVERSIBLE = ("sub", "sqsub", "uqsub", "lsl", "lsr", "asr", "udiv", "sdiv", "fsub", "fdiv")


def _is_shifted_byte(number: int, least: int = 0) -> bool:
    return least <= number < least + 256 or (number % 256 == 0 and least <= number >> 8 < least + 256)


SMALL = I.where("signed byte, perhaps shifted", I.signed, lambda number: _is_shifted_byte(number, -128))
_ADDEND = I.where("byte, perhaps shifted", I.unsigned, _is_shifted_byte)
_POSITIVE_ADDEND = I.where("positive byte, perhaps shifted", I.signed, _is_shifted_byte)
_SUBTRAHEND = I.where("negated byte, perhaps shifted", I.negated, _is_shifted_byte)


def _exponent(number: int) -> int | None:
    return number.bit_length() - 1 if number > 1 and number.bit_count() == 1 else None


_POWER = immediate("power of two", lambda bits, t: _exponent(t.signed(bits)))
_NEGATIVE_POWER = immediate("negative power of two", lambda bits, t: _exponent(t.signed(-bits & t.max_unsigned)))


def is_integers(t: Type) -> bool:
    return t.is_int and t.lanes > 0 and t.bits > 1


def is_packed(t: Type) -> bool:
    return not t.scalable or t.bits == container(t)


def lanes_extended(t: Type, form: OperandClass) -> OperandClass:
    return VEC if is_packed(t) else form


def z(bits: int, names: str) -> str:
    """Writes these operands as vectors of lanes of one width."""
    return ", ".join(f"${name}:z.{SUFFIXES[bits]}" for name in names)


def mask_for(t: Type) -> Term:
    return var("m", t.with_bits(1))


def destructive(name: str, meaning: Term, source: str, tied: str = "a", **forms: Any) -> Iterator[Instruction]:
    """Yields an instruction that overwrites its first operand, in all lanes or in those that a mask has on."""
    t, d = meaning.type, z(meaning.type.bits, "d")
    yield plain(f"{name} {d}, $g/m, {source}", meaning, tied=tied, given=ALL, **forms)
    if t.scalable:
        yield plain(f"{name} {d}, $m/m, {source}", select(mask_for(t), meaning, var(tied, t)), tied=tied, **forms)


def predicated_binary(name: str, op: Binary, t: Type) -> Iterator[Instruction]:
    a, b = operands(t, "ab")
    yield from destructive(name, op(a, b), z(t.bits, "db"))
    if name in _REVERSIBLE:
        yield from destructive(f"{name}r", op(b, a), z(t.bits, "db"))


def predicated_unary(name: str, meaning: Term, bits: int = 0, form: OperandClass = VEC) -> Iterator[Instruction]:
    """`bits` are those of the source's lanes, if they differ."""
    t = meaning.type
    d, source = z(t.bits, "d"), z(bits or t.bits, "a")
    yield plain(f"{name} {d}, $g/m, {source}", meaning, d=form, given=ALL)
    if t.scalable:
        yield plain(f"{name} {d}, $m/m, {source}", select(mask_for(t), meaning, var("b", t)), tied="b")


def _with_constants(t: Type) -> Iterator[Instruction]:
    a, k = operands(t, "ak")
    table: list[tuple[str, Term, Immediate]] = [
        *(("add", a + k, _ADDEND), ("sub", a + k, _SUBTRAHEND), ("subr", k - a, _ADDEND), ("mul", a * k, _SIGNED_BYTE)),
        *(("uqadd", T.uadd_sat(a, k), _ADDEND), ("uqsub", T.usub_sat(a, k), _ADDEND)),
        *(("sqadd", T.sadd_sat(a, k), _POSITIVE_ADDEND), ("sqsub", T.ssub_sat(a, k), _POSITIVE_ADDEND)),
        *((op.name, op(a, k), _SIGNED_BYTE) for op in (T.smin, T.smax)),
        *((op.name, op(a, k), _BYTE) for op in (T.umin, T.umax)),
        *((name, LOGIC[name](a, k), I.LANE_BITMASK) for name in ("and", "orr", "eor")),
    ]
    for name, meaning, form in table:
        yield plain(f"{name} {z(t.bits, 'dd')}, #$k", meaning, k=form, tied="a")


def _ternary(t: Type) -> Iterator[Instruction]:
    (a, b, c, n), rest = operands(t, "abcn"), z(64, "ddbc")
    for choice in bit_selects(c, a, b):
        for name, meaning in (("bsl", choice), ("nbsl", ~choice)):
            yield plain(f"{name} {rest}", meaning, tied="a")
        for name, inverted in (("bsl1n", a), ("bsl2n", b)):
            yield plain(f"{name} {rest}", substitute([choice], {inverted: ~inverted})[0], tied="a")
    k = var("k", t)
    for name, meaning in (("bsl", a & c | b & k), ("nbsl", ~(a & c | b & k))):
        yield plain(f"{name} {rest}", meaning, tied="a", k=ANY_SPLAT, when=T.eq(k, ~c))
    yield plain(f"eor3 {rest}", a ^ b ^ c, tied="a")
    yield plain(f"bcax {rest}", a ^ b & ~c, tied="a")
    yield plain(f"nbsl {z(64, 'ddbb')}", ~(a & b), tied="a")
    yield plain(f"nbsl {z(64, 'ddbd')}", ~(a | b), tied="a")
    yield plain(f"bsl2n {z(64, 'dddb')}", ~(a ^ b), tied="a")
    rotate, turns = f"xar {z(t.bits, 'ddb')}, #$n", T.ne(n & t.bits - 1, 0)
    yield plain(rotate, T.rotl(a ^ b, n), n=RIGHT_ROTATION, tied="a", when=turns)
    yield plain(rotate, T.rotl(a, n), n=RIGHT_ROTATION, tied="a", when=turns, given={"b": const(0, t)})
    if t.bits >= 32:
        for shift in range(1, 4):
            yield plain(f"adr {z(t.bits, 'd')}, [{z(t.bits, 'ab')}, lsl #{shift}]", a + (b << shift))


def beyond_neon(t: Type) -> Iterator[Instruction]:
    """These serve NEON-sized vectors too, which are the low lanes of the same registers."""
    if t in WORDS[2:]:
        syntax = f"fmov $d:{SUFFIXES[t.bits]}, $a; cnt {z(t.bits, 'd')}, $g/m, {z(t.bits, 'd')}"
        yield plain(syntax, T.ctpop(var("a", t)), d=VEC, given=ALL)
    if not is_integers(t):
        return
    a, b, c = operands(t, "abc")
    yield from _with_constants(t)
    yield from _ternary(t)
    yield from (plain(f"{name} {z(t.bits, 'dab')}", op(a, b)) for name, op in _PRODUCTS.items())
    for name, op in (_SHIFTS | (_DIVISIONS if t.bits >= 32 else {})).items():
        yield from predicated_binary(name, op, t)
    yield from predicated_unary("cnt", T.ctpop(a))
    yield from predicated_unary("rbit", T.bitreverse(a))
    d = z(t.bits, "d")
    yield from destructive("asrd", T.sdiv(a, b), f"{d}, #$b", b=_POWER)
    yield plain(f"asrd {d}, $g/m, {d}, #$b; subr {d}, {d}, #0", T.sdiv(a, b), b=_NEGATIVE_POWER, tied="a", given=ALL)
    if t.scalable or t.bits == 64:
        for name, op in BELOW_64_BITS.items():
            yield from predicated_binary(name, op, t)
        yield from predicated_unary("clz", T.ctlz(a))
        for names, result in ((("mla", "mad"), c + a * b), (("mls", "msb"), c - a * b)):
            yield from destructive(names[0], result, z(t.bits, "ab"), "c")
            yield from destructive(names[1], result, z(t.bits, "bc"))


def arithmetic(t: Type) -> Iterator[Instruction]:
    if not (is_integers(t) and t.scalable):
        return
    (a, b, c), m = operands(t, "abc"), mask_for(t)
    for name, op in (EVERY_WIDTH | LOGIC).items():
        syntax = f"{name} {z(64 if name in LOGIC else t.bits, 'dab')}"
        yield plain(syntax, op(a, b))
        yield from predicated_binary(name, op, t)
        if not is_packed(t):
            yield plain(syntax, op(a, b), d=LANES_ZERO, a=LANES_ZERO, b=LANES_ZERO)
        if name in ("add", "sub", "orr", "eor"):
            yield plain(f"{name} $d, $m/m, $d, $b", op(a, select(m, b, 0)), tied="a")
    yield plain("mla $d, $m/m, $a, $b", c + select(m, a * b, 0), tied="c")
    yield plain("mls $d, $m/m, $a, $b", c - select(m, a * b, 0), tied="c")
    unary = {"neg": -a, "not": ~a, "abs": T.abs_(a), "sqneg": T.ssub_sat(0, a), "cnot": zext(T.eq(a, 0), t)}
    for name, meaning in (unary | ({"revb": T.bswap(a)} if t.bits > 8 else {})).items():
        yield from predicated_unary(name, meaning)
    yield plain("saba $d, $a, $b", c + F.sabd(a, b), tied="c")
    yield plain("uaba $d, $a, $b", c + F.uabd(a, b), tied="c")
    yield plain("sqrdmulh $d, $a, $b", F.fixed_mul_round_sat(a, b))
    yield plain("sqrdmulh $d, $a, $b", T.fixed_mul_round(a, b), when=T.slt(t.min_signed, b))


def shifts(t: Type) -> Iterator[Instruction]:
    if not (is_integers(t) and t.scalable):
        return
    a, b, c = operands(t, "abc")
    for name, shift in _SHIFTS.items():
        amount = BELOW_WIDTH if shift is T.shl else I.RIGHT_SHIFT
        yield plain(f"{name} $d, $a, #$b", shift(a, b), b=amount)
        yield from destructive(name, shift(a, b), "$d, #$b", b=amount)
        yield plain(f"{name} $d, $m/m, $d, $b", shift(a, select(mask_for(t), b, 0)), tied="a")
    yield plain("add $d, $a, $a", a << 1)
    for name, shift in RIGHT_SHIFTS.items():
        yield plain(f"{name}ra $d, $a, #$b", c + shift(a, b), b=I.RIGHT_SHIFT, tied="c")
        if "r" in name:
            yield from destructive(f"{name}hr", shift(a, b), "$d, #$b", b=I.RIGHT_SHIFT)
    for name, shift in (("sqshl", T.sshl_sat), ("uqshl", T.ushl_sat)):
        yield from destructive(name, shift(a, b), "$d, #$b", b=BELOW_WIDTH)
    yield from insertions(t)


def casts(t: Type) -> Iterator[Instruction]:
    if not (is_integers(t) and t.scalable):
        return
    (a,), whole = operands(t, "a"), container(t)
    if not is_packed(t):
        yield plain(f"and {z(whole, 'dd')}, #{t.max_unsigned}", a, d=LANES_ZERO, tied="a")
        yield plain(f"s{EXTENSIONS[t.bits]} {z(whole, 'd')}, $g/m, {z(whole, 'a')}", a, d=LANES_SIGN, given=ALL)
    for wide in (t.with_element(word) for word in WORDS if t.bits < word.bits <= whole):
        (b,) = operands(wide, "a")
        yield plain("", trunc(b, t))
        yield plain("", zext(a, wide), d=LANES_SIGN, a=LANES_ZERO)
        for extension, form in FORMS.items():
            yield plain("", extension(a, wide), d=form, a=form)
            yield plain("", trunc(b, t), d=form, a=lanes_extended(wide, form), when=fits(t.element, extension, b))


def _top(t: Type, name: str) -> Term:
    """Returns the odd lanes of a packed vector, which lie above the even ones' places."""
    return T.deinterleave(var(name, half(t).with_lanes(2 * t.lanes, True)), odd=1)


def bottoms_and_tops(t: Type) -> Iterator[Instruction]:
    """A bottom form reads or writes an unpacked vector. A top form reads or fills the junk between its lanes."""
    if not (is_integers(t) and t.scalable and t.bits > 8):
        return
    (a, b, c, k), low = operands(t, "abck"), half(t)
    ends = {"b": var("a", low)} | ({"t": _top(t, "a")} if is_packed(t) and t.lanes > 1 else {})
    narrow = SUFFIXES[low.bits]
    for end, source in ends.items():
        for sign, extension in SIGNS.items():
            form = addressing_operand(f"{extension} of the {end} lanes", "z1", is_partial=True)
            yield plain("$a:z", extension(source, t), d=form)
            for name, result, tied in long_results(t):
                yield plain(f"{sign}{name}{end} $d, $a.{narrow}, $b.{narrow}", result, a=form, b=form, tied=tied)
            yield plain(f"{sign}addw{end} $d, $a, $b.{narrow}", a + b, b=form)
            yield plain(f"{sign}subw{end} $d, $a, $b.{narrow}", a - b, b=form)
            yield plain(f"{sign}shll{end} $d, $a, #0", extension(source, t))
            yield plain(f"{sign}shll{end} $d, $a, #$k", extension(source, t) << k, k=I.among(range(low.bits)))
    for sign, op in (("u", F.uadd_halves), ("s", F.sadd_halves)):
        yield from destructive(f"{sign}adalp", c + op(a), z(low.bits, "a"), "c")
        yield plain(f"{sign}adalp $d, $g/m, {z(low.bits, 'a')}", op(a), tied="c", given=ALL | {"c": const(0, t)})
    if t.bits >= 32:
        for sign, op in (("u", F.udot_quarters), ("s", F.sdot_quarters)):
            yield plain(f"{sign}dot $d, {z(t.bits // 4, 'ab')}", c + op(a, b), tied="c")
            yield plain(f"{sign}dot $d, {z(t.bits // 4, 'ab')}", op(a, b), tied="c", given={"c": const(0, t)})


def narrowing(t: Type) -> Iterator[Instruction]:
    if not (is_integers(t) and t.scalable):
        return
    amount = I.among(range(1, t.bits + 1))
    if not is_packed(t):
        wide = t.with_bits(2 * t.bits)
        form = LANES_ZERO if is_packed(wide) else VEC
        for name, sources, meaning, when in narrowings(*operands(wide, "xyn")):
            yield plain(f"{name}b $d, {sources}", meaning, when=when, n=amount, d=form)
    elif t.lanes % 2 == 0 and t.bits < 64:
        bottom = var("a", t.with_lanes(t.lanes // 2, True))
        for name, sources, meaning, when in narrowings(*operands(bottom.type.with_bits(2 * t.bits), "xyn")):
            yield plain(f"{name}t $d, {sources}", T.interleave(bottom, meaning), when=when, n=amount, tied="a")


def selects(t: Type) -> Iterator[Instruction]:
    if not t.scalable or t.bits == 1:
        return
    (a, b, k), m, whole = operands(t, "abk"), mask_for(t), z(container(t), "d")
    yield plain("sel $d, $m, $a, $b", select(m, a, b))
    yield plain("mov $d, $m/m, $x", select(m, T.splat(var("x", t.element), t), b), tied="b")
    yield plain("mov $d, $m/m, #$k", select(m, k, b), k=SMALL, tied="b")
    yield plain(f"mov {whole}, $m/z, #$k", select(m, k, 0), d=LANES_SIGN if t.is_int else VEC, k=SMALL)
    if t.is_int:
        yield plain(f"mov {whole}, $m/z, #-1", sext(m, t), d=LANES_SIGN)
        yield from (plain(f"mov {whole}, $m/z, #1", zext(m, t), d=form) for form in FORMS.values())
    if t.bits > 8:
        yield plain("fmov $d, $m/m, #$k", select(m, k, b), k=I.SMALL_FLOAT, tied="b")


def constant(term: Term) -> Iterator[Instruction]:
    """This is a custom selector. To fill each container with the lane's extension costs nothing more."""
    t, bits = term.type, term.attrs[0]
    fills = [(t.bits, bits, VEC)]
    if t.is_int and not is_packed(t):
        fills += [(container(t), bits, LANES_ZERO), (container(t), t.signed(bits), LANES_SIGN)]
    for size, number, form in fills:
        lane, d = T.from_bits(number, T.integer(size)), z(size, "d")
        if (text := SMALL.encode(lane) or I.LANE_BITMASK.encode(lane)) is not None:
            yield plain(f"{'mov' if SMALL.encode(lane) else 'dupm'} {d}, #{text!s}", term, d=form)
        elif size == t.bits and (text := I.small_float(bits, t)):
            yield plain(f"fmov {d}, #{text}", term)
        else:
            yield plain(f"mov {d}, $k", term, d=form, given={"k": lane})
