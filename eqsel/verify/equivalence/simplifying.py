"""Builds scalar terms so that moving bits about leaves no trace.

Code takes lanes apart, packs them and takes them apart again. Once that is seen through, a lane depends on just the
inputs that it needs, and the code's terms are often the source's own.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

from eqsel.terms import integers as n
from eqsel.terms import primitives as p
from eqsel.terms.access import base_and_offset
from eqsel.terms.integers import resize
from eqsel.terms.meaning import definition, placeholders
from eqsel.terms.numbers import folded
from eqsel.terms.op import LaneOp, is_commutative
from eqsel.terms.term import CONST, Op, Term, from_bits, node, walk
from eqsel.terms.types import Type, i1, i64

from .fields import Field, Fields, joined, masked, overlaid, sign_of, sliced, width_of, zeros

_BITWISE = (p.and_, p.or_, p.xor, p.select)
_MOVING, _ROTATING = (n.bswap, n.pair), (n.fshl, n.fshr, n.rotl)
_DEEPEST = 24  # A slice is pushed through this many levels of logic.
_SHORT = 3  # A definition of this many operations is always expanded.


@lru_cache(maxsize=4096)
def _steps(template: Term) -> Sequence[Term]:
    body = definition(template)
    return () if body is None else walk([body], template.args) or [body]


class Simplifier:
    """Builds terms in a simple form, and knows of each the fields of other values that its bits are."""

    def __init__(self) -> None:
        self._fields: dict[Term, Fields] = {}
        self._built: dict[Fields, Term] = {}
        self._made: dict[Term, Term] = {}
        self._ages: dict[Term, int] = {}
        # Each key is bitwise logic on words that pack several values, and is so many operations above those words.
        self._packed: dict[Term, int] = {}

    def fields(self, term: Term) -> Fields:
        if term.type.is_int:
            return self._fields.get(term) or (
                zeros(term.type.bits) if term.value == 0 else (Field(term, 0, term.type.bits),)
            )
        return self.fields(self(p.reinterpret, term.type.with_bits(term.type.bits), term))

    def typed(self, fields: Fields, type_: Type) -> Term:
        bits = self.built(fields)
        return bits if type_.is_int else self(p.reinterpret, type_, bits)

    def built(self, fields: Fields) -> Term:
        """Returns the integer that has these fields."""
        fields = joined([fields])
        if (value := self._built.get(fields)) is None:
            value = self._built[fields] = self._new(fields)
            if value.op is not CONST and not (len(fields) == 1 and fields[0].is_whole):
                self._fields.setdefault(value, fields)
        return value

    def _new(self, fields: Fields) -> Term:
        """Builds the term for some fields. A word that has been extended or shifted stays a term of its own."""
        first, last, bits = fields[0], fields[-1], width_of(fields)
        type_ = i1.with_bits(bits)
        if len(fields) == 1:
            return from_bits(0, type_) if last.source is None else self._slice(last.source, last.low, last.width)
        if last.source is None or (last,) == sign_of(fields[:-1], last.width):
            return _resized(self.built(fields[:-1]), bits, p.zext if last.source is None else p.sext)
        ends = list(accumulate(field.width for field in fields))[:-1]
        cuts = [at for at, field in zip(ends, fields[1:], strict=True) if not field.repeats]
        cut = first.width if first.source is None else min(cuts or ends, key=lambda at: abs(2 * at - bits))
        low, high = (_resized(self.built(sliced(fields, *part)), bits, p.zext) for part in ((0, cut), (cut, bits)))
        raised = folded(p.shl, type_, (high, from_bits(cut, type_)))
        return raised if first.source is None else folded(p.or_, type_, (low, raised))

    def _slice(self, source: Term, low: int, width: int) -> Term:
        """Takes some bits of a term. A lane of logic on packed words is that logic on the words' lanes."""
        is_a_lane = width < source.type.bits and width.bit_count() == 1 and not low % width
        if is_a_lane and self._packed.get(source, _DEEPEST) < _DEEPEST:
            condition = source.args[:1] if source.op is p.select else ()
            parts = [self.built(sliced(self.fields(arg), low, width)) for arg in source.args[len(condition) :]]
            return self(source.op, parts[0].type, *condition, *parts)
        lowered = folded(p.lshr, source.type, (source, from_bits(low, source.type))) if low else source
        return _resized(lowered, width, p.zext)

    def chosen(self, on: Term, first: Fields, second: Fields) -> Fields:
        """Returns a select of two strings of bits, lane by lane as far as they show their lanes."""
        ends = sorted({0, *(end for side in (first, second) for end in accumulate(field.width for field in side))})
        ends = [end for end in ends if not end % 8 or end == ends[-1]]
        parts = ((sliced(first, low, end - low), sliced(second, low, end - low)) for low, end in pairwise(ends))
        return joined(
            a if a == b else self.fields(self(p.select, i1.with_bits(width_of(a)), on, self.built(a), self.built(b)))
            for a, b in parts
        )

    def _is_packed(self, term: Term) -> bool:
        return sum(field.source is not None and not field.repeats for field in self._fields.get(term, ())) > 1

    def _fields_of(self, term: Term) -> Fields | None:
        """Returns the fields of an operation that only moves or clears bits, and None for any other."""
        op, bits, amount = term.op, term.type.bits, term.args[-1].value
        if op in (p.zext, p.sext, p.trunc):
            x, gained = self.fields(term.args[0]), bits - term.args[0].type.bits
            return joined([sliced(x, 0, bits), sign_of(x, gained) if op is p.sext else zeros(gained)])
        if op in (p.shl, p.lshr, p.ashr) and amount is not None:
            x, amount = self.fields(term.args[0]), min(amount, bits)
            if op is p.shl:
                return joined([zeros(amount), sliced(x, 0, bits - amount)])
            return joined([sliced(x, amount, bits), sign_of(x, amount) if op is p.ashr else zeros(amount)])
        if op is p.and_ and amount is not None:
            return masked(self.fields(term.args[0]), amount)
        is_address = op is p.add and amount is not None
        return overlaid(*map(self.fields, term.args)) if op in (p.or_, p.xor, p.add) and not is_address else None

    def _through_fields(self, term: Term) -> Term:
        """Records a term's fields, and rebuilds it from them where that is simpler."""
        if (fields := self._fields_of(term)) is None:
            depths = [0 if self._is_packed(arg) else self._packed.get(arg) for arg in term.args]
            if term.op in _BITWISE and term.type.is_int and (known := [depth for depth in depths if depth is not None]):
                self._packed[term] = max(known) + 1
            return term
        parts = [field for field in fields if field.source is not None and not field.repeats]
        if term.op in (p.trunc, p.or_) or all(part.is_whole for part in parts):
            return self.built(fields)
        self._fields.setdefault(term, fields)
        return term

    def _reduced(self, term: Term) -> Term | None:
        """Simplifies by the identities that undo what conventions, masks and addresses add."""
        op, type_, a, b = term.op, term.type, term.args[0], term.args[-1]
        if op is p.reinterpret and a.op is op and a.args[0].type is type_:
            return a.args[0]
        if op is p.select:
            on, first, second = term.args
            if on.op is p.xor and on.args[1].value == 1:
                return self(op, type_, on.args[0], second, first)
            if on.value == 1 or first is second:
                return first
            return second if on.value == 0 else None
        if op is p.slt and b.value == 0 and a in self._fields:
            return self.built(sign_of(self.fields(a), 1))
        if op is p.eq:
            (x, i), (y, j) = (base_and_offset(side) if a.type is i64 else (side, 0) for side in (a, b))
            if x is y:
                return from_bits(i == j, i1)
            if i and y.op is not CONST:
                return self(op, i1, x, self.offset(y, j - i))
        if a is b and len(term.args) == 2 and op in (p.and_, p.or_, p.xor, p.sub):
            return a if op in (p.and_, p.or_) else from_bits(0, type_)
        if op is p.add and type_ is i64 and b.op is not CONST:
            (x, i), (y, j) = base_and_offset(a), base_and_offset(b)
            return self.offset(self(op, type_, x, y), i + j) if i or j else None
        return None if b.value is None or not type_.is_int else self._with_constant(term, a, b.value)

    def _with_constant(self, term: Term, a: Term, constant: int) -> Term | None:
        op, type_ = term.op, term.type
        if op is p.sub:
            return self.offset(a, -constant)
        if constant == 0 and op in (p.add, p.or_, p.xor, p.shl, p.lshr, p.ashr):
            return a
        if op is p.mul and constant.bit_count() <= 1:
            return self(p.shl, type_, a, from_bits(constant.bit_length() - 1, type_)) if constant else term.args[1]
        if constant == type_.max_unsigned and op in (p.and_, p.or_):
            return a if op is p.and_ else term.args[1]
        if op in (p.add, p.xor) and a.op is op and a.args[1].op is CONST:
            return self(op, type_, a.args[0], folded(op, type_, (a.args[1], term.args[1])))
        return None

    def offset(self, x: Term, distance: int) -> Term:
        return self(p.add, x.type, x, from_bits(distance, x.type))

    def _expanded(self, term: Term) -> Term | None:
        """Replaces an operation by its definition, if that is short, only moves bits, or works on packed words."""
        inputs = placeholders(term)
        steps = _steps(term.with_args(inputs))
        is_short = sum(bool(step.args) for step in steps) <= _SHORT and all(step.op is not p.select for step in steps)
        only_moves = term.op in _MOVING or (term.op in _ROTATING and term.args[-1].op is CONST)
        if not steps or not (is_short or only_moves or any(map(self._is_packed, term.args))):
            return None
        values = dict(zip(inputs, term.args, strict=True))
        for step in steps:
            if step not in values:
                values[step] = self.make(step.with_args(values[arg] for arg in step.args))
        return values[steps[-1]]

    def make(self, term: Term) -> Term:
        """Returns an equal term, given that the operands are simple already."""
        if not isinstance(term.op, LaneOp):
            return term
        if (made := self._made.get(term)) is None:
            # Commutative operands go in the order in which they were first seen, with a constant last.
            a, b, *rest = *term.args, term
            ages = [(operand.op is CONST, self._ages.setdefault(operand, len(self._ages))) for operand in (a, b)]
            args = (b, a, *rest[:-1]) if is_commutative(term.op) and ages[0] > ages[1] else term.args
            made = folded(term.op, term.type, args, term.attrs)
            if made.op is not CONST:
                simpler = self._expanded(made) if term.op.definition else self._reduced(made)
                made = self._through_fields(made) if simpler is None else simpler
            self._made[term] = made
        return made

    def __call__(self, op: Op, type_: Type, *args: Term) -> Term:
        return self.make(node(op, type_, args))


def _resized(x: Term, bits: int, extension: LaneOp) -> Term:
    term = resize(x, x.type.with_bits(bits), extension)
    return folded(term.op, term.type, term.args, term.attrs) if term is not x else x
