"""Loads and stores, through generic addresses. Each must be aligned to its size."""

from collections.abc import Iterator

from eqsel.rules.words.packing import is_bundle
from eqsel.terms import Term, Type, eq, i1, i64, load, masked_load, masked_store, memory, store, trunc, var

from ..forms import Data
from ..instruction import Instruction, Output, operands
from .moves import INTEGERS, on
from .registers import ADDRESS, EXTENDED, LONG, OFFSET, define

p = var("p", i64)


def accesses(t: Type) -> Iterator[Instruction]:
    if t is i1:
        return
    (a, k), align = operands(t, "ak"), t.size // 8
    kind = f"v{t.lanes}.b{t.bits}" if is_bundle(t) else f"b{t.size}"
    if t is i64:
        yield define("$a", a, d=ADDRESS)
        yield define("$a+$k", a + k, d=ADDRESS, k=OFFSET)
    yield define(f"ld.{kind} $d, [$p]", load(memory, p, t, align=align), p=ADDRESS)
    yield define(f"st.{kind} [$p], $a", store(memory, p, a, align=align), p=ADDRESS)
    if not t.lanes:
        yield define(f"@$on ld.{kind} $d, [$p]", masked_load(memory, p, on, a, align=align), p=ADDRESS, tied="a")
        yield define(f"@$on st.{kind} [$p], $a", masked_store(memory, p, a, on, align=align), p=ADDRESS)
    for (sign, bits), form in EXTENDED.items() if t in INTEGERS else ():
        if t.bits < bits:
            yield define(f"ld.{sign}{t.bits} $d, [$p]", load(memory, p, t, align=align), p=ADDRESS, d=form)
    if t in INTEGERS[:3]:
        yield define(f"st.{kind} [$p], $a", store(memory, p, trunc(var("a", i64), t), align=align), p=ADDRESS)


def table_reads(term: Term) -> Iterator[Instruction]:
    (offset,), bits = term.args, term.type.bits
    if offset.value is None and not term.type.lanes:
        syntax = f"mov.u64 $t, $k; add.s64 $t, $t, $a; ld.global.nc.b{bits} $d, [$t]"
        table, aligned = {"k": Data(term.attrs[0])}, eq(offset & bits // 8 - 1, 0)
        yield define(syntax, term, when=aligned, also=[Output("t", i64, LONG)], data=table)
