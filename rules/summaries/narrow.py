"""Widened arithmetic whose result is narrow again is done at the narrow width, by saturating and halving.

The summary is a tree of minima, maxima and selects, whose leaves are halved sums of narrow operands, over the
integers. Saturation commutes with the tree, so each leaf can be saturated alone.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import product
from typing import NamedTuple

from eqsel import terms as t
from eqsel.terms import Term, Type, from_bits
from eqsel.terms.fixed_point import savg, savg_round, uavg
from eqsel.terms.op import LaneOp
from eqsel.terms.term import Op

from .search import Mechanism, Search

_MOST_STEPS, _MOST_ADDENDS = 64, 4


class _Sum(NamedTuple):
    """This is `(sum of weight * operand + constant) >> shift`."""

    weights: Mapping[Term, int]
    constant: int = 0
    shift: int = 0


class _Choice(NamedTuple):
    how: "Term | Op"  # This is a condition, or else `smin` or `smax`.
    first: "_Tree"
    second: "_Tree"


_Tree = _Sum | _Choice


class _UntraceableError(Exception):
    pass


def _plus(a: _Tree, b: _Tree) -> _Tree:
    if isinstance(a, _Choice):
        return a._replace(first=_plus(a.first, b), second=_plus(a.second, b))
    if isinstance(b, _Choice):
        return _plus(b, a)
    if a.shift and b.shift:
        raise _UntraceableError
    weights = Counter({x: weight << b.shift for x, weight in a.weights.items()})
    weights.update({x: weight << a.shift for x, weight in b.weights.items()})
    constant = (a.constant << b.shift) + (b.constant << a.shift)
    return _Sum({x: weight for x, weight in weights.items() if weight}, constant, a.shift + b.shift)


def _times(a: _Tree, factor: int) -> _Tree:
    if isinstance(a, _Choice):
        flips: dict[Term | Op, Op] = {t.smin: t.smax, t.smax: t.smin} if factor < 0 else {}
        return _Choice(flips.get(a.how, a.how), _times(a.first, factor), _times(a.second, factor))
    if a.shift and factor != -1:
        raise _UntraceableError
    rounding = (1 << a.shift) - 1  # The negation of a quotient that is rounded down is rounded up.
    return _Sum({x: weight * factor for x, weight in a.weights.items()}, a.constant * factor + rounding, a.shift)


def _halved(a: _Tree, shift: int) -> _Tree:
    if isinstance(a, _Choice):
        return a._replace(first=_halved(a.first, shift), second=_halved(a.second, shift))
    return a._replace(shift=a.shift + shift)


class _Width:
    """Traces and builds for one narrow type, whose lanes are all read as signed or all as unsigned."""

    def __init__(self, type_: Type, *, is_signed: bool) -> None:
        self._type, self._is_signed, self._steps = type_, is_signed, 0
        self._least, self._most = (type_.min_signed, type_.max_signed) if is_signed else (0, type_.max_unsigned)

    def _bounds(self, tree: _Tree) -> tuple[int, int]:
        if isinstance(tree, _Sum):
            ends = [sorted((weight * self._least, weight * self._most)) for weight in tree.weights.values()]
            least, most = (tree.constant + sum(end[side] for end in ends) >> tree.shift for side in (0, 1))
            return least, most
        (a, b), (c, d) = self._bounds(tree.first), self._bounds(tree.second)
        return max(a, c) if tree.how is t.smax else min(a, c), min(b, d) if tree.how is t.smin else max(b, d)

    def _exact(self, term: Term, *, is_signed: bool) -> _Tree:
        """Traces the number that a term stands for, which is the one in its type's range that has its bits."""
        tree, size = self.traced(term, term.type.bits), 1 << term.type.bits
        least, most = (end + size // 2 if is_signed else end for end in self._bounds(tree))
        if least // size != most // size:
            raise _UntraceableError
        return _plus(tree, _Sum({}, -(least // size) * size))

    def traced(self, term: Term, bits: int) -> _Tree:
        """Gives a tree whose value has the same low bits as the term."""
        op, args = term.op, term.args
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _UntraceableError
        if term.value is not None:
            return _Sum({}, term.type.signed(term.value))
        if op is (t.sext if self._is_signed else t.zext) and args[0].type is self._type:
            return _Sum({args[0]: 1})
        if op is t.trunc and term.type.bits >= bits:
            return self.traced(args[0], bits)
        if op in (t.add, t.sub):
            second = self.traced(args[1], bits)
            return _plus(self.traced(args[0], bits), second if op is t.add else _times(second, -1))
        if term.type is self._type:
            return _Sum({term: 1})
        if op is t.select:
            return _Choice(args[0], self.traced(args[1], bits), self.traced(args[2], bits))
        if op in (t.smin, t.smax, t.umin, t.umax):
            first, second = (self._exact(arg, is_signed=op in (t.smin, t.smax)) for arg in args)
            return _Choice(t.smin if op in (t.smin, t.umin) else t.smax, first, second)
        if op is t.abs_:
            inner = self._exact(args[0], is_signed=True)
            return _Choice(t.smax, inner, _times(inner, -1))
        if op not in (t.mul, t.shl, t.lshr, t.ashr) or (constant := args[1].value) is None:
            raise _UntraceableError
        if op in (t.mul, t.shl):
            factor = term.type.signed(constant) if op is t.mul else 1 << min(constant, term.type.bits)
            return _times(self.traced(args[0], bits), factor)
        if constant >= term.type.bits:
            raise _UntraceableError
        if bits + constant <= term.type.bits:
            return _halved(self.traced(args[0], bits + constant), constant)
        return _halved(self._exact(args[0], is_signed=op is t.ashr), constant)

    def _by_sign(self, unsigned: LaneOp, signed: LaneOp) -> LaneOp:
        return signed if self._is_signed else unsigned

    def _mean(self, leaf: _Sum) -> Term:
        """A chain of means is exact if each step takes one more operand, and rounds by one bit of the constant."""
        levels = [[x for x, weight in leaf.weights.items() if weight >> bit & 1] for bit in range(leaf.shift)]
        is_mean = sum(leaf.weights.values()) == 1 << leaf.shift and min(leaf.weights.values()) > 0
        if not is_mean or leaf.constant >> leaf.shift or [len(level) for level in levels[1:]] != [1] * (leaf.shift - 1):
            raise _UntraceableError
        if len(levels[0]) != 2:
            raise _UntraceableError
        mean = levels[0][0]
        for bit, level in enumerate(levels):
            rounds = leaf.constant >> bit & 1
            mean = (self._by_sign(t.uavg_round, savg_round) if rounds else self._by_sign(uavg, savg))(mean, level[-1])
        return mean

    def _saturated_sums(self, added: list[Term], taken: list[Term]) -> Iterator[Term]:
        plus, minus = self._by_sign(t.uadd_sat, t.sadd_sat), self._by_sign(t.usub_sat, t.ssub_sat)
        if not added or (self._is_signed and len(added) + len(taken) > 2):
            return
        if not taken or len(added) == 1:
            yield reduce(minus, taken, reduce(plus, added))
        elif len(added) == 2 and len(taken) == 1:
            (a, b), (c,) = added, taken
            yield minus(plus(a, minus(b, c)), minus(c, b))  # At most one of the two differences is not zero.

    def _saturated(self, leaf: _Sum, search: Search) -> Term:
        least, most = self._bounds(leaf)
        if most <= self._least or least >= self._most or not leaf.weights:
            return from_bits(min(max(least, self._least), self._most), self._type)
        if leaf.shift:
            return self._mean(leaf)
        if sum(map(abs, leaf.weights.values())) > _MOST_ADDENDS:
            raise _UntraceableError
        addends = [(x, weight > 0) for x, weight in leaf.weights.items() for _ in range(abs(weight))]
        found: list[Term] = []
        for flips in product((False, True), repeat=len(addends)):
            sides, constant = (list[Term](), list[Term]()), leaf.constant
            for (x, is_added), is_flipped in zip(addends, flips, strict=True):
                sides[is_added == is_flipped].append(~x if is_flipped else x)
                if is_flipped:  # An operand and its complement add up to the sum of the type's bounds.
                    constant += (1 if is_added else -1) * (self._least + self._most)
            if constant:
                sides[constant < 0].append(from_bits(abs(constant), self._type))
            if abs(constant) <= self._most:
                found += self._saturated_sums(*sides)
        if not found:
            raise _UntraceableError
        return search.by_cost(found)[0]

    def _clamped(self, tree: _Tree, search: Search) -> Term:
        if isinstance(tree, _Sum):
            return self._saturated(tree, search)
        first, second = self._clamped(tree.first, search), self._clamped(tree.second, search)
        if isinstance(tree.how, Term):
            return t.select(tree.how, first, second)
        idle = from_bits(self._most if tree.how is t.smin else self._least, self._type)
        if idle in (first, second):
            return second if first is idle else first
        return (self._by_sign(t.umin, t.smin) if tree.how is t.smin else self._by_sign(t.umax, t.smax))(first, second)

    def built(self, tree: _Tree, search: Search) -> Term:
        """Gives the tree's low bits. Its range must be no wider than the type's."""
        if isinstance(tree, _Choice) and isinstance(tree.how, Term):
            return t.select(tree.how, self.built(tree.first, search), self.built(tree.second, search))
        least, most = self._bounds(tree)
        if most - least > self._most - self._least:
            raise _UntraceableError
        excess = 0 if self._least <= least and most <= self._most else least - self._least
        clamped, rest = self._clamped(_plus(tree, _Sum({}, -excess)), search), from_bits(excess, self._type)
        return clamped + rest if rest.value else clamped


def _at_operand_width(term: Term, search: Search) -> Iterator[Term]:
    parts = term.args if term.op in (t.add, t.sub) else [term]
    if term.type.bits in (8, 16, 32) and any(part.op is t.trunc for part in parts):
        for is_signed in (False, True):
            width = _Width(term.type, is_signed=is_signed)
            try:
                yield width.built(width.traced(term, term.type.bits), search)
            except _UntraceableError:
                continue


AT_OPERAND_WIDTH = Mechanism(_at_operand_width)
