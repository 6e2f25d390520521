"""Lane-wise vector instructions of one element width, and masks."""

from collections.abc import Callable, Iterator
from typing import Any

from eqsel import terms as T
from eqsel.terms import Term, Type, eq, i1, lshr, ne, select, sext, sle, slt, ule, ult, var, zext
from eqsel.terms import fixed_point as F
from eqsel.terms.floating import bits_of, with_type

from ..instruction import Instruction, Output, operands
from ..operands import ALL_ONES, NOTHING, OperandClass, immediate
from .configuration import under
from .floats import ROUNDINGS, fused, whole_from
from .predicates import predicates
from .registers import (
    BRANCH,
    F_SPLAT,
    FPR,
    IMM5,
    MOVE_SUFFIXES,
    SCRATCH,
    SECOND_SCRATCH,
    UIMM5,
    VEC,
    X_SPLAT,
    define,
    group_size,
)

SOURCES = {"v": VEC, "x": X_SPLAT, "i": IMM5, "u": UIMM5, "f": F_SPLAT}  # An unsigned immediate is written i too.
ONE_LESS = immediate("-15..16", lambda bits, t: t.signed(bits) - 1 if -15 <= t.signed(bits) <= 16 else None)
_Meaning = Callable[[Term, Term], Term]
_MERGEABLE: dict[str, tuple[_Meaning, str]] = {  # Each comes with the kinds of second source that it takes.
    "vadd": (T.add, "vxi"),
    "vsub": (T.sub, "vx"),
    "vrsub": (lambda a, b: b - a, "xi"),
    "vand": (T.and_, "vxi"),
    "vor": (T.or_, "vxi"),
    "vxor": (T.xor, "vxi"),
    "vmul": (T.mul, "vx"),
    "vmin": (T.smin, "vx"),
    "vmax": (T.smax, "vx"),
    "vminu": (T.umin, "vx"),
    "vmaxu": (T.umax, "vx"),
    "vsadd": (T.sadd_sat, "vxi"),
    "vsaddu": (T.uadd_sat, "vxi"),
    "vssub": (T.ssub_sat, "vx"),
    "vssubu": (T.usub_sat, "vx"),
}
_DIVISIONS: dict[str, _Meaning] = {"vdiv": T.sdiv, "vdivu": T.udiv, "vrem": T.srem, "vremu": T.urem}
_OTHERS: dict[str, _Meaning] = {"vmulh": T.smulh, "vmulhu": T.umulh, **_DIVISIONS}
_MEANS = {
    T.uavg_round: ("vaaddu", "rnu"),
    F.uavg: ("vaaddu", "rdn"),
    F.savg_round: ("vaadd", "rnu"),
    F.savg: ("vaadd", "rdn"),
}
_ON_FLOATS: dict[str, tuple[_Meaning, str]] = {
    "vfadd": (T.fadd, "vf"),
    "vfsub": (T.fsub, "vf"),
    "vfrsub": (lambda a, b: b - a, "f"),
    "vfmul": (T.fmul, "vf"),
    "vfdiv": (T.fdiv, "vf"),
    "vfrdiv": (lambda a, b: b / a, "f"),
    "vfmin": (T.minimumnum, "vf"),
    "vfmax": (T.maximumnum, "vf"),
    "vfsgnj": (T.copysign, "vf"),
    "vfsgnjn": (lambda a, b: T.copysign(a, T.fneg(b)), "vf"),
}
_ACCUMULATING = {"madd": "macc", "msub": "msac", "nmsub": "nmsac", "nmadd": "nmacc"}  # These overwrite the addend.


def is_integers(t: Type) -> bool:
    return t.lanes > 0 and t.is_int and t.bits > 1


def sources(kinds: str) -> Iterator[tuple[str, OperandClass]]:
    return ((kind.replace("u", "i"), SOURCES[kind]) for kind in kinds)


