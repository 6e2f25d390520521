"""Masked loads and stores, gathers and scatters, and compression."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from eqsel import terms as T
from eqsel.terms import Term, Type, from_bits, i1, i32, i64, masked_load, masked_store, memory, var
from eqsel.terms.converting import Access

from ..instruction import Instruction, Output
from ..operands import ALL_ONES
from .features import Cpu
from .memory import p
from .registers import ADDRESS, K_ZERO, MASKS, SIGNS, SUFFIXES, VEC, K, plain, pointer, register_bits, view_of


def contiguous(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if not t.lanes or t.bits == 1:
        return
    a, on, zero, place = var("a", t), var("on", t.with_bits(1)), from_bits(0, t), f"{pointer(register_bits(t))} [$p]"
    if "avx512" in cpu:
        kinds = [(f"vmovdqu{t.bits}", f"vmovdqu{t.bits}", masked_load, masked_store)]
        if t.bits >= 32 or "avx512vbmi2" in cpu:
            kinds += [(f"vpexpand{SUFFIXES[t.bits]}", f"vpcompress{SUFFIXES[t.bits]}", T.expand_load, T.compress_store)]
        guard = K if cpu.fills(t) else K_ZERO
        for reads, writes, read, write in kinds:
            yield plain(f"{reads} $d {{$on}}, {place}", read(memory, p, on, a), p=ADDRESS, on=guard, tied="a")
            yield plain(f"{reads} $d {{$on}} {{z}}, {place}", read(memory, p, on, zero), p=ADDRESS, on=guard)
            yield plain(f"{writes} {place} {{$on}}, $a", write(memory, p, a, on), p=ADDRESS, on=guard)
        blend = f"vpblendm{SUFFIXES[t.bits]} $d {{$on}}, $a, {place}"  # It does not fault on a lane that is off.
        yield plain(blend, masked_load(memory, p, on, a), p=ADDRESS, on=guard)
    if "avx2" in cpu and t.bits >= 32 and t.size in (128, 256):
        name, guard, mask = f"vpmaskmov{SUFFIXES[t.bits]}", MASKS[t.bits], f"$on:{view_of(t)}"
        for test, form in ((on, guard), (T.slt(var("on", t.with_bits(t.bits)), 0), VEC)):
            yield plain(f"{name} $d, {mask}, {place}", masked_load(memory, p, test, zero), p=ADDRESS, on=form)
            yield plain(f"{name} {place}, {mask}, $a", masked_store(memory, p, a, test), p=ADDRESS, on=form)
    elif "avx2" in cpu and "avx512" not in cpu and (t.bits, t.lanes) == (32, 2):
        cleared = partial(plain, p=ADDRESS, on=MASKS[32], also=[Output("t", t, VEC)], early=True)
        yield cleared(f"vmovq $t, $on:x; vpmaskmovd $d, $t, {place}", masked_load(memory, p, on, zero))
        yield cleared(f"vmovq $t, $on:x; vpmaskmovd {place}, $t, $a", masked_store(memory, p, a, on))


def _is_addressable(cpu: Cpu, access: Access, index: Term) -> bool:
    t = access.value.type
    has_index = (index.type.bits, access.signed) in ((32, True), (64, True)) and access.scale in (1, 2, 4, 8)
    has_data = t.bits >= 32 and t.lanes > 1 and not access.converts and not access.base.value
    is_whole = cpu.fills(t.with_bits(max(t.bits, index.type.bits)))
    return has_index and has_data and ("avx512" in cpu or ("avx2" in cpu and is_whole and not access.writes))


def indexed(cpu: Cpu, term: Term) -> Iterator[Instruction]:
    """A gather or a scatter clears its mask as it goes, so it is given a copy."""
    access = Access.of(term)
    if access.index is None or not _is_addressable(cpu, access, access.index):
        return
    t, index, on, value = access.value.type, access.index, access.mask.name, access.value.name
    base = "" if access.base.value == 0 else f"${access.base.name} + "
    place, widths = f"[{base}${index.name}*{access.scale}]", SUFFIXES[index.type.bits] + SUFFIXES[t.bits]
    is_whole = cpu.fills(t.with_bits(max(t.bits, index.type.bits)))
    if "avx512" in cpu:
        copies = [(f"kmovw $t, ${on}", K if is_whole else K_ZERO)]
        if is_whole:
            copies.append(("kxnorw $t, k0, k0", ALL_ONES))
        scratch, gather = Output("t", access.mask.type, K, copy_of=on), f"vpgather{widths} $d {{$t}}, {place}"
        line = f"vpscatter{widths} {place} {{$t}}, ${value}" if access.writes else gather
    else:
        copies = [(f"vmovaps $t, ${on}:{view_of(t)}", SIGNS[t.bits]), ("vpcmpeqd $t, $t, $t", ALL_ONES)]
        scratch, line = Output("t", t, VEC, copy_of=on), f"vpgather{widths} $d, {place}, $t"
    for copy, guard in copies:
        tied = "" if access.writes else value
        yield plain(f"{copy}; {line}", term, also=[scratch], early=True, tied=tied, forms={on: guard})


def indexed_samples() -> Iterator[Term]:
    for lanes, element, index, writes in product((2, 4, 8, 16), (i32, i64), (i32, i64), (False, True)):
        if lanes * max(element.bits, index.bits) <= 512:
            value, on = var("a", element.with_lanes(lanes)), var("on", i1.with_lanes(lanes))
            yield Access(writes, memory, p, value, on, element, index=var("i", index.with_lanes(lanes))).term
