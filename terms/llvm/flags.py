"""Applies what an instruction's flags allow. A flag holds for one use of a value, so it is applied during reading.

Each function here gives a term that is right wherever the flags do not make the result poison.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from .. import flags as loose
from .. import floating as f
from .. import ieee
from .. import integers as n
from .. import primitives as p
from .. import vector as v
from ..fixed_point import sabd, savg, savg_round, uavg
from ..inexact import APPROXIMATE, CLOSE
from ..numbers import folded
from ..op import LaneOp, operand_orders
from ..term import CONST, UNDEF, Op, Term, const, from_bits, undef
from ..types import f32

ZERO_IS_POISON = "zero_is_poison"  # This is the trailing argument of a count of zeros.
UNFROZEN = "unfrozen"  # Every instruction but `freeze` has this.
ULPS = {"within 1 ulp": 1.0, "within 2.5 ulp": 2.5}  # These stand for an `!fpmath` of at least so much.
ONE_LANE = "one_lane"  # An insertion into a vector of poison has this flag. One into `undef` does not.
_FAST = ("nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc")
_IGNORING_NAN = {
    **dict.fromkeys((f.minimum, f.minimumnum), f.min_of_numbers),
    **dict.fromkeys((f.maximum, f.maximumnum), f.max_of_numbers),
}
_EITHER: dict[Op, LaneOp] = {
    **dict.fromkeys((f.minnum, f.minimum, f.minimumnum), f.either_min),
    **dict.fromkeys((f.maxnum, f.maximum, f.maximumnum), f.either_max),
}
_NO_WRAP: dict[Op, str] = {p.sext: "nsw", p.slt: "nsw", n.sle: "nsw", p.zext: "nuw", p.ult: "nuw", n.ule: "nuw"}
_NO_WRAP |= {p.sitofp: "nsw", p.uitofp: "nuw"}
_Flagged = Callable[[Term], Collection[str]]


def expanded_flags(flags: Collection[str]) -> frozenset[str]:
    """Adds the flags that `fast` and `disjoint` imply."""
    expanded = frozenset(flags)
    if "fast" in flags:
        expanded = expanded.union(_FAST)
    if "disjoint" in flags:
        expanded |= {"nsw", "nuw"}
    return expanded


def _exact_quotient(term: Term) -> Term:
    """Returns a division that leaves no remainder as a shift and a product by the odd part's modular inverse."""
    (x, divisor), is_signed = term.args, term.op is p.sdiv
    if divisor.op is not CONST or 0 in divisor.attrs:
        return term
    zeros = [(lane & -lane).bit_length() - 1 for lane in divisor.attrs]
    odd = [(x.type.signed(lane) if is_signed else lane) >> by for lane, by in zip(divisor.attrs, zeros, strict=True)]
    inverses = from_bits([pow(factor, -1, 1 << x.type.bits) for factor in odd], x.type)
    return (p.ashr if is_signed else p.lshr)(x, from_bits(zeros, x.type)) * inverses


def _choice(term: Term) -> tuple[Term, ...]:
    """Returns the operands of a select, with its test not inverted."""
    test, a, b = term.args
    return (test.args[0], b, a) if test.op is p.xor and test.args[1].value == 1 else term.args


def _extreme(term: Term) -> Term:
    """Reads a select between the two floats that it compares as their minimum or maximum."""
    test, a, b = _choice(term)
    if test.op not in (p.flt, p.fle) or test.args not in ((a, b), (b, a)):
        return term
    return (f.either_min if test.args == (a, b) else f.either_max)(a, b)


def _median(term: Term, flagged: _Flagged) -> Term:
    """Recognises `max(min(a, b), min(max(a, b), c))`, or its mirror, as the median of three numbers."""

    def of_numbers(part: Term, op: Op) -> bool:
        return part.op is op and "nnan" in flagged(part)

    inner, outer = (f.minnum, f.maxnum) if term.op is f.maxnum else (f.maxnum, f.minnum)
    if not all(of_numbers(arg, inner) for arg in term.args):
        return term
    for first, second in (term.args, term.args[::-1]):
        for other, c in (second.args, second.args[::-1]):
            if of_numbers(other, outer) and {*other.args} == {*first.args}:
                return loose.either_median(*first.args, c)
    return term