def with_merges(syntax: str, result: Term, tied: str = "", **options: Any) -> Iterator[Instruction]:
    """Yields an instruction and its predicated forms. Their off lanes keep the tied operand, or else another value."""
    t, kept = result.type, tied or "z"
    yield define(syntax + under(t), result, tied=tied, **options)
    for predicate in predicates(t):
        merged = select(predicate.on, result, var(kept, t))
        yield define(syntax + predicate.ending(t, merges=True), merged, tied=kept, **predicate.operands, **options)


def _multiply_adds(names: tuple[str, str], kind: str, result: Term, form: OperandClass) -> Iterator[Instruction]:
    """The first instruction overwrites the addend, and the second a factor."""
    yield from with_merges(f"{names[0]}.v{kind} $d, $b, $a", result, "c", b=form)
    yield from with_merges(f"{names[1]}.v{kind} $d, $b, $c", result, "a", b=form)


def moves(t: Type) -> Iterator[Instruction]:
    if not t.lanes or t.bits == 1:
        return
    a, b = operands(t, "ab")
    yield define("", T.splat(var("a", t.element), t), d=F_SPLAT if t.is_float else X_SPLAT)
    yield define(f"vmv.v.i $d, 0{under(t)}", T.undef(t))
    for kind, form in sources("vxf" if t.is_float else "vxi"):
        f = "f" if kind == "f" else ""
        if kind != "v":
            yield define(f"v{f}mv.v.{kind} $d, $a{under(t)}", a, a=form)
        mask, prefix, both = predicates(t)
        merging = f"v{f}merge.v{kind}m $d, $d, $a, $m{prefix.ending(t, merges=True)}"
        yield define(merging, select(both.on, a, b), a=form, tied="b", **both.operands)
        yield define(f"v{f}merge.v{kind}m $d, $b, $a, $m{under(t)}", select(mask.on, a, b), a=form, **mask.operands)
        ending = prefix.ending(t, merges=True)
        yield define(f"v{f}mv.v.{kind} $d, $a{ending}", select(prefix.on, a, b), a=form, tied="b", **prefix.operands)
    if t.is_float:
        yield define(f"vmerge.vim $d, $b, 0, $m{under(t)}", select(mask.on, a, b), a=NOTHING, **mask.operands)
        yield define(f"vmv.v.i $d, 0{under(t)}", a, a=NOTHING)
        yield define("", bits_of(a))
        yield define("", with_type(var("a", t.with_bits(t.bits)), t))
    else:
        yield define(f"vid.v $d{under(t)}", T.step_vector(t))


def arithmetic(t: Type) -> Iterator[Instruction]:
    if not is_integers(t):
        return
    a, b, c = operands(t, "abc")
    for name, (meaning, kinds) in _MERGEABLE.items():
        for kind, form in sources(kinds):
            yield from with_merges(f"{name}.v{kind} $d, $a, $b", meaning(a, b), b=form)
    for name, extreme in (("vmin", T.smin), ("vmax", T.smax)):
        yield define(f"{name}.vx $d, $a, zero{under(t)}", extreme(a, b), b=NOTHING)
    for kind, form in sources("vx"):
        for name, meaning in _OTHERS.items():
            yield define(f"{name}.v{kind} $d, $a, $b{under(t)}", meaning(a, b), b=form)
        for mean, (name, rounding) in _MEANS.items():
            yield define(f"{name}.v{kind} $d, $a, $b{under(t, None, rounding)}", mean(a, b), b=form)
        syntax = f"vsmul.v{kind} $d, $a, $b{under(t, None, 'rnu')}"
        yield define(syntax, F.fixed_mul_round_sat(a, b), b=form)
        # -1 times -1 saturates here, and wraps in the operation.
        yield define(syntax, T.fixed_mul_round(a, b), b=form, when=ne(b, t.min_signed))
        yield from _multiply_adds(("vmacc", "vmadd"), kind, c + a * b, form)
        yield from _multiply_adds(("vnmsac", "vnmsub"), kind, c - a * b, form)
        for each in predicates(t):
            ending, safe = each.ending(t, merges=True), select(each.on, b, 1)
            for name, divide in (("vdiv", T.sdiv), ("vdivu", T.udiv)):
                yield define(f"{name}.v{kind} $d, $d, $b{ending}", divide(a, safe), b=form, tied="a", **each.operands)
            for name, meaning in _DIVISIONS.items():
                merged = select(each.on, meaning(a, safe), var("z", t))
                yield define(f"{name}.v{kind} $d, $a, $b{ending}", merged, b=form, tied="z", **each.operands)
            for name, divide in (("vrem", T.srem), ("vremu", T.urem)):
                syntax = f"vmv.v.i $d, 0{under(t)}; {name}.v{kind} $d, $a, $b{ending}"
                yield define(syntax, divide(a, safe), b=form, early=True, **each.operands)


