"""Integer instructions on words and pairs of words, and logic on lane masks."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules.conditions import fits, within
from eqsel.rules.lower.packed32.arithmetic import signed_field
from eqsel.rules.lower.packed32.counts import leading_sign_copies, leading_zeros, trailing_zeros
from eqsel.rules.lower.packed32.dot_products import DOTS, S8, U4, U8, byte_distances
from eqsel.rules.lower.packed32.pairs import borrows
from eqsel.terms import Term, Type, eq, i1, i8, i16, i32, i64, lshr, pair, sext, ule, ult, var, zext
from eqsel.terms.op import LaneOp

from ..instruction import Instruction, Output, operands
from ..operands import BELOW_WIDTH, immediate
from .generations import Generation
from .moves import on
from .registers import HIGH, LOW, LOW_ONES, REGISTER, VGPR, ZERO

SIGNS = {"u": zext, "i": sext}
EXTREMES = {"u": (T.umin, T.umax), "i": (T.smin, T.smax)}
SHIFTS = {"lshlrev_b": T.shl, "lshrrev_b": lshr, "ashrrev_i": T.ashr}
_TESTS = {"eq_u": eq, "ne_u": T.ne, "lt_u": ult, "le_u": ule, "lt_i": T.slt, "le_i": T.sle}
_ANY = immediate("implied", lambda *_: 0)
_FROM_THE_LEFT = immediate("amount from the left", lambda bits, _: 32 - bits if 0 < bits < 32 else None)


def masks(gpu: Generation, t: Type) -> Iterator[Instruction]:
    """The bits of inactive lanes may be anything: a mask reaches `exec` only through an `and`."""
    if t is i1:
        a, b = operands(t, "ab")
        logic = {"and": a & b, "or": a | b, "xor": a ^ b, "and_not1": a & ~b, "or_not1": a | ~b}
        for name, result in (logic | {"nand": ~(a & b), "nor": ~(a | b), "xnor": ~(a ^ b)}).items():
            yield gpu.define(f"s_{name}_b32 $d, $a, $b", result)
        yield gpu.define("s_not_b32 $d, $a", ~a)


def comparisons(gpu: Generation, t: Type) -> Iterator[Instruction]:
    if t in (i32, i64) or (t is i16 and gpu.is_rdna):
        for name, test in _TESTS.items():
            yield from gpu.alu(f"v_cmp_{name}{t.bits} $d, $a, $b", test(*operands(t, "ab")))


def fused(a: Term, b: Term, c: Term) -> dict[str, Term]:
    return {"add3_u": a + b + c, "or3_b": a | b | c, "xor3_b": a ^ b ^ c, "and_or_b": a & b | c}


def wrapping(gpu: Generation, t: Type) -> Iterator[Instruction]:
    """These need nothing of the bits above a narrow value."""
    if t not in (i8, i16, i32) or gpu.has_halves(t):
        return
    a, b, c = operands(t, "abc")
    for name, result in {"add_nc_u": a + b, "sub_nc_u": a - b, "and_b": a & b, "or_b": a | b, "xor_b": a ^ b}.items():
        yield from gpu.alu(f"v_{name}32 $d, $a, $b", result)
    for result in (a & b | ~a & c, (b ^ c) & a ^ c):
        yield from gpu.alu("v_bfi_b32 $d, $a, $b, $c", result)
    yield from gpu.alu("v_bfi_b32 $d, $a, $b, $c", a & b | (k := var("k", t)) & c, {"k": _ANY}, when=eq(a, ~k))
    yield from gpu.alu("v_bfi_b32 $d, $a, 0, $b", ~a & b)
    yield from gpu.alu("v_bfi_b32 $d, $a, $b, -1", ~a | b)
    if t is not i32:
        yield from gpu.alu("v_mul_u32_u24 $d, $a, $b", a * b)
        yield from gpu.alu("v_mad_u32_u24 $d, $a, $b, $c", a * b + c)
        yield gpu.define("v_lshlrev_b32 $d, $b, $a", a << b, {"b": BELOW_WIDTH})
    if gpu.is_rdna:
        yield from gpu.alu("v_xnor_b32 $d, $a, $b", ~(a ^ b))
        for name, result in (fused(a, b, c) | {"xad_u": (a ^ b) + c}).items():
            yield from gpu.alu(f"v_{name}32 $d, $a, $b, $c", result)


def carries(gpu: Generation, t: Type) -> Iterator[Instruction]:
    if t is not i32:
        return
    (a, b), bit = operands(t, "ab"), zext(on, t)

    def with_flag(syntax: str, result: Term, flag: Term) -> Iterator[Instruction]:
        yield from gpu.alu(syntax, result, also=[Output("flag", flag, gpu.mask)])

    yield from with_flag("v_add_co_u32 $d, $flag, $a, $b", a + b, T.uadd_overflow(a, b))
    yield from with_flag("v_sub_co_u32 $d, $flag, $a, $b", a - b, ult(a, b))
    yield from with_flag("v_sub_co_u32 $d, $flag, $a, $b", a - b, borrows(a, b))
    yield from with_flag("v_add_co_ci_u32 $d, $flag, $a, $b, $on", a + b + bit, T.carry_out(a, b, bit))
    yield from with_flag("v_sub_co_ci_u32 $d, $flag, $a, $b, $on", a - b - bit, T.borrow_out(a, b, bit))
    yield from gpu.alu("v_add_co_ci_u32 $d, null, $a, $b, $on", a + b + bit)
    yield from gpu.alu("v_sub_co_ci_u32 $d, null, $a, $b, $on", a - b - bit)
    for name, results in (("add", (a + bit, a - sext(on, t))), ("sub", (a - bit, a + sext(on, t)))):
        for result in results:
            flag = T.carry_out(a, 0, bit) if name == "add" else T.borrow_out(a, 0, bit)
            yield from with_flag(f"v_{name}_co_ci_u32 $d, $flag, $a, 0, $on", result, flag)
    if gpu.is_rdna:
        saturating = {"add_nc_u": T.uadd_sat, "sub_nc_u": T.usub_sat, "add_nc_i": T.sadd_sat, "sub_nc_i": T.ssub_sat}
        for name, op in saturating.items():
            yield from gpu.alu(f"v_{name}32 $d, $a, $b clamp", op(a, b))


def medians(lesser: LaneOp, greater: LaneOp, a: Term, b: Term, c: Term) -> list[tuple[Term, Term | None]]:
    """Returns the ways to write a median of three, each with its condition."""
    in_order = (T.sle if lesser is T.smin else ule)(b, c)
    return [
        (lesser(greater(a, b), c), in_order),
        (greater(lesser(a, c), b), in_order),
        (greater(lesser(a, b), lesser(greater(a, b), c)), None),
        (lesser(greater(a, b), greater(lesser(a, b), c)), None),
    ]


def extremes(gpu: Generation, t: Type) -> Iterator[Instruction]:
    if t is not i32:
        return
    a, b, c = operands(t, "abc")
    for sign, (lesser, greater) in EXTREMES.items():
        for name, op, other in (("min", lesser, greater), ("max", greater, lesser)):
            yield from gpu.alu(f"v_{name}_{sign}32 $d, $a, $b", op(a, b))
            yield from gpu.alu(f"v_{name}3_{sign}32 $d, $a, $b, $c", op(op(a, b), c))
            if gpu.is_rdna:
                both = "minmax" if op is lesser else "maxmin"
                yield from gpu.alu(f"v_{both}_{sign}32 $d, $a, $b, $c", other(op(a, b), c))
        for median, when in medians(lesser, greater, a, b, c)[2 if gpu.is_rdna else 0 :]:
            yield from gpu.alu(f"v_med3_{sign}32 $d, $a, $b, $c", median, when=when)
    yield from gpu.alu("v_sad_u32 $d, $a, $b, 0", T.umax(a, b) - T.umin(a, b))
    yield from gpu.alu("v_sad_u32 $d, $a, $b, $c", T.umax(a, b) - T.umin(a, b) + c)
    yield from gpu.alu("v_sad_u32 $d, $a, $b, 0", T.abs_(a - b), when=T.sle(0, a) & T.sle(0, b))
    for sign, saturate in (("u", T.truncate_usat_u), ("i", T.truncate_ssat_s)):
        syntax = f"v_cvt_pk_{sign}16_{sign}32 $d, $a,"
        yield from gpu.alu(f"{syntax} $b", pair(saturate(a, i16), saturate(b, i16), t))
        yield from gpu.alu(f"{syntax} 0", saturate(a, i16))


def products(gpu: Generation, t: Type) -> Iterator[Instruction]:
    a, b, c = operands(i32, "abc")
    if t is i32:
        yield from gpu.alu("v_mul_lo_u32 $d, $a, $b", a * b)
        yield from gpu.alu("v_sad_u8 $d, $a, $b, $c", byte_distances(a, b, c))
    for (sign, extension), high in zip(SIGNS.items(), (T.umulh, T.smulh), strict=True):
        short, forms = fits(T.integer(24), extension, a, b), {"a": LOW[24], "b": LOW[24]}
        if t is i32:
            yield from gpu.alu(f"v_mul_hi_{sign}32 $d, $a, $b", high(a, b))
            yield from gpu.alu(f"v_mul_{sign}32_{sign}24 $d, $a, $b", a * b, forms, when=short)
            yield from gpu.alu(f"v_mul_hi_{sign}32_{sign}24 $d, $a, $b", high(a, b), forms, when=short)
            yield from gpu.alu(f"v_mad_{sign}32_{sign}24 $d, $a, $b, $c", a * b + c, forms, when=short)
        if t is i32 and gpu.is_rdna:
            product = extension(var("a", i16), t) * extension(var("b", i16), t)
            yield gpu.define(f"v_mad_{sign}32_{sign}16 $d, $a, $b, 0", product, dict.fromkeys("ab", REGISTER))
            yield from gpu.alu(f"v_mad_{sign}32_{sign}16 $d, $a, $b, $c", product + c)
        if t is i64 and gpu.is_rdna:
            syntax = f"v_mul_hi_{sign}32_{sign}24 $d:1, $a, $b; v_mul_{sign}32_{sign}24 $d:0, $a, $b"
            yield gpu.define(syntax, extension(a, t) * extension(b, t), forms, when=short, early=True)
            yield from _wide_products(gpu, f"v_mad_{sign}64_{sign}32 $d, null", extension)
    if t is i32 and gpu.is_rdna:
        yield from gpu.alu("v_dot8_u32_u4 $d, $a, $b, $c", DOTS[U4, U4](a, b, c))
        yield from gpu.alu("v_dot4_u32_u8 $d, $a, $b, $c", DOTS[U8, U8](a, b, c))
        yield from gpu.alu("v_dot4_u32_u8 $d, $a, $b, $c clamp", T.uadd_sat(DOTS[U8, U8](a, b, 0), c))
        for left, right in ((U8, S8), (S8, U8), (S8, S8)):
            signs = f"neg_lo:[{left.is_signed:d},{right.is_signed:d},0]"
            yield from gpu.alu(f"v_dot4_i32_iu8 $d, $a, $b, $c {signs}", DOTS[left, right](a, b, c))


def _wide_products(gpu: Generation, syntax: str, extension: LaneOp) -> Iterator[Instruction]:
    """On gfx1100 the result must not overlap a source."""
    (a, b), (x, y, z) = operands(i32, "ab"), operands(i64, "xyz")
    yield gpu.define(f"{syntax}, $x:0, $y:0, 0", x * y, when=fits(i32, extension, x, y), early=True)
    constant = immediate("literal factor", lambda bits, _: hex(bits & i32.max_unsigned))
    for product, forms, when, right in (
        (extension(a, i64) * extension(b, i64), {}, None, "$b"),
        (extension(a, i64) * y, {"y": constant}, fits(i32, extension, y), "$y"),
    ):
        yield from gpu.alu(f"{syntax}, $a, {right}, 0", product, forms, when=when, early=True)
        yield from gpu.alu(f"{syntax}, $a, {right}, $z", product + z, forms, when=when, early=True)


def shifts(gpu: Generation, t: Type) -> Iterator[Instruction]:
    """Only the low bits of an amount are read."""
    (a, b, c), n = operands(t, "abc"), var("n", i32)
    for name, shift in SHIFTS.items():
        if t is i32:
            yield from gpu.alu(f"v_{name}32 $d, $n, $a", shift(a, n), {"n": LOW[5]}, when=ult(n, 32))
        if t is i64:
            yield from gpu.alu(f"v_{name}64 $d, $n, $a", shift(a, zext(n, t)), {"n": LOW[6]}, when=ult(n, 64))
            yield gpu.define(f"v_{name}64 $d, $b:0, $a", shift(a, b), when=ult(b, 64))
            yield gpu.define(f"v_{name}64 $d, $b, $a", shift(a, b), {"b": BELOW_WIDTH})
    if t is i64 and gpu.is_rdna and not gpu.has_scalars:  # A kernel shares the shift among its arrays.
        # An index into an array. Each word of the sum is cheaper from the words of the shift, which misleads selection.
        syntax = "v_lshlrev_b64 $t, $b, $a; v_add_co_u32 $d:0, $m, $c:0, $t:0; v_add_co_ci_u32 $d:1, $m, $c:1, $t:1, $m"
        scratch = [Output("t", t, VGPR), Output("m", i1, gpu.mask)]
        yield gpu.define(syntax, (a << b) + c, {"b": BELOW_WIDTH}, when=within(b, 2, 4), also=scratch, tied="c")
    if t is not i32:
        return
    amount, short = {"n": LOW[5]}, ult(n, 32)
    yield from gpu.alu("v_alignbit_b32 $d, $a, $b, $n", T.fshr(a, b, n), amount)
    yield from gpu.alu("v_alignbit_b32 $d, $a, $b, $n", T.fshl(a, b, n), {"n": _FROM_THE_LEFT})
    yield gpu.define("v_alignbit_b32 $d, $a, $a, $n", T.rotl(a, n), {"n": _FROM_THE_LEFT})
    # RDNA3 reads two bits of the count, but the first generation's manual says five.
    in_range = None if gpu.is_rdna else ult(n, 4)
    for bits in (n << 3, n << 3 & 24):
        yield from gpu.alu("v_alignbyte_b32 $d, $a, $b, $n", T.fshr(a, b, bits), amount, when=in_range)
    for narrow in (i8, i16):  # The junk above is shifted out.
        raised, far = zext(var("a", narrow), t) << n, within(n, 32 - narrow.bits, 31)
        yield gpu.define("v_lshlrev_b32 $d, $n, $a", raised, {"n": BELOW_WIDTH}, when=far)
        if gpu.is_rdna:
            yield from gpu.alu("v_lshl_or_b32 $d, $a, $n, $c", raised | c, {"a": VGPR, "n": BELOW_WIDTH}, when=far)
    if gpu.is_rdna:
        yield from gpu.alu("v_lshl_add_u32 $d, $a, $n, $c", (a << n) + c, amount, when=short)
        yield from gpu.alu("v_lshl_or_b32 $d, $a, $n, $c", a << n | c, amount, when=short)
        yield from gpu.alu("v_add_lshl_u32 $d, $a, $b, $n", a + b << n, amount, when=short)


def fields(gpu: Generation, t: Type) -> Iterator[Instruction]:
    a, n, k = operands(t, "ank")
    if t in (i8, i16):
        forms = {"d": ZERO, "n": BELOW_WIDTH, "k": LOW_ONES}
        yield gpu.define("v_bfe_u32 $d, $a, $n, $k", lshr(a, n) & k, forms, when=ule(n, T.ctlz(k)))
    if t is i16:
        yield gpu.define("v_bfrev_b32 $d, $a", T.bitreverse(a), {"d": HIGH})
    if t is not i32:
        return
    amount, short = {"n": LOW[5]}, ult(n, 32)
    yield from gpu.alu("v_bfe_u32 $d, $a, $n, $k", lshr(a, n) & k, amount | {"k": LOW_ONES}, when=short)
    yield from gpu.alu("v_bfe_u32 $d, $a, 0, $n", a & (1 << n) + -1, amount, when=short)
    yield from gpu.alu("v_bfe_u32 $d, $a, 0, $n", a & ~(-1 << n), amount, when=short)
    yield from gpu.alu("v_bfm_b32 $d, $n, 0", (1 << n) + -1, amount, when=short)
    both = {"n": BELOW_WIDTH, "k": BELOW_WIDTH}
    yield gpu.define("v_bfe_i32 $d, $a, $n, $k", signed_field(a, n, k), both, when=ule(n + k, 32) & ult(0, k))
    yield from gpu.alu("v_bfrev_b32 $d, $a", T.bitreverse(a), {"a": VGPR})
    yield gpu.define("v_bcnt_u32_b32 $d, $a, 0", T.ctpop(a))
    yield from gpu.alu("v_bcnt_u32_b32 $d, $a, $k", T.ctpop(a) + k, {"a": VGPR})
    for name, marked, count in (("clz_i32_u32", leading_zeros, T.ctlz), ("ctz_i32_b32", trailing_zeros, T.cttz)):
        yield gpu.define(f"v_{name} $d, $a", marked(a))
        yield gpu.define(f"v_{name} $d, $a", count(a), when=T.ne(a, 0))
    yield gpu.define("v_cls_i32 $d, $a", leading_sign_copies(a))
    for narrow in (i8, i16):  # The bit that is set hides the junk above it.
        syntax = f"v_or_b32 $d, {1 << narrow.bits:#x}, $a; v_ctz_i32_b32 $d, $d"
        yield gpu.define(syntax, T.cttz(zext(var("a", narrow), t) | 1 << narrow.bits))