def _contracted(term: Term, flagged: _Flagged) -> Term:
    """Fuses a sum with a product among its operands, if the product may be contracted too."""
    (a, b), subtracts = term.args, term.op is p.fsub
    if a.op is p.fmul and "contract" in flagged(a):
        return f.fmuladd(*a.args, -b if subtracts else b)
    if b.op is p.fmul and "contract" in flagged(b):
        return f.fmuladd(-b.args[0] if subtracts else b.args[0], b.args[1], a)
    return term


def _by_reciprocal(term: Term) -> Term:
    """Turns a division by a constant into a product, unless the reciprocal is not a normal number."""
    x, divisor = term.args
    inverse = folded(p.fdiv, x.type, (const(1, x.type), divisor)) if divisor.op is CONST else None
    normals = range(1 << x.type.precision - 1, ieee.infinity(x.type))
    return x * inverse if inverse is not None and all(k & x.type.max_signed in normals for k in inverse.attrs) else term


def _with_one_bound(term: Term) -> Term:
    """Joins the constants of a minimum or a maximum that is taken twice."""
    for inner, bound in operand_orders(term):
        if inner.op is term.op and bound.op is CONST:
            for x, other in operand_orders(inner):
                if other.op is CONST:
                    return term.with_args((x, folded(term.op, term.type, (bound, other))))
    return term


def _round_trip(term: Term, flagged: _Flagged) -> Term:
    """Shortens a conversion of a conversion, as the one to an integer is poison where the value does not fit."""
    (inner,), to = term.args, term.type
    if UNFROZEN not in flagged(inner):
        return term
    if term.op in (f.fptosi, f.fptoui) and inner.op in (p.sitofp, p.uitofp) and to.bits <= inner.type.precision:
        return n.resize(inner.args[0], to, p.sext if inner.op is p.sitofp else p.zext)
    if (term.op, inner.op) in ((p.sitofp, f.fptosi), (p.uitofp, f.fptoui)) and inner.args[0].type is to:
        return p.ftrunc(inner.args[0]) + 0.0  # An integer has no negative zero.
    if inner.op is p.trunc and term.op in (p.sitofp, p.uitofp):
        return term.with_args(inner.args) if _NO_WRAP[term.op] in flagged(inner) else term
    if (term.op, inner.op) in ((p.sext, f.fptosi), (p.zext, f.fptoui)) and to.bits <= 64 and not to.lanes:
        return f.fptosi(inner.args[0], to)
    return term


def _of_floats(term: Term, flags: Collection[str], flagged: _Flagged) -> Term:
    if term.op in (p.fadd, p.fsub) and "nsz" in flags and term.args[1].value in (0, -term.type.min_signed):
        return term.args[0]
    if term.op is p.fsub and "nsz" in flags and term.args[0].value == 0:
        return -term.args[1]
    if term.op in _EITHER and (merged := _with_one_bound(term)) is not term:
        return _of_floats(merged, flags, flagged)
    if term.op in (p.fadd, p.fsub) and "contract" in flags:
        term = _contracted(term, flagged)
    if term.op is p.fdiv and "arcp" in flags:
        term = _by_reciprocal(term)
    if term.op in (p.fma, f.fmuladd) and {"afn", "contract"} <= {*flags} & {*flagged(term.args[2])}:
        return loose.second_product(*term.args) if term.args[2].op in (p.fma, f.fmuladd) else term
    if term.op in APPROXIMATE and "afn" in flags:
        return APPROXIMATE[term.op](*term.args)
    if term.op in CLOSE and term.type.element is f32:
        is_reciprocal = term.op is p.fdiv and term.args[0] is const(1, term.type)
        if any(ULPS.get(flag, 0) >= (1 if is_reciprocal else 2.5) for flag in flags):
            return CLOSE[term.op](*term.args)
    if "nnan" not in flags:
        return term
    if term.op in _IGNORING_NAN:
        return _EITHER[term.op](*term.args) if "nsz" in flags else _IGNORING_NAN[term.op](*term.args)
    if term.op in (f.minnum, f.maxnum):
        return _median(term, flagged)
    return _extreme(term) if term.op is p.select and "nsz" in flags else term