def shifts(t: Type) -> Iterator[Instruction]:
    """The hardware takes an amount modulo the width."""
    if not is_integers(t):
        return
    a, b = operands(t, "ab")
    for name, shift in (("vsll", T.shl), ("vsrl", lshr), ("vsra", T.ashr)):
        for kind, form in sources("vxu"):
            yield from with_merges(f"{name}.v{kind} $d, $a, $b", shift(a, b), b=form, when=ult(b, t.bits))
            if kind != "i":
                yield define(f"{name}.v{kind} $d, $a, $b{under(t)}", shift(a, b & t.bits - 1), b=form)
    for name, shift in (("vssrl", F.lshr_round), ("vssra", F.ashr_round)):
        for kind, form in sources("vxu"):
            syntax = f"{name}.v{kind} $d, $a, $b{under(t, None, 'rnu')}"
            yield define(syntax, shift(a, b), b=form, when=ult(b, t.bits))
    yield define(f"vadd.vv $d, $a, $a{under(t)}", a << 1)


def float_arithmetic(t: Type) -> Iterator[Instruction]:
    if not t.lanes or not t.is_float:
        return
    a, b, c = operands(t, "abc")
    for name, (meaning, kinds) in _ON_FLOATS.items():
        for kind, form in sources(kinds):
            yield from with_merges(f"{name}.v{kind} $d, $a, $b", meaning(a, b), b=form)
    for name, result in (("vfsqrt", T.sqrt(a)), ("vfneg", T.fneg(a)), ("vfabs", T.fabs(a))):
        yield from with_merges(f"{name}.v $d, $a", result)
    for (name, result), swapped in zip(fused(a, b, c).items(), fused(b, a, c).values(), strict=True):
        names = f"vf{_ACCUMULATING[name]}", f"vf{name}"
        yield from _multiply_adds(names, "v", result, VEC)
        for either in dict.fromkeys((result, swapped)):
            yield from _multiply_adds(names, "f", either, F_SPLAT)


def rounding_as(mode: int, syntax: str) -> str:
    """The first mode is the one that all arithmetic takes for granted."""
    return syntax if not mode else f"fsrmi {SECOND_SCRATCH}, {mode}; {syntax}; fsrm {SECOND_SCRATCH}"


def roundings(t: Type) -> Iterator[Instruction]:
    """These go through integers and back, in the lanes that are small enough to have a fraction."""
    if not t.lanes or not t.is_float:
        return
    (a,), note, limit = operands(t, "a"), under(t, None, "mu"), T.const(whole_from(t), t).value
    scratch = [Output("m", t.with_bits(1), VEC, "0"), Output("t", t, VEC), Output("f", t.element, FPR)]
    bound = f"li {SCRATCH}, {limit}; fmv.{MOVE_SUFFIXES[t.bits]}.x $f, {SCRATCH}"
    small = f"{bound}; vfabs.v $t, $d{note}; vmflt.vf $m, $t, $f{note}"
    back = f"vfcvt.f.x.v $t, $t, $m.t{note}; vfsgnj.vv $d, $t, $d, $m.t{note}"
    for mode, rounding in enumerate(ROUNDINGS):
        there = rounding_as(mode, f"vfcvt.x.f.v $t, $d, $m.t{note}")
        yield define(f"{small}; {there}; {back}", rounding(a), tied="a", also=scratch, early=True)


