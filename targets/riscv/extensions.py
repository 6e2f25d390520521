"""The extensions that are switched on by name, as in `riscv64+zvbb`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eqsel import terms as T
from eqsel.terms import Type, f16, f32, f64, i1, load, memory, select, store, ult, var, zext
from eqsel.terms.types import WORDS

from ..instruction import Instruction, operands
from ..operands import RIGHT_ROTATION
from ..target import Family
from .configuration import under
from .memory import p
from .registers import ADDRESS, GPR, SCRATCH, SIGN, UIMM5, ZERO, define, holds
from .vectors import is_integers, sources, with_merges
from .widening import widening_floats

_COUNTS = {"vclz": T.ctlz, "vctz": T.cttz, "vcpop": T.ctpop, "vbrev": T.bitreverse}


def _conditional_zeros(t: Type) -> Iterator[Instruction]:
    (a, b), c = operands(t, "ab"), var("c", i1)
    if t in WORDS:
        for form in (GPR, SIGN, ZERO)[: 1 if t.bits == 64 else 3]:
            forms: dict[str, Any] = {"d": form, "a": form, "b": form, "c": ZERO}
            either = f"czero.eqz {SCRATCH}, $a, $c; czero.nez $d, $b, $c; or $d, $d, {SCRATCH}"
            yield define(either, select(c, a, b), **forms)
            yield define("czero.eqz $d, $a, $c", select(c, a, 0), **forms)
            yield define("czero.nez $d, $b, $c", select(c, 0, b), **forms)


def _vector_bits(t: Type) -> Iterator[Instruction]:
    if not is_integers(t):
        return
    a, b = operands(t, "ab")
    for name, op in (_COUNTS | ({"vrev8": T.bswap} if t.bits > 8 else {})).items():
        yield from with_merges(f"{name}.v $d, $a", op(a))
    for kind, form in sources("vx"):
        for name, result in (("vandn", a & ~b), ("vrol", T.rotl(a, b)), ("vror", T.rotl(a, -b))):
            yield from with_merges(f"{name}.v{kind} $d, $a, $b", result, b=form)
    yield from with_merges("vror.vi $d, $a, $b", T.rotl(a, b), b=RIGHT_ROTATION)
    if t.bits > 8:
        narrow = var("a", t.with_bits(t.bits // 2))
        syntax = f"vwsll.vi $d, $a, $b{under(narrow.type)}"
        yield define(syntax, zext(narrow, t) << b, b=UIMM5, when=ult(b, t.bits), early=True)


def _halves(t: Type) -> Iterator[Instruction]:
    """Vectors of halves take the usual float instructions. A single one can be converted, but not computed on."""
    if t is f16:
        (a,) = operands(t, "a")
        yield define("flh $d, $p", load(memory, p, t), p=ADDRESS)
        yield define("fsh $a, $p", store(memory, p, a), p=ADDRESS)
        for wide, s in ((f32, "s"), (f64, "d")):
            yield define(f"fcvt.{s}.h $d, $a", T.fpext(a, wide))
            yield define(f"fcvt.h.{s} $d, $a", T.fptrunc(var("a", wide), t))
    elif t.lanes and t.element is f32:
        yield from widening_floats(t, f16)


def holds_halves_too(type_: Type) -> bool:
    return holds(type_.with_bits(16) if type_.element is f16 else type_)


FAMILIES: Mapping[str, Sequence[Family]] = {
    "zicclsm": [],
    "zicond": [_conditional_zeros],
    "zvbb": [_vector_bits],
    "zvfh": [_halves],
}