def _funnel(term: Term, flagged: _Flagged) -> Term:
    """Reads two opposite shifts whose amounts add up to the width as a funnel shift.

    Neither amount may be zero, as the other shift would then be poison.
    """
    bits = term.type.bits
    if not all(UNFROZEN in flagged(arg) for arg in term.args):
        return term
    for up, down in (term.args, term.args[::-1]):
        if (up.op, down.op) != (p.shl, p.lshr) or {up.args[1].op, down.args[1].op} != {n.shift_amount}:
            continue
        (high, (left,)), (low, (right,)) = ((shift.args[0], shift.args[1].args) for shift in (up, down))
        if right is bits - left or left is bits - right:
            return n.fshl(high, low, left) if right is bits - left else n.fshr(high, low, right)
        if low.op is p.lshr and low.args[1].value == 1 and right in (left ^ bits - 1, bits - 1 - left):
            return n.fshl(high, low.args[0], left)
        if high.op is p.shl and high.args[1].value == 1 and left in (right ^ bits - 1, bits - 1 - right):
            return n.fshr(high.args[0], low, right)
    return term


def _loosened(term: Term, flags: Collection[str], flagged: _Flagged) -> Term:
    """Applies the rewrites that never make the code dearer."""
    if term.op is p.select and term.args[2].op is UNDEF and term.args[1].op in (p.srem, p.urem):
        return term  # Its off lanes come to zero, so some targets would have to clear them.
    if term.op is p.select and (term.args[1].op is UNDEF or term.args[2].op is UNDEF):
        return term.args[2 if term.args[1].op is UNDEF else 1]
    if term.type.is_float:
        return _of_floats(term, flags, flagged)
    if term.op in (p.udiv, p.sdiv) and "exact" in flags:
        return _exact_quotient(term)
    if term.op in (p.shl, p.lshr, p.ashr) and (amount := term.args[1]).op is n.shift_amount:
        return undef(term.type) if amount.args[0].value is not None else term
    return _funnel(term, flagged) if term.op in (p.or_, p.add, p.xor) and term.type.bits in (8, 16, 32, 64) else term


def _widened(x: Term, extension: LaneOp, wide: Term, flagged: _Flagged) -> Term:
    """Extends `x` to the type of `wide`. Where `x` cannot wrap, its operands are extended instead."""
    if _NO_WRAP[extension] in flagged(x):
        if x.op is p.trunc:
            return n.resize(x.args[0], wide.type, extension)
        if x.op in (p.add, p.sub, p.mul, p.or_):
            op = p.add if x.op is p.or_ else x.op
            assert isinstance(op, LaneOp)
            return op(*[_widened(arg, extension, wide, flagged) for arg in x.args])
        if x.op is p.shl and x.args[1].value is not None:
            return p.shl(_widened(x.args[0], extension, wide, flagged), x.args[1].value)
    return folded(extension, wide.type, (x,))


def _compared(term: Term, flagged: _Flagged) -> Term:
    """Compares an exact truncation at its source's width, and an exact `a - b` with zero as `a` with `b`."""
    (a, b), compare = term.args, term.op
    assert isinstance(compare, LaneOp)
    for extension in (p.sext, p.zext):
        exact = [side for side in (a, b) if _NO_WRAP[extension] in flagged(side)]
        if _NO_WRAP.get(compare, _NO_WRAP[extension]) != _NO_WRAP[extension] or not exact:
            continue
        x, other = exact[0], b if exact[0] is a else a
        if x.op is p.trunc:
            return compare(*[_widened(side, extension, x.args[0], flagged) for side in (a, b)])
        if x.op is p.sub and other.value == 0:
            return compare(*x.args) if x is a else compare(*reversed(x.args))
    return term


