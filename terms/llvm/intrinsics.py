"""LLVM's target-independent intrinsics."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from .. import access as m
from .. import floating as f
from .. import ieee
from .. import integers as n
from .. import primitives as p
from .. import vector as v
from ..compression import compressed
from ..errors import UnsupportedError
from ..flags import fadd_in_any_order, fmul_in_any_order
from ..inexact import TRANSCENDENTAL
from ..op import LaneOp
from ..predication import lanes_within, reduce_where, splice_within
from ..term import Term, const, undef
from ..types import MAX_VSCALE, Type, i32, i64
from .block import Block, both
from .layout import IRType, alignment
from .library import canonical, copy_memory, fill_memory, ldexp
from .operations import ARITHMETIC, CASTS, SHIFTS, Builder, compare, shift
from .predicated import PREDICATED, Predicated
from .values import TablePointer, Value, as_term

NO_EFFECT = re.compile(r"llvm\.(dbg\.|lifetime\.|donothing|sideeffect|prefetch|experimental\.noalias)")
_TARGETS = ("x86.", "aarch64.", "nvvm.", "amdgcn.")
_TYPE_SUFFIX = re.compile(r"(\.((nx)?v\d+)?(i|b?f|p)\d+)+$")


@dataclass(frozen=True)
class Call:
    arguments: Sequence[Value]
    result: IRType
    aligns: tuple[int, ...]  # Each argument has one, which is 0 where it states none.
    predicate: str  # Only a comparison has one.
    block: Block
    flags: frozenset[str]

    @property
    def align(self) -> int:
        """Returns the alignment of the only pointer, or 0."""
        return max(self.aligns)

    @property
    def terms(self) -> list[Term]:
        return [as_term(argument) for argument in self.arguments]

    @property
    def type(self) -> Type:
        assert isinstance(self.result, Type)
        return self.result


def _named(*ops: LaneOp) -> dict[str, LaneOp]:
    return {op.name.rstrip("_").replace("_", "."): op for op in ops}


_EXTREMES = _named(n.smin, n.smax, n.umin, n.umax, f.minnum, f.maxnum, f.minimum, f.maximum, f.minimumnum, f.maximumnum)
LANEWISE: dict[str, LaneOp] = {
    **_EXTREMES,
    **_named(*TRANSCENDENTAL),
    **_named(n.abs_, n.uadd_sat, n.usub_sat, n.sadd_sat, n.ssub_sat, n.fshl, n.fshr, n.scmp, n.ucmp),
    **_named(n.ctpop, n.ctlz, n.cttz, n.bswap, n.bitreverse, p.fptosi_sat, p.fptoui_sat),
    **_named(f.fabs, f.copysign, p.fma, f.fmuladd, p.sqrt, p.floor, p.ceil, p.roundeven, f.round_),
    "trunc": p.ftrunc,
    "rint": p.roundeven,
    "nearbyint": p.roundeven,
}
_WITH_OVERFLOW = {
    "uadd": (p.add, n.uadd_overflow),
    "sadd": (p.add, n.sadd_overflow),
    "usub": (p.sub, p.ult),
    "ssub": (p.sub, n.ssub_overflow),
    "umul": (p.mul, n.umul_overflow),
    "smul": (p.mul, n.smul_overflow),
}
REDUCTIONS = {
    **_named(p.add, p.mul, p.and_, p.or_, p.xor, n.smin, n.smax, n.umin, n.umax, p.fadd, p.fmul),
    "fmin": f.minnum,
    "fmax": f.maxnum,
    "fminimum": f.minimum,
    "fmaximum": f.maximum,
}


def _reduction(member: str, call: Call) -> LaneOp:
    loose = {"fadd": fadd_in_any_order, "fmul": fmul_in_any_order} if "reassoc" in call.flags else {}
    return loose.get(member) or REDUCTIONS[member]


def _lanewise(op: LaneOp, operands: Sequence[Term], result: Type) -> Term:
    # A trailing flag that makes some results poison is dropped, which picks a value for them.
    values = operands[: op.signature.arity]
    return op(*values, result) if op.signature.converts else op(*values)


def _steps(shape: Type, element: Type) -> Term:
    return v.step_vector(shape.with_element(element))


def _spread(x: Term, shape: Type) -> Term:
    return v.splat(x, shape.with_element(x.type))


def _below(length: Term, shape: Type) -> Term:
    return p.ult(_steps(shape, length.type), _spread(length, shape))


def _length(shape: Type) -> Term:
    return n.resize(v.vscale(), i32) * shape.lanes if shape.scalable else const(shape.lanes, i32)


def _first_set(mask: Term, length: Term, result: Type) -> Term:
    """Returns the index of the first lane that is on, or `length` if none is."""
    places = p.select(mask, _steps(mask.type, i32), _spread(length, mask.type))
    return n.resize(v.reduce(places, by=n.umin), result)


def masked_read(build: Builder, call: Call, pointer: Value, mask: Term, otherwise: Term) -> Term:
    mask = call.block.guard(mask)
    if not isinstance(pointer, TablePointer):
        return build(call.block.memory, as_term(pointer), mask, otherwise, align=call.align or 1)
    if build is not m.gather or mask.type.scalable:
        raise UnsupportedError("of the masked reads, only a fixed-width gather can read a constant global")
    offsets, element = p.select(mask, pointer.offset, 0), otherwise.type.element
    lanes = [
        m.lookup(v.extract_element(offsets, lane), element, table=pointer.table) for lane in range(mask.type.lanes)
    ]
    return p.select(mask, v.concat(*lanes), otherwise)


def masked_write(build: Builder, call: Call, value: Term, pointer: Term, mask: Term) -> Value:
    call.block.memory = build(call.block.memory, pointer, value, call.block.guard(mask), align=call.align or 1)
    return ()


def _offset(term: Term) -> int:
    if term.value is None:
        raise UnsupportedError("the offset must be a constant")
    return term.type.signed(term.value)


_READS: dict[str, Builder] = {"load": m.masked_load, "gather": m.gather, "expandload": m.expand_load}
_WRITES: dict[str, Builder] = {"store": m.masked_store, "scatter": m.scatter, "compressstore": m.compress_store}
_OTHERS: dict[str, Callable[..., Value]] = {  # Each takes the call, and then its arguments.
    "expect": lambda _, x, __: x,
    "ushl.sat": lambda _, x, amount: shift(n.ushl_sat)(x, amount),
    "sshl.sat": lambda _, x, amount: shift(n.sshl_sat)(x, amount),
    "vscale": lambda call: n.resize(v.vscale(), call.type),
    "stepvector": lambda call: v.step_vector(call.type),
    "vector.reverse": lambda _, x: v.reverse(x),
    "vector.splice.left": lambda _, a, b, offset: v.splice(a, b, offset=_offset(offset)),
    "vector.splice.right": lambda _, a, b, offset: v.splice(a, b, offset=-_offset(offset)) if _offset(offset) else b,
    **{f"vector.interleave{count}": lambda _, *parts: _interleaved(parts) for count in range(2, 9)},
    **{f"vector.deinterleave{count}": lambda _, x, count=count: _deinterleaved(x, count) for count in range(2, 9)},
    "experimental.vector.compress": lambda _, x, on, rest: compressed(x, on, rest),
    "vector.partial.reduce.add": lambda _, total, x: _partial_sum(total, x),
    "vector.partial.reduce.fadd": lambda _, total, x: _partial_sum(total, x),
    "experimental.get.vector.length": lambda _, *terms: _vector_length(*terms),
    "ptrmask": lambda call, pointer, mask: f.with_type(f.bits_of(pointer) & mask, call.type),
    "ldexp": lambda _, x, power: ldexp(x, power),
    "canonicalize": lambda _, x: canonical(x),
    "smul.fix": lambda _, *terms: _fixed_product(p.sext, p.trunc, *terms),
    "umul.fix": lambda _, *terms: _fixed_product(p.zext, p.trunc, *terms),
    "smul.fix.sat": lambda _, *terms: _fixed_product(p.sext, n.truncate_ssat_s, *terms),
    "umul.fix.sat": lambda _, *terms: _fixed_product(p.zext, n.truncate_usat_u, *terms),
    **dict.fromkeys(("lround", "llround"), lambda call, x: f.fptosi(f.round_(x), call.type)),
    **dict.fromkeys(("lrint", "llrint"), lambda call, x: f.fptosi(p.roundeven(x), call.type)),
    "vector.extract": lambda call, x, index: v.extract_subvector(x, call.type, index=_offset(index)),
    "vector.insert": lambda _, x, part, index: v.insert_subvector(x, part, index=_offset(index)),
    "get.active.lane.mask": lambda call, base, end: _below(n.usub_sat(end, base), call.type),
    "experimental.cttz.elts": lambda call, x, _: _first_set(n.ne(x, 0), _length(x.type), call.type),
    "is.fpclass": lambda _, x, classes: in_classes(x, classes.attrs[0]),
}


_ON_MEMORY: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("memcpy", "memcpy.inline", "memmove"), copy_memory),
    **dict.fromkeys(("memset", "memset.inline"), fill_memory),
}


def _check_halves(type_: Type, count: int) -> None:
    if type_.scalable and count % 2:
        raise UnsupportedError("scalable vectors can be interleaved only by a power of two")


def _interleaved(parts: Sequence[Term]) -> Term:
    count, t = len(parts), parts[0].type
    if count == 1:
        return parts[0]
    _check_halves(t, count)
    if t.scalable:
        return v.interleave(_interleaved(parts[::2]), _interleaved(parts[1::2]))
    return v.shuffle(*parts, mask=[at % count * t.lanes + at // count for at in range(count * t.lanes)])


def _deinterleaved(x: Term, count: int) -> tuple[Term, ...]:
    if count == 1:
        return (x,)
    _check_halves(x.type, count)
    if x.type.scalable:
        halves = (_deinterleaved(v.deinterleave(x, odd=odd), count // 2) for odd in (0, 1))
        return tuple(part for pair in zip(*halves, strict=True) for part in pair)
    return tuple(v.shuffle(x, mask=range(first, x.type.lanes, count)) for first in range(count))


def _partial_sum(total: Term, x: Term) -> Term:
    """Any lane may be added to any. Neighbours go together here, as they do in a dot product."""
    if x.type.scalable != total.type.scalable:
        raise UnsupportedError("a partial reduction cannot mix fixed and scalable vectors")
    return total + reduce(Term.__add__, _deinterleaved(x, x.type.lanes // total.type.lanes))


def _vector_length(count: Term, factor: Term, is_scalable: Term) -> Term:
    lanes = _length(i32.with_lanes(_offset(factor), bool(is_scalable.value)))
    wide = i32.with_bits(max(count.type.bits, 32))
    return n.resize(n.umin(n.resize(count, wide), n.resize(lanes, wide)), i32)


def _fixed_product(extension: LaneOp, narrow: LaneOp, a: Term, b: Term, scale: Term) -> Term:
    """LLVM allows rounding either way, and its own code rounds down."""
    product = n.doubled(a, extension) * n.doubled(b, extension)
    return narrow((p.ashr if extension is p.sext else p.lshr)(product, _offset(scale)), a.type)


def _reverse_within(x: Term, length: Term) -> Term:
    """Indices as wide as the lanes cost least, if they can count that far."""
    needed = (x.type.count_at(MAX_VSCALE) - 1).bit_length()
    index = i32.with_bits(next(bits for bits in (8, 16, 32, 64) if bits >= max(needed, min(x.type.bits, 64))))
    places = _spread(n.resize(length - 1, index), x.type) - _steps(x.type, index)
    # This spares the off lanes a check of their range.
    can_wrap = not x.type.scalable and x.type.lanes.bit_count() == 1
    return v.permute(x, places & x.type.lanes - 1 if can_wrap else places)


def in_classes(x: Term, classes: int) -> Term:
    """Computes `llvm.is.fpclass`.

    From bit 0, `classes` stands for signalling NaNs, quiet NaNs, and then each kind of number from -inf up to +inf.
    """
    bits, t = f.bits_of(x), x.type
    normal, infinity, quiet = 1 << t.precision - 1, ieee.infinity(t), ieee.quiet_nan(t)
    kinds = [(0, 1), (1, normal), (normal, infinity), (infinity, infinity + 1)]
    tests = [
        p.ult((bits & t.max_signed) - low, high - low) for low, high in ((infinity + 1, quiet), (quiet, -t.min_signed))
    ]
    tests += [p.ult(bits - (low - t.min_signed), high - low) for low, high in reversed(kinds)]
    tests += [p.ult(bits - low, high - low) for low, high in kinds]
    return reduce(p.or_, [test for place, test in enumerate(tests) if classes >> place & 1], const(0, t.with_bits(1)))


def _strided(pointer: Value, stride: Value, shape: Type) -> Term:
    distances = _steps(shape, i64) * _spread(n.resize(as_term(stride), i64, p.sext), shape)
    return _spread(f.bits_of(as_term(pointer)), shape) + distances


def _predicated(name: str, row: Predicated, call: Call) -> Value | None:
    """An `llvm.vp` intrinsic is its plain operation: off lanes are open, and matter only where they could do harm."""
    *arguments, length = call.arguments  # A comparison's predicate is not among them.
    if row.mask is None:
        mask = as_term(arguments[0])
    else:
        mask = as_term(arguments.pop(row.mask - 1 if call.predicate else row.mask))
    count = as_term(length) if call.block.runs.value == 1 else p.select(call.block.runs, as_term(length), 0)
    is_whole = count.value == mask.type.lanes and not mask.type.scalable
    on, member = mask if is_whole else both(mask, lanes_within(count, mask.type)), row.plain.rpartition(".")[2]
    if row.pointer is not None:
        pointer = _strided(arguments[-2], arguments[-1], mask.type) if "strided" in name else arguments[row.pointer]
        element = (call.type if row.data is None else as_term(arguments[row.data]).type).element
        call = replace(call, aligns=(call.align or alignment(element),))  # These accesses are aligned by default.
        if row.data is None:
            return masked_read(_READS[member], call, pointer, on, undef(call.type))
        return masked_write(_WRITES[member], call, as_term(arguments[row.data]), as_term(pointer), on)
    operands = [as_term(argument) for argument in arguments]
    if row.start is not None and row.vector is not None:
        return reduce_where(on, operands[row.vector], operands[row.start], by=_reduction(member, call))
    match name.rpartition("vp.")[2]:
        case "select" | "merge" as kind:
            return p.select(on if kind == "merge" else mask, *operands[1:])
        case "reverse":
            return _reverse_within(operands[0], count)
        case "splice":
            (a, b, _, end), offset = operands, _offset(operands[2])
            return splice_within(a, b, end + offset if offset < 0 else offset, end)
        case "cttz.elts":
            return _first_set(both(on, n.ne(operands[0], 0)), count, call.type)
        case "icmp" | "fcmp":
            return compare(call.predicate, *operands)
        case "fneg":
            return f.fneg(*operands)
        case "srem" | "urem" as stem:
            return p.select(on, call.block.apply(ARITHMETIC[stem], operands[0], operands[1], on), undef(call.type))
        case stem if stem in ARITHMETIC:
            return call.block.apply(ARITHMETIC[stem], operands[0], operands[1], on)
        case stem if stem in SHIFTS:
            return SHIFTS[stem](*operands)
        case stem if stem in CASTS:
            return CASTS[stem](operands[0], call.type)
    return _plain(row.plain, replace(call, arguments=operands))


def _plain(name: str, call: Call) -> Value | None:
    family, _, member = name.rpartition(".")
    if name in LANEWISE:
        return _lanewise(LANEWISE[name], call.terms, call.type)
    if name in _OTHERS:
        return _OTHERS[name](call, *call.terms)
    if name in _ON_MEMORY:
        return _ON_MEMORY[name](call.block, call.aligns, *call.arguments)
    if name.endswith(".with.overflow"):
        return tuple(op(*call.terms) for op in _WITH_OVERFLOW[name.partition(".")[0]])
    if family == "vector.reduce" and member in REDUCTIONS:
        return v.reduce(*reversed(call.terms), by=_reduction(member, call))
    if family == "masked" and member in _READS:
        pointer, mask, otherwise = call.arguments
        return masked_read(_READS[member], call, pointer, as_term(mask), as_term(otherwise))
    if family == "masked" and member in _WRITES:
        return masked_write(_WRITES[member], call, *call.terms)
    return _predicated(name, row, call) if (row := PREDICATED.get(f"llvm.{name}")) else None


def stem_of(name: str) -> str:
    return _TYPE_SUFFIX.sub("", name.removeprefix("llvm."))


def intrinsic(name: str, call: Call, target_intrinsic: Callable[[str, Call], Value | None]) -> Value:
    stem = stem_of(name)
    value = target_intrinsic(stem, call) if stem.startswith(_TARGETS) else _plain(stem, call)
    if value is None:
        raise UnsupportedError(f"llvm.{stem} needs a library call, or is an intrinsic that eqsel does not know")
    return value
