"""SVE instructions that move lanes, reduce them, or depend on the vector length."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from eqsel import terms as T
from eqsel.rules.analysis.scalable import every_other, halves
from eqsel.terms import Term, Type, extract_element, i1, i64, insert_element, reduce, splat, var
from eqsel.terms import fixed_point as F
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.predication import reduce_where
from eqsel.terms.types import WORDS

from ..instruction import SEPARATOR, Instruction, Output, operands
from ..operands import OperandClass
from . import immediates as I
from .conditions import FLOATS
from .operations import pairwise_sum
from .predicates import COUNTS, every_lane, is_whole
from .reductions import ON_INTEGERS, SKIPPING_NANS
from .registers import (
    CLEAN,
    LANES_SIGN,
    LANES_ZERO,
    PADDED,
    PRED,
    QUADS,
    SIGN,
    SUFFIXES,
    VEC,
    ZERO,
    container,
    default_form,
    flagged,
    plain,
)
from .sve import ALL, is_integers, is_packed, lanes_extended, mask_for, z

_Step = tuple[str, int]  # This is a permutation, and the width of the lanes that it gives.


def _registers(t: Type, bits: int, names: str) -> str:
    return ", ".join(f"${name}.{SUFFIXES[bits]}" for name in names) if t.bits == 1 else z(bits, names)


def _chain(t: Type, steps: Sequence[_Step], source: str = "a", to: str = "d") -> list[str]:
    """Each step works on the result of the last. A predicate is unpacked by the same instruction at every width."""
    lines = []
    for name, bits in steps:
        if "unpk" not in name:
            lines.append(f"{name} {_registers(t, bits, to + 2 * source)}")
        elif t.bits == 1:
            lines.append(f"p{name[1:]} ${to}.h, ${source}.b")
        else:
            lines.append(f"{name} {z(bits, to)}, {z(bits // 2, source)}")
        source = to
    return lines


def _unpacking(old: int, new: int, sign: str = "u") -> list[_Step]:
    return [(f"{sign}unpklo", bits) for bits in (16, 32, 64) if old < bits <= new]


def _packing(old: int, new: int) -> list[_Step]:
    return [("uzp1", bits) for bits in (32, 16, 8) if new <= bits < old]


def _extensions(t: Type) -> Iterator[tuple[str, OperandClass, OperandClass]]:
    """Yields each way to unpack a vector: the sign, the form of the vector, and that of its half."""
    yield "u", default_form(t), default_form(t)
    if is_integers(t):
        yield "u", lanes_extended(t, LANES_ZERO), LANES_ZERO
        yield "s", lanes_extended(t, LANES_SIGN), LANES_SIGN


def padding(t: Type) -> Iterator[Instruction]:
    if is_integers(t) and t.scalable and t.lanes == 1 and not is_packed(t):
        yield plain(SEPARATOR.join(_chain(t, _unpacking(t.bits, 64))), var("a", t), a=PADDED)
        yield plain(SEPARATOR.join(_chain(t, _packing(64, t.bits))), var("a", t), d=PADDED)


def parts(t: Type) -> Iterator[Instruction]:
    if not t.scalable or t.lanes == 1:
        return
    (low, high), size = halves(var("a", t)), container(t)
    x, y = var("a", low.type), var("b", high.type)
    scratch = [Output("t", t, default_form(t))]
    if t.lanes == 2:
        yield plain("", low)
        yield plain(SEPARATOR.join(_chain(t, [("zip2", 64), ("uzp1", 64)])), high)
        doubled = [*_chain(t, [("zip1", 64)], "b", "t"), *_chain(t, [("zip1", 64)]), f"uzp1 {_registers(t, 64, 'ddt')}"]
        yield plain(SEPARATOR.join(doubled), T.concat(x, y), also=scratch, early=True)
        if t.bits == 1:
            yield plain("punpklo $d.h, $a.b", low, d=QUADS)
            yield plain("punpkhi $d.h, $a.b", high, d=QUADS)
            yield plain("uzp1 $d.d, $a.d, $b.d", T.concat(x, y), a=QUADS, b=QUADS)
        return
    for sign, source, result in _extensions(t):
        yield plain(_chain(t, [(f"{sign}unpklo", 2 * size)])[0], low, a=source, d=result)
        steps = [(f"{sign}unpkhi", 2 * size), *_unpacking(2 * size, container(high.type), sign)]
        yield plain(SEPARATOR.join(_chain(t, steps)), high, a=source, d=result)
    if repacked := _chain(t, _packing(container(high.type), 2 * size), "b", "t"):
        syntax = SEPARATOR.join([*repacked, f"uzp1 {_registers(t, size, 'dat')}"])
        yield plain(syntax, T.concat(x, y), also=scratch, early=True)
    else:
        forms = [default_form(t)]
        if is_integers(t) and not is_packed(t):
            forms += [LANES_ZERO, LANES_SIGN]
        for form in forms:
            yield plain(f"uzp1 {_registers(t, size, 'dab')}", T.concat(x, y), d=form, a=form, b=form)


def alternations(t: Type) -> Iterator[Instruction]:
    if not t.scalable or t.lanes % 2:
        return
    (a, b), size = operands(t, "ab"), container(t)
    both, twice = _registers(t, size, "dab"), _registers(t, size, "daa")
    woven = T.interleave(*operands(t.with_lanes(t.lanes // 2, True), "ab"))
    yield plain(f"{'zip1' if t.lanes == 2 else 'trn1'} {both}", woven)
    yield plain(f"uzp1 {twice}" if t.lanes == 2 else "", every_other(a, 0))
    yield plain(f"{'uzp2' if t.lanes == 2 else 'trn2'} {twice}", every_other(a, 1))
    if is_integers(t) and t.lanes > 2:
        for name, form in (("lsr", LANES_ZERO), ("asr", LANES_SIGN)):
            yield plain(f"{name} {z(2 * size, 'da')}, #{size}", every_other(a, 1), d=form, a=lanes_extended(t, form))
    if is_whole(t):
        for second in (0, 1):
            yield plain(f"zip{second + 1} {both}", T.interleave(halves(a)[second], halves(b)[second]))
            yield plain(f"uzp{second + 1} {both}", T.concat(every_other(a, second), every_other(b, second)))


def permutations(t: Type) -> Iterator[Instruction]:
    if not (t.scalable and is_whole(t)):
        return
    (a, b), size = operands(t, "ab"), container(t)
    yield plain(f"rev {_registers(t, size, 'da')}", T.reverse(a))
    if t.bits == 1:
        return
    for offset in range(t.lanes):
        yield plain(f"ext {z(8, 'ddb')}, #{offset * size // 8}", T.splice(a, b, offset=offset), tied="a")
    for count in (each for each in COUNTS if each <= t.lanes):
        last = f"$t.{SUFFIXES[size]}"
        syntax = f"ptrue {last}, vl{count}; rev {last}, {last}; splice {z(size, 'd')}, $t, {z(size, 'db')}"
        yield plain(syntax, T.splice(a, b, offset=-count), tied="a", also=[Output("t", t.with_bits(1), PRED)])
    for indices in (var("b", t.with_bits(bits)) for bits in (8, 16, 32, 64) if bits <= size):
        syntax = f"tbl {z(size, 'd')}, {{{z(size, 'a')}}}, {z(size, 'b')}"
        yield plain(syntax, T.permute(a, indices), b=lanes_extended(indices.type, LANES_ZERO))


def single_lanes(t: Type) -> Iterator[Instruction]:
    if not t.scalable or t.bits == 1:
        return
    (a,), x, k, size = operands(t, "a"), var("x", t.element), var("k", i64), container(t)
    own, whole, scratch = SUFFIXES[t.bits], SUFFIXES[size], [Output("t", t.with_bits(1), PRED)]
    lane = I.first_part(t.lanes, size // t.bits)
    view = "x" if size == 64 else "w"
    yield plain("mov $d, $x", splat(x, t), x=VEC)
    yield plain("", extract_element(a, 0), d=VEC)
    yield plain(f"mov $d, $a:v.{own}[$k]", extract_element(a, k), d=VEC, k=lane)
    for form in dict.fromkeys((VEC, default_form(x.type))):
        write = "mov $d, $t/m, $x"
        yield plain(f"ptrue $t.{whole}, vl1; {write}", insert_element(a, x, 0), x=form, tied="a", also=scratch)
        syntax = f"whilelo $t.{whole}, xzr, $k; pnext $t.{whole}, $g, $t.{whole}; {write}"
        yield flagged(syntax, insert_element(a, x, k), x=form, tied="a", also=scratch, given=ALL, early=True)
    if t.is_int:
        yield plain("mov $d, $x", splat(x, t))
        yield plain(f"umov $d, $a:v.{own}[$k]", extract_element(a, k), d=ZERO, k=lane)
    if is_whole(t):
        d = z(size, "d")
        lookup = f"mov {d}, $k:{view}; tbl {d}, {{{z(size, 'a')}}}, {d}"
        yield plain(lookup, extract_element(a, k), d=VEC, when=T.ule(k, (1 << size) - 1), early=True)
    if is_whole(t) and t.is_int:
        syntax = f"whilelo $t.{whole}, xzr, $k; lasta $d:{view}, $t, {z(size, 'a')}; csel $d:x, $d:x, xzr, hs"
        yield flagged(syntax, extract_element(a, k), also=scratch, early=True)


def fixed_parts(t: Type) -> Iterator[Instruction]:
    """A NEON register is the first 128 bits of a scalable one."""
    if not t.scalable or t.bits == 1:
        return
    for count in (each for each in (1, 2, 4, 8, 16) if each <= t.lanes):
        a, b, size = var("a", t), var("b", t.with_lanes(count)), container(t)
        yield plain(SEPARATOR.join(_chain(t, _packing(size, t.bits))), T.extract_subvector(a, b.type, index=0))
        spread = _chain(t, _unpacking(t.bits, size), "b", "u")
        scratch, source = [Output("t", t.with_bits(1), PRED)], z(size, "u" if spread else "b")
        if spread:
            scratch.append(Output("u", t, VEC))
        syntax = SEPARATOR.join([*spread, f"ptrue $t.{SUFFIXES[size]}, vl{count}; mov {z(size, 'd')}, $t/m, {source}"])
        yield plain(syntax, T.insert_subvector(a, b, index=0), tied="a", also=scratch, early=True)


def bitcasts(term: Term) -> Iterator[Instruction]:
    source, t = term.args[0].type, term.type
    if t.scalable and 1 not in (source.bits, t.bits):
        steps = [*_packing(container(source), source.bits), *_unpacking(t.bits, container(t))]
        yield plain(SEPARATOR.join(_chain(t, steps)), term)


def mask_casts(t: Type) -> Iterator[Instruction]:
    """Only memory holds a predicate's bits side by side."""
    if t is i1.with_lanes(16, True):
        packed, around = T.i8.with_lanes(2, True), "addvl sp, sp, #-1; %s; addvl sp, sp, #1"
        yield plain(around % "st1b {$a:z.d}, $g, [sp]; ldr $d, [sp]", T.bitcast(var("a", packed), t), given=ALL)
        yield plain(around % "str $a, [sp]; ld1b {$d:z.d}, $g/z, [sp]", T.bitcast(var("a", t), packed), given=ALL)