def _extreme_of_numbers(term: Term) -> Term:
    """Simplifies a minimum or maximum reduction whose lanes are known not to be NaNs."""
    vector, (by,) = term.args[0], term.attrs
    if by in (f.minimum, f.maximum):
        return v.reduce(vector, by=f.minimumnum if by is f.minimum else f.maximumnum)
    if by not in (f.minnum, f.maxnum) or vector.type.scalable or vector.type.lanes.bit_count() > 1:
        return term
    while half := vector.type.lanes // 2:
        halves = (v.shuffle(vector, mask=range(start, start + half)) for start in (0, half))
        vector = (f.either_min if by is f.minnum else f.either_max)(*halves)
    return v.extract_element(vector, 0)


def _mean(term: Term, flagged: _Flagged) -> Term:
    """Returns half of a sum that cannot wrap, which may have had one added to round it."""
    flag, down, up = ("nsw", savg, savg_round) if term.op is p.ashr else ("nuw", uavg, n.uavg_round)

    def addends(total: Term) -> list[Term]:
        return list(total.args) if total.op is p.add and flag in flagged(total) else [total]

    outer = addends(term.args[0])
    every = [addend for part in outer for addend in addends(part)]
    others = [addend for addend in every if addend.value != 1]
    if len(every) == 3 and len(others) == 2:
        return up(*others)
    return down(*outer) if len(outer) == 2 else term


def _without_signed_zeros(term: Term, flags: Collection[str], flagged: _Flagged) -> Term:
    """A negation moves into a sum, and a choice between two numbers may take either when they are equal."""
    if term.op is f.fneg and "nsz" in (*flags, *flagged(inner := term.args[0])):
        if inner.op in (p.fadd, p.fsub):
            a, b = inner.args
            return -a - b if inner.op is p.fadd else b - a
        if inner.op in (p.fma, f.fmuladd):
            a, b, c = inner.args
            return inner.with_args((-a, b, -c))
    if term.op is p.select and "nsz" in flags:
        test, a, b = _choice(term)
        if test.op is p.fle and {*test.args} == {a, b}:
            return p.select(p.flt(*test.args), a, b)
    return term


def _on_the_one_lane(term: Term, flagged: _Flagged) -> Term | None:
    """Works on a scalar instead, if an operand is poison in all lanes but one and the others are constants."""
    places = set[Term]()

    def lane(operand: Term) -> Term | None:
        if ONE_LANE in flagged(operand):
            places.add(operand.args[2])
            return operand.args[1]
        if operand.op is CONST:
            return None if operand.value is None else from_bits(operand.attrs[0], operand.type.element)
        if operand is not term and operand.op is not n.shift_amount:
            return None
        lanes = [scalar for scalar in map(lane, operand.args) if scalar is not None]
        return folded(operand.op, operand.type.element, tuple(lanes)) if len(lanes) == len(operand.args) else None

    scalar = lane(term) if isinstance(term.op, LaneOp) and term.op is not p.select and term.type.lanes else None
    return v.insert_element(undef(term.type), scalar, *places) if scalar is not None and len(places) == 1 else None


def _shifted_back(term: Term, flagged: _Flagged) -> Term:
    """A right shift that loses no bits is partly undone by a left shift that is at least as far."""
    inner = term.args[0]
    if inner.op not in (p.lshr, p.ashr) or "exact" not in flagged(inner):
        return term
    up, down = (amount.args[0] if amount.op is n.shift_amount else amount for amount in (term.args[1], inner.args[1]))
    is_further = folded(n.ule, up.type.with_bits(1), (down, up)).value == 1
    if not is_further or max(up.attrs) >= up.type.bits:
        return term
    return inner.args[0] << folded(p.sub, up.type, (up, down))


