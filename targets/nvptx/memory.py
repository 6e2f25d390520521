"""Loads and stores, through generic addresses. Each must be aligned to its size."""

from collections.abc import Iterator

from eqsel.terms import Term, Type, eq, i1, i64, load, masked_load, masked_store, memory, store, var
from eqsel.terms.integers import resize

from ..forms import Data
from ..instruction import Instruction, Output, operands
from .integers import SIGNS, WORDS, on
from .registers import ADDRESS, FORMS, OFFSET, define

p = var("p", i64)


def accesses(t: Type) -> Iterator[Instruction]:
    if t is i1:
        return
    (a, k), align = operands(t, "ak"), t.bits // 8
    if t is i64:
        yield define("$a", a, d=ADDRESS)
        yield define("$a+$k", a + k, d=ADDRESS, k=OFFSET)
    yield define(f"ld.b{t.bits} $d, [$p]", load(memory, p, t, align=align), p=ADDRESS)
    yield define(f"st.b{t.bits} [$p], $a", store(memory, p, a, align=align), p=ADDRESS)
    yield define(f"@$on ld.b{t.bits} $d, [$p]", masked_load(memory, p, on, a, align=align), p=ADDRESS, tied="a")
    yield define(f"@$on st.b{t.bits} [$p], $a", masked_store(memory, p, a, on, align=align), p=ADDRESS)
    for narrow in WORDS[: WORDS.index(t)] if t.is_int else ():
        align = narrow.bits // 8
        yield define(f"st.b{narrow.bits} [$p], $a", store(memory, p, resize(a, narrow), align=align), p=ADDRESS)
        for sign, extension in SIGNS.items():
            yield define(
                f"ld.{sign}{narrow.bits} $d, [$p]", extension(load(memory, p, narrow, align=align), t), p=ADDRESS
            )


def table_reads(term: Term) -> Iterator[Instruction]:
    (offset,), bits = term.args, term.type.bits
    if offset.value is None:
        syntax = f"mov.u64 $t, $k; add.s64 $t, $t, $a; ld.global.nc.b{bits} $d, [$t]"
        table, aligned = {"k": Data(term.attrs[0])}, eq(offset & bits // 8 - 1, 0)
        yield define(syntax, term, when=aligned, also=[Output("t", i64, FORMS[64])], data=table)