def reductions(t: Type) -> Iterator[Instruction]:
    if not t.scalable or t.bits == 1 or (t.is_float and t.element not in FLOATS):
        return
    (a,), x, m = operands(t, "a"), var("x", t.element), mask_for(t)

    def governed(syntax: str, by: LaneOp, neutral: float, *start: Term, **options: object) -> Iterator[Instruction]:
        forms: dict[str, Any] = {"d": VEC, "g": CLEAN, **options}
        yield plain(syntax, reduce(a, *start, by=by), given=every_lane(t), **forms)
        if is_packed(t):
            yield plain(syntax, reduce(a, *start, by=by), given=ALL, **forms)
        yield plain(syntax, reduce(T.select(var("g", m.type), a, neutral), *start, by=by), **forms)

    if t.is_float:
        yield from governed("fadda $d, $g, $d, $a", T.fadd, -0.0, x, tied="x")
        if is_packed(t) and is_whole(t):
            yield plain("faddv $d, $g, $a", pairwise_sum(a), given=ALL)
        yield from governed("fminv $d, $g, $a", T.minimum, math.inf)
        yield from governed("fmaxv $d, $g, $a", T.maximum, -math.inf)
        for name, op in SKIPPING_NANS.items():
            quiet = z(t.bits, "d")
            syntax = f"{name} {quiet}, $g/m, {quiet}, {quiet}; {name}v $d, $g, {quiet}"
            yield from governed(syntax, op, math.nan, tied="a")
        return
    neutrals = {"add": 0, "smin": t.max_signed, "smax": t.min_signed, "umin": -1, "umax": 0}
    neutrals |= {"and": -1, "or": 0, "eor": 0}
    for name, op in (ON_INTEGERS | {"and": T.and_, "or": T.or_, "eor": T.xor}).items():
        yield from governed("uaddv $d:d, $g, $a" if op is T.add else f"{name}v $d, $g, $a", op, neutrals[name])
    if t.bits > 8 and is_packed(t) and is_whole(t):
        for sign, pairs in (("u", F.uadd_halves), ("s", F.sadd_halves)):
            yield plain(f"{sign}addv $d:d, $g, {z(t.bits // 2, 'a')}", reduce(pairs(a), by=T.add), d=VEC, given=ALL)
            if t.bits > 16:
                inner = var("a", t.with_bits(t.bits // 2).with_lanes(2 * t.lanes, True))
                twice = reduce(pairs(T.bitcast(pairs(inner), t)), by=T.add)
                yield plain(f"{sign}addv $d:d, $g, {z(t.bits // 4, 'a')}", twice, d=VEC, given=ALL)


def ordered_sums(t: Type) -> Iterator[Instruction]:
    """With no lane on, the start keeps its very bits. That is a select of scalars, and so is listed under them."""
    if t in FLOATS:
        for lanes in (2, 4, 8):
            if t.bits * lanes <= 128:
                (a,), g = operands(t.with_lanes(lanes, True), "a"), var("g", T.i1.with_lanes(lanes, True))
                yield plain("fadda $d, $g, $d, $a", reduce_where(g, a, var("x", t), by=T.fadd), g=CLEAN, tied="x")


def steps(t: Type) -> Iterator[Instruction]:
    if not (is_integers(t) and t.scalable):
        return
    (j, k), (x, y), small = operands(t, "jk"), operands(t.element, "xy"), I.among(range(-16, 16))
    step, d, view = T.step_vector(t), z(container(t), "d"), "x" if container(t) == 64 else "w"
    strides = {"#1": step, "#$k": step * k, f"$y:{view}": step * splat(y, t)}
    strides |= {f"#{1 << distance}": step << distance for distance in (1, 2, 3)}
    for stride, scaled in strides.items():
        for start, meaning in (("#0", scaled), ("#$j", scaled + j), (f"$x:{view}", scaled + splat(x, t))):
            yield plain(f"index {d}, {start}, {stride}", meaning, j=small, k=small)


def lengths(t: Type) -> Iterator[Instruction]:
    if t.element not in WORDS[1:] or (t.lanes and not (t.scalable and is_packed(t) and is_whole(t))):
        return
    (a,), k, vscale = operands(t, "a"), var("k", t.element), resize(T.vscale(), t.element)
    if t.lanes:
        times, suffix = I.multiple(t.lanes, range(1, 17)), {16: "h", 32: "w", 64: "d"}[t.bits]
        for name, op in (("inc", T.add), ("dec", T.sub)):
            yield plain(f"{name}{suffix} $d, all, mul #$k", op(a, splat(vscale * k, t)), k=times, tied="a")
        return
    yield plain("cntd $d:x; lsr $d:x, $d:x, #1", vscale, d=ZERO)
    yield plain("rdvl $d:x, #$k", vscale * k, k=I.multiple(16, range(-32, 32)), d=SIGN)
    yield plain("addvl $d:x, $a:x, #$k", a + vscale * k, k=I.multiple(16, range(-32, 32)))
    for suffix, lanes in (("h", 8), ("w", 4), ("d", 2)):
        times, pattern = I.multiple(lanes, range(1, 17)), f"{suffix} $d:x, all, mul #$k"
        yield plain(f"cnt{pattern}", vscale * k, k=times, d=ZERO)
        yield plain(f"inc{pattern}", a + vscale * k, k=times, tied="a")
        yield plain(f"dec{pattern}", a - vscale * k, k=times, tied="a")
