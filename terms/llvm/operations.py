"""LLVM's names for lane-wise operations, shared by its instructions and its intrinsics."""

from collections.abc import Callable

from .. import floating as f
from .. import integers as n
from .. import primitives as p
from ..op import LaneOp
from ..term import Term, from_bits
from ..types import Type
from ..vector import bitcast

Builder = Callable[..., Term]

ARITHMETIC: dict[str, LaneOp] = {
    op.name.rstrip("_"): op
    for op in (p.add, p.sub, p.mul, p.and_, p.or_, p.xor, *p.DIVISIONS, p.fadd, p.fsub, p.fmul, p.fdiv, p.frem)
}


def shift(op: LaneOp) -> Builder:
    def shifted(x: Term, amount: Term) -> Term:
        in_range = amount.value is not None and amount.value < x.type.bits
        return op(x, amount if in_range else n.shift_amount(amount))

    return shifted


SHIFTS = {op.name: shift(op) for op in (p.shl, p.lshr, p.ashr)}

CONVERSIONS = (p.zext, p.sext, p.trunc, p.fpext, p.fptrunc, p.sitofp, p.uitofp, f.fptosi, f.fptoui)
CASTS: dict[str, Callable[[Term, Type], Term]] = {
    **{op.name: op for op in CONVERSIONS},
    "bitcast": bitcast,
    "ptrtoint": lambda x, to: n.resize(f.bits_of(x), to),
    "ptrtoaddr": lambda x, to: f.bits_of(x),
    "inttoptr": lambda x, to: f.with_type(n.resize(x, to.with_bits(to.bits)), to),
}

_INTEGER_PREDICATES: dict[str, Builder] = {
    **{op.name: op for op in (p.eq, n.ne, p.ult, p.slt, n.ule, n.sle)},
    **{function.__name__: function for function in (n.ugt, n.uge, n.sgt, n.sge)},
}
_ORDERED_PREDICATES: dict[str, Builder] = {
    "false": lambda a, _: from_bits(0, a.type.with_bits(1)),
    "oeq": p.feq,
    "olt": p.flt,
    "ole": p.fle,
    "ogt": f.fgt,
    "oge": f.fge,
    "one": lambda a, b: p.flt(a, b) | p.flt(b, a),
    "une": f.fne,
    "uno": f.unordered,
}
_OPPOSITES = {"true": "false", "uge": "olt", "ugt": "ole", "ule": "ogt", "ult": "oge", "ueq": "one", "ord": "uno"}


def compare(predicate: str, a: Term, b: Term) -> Term:
    if not a.type.is_float:
        return _INTEGER_PREDICATES[predicate](f.bits_of(a), f.bits_of(b))
    if predicate in _OPPOSITES:
        return ~_ORDERED_PREDICATES[_OPPOSITES[predicate]](a, b)
    return _ORDERED_PREDICATES[predicate](a, b)
