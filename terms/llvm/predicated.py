"""The table of LLVM's vector-predicated intrinsics."""

from collections.abc import Iterator
from dataclasses import dataclass

from pyrsistent import PMap, pmap


@dataclass(frozen=True)
class Constrained:
    """An `llvm.experimental.constrained` intrinsic. Each takes an exception argument."""

    name: str
    takes_rounding: bool
    takes_exceptions: bool = True


@dataclass(frozen=True)
class Predicated:
    """Positions count all of a call's arguments, from 0."""

    plain: str  # With every lane on it is this instruction, or this intrinsic less its `llvm.`.
    mask: int | None  # A select's or a merge's condition is an operand, and not a mask.
    length: int
    is_binary: bool = False
    pointer: int | None = None
    data: int | None = None
    start: int | None = None
    vector: int | None = None
    constrained: Constrained | None = None


_BINARY = """add sub mul sdiv udiv srem urem and or xor shl lshr ashr smin smax umin umax
    fadd fsub fmul fdiv frem copysign minnum maxnum minimum maximum"""
_BY_OPERANDS = {
    1: """bswap bitreverse ctpop fneg fabs sqrt ceil floor round roundeven roundtozero rint nearbyint lrint llrint
        trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr""",
    2: f"{_BINARY} abs ctlz cttz sadd.sat uadd.sat ssub.sat usub.sat is.fpclass cttz.elts",
    3: "fshl fshr fma fmuladd icmp fcmp",
}
_REDUCTIONS = "add mul and or xor smax smin umax umin fmax fmin fmaximum fminimum fadd fmul"
_CONSTRAINED = {
    True: "fadd fsub fmul fdiv frem fma fmuladd sqrt fptrunc uitofp sitofp rint nearbyint lrint llrint",
    False: "fpext fptoui fptosi fcmp ceil floor round roundeven roundtozero minnum maxnum minimum maximum",
}
_OTHER_NAMES = {"roundtozero": "trunc", "cttz.elts": "experimental.cttz.elts"}


def _rows() -> Iterator[tuple[str, Predicated]]:
    for count, names in _BY_OPERANDS.items():
        for name in names.split():
            plain = _OTHER_NAMES.get(name, name)
            rounds = [takes_rounding for takes_rounding, listed in _CONSTRAINED.items() if name in listed.split()]
            constrained = Constrained(f"llvm.experimental.constrained.{plain}", rounds[0]) if rounds else None
            yield f"vp.{name}", Predicated(plain, count, count + 1, name in _BINARY.split(), constrained=constrained)
    for name in _REDUCTIONS.split():
        yield f"vp.reduce.{name}", Predicated(f"vector.reduce.{name}", 2, 3, start=0, vector=1)
    for read, write in (("load", "store"), ("gather", "scatter")):
        yield f"vp.{read}", Predicated(f"masked.{read}", 1, 2, pointer=0)
        yield f"vp.{write}", Predicated(f"masked.{write}", 2, 3, pointer=1, data=0)
    yield "experimental.vp.strided.load", Predicated("masked.gather", 2, 3, pointer=0)
    yield "experimental.vp.strided.store", Predicated("masked.scatter", 3, 4, pointer=1, data=0)
    yield from ((f"vp.{name}", Predicated("select", None, 3)) for name in ("select", "merge"))
    yield "experimental.vp.reverse", Predicated("vector.reverse", 1, 2)
    yield "experimental.vp.splice", Predicated("vector.splice.left", 3, 5)


PREDICATED: PMap[str, Predicated] = pmap({f"llvm.{name}": row for name, row in _rows()})
"""Each intrinsic's row, by its name less its types."""