def _gambled(term: Term, flags: Collection[str], flagged: _Flagged) -> Term:
    """Applies the rewrites that may make the code cheaper or dearer, so that only compiling both ways can tell."""
    if term.op in (n.ctlz, n.cttz) and ZERO_IS_POISON in flags:
        return (loose.ctlz_of_nonzero if term.op is n.ctlz else loose.cttz_of_nonzero)(*term.args)
    if len(term.args) == 1 and (direct := _round_trip(term, flagged)) is not term:
        return direct
    if term.op is v.REDUCE and "nnan" in flags and len(term.args) == 1:
        return _extreme_of_numbers(term)
    if "nnan" in flags and term.op in (f.minnum, f.maxnum):
        return _EITHER[term.op](*term.args)
    if term.op in (p.lshr, p.ashr) and term.args[1].value == 1 and term.type.lanes:
        return _mean(term, flagged)
    if term.op is p.shl and (shorter := _shifted_back(term, flagged)) is not term:
        return shorter
    if term.type.is_float:
        return _without_signed_zeros(term, flags, flagged)
    if term.op is n.abs_ and term.args[0].op is p.sub and "nsw" in flagged(term.args[0]):
        return sabd(*term.args[0].args)
    if term.type.lanes or not term.type.is_int:
        return term
    if term.op in (p.sext, p.zext) and term.type.bits <= 64:
        ways = (p.zext, p.sext) if "nneg" in flags else (term.op,)
        extension = next((way for way in ways if _NO_WRAP[way] in flagged(term.args[0])), None)
        return _widened(term.args[0], extension, term, flagged) if isinstance(extension, LaneOp) else term
    if term.op in (p.eq, n.ne, p.slt, n.sle, p.ult, n.ule):
        return _compared(term, flagged)
    return term


@dataclass
class Flags:
    """The flags of each term during one reading of a function.

    A term has the flags that are common to all the instructions that gave it, so a `freeze` clears them.
    """

    gambles: bool = False  # This reading also applies the rewrites that may make the code dearer.
    could_gamble: bool = False  # Such a rewrite has matched, so a second reading would differ.
    _of_terms: dict[Term, frozenset[str]] = field(default_factory=dict)

    def _of(self, term: Term) -> frozenset[str]:
        return self._of_terms.get(term, frozenset())

    def with_offset_outside(self, extended: Term) -> Term:
        """Extends a sum that cannot wrap as its base plus a constant, which an address can then hold."""
        (x,), extension = extended.args, extended.op
        assert isinstance(extension, LaneOp)
        if x.op not in (p.add, p.or_) or x.args[1].value is None or _NO_WRAP[extension] not in self._of(x):
            return extended
        if extended.type.bits != 64:
            return extended
        base = self.with_offset_outside(extension(x.args[0], extended.type))
        return base + folded(extension, extended.type, x.args[1:])

    def spent(self, term: Term, flags: frozenset[str]) -> Term:
        """Returns an instruction's result, as loose as its flags and its operands' allow."""
        flags = self._of_terms[term] = flags & self._of_terms.get(term, flags)
        if UNFROZEN in flags and (inserted := _on_the_one_lane(term, self._of)) is not None:
            self.could_gamble = True
            if self.gambles:
                return self.spent(inserted, frozenset([ONE_LANE]))
        result = _loosened(term, flags, self._of)
        if result is term and (gamble := _gambled(term, flags, self._of)) is not term:
            self.could_gamble = True
            if self.gambles:
                result = gamble
        kept = flags if result is term or (term.op, result.op) in ((p.fadd, f.fmuladd), (p.fsub, f.fmuladd)) else ()
        self._of_terms[result] = self._of_terms.get(result, flags).intersection(kept)
        return result
