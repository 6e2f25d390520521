"""Addresses, and loads and stores of scalars and NEON vectors."""

from collections.abc import Iterator, Sequence
from itertools import product

from eqsel import terms as T
from eqsel.rules.analysis.lanes import assemble
from eqsel.rules.combine.memory import stored_in_words
from eqsel.terms import Term, Type, i1, i32, i64, load, masked_load, masked_store, memory, store, var
from eqsel.terms.access import advance

from ..instruction import Instruction, Output, operands
from ..operands import NOTHING, SINGLE_BIT, Data, OperandClass
from . import immediates as I
from .registers import (
    CLEARED,
    FLAGS,
    GPR,
    ROWS,
    SIGN,
    SUFFIXES,
    UNIFORM,
    VEC,
    ZERO,
    addressing_operand,
    fills_neon,
    is_general,
    is_neon,
    plain,
)
from .vectors import lanes_view

p, q, on = var("p", i64), var("q", i64), var("on", i1)
_SIZES = {8: "b", 16: "h", 32: "", 64: ""}
_SIGNED_SIZES = {8: "sb", 16: "sh", 32: "sw"}


def address(bits: int) -> OperandClass:
    """Offsets scale by the size of the access."""
    return addressing_operand(f"address of {bits} bits", "x1")


def addresses(t: Type) -> Iterator[Instruction]:
    if t is not i64:
        return
    k, word = var("k", i64), var("q", i32)
    indices = {"$q, lsl": q, "$q, uxtw": T.zext(word, i64), "$q, sxtw": T.sext(word, i64)}
    for bits in SUFFIXES:
        form, size = address(bits), bits // 8

        def reaches(offset: int, size: int = size) -> bool:
            return -256 <= offset < 256 or offset in range(0, 4096 * size, size)

        yield plain("$p", p, d=form)
        yield plain("$p, #$k", p + k, d=form, k=I.where("offset", I.signed, reaches))
        for text, index in indices.items():
            yield plain(f"$p, {text.removesuffix(', lsl')}", p + index, d=form)
            if size > 1:
                yield plain(f"$p, {text} #{size.bit_length() - 1}", p + (index << size.bit_length() - 1), d=form)


def _transfers(t: Type) -> Iterator[tuple[str, str, OperandClass]]:
    """Yields the mnemonic's ending, the register's view and the form of each way to move a type to or from memory."""
    if is_general(t):
        yield _SIZES[t.bits], "", GPR
    yield "", f":{SUFFIXES[t.size]}", VEC


def _is_accessible(t: Type) -> bool:
    return t.bits > 1 and t.size in SUFFIXES and not t.scalable


def accesses(t: Type) -> Iterator[Instruction]:
    if not _is_accessible(t):
        return
    (a,), where = operands(t, "a"), address(t.size)
    loaded, stored = load(memory, p, t), store(memory, p, a)
    for size, view, form in _transfers(t):
        yield plain(f"ldr{size} $d{view}, [$p]", loaded, d=ZERO if form is GPR else CLEARED, p=where)
        yield plain(f"str{size} $a{view}, [$p]", stored, a=form, p=where)
    if is_general(t) and t.bits < 64:
        yield plain(f"ldr{_SIGNED_SIZES[t.bits]} $d:x, [$p]", loaded, d=SIGN, p=where)
    if t.size <= 64:
        yield plain(f"str{_SIZES[t.size]} {'x' if t.size == 64 else 'w'}zr, [$p]", stored, a=NOTHING, p=where)
    else:
        yield plain("stp xzr, xzr, [$p]", stored, a=NOTHING)


def guarded_accesses(t: Type) -> Iterator[Instruction]:
    """An access that is off is skipped. There is no red zone to send a write to instead."""
    if not _is_accessible(t) or t.lanes:
        return
    (a,), where = operands(t, "a"), address(t.size)
    guards: list[tuple[str, Term, dict[str, OperandClass]]] = [
        ("b.$on:not .+8", on, {"on": FLAGS}),
        ("tbz $on, #0, .+8", on, {}),
    ]
    for word in (T.i8, T.i16, i32, i64):
        m, k = operands(word, "mk")
        guards.append(("tbz $m, #$k, .+8", T.ne(m & k, 0), {"k": SINGLE_BIT}))
    for (size, view, form), (skip, test, forms) in product(_transfers(t), guards):
        forms = {**forms, "p": where, "a": form}
        yield plain(f"{skip}; ldr{size} $d{view}, [$p]", masked_load(memory, p, test, a), d=form, tied="a", forms=forms)
        yield plain(f"{skip}; str{size} $a{view}, [$p]", masked_store(memory, p, a, test), forms=forms)
    if t is i64:
        whole = stored_in_words(memory, p, var("a", t.with_lanes(2)), on)
        yield plain("b.$on:not .+8; str $a:q, [$p]", whole, on=FLAGS, p=address(128))


