"""SVE predicates: comparisons, logic, prefixes and tests."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

from eqsel import terms as T
from eqsel.terms import (
    Term,
    Type,
    const,
    eq,
    fle,
    flt,
    i1,
    i32,
    i64,
    lanes_below,
    ne,
    reduce,
    sle,
    slt,
    ule,
    ult,
    var,
    zext,
)
from eqsel.terms.types import WORDS, power_of_two_above

from ..instruction import Instruction, Output, operands
from ..operands import OperandClass, immediate
from . import immediates as I
from .conditions import FLOATS, setting_flags
from .registers import (
    CLEAN,
    FIXED_PREDS,
    FLAGS,
    GPR,
    MASKS,
    PRED,
    QUADS,
    SIGN,
    SUFFIXES,
    VEC,
    ZERO,
    container,
    flagged,
    holds_fixed,
    plain,
)
from .sve import ALL, is_integers, mask_for, z

COUNTS = (*range(1, 9), 16)  # `ptrue` can turn on these numbers of lanes.


def is_predicate(t: Type) -> bool:
    return t.scalable and t.element is i1


def is_whole(t: Type) -> bool:
    """Tells whether a scalable vector's containers fill a register. If not, the last ones hold junk."""
    return t.lanes == power_of_two_above(t.lanes) > 1


def exact(t: Type) -> OperandClass:
    """Returns what to ask of a mask that governs whole containers, where junk past its lanes would do harm."""
    return PRED if is_whole(t) else CLEAN


def every_lane(t: Type) -> dict[str, Term]:
    return {"g": const(1, t.with_bits(1))}


def _lanes(t: Type) -> str:
    return SUFFIXES[container(t)]


def constants(t: Type) -> Iterator[Instruction]:
    if not is_predicate(t):
        return
    yield plain("pfalse $d.b", const(0, t), d=CLEAN)
    if is_whole(t):
        yield plain(f"ptrue $d.{_lanes(t)}", const(1, t), d=CLEAN)
    else:
        syntax = f"cntd $n, all, mul #{t.lanes}; lsr $n, $n, #1; whilelo $d.{_lanes(t)}, xzr, $n"
        if t.lanes % 2 == 0:
            syntax = f"cntd $n, all, mul #{t.lanes // 2}; whilelo $d.{_lanes(t)}, xzr, $n"
        yield flagged(syntax, const(1, t), d=CLEAN, also=[Output("n", i64, GPR)], early=True)
    if t.lanes < 16:
        yield plain("", const(1, t), given=ALL)


def forms(t: Type) -> Iterator[Instruction]:
    if not is_predicate(t):
        return
    (a,) = operands(t, "a")
    if t.lanes == 16:
        yield plain("", a, d=CLEAN)
    else:
        yield plain("and $d.b, $g/z, $a.b, $a.b", a, d=CLEAN, g=CLEAN, given=every_lane(t))
    if t.lanes == 1:
        yield plain("zip1 $d.d, $a.d, $a.d", a, d=QUADS)
        yield plain("uzp1 $d.d, $a.d, $a.d", a, a=QUADS)


def logic(t: Type) -> Iterator[Instruction]:
    if not is_predicate(t):
        return
    a, b, c = operands(t, "abc")
    results = {
        "and": a & b,
        "bic": a & ~b,
        "eor": a ^ b,
        "orr": a | b,
        "orn": a | ~b,
        "nand": ~(a & b),
        "nor": ~(a | b),
    }
    for form in (PRED, QUADS) if t.lanes == 1 else (PRED,):
        define = partial(plain, forms=dict.fromkeys("abcd", form))
        for name, result in results.items():
            yield define(f"{name} $d.b, $g/z, $a.b, $b.b", result, given=ALL)
            yield define(f"{name} $d.b, $c/z, $a.b, $b.b", c & result)
        yield define("not $d.b, $g/z, $a.b", ~a, given=ALL)
        yield define("and $d.b, $a/z, $a.b, $b.b", a & b)
        yield define("bic $d.b, $a/z, $a.b, $b.b", a & ~b)
        yield define("sel $d.b, $a, $a.b, $b.b", a | b)
        yield define("sel $d.b, $c, $a.b, $b.b", T.select(c, a, b))
        yield define("sel $d.b, $c, $a.b, $b.b", c & a | ~c & b)
    yield plain("and $d.b, $a/z, $a.b, $b.b", a & b, d=CLEAN, a=CLEAN)


