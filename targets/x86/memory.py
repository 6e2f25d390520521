"""Addresses, loads and stores."""

from collections.abc import Iterator
from functools import partial

from eqsel.terms import Term, Type, bswap, i1, i64, load, masked_load, masked_store, memory, splat, store, var
from eqsel.terms.floating import with_type

from ..forms import Data, immediate
from ..instruction import Instruction, Output, operands
from .features import Cpu
from .registers import (
    ADDRESS,
    FLAGS,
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
    ZERO,
    in_pool,
    is_general,
    plain,
    pointer,
    written_form,
)
from .vectors import repeated

DISPLACEMENT = immediate(
    "displacement",
    lambda bits, t: (
        f"{t.signed(bits):+}".replace("+", "+ ").replace("-", "- ") if t.signed(bits).bit_length() < 32 else None
    ),
)
_RED_ZONE = "[rsp - 8]"  # no signal handler writes it, and nothing is kept there
p, on = var("p", i64), var("on", i1)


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


def guarded_accesses(_: Cpu, t: Type) -> Iterator[Instruction]:
    """An access that is off goes to the stack instead, so no branch is needed."""
    if not is_general(t) or t is i1:
        return
    (a,), size, scratch = operands(t, "a"), pointer(t.bits), [Output("t", i64, GPR)]
    swap = f"lea $t, {_RED_ZONE}; cmov$on $t, $p"
    whole = f"$t:{max(t.bits, 32)}"
    read = f"{swap}; {_reading(t)} {whole}, {size} [$t]; cmov$on $d, {whole}"
    yield plain(read, masked_load(memory, p, on, a), on=FLAGS, tied="a", also=scratch, early=True)
    yield plain(
        f"{swap}; mov {size} [$t], $a:{t.bits}", masked_store(memory, p, a, on), on=FLAGS, also=scratch, early=True
    )


def table_reads(_: Cpu, term: Term) -> Iterator[Instruction]:
    t = term.type
    if is_general(t) and term.args[0].value is None:
        read = f"lea $d:64, [rip + $k]; {_reading(t)} $d, {pointer(t.bits)} [$d:64 + $a]"
        yield plain(read, term, d=ZERO, a=INDEX, early=True, data={"k": Data(term.attrs[0])})
