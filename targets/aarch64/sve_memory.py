"""SVE loads, stores, gathers and scatters. Each fills or reads whole containers, and so converts for free."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from eqsel import terms as T
from eqsel.rules.analysis.scalable import every_other, halves, length
from eqsel.terms import Term, Type, const, from_bits, i8, i32, i64, load, memory, store, var
from eqsel.terms.converting import Access, on_variables, unfolded
from eqsel.terms.term import variables

from ..instruction import Instruction, Output, operands
from ..operands import OperandClass
from . import immediates as I
from .memory import p, q
from .predicates import COUNTS, exact, is_whole
from .registers import (
    FIXED_PREDS,
    GPR,
    LANES_SIGN,
    LANES_ZERO,
    PRED,
    SUFFIXES,
    VEC,
    addressing_operand,
    container,
    flagged,
    plain,
)
from .sve import ALL, is_packed, z

_SIZES = {8: "b", 16: "h", 32: "w", 64: "d"}
_WHOLE_REGISTERS = addressing_operand("address in whole registers", "x1")
_WHOLE_PREDICATES = addressing_operand("address in whole predicates", "x1")
_Variant = tuple[str, Access, OperandClass]  # These are the mnemonic, the meaning, and the form of the value.


def _address(bits: int, size: int) -> OperandClass:
    """Returns the address of elements of `bits` that go in containers of `size`."""
    return addressing_operand(f"address of {bits} bits in {size}", "x1")


def _broadcast_address(bits: int) -> OperandClass:
    return addressing_operand(f"address of {bits} bits to broadcast", "x1")


def addresses(t: Type) -> Iterator[Instruction]:
    if t is not i64:
        return
    k = var("k", i64)
    forms = [(_WHOLE_REGISTERS, 16, 256), (_WHOLE_PREDICATES, 2, 256)]
    for bits in _SIZES:
        shift = bits.bit_length() - 4
        scaling, index = (f", lsl #{shift}", q << shift) if shift else ("", q)
        for size in (each for each in _SIZES if each >= bits):
            forms.append((_address(bits, size), 16 * bits // size, 8))
            yield plain(f"$p, $q{scaling}", p + index, d=_address(bits, size))
        reach = I.where("offset", I.signed, range(0, 8 * bits, bits // 8).__contains__)
        yield plain("$p", p, d=_broadcast_address(bits))
        yield plain("$p, #$k", p + k, d=_broadcast_address(bits), k=reach)
    for form, step, most in forms:
        yield plain("$p", p, d=form)
        yield plain("$p, #$k, mul vl", p + T.vscale() * k, d=form, k=I.multiple(step, range(-most, most)))


def _lane_size(t: Type) -> int:
    return container(t) if t.scalable else t.bits


def _mask_form(t: Type) -> OperandClass:
    return exact(t) if t.scalable else FIXED_PREDS[t.bits]


def _variants(t: Type, index: Type | None = None) -> Iterator[_Variant]:
    """Yields each element that a type's lanes can be in memory. Only integers convert."""
    read = on_variables(False, t, index).but(base=p, value=from_bits(0, t))
    write = on_variables(True, t, index).but(base=p)
    for element in [t.element, *(each for each in (i8, T.i16, i32) if t.is_int and each.bits < t.bits)]:
        size = _SIZES[element.bits]
        yield f"st1{size}", write.but(element=element), VEC
        yield f"ld1{size}", read.but(element=element), LANES_ZERO if t.is_int else VEC
        if t.is_int and element.bits < _lane_size(t):
            yield f"ld1s{size}", read.but(element=element, sign_extends=True), LANES_SIGN


def _instruction(variant: _Variant, meaning: Term, address: str, **forms: OperandClass) -> Instruction:
    name, access, form = variant
    t, register = access.value.type, "value" if access.writes else "d"
    suffix, mask = SUFFIXES[_lane_size(t)], "$mask" if access.writes else "$mask/z"
    syntax = f"{name} {{${register}:z.{suffix}}}, {mask}, [{address}]"
    given = {} if access.mask in variables([meaning]) else {"mask": const(1, access.mask.type)}
    every_form: dict[str, Any] = {"mask": _mask_form(t), register: form, **forms}
    return plain(syntax, meaning, given=given, **every_form)


def _can_mask(t: Type) -> bool:
    return t.bits > 1 and (t.scalable or t.lanes in COUNTS)


