"""Loads and stores. Linux lets a scalar one be misaligned, and `alignment.py` sees to the vectors."""

from collections.abc import Iterator
from typing import Any

from eqsel import terms as T
from eqsel.terms import Term, Type, i1, i64, load, masked_load, masked_store, memory, store, undef, var
from eqsel.terms.converting import Access
from eqsel.terms.term import CONST, constant_lanes
from eqsel.terms.types import WORDS

from ..instruction import Instruction, Output, operands
from ..operands import Data, Immediate
from .configuration import under
from .constants import POOL_ADDRESS
from .predicates import Predicate, always, predicates
from .registers import (
    ADDRESS,
    IMM12,
    SCRATCH,
    SECOND_SCRATCH,
    SIGN,
    VEC,
    X_SPLAT,
    ZERO,
    define,
    fills_its_group,
    group_size,
    holds,
    is_apart,
    multiplier,
)

p, on = var("p", i64), var("on", i1)
_SIZES = {8: "b", 16: "h", 32: "w", 64: "d"}
# In the second scratch register, as setting a length may use the first.
POOL_IN_REGISTER = f"{POOL_ADDRESS}; addi {SECOND_SCRATCH}, {SCRATCH}, %pcrel_lo(1b)"


def packed(mask: Term) -> Data:
    bits = sum(lane << place for place, lane in enumerate(constant_lanes(mask)))
    return Data(bits.to_bytes((mask.type.lanes + 7) // 8, "little"))


_LANES = Immediate(
    "pool", sample="0", encode=lambda constant: (packed if constant.type.bits == 1 else Data.of)(constant)
)


def scalar_accesses(t: Type) -> Iterator[Instruction]:
    if t.lanes or t.bits == 1 or (t.is_float and t.bits == 16):
        return
    (a, k), size, f = operands(t, "ak"), _SIZES[t.bits], ("f" if t.is_float else "")
    if t is i64:
        yield define("0($a)", a, d=ADDRESS)
        yield define("$k($a)", a + k, d=ADDRESS, k=IMM12)
    loads: dict[str, dict[str, Any]] = {"": {}} if t.is_float or t is i64 else {"": {"d": SIGN}, "u": {"d": ZERO}}
    for u, options in loads.items():
        yield define(f"{f}l{size}{u} $d, $p", load(memory, p, t), p=ADDRESS, **options)
    yield define(f"{f}s{size} $a, $p", store(memory, p, a), p=ADDRESS)
    yield define(f"s{size} zero, $p", store(memory, p, T.const(0, t)), p=ADDRESS)
    yield define(f"fmv.{size}.x $d, zero" if f else "li $d, 0", undef(t))
    yield define(f"beqz $on, 2f; {f}l{size} $d, $p; 2:", masked_load(memory, p, on, a), p=ADDRESS, on=ZERO, tied="a")
    yield define(f"beqz $on, 2f; {f}s{size} $a, $p; 2:", masked_store(memory, p, a, on), p=ADDRESS, on=ZERO)


def table_reads(term: Term) -> Iterator[Instruction]:
    if term.type in WORDS and term.args[0].op is not CONST:
        read = f"add {SCRATCH}, {SECOND_SCRATCH}, $a; l{_SIZES[term.type.bits]} $d, 0({SCRATCH})"
        yield define(f"{POOL_IN_REGISTER}; {read}", term, d=SIGN, data={"k": Data(term.attrs[0])})


def _reads(syntax: str, access: Access, predicate: Predicate, *needs: str, **options: Any) -> Iterator[Instruction]:
    """Yields the reads with the off lanes open, and with them kept. The access is plain if it has no index."""
    t, options = access.value.type, {**predicate.operands, **options}

    def meaning(otherwise: Term) -> Term:
        read = access.but(mask=predicate.on, value=otherwise)
        return masked_load(memory, p, predicate.on, otherwise) if access.index is None else read.term

    for otherwise in (undef(t), *([] if predicate.is_masked or predicate.has_length else [T.const(0, t)])):
        yield define(syntax + predicate.ending(t, *needs), meaning(otherwise), **options)
    merged = predicate.ending(t, *needs, merges=True)
    yield define(syntax + merged, meaning(access.value), tied="a", **options)


def vector_accesses(t: Type) -> Iterator[Instruction]:
    if not t.lanes:
        return
    (a, k), note = operands(t, "ak"), under(t, None, "ratio")
    if not t.scalable:
        read = "vlm.v" if t.bits == 1 else f"vle{t.bits}.v"
        yield define(f"{POOL_IN_REGISTER}; {read} $d, ({SECOND_SCRATCH}){note}", k, k=_LANES)
    if t.bits == 1:
        return
    if fills_its_group(t) and multiplier(t) >= 1:  # Whole registers need no setting.
        yield define(f"vl{group_size(t)}r.v $d, ($p)", load(memory, p, t))
        yield define(f"vs{group_size(t)}r.v $a, ($p)", store(memory, p, a))
    yield define(f"vle{t.bits}.v $d, ($p){note}", load(memory, p, t))
    yield define(f"vse{t.bits}.v $a, ($p){note}", store(memory, p, a))
    reading = Access(False, memory, p, a, always(t).on, t.element)
    stride = var("s", t.with_bits(64))
    for each in (always(t), *predicates(t)):
        writing = reading.but(writes=True, mask=each.on)
        if each.is_masked or each.has_length:
            yield from _reads(f"vle{t.bits}.v $d, ($p)", reading, each, "ratio")
            yield define(
                f"vse{t.bits}.v $a, ($p){each.ending(t, 'ratio')}", masked_store(memory, p, a, each.on), **each.operands
            )
        for index in (var("i", t.with_element(word)) for word in WORDS if holds(t.with_element(word))):
            for spelled, base in (("$p", p), *([("zero", T.const(0, i64))] if index.type.bits == 64 else [])):
                indexed, rest = {"index": index, "signed": False, "base": base}, f"({spelled}), $i"
                gather, early = f"vluxei{index.type.bits}.v $d, {rest}", is_apart(t, index.type)
                yield from _reads(gather, reading.but(**indexed), each, early=early)
                scatter = f"vsoxei{index.type.bits}.v $a, {rest}"  # It is ordered, so that the later lane wins.
                yield define(scatter + each.ending(t), writing.but(**indexed).term, **each.operands)
        if holds(stride.type):
            strided = reading.but(index=T.step_vector(stride.type) * stride)
            yield from _reads(f"vlse{t.bits}.v $d, ($p), $s", strided, each, "ratio", s=X_SPLAT)
            # A strided store is unordered, so its lanes must not overlap.
            apart = T.ule(t.bits // 8, T.abs_(stride)) & T.ult(T.abs_(stride), 1 << 32)
            syntax = f"vsse{t.bits}.v $a, ($p), $s{each.ending(t, 'ratio')}"
            yield define(syntax, strided.but(writes=True, mask=each.on).term, s=X_SPLAT, when=apart, **each.operands)


def packed_accesses(t: Type) -> Iterator[Instruction]:
    """Yields accesses of as many consecutive elements as there are lanes on."""
    if not t.lanes or t.bits == 1:
        return
    (a,), mask, scratch = operands(t, "a"), next(predicates(t)), [Output("t", t, VEC)]
    count, counted = f"vcpop.m {SECOND_SCRATCH}, $m{under(t, None, 'ratio')}", under(t, SECOND_SCRATCH, "ratio")
    syntax = f"vcompress.vm $t, $a, $m{under(t)}; {count}; vse{t.bits}.v $t, ($p){counted}"
    yield define(syntax, T.compress_store(memory, p, a, mask.on), also=scratch)
    if holds(places := t.with_bits(16 if t.bits == 8 and t.scalable else t.bits)):
        gather = "vrgather" + ("ei16" if places.bits != t.bits else "")
        spread = f"viota.m $i, $m{under(places)}; {gather}.vv $d, $t, $i{mask.ending(t, merges=True)}"
        syntax, scratch = f"{count}; vle{t.bits}.v $t, ($p){counted}; {spread}", [*scratch, Output("i", places, VEC)]
        yield define(syntax, T.expand_load(memory, p, mask.on, a), also=scratch, tied="a", **mask.operands)


def segments(t: Type) -> Iterator[Instruction]:
    """Each field of an array of structures has a register group, and these must be consecutive."""
    if t.lanes <= 1 or t.bits == 1 or t.scalable:
        return
    for count in (2, 3, 4):
        if holds(whole := t.with_lanes(count * t.lanes)) and count * group_size(t) <= 8:
            loaded, registers = load(memory, p, whole), _segment_registers(t, count)
            first, *rest = (T.shuffle(loaded, mask=range(at, whole.lanes, count)) for at in range(count))
            others = [Output(f"d{at}", field, VEC, registers[at]) for at, field in enumerate(rest, 1)]
            yield define(f"vlseg{count}e{t.bits}.v $d, ($p){under(t)}", first, also=others, pinned={"d": registers[0]})
        divides = t.lanes % count == 0 and t.lanes > count
        if divides and count * group_size(part := t.with_lanes(t.lanes // count)) <= 8:
            names = "abce"[:count]
            mask = [at % count * part.lanes + at // count for at in range(t.lanes)]
            stored = store(memory, p, T.shuffle(*operands(part, names), mask=mask))
            pinned = dict(zip(names, _segment_registers(part, count), strict=True))
            yield define(f"vsseg{count}e{t.bits}.v $a, ($p){under(part)}", stored, pinned=pinned)


def scalable_segments(t: Type) -> Iterator[Instruction]:
    """Pairs, which is how far scalable vectors interleave."""
    if not fills_its_group(t) or t.bits == 1 or t.lanes == 1:
        return
    field, loaded = t.with_lanes(t.lanes // 2, True), load(memory, p, t)
    (even, odd), (first, second) = (T.deinterleave(loaded, odd=at) for at in (0, 1)), _segment_registers(field, 2)
    syntax = f"vlseg2e{t.bits}.v $d, ($p){under(field)}"
    yield define(syntax, even, also=[Output("d1", odd, VEC, second)], pinned={"d": first})
    stored = store(memory, p, T.interleave(*operands(field, "ab")))
    yield define(f"vsseg2e{t.bits}.v $a, ($p){under(field)}", stored, pinned={"a": first, "b": second})


def _segment_registers(field: Type, count: int) -> list[str]:
    return [str(24 + at * group_size(field)) for at in range(count)]
