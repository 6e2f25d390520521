"""An operation on narrow integers, done on wider ones."""

from ..prelude import *

OPERAND_EXTENSIONS: dict[LaneOp, tuple[LaneOp | None, ...]] = {
    **dict.fromkeys((add, sub, mul, and_, or_, xor), (None, None)),
    **dict.fromkeys((lshr, udiv, urem, umin, umax, usub_sat, eq, ne, ult, ule), (zext, zext)),
    **dict.fromkeys((sdiv, srem, smin, smax, slt, sle), (sext, sext)),
    shl: (None, zext),
    ashr: (sext, zext),
    ctpop: (zext,),
    abs_: (sext,),
}
"""How to extend each operand so that the low bits of the result are right. None is for any bits at all."""


def _is_next(type_: Type, wide: Type) -> bool:
    return wide.bits in (max(2 * type_.bits, 8), 32) and wide.bits <= 64


@rule(for_each=OPERAND_EXTENSIONS, name="promote_{op}")
def promote(op: LaneOp, x: Bits, y: Bits, wide: Wider) -> Equation | None:
    if not _is_next(x.type, wide):
        return None
    operands = (x, y)[: op.signature.arity]
    extensions = [extension or zext for extension in OPERAND_EXTENSIONS[op]]
    result = op(*[extension(operand, wide) for operand, extension in zip(operands, extensions, strict=True)])
    return equal(op(*operands), result if op.signature.compares else trunc(result, x.type))


@rule(for_each=[bswap, bitreverse], name="promote_{op}")
def promote_reversal(op: LaneOp, x: Int, wide: Wider) -> Equation | None:
    result = lshr(op(zext(x, wide)), wide.bits - x.type.bits)
    return equal(op(x), trunc(result, x.type)) if _is_next(x.type, wide) else None


@rule
def promote_ctlz(x: Int, wide: Wider) -> Equation | None:
    result = ctlz(zext(x, wide)) - (wide.bits - x.type.bits)
    return equal(ctlz(x), trunc(result, x.type)) if _is_next(x.type, wide) else None


@rule
def promote_cttz(x: Int, wide: Wider) -> Equation | None:
    return equal(cttz(x), trunc(cttz(zext(x, wide) | 1 << x.type.bits), x.type)) if _is_next(x.type, wide) else None
