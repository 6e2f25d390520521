"""The terms that candidates are built from: an expression's own parts, and each operation on one or two of those."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from eqsel.terms import floating as f
from eqsel.terms import integers as n
from eqsel.terms import primitives as p
from eqsel.terms.arrays import WIDEST, Array, array_function
from eqsel.terms.ieee import infinity
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, VAR, Op, Term, from_bits, node, walk
from eqsel.terms.types import WORDS, Type, i1

from .examples import Examples
from .sizes import SHIFTS, own_size, weight

_ON_TRUTHS = p.and_, p.or_, p.xor
_ON_INTEGERS = (
    *_ON_TRUTHS,
    p.add,
    p.sub,
    p.mul,
    p.shl,
    p.lshr,
    p.ashr,
    n.umin,
    n.umax,
    n.smin,
    n.smax,
    p.eq,
    p.ult,
    p.slt,
)
_ON_FLOATS = p.feq, p.flt, p.fle, f.unordered
_ON_BITS = n.ctlz, n.cttz, n.ctpop, n.bswap, n.bitreverse
_MOST_CONSTANTS = 9
_ROUNDING = 1e-6  # Sizes that differ by less than this are equal.


class _Rows(NamedTuple):
    """One operation on many choices of operands. Without an operation, each row is its one operand."""

    op: LaneOp | None
    parts: Sequence[Term]
    operands: Sequence[Array]  # For each operand, these are its places among the parts.
    values: Array
    sizes: Array


@dataclass(frozen=True)
class Shelf:
    """Terms of one type, with a row of values for each. There are thousands, so few are ever built."""

    type: Type
    _groups: Sequence[_Rows]

    @cached_property
    def values(self) -> Array:
        return np.concatenate([rows.values for rows in self._groups])

    @cached_property
    def sizes(self) -> Array:
        return np.concatenate([rows.sizes for rows in self._groups])

    @cached_property
    def _varying(self) -> tuple[Array, list[float], Array]:
        rows = self.smallest((self.values != self.values[:, :1]).any(1).nonzero()[0], len(self.sizes))
        return rows, self.sizes[rows].tolist(), self.values[rows]

    def varying(self, limit: float) -> tuple[Array, Array]:
        """Returns the rows that are not constant and are smaller than a limit, smallest first, and their values."""
        rows, sizes, values = self._varying
        count = bisect_left(sizes, limit - _ROUNDING)
        return rows[:count], values[:count]

    def term(self, row: int) -> Term:
        for rows in self._groups:
            if row < len(rows.sizes):
                args = tuple(rows.parts[places[row]] for places in rows.operands)
                return node(rows.op, self.type, args) if rows.op else args[0]
            row -= len(rows.sizes)
        raise IndexError(row)

    def smallest(self, rows: Array, most: int) -> Array:
        return rows[self.sizes[rows].argsort(kind="stable")[:most]]


Bank = Mapping[Type, Shelf]


def _constants(type_: Type, terms: Sequence[Term], likely: Sequence[Term]) -> list[Term]:
    """Returns a few constants of a type: the usual ones, then the likely ones, and then the expression's own."""
    usual = [0, infinity(type_)] if type_.is_float else [0, 1, type_.max_unsigned, type_.bits - 1]
    own = [term for term in (*likely, *terms) if term.op is CONST and term.type is type_]
    return list(dict.fromkeys([*(from_bits(bits, type_) for bits in usual), *own]))[:_MOST_CONSTANTS]


def _conversions(term: Term, types: Sequence[Type]) -> Iterator[Term]:
    """Yields the conversions of a term. They are nearly free, so they count as parts."""
    if term.type.is_float:
        yield from (f.fabs(term), f.fneg(term))
        yield from (p.fpext(term, to) for to in types if to.is_float and to.bits > term.type.bits)
    elif term.type is i1:
        yield ~term
    elif term.type.is_int and not term.args:
        for to in types:
            if to.is_int and to is not i1:
                yield from (n.resize(term, to, p.zext), n.resize(term, to, p.sext))