def _tests(t: Type) -> Iterator[tuple[str, Term, OperandClass | None]]:
    """Yields the mnemonic, the meaning, and the form of a constant second operand if that is what it takes."""
    a, b = operands(t, "ab")
    if is_integers(t):
        signed = {"eq": eq(a, b), "ne": ne(a, b), "gt": slt(b, a), "ge": sle(b, a), "lt": slt(a, b), "le": sle(a, b)}
        unsigned = {"hi": ult(b, a), "hs": ule(b, a), "lo": ult(a, b), "ls": ule(a, b)}
        for tests, small in ((signed, I.among(range(-16, 16))), (unsigned, I.among(range(128), I.unsigned))):
            yield from ((f"cmp{code}", test, small) for code, test in tests.items())
            yield from ((f"cmp{code}", test, None) for code, test in tests.items() if code[0] != "l")
    elif t.element in FLOATS:
        tests = {"eq": T.feq(a, b), "ne": T.fne(a, b)}
        tests |= {"gt": flt(b, a), "ge": fle(b, a), "lt": flt(a, b), "le": fle(a, b)}
        yield from ((f"fcm{code}", test, _FLOAT_ZERO) for code, test in tests.items())
        yield from ((f"fcm{code}", test, None) for code, test in tests.items() if code[0] != "l")
        yield from (("fcmuo", T.unordered(a, b), None), ("facgt", flt(abs(b), abs(a)), None))
        yield "facge", fle(abs(b), abs(a)), None


_FLOAT_ZERO = immediate("0.0", lambda bits, _: None if bits else "0.0", "0.0")


def comparisons(t: Type) -> Iterator[Instruction]:
    if t.scalable:
        for name, test, constant in _tests(t):
            define = flagged if t.is_int else plain
            second: dict[str, Any] = {"b": constant} if constant else {}
            syntax = f"{name} $d.{SUFFIXES[t.bits]}, $g/z, $a, {'#' if constant else ''}$b"
            yield define(syntax, test, given=ALL, **second)
            yield define(syntax, test, d=CLEAN, g=CLEAN, given=every_lane(t), **second)


def governed_comparisons(t: Type) -> Iterator[Instruction]:
    if not is_predicate(t):
        return
    for element in (each for each in (*WORDS, *FLOATS) if each.bits <= container(t)):
        define = flagged if element.is_int else plain
        for (name, test, constant), form in product(_tests(t.with_element(element)), (PRED, CLEAN)):
            syntax = f"{name} $d.{SUFFIXES[element.bits]}, $m/z, $a, {'#' if constant else ''}$b"
            yield define(syntax, mask_for(t) & test, d=form, m=form, b=constant or VEC)


def prefixes(t: Type) -> Iterator[Instruction]:
    if not is_predicate(t):
        return
    d, form, on = f"$d.{_lanes(t)}", CLEAN if is_whole(t) else PRED, var("a", i1)
    for word, zero in ((i32, "wzr"), (i64, "xzr")):
        a, b = operands(word, "ab")
        yield flagged(f"whilelo {d}, {zero}, $b", lanes_below(b, t), d=form)
        yield flagged(f"whilelo {d}, $a, $b", lanes_below(T.usub_sat(b, a), t), d=form)
    for count in (each for each in COUNTS if each <= t.lanes):
        yield plain(f"ptrue {d}, vl{count}", lanes_below(count, t), d=CLEAN)
    yield flagged(f"whilelo {d}, xzr, $a:x", T.splat(on, t), d=form, a=SIGN)


def tests(t: Type) -> Iterator[Instruction]:
    if not is_predicate(t):
        return
    (a, b), everywhere = operands(t, "ab"), every_lane(t)
    for tested, syntax, given, forms_ in (
        (a, "ptest $a, $a.b", {}, {"a": CLEAN}),
        (a, "ptest $g, $a.b", everywhere, {"g": CLEAN}),
        (a & b, "ptest $b, $a.b", {}, {"b": CLEAN}),
    ):
        some = reduce(tested, by=T.or_)
        yield setting_flags(syntax, {"ne": some, "eq": ~some}, given=given, **forms_)
    yield setting_flags("ptest $g, $a.b", {"mi": T.extract_element(a, 0)}, given=ALL)
    every, scratch = reduce(a, by=T.and_), [Output("t", t, PRED)]
    yield flagged("nots $t.b, $g/z, $a.b", every, d=FLAGS, pinned={"d": "eq"}, g=CLEAN, given=everywhere, also=scratch)
    count = f"cntp $d:x, $g, $a.{_lanes(t)}"
    yield plain(count, reduce(a, by=T.xor), g=CLEAN, given=everywhere)


def counts(t: Type) -> Iterator[Instruction]:
    if is_integers(t) and t.scalable:
        mask, syntax = var("a", t.with_bits(1)), f"cntp $d:x, $g, $a.{_lanes(t)}"
        form = ZERO if t.bits > 8 else GPR
        yield plain(syntax, reduce(zext(mask, t), by=T.add), d=form, g=CLEAN, given=every_lane(t))


def of_fixed_masks(t: Type) -> Iterator[Instruction]:
    """A NEON mask becomes a predicate in which no lane past its own is on, so that it can govern an access."""
    if t.element is i1 and not t.scalable and t.lanes in COUNTS:
        for bits, form in FIXED_PREDS.items():
            if holds_fixed(t.with_bits(bits)):
                d = f"$d.{SUFFIXES[bits]}"
                yield plain(f"ptrue {d}, vl{t.lanes}", const(1, t), d=form)
                syntax = f"cmpne {d}, $g/z, {z(bits, 'a')}, #0"
                yield flagged(syntax, var("a", t), d=form, a=MASKS[bits], g=form, given=every_lane(t))