def lane_accesses(t: Type) -> Iterator[Instruction]:
    if is_neon(t):
        yield plain(f"ld1r {{$d:{lanes_view(t, 128)}}}, [$p]", T.splat(load(memory, p, t.element), t), d=UNIFORM)


def structures(t: Type) -> Iterator[Instruction]:
    """Each field of an array of structures has a register, and these must be consecutive."""
    if not fills_neon(t) or t.lanes == 1:
        return
    view = lanes_view(t, t.size)
    # With more fields than lanes, one field would not show that every byte may be read.
    for count in range(2, min(t.lanes, 4) + 1):
        yield into_row(f"ld{count} {{ROW}}, [$p]", view, fields_of(consecutive_loads(t, count)))
    for count in (2, 3, 4):
        values = operands(t, "abce"[:count])
        yield _from_row(f"st{count} {{ROW}}, [$p]", view, values, structures_of(values))
        yield _from_row("st1 {ROW}, [$p]", view, values, values)


def consecutive_loads(t: Type, count: int) -> list[Term]:
    return [load(memory, advance(p, at * t.size // 8), t) for at in range(count)]


def into_row(
    syntax: str, view: str, results: Sequence[Term], olds: Sequence[Term] = (), **forms: OperandClass
) -> Instruction:
    """Defines a load that writes a row of registers. If it keeps some lanes, `olds` are what the row held before."""
    others = [Output(f"d{at}", result, VEC, str(at)) for at, result in enumerate(results) if at]
    row = ", ".join(f"${name}:{view}" for name in ("d", *(other.name for other in others)))
    pinned = {"d": "0"} | {old.name: str(at) for at, old in enumerate(olds)}
    return plain(syntax.replace("ROW", row), results[0], also=others, pinned=pinned, rows=ROWS, forms=forms)


def _from_row(syntax: str, view: str, values: list[Term], parts: list[Term], **forms: OperandClass) -> Instruction:
    """Defines a store that reads a row of registers, and writes these parts one after another."""
    state = memory
    for at, part in enumerate(parts):
        state = store(state, advance(p, at * part.type.size // 8), part)
    pinned = {value.name: str(number) for number, value in enumerate(values)}
    row = ", ".join(f"${name}:{view}" for name in pinned)
    return plain(syntax.replace("ROW", row), state, pinned=pinned, rows=ROWS, forms=forms)


def stores_of_one_structure(t: Type) -> Iterator[Instruction]:
    """Each field comes from the same lane of its own register."""
    if t.lanes or not _is_accessible(t) or t.bits > 64:
        return
    k, view = var("k", i64), f"v.{SUFFIXES[t.bits]}"
    for lanes in (64 // t.bits, 128 // t.bits):
        vector, lane = t.with_lanes(lanes), I.among(range(lanes))
        yield plain(f"st1 {{$a:{view}}}[$k], [$p]", store(memory, p, T.extract_element(var("a", vector), k)), k=lane)
        for count in (2, 3, 4):
            values = operands(vector, "abce"[:count])
            fields = [T.extract_element(value, k) for value in values]
            yield _from_row(f"st{count} {{ROW}}[$k], [$p]", view, values, fields, k=lane)


def fields_of(parts: list[Term]) -> list[Term]:
    """Takes consecutive parts of an array of structures, and gives a vector for each field."""
    count = len(parts)
    return [_picked(parts, range(at, count * parts[0].type.lanes, count)) for at in range(count)]


def structures_of(fields: list[Term]) -> list[Term]:
    """This is the inverse of `fields_of`."""
    count, lanes = len(fields), fields[0].type.lanes
    places = [place % count * lanes + place // count for place in range(count * lanes)]
    return [_picked(fields, places[start : start + lanes]) for start in range(0, len(places), lanes)]


def _picked(sources: list[Term], places: range | list[int]) -> Term:
    lanes = sources[0].type.lanes
    return assemble([(sources[place // lanes], place % lanes) for place in places], sources[0].type)


def table_reads(term: Term) -> Iterator[Instruction]:
    t, data = term.type, {"k": Data(term.attrs[0])}
    if _is_accessible(t) and term.args[0].value is None:
        for size, view, form in _transfers(t):
            syntax = f"adr $t, $k; ldr{size} $d{view}, [$t, $a]"
            yield plain(
                syntax, term, d=ZERO if form is GPR else VEC, also=[Output("t", i64, GPR)], early=True, data=data
            )
