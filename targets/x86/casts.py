"""Instructions that change the width of a vector's lanes."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules.conditions import fits, not_negative
from eqsel.terms import Term, Type, masked_store, memory, sext, store, trunc, var, zext
from eqsel.terms.op import LaneOp

from ..instruction import Instruction, operands
from .encodings import with_masking
from .features import Cpu
from .memory import p
from .registers import ADDRESS, MEM, SUFFIXES, K, is_integers, plain, pointer

NARROWINGS = {"vpmov": trunc, "vpmovs": T.truncate_ssat_s, "vpmovus": T.truncate_usat_u}
PACKS = {"ss": (T.truncate_ssat_s, sext), "us": (T.truncate_ssat_u, zext)}


def extensions(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    for narrow in (t.with_bits(bits) for bits in SUFFIXES if is_integers(t) and bits < t.bits):
        (a,), widths = operands(narrow, "a"), SUFFIXES[narrow.bits] + SUFFIXES[t.bits]
        for name, extension in ((f"vpmovzx{widths}", zext), (f"vpmovsx{widths}", sext)):
            yield plain(f"{name} $d, $a", extension(a, t))
            yield from with_masking(cpu, f"{name} $d, $a", extension(a, t))
            if cpu.fills(t):
                yield plain(f"{name} $d, {pointer(narrow.size)} $a", extension(a, t), a=MEM)


def pack_order(t: Type) -> list[int]:
    """Each 128 bits of a pack take their low half from the first operand, and their high half from the second."""
    run = 64 // t.bits
    return [lane // run % 2 * (t.lanes // 2) + lane // (2 * run) * run + lane % run for lane in range(t.lanes)]


def packed(narrow: LaneOp, a: Term, b: Term) -> Term:
    t = a.type.with_bits(a.type.bits // 2).with_lanes(2 * a.type.lanes)
    return T.shuffle(narrow(a, t.element), narrow(b, t.element), mask=pack_order(t))


def packs(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if not is_integers(t) or t.bits > 16:
        return
    widths, wide = SUFFIXES[2 * t.bits] + SUFFIXES[t.bits], t.with_bits(2 * t.bits)
    for name, (saturate, extension) in PACKS.items():
        if t.size <= 64:
            (a,) = operands(wide, "a")
            yield plain(f"vpack{name}{widths} $d, $a, $a", saturate(a, t))
            yield plain(f"vpack{name}{widths} $d, $a, $a", trunc(a, t), when=fits(t, extension, a))
        elif cpu.fills(t):
            a, b = operands(wide.with_lanes(t.lanes // 2), "ab")
            for narrow, when in ((saturate, None), (trunc, fits(t, extension, a, b))):
                yield plain(f"vpack{name}{widths} $d, $a, $b", packed(narrow, a, b), when=when)


def _narrowed(t: Type, wide: Type) -> Iterator[tuple[str, Term]]:
    widths = SUFFIXES[wide.bits] + SUFFIXES[t.bits]
    return ((name + widths, narrow(var("a", wide), t)) for name, narrow in NARROWINGS.items())


def narrowings(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    """AVX-512 truncates or saturates in one step, to a register or to memory."""
    wider = [t.with_bits(bits) for bits in SUFFIXES if "avx512" in cpu and is_integers(t) and bits > t.bits]
    for wide in filter(cpu.holds, wider):
        for name, result in _narrowed(t, wide):
            yield plain(f"{name} $d, $a", result)
            yield from with_masking(cpu, f"{name} $d, $a", result)
            if cpu.fills(wide):
                place, on = f"{name} {pointer(t.size)} [$p]", var("on", t.with_bits(1))
                yield plain(f"{place}, $a", store(memory, p, result), p=ADDRESS)
                yield plain(f"{place} {{$on}}, $a", masked_store(memory, p, result, on), p=ADDRESS, on=K)
        (a,), widths = operands(wide, "a"), SUFFIXES[wide.bits] + SUFFIXES[t.bits]
        yield plain(f"vpmovus{widths} $d, $a", T.truncate_ssat_u(a, t), when=not_negative(a))
