"""Lane-wise integer instructions on vectors, and masks."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules.conditions import fits
from eqsel.terms import Term, Type, eq, from_bits, i1, i32, lshr, select, sext, slt, ult, zext
from eqsel.terms.term import constant_lanes

from ..forms import BELOW_WIDTH, Data, Immediate, immediate
from ..instruction import Instruction, operands
from .registers import MASKS, MEM, POOL, holds, plain, pointer, register_bits, view_of
from .scalars import NOTHING

SUFFIXES = {8: "b", 16: "w", 32: "d", 64: "q"}
ALL_ONES = immediate("all ones", lambda bits, t: -1 if bits == t.max_unsigned else None)
_BINARY = {  # with the lane widths that each has
    "vpadd{}": (T.add, (8, 16, 32, 64)),
    "vpsub{}": (T.sub, (8, 16, 32, 64)),
    "vpand": (T.and_, (8, 16, 32, 64)),
    "vpor": (T.or_, (8, 16, 32, 64)),
    "vpxor": (T.xor, (8, 16, 32, 64)),
    "vpandn": (lambda a, b: ~a & b, (8, 16, 32, 64)),
    "vpmull{}": (T.mul, (16, 32)),
    "vpmulhw": (T.smulh, (16,)),
    "vpmulhuw": (T.umulh, (16,)),
    "vpmulhrsw": (T.fixed_mul_round, (16,)),
    "vpmins{}": (T.smin, (8, 16, 32)),
    "vpmaxs{}": (T.smax, (8, 16, 32)),
    "vpminu{}": (T.umin, (8, 16, 32)),
    "vpmaxu{}": (T.umax, (8, 16, 32)),
    "vpadds{}": (T.sadd_sat, (8, 16)),
    "vpsubs{}": (T.ssub_sat, (8, 16)),
    "vpaddus{}": (T.uadd_sat, (8, 16)),
    "vpsubus{}": (T.usub_sat, (8, 16)),
    "vpavg{}": (T.uavg_round, (8, 16)),
    "vpsllv{}": (T.shl, (32, 64)),
    "vpsrlv{}": (lshr, (32, 64)),
    "vpsrav{}": (T.ashr, (32,)),
}


def _is_integers(t: Type) -> bool:
    return t.is_int and t.lanes > 0 and t.bits > 1


def with_memory(syntax: str, meaning: Term, last: Term, **options: object) -> Iterator[Instruction]:
    """The instruction, and its twin that reads its last source from memory, where that is a whole register's worth."""
    yield plain(syntax, meaning, **options)  # type: ignore[arg-type]
    if last.type.size in (128, 256) or (last.type.is_float and not last.type.lanes):
        folded = syntax.replace(f"${last.name}:{view_of(last.type)}", f"${last.name}").replace(
            f"${last.name}", f"{pointer(last.type.size)} ${last.name}"
        )
        yield plain(folded, meaning, **{**options, last.name: MEM})  # type: ignore[arg-type]


