"""An operation on narrow integers, done on wider ones."""

from eqsel import terms as t
from eqsel.terms import Type, bitreverse, bswap, ctlz, cttz, lshr, sext, trunc, zext
from eqsel.terms.op import LaneOp

from ..language import Bits, Equation, Int, Rule, Wider, equal, rule

EXTENSIONS: dict[LaneOp, tuple[LaneOp | None, ...]] = {
    **dict.fromkeys((t.add, t.sub, t.mul, t.and_, t.or_, t.xor), (None, None)),
    **dict.fromkeys((t.lshr, t.udiv, t.urem, t.umin, t.umax, t.usub_sat, t.eq, t.ne, t.ult, t.ule), (zext, zext)),
    **dict.fromkeys((t.sdiv, t.srem, t.smin, t.smax, t.slt, t.sle), (sext, sext)),
    t.shl: (None, zext),
    t.ashr: (sext, zext),
    t.ctpop: (zext,),
    t.abs_: (sext,),
}
"""How to extend each operand so that the low bits of the result are right. None is for any bits at all."""


def _is_next(type_: Type, wide: Type) -> bool:
    return wide.bits in (max(2 * type_.bits, 8), 32) and wide.bits <= 64


def _promoted(op: LaneOp) -> Rule:
    @rule(name=f"promote_{op.name.rstrip('_')}")
    def promoted(x: Bits, y: Bits, wide: Wider) -> Equation | None:
        operands = (x, y)[: op.signature.arity]
        result = op(
            *[(extension or zext)(each, wide) for each, extension in zip(operands, EXTENSIONS[op], strict=True)]
        )
        return (
            equal(op(*operands), result if op.signature.compares else trunc(result, x.type))
            if _is_next(x.type, wide)
            else None
        )

    return promoted


def _promoted_reversal(op: LaneOp) -> Rule:
    @rule(name=f"promote_{op}")
    def promoted(x: Int, wide: Wider) -> Equation | None:
        return (
            equal(op(x), trunc(lshr(op(zext(x, wide)), wide.bits - x.type.bits), x.type))
            if _is_next(x.type, wide)
            else None
        )

    return promoted


PROMOTIONS = [*map(_promoted, EXTENSIONS), *map(_promoted_reversal, (bswap, bitreverse))]


@rule
def promote_ctlz(x: Int, wide: Wider) -> Equation | None:
    return (
        equal(ctlz(x), trunc(ctlz(zext(x, wide)) - (wide.bits - x.type.bits), x.type))
        if _is_next(x.type, wide)
        else None
    )


@rule
def promote_cttz(x: Int, wide: Wider) -> Equation | None:
    return equal(cttz(x), trunc(cttz(zext(x, wide) | 1 << x.type.bits), x.type)) if _is_next(x.type, wide) else None
