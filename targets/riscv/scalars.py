"""Integer instructions on general registers."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules.conditions import fits
from eqsel.terms import Type, eq, i1, i8, i16, i32, i64, lshr, ne, select, sext, sle, slt, ule, ult, var, zext
from eqsel.terms.types import WORDS

from ..instruction import Instruction, operands
from ..operands import ALL_BUT_ONE_BIT, BELOW_WIDTH, NOTHING, RIGHT_ROTATION, SINGLE_BIT, OperandClass, immediate
from ..widths import Extended, width_aliases
from .operations import fill_bytes
from .registers import BRANCH, GPR, IMM12, SCRATCH, SIGN, ZERO, define, whole

c = var("c", i1)
SMALL = immediate("0..2047", lambda bits, _: bits if bits < 2048 else None)
LOW_BITS = immediate("low bits", lambda bits, _: 64 - bits.bit_length() if bits and bits & bits + 1 == 0 else None)
HIGH_BITS = immediate(
    "high bits", lambda bits, t: low.bit_length() if bits and (low := bits ^ t.max_unsigned) & low + 1 == 0 else None
)
VSCALE_TIMES = immediate(
    "power of two from 16", lambda bits, _: bits.bit_length() - 4 if bits.bit_count() == 1 and bits >= 16 else None
)
_ABOVE = immediate("zeros above", lambda bits, _: 64 - bits.bit_length() if bits else None)
_TWO_ADDENDS = immediate(
    "two of 12 bits", lambda bits, t: k if 2047 < abs(k := t.signed(bits)) < 4095 else None, sample="4000"
)
# Its place and the rest are written as one number, which the assembler takes apart.
_BIT_AND_SMALL = immediate(
    "one bit and 0..2047",
    lambda bits, _: bits.bit_length() - 1 << 11 | bits & 2047 if (bits >> 11).bit_count() == 1 else None,
)
_DIVISIONS = {"div": (T.sdiv, SIGN), "rem": (T.srem, SIGN), "divu": (T.udiv, ZERO), "remu": (T.urem, ZERO)}
_EXTENSIONS = {
    zext: (ZERO, {i1: "andi $d, $a, 1", i8: "andi $d, $a, 255", i16: "zext.h $d, $a", i32: "zext.w $d, $a"}),
    sext: (
        SIGN,
        {i1: "slli $d, $a, 63; srai $d, $d, 63", i8: "sext.b $d, $a", i16: "sext.h $d, $a", i32: "sext.w $d, $a"},
    ),
}


def _word(t: Type) -> tuple[str, OperandClass]:
    """Returns the suffix of the instructions that work on 32 bits, and the form that they leave."""
    return ("w", SIGN) if t is i32 else ("", GPR)


def _extended(t: Type) -> list[OperandClass]:
    return [GPR] if t is i64 else [SIGN, ZERO]


def casts(t: Type) -> Iterator[Instruction]:
    if t not in (i1, i8, i16, i32):
        return
    (a,) = operands(t, "a")
    yield from (define(syntax[t], a, d=form) for form, syntax in _EXTENSIONS.values())
    yield from width_aliases(define, t, {64: Extended(ZERO, SIGN)})
    if t is i1:
        yield define("neg $d, $a", a, d=SIGN, a=ZERO)


def logic(t: Type) -> Iterator[Instruction]:
    if t not in (i1, *WORDS):
        return
    a, b = operands(t, "ab")
    for form in dict.fromkeys((GPR, *_extended(t))):
        for name, result in (("and", a & b), ("or", a | b), ("xor", a ^ b)):
            yield define(f"{name} $d, $a, $b", result, d=form, a=form, b=form)
            yield define(f"{name}i $d, $a, $b", result, d=form, a=form, b=SMALL if form is ZERO else IMM12)
        yield define("andn $d, $a, $b", a & ~b, d=form, a=form, b=GPR if form is ZERO else form)
        if form is not ZERO:
            yield define("orn $d, $a, $b", a | ~b, d=form, a=form, b=form)
            yield define("xnor $d, $a, $b", ~(a ^ b), d=form, a=form, b=form)
    yield define("andi $d, $a, $b", a & b, d=ZERO, b=SMALL)
    yield define("and $d, $a, $b", a & b, d=ZERO, b=whole(t, ZERO))


def arithmetic(t: Type) -> Iterator[Instruction]:
    if t not in WORDS:
        return
    (a, b, k), (w, out) = operands(t, "abk"), _word(t)
    for op in (T.add, T.sub, T.mul):
        name, result = op.name, op(a, b)
        yield define(f"{name}{w} $d, $a, $b", result, d=out)
        if t is not i64:
            for form, extension in ((SIGN, sext), (ZERO, zext)):
                exact = op(*[extension(each, i64) for each in (a, b)])
                yield define(f"{name} $d, $a, $b", result, d=form, a=form, b=form, when=fits(t, extension, exact))
    yield define(f"addi{w} $d, $a, $b", a + b, d=out, b=IMM12)
    if t is not i8:
        yield define(f"addi{w} $d, $a, $b/2; addi{w} $d, $d, $b-($b/2)", a + b, d=out, b=_TWO_ADDENDS)
    yield define(f"neg{w} $d, $a", -a, d=out)
    if t.bits < 64:
        yield define(f"neg {SCRATCH}, $a; max $d, {SCRATCH}, $a", T.abs_(a), d=ZERO, a=SIGN)
    if t is i32:
        yield define(f"negw {SCRATCH}, $a; max $d, {SCRATCH}, $a", T.abs_(a), d=SIGN, a=SIGN)
    yield from (define(f"sh{by}add $d, $a, $b", (a << by) + b) for by in (1, 2, 3))
    signed = whole(t, SIGN)
    for name, result in (("min", T.smin(a, b)), ("max", T.smax(a, b))):
        yield define(f"{name} $d, $a, $b", result, d=signed, a=signed, b=signed)
        yield define(f"{name} $d, $a, zero", result, d=signed, a=signed, b=NOTHING)
    for form in _extended(t):
        for name, result in (("minu", T.umin(a, b)), ("maxu", T.umax(a, b))):
            yield define(f"{name} $d, $a, $b", result, d=form, a=form, b=form)
    for name, (op, form) in _DIVISIONS.items():
        form = GPR if t.bits >= 32 else form
        yield define(f"{name}{'w' if t is not i64 else ''} $d, $a, $b", op(a, b), d=out, a=form, b=form)
    if t is i64:
        x = zext(var("a", i32), i64)
        yield define("mulh $d, $a, $b", T.smulh(a, b))
        yield define("mulhu $d, $a, $b", T.umulh(a, b))
        yield define("add.uw $d, $a, $b", x + b)
        yield from (define(f"sh{by}add.uw $d, $a, $b", (x << by) + b) for by in (1, 2, 3))
        yield define("slli.uw $d, $a, $k", x << k, k=BELOW_WIDTH)


def vector_length(t: Type) -> Iterator[Instruction]:
    if t is i64:
        (k,), read = operands(t, "k"), "csrr $d, vlenb"
        yield define(f"{read}; srli $d, $d, 3", T.vscale())
        for distance in (1, 2, 3):
            rest = f"; srli $d, $d, {3 - distance}" if distance < 3 else ""
            yield from (define(read + rest, each) for each in (T.vscale() << distance, T.vscale() * (1 << distance)))
        yield define(f"{read}; slli $d, $d, $k", T.vscale() * k, k=VSCALE_TIMES)


def shifts(t: Type) -> Iterator[Instruction]:
    """The hardware takes an amount modulo 64, or modulo 32 in the `w` forms."""
    if t not in WORDS:
        return
    (a, n), (w, out) = operands(t, "an"), _word(t)
    period = 32 if t is i32 else 64
    for name, shift, form in (("sll", T.shl, GPR), ("srl", lshr, ZERO), ("sra", T.ashr, SIGN)):
        reads, gives = (GPR, out) if t.bits >= 32 else (form, form)
        yield define(f"{name}i{w} $d, $a, $n", shift(a, n), d=gives, a=reads, n=BELOW_WIDTH)
        yield define(f"{name}{w} $d, $a, $n", shift(a, n), d=gives, a=reads, when=ult(n, period))
        yield define(f"{name}{w} $d, $a, $n", shift(a, n & period - 1), d=gives, a=reads)
        for narrow in (word for word in WORDS if word.bits < t.bits):
            yield define(f"{name}{w} $d, $a, $n", shift(a, zext(var("n", narrow) & period - 1, t)), d=gives, a=reads)
    for narrow in (word for word in WORDS if word.bits < t.bits):  # The junk above is shifted out.
        far = ule(t.bits - narrow.bits, n)
        yield define(f"slli{w} $d, $a, $n", zext(var("a", narrow), t) << n, d=out, n=BELOW_WIDTH, when=far)
    if t is i32:
        yield define("srliw $d, $a, $n", lshr(a, n), d=ZERO, n=BELOW_WIDTH, when=ult(0, n))
    if t.bits >= 32:
        yield from (define(f"rol{w} $d, $a, $n", T.rotl(a, each), d=out) for each in (n, n & period - 1))
        yield define(f"ror{w} $d, $a, $n", T.rotl(a, -n), d=out)
        yield define(f"rori{w} $d, $a, $n", T.rotl(a, n), d=out, n=RIGHT_ROTATION)


def bits(t: Type) -> Iterator[Instruction]:
    if t not in WORDS:
        return
    (a, k, n), (w, _) = operands(t, "akn"), _word(t)
    yield define(f"cpop{w} $d, $a", T.ctpop(a), d=ZERO, a=GPR if t.bits >= 32 else ZERO)
    if t.bits >= 32:
        yield define(f"clz{w} $d, $a", T.ctlz(a), d=ZERO)
        yield define(f"ctz{w} $d, $a", T.cttz(a), d=ZERO)
    else:
        yield define(f"bseti $d, $a, {t.bits}; ctz $d, $d", T.cttz(a), d=ZERO)
    if t is i64:
        yield define("orc.b $d, $a", fill_bytes(a))
    if t is not i8:
        yield define("rev8 $d, $a" + (f"; srli $d, $d, {64 - t.bits}" if t is not i64 else ""), T.bswap(a), d=ZERO)
    for narrow in (each for each in (i16, i32) if each.bits < t.bits):
        yield define(_EXTENSIONS[zext][1][narrow], a & narrow.max_unsigned, d=ZERO)
    yield define("slli $d, $a, $k; srli $d, $d, $k", a & k, d=ZERO, k=LOW_BITS)
    yield define("srli $d, $a, $k; slli $d, $d, $k", a & k, k=HIGH_BITS)
    is_inside = ule(n, T.ctlz(k))
    syntax = "slli $d, $a, $k-$n; srli $d, $d, $k"
    yield define(syntax, lshr(a, n) & k, d=ZERO, n=BELOW_WIDTH, k=LOW_BITS, when=is_inside)
    if t.bits < 32:  # The mask hides the junk.
        yield define(
            "srli $d, $a, $n; and $d, $d, $k", lshr(a, n) & k, d=ZERO, n=BELOW_WIDTH, k=ZERO, when=is_inside, early=True
        )
    syntax = "slli $d, $a, $k+$n; srli $d, $d, $k"
    yield define(syntax, a << n & k, d=ZERO, n=BELOW_WIDTH, k=_ABOVE, when=eq(k + (1 << n) & k, 0) & eq(T.cttz(k), n))
    syntax = "srli $d, $a, $k-$n; slli $d, $d, $k"
    yield define(syntax, a << n & k, n=BELOW_WIDTH, k=HIGH_BITS, when=ult(n, T.cttz(k)))
    if t is not i8:
        for small, single, op in (("ori", "bseti", T.or_), ("xori", "binvi", T.xor)):
            yield define(f"{small} $d, $a, $k&2047; {single} $d, $d, $k>>11", op(a, k), k=_BIT_AND_SMALL)
    yield define("bexti $d, $a, $n", lshr(a, n) & 1, d=ZERO, n=BELOW_WIDTH)
    yield define("bexti $d, $a, $k", ne(a & k, 0), d=ZERO, k=SINGLE_BIT)
    yield define("bseti $d, $a, $k", a | k, k=SINGLE_BIT)
    yield define("binvi $d, $a, $k", a ^ k, k=SINGLE_BIT)
    yield define("bclri $d, $a, $k", a & k, k=ALL_BUT_ONE_BIT)
    for place, when in ((n, ult(n, t.bits)), *([(n & 63, None)] if t is i64 else [])):
        yield define("bset $d, zero, $n", 1 << place, d=ZERO, when=when)
        yield define("bext $d, $a, $n", lshr(a, place) & 1, d=ZERO, when=when)
        for name, result in (("bset", a | 1 << place), ("binv", a ^ 1 << place), ("bclr", a & ~(1 << place))):
            yield define(f"{name} $d, $a, $n", result, when=when)


def comparisons(t: Type) -> Iterator[Instruction]:
    """Unsigned order and equality survive either extension, if both operands have the same."""
    if t not in WORDS:
        return
    (a, b), signed = operands(t, "ab"), whole(t, SIGN)
    yield define("slt $d, $a, $b", slt(a, b), d=ZERO, a=signed, b=signed)
    yield define("slti $d, $a, $b", slt(a, b), d=ZERO, a=signed, b=IMM12)
    yield define("sgtz $d, $a", slt(0, a), d=ZERO, a=signed)
    for name, test in (("blt", slt(a, b)), ("bge", sle(b, a))):
        yield define(f"{name} $a, $b", test, d=BRANCH, a=signed, b=signed)
    for name, test in (("bltz", slt(a, 0)), ("bgez", slt(-1, a)), ("bgtz", slt(0, a)), ("blez", slt(a, 1))):
        yield define(f"{name} $a", test, d=BRANCH, a=signed)
    for form in _extended(t):
        small = SMALL if form is ZERO else IMM12
        yield define("sltu $d, $a, $b", ult(a, b), d=ZERO, a=form, b=form)
        yield define("sltiu $d, $a, $b", ult(a, b), d=ZERO, a=form, b=small)
        for name, op in (("eq", eq), ("ne", ne)):
            yield define(f"s{name}z $d, $a", op(a, 0), d=ZERO, a=form)
            yield define(f"xor $d, $a, $b; s{name}z $d, $d", op(a, b), d=ZERO, a=form, b=form)
            yield define(f"xori $d, $a, $b; s{name}z $d, $d", op(a, b), d=ZERO, a=form, b=small)
            yield define(f"binvi $d, $a, $b; s{name}z $d, $d", op(a, b), d=ZERO, a=form, b=SINGLE_BIT, when=sle(0, b))
            yield define(f"b{name}z $a", op(a, 0), d=BRANCH, a=form)
        for name, result in (("beq", eq(a, b)), ("bne", ne(a, b)), ("bltu", ult(a, b)), ("bgeu", ule(b, a))):
            yield define(f"{name} $a, $b", result, d=BRANCH, a=form, b=form)


def selects(t: Type) -> Iterator[Instruction]:
    """There is no conditional move, so a branch skips a move."""
    if t.lanes:
        return
    a, b = operands(t, "ab")
    if t is i1:
        yield define("bnez $a", a, d=BRANCH, a=ZERO)
        yield define("beqz $a", ~a, d=BRANCH, a=ZERO)
    elif t.is_float:
        yield define("$c, 2f; fmv.d $d, $b; 2:", select(c, a, b), c=BRANCH, tied="a")
    if t in WORDS:
        for form in dict.fromkeys((GPR, *_extended(t))):
            for move, source in (("mv", form), ("li", SMALL if form is ZERO else IMM12)):
                yield define(
                    f"$c, 2f; {move} $d, $b; 2:", select(c, a, b), d=form, a=form, b=source, c=BRANCH, tied="a"
                )
