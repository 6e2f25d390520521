"""Addresses, loads and stores."""

from collections.abc import Iterator

from eqsel.terms import Term, Type, i1, i64, load, masked_load, masked_store, memory, store, var

from ..forms import Data, immediate
from ..instruction import Instruction, Output, operands
from .registers import (
    ADDRESS,
    FLAGS,
    GPR,
    IMM32,
    INDEX,
    MEM,
    POOL,
    SCALE,
    SIGN,
    ZERO,
    is_general,
    plain,
    pointer,
)

DISPLACEMENT = immediate(
    "displacement",
    lambda bits, t: (
        f"{t.signed(bits):+}".replace("+", "+ ").replace("-", "- ") if t.signed(bits).bit_length() < 32 else None
    ),
)
_RED_ZONE = "[rsp - 8]"  # no signal handler writes it, and nothing is kept there
p, on = var("p", i64), var("on", i1)


def addresses(t: Type) -> Iterator[Instruction]:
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


def _vector_move(t: Type) -> tuple[str, str] | None:
    if t.size in (32, 64):
        return "vmovd" if t.size == 32 else "vmovq", pointer(t.size)
    return ("vmovups" if t.is_float else "vmovdqu", pointer(t.size)) if t.size in (128, 256) else None


def accesses(t: Type) -> Iterator[Instruction]:
    if t.bits == 1 or t.size & t.size - 1:
        return
    a, k = operands(t, "ak")
    yield plain("[$p]", load(memory, p, t), d=MEM, p=ADDRESS)
    yield plain("[rip + $k]", k, d=MEM, k=POOL)
    loaded, stored = load(memory, p, t), store(memory, p, a)
    if is_general(t):
        size, read = pointer(t.bits), _reading(t)
        yield plain(f"{read} $d, {size} [$p]", loaded, d=ZERO, p=ADDRESS)
        if t.bits < 64:
            yield plain(f"{'movsx' if t.bits < 32 else 'movsxd'} $d:64, {size} [$p]", loaded, d=SIGN, p=ADDRESS)
        yield plain(f"mov {size} [$p], $a:{t.bits}", stored, p=ADDRESS)
        yield plain(f"mov {size} [$p], $a", stored, p=ADDRESS, a=IMM32)
    elif move := _vector_move(t):
        yield plain(f"{move[0]} $d, {move[1]} [$p]", loaded, p=ADDRESS)
        yield plain(f"{move[0]} {move[1]} [$p], $a", stored, p=ADDRESS)


def guarded_accesses(t: Type) -> Iterator[Instruction]:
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


def table_reads(term: Term) -> Iterator[Instruction]:
    t = term.type
    if is_general(t) and term.args[0].value is None:
        read = f"lea $d:64, [rip + $k]; {_reading(t)} $d, {pointer(t.bits)} [$d:64 + $a]"
        yield plain(read, term, d=ZERO, a=INDEX, early=True, data={"k": Data(term.attrs[0])})