def contiguous(t: Type) -> Iterator[Instruction]:
    if not _can_mask(t):
        return
    for variant in _variants(t):
        _, access, _ = variant
        define = partial(_instruction, variant, address="$p", p=_address(access.element.bits, _lane_size(t)))
        yield define(access.term)
        if not access.converts:
            yield define(unfolded(access.term))
            if t.scalable:
                yield define(store(memory, p, access.value) if access.writes else load(memory, p, t))


def whole_registers(t: Type) -> Iterator[Instruction]:
    (a,) = operands(t, "a")
    if t.scalable and is_whole(t) and is_packed(t):
        yield plain("ldr $d:z, [$p]", load(memory, p, t), p=_WHOLE_REGISTERS)
        yield plain("str $a:z, [$p]", store(memory, p, a), p=_WHOLE_REGISTERS)
    if t is T.i1.with_lanes(16, True):
        yield plain("ldr $d, [$p]", load(memory, p, t), p=_WHOLE_PREDICATES)
    if t is i8.with_lanes(2, True):
        yield plain("str $a, [$p]", store(memory, p, var("a", T.i1.with_lanes(16, True))), p=_WHOLE_PREDICATES)
    if t.scalable and t.bits > 1:
        syntax = f"ld1r{_SIZES[t.bits]} {{{z(container(t), 'd')}}}, $g/z, [$p]"
        form = LANES_ZERO if t.is_int else VEC
        yield plain(syntax, T.splat(load(memory, p, t.element), t), d=form, p=_broadcast_address(t.bits), given=ALL)


def structures(t: Type) -> Iterator[Instruction]:
    """Yields the loads and stores of pairs. Each field has a register, and these must be consecutive."""
    if not (t.scalable and t.bits > 1 and is_whole(t) and is_packed(t)):
        return
    (a, b), size, further = operands(t, "ab"), _SIZES[t.bits], p + length(16)
    loaded = load(memory, p, t), load(memory, further, t)
    even, odd = (T.concat(*[every_other(each, field) for each in loaded]) for field in (0, 1))
    syntax, second = f"ld2{size} {{$d, $e}}, $g/z, [$p]", Output("e", odd, VEC, "29")
    yield plain(syntax, even, also=[second], pinned={"d": "28"}, given=ALL)
    low, high = map(T.interleave, halves(a), halves(b))
    stored = store(store(memory, p, low), further, high)
    yield plain(f"st2{size} {{$a, $b}}, $g, [$p]", stored, pinned={"a": "0", "b": "1"}, given=ALL)


def _indexings(access: Access, size: int) -> Iterator[tuple[Access, str]]:
    """Yields each way that the access can take its index, with the address's syntax."""
    assert access.index is not None
    index, element = f"$index:z.{SUFFIXES[size]}", access.element.bits // 8
    for scale in dict.fromkeys((1, element)):
        shift = f" #{scale.bit_length() - 1}" if scale > 1 else ""
        if access.index.type.bits == 64:
            yield access.but(scale=scale), f"$p, {index}" + (f", lsl{shift}" if scale > 1 else "")
            continue
        for sign in "su":
            yield access.but(scale=scale, signed=sign == "s"), f"$p, {index}, {sign}xtw{shift}"


def indexed(t: Type) -> Iterator[Instruction]:
    size = _lane_size(t) if _can_mask(t) and t.lanes else 0
    for index in (each for each in (i32, i64) if each.bits == size or (t.scalable and each.bits < size)):
        for name, access, form in _variants(t, index):
            for spelled, address in _indexings(access, size):
                yield _instruction((name, spelled, form), spelled.term, address)
            if index is i64:
                reach = range(0, 4 * access.element.bits, access.element.bits // 8)
                offsets = I.where("offset", I.unsigned, reach.__contains__, "0")
                yield _instruction((name, access, form), access.term, "$index:z.d, #$p", p=offsets)


def compressing(t: Type) -> Iterator[Instruction]:
    if not _can_mask(t) or not t.lanes or (size := _lane_size(t)) < 32:
        return
    (a,), lanes = operands(t, "a"), SUFFIXES[size]
    packed = f"compact $v:z.{lanes}, $m, $a:z.{lanes}; cntp $n, $m, $m.{lanes}; whilelo $t.{lanes}, xzr, $n"
    scratch = [Output("v", t, VEC), Output("n", i64, GPR), Output("t", t.with_bits(1), PRED)]
    stored = T.compress_store(memory, p, a, var("m", t.with_bits(1)))
    syntax = f"{packed}; st1{_SIZES[t.bits]} {{$v:z.{lanes}}}, $t, [$p]"
    yield flagged(syntax, stored, m=_mask_form(t), also=scratch, early=True)