def comparisons(t: Type) -> Iterator[Instruction]:
    """A mask may overlap only the first register of a source group, so it is kept clear of groups."""
    if not t.lanes or t.bits == 1:
        return
    a, b = operands(t, "ab")
    if t.is_int:
        tests = {"vmseq": (eq(a, b), "vxi"), "vmsne": (ne(a, b), "vxi"), "vmslt": (slt(a, b), "vx")}
        tests |= {"vmsltu": (ult(a, b), "vx"), "vmsle": (sle(a, b), "vxi"), "vmsleu": (ule(a, b), "vxi")}
        tests |= {"vmsgt": (slt(b, a), "xi"), "vmsgtu": (ult(b, a), "xi")}
    else:
        tests = {"vmfeq": (T.feq(a, b), "vf"), "vmfne": (T.fne(a, b), "vf"), "vmflt": (T.flt(a, b), "vf")}
        tests |= {"vmfle": (T.fle(a, b), "vf"), "vmfgt": (T.flt(b, a), "f"), "vmfge": (T.fle(b, a), "f")}
    for name, (result, kinds) in tests.items():
        for kind, form in sources(kinds):
            yield define(f"{name}.v{kind} $d, $a, $b{under(t)}", result, b=form, early=group_size(t) > 1)
    if t.is_int:
        yield define(f"vmsle.vi $d, $a, $b{under(t)}", slt(a, b), b=ONE_LESS, early=group_size(t) > 1)
        yield define(f"vmsleu.vi $d, $a, $b{under(t)}", ult(a, b), b=ONE_LESS, when=ne(b, 0), early=group_size(t) > 1)
        yield define(f"vmadc.vv $d, $a, $b{under(t)}", T.uadd_overflow(a, b), early=group_size(t) > 1)


def masks(t: Type) -> Iterator[Instruction]:
    if not t.lanes or t.element is not i1:
        return
    (a, b, k), note = operands(t, "abk"), under(t, None, "ratio")
    logic = {"and": a & b, "or": a | b, "xor": a ^ b, "andn": a & ~b, "orn": a | ~b}
    logic |= {"nand": ~(a & b), "nor": ~(a | b), "xnor": ~(a ^ b)}
    for name, result in logic.items():
        yield define(f"vm{name}.mm $d, $a, $b{note}", result)
    yield define(f"vmnot.m $d, $a{note}", ~a)
    yield define(f"vmclr.m $d{note}", k, k=NOTHING)
    yield define(f"vmset.m $d{note}", k, k=ALL_ONES)


def mask_extensions(t: Type) -> Iterator[Instruction]:
    if is_integers(t):
        mask = next(predicates(t))
        for extension, value in ((zext, 1), (sext, -1)):
            syntax = f"vmv.v.i $d, 0{under(t)}; vmerge.vim $d, $d, {value}, $m{under(t)}"
            yield define(syntax, extension(mask.on, t), **mask.operands)
            syntax = f"vmv.v.i $d, {value}{under(t)}; vmerge.vim $d, $d, 0, $m{under(t)}"
            yield define(syntax, extension(~mask.on, t), **mask.operands)


def uniform_selects(t: Type) -> Iterator[Instruction]:
    """The branch has a note too, so that no setting falls among what it skips."""
    if t.lanes:
        (a, b), valid = operands(t, "ab"), under(t, None, "valid")
        syntax = f"$c, 2f{valid}; vmv{group_size(t)}r.v $d, $b{valid}; 2:"
        yield define(syntax, select(T.splat(var("c", i1), t.with_bits(1)), a, b), c=BRANCH, tied="a")