def _relatives(terms: Sequence[Term], root: Term) -> Iterator[Term]:
    """Yields terms of the kinds that the expression has, on its inputs. The bank does not make these by itself."""
    ops, inputs = {term.op for term in terms}, [term for term in terms if term.op is VAR and term.type.element in WORDS]
    for x in inputs:
        if len(ops & {p.and_, p.or_, p.xor}) > 1:
            yield ~x
        if not ops.isdisjoint(_ON_BITS):
            yield from (op(x) for op in _ON_BITS if op is not n.bswap or x.type.bits > 8)
    orders: dict[Op, LaneOp] = {p.slt: n.scmp, n.sle: n.scmp, p.ult: n.ucmp, n.ule: n.ucmp}
    if root.op is p.select and root.type in WORDS:
        for test in terms:
            if test.op in orders:
                yield from (orders[test.op](*operands, root.type) for operands in (test.args, test.args[::-1]))


def _parts(root: Term, likely: Sequence[Term]) -> list[Term]:
    terms = [term for term in walk([root]) if term.type.bits <= WIDEST]
    types = list(dict.fromkeys(term.type for term in terms))
    varying = [term for term in terms if term.op is not CONST]
    converted = [more for term in varying if term is not root for more in _conversions(term, types)]
    constants = [constant for type_ in types for constant in _constants(type_, terms, likely)]
    return list(dict.fromkeys([*constants, *varying, *converted, *_relatives(terms, root)]))


def _shared_sizes(parts: Sequence[Term]) -> Array:
    """Returns, for each two parts, the size of the work that both need. So the diagonal has their own sizes."""
    needs: dict[Term, set[Term]] = {}
    for term in walk(parts):
        needs[term] = {term}.union(*[needs[arg] for arg in term.args])
    work = [term for term in needs if own_size(term)]
    uses = np.array([[term in needs[part] for term in work] for part in parts], float)
    return np.asarray(np.einsum("at,bt->ab", uses, uses * [own_size(term) for term in work]))


def _binary_operations(type_: Type) -> Sequence[LaneOp]:
    if type_.is_float:
        return _ON_FLOATS
    return _ON_TRUTHS if type_ is i1 else _ON_INTEGERS


def _combined(parts: _Rows, shared: Array, limit: float) -> Iterator[tuple[Type, _Rows]]:
    """Yields the rows of each binary operation on two parts, where the result is smaller than the limit."""
    type_ = parts.parts[0].type
    varies = np.array([part.op is not CONST for part in parts.parts])
    together = parts.sizes[:, None] + parts.sizes - shared
    places = np.arange(len(varies))
    is_useful = (varies[:, None] | varies) & (places[:, None] != places)

    @cache
    def pairs(spent: float, is_commutative: bool, is_shift: bool) -> tuple[Sequence[Array], list[Array], Array]:
        fits = is_useful & (together + spent < limit - _ROUNDING)
        if is_shift:
            fits &= varies | (parts.values[:, 0] < type_.bits)
        if is_commutative:
            fits &= places[:, None] > places
        operands = fits.nonzero()
        return operands, [parts.values[operand] for operand in operands], together[operands] + spent

    for op in _binary_operations(type_):
        operands, values, sizes = pairs(weight(op), op.commutative, op in SHIFTS)
        if len(sizes):
            result = i1 if op.signature.compares else type_
            yield result, _Rows(op, parts.parts, operands, array_function(op, type_, result)(*values), sizes)


def banks(root: Term, likely: Sequence[Term], examples: Examples, limit: float) -> tuple[Bank, Bank]:
    """Returns the parts alone, and then with the operations on them that are smaller than the limit."""
    every, by_type = _parts(root, likely), defaultdict[Type, list[int]](list)
    values, shared = examples.of(*every), _shared_sizes(every)
    for place, part in enumerate(every):
        by_type[part.type].append(place)
    alone, combined = dict[Type, Shelf](), defaultdict[Type, list[_Rows]](list)
    for type_, places in by_type.items():
        parts, own = [every[place] for place in places], shared[places][:, places]
        rows = _Rows(None, parts, [np.arange(len(parts))], np.array([values[at] for at in places]), own.diagonal())
        alone[type_] = Shelf(type_, [rows])
        combined[type_].insert(0, rows)
        if type_.is_int or type_.is_float:
            for result, more in _combined(rows, own, limit):
                combined[result].append(more)
    return alone, {type_: Shelf(type_, groups) for type_, groups in combined.items()}
