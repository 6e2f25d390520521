"""The instructions that give the operations of `specials` as their intrinsics wrote them."""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import product

from eqsel import terms as T
from eqsel.rules.conditions import half
from eqsel.terms import Term, Type, i8, var

from ..estimates import estimate
from ..instruction import Instruction, operands
from ..operands import BELOW_WIDTH, UNREAD
from . import immediates as I
from .conditions import FLOATS
from .floats import fraction_bits
from .memory import consecutive_loads, fields_of, into_row
from .registers import ROWS, SUFFIXES, VEC, ZERO, fills_neon, is_neon, plain
from .specials import (
    BOUNDED_ROUNDINGS,
    CHECKED_TYPES,
    LONG_FMAS,
    NARROWING_SHIFTS,
    ON_ALIKE,
    SHIFTS,
    check_sum,
    marked,
    neon_instruction,
    shifted_to_unsigned,
)
from .vectors import by_element, high_half_of, lanes_view


def on_alike(t: Type) -> Iterator[Instruction]:
    if not is_neon(t):
        return
    for name, special in ON_ALIKE.items():
        if t.bits in special.widths and (t.element in FLOATS if special.is_float else t.is_int):
            meaning = neon_instruction(*operands(t, "ab"[: special.arity]), name=name)
            sources = "$b" if special.tied else ", ".join(f"${arg.name}" for arg in meaning.args)
            yield plain(f"{name} $d, {sources}", meaning, tied=special.tied)
            if name == "sqdmulh":
                yield from (plain(f"{name} $d, {sources}", meaning, b=form) for form in by_element(t))
    if t is T.f32.with_lanes(2):
        yield plain("fcvtxn $d, $a", neon_instruction(var("a", t.with_element(T.f64)), name="fcvtxn"))
    if t.is_int:
        yield plain("sqshlu $d, $a, #$b", shifted_to_unsigned(*operands(t, "ab")), b=BELOW_WIDTH)


def on_scalars(t: Type) -> Iterator[Instruction]:
    """The operands and the result are in vector registers."""
    if t not in (T.i32, T.i64, *FLOATS):
        return
    (a, b), define = operands(t, "ab"), partial(plain, forms=dict.fromkeys("abd", VEC))
    if t.is_float:
        binary = ["fmulx", "frecps", "frsqrts", "facge", "facgt"]
    else:
        binary = [name for name in SHIFTS if t is T.i64 or "q" in name]
        yield from (define(f"{name} $d, $a", neon_instruction(a, name=name)) for name in ("sqabs", "sqneg"))
    yield from (define(f"{name} $d, $a, $b", neon_instruction(a, b, name=name)) for name in binary)
    if t is T.i64:
        for name in NARROWING_SHIFTS:
            yield define(f"{name} $d, $a, #$b", neon_instruction(a, b, name=name), b=I.among(range(1, 33)))
    if t is T.f64:
        yield define("fcvtxn $d, $a", neon_instruction(a, name="fcvtxn"))


def on_floats(t: Type) -> Iterator[Instruction]:
    if not fills_neon(t) or t.element not in FLOATS:
        return
    a = var("a", t)
    if t.lanes > 2:
        yield from (plain(f"{name} $d, $a", neon_instruction(a, name=name)) for name in ("fminnmv", "fmaxnmv"))
    if t.element is T.f16:
        whole, scale = var("a", t.with_bits(16)), var("k", T.f32)
        for sign in "su":
            for name, x, power in ((f"fcvtz{sign}", a, 1), (f"{sign}cvtf", whole, -1)):
                yield plain(f"{name} $d, $a, #$k", neon_instruction(x, scale, name=name), k=fraction_bits(power, 16))