def constants(t: Type) -> Iterator[Instruction]:
    if (t.lanes or t.is_float) and t.bits > 1:
        (k,), bits = operands(t, "k"), register_bits(t)
        yield plain("vpxor $d:x, $d:x, $d:x", k, k=NOTHING)
        yield plain("vpcmpeqd $d, $d, $d", k, k=ALL_ONES)
        padded = Immediate("pool", sample=POOL.sample, encode=lambda constant: Data.of(constant, bits // 8))
        yield plain(f"vmovdqa $d, {pointer(bits)} [rip + $k]", k, k=padded)


def arithmetic(t: Type) -> Iterator[Instruction]:
    if not _is_integers(t):
        return
    (a, b), suffix = operands(t, "ab"), SUFFIXES[t.bits]
    for name, (op, widths) in _BINARY.items():
        if t.bits in widths:
            yield from with_memory(f"{name.format(suffix)} $d, $a, $b", op(a, b), b)  # type: ignore[operator]
    if t.bits < 64:
        yield from with_memory(f"vpabs{suffix} $d, $a", T.abs_(a), a)
    for name, shift in (("vpsll", T.shl), ("vpsrl", lshr), ("vpsra", T.ashr)):
        if t.bits > 8 and (name, t.bits) != ("vpsra", 64):
            yield plain(f"{name}{suffix} $d, $a, $b", shift(a, b), b=BELOW_WIDTH)
    yield plain(f"vpadd{suffix} $d, $a, $a", a << 1)
    if t.bits == 64:
        low = i32.max_unsigned
        yield from with_memory("vpmuludq $d, $a, $b", (a & low) * (b & low), b)
        yield from with_memory("vpmuludq $d, $a, $b", (a & low) * b, b, when=fits(i32, zext, b))
        yield from with_memory("vpmuludq $d, $a, $b", a * b, b, when=fits(i32, zext, a, b))
        yield from with_memory("vpmuldq $d, $a, $b", a * b, b, when=fits(i32, sext, a, b))


def comparisons(t: Type) -> Iterator[Instruction]:
    if _is_integers(t):
        (a, b), suffix, mask, view = operands(t, "ab"), SUFFIXES[t.bits], MASKS[t.bits], view_of(t)
        yield from with_memory(f"vpcmpeq{suffix} $d:{view}, $a, $b", eq(a, b), b, d=mask)
        yield from with_memory(f"vpcmpgt{suffix} $d:{view}, $a, $b", slt(b, a), b, d=mask)
        yield plain("", slt(a, 0), d=mask, when=ult(a + 1, 2))
        yield plain("", sext(operands(t.with_bits(1), "a")[0], t), a=mask)


def selects(t: Type) -> Iterator[Instruction]:
    if (t.lanes or t.is_float) and t.bits > 1:
        (a, b), (c,) = operands(t, "ab"), operands(t.with_bits(1), "c")
        name = {32: "vblendvps", 64: "vblendvpd"}.get(t.bits, "vpblendvb")
        yield plain(f"{name} $d, $b, $a, $c:{view_of(t)}", select(c, a, b), c=MASKS[t.bits])
        if t.is_int and t.bits != 16:
            (s,) = operands(t, "s")
            yield plain(f"{name} $d, $b, $a, $s", select(slt(s, 0), a, b))


def masks(t: Type) -> Iterator[Instruction]:
    for bits, form in MASKS.items() if t.element is i1 else ():
        wide = t.with_bits(bits)
        if not holds(wide) or (not t.lanes and bits < 32):
            continue
        (a, b, k), v = operands(t, "abk"), view_of(wide)

        def spread(constant: Term, wide: Type = wide) -> Data:
            return Data.of(from_bits([-lane for lane in constant_lanes(constant)], wide), register_bits(wide) // 8)

        for name, result in (("vpand", a & b), ("vpor", a | b), ("vpxor", a ^ b), ("vpandn", ~a & b)):
            yield plain(f"{name} $d:{v}, $a:{v}, $b:{v}", result, d=form, a=form, b=form)
        yield plain("vpxor $d:x, $d:x, $d:x", k, d=form, k=NOTHING)
        yield plain(f"vpcmpeqd $d:{v}, $d:{v}, $d:{v}", k, d=form, k=ALL_ONES)
        pool = Immediate("pool", sample=POOL.sample, encode=spread)
        yield plain(f"vmovdqa $d:{v}, {pointer(register_bits(wide))} [rip + $k]", k, d=form, k=pool)


def extensions(t: Type) -> Iterator[Instruction]:
    for narrow in (t.with_bits(bits) for bits in SUFFIXES if _is_integers(t) and bits < t.bits):
        (a,), widths = operands(narrow, "a"), SUFFIXES[narrow.bits] + SUFFIXES[t.bits]
        for name, extension in (("vpmovzx", zext), ("vpmovsx", sext)):
            yield plain(f"{name}{widths} $d, $a", extension(a, t))
            if t.size in (128, 256):
                yield plain(f"{name}{widths} $d, {pointer(narrow.size)} $a", extension(a, t), a=MEM)


def pack_order(t: Type) -> list[int]:
    """Each 128 bits of a pack take their low half from the first operand, and their high half from the second."""
    run = 64 // t.bits
    return [lane // run % 2 * (t.lanes // 2) + lane // (2 * run) * run + lane % run for lane in range(t.lanes)]


def packs(t: Type) -> Iterator[Instruction]:
    if not _is_integers(t) or t.bits > 16:
        return
    widths = SUFFIXES[2 * t.bits] + SUFFIXES[t.bits]
    for name, saturate in ((f"vpackss{widths}", T.truncate_ssat_s), (f"vpackus{widths}", T.truncate_ssat_u)):
        if t.size <= 64:
            yield plain(f"{name} $d, $a, $a", saturate(*operands(t.with_bits(2 * t.bits), "a"), t))
        elif t.size in (128, 256):
            a, b = operands(t.with_bits(2 * t.bits).with_lanes(t.lanes // 2), "ab")
            yield plain(
                f"{name} $d, $a, $b", T.shuffle(saturate(a, t.element), saturate(b, t.element), mask=pack_order(t))
            )
