"""Addresses, loads and stores."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from eqsel.rules.combine.memory import stored_in_words
from eqsel.terms import (
    ZERO_LANE,
    Term,
    Type,
    bswap,
    extract_element,
    i1,
    i64,
    insert_element,
    load,
    masked_load,
    masked_store,
    memory,
    shuffle,
    splat,
    store,
    var,
)
from eqsel.terms.floating import with_type

from ..instruction import Instruction, Output, operands
from ..operands import NOTHING, Data, OperandClass, immediate
from .features import Cpu
from .registers import (
    ADDRESS,
    FLAGS,
    GENERAL,
    GPR,
    IMM32,
    INDEX,
    MEM,
    MEM_OR_BROADCAST,
    POOL,
    POOLED,
    SCALE,
    SIGN,
    SUFFIXES,
    VEC,
    ZERO,
    flagged,
    in_pool,
    is_general,
    plain,
    pointer,
    written_form,
)
from .vectors import repeated


def _displacement(bits: int, t: Type) -> str | None:
    offset = t.signed(bits)
    return f"{'-' if offset < 0 else '+'} {abs(offset)}" if offset.bit_length() < 31 else None


DISPLACEMENT = immediate("displacement", _displacement)
_ZEROS = OperandClass("the address of its zeros", GENERAL)
p, on = var("p", i64), var("on", i1)


def vectors_of(cpu: Cpu, element: Type) -> list[Type]:
    return [each for power in range(1, 7) if cpu.holds(each := element.with_lanes(1 << power))]


def in_low_block(t: Type) -> OperandClass:
    return immediate("lane", lambda lane, _: lane if lane < min(t.lanes, 128 // t.bits) else None, sample="0")


def addresses(_: Cpu, t: Type) -> Iterator[Instruction]:
    """They are for `lea` too, so they come in every width."""
    if not is_general(t) or t is i1:
        return
    a, b, k = operands(t, "abk")
    yield plain("$a:64", a, d=INDEX)
    yield plain("$a:64*$k", a << k, d=INDEX, k=SCALE)
    yield plain("$a", a, d=ADDRESS, a=INDEX)
    yield plain("$a $k", a + k, d=ADDRESS, a=INDEX, k=DISPLACEMENT)
    yield plain("$a:64 + $b", a + b, d=ADDRESS, b=INDEX)
    yield plain("$a:64 + $b $k", a + b + k, d=ADDRESS, b=INDEX, k=DISPLACEMENT)


def _reading(t: Type) -> str:
    return "movzx" if t.bits < 32 else "mov"


def operands_in_memory(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if t.bits == 1:
        return
    (k,) = operands(t, "k")
    if "avx512" in cpu and t.bits >= 32 and cpu.fills(t):
        every_lane, one_lane = f"{{1to{t.lanes}}}", in_pool(partial(repeated, t.bits))
        yield plain(f"[rip + $k]{every_lane}", k, d=MEM_OR_BROADCAST, k=one_lane)
        yield plain(f"$x{every_lane}", splat(var("x", t.element), t), d=MEM_OR_BROADCAST, x=MEM)
    yield plain("[rip + $k]", k, d=POOLED, k=POOL)
    yield plain("[$p]", load(memory, p, t), d=MEM, p=ADDRESS)
    if t.is_float:
        yield plain("$a", with_type(var("a", t.with_bits(t.bits)), t), d=MEM, a=MEM)


def accesses(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if t.bits == 1 or t.size & t.size - 1:
        return
    a, size = var("a", t), pointer(t.size)
    loaded, stored = load(memory, p, t), store(memory, p, a)
    if is_general(t):
        yield plain(f"{_reading(t)} $d, {size} [$p]", loaded, d=ZERO, p=ADDRESS)
        if t.bits < 64:
            yield plain(f"{'movsx' if t.bits < 32 else 'movsxd'} $d:64, {size} [$p]", loaded, d=SIGN, p=ADDRESS)
        yield plain(f"mov {size} [$p], $a:{t.bits}", stored, p=ADDRESS)
        yield plain(f"mov {size} [$p], $a", stored, p=ADDRESS, a=IMM32)
        if "movbe" in cpu and t.bits > 8:
            yield plain(f"movbe $d:{t.bits}, {size} [$p]", bswap(loaded), d=written_form(t), p=ADDRESS)
            yield plain(f"movbe {size} [$p], $a:{t.bits}", store(memory, p, bswap(a)), p=ADDRESS)
    elif t.size >= 32:
        move = {32: "vmovd", 64: "vmovq"}.get(t.size, "vmovups")
        yield plain(f"{move} $d, {size} [$p]", loaded, p=ADDRESS)
        yield plain(f"{move} {size} [$p], $a", stored, p=ADDRESS)
    else:
        yield plain(f"vpextr{SUFFIXES[t.size]} {size} [$p], $a, 0", stored, p=ADDRESS)


def loads_with_zeros(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    """A short load clears the rest of its register."""
    for size, move in ((32, "vmovd"), (64, "vmovq"), (128, "vmovups")):
        if cpu.fills(t) and 1 < t.bits <= size < t.size:
            count = size // t.bits
            loaded = load(memory, p, t.with_lanes(count) if count > 1 else t.element)
            padded = shuffle(loaded, mask=[*range(count), *[ZERO_LANE] * (t.lanes - count)])
            yield plain(f"{move} $d:x, {pointer(size)} [$p]", padded, p=ADDRESS)


def guarded_accesses(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    """An access that is off goes just below the stack pointer, where nothing is kept, so no branch is needed."""
    if not is_general(t) or t is i1:
        return
    a, k, size, scratch = var("a", t), var("k", i64), pointer(t.bits), [Output("t", i64, GPR)]
    guarded = partial(plain, on=FLAGS, p=ADDRESS, also=scratch, early=True)
    swap, place = "lea $t, [$p + 8]; cmov$on:not $t, rsp", f"{size} [$t - 8]"
    whole = f"$t:{max(t.bits, 32)}"
    yield guarded(
        f"{swap}; {_reading(t)} {whole}, {place}; cmov$on $d, {whole}", masked_load(memory, p, on, a), tied="a"
    )
    yield guarded(f"{swap}; mov {place}, $a:{t.bits}", masked_store(memory, p, a, on))
    for vector in vectors_of(cpu, t):
        stored = masked_store(memory, p, extract_element(var("a", vector), k), on)
        yield guarded(f"{swap}; vpextr{SUFFIXES[t.bits]} {place}, $a:x, $k", stored, k=in_low_block(vector))
    # A load whose off value is zero reads the pool instead.
    yield plain("lea $d:64, [rip + $z]", a, d=_ZEROS, a=NOTHING, data={"z": Data(bytes(8))})
    read = f"lea $t, [$p]; cmov$on:not $t, $a:64; {_reading(t)} $d, {size} [$t]"
    yield guarded(read, masked_load(memory, p, on, a), d=ZERO, a=_ZEROS)
    in_place = f"cmov$on:not $d:64, $a:64; {_reading(t)} $d, {size} [$d:64]"
    yield plain(in_place, masked_load(memory, p, on, a), d=ZERO, a=_ZEROS, on=FLAGS, tied="p")


def skipped_accesses(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    """A branch skips an access that is off. That is less work than a swapped address, if it is predicted."""
    if t.bits == 1 or not t.is_int:
        return
    a, k, place, suffix = var("a", t), var("k", i64), f"{pointer(t.bits)} [$p]", SUFFIXES[t.bits]

    def skipping(line: str, meaning: Term, **options: Any) -> Instruction:
        return plain(f"j$on:not 2f; {line}; 2:", meaning, on=FLAGS, p=ADDRESS, **options)

    if t.lanes:
        if t.size <= 128:
            filled = insert_element(a, masked_load(memory, p, on, extract_element(a, k)), k)
            yield skipping(f"vpinsr{suffix} $d, $d, {place}, $k", filled, k=in_low_block(t), tied="a")
        return
    yield skipping(f"{_reading(t)} $d, {place}", masked_load(memory, p, on, a), tied="a")
    yield skipping(f"mov {place}, $a:{t.bits}", masked_store(memory, p, a, on))
    if t.bits >= 32:
        yield skipping(f"vmov{suffix} {place}, $a:x", masked_store(memory, p, a, on), a=VEC)
    for vector in vectors_of(cpu, t):
        if t is i64 and vector.size <= 256:
            whole = stored_in_words(memory, p, var("a", vector), on)
            yield skipping(f"vmovups {pointer(vector.size)} [$p], $a", whole)
        stored = masked_store(memory, p, extract_element(var("a", vector), k), on)
        yield skipping(f"vpextr{suffix} {place}, $a:x, $k", stored, k=in_low_block(vector))
        if t.bits >= 32:
            first = masked_store(memory, p, extract_element(var("a", vector), 0), on)
            yield skipping(f"vmov{suffix} {place}, $a:x", first)
        if t.bits == 64:
            second = masked_store(memory, p, extract_element(var("a", vector), 1), on)
            yield skipping(f"vmovhps {place}, $a:x", second)


def lane_stores(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    k = var("k", i64)
    if not t.lanes and t.bits > 1 and cpu.holds(t.with_lanes(1)):
        for vector in (t.with_lanes(1), *vectors_of(cpu, t)):
            a, place = var("a", vector), f"{pointer(t.bits)} [$p]"
            if t.bits >= 32:
                yield plain(f"vmov{SUFFIXES[t.bits]} {place}, $a:x", store(memory, p, extract_element(a, 0)), p=ADDRESS)
            stored = store(memory, p, extract_element(a, k))
            yield plain(f"vpextr{SUFFIXES[t.bits]} {place}, $a:x, $k", stored, p=ADDRESS, k=in_low_block(vector))


def updates(_: Cpu, t: Type) -> Iterator[Instruction]:
    """Yields arithmetic whose first operand and result are the same place in memory."""
    if is_general(t) and t is not i1:
        a, old, place = var("a", t), load(memory, p, t), f"{pointer(t.bits)} [$p]"
        for name, result in (("add", old + a), ("sub", old - a), ("and", old & a), ("or", old | a), ("xor", old ^ a)):
            yield flagged(f"{name} {place}, $a:{t.bits}", store(memory, p, result), p=ADDRESS)
            yield flagged(f"{name} {place}, $a", store(memory, p, result), p=ADDRESS, a=IMM32)


def table_reads(_: Cpu, term: Term) -> Iterator[Instruction]:
    t = term.type
    if is_general(t) and term.args[0].value is None:
        read = f"lea $d:64, [rip + $k]; {_reading(t)} $d, {pointer(t.bits)} [$d:64 + $a]"
        yield plain(read, term, d=ZERO, a=INDEX, early=True, data={"k": Data(term.attrs[0])})