def loads_of_one_structure(t: Type) -> Iterator[Instruction]:
    """Each field goes to its own register, in every lane or in one. A field can also come by itself."""
    if not fills_neon(t):
        return
    like, lane, view = var("z", t), var("k", T.i64), f"v.{SUFFIXES[t.bits]}"
    forms = {"z": UNREAD, "k": I.among(range(t.lanes))}
    for count in range(2, min(128 // t.bits, 4) + 1):
        olds, structure = operands(t, "abce"[:count]), var("s", t.with_lanes(count))
        loaded = T.load(T.memory, var("p", T.i64), structure.type)
        everywhere = [neon_instruction(like, loaded, name=f"ldr.{at}") for at in range(count)]
        yield into_row(f"ld{count}r {{ROW}}, [$p]", lanes_view(t, t.size), everywhere, z=UNREAD)
        in_lane = [neon_instruction(lane, loaded, *olds, name=f"ldlane.{at}") for at in range(count)]
        yield into_row(f"ld{count} {{ROW}}[$k], [$p]", view, in_lane, olds, k=forms["k"])
        for at, old in enumerate(olds):
            meaning = neon_instruction(like, structure, name=f"ldr.{at}")
            yield plain(f"dup $d:{lanes_view(t, 128)}, $s:{view}[{at}]", meaning, forms=forms)
            meaning = neon_instruction(lane, structure, *olds, name=f"ldlane.{at}")
            unread = {other.name: UNREAD for other in olds if other is not old}
            yield plain(f"mov $d:{view}[$k], $s:{view}[{at}]", meaning, forms=forms | unread, tied=old.name)


def loads_of_parts(t: Type) -> Iterator[Instruction]:
    """Consecutive vectors go to a row of registers, as they are or by fields. A part can also come by itself."""
    if not fills_neon(t) or t.lanes == 1:
        return
    view = lanes_view(t, t.size)
    for count in (2, 3, 4):
        loaded = marked(consecutive_loads(t, count))
        yield into_row("ld1 {ROW}, [$p]", view, loaded)
        if count > t.lanes:
            yield into_row(f"ld{count} {{ROW}}, [$p]", view, fields_of(loaded))
        parts = operands(t, "abce"[:count])
        for part, meaning in zip(parts, marked(parts), strict=True):
            yield plain("", meaning, forms={other.name: UNREAD for other in parts if other is not part})


def long_products(t: Type) -> Iterator[Instruction]:
    if not is_neon(t) or not t.is_int or t.size != 128 or t.bits == 8:
        return
    (a, b), c, whole = operands(half(t), "ab"), var("c", t), lanes_view(half(t), 128)
    ways = [("", "$a, $b", a, b, VEC), ("2", f"$a:{whole}, $b:{whole}", high_half_of(a), high_half_of(b), VEC)]
    for lane in by_element(a.type):
        ways += [("", "$a, $b", a, b, lane), ("2", f"$a:{whole}, $b", high_half_of(a), b, lane)]
    for twin, sources, x, y, form in ways:
        name = "pmull" if t.bits == 16 else "sqdmull"
        result = neon_instruction(x, y, name=name)
        yield plain(f"{name}{twin} $d, {sources}", result, b=form)
        if name == "sqdmull":
            yield plain(f"sqdmlal{twin} $d, {sources}", T.sadd_sat(c, result), b=form, tied="c")
            yield plain(f"sqdmlsl{twin} $d, {sources}", T.ssub_sat(c, result), b=form, tied="c")


def lookups(t: Type) -> Iterator[Instruction]:
    """Several tables must be in consecutive registers."""
    if t not in (i8.with_lanes(8), i8.with_lanes(16)):
        return
    old, indices = operands(t, "oi")
    for count in range(1, 5):
        tables = operands(i8.with_lanes(16), "abce"[:count])
        sources = f"{{{', '.join(f'${table.name}' for table in tables)}}}, $i"
        pinned = {table.name: str(at) for at, table in enumerate(tables)} if count > 1 else {}
        meaning = neon_instruction(old, indices, *tables, name="tbx")
        yield plain(f"tbx $d, {sources}", meaning, tied="o", pinned=pinned, rows=ROWS if pinned else range(0))


def of_extensions(extensions: Collection[str], t: Type) -> Iterator[Instruction]:
    """Yields the instructions that only some profiles have."""
    if "crc" in extensions and t is T.i32:
        for stem, (size, data) in product(("crc32", "crc32c"), CHECKED_TYPES.items()):
            yield plain(f"{stem}{size} $d, $a, $b", check_sum(stem + size, var("a", t), var("b", data)), d=ZERO)
    if "frintts" in extensions and t.element in (T.f32, T.f64) and (is_neon(t) or not t.lanes):
        yield from (plain(f"{name} $d, $a", neon_instruction(var("a", t), name=name)) for name in BOUNDED_ROUNDINGS)
    if "aes" in extensions and t is i8.with_lanes(16):
        low = neon_instruction(*operands(T.i64, "ab"), name="pmull64")
        yield plain("pmull $d:v.1q, $a:v.1d, $b:v.1d", low, a=VEC, b=VEC)
        high = [T.extract_element(x, 1) for x in operands(T.i64.with_lanes(2), "ab")]
        yield plain("pmull2 $d:v.1q, $a, $b", neon_instruction(*high, name="pmull64"))
    if "rdm" in extensions and t is T.i32:
        for name in ("sqrdmlah", "sqrdmlsh"):
            meaning = neon_instruction(*operands(t, "cab"), name=name)
            yield plain(f"{name} $d, $a, $b", meaning, tied="c", forms=dict.fromkeys("abcd", VEC))
    if fills_neon(t):
        yield from _accumulations(extensions, t)


def _accumulations(extensions: Collection[str], t: Type) -> Iterator[Instruction]:
    total = var("c", t)
    if "rdm" in extensions and t.element in (T.i16, T.i32):
        for name, form in product(("sqrdmlah", "sqrdmlsh"), (VEC, *by_element(t))):
            yield plain(f"{name} $d, $a, $b", neon_instruction(total, *operands(t, "ab"), name=name), b=form, tied="c")
    if "compnum" in extensions and t.element in FLOATS and t.lanes > 1:
        a, b = operands(t, "ab")
        for degrees in (90, 270):
            yield plain(f"fcadd $d, $a, $b, #{degrees}", neon_instruction(a, b, name=f"fcadd.{degrees}"))
        for degrees in (0, 90, 180, 270):
            yield plain(
                f"fcmla $d, $a, $b, #{degrees}", neon_instruction(total, a, b, name=f"fcmla.{degrees}"), tied="c"
            )
    if "i8mm" in extensions and t.element is T.i32:
        factors = operands(i8.with_lanes(t.size // 8), "ab")
        for name in ("usdot", "ummla", "smmla", "usmmla") if t.size == 128 else ("usdot",):
            yield plain(f"{name} $d, $a, $b", neon_instruction(total, *factors, name=name), tied="c")
    if "fp16fml" in extensions and t.element is T.f32:
        factors, view = operands(T.f16.with_lanes(t.size // 16), "ab"), f"v.{t.lanes}h"
        for name in LONG_FMAS:
            yield plain(f"{name} $d, $a:{view}, $b:{view}", neon_instruction(total, *factors, name=name), tied="c")


def estimates(has_halves: bool, term: Term) -> Iterator[Instruction]:
    """This is the custom selector for estimates."""
    (name,), t = term.attrs, term.type
    is_float = t.element in FLOATS and (has_halves or t.bits > 16) and not t.scalable
    suits = dict.fromkeys(("frecpe", "frsqrte"), is_float) | {"frecpx": is_float and not t.lanes}
    suits |= dict.fromkeys(("urecpe", "ursqrte"), is_neon(t) and t.element is T.i32)
    if suits.get(name):
        yield plain(f"{name} $d, $a", term)


def estimate_lines() -> Iterator[str]:
    """Yields a line for each estimate at each type, for the cost tables."""
    names, elements = ("frecpe", "frsqrte", "frecpx", "urecpe", "ursqrte"), (*FLOATS, T.i32)
    for name, element, size in product(names, elements, (0, 64, 128)):
        for instruction in estimates(True, estimate(var("a", element.with_lanes(size // element.bits)), name=name)):
            yield from instruction.sample_lines
