"""Shifts and bit manipulation on general registers."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules.combine.bit_maps import deposit_bits, extract_bits
from eqsel.terms import Type, eq, i64, lshr, ne, ult, var
from eqsel.terms.types import WORDS

from ..instruction import Instruction, Output, operands
from ..operands import ALL_BUT_ONE_BIT, BELOW_WIDTH, RIGHT_ROTATION, SINGLE_BIT, signed_between
from .features import Cpu
from .registers import GPR, SIGN32, VEC, ZERO, ZERO32, flagged, plain, written_form
from .scalars import at_least_32, conditions, tests_of, wrapped_amounts
from .vectors import bit_matrix

_IN_CL = {"n": "rcx"}


def shifts(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    """The hardware takes an amount modulo 32, or modulo 64."""
    if t not in WORDS:
        return
    (a, b, n), w, out = operands(t, "abn"), t.bits, written_form(t)
    period = max(w, 32)
    for name, shift, extended in (("shl", T.shl, GPR), ("shr", lshr, ZERO32), ("sar", T.ashr, SIGN32)):
        yield flagged(f"{name} $d:{w}, $n", shift(a, n), d=out, n=BELOW_WIDTH, tied="a")
        if w < 32:  # A narrow shift leaves the rest of the register alone.
            yield flagged(f"{name} $d:{w}, $n", shift(a, n), d=ZERO, a=ZERO, n=BELOW_WIDTH, tied="a")
        for amount, when in ((n, ult(n, period)), *((wrapped, None) for wrapped in wrapped_amounts(t))):
            if "bmi2" in cpu:
                yield plain(
                    f"{name}x $d, $a, $n:{period}", shift(a, amount), d=out, a=at_least_32(t, extended), when=when
                )
            else:
                yield flagged(f"{name} $d:{w}, cl", shift(a, amount), tied="a", pinned=_IN_CL, when=when)
    for narrow in (word for word in WORDS if word.bits < w >= 32):  # The junk above it is shifted out.
        far = signed_between(w - narrow.bits, w - 1)
        yield flagged("shl $d, $n", T.zext(var("a", narrow), t) << n, d=out, n=far, tied="a")
    yield flagged(f"rol $d:{w}, cl", T.rotl(a, n), tied="a", pinned=_IN_CL)
    yield flagged(f"ror $d:{w}, cl", T.rotl(a, -n), tied="a", pinned=_IN_CL)
    if w >= 32 and "bmi2" in cpu:
        yield plain("rorx $d, $a, $n", T.rotl(a, n), d=out, n=RIGHT_ROTATION)
    else:
        yield flagged(f"rol $d:{w}, $n", T.rotl(a, n), n=BELOW_WIDTH, tied="a")
    if w >= 16:
        yield flagged(f"shld $d:{w}, $b:{w}, $n", T.fshl(a, b, n), n=BELOW_WIDTH, tied="a")
        yield flagged(f"shrd $d:{w}, $a:{w}, $n", T.fshr(a, b, n), n=BELOW_WIDTH, tied="b")
    if w >= 32:
        yield flagged("shld $d, $b, cl", T.fshl(a, b, n), tied="a", pinned=_IN_CL)
        yield flagged("shrd $d, $a, cl", T.fshr(a, b, n), tied="b", pinned=_IN_CL)


def counts(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    """`bsr` and `bsf` of zero leave their destination as it was."""
    if t not in WORDS:
        return
    (a,), w = operands(t, "a"), t.bits
    yield flagged("popcnt $d, $a", T.ctpop(a), d=ZERO, a=at_least_32(t, ZERO32))
    if w < 32:
        return
    if "lzcnt" in cpu:
        yield flagged("lzcnt $d, $a", T.ctlz(a), d=ZERO)
    else:
        yield flagged(f"bsr $d, $a; xor $d:32, {w - 1}", T.ctlz(a), d=ZERO, when=ne(a, 0))
        for place in (T.ctlz(a) ^ w - 1, w - 1 - T.ctlz(a)):
            yield flagged("bsr $d, $a", place, d=ZERO, when=ne(a, 0))
        yield flagged(f"mov $d:32, {2 * w - 1}; bsr $d, $a; xor $d:32, {w - 1}", T.ctlz(a), d=ZERO, early=True)
    if "bmi" in cpu:
        yield flagged("tzcnt $d, $a", T.cttz(a), d=ZERO)
    else:
        yield flagged("bsf $d, $a", T.cttz(a), d=ZERO, when=ne(a, 0))
        yield flagged(f"mov $d:32, {w}; bsf $d, $a", T.cttz(a), d=ZERO, early=True)


def fields(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if t not in WORDS:
        return
    (a, b, n), out = operands(t, "abn"), written_form(t)
    if "bmi" in cpu:
        for syntax, result in (("andn $d, $a, $b", ~a & b), ("blsr $d, $a", a & a + -1), ("blsi $d, $a", a & -a)):
            yield flagged(syntax, result, d=out, also=tests_of(result) if t.bits >= 32 else ())
        yield flagged("blsmsk $d, $a", a ^ a + -1, d=out)
    if t.bits == 16:
        yield flagged("rol $d:16, 8", T.bswap(a), tied="a")
    if t.bits < 32:
        return
    yield plain("bswap $d", T.bswap(a), d=out, tied="a")
    if "bmi2" in cpu:
        for low_bits in (~(-1 << n), (1 << n) + -1):
            yield flagged("bzhi $d, $a, $n", a & low_bits, d=out, when=ult(n, 256))
        yield flagged("bzhi $d, $a, $n", a & ~(-1 << (n & 0xFF)), d=out)
    if cpu.deposits:
        for name, op in (("pdep", deposit_bits), ("pext", extract_bits)):
            yield plain(f"{name} $d, $a, $b", op(a, b), d=out)
    for place, when in ((n, ult(n, t.bits)), *((wrapped, None) for wrapped in wrapped_amounts(t))):
        bit = 1 << place
        before = conditions(b=ne(a & bit, 0), ae=eq(a & bit, 0))
        for name, result in (("bts", a | bit), ("btc", a ^ bit), ("btr", a & ~bit)):
            yield flagged(f"{name} $d, $n:{t.bits}", result, d=out, tied="a", when=when, also=before)
    if t is i64:
        yield flagged("bts $d, $b", a | b, b=SINGLE_BIT, tied="a")
        yield flagged("btc $d, $b", a ^ b, b=SINGLE_BIT, tied="a")
        yield flagged("btr $d, $b", a & b, b=ALL_BUT_ONE_BIT, tied="a")


def reversals(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    """GFNI reverses the bits of each byte."""
    if t in WORDS and "gfni" in cpu:
        (a,), move = operands(t, "a"), "vmovq" if t is i64 else "vmovd"
        syntax = f"{move} $t, $a; vgf2p8affineqb $t, $t, xmmword ptr [rip + $k], 0; {move} $d, $t"
        swap = {8: "", 16: "; rol $d:16, 8"}.get(t.bits, "; bswap $d")
        scratch, matrix = Output("t", t.with_lanes(1), VEC), bit_matrix(T.bitreverse, 128)
        yield flagged(syntax + swap, T.bitreverse(a), also=[scratch], data={"k": matrix})
