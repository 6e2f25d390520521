"""Masks that live in vector registers, each lane all ones or all zeros."""

from collections.abc import Iterator
from functools import partial

from eqsel.rules.analysis.lanes import mask_bits
from eqsel.terms import Term, Type, eq, from_bits, i1, select, sext, slt, ult, var
from eqsel.terms.term import constant_lanes

from ..instruction import Instruction, Output, operands
from ..operands import ALL_ONES, NOTHING, Data, OperandClass
from .encodings import with_memory
from .features import Cpu
from .registers import (
    FLAGS,
    GPR,
    MASKS,
    POOLED,
    SIGNS,
    SUFFIXES,
    VEC,
    ZERO,
    flagged,
    in_pool,
    is_integers,
    plain,
    pointer,
    pooled,
    register_bits,
    view_of,
)
from .vectors import LOGIC, all_ones


def has_vector_mask(cpu: Cpu, t: Type) -> bool:
    """Tells whether lanes of this type have a mask in a vector. At 512 bits they have only mask registers."""
    return cpu.holds(t) and t.size <= 256


def comparisons(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if is_integers(t) and has_vector_mask(cpu, t):
        (a, b), suffix, mask, view = operands(t, "ab"), SUFFIXES[t.bits], MASKS[t.bits], view_of(t)
        yield from with_memory(cpu, f"vpcmpeq{suffix} $d:{view}, $a, $b", eq(a, b), b, d=mask)
        yield from with_memory(cpu, f"vpcmpgt{suffix} $d:{view}, $a, $b", slt(b, a), b, d=mask)
        has_all = f"vpand $d:{view}, $a, $b; vpcmpeq{suffix} $d:{view}, $d:{view}, $b"  # One constant serves for both.
        yield plain(has_all, eq(a & b, b), d=mask, early=True)
        if t.bits in (16, 32):
            yield plain(f"vpsra{suffix} $d:{view}, $a, {t.bits - 1}", slt(a, 0), d=mask)
        yield plain("", slt(a, 0), d=mask, when=ult(a + 1, 2))
        if "avx2" in cpu and "avx512" not in cpu and t.bits >= 32:  # Only a gather takes this form.
            yield plain("", slt(a, 0), d=SIGNS[t.bits])
        yield plain("", sext(var("a", t.with_bits(1)), t), a=mask)


def selects(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if not (t.lanes or t.is_float) or t.bits == 1 or not has_vector_mask(cpu, t) or (t.bits == 16 and not t.lanes):
        return
    (a, b), c, mask, v = operands(t, "ab"), var("c", t.with_bits(1)), MASKS[t.bits], view_of(t)
    name = {32: "vblendvps", 64: "vblendvpd"}.get(t.bits, "vpblendvb")
    yield plain(f"{name} $d, $b, $a, $c:{v}", select(c, a, b), c=mask)
    yield plain(f"vpand $d, $a, $c:{v}", select(c, a, 0), c=mask)
    yield plain(f"vpandn $d, $c:{v}, $b", select(c, 0, b), c=mask)
    if t.lanes:
        for logic, result in (("vpand", select(c, a, 0)), ("vpandn", select(c, 0, a))):
            yield plain(f"{logic} $d, $c:{v}, {pointer(register_bits(t))} $a", result, c=mask, a=POOLED)
    if t.lanes and t.bits != 16:
        s = var("s", t.with_bits(t.bits))
        yield plain(f"{name} $d, $b, $a, $s", select(slt(s, 0), a, b))


def skipped_moves(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    """A branch skips a move where one condition chooses between whole vectors."""
    if t.bits > 1 and t.lanes:
        (a, b), c = operands(t, "ab"), var("c", i1)
        yield plain("j$c 2f; vmovaps $d, $b; 2:", select(c, a, b), c=FLAGS, tied="a")
        yield plain("j$c:not 2f; vmovaps $d, $a; 2:", select(c, a, b), c=FLAGS, tied="b")
        load = f"vmovaps $d, {pointer(register_bits(t))} $b; 2:"
        yield plain(f"j$c 2f; {load}", select(c, a, b), c=FLAGS, b=POOLED, tied="a")
        yield plain(f"j$c:not 2f; {load}", select(c, b, a), c=FLAGS, b=POOLED, tied="a")


def _spread(wide: Type, constant: Term) -> Data:
    return pooled(from_bits([-lane for lane in constant_lanes(constant)], wide))


def logic(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if t.element is i1:
        for bits, form in MASKS.items():
            wide = t.with_bits(bits)
            if not has_vector_mask(cpu, wide) or (not t.lanes and bits < 32):
                continue
            (a, b, k), v, size = operands(t, "abk"), view_of(wide), register_bits(wide)
            for name, op in LOGIC.items():
                yield plain(f"vp{name} $d:{v}, $a:{v}, $b:{v}", op(a, b), d=form, a=form, b=form)
            yield plain("vpxor $d:x, $d:x, $d:x", k, d=form, k=NOTHING)
            yield plain(all_ones(size, v), k, d=form, k=ALL_ONES)
            yield plain(f"vmovaps $d:{v}, {pointer(size)} [rip + $k]", k, d=form, k=in_pool(partial(_spread, wide)))


def _sign_bits(wide: Type) -> tuple[str, int]:
    """Returns the lines that collect each lane's top bit, and how many bits they give."""
    v = view_of(wide)
    if wide.bits != 16:
        name = {8: "vpmovmskb", 32: "vmovmskps", 64: "vmovmskpd"}[wide.bits]
        return f"{name} $d:32, $a:{v}", register_bits(wide) // wide.bits
    if v == "y":
        return "vextracti128 $t, $a:y, 1; vpacksswb $t, $a:x, $t; vpmovmskb $d:32, $t", 16
    return "vmovaps $t, $a:x; vpacksswb $t, $t, $t; vpmovmskb $d:32, $t", 16


def masks_in_vectors(wide: Type) -> list[tuple[Term, OperandClass]]:
    """An instruction that reads only each lane's top bit can take a mask, or any vector for its signs."""
    return [(var("a", wide.with_bits(1)), MASKS[wide.bits]), (slt(var("a", wide), 0), VEC)]


def to_integers(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    """A mask that is shorter than the integer is padded with off lanes."""
    if t.element is not i1 or t.lanes not in (8, 16, 32):
        return
    for lanes in range(t.lanes // 2 + 1 if t.lanes > 8 else 2, t.lanes + 1):
        for wide in (each for bits in SUFFIXES if has_vector_mask(cpu, each := t.with_bits(bits).with_lanes(lanes))):
            syntax, given = _sign_bits(wide)
            if "avx2" in cpu:
                syntax = syntax.replace("vmovaps $t, $a:x; vpacksswb $t, $t, $t", "vpacksswb $t, $a:x, $a:x")
            define, out = plain, ZERO if given == lanes else GPR
            if lanes < min(given, t.lanes):
                define, syntax, out = flagged, f"{syntax}; and $d:32, {(1 << lanes) - 1}", ZERO
            scratch = [Output("t", wide.with_lanes(1), VEC)] if "$t" in syntax else []
            for mask, form in masks_in_vectors(wide):
                yield define(syntax, mask_bits(mask), d=out, a=form, also=scratch, early=bool(scratch))
