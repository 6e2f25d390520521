"""NEON instructions that combine neighbouring lanes, or all of them."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules.conditions import half
from eqsel.terms import Term, Type, extract_element, i32, reduce, shuffle
from eqsel.terms import fixed_point as F
from eqsel.terms.op import LaneOp

from ..instruction import Instruction, Output, operands
from . import immediates as I
from .conditions import FLOATS
from .operations import fmaxnm, fminnm, pairwise_sum
from .registers import MASKS, SIGN, SUFFIXES, VEC, fills_neon, is_neon, plain
from .vectors import is_integers, lanes_view
from .widening import SIGNS

ON_INTEGERS = {"add": T.add, "smin": T.smin, "smax": T.smax, "umin": T.umin, "umax": T.umax}
ON_FLOATS = {"fadd": T.fadd, "fmin": T.minimum, "fmax": T.maximum, "fminnm": fminnm, "fmaxnm": fmaxnm}
SKIPPING_NANS = {"fminnm": T.minimumnum, "fmaxnm": T.maximumnum}


def _pairwise(t: Type) -> dict[str, LaneOp]:
    if not fills_neon(t) or t.lanes == 1:
        return {}
    return ON_FLOATS if t.element in FLOATS else {} if t.is_float else ON_INTEGERS if t.bits < 64 else {"add": T.add}


def every_other(*sources: Term) -> list[Term]:
    return [shuffle(*sources, mask=range(odd, sum(source.type.lanes for source in sources), 2)) for odd in (0, 1)]


def pairs(t: Type) -> Iterator[Instruction]:
    a, b = operands(t, "ab")
    yield from (plain(f"{name}p $d, $a, $b", op(*every_other(a, b))) for name, op in _pairwise(t).items())
    if not is_neon(t):
        return
    for name, op in _pairwise(t).items():
        twice = [shuffle(a, mask=[*range(odd, t.lanes, 2)] * 2) for odd in (0, 1)]
        yield plain(f"{name}p $d, $a, $a", op(*twice))
    whole, v = operands(t.with_lanes(2 * t.lanes), "a")[0], lanes_view(t.with_lanes(2 * t.lanes))
    filled = whole.type.with_lanes(64 // t.bits) if whole.type.size < 64 and t.is_int else whole.type
    for name, op in _pairwise(filled).items():
        yield plain(f"{name}p $d:{v}, $a:{v}, $a:{v}", op(*every_other(whole)))
    if t.is_int and t.bits > 8 and t.size in (64, 128):
        (narrow,), (c,) = operands(half(t).with_lanes(2 * t.lanes), "a"), operands(t, "c")
        v = lanes_view(t, t.size)
        for sign, extension in SIGNS.items():
            even, odd = (extension(each, t) for each in every_other(narrow))
            yield plain(f"{sign}addlp $d:{v}, $a", even + odd)
            yield plain(f"{sign}adalp $d:{v}, $a", c + (even + odd), tied="c")


def scalar_pairs(t: Type) -> Iterator[Instruction]:
    if t in FLOATS:
        for lanes in (2, 4, 8):
            (a,) = operands(t.with_lanes(lanes), "a")
            if a.type.size <= 128:
                for name, op in ON_FLOATS.items():
                    yield plain(
                        f"{name}p $d, $a:v.2{SUFFIXES[t.bits]}", op(extract_element(a, 0), extract_element(a, 1))
                    )


def float_sums(t: Type) -> Iterator[Instruction]:
    if is_neon(t) and t.element in (T.f16, T.f32, T.f64) and t.lanes in (2, 4, 8):
        (a,), steps = operands(t, "a"), t.lanes.bit_length() - 2
        lines = [f"faddp $d:{lanes_view(t)}, ${x}:{lanes_view(t)}, ${x}:{lanes_view(t)}" for x in "add"[:steps]]
        last = f"faddp $d, ${'d' if steps else 'a'}:v.2{SUFFIXES[t.bits]}"
        yield plain("; ".join([*lines, last]), pairwise_sum(a))


def reductions(t: Type) -> Iterator[Instruction]:
    (a,) = operands(t, "a")
    for name, op in _pairwise(t).items():
        if t.lanes == 2:
            scalar = t.is_float or t.bits == 64
            yield plain(f"{name}p $d, $a" if scalar else f"{name}p $d:v.2s, $a, $a", reduce(a, by=op), d=VEC)
        elif op not in (T.fadd, fminnm, fmaxnm):  # These depend on the order.
            yield plain(f"{name}v $d, $a", reduce(a, by=op), d=VEC)
    if _pairwise(t) and t.is_float:
        for name, op in SKIPPING_NANS.items():
            quiet = f"$d:{lanes_view(t)}"
            syntax = f"{name} {quiet}, $a, $a; {name}{'p' if t.lanes == 2 else 'v'} $d, {quiet}"
            yield plain(syntax, reduce(a, by=op))


def sums_of_fields(t: Type) -> Iterator[Instruction]:
    if not is_integers(t) or t.bits == 8:
        return
    (a, b, c), v = operands(t, "abc"), lanes_view(t, 128)
    halves = lanes_view(half(t), 128)
    for sign, op in (("u", F.uadd_halves), ("s", F.sadd_halves)):
        yield plain(f"{sign}addlp $d:{v}, $a:{halves}", op(a))
        yield plain(f"{sign}adalp $d:{v}, $a:{halves}", c + op(a), tied="c")
        if t.size == 128:
            yield plain(f"{sign}addlv $d, $a:{halves}", reduce(op(a), by=T.add), d=VEC)
    if t.element is i32:
        for sign, op in (("u", F.udot_quarters), ("s", F.sdot_quarters)):
            syntax = f"{sign}dot $d:v.4s, $a:v.16b, $b:v.16b"
            yield plain(syntax, c + op(a, b), tied="c")
            yield plain(syntax, op(a, b), tied="c", given={"c": T.const(0, t)})


def of_masks(t: Type) -> Iterator[Instruction]:
    """Every byte of a mask's lane tells its truth."""
    if t.element is T.i1 and t.lanes and not t.scalable:
        for bits, form in MASKS.items():
            if (size := t.lanes * bits) > 128:
                continue
            (a,), k, scratch = operands(t, "a"), T.var("k", T.i64), [Output("t", T.i8, VEC)]
            lane = I.first_part(t.lanes, bits // 8)
            yield plain("smov $d:x, $a:v.b[$k]", extract_element(a, k), d=SIGN, a=form, k=lane)
            if size in (64, 128):
                for name, op in (("umaxv", T.or_), ("uminv", T.and_)):
                    syntax = f"{name} $t, $a:v.{size // 8}b; smov $d:x, $t:v.b[0]"
                    yield plain(syntax, reduce(a, by=op), d=SIGN, a=form, also=scratch)
