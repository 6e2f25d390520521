"""Lane-wise integer instructions on vectors."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import permutations

from eqsel import terms as T
from eqsel.rules.conditions import fits, within
from eqsel.terms import Term, Type, i8, i16, i32, lshr, sext, ult, var, zext
from eqsel.terms.numbers import lane_function
from eqsel.terms.op import LaneOp

from ..instruction import Instruction, Output, operands
from ..operands import ALL_ONES, BELOW_WIDTH, NOTHING, Data
from .encodings import every_encoding, with_masking, with_memory
from .features import Cpu
from .operations import (
    TRUTH_COLUMNS,
    apply_sign,
    block_lookup,
    by_one_count,
    byte_distance,
    byte_dot,
    byte_dot_sat,
    word_dot,
)
from .registers import COUNT, POOL, SUFFIXES, VIEWS, in_pool, is_integers, plain, pointer, register_bits

_Meaning = Callable[..., Term]
_BINARY: list[tuple[str, _Meaning, str, str]] = [  # Each comes with its lane widths, and the feature that it needs.
    ("vpadd{}", T.add, "bwdq", ""),
    ("vpsub{}", T.sub, "bwdq", ""),
    ("vpmull{}", T.mul, "wd", ""),
    ("vpmull{}", T.mul, "q", "avx512"),
    ("vpmulhw", T.smulh, "w", ""),
    ("vpmulhuw", T.umulh, "w", ""),
    ("vpmulhrsw", T.fixed_mul_round, "w", ""),
    ("vpmaddwd", word_dot, "d", ""),
    ("vpmaddubsw", byte_dot_sat, "w", ""),
    *(
        (f"vp{op.name[1:]}{op.name[0]}{{}}", op, widths, feature)
        for op in (T.smin, T.smax, T.umin, T.umax)
        for widths, feature in (("bwd", ""), ("q", "avx512"))
    ),
    ("vpadds{}", T.sadd_sat, "bw", ""),
    ("vpsubs{}", T.ssub_sat, "bw", ""),
    ("vpaddus{}", T.uadd_sat, "bw", ""),
    ("vpsubus{}", T.usub_sat, "bw", ""),
    ("vpsign{}", apply_sign, "bwd", ""),
    ("vpavg{}", T.uavg_round, "bw", ""),
    ("vpsllv{}", T.shl, "dq", "avx2"),
    ("vpsrlv{}", lshr, "dq", "avx2"),
    ("vpsrav{}", T.ashr, "d", "avx2"),
    ("vpsllv{}", T.shl, "w", "avx512"),
    ("vpsrlv{}", lshr, "w", "avx512"),
    ("vpsrav{}", T.ashr, "wq", "avx512"),
    ("vprolv{}", T.rotl, "dq", "avx512"),
    ("vprorv{}", lambda a, b: T.rotl(a, -b), "dq", "avx512"),
]
_UNARY: list[tuple[str, _Meaning, str, str]] = [
    ("vpabs{}", T.abs_, "bwd", ""),
    ("vpabs{}", T.abs_, "q", "avx512"),
    ("vplzcnt{}", T.ctlz, "dq", "avx512"),
    ("vpopcnt{}", T.ctpop, "bw", "avx512bitalg"),
    ("vpopcnt{}", T.ctpop, "dq", "avx512vpopcntdq"),
]
MEANINGS = {name.format(width): op for name, op, widths, _ in _BINARY for width in widths}
SHIFTS = {"vpsll": T.shl, "vpsrl": lshr, "vpsra": T.ashr}
LOGIC: dict[str, _Meaning] = {"and": T.and_, "or": T.or_, "xor": T.xor, "andn": lambda a, b: ~a & b}


def repeated(bits: int, constant: Term) -> Data | None:
    """Returns one lane's worth of the pool, for a broadcast."""
    return None if constant.value is None else Data((Data.of(constant).content * 4)[: bits // 8])


def _low_part(bits: int, constant: Term) -> Data | None:
    content = Data.of(constant).content
    return None if any(content[bits // 8 :]) else Data(content[: bits // 8])


def all_ones(bits: int, view: str = "") -> str:
    d = f"$d:{view}" if view else "$d"
    return f"vpternlogd {d}, {d}, {d}, 255" if bits == 512 else f"vpcmpeqd {d}, {d}, {d}"


def constants(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if not (t.lanes or t.is_float) or t.bits == 1:
        return
    (k,), bits, unit = operands(t, "k"), register_bits(t), max(t.bits, 32)
    yield plain("vpxor $d:x, $d:x, $d:x", k, k=NOTHING)
    yield plain(all_ones(bits), k, k=ALL_ONES)
    if t is not (whole := i8.with_lanes(bits // 8)):  # One register then serves every lane width.
        for form, lane in ((NOTHING, 0), (ALL_ONES, -1)):
            yield plain("", k, k=form, given={"z": T.const(lane, whole)})
    if "avx2" in cpu and t.lanes:
        yield plain(
            f"vpbroadcast{SUFFIXES[unit]} $d, {pointer(unit)} [rip + $k]", k, k=in_pool(partial(repeated, unit))
        )
    for low in (view for view in VIEWS if view < bits):  # A shorter load clears the rest.
        yield plain(f"vmovaps $d:{VIEWS[low]}, {pointer(low)} [rip + $k]", k, k=in_pool(partial(_low_part, low)))
    yield plain(f"vmovaps $d, {pointer(bits)} [rip + $k]", k, k=POOL)


def arithmetic(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if not is_integers(t):
        return
    (a, b), suffix = operands(t, "ab"), SUFFIXES[t.bits]
    for table, sources, syntax in ((_BINARY, (a, b), "$d, $a, $b"), (_UNARY, (a,), "$d, $a")):
        for name, op, widths, feature in table:
            if suffix in widths and feature in cpu:
                line, result = f"{name.format(suffix)} {syntax}", op(*sources)
                if op is not apply_sign:
                    yield from every_encoding(cpu, line, result, sources[-1], broadcasts=op is not word_dot)
                elif t.size <= 256:
                    yield from with_memory(cpu, line, result, b)
    for name, op in LOGIC.items():
        if "avx512" in cpu and t.bits >= 32:
            yield from every_encoding(cpu, f"vp{name}{suffix} $d, $a, $b", op(a, b), b)
        else:
            yield from with_memory(cpu, f"vp{name}{'q' if t.size > 256 else ''} $d, $a, $b", op(a, b), b)
    yield plain(f"vpadd{suffix} $d, $a, $a", a << 1)


def products(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    """Each multiplies only a part of every lane."""
    if not is_integers(t):
        return
    a, b, c = operands(t, "abc")
    product = partial(with_memory, cpu, last=b)
    if t.bits == 32:
        yield from product("vpmaddwd $d, $a, $b", a * b, when=fits(i16, sext, a) & within(b, 0, i16.max_signed))
        if "avx512vnni" in cpu:
            for name, dot in (("vpdpbusd", byte_dot), ("vpdpwssd", word_dot)):
                yield from every_encoding(cpu, f"{name} $d, $a, $b", c + dot(a, b), b, tied="c")
                if dot is byte_dot:
                    yield from product(f"{name} $d, $a, $b", dot(a, b), tied="c", given={"c": T.const(0, t)})
    if t.bits == 64:
        low = i32.max_unsigned
        yield from product("vpmuludq $d, $a, $b", (a & low) * (b & low))
        yield from product("vpmuludq $d, $a, $b", (a & low) * b, when=fits(i32, zext, b))
        yield from product("vpmuludq $d, $a, $b", a * b, when=fits(i32, zext, a, b))
        yield from product("vpmuldq $d, $a, $b", (a << 32 >> 32) * (b << 32 >> 32))
        yield from product("vpmuldq $d, $a, $b", (a << 32 >> 32) * b, when=fits(i32, sext, b))
        yield from product("vpmuldq $d, $a, $b", a * b, when=fits(i32, sext, a, b))
        yield from product("vpsadbw $d, $a, $b", byte_distance(a, b))


def by_low_word(shift: LaneOp, x: Term, counts: Term) -> Term:
    """Shifts every lane by the first of two 64-bit counts."""
    count = T.extract_element(counts, 0)
    return shift(x, T.splat(count if x.type.bits == 64 else T.truncate_usat_u(count, x.type.element), x.type))


def shifts(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if not is_integers(t) or t.bits == 8:
        return
    (a, b, n), suffix, count = operands(t, "abn"), SUFFIXES[t.bits], var("n", t.with_lanes(1))
    by_immediate = []
    for name, shift in SHIFTS.items():
        if (name, t.bits) != ("vpsra", 64) or "avx512" in cpu:
            by_immediate.append((f"{name}{suffix} $d, $a, $n", shift(a, n)))
            yield plain(f"{name}{suffix} $d, $a, $n", by_one_count(a, count, shift=shift), n=COUNT)
            yield plain(f"{name}{suffix} $d, $a, $n", by_low_word(shift, a, var("n", T.i64.with_lanes(2))))
            if t.bits == 16:
                amount = T.splat(T.truncate_usat_u(var("n", i32), i16), t)
                scratch = [Output("t", count.type, COUNT)]
                yield plain(f"vmovd $t, $n; {name}w $d, $a, $t", shift(a, amount), also=scratch)
    if "avx512" in cpu and t.bits >= 32:
        by_immediate.append((f"vprol{suffix} $d, $a, $n", T.rotl(a, n)))
    if "avx512vbmi2" in cpu:
        by_immediate.append((f"vpshld{suffix} $d, $a, $b, $n", T.fshl(a, b, n)))
        yield from every_encoding(cpu, f"vpshldv{suffix} $d, $b, $n", T.fshl(a, b, n), n, tied="a")
        yield from every_encoding(cpu, f"vpshrdv{suffix} $d, $a, $n", T.fshr(a, b, n), n, tied="b")
    for syntax, result in by_immediate:
        yield plain(syntax, result, n=BELOW_WIDTH)
        yield from with_masking(cpu, syntax, result, n=BELOW_WIDTH)


def _matrix(images: Sequence[int], bits: int) -> Data:
    """Row 7 - i says which bits make bit i."""
    rows = [sum((image >> row & 1) << bit for bit, image in enumerate(images)) for row in reversed(range(8))]
    return Data(bytes(rows) * (bits // 64))


def bit_matrix(op: LaneOp, bits: int, *amount: int) -> Data:
    """Returns the map of a byte's bits that an operation is."""
    return _matrix([lane_function(op, i8, i8)(1 << bit, *amount) for bit in range(8)], bits)


def affine_maps(cpu: Cpu, term: Term) -> Iterator[Instruction]:
    (images, offset), bits = term.attrs, register_bits(term.type)
    if "gfni" in cpu:
        syntax = f"vgf2p8affineqb $d, $a, {pointer(bits)} [rip + $k], {offset}"
        yield plain(syntax, term, data={"k": _matrix(images, bits)})


def _shift_matrix(shift: LaneOp, bits: int, amount: Term) -> Data | None:
    return None if amount.value is None else bit_matrix(shift, bits, amount.value)


def bytewise(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if not is_integers(t) or t.bits != 8:
        return
    (a, k), bits = operands(t, "ak"), register_bits(t)
    yield plain("vpshufb $d, $t, $a", block_lookup(var("t", t.with_lanes(bits // 8)), a))
    if "gfni" in cpu:
        affine = f"vgf2p8affineqb $d, $a, {pointer(bits)} [rip + $k], 0"
        for op in (T.shl, lshr, T.ashr, T.rotl):
            yield plain(affine, op(a, k), k=in_pool(partial(_shift_matrix, op, bits)))
        yield plain(affine, T.bitreverse(a), data={"k": bit_matrix(T.bitreverse, bits)})


def permutes(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    """Yields the permutes by indices that are not constant. The hardware ignores their high bits."""
    if not is_integers(t):
        return
    a, i = operands(t, "ai")
    in_range = ult(i, t.lanes)
    if t.bits == 8 and t.lanes <= 16:
        yield plain("vpshufb $d, $a, $i", T.permute(a, i), when=in_range)
    elif t.bits == 32 and t.lanes <= 4 and "avx2" in cpu:
        yield plain("vpermilps $d, $a, $i", T.permute(a, i), when=in_range)
    elif {8: "avx512vbmi", 32: "avx2"}.get(t.bits, "avx512") in cpu and (t.bits < 32 or t.size > 128):
        yield plain(f"vperm{SUFFIXES[t.bits]} $d, $i, $a", T.permute(a, i), when=in_range)


def truth_tables(cpu: Cpu, term: Term) -> Iterator[Instruction]:
    """Any of the operands can be the one that is overwritten, and any the one in memory."""
    suffix = "q" if term.type.bits == 64 else "d"
    if "avx512" in cpu:
        for order in permutations(range(3)):
            columns = [TRUTH_COLUMNS[order.index(place)] for place in range(3)]
            rows = [sum((column >> bit & 1) << 2 - place for place, column in enumerate(columns)) for bit in range(8)]
            table = sum((term.attrs[0] >> row & 1) << bit for bit, row in enumerate(rows))
            a, b, c = (term.args[place] for place in order)
            syntax = f"vpternlog{suffix} $d, ${b.name}, ${c.name}, {table}"
            yield from with_memory(cpu, syntax, term, c, evex=True, tied=a.name)
